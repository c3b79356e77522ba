//! Trains the support network on true captions, and on wrong ones that are made of them.

use fastrand::Rng;
use tch::nn::VarStore;
use tch::{Reduction, Tensor};

use super::backend::{Torch, save_network};
use super::epochs::Epochs;
use super::optimiser::{Progress, Schedule};
use super::tensors::vector;
use super::wrong_captions::{Swapper, WrongCaption};
use crate::engine::{Engine, Solution};
use crate::error::{Error, Result};
use crate::features::{Boxed, CategoryList, Claims};
use crate::model::{Device, Model, SupportNetwork, Training};
use crate::scene::{Mention, Scene};
use crate::text::{Document, ParsedMention, coco_categories};

/// The share of mentions that the network expects to be wrong before it has any evidence.
const PRIOR: f32 = 0.15;
const SHORTER_LISTS: usize = 12;
/// How many examples are made of a scene with one caption, of one with more, and of a written wrong caption.
const EXAMPLES_OF_ONE: usize = 4;
const EXAMPLES_OF_SEVERAL: usize = 10;
const EXAMPLES_OF_WRITTEN: usize = 5;

/// Claims of a scene's first caption.
struct Example {
    claims: Claims,
    is_true: bool,
}

struct Reading {
    /// Of the first caption.
    claims: Claims,
    document: Document,
    /// Per mention: the key of the category that it names, if that has a box.
    boxed_categories: Vec<Option<u32>>,
}

impl Example {
    fn truths(&self) -> impl Iterator<Item = bool> {
        std::iter::repeat_n(self.is_true, self.claims.claims.len())
    }
}

/// `engine` has the model's own tagger and scorer.
pub(crate) fn train_support(
    model: &mut Model,
    engine: &Engine,
    scenes: &[Scene],
    settings: &Training,
    device: Device,
    progress: Progress,
) -> Result<()> {
    let examples = Maker::new(engine, settings.seed).examples(scenes)?;
    let count = |truth: bool| examples.iter().flat_map(Example::truths).filter(|&own| own == truth).count() as f32;
    if count(false) == 0.0 || count(true) == 0.0 {
        return Err(Error::Failed("the scenes for --support have too few nouns to make wrong captions of".into()));
    }
    let wrong_weight = PRIOR / (1.0 - PRIOR) * count(true) / count(false);
    let store = VarStore::new(device.open()?);
    tch::manual_seed(settings.seed.into());
    let network = SupportNetwork::new(&store, &model.lexicon).map_err(Error::Failed)?;
    let schedule = Schedule {
        network: "support",
        epochs: settings.support_epochs,
        batch_size: examples.len().div_ceil(16).min(128),
        rate: 6e-3,
        weight_decay: settings.weight_decay,
        anchored: false,
        seed: settings.seed.into(),
    };
    let device = store.device();
    schedule.fit(&store, Epochs::of_all(examples.iter().collect()), progress, |batch, noise| {
        let claims: Vec<_> = batch.iter().map(|example| &example.claims).collect();
        let logits = network.forward(&Torch(device), &claims, &model.lexicon, Some(noise));
        let by_truth = |of_true: f32, of_wrong: f32| {
            let values = batch.iter().flat_map(|own| own.truths()).map(|own| if own { of_true } else { of_wrong });
            vector(&values.collect::<Vec<_>>(), device).view([-1, 1])
        };
        let weights = Some(by_truth(1.0, wrong_weight));
        logits.binary_cross_entropy_with_logits::<Tensor>(&by_truth(1.0, 0.0), weights, None, Reduction::Mean)
    });
    save_network("support", &store, &mut model.weights)
}

struct Maker<'a> {
    engine: &'a Engine,
    /// COCO's, and then some that lack many of its categories.
    lists: Vec<CategoryList>,
    noise: Rng,
}

impl<'a> Maker<'a> {
    fn new(engine: &'a Engine, seed: u32) -> Self {
        let lexicon = &engine.model.lexicon;
        let mut noise = Rng::with_seed(seed.into());
        let mut lists = vec![CategoryList::new(None, lexicon)];
        for _ in 0..SHORTER_LISTS {
            let names: Vec<String> = coco_categories().filter(|_| noise.f32() < 0.4).map(str::to_owned).collect();
            lists.push(CategoryList::new(Some(&names), lexicon));
        }
        Self { engine, lists, noise }
    }

