//! Gold scenes as training examples.

use std::collections::BTreeMap;

use fastrand::Rng;
use rustc_hash::FxHashMap;

use super::vocabulary::Vocabulary;
use crate::features::{Counter, Counts, Features, Knowledge, Layout};
use crate::grid::{Grid, argmax};
use crate::inference::CARDINALITIES;
use crate::scene::{Gold, Label, LexicalType, RegionIndex, Scene};
use crate::text::{Convention, Document, Lexicon, WordId, lemma};

/// The target of whatever has no label.
pub(super) const IGNORED: i64 = -1;

/// A scene is featurized with counts from the other folds, or the scorer would learn to trust them too much.
const FOLDS: usize = 10;

#[derive(Default)]
pub(crate) struct Corpus {
    pub scenes: Vec<(Gold, Convention)>,
}

impl Corpus {
    /// A scene whose boxes all lack a category follows Flickr30k's convention.
    pub fn add(&mut self, gold: Gold, from_flickr_folder: bool) {
        let regions = &gold.scene.regions;
        let uncategorised = !regions.is_empty() && regions.iter().all(|region| region.category.is_none());
        self.scenes
            .push((gold, if from_flickr_folder || uncategorised { Convention::Flickr30k } else { Convention::Coco }));
    }

    pub fn len(&self) -> usize {
        self.scenes.len()
    }

    /// The nouns that the lexicon lacks and several mentions end in, with their counts.
    pub(super) fn new_nouns(&self, lexicon: &Lexicon) -> BTreeMap<String, u32> {
        let mut counts = BTreeMap::new();
        for (gold, _) in &self.scenes {
            let mentions = Document::with_given_mentions(&gold.scene, lexicon).mentions;
            for mention in mentions.iter().filter(|mention| mention.head.guessed && !mention.head.punctuation) {
                let caption = &gold.scene.captions[mention.span.caption_index].text;
                *counts.entry(lemma(caption, &mention.head, lexicon)).or_default() += 1;
            }
        }
        counts.retain(|noun, count| *count > 1 && lexicon.id(noun).is_none() && !noun.contains(char::is_whitespace));
        counts
    }

    /// Each lemma's commonest type, where it has been seen twice.
    pub(super) fn lemma_types(&self, lexicon: &Lexicon) -> FxHashMap<WordId, LexicalType> {
        let mut votes = FxHashMap::<WordId, [u32; LexicalType::COUNT]>::default();
        for (gold, _) in &self.scenes {
            let document = Document::with_given_mentions(&gold.scene, lexicon);
            for (mention, &span) in gold.spans().iter().enumerate() {
                if let Some(kind) = gold.entity(mention).and_then(|entity| entity.lexical_type) {
                    votes.entry(document.mentions[document.position(span)].noun.lemma).or_default()[kind as usize] += 1;
                }
            }
        }
        let seen = votes.into_iter().filter(|(_, votes)| votes.iter().sum::<u32>() > 1);
        seen.map(|(lemma, votes)| (lemma, LexicalType::ALL[argmax(&votes)])).collect()
    }

    /// The counts of the whole corpus, and for each fold those of the others. Both are added to `all`.
    pub(super) fn counts(&self, mut all: Counter, lexicon: &Lexicon) -> (Counts, Vec<Counts>) {
        let mut folds = vec![Counter::default(); FOLDS];
        for (gold, convention) in &self.scenes {
            let document = Document::with_given_mentions(&gold.scene, lexicon);
            let layout = Layout::new(&gold.scene, 0.0, lexicon);
            all.add(gold, &document, &layout, *convention);
            folds[fold(&gold.scene)].add(gold, &document, &layout, *convention);
        }
        (all.without(&Counter::default()), folds.iter().map(|fold| all.without(fold)).collect())
    }
}

pub(super) fn fold(scene: &Scene) -> usize {
    crate::text::hash(scene.image_id.as_bytes()) as usize % FOLDS
}

/// A scene's features, and targets indexed as they are.
pub(super) struct Example {
    pub features: Features,
    pub relations: Grid<i64>,
    pub links: Grid<i64>,
    pub link_weight: f32,
    pub cardinality: Vec<i64>,
    pub types: Vec<i64>,
    pub visual: Vec<i64>,
}

