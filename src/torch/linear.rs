//! The thesis's baseline: logistic regression on the full features of tables 4.1 to 4.3, and on the
//! singleton features for cardinality and visual (sections 4.4.2 and 4.7.1).
//!
//! One-hot features are hashed in place of being listed. Affinity has no pixels to draw on, so it
//! crosses the mention's type and head with the box's place, size and category.

use fastrand::Rng;
use tch::Tensor;
use tch::nn::Path;

use super::examples::Example;
use super::loss::{Outputs, ordered_cells};
use super::scorers::Trainable;
use super::tensors::table;
use crate::features::{Features, THESIS_CODES, thesis_pair_features};
use crate::inference::Scores;
use crate::model::backend::Bags;
use crate::model::outputs::{Cell, MENTION_OUTPUTS, link_cells};
use crate::text::{Lexicon, ParsedMention, WordId, hash};

const PAIR_ROWS: usize = 1 << 18;
const MENTION_ROWS: usize = 1 << 15;
const LINK_ROWS: usize = 1 << 17;

pub(super) struct Logistic {
    /// Within a caption, and across captions.
    relations: [Tensor; 2],
    rest: MentionAndLinkWeights,
}

/// The heads that the perceptron borrows.
pub(super) struct MentionAndLinkWeights {
    mentions: Tensor,
    links: Tensor,
}

/// A one-hot feature's hash, from its name and values.
fn one_hot<const N: usize>(name: &str, values: [u32; N]) -> (u32, f32) {
    (
        values
            .iter()
            .fold(hash(name.as_bytes()), |mixed, value| (mixed.rotate_left(13) ^ value).wrapping_mul(0x9e37_79b9)),
        1.0,
    )
}

fn numbered<const N: usize>(name: &'static str, values: [f32; N]) -> impl Iterator<Item = (u32, f32)> {
    (0..).zip(values).filter(|&(_, value)| value != 0.0).map(move |(index, value)| (one_hot(name, [index]).0, value))
}

fn in_rows(rows: usize) -> impl Fn((u32, f32)) -> (usize, f32) {
    move |(hash, value)| (((u64::from(hash) * rows as u64) >> 32) as usize, value)
}

fn id(word: Option<WordId>) -> u32 {
    word.unwrap_or_default().0
}

/// The features that are a word or words of the mention.
fn lexical(mention: &ParsedMention) -> [(&'static str, u32); 10] {
    let setting = &mention.setting;
    [
        ("head", mention.head.word.0),
        ("lemma", mention.noun.lemma.0),
        ("subject_of", id(setting.subject_of)),
        ("object_of", id(setting.object_of)),
        ("numeric_modifier", mention.quantity.into()),
        ("modifier", mention.modifiers),
        ("left_preposition", id(setting.left_preposition)),
        ("right_preposition", id(setting.right_preposition)),
        ("left_chunk", setting.left_chunk as u32),
        ("right_chunk", setting.right_chunk as u32),
    ]
}

fn singleton(scene: &Features, mention: usize, side: &'static str) -> impl Iterator<Item = (u32, f32)> {
    let codes = scene.codes[mention][..THESIS_CODES].iter().map(move |&code| one_hot(side, [code.into()]));
    codes.chain([one_hot(side, [u32::MAX, scene.document.mentions[mention].first_word.0])])
}

impl MentionAndLinkWeights {
    pub fn new(path: &Path) -> Self {
        Self {
            mentions: table(path, "mentions", MENTION_ROWS, MENTION_OUTPUTS as i64, 0.0),
            links: table(path, "links", LINK_ROWS, 1, 0.0),
        }
    }

    pub fn forward(&self, scenes: &[&Features]) -> Outputs {
        let mut mentions = Bags::default();
        let mut links = Bags::default();
        let cells = link_cells(scenes);
        for scene in scenes {
            for (index, mention) in scene.document.mentions.iter().enumerate() {
                let words = lexical(mention).map(|(name, value)| one_hot(name, [value]));
                mentions.push(singleton(scene, index, "mention").chain(words).map(in_rows(MENTION_ROWS)));
            }
        }
        for &(at, mention, region) in &cells {
            let layout = &scenes[at].layout;
            let mention = &scenes[at].document.mentions[mention];
            let shape = &layout.shapes[region];
            let bin = |fraction: f32| (fraction * 6.0) as u32;
            let traits = [
                shape.category.map_or(0, |category| layout.categories[category].name.key),
                bin(shape.width) * 8 + bin(shape.height),
                bin(shape.centre_x) * 8 + bin(shape.centre_y),
                bin(shape.aspect / 3.0 + 1.0),
                (shape.size_rank.min(7) * 16 + layout.len().min(15)) as u32,
            ];
            let crossed = (0..).zip(traits).flat_map(|(which, value)| {
                [
                    one_hot("type", [which, value, mention.lexical_type as u32, mention.plural.into()]),
                    one_hot("lemma", [which, value, mention.noun.lemma.0]),
                ]
            });
            links.push(crossed.map(in_rows(LINK_ROWS)));
        }
        Outputs {
            relations: Vec::new(),
            links: vec![(cells, links.sums(&self.links, 1))],
            mentions: vec![mentions.sums(&self.mentions, 1)],
        }
    }
}

impl Logistic {
    pub fn new(path: &Path) -> Self {
        Self {
            relations: ["within", "across"].map(|name| table(path, name, PAIR_ROWS, 4, 0.0)),
            rest: MentionAndLinkWeights::new(path),
        }
    }

    fn forward(&self, scenes: &[&Features], lexicon: &Lexicon) -> Outputs {
        let relations = [true, false].into_iter().zip(&self.relations).map(|(same_caption, weights)| {
            let cells: Vec<Cell> = ordered_cells(scenes, same_caption);
            let mut bags = Bags::default();
            for &(at, i, j) in &cells {
                let scene = scenes[at];
                let mentions = &scenes[at].document.mentions;
                let word_pairs = lexical(&mentions[i])
                    .into_iter()
                    .zip(lexical(&mentions[j]))
                    .map(|((name, a), (_, b))| one_hot(name, [a, b]));
                let distance = one_hot("distance", [if same_caption { (j - i).min(11) as u32 } else { 0 }]);
                let both = numbered("pair", thesis_pair_features(&scene.document, lexicon, i, j))
                    .chain(word_pairs)
                    .chain([distance]);
                bags.push(both.chain(singleton(scene, i, "i")).chain(singleton(scene, j, "j")).map(in_rows(PAIR_ROWS)));
            }
            (cells, bags.sums(weights, 1))
        });
        Outputs { relations: relations.collect(), ..self.rest.forward(scenes) }
    }
}

impl Trainable for Logistic {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        self.forward(scenes, lexicon).into_scores(scenes)
    }

    fn loss(&self, examples: &[Example], lexicon: &Lexicon, _: &mut Rng) -> Tensor {
        self.forward(&Example::features_of(examples), lexicon).loss(examples)
    }

    fn learning_rate(&self) -> f64 {
        2e-2
    }
}
