//! Fits the pixel heads to gold scenes that have been looked at. The other networks stay as they are.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use tch::nn::VarStore;
use tch::{Reduction, Tensor};

use super::cca::{Cca, mention_vectors};
use super::head::Head;
use super::stage::HeadInput;
use super::{PixelHeads, squashed};
use crate::engine::Scored;
use crate::error::{Error, Result};
use crate::features::Features;
use crate::grid::{Grid, argmax, cells};
use crate::model::{Calibration, Model, PixelFacts, Training};
use crate::scene::{Gold, LexicalType, Rect, RegionIndex};
use crate::text::{Convention, Lexicon};
use crate::torch::backend::save_weights;
use crate::torch::epochs::Epochs;
use crate::torch::optimiser::{Progress, Schedule};

/// As in the thesis, so that common phrases do not drown the rest.
const BOXES_A_PHRASE: usize = 10;
/// One scene in so many calibrates the baseline, and is kept out of its fit.
const HELD_OUT: usize = 5;
const BATCH: usize = 8;
const RATE: f64 = 4e-3;

/// One head's input, and by mention and region its target; `None` where there is no label.
struct Lesson {
    input: HeadInput,
    targets: Grid<Option<bool>>,
}

pub(crate) struct PixelExample {
    mention_vectors: Grid<f32>,
    /// Per mention: a hash of its phrase, and its likeliest type.
    mentions: Vec<(u64, usize)>,
    convention: Convention,
    with_boxes: Lesson,
    without_boxes: Option<Lesson>,
}

impl PixelExample {
    /// From the pixel features of the gold scene's boxes, with their features.
    pub(super) fn new(
        gold: &Gold,
        Scored { features, scores, .. }: &Scored,
        input: HeadInput,
        convention: Convention,
        lexicon: &Lexicon,
    ) -> Self {
        let document = &features.document;
        let sources = &features.layout.sources;
        let targets = targets(gold, features, sources.len(), |boxes, region| Some(boxes.contains(&sources[region])));
        let phrases =
            document.mentions.iter().map(|mention| u64::from(mention.extent) << 32 | u64::from(mention.noun.key));
        Self {
            mention_vectors: mention_vectors(document, lexicon),
            mentions: phrases.zip(scores.types.iter().map(|types| argmax(types))).collect(),
            convention,
            with_boxes: Lesson { input, targets },
            without_boxes: None,
        }
    }

    /// Adds the pixel features of proposed boxes, in pixels. One is right at an intersection over union of a half.
    pub(super) fn add_proposals(&mut self, gold: &Gold, features: &Features, proposals: &[Rect], input: HeadInput) {
        // COCO boxes only its categories, so there a mention without a box teaches nothing.
        let exhaustive = self.convention == Convention::Flickr30k;
        let targets = targets(gold, features, proposals.len(), |boxes, proposal| {
            let mut rects = boxes.iter().filter_map(|&region| gold.scene.region(region).rect());
            (exhaustive || !boxes.is_empty()).then(|| rects.any(|rect| rect.iou(&proposals[proposal]) >= 0.5))
        });
        self.without_boxes = Some(Lesson { input, targets });
    }
}

fn targets(
    gold: &Gold,
    features: &Features,
    regions: usize,
    target: impl Fn(&[RegionIndex], usize) -> Option<bool>,
) -> Grid<Option<bool>> {
    let mut targets = Grid::filled(features.mention_count(), regions, None);
    for (mention, &span) in gold.spans().iter().enumerate().filter(|&(mention, _)| !gold.unlabelled[mention]) {
        let boxes: Vec<_> = gold.entity(mention).iter().flat_map(|entity| entity.links.keys()).copied().collect();
        let row = targets.row_mut(features.document.position(span));
        row.iter_mut().enumerate().for_each(|(region, cell)| *cell = target(&boxes, region));
    }
    targets
}