impl Example {
    /// A random variation of a gold scene that keeps its labels true.
    pub fn new(
        gold: &Gold,
        convention: Convention,
        knowledge: Knowledge,
        vocabulary: Option<&Vocabulary>,
        noise: &mut Rng,
    ) -> Self {
        let captions = draw_captions(&gold.scene, convention, noise);
        let vocabulary = vocabulary.filter(|_| convention == Convention::Coco);
        let varied = vocabulary.and_then(|vocabulary| vocabulary.vary(gold, &captions, noise));
        let gold = varied.as_ref().unwrap_or(gold);
        let (scene, kept) = vary(&gold.scene, &captions, noise);
        let document = Document::with_given_mentions(&scene, knowledge.lexicon);
        let features = Features::new(&scene, 0.0, document, convention, knowledge);
        let mut source = vec![None; kept.len()];
        for (&span, &mention) in scene.mentions.iter().flatten().zip(&kept) {
            source[features.document.position(span)] = (!gold.unlabelled[mention]).then_some(mention);
        }
        let per_mention = |target: &dyn Fn(usize) -> Option<i64>| {
            source.iter().map(|m| m.and_then(target).unwrap_or(IGNORED)).collect()
        };
        let relation = |(i, j)| Label::of(gold.is_within(i, j), gold.is_within(j, i)) as i64;
        let linked = |mention: usize, region: RegionIndex| {
            gold.entity(mention).is_some_and(|entity| entity.links.contains_key(&region))
        };
        let sources = &features.layout.sources;
        Self {
            relations: Grid::from_fn(source.len(), source.len(), |i, j| {
                source[i].zip(source[j]).map_or(IGNORED, relation)
            }),
            links: Grid::from_fn(source.len(), sources.len(), |m, r| {
                source[m].map_or(IGNORED, |m| linked(m, sources[r]).into())
            }),
            cardinality: per_mention(&|m| {
                Some(gold.entity(m).map_or(0, |entity| entity.links.len()).min(CARDINALITIES - 1) as i64)
            }),
            types: per_mention(&|m| Some(gold.entity(m)?.lexical_type? as i64)),
            visual: per_mention(&|m| Some(gold.entity_of[m].is_some().into())),
            // Without categories most links are guesses, whose noise would drown what the relations teach.
            link_weight: if convention == Convention::Coco { 1.0 } else { 0.3 },
            features,
        }
    }

    pub fn features_of(examples: &[Self]) -> Vec<&Features> {
        examples.iter().map(|example| &example.features).collect()
    }
}

/// The captions in a random order, now and then without some, or without all but one.
fn draw_captions(scene: &Scene, convention: Convention, noise: &mut Rng) -> Vec<usize> {
    let mut order: Vec<usize> = (0..scene.captions.len()).collect();
    noise.shuffle(&mut order);
    match noise.f32() {
        ..0.08 if order.len() > 1 => order.truncate(noise.usize(1..order.len())),
        ..0.24 if convention == Convention::Coco => order.truncate(1),
        _ => {}
    }
    order
}

/// Keeps these captions, and now and then mirrors the boxes or hides their categories.
/// Returns the scene and which of the mentions it kept.
fn vary(original: &Scene, order: &[usize], noise: &mut Rng) -> (Scene, Vec<usize>) {
    let spans = original.mentions.iter().flatten().enumerate().filter_map(|(mention, &span)| {
        let caption_index = order.iter().position(|&caption| caption == span.caption_index)?;
        Some((crate::scene::Span { caption_index, ..span }, mention))
    });
    let (spans, kept) = spans.unzip();
    let captions = order.iter().map(|&caption| original.captions[caption].clone()).collect();
    let mut scene = Scene { captions, mentions: Some(spans), ..original.clone() };

    let mut texts = scene.captions.iter().map(|caption| caption.text.to_ascii_lowercase());
    let takes_sides = texts.any(|text| text.contains("left") || text.contains("right"));
    let mirror = scene.image_width.filter(|_| noise.bool() && !takes_sides);
    let hide_categories = noise.f32() < 0.04;
    for region in &mut scene.regions {
        if let Some(picture) = mirror {
            region.x = region.x.zip(region.width).map(|(x, width)| f64::from(picture) - x - width);
        }
        region.category.take_if(|_| hide_categories);
    }
    (scene, kept)
}
