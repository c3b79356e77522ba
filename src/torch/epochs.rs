//! Which examples each epoch of a network's training sees.

use fastrand::Rng;

use crate::model::Training;
use crate::text::Convention;

/// A specialist sees one scene of the other convention for so many of its own.
const OWN_PER_OTHER: usize = 4;

pub(super) struct Epochs<T> {
    always: Vec<T>,
    /// Each epoch takes `drawn` of these at random.
    occasional: Vec<T>,
    drawn: usize,
}

impl<T: Copy> Epochs<T> {
    pub fn of_all(examples: Vec<T>) -> Self {
        Self { always: examples, occasional: Vec::new(), drawn: 0 }
    }

    /// Those of COCO's convention come several times. A specialist with none of its own takes all the others.
    pub fn mixed(
        examples: impl Iterator<Item = (T, Convention)>,
        speciality: Option<Convention>,
        settings: &Training,
    ) -> Self {
        let mut own = Vec::new();
        let mut others = Vec::new();
        for (example, convention) in examples {
            let repeats = if convention == Convention::Coco { settings.coco_repeats.max(1).into() } else { 1 };
            let kind = if speciality.is_none_or(|wanted| wanted == convention) { &mut own } else { &mut others };
            kind.extend(std::iter::repeat_n(example, repeats));
        }
        if own.is_empty() {
            return Self::of_all(others);
        }
        Self { drawn: others.len().min(own.len().div_ceil(OWN_PER_OTHER)), always: own, occasional: others }
    }

    /// How many examples an epoch has.
    pub fn size(&self) -> usize {
        self.always.len() + self.drawn
    }

    /// The next epoch's, in a random order.
    pub fn draw(&mut self, noise: &mut Rng) -> Vec<T> {
        noise.shuffle(&mut self.occasional);
        let mut examples = [&self.always, &self.occasional[..self.drawn]].concat();
        noise.shuffle(&mut examples);
        examples
    }
}

#[test]
fn a_specialist_sees_all_of_its_own_and_a_changing_few_of_the_others() {
    let scenes = || (0..108).map(|id| (id, if id < 8 { Convention::Coco } else { Convention::Flickr30k }));
    let settings = Training { coco_repeats: 2, ..Training::default() };
    let mut epochs = Epochs::mixed(scenes(), Some(Convention::Coco), &settings);
    let mut noise = Rng::with_seed(1);
    let [mut first, mut second] = [(); 2].map(|()| epochs.draw(&mut noise));
    first.sort_unstable();
    second.sort_unstable();
    assert_eq!((first.len(), epochs.size()), (20, 20));
    assert_eq!(first[..16], [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7]);
    assert_ne!(first[16..], second[16..]);
    assert_eq!(Epochs::mixed(scenes(), None, &settings).size(), 116);
    assert_eq!(Epochs::mixed(scenes().skip(8), Some(Convention::Coco), &settings).size(), 100);
}