/// Gives the model new pixel heads. `vision` is `None` if the regions' features were the input's own.
pub(crate) fn train_pixels(
    model: &mut Model,
    mut examples: Vec<PixelExample>,
    vision: Option<String>,
    settings: &Training,
    progress: Progress,
) -> Result<()> {
    let unseen =
        || Error::Failed("no linked box has a picture or features, so there is nothing to learn from pixels".into());
    let width = examples.first().ok_or_else(unseen)?.with_boxes.input.region_vectors.columns();
    if width > PixelFacts::WIDEST
        || examples.iter().any(|example| example.with_boxes.input.region_vectors.columns() != width)
    {
        return Err(Error::Failed(format!("all regions' features need one length, of at most {}", PixelFacts::WIDEST)));
    }
    let mut facts = PixelFacts { vision, width, cca_calibration: Default::default() };
    tch::manual_seed(settings.seed.into());
    let stores = [(); 3].map(|()| VarStore::new(tch::Device::Cpu));
    let PixelHeads { mut cca, for_boxes, for_detection, .. } =
        PixelHeads::build(stores.each_ref(), &facts, &model.lexicon);

    let mut seen = FxHashMap::<u64, usize>::default();
    let mut pairs = Vec::new();
    for (_, example) in (1..).zip(&examples).filter(|(number, _)| number % HELD_OUT != 0) {
        let Lesson { targets, input: HeadInput { region_vectors, .. } } = &example.with_boxes;
        for (mention, region) in cells(targets.rows(), targets.columns()).filter(|&cell| targets[cell] == Some(true)) {
            let count = seen.entry(example.mentions[mention].0).or_default();
            *count += 1;
            pairs.extend(
                (*count <= BOXES_A_PHRASE).then(|| [example.mention_vectors.row(mention), region_vectors.row(region)]),
            );
        }
    }
    if pairs.is_empty() {
        return Err(unseen());
    }
    cca.fit(&pairs);
    facts.cca_calibration = calibrate(&cca, examples.iter().skip(HELD_OUT - 1).step_by(HELD_OUT));
    for PixelExample { mention_vectors, with_boxes, without_boxes, .. } in &mut examples {
        for lesson in [with_boxes].into_iter().chain(without_boxes) {
            lesson.input.features.set_cosines(&cca.cosines(mention_vectors, &lesson.input.region_vectors));
        }
    }

    let with_boxes =
        Epochs::mixed(examples.iter().map(|example| (&example.with_boxes, example.convention)), None, settings);
    let without_boxes = Epochs::of_all(examples.iter().flat_map(|example| &example.without_boxes).collect());
    std::thread::scope(|scope| {
        let heads = [("pixels", for_boxes, with_boxes), ("detection", for_detection, without_boxes)];
        for ((network, head, lessons), store) in heads.into_iter().zip(&stores[1..]) {
            let schedule = Schedule {
                network,
                epochs: settings.pixel_epochs,
                batch_size: BATCH,
                rate: RATE,
                weight_decay: settings.weight_decay,
                anchored: false,
                seed: settings.seed.into(),
            };
            scope.spawn(move || schedule.fit(store, lessons, progress, |batch, noise| loss(&head, batch, noise)));
        }
    });
    stores.iter().try_for_each(|store| save_weights(store, &mut model.weights))?;
    model.pixels = Some(facts);
    Ok(())
}

fn calibrate<'a>(cca: &Cca, examples: impl Iterator<Item = &'a PixelExample>) -> [Calibration; LexicalType::COUNT] {
    let mut by_type: [Vec<(f32, bool)>; LexicalType::COUNT] = Default::default();
    for PixelExample { mention_vectors, mentions, with_boxes, .. } in examples {
        let cosines = cca.cosines(mention_vectors, &with_boxes.input.region_vectors);
        for cell in cells(cosines.rows(), cosines.columns()) {
            by_type[mentions[cell.0].1]
                .extend(with_boxes.targets[cell].map(|linked| (squashed(cosines[cell]), linked)));
        }
    }
    by_type.map(|links| Calibration::fit(&links))
}

/// The summed loss of all rounds.
fn loss(head: &Head, batch: &[&Lesson], noise: &mut Rng) -> Tensor {
    let column = |value: fn(Option<bool>) -> bool| {
        let cells = batch.iter().flat_map(|lesson| lesson.targets.cells());
        Tensor::from_slice(&cells.map(|&target| f32::from(value(target))).collect::<Vec<_>>())
    };
    let targets = column(|target| target == Some(true));
    let weights = column(|target| target.is_some());
    let inputs: Vec<_> = batch.iter().map(|lesson| &lesson.input.features).collect();
    let (rounds, _) = head.forward(&inputs, Some(noise));
    rounds
        .iter()
        .map(|logits| logits.binary_cross_entropy_with_logits(&targets, Some(&weights), None, Reduction::Sum))
        .sum()
}