    fn examples(&mut self, scenes: &[Scene]) -> Result<Vec<Example>> {
        let (written, scenes): (Vec<_>, Vec<_>) =
            scenes.iter().partition(|scene| WrongCaption::of_row(scene).is_some());
        let swapper = Swapper::new(&scenes, self.engine)?;
        let mut examples = Vec::new();
        for (index, scene) in scenes.iter().enumerate() {
            for _ in 0..if scene.captions.len() > 1 { EXAMPLES_OF_SEVERAL } else { EXAMPLES_OF_ONE } {
                if let Some(wrong) = swapper.wrong_caption(index, &mut self.noise) {
                    examples.extend(self.pair_of(scene, &wrong)?);
                }
            }
        }
        for (scene, wrong) in written.into_iter().filter_map(|scene| Some((scene, WrongCaption::of_row(scene)?))) {
            for _ in 0..EXAMPLES_OF_WRITTEN {
                examples.extend(self.pair_of(scene, &wrong)?);
            }
        }
        Ok(examples)
    }

    /// The true caption and the wrong one, each beside the same part of the scene's evidence.
    fn pair_of(&mut self, scene: &Scene, wrong: &WrongCaption) -> Result<Vec<Example>> {
        let (mut scene, list) = self.with_less_evidence(scene, wrong.caption);
        scene.captions[0].text.clone_from(&wrong.true_text);
        let right = self.read(&scene, list)?;
        scene.captions[0].text.clone_from(&wrong.text);
        let Reading { mut claims, document, boxed_categories } = self.read(&scene, list)?;

        let lexicon = &self.engine.model.lexicon;
        let true_words = &right.document.tokens.all[right.document.tokens.captions[0].clone()];
        let is_new = |mention: &ParsedMention| {
            let words = document.tokens.all[mention.tokens.clone()].iter();
            let mut nouns = words.filter(|&word| *word == mention.head || lexicon[word.word].naming.named != 0);
            nouns.any(|noun| true_words.iter().all(|word| word.lemma_key != noun.lemma_key))
        };
        // A person whom no caption spoke of may well be the man that was written in.
        let may_be_true = |category: &Option<u32>| category.is_some() && !right.boxed_categories.contains(category);
        claims.claims.retain(|claim| {
            is_new(&document.mentions[claim.mention]) && !may_be_true(&boxed_categories[claim.mention])
        });
        let pair = [Example { claims: right.claims, is_true: true }, Example { claims, is_true: false }];
        Ok(pair.into_iter().filter(|example| !example.claims.claims.is_empty()).collect())
    }

    fn read(&self, scene: &Scene, list: usize) -> Result<Reading> {
        let lexicon = &self.engine.model.lexicon;
        let (scene, Solution { annotation, .. }) = self.engine.run([Ok(scene.clone())])?.remove(0)?;
        let document = Document::with_mentions(&scene, annotation.mentions.iter().map(Mention::span), lexicon);
        let boxed = Boxed::new(&scene, self.engine.pipeline.least_score(), &self.lists[list], lexicon);
        let expected = boxed.expected_by_each(&document, &annotation, lexicon);
        let mut claims = Claims::new(&document, &annotation, &boxed, &expected, lexicon);
        claims.claims.retain(|claim| claim.caption == 0);
        claims.captions = 1;
        let boxed_categories =
            expected.iter().map(|own| own.filter(|own| boxed.has(own)).map(|own| own.name.key)).collect();
        Ok(Reading { claims, document, boxed_categories })
    }

    /// With this caption first, and often without some of the rest, as users' scenes come. Also gives its list.
    fn with_less_evidence(&mut self, scene: &Scene, caption: usize) -> (Scene, usize) {
        let mut scene = Scene { mentions: None, extra: None, ..scene.clone() };
        scene.captions.swap(0, caption);
        self.noise.shuffle(&mut scene.captions[1..]);
        if self.noise.f32() < 0.25 {
            scene.captions.truncate(self.noise.usize(1..=3));
        }
        let mut list = 0;
        match self.noise.u8(..100) {
            0..10 => scene.regions.clear(),
            10..13 => scene.regions.iter_mut().for_each(|region| region.category = None),
            13..25 => {
                list = self.noise.usize(1..self.lists.len());
                let known = &self.lists[list].known;
                scene.regions.retain(|region| region.category.as_deref().is_some_and(|own| known.spelt(own).is_some()));
            }
            _ => {}
        }
        (scene, list)
    }
}
