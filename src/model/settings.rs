//! What a pipeline says of the networks: their shape, how much they work, and how they are trained.

use std::num::NonZeroU8;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::parser::ParserShape;
use crate::features::Coverage;
use crate::text::Convention;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScorerKind {
    #[default]
    Entiflow,
    Logistic,
    Perceptron,
    Thesis,
}

/// The shape of a model's networks: a pipeline's `[training.architecture]`, and a model file's header.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Architecture {
    pub scorer: ScorerKind,
    pub mention_width: u16,
    pub pair_width: u16,
    pub link_width: u16,
    /// Rounds of the `entiflow` scorer, the first included.
    pub rounds: u8,
    /// How many `entiflow` scorers are trained apart, to be averaged.
    pub members: u8,
    /// How many more are trained for Flickr30k's convention. If any are, the others are for COCO's.
    pub flickr30k_members: u8,
    /// Whether the `entiflow` scorer skips the pairs and links that its counts rule out.
    pub prune: bool,
    pub tagger_width: u16,
    /// How far each of the tagger's layers looks to either side.
    pub tagger_dilations: Vec<u8>,
}

impl Default for Architecture {
    fn default() -> Self {
        Self {
            scorer: ScorerKind::Entiflow,
            mention_width: 64,
            pair_width: 48,
            link_width: 32,
            rounds: 4,
            members: 2,
            flickr30k_members: 0,
            prune: true,
            tagger_width: 32,
            tagger_dilations: vec![1, 2],
        }
    }
}

/// How much work the `entiflow` scorer spends on a scene: a pipeline's `[scoring]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Scoring {
    /// At most this many of the model's rounds.
    pub rounds: NonZeroU8,
    /// At most this many of its members.
    pub members: NonZeroU8,
    /// What the first round is this sure of is not scored again.
    pub settled: f32,
    /// Whether the device's one thread scores for all workers, as it does on a GPU.
    pub gather: bool,
}

impl Scoring {
    /// What training runs.
    pub const FULL: Self = Self { rounds: NonZeroU8::MAX, members: NonZeroU8::MAX, settled: 0.985, gather: false };
}

impl Default for Scoring {
    /// Categories settle so much that further rounds gain next to nothing.
    fn default() -> Self {
        Self { rounds: const { NonZeroU8::new(2).unwrap() }, members: NonZeroU8::MIN, settled: 0.95, gather: false }
    }
}

impl Architecture {
    pub fn check(&self) -> Result<(), String> {
        let widths = [self.mention_width, self.pair_width, self.link_width, self.tagger_width];
        let sound = widths.iter().all(|width| (8..=1024).contains(width))
            && [self.rounds, self.members].iter().all(|count| (1..=8).contains(count))
            && self.flickr30k_members <= 8;
        if sound && self.tagger_dilations.len() <= 16 {
            return Ok(());
        }
        Err("an architecture has widths of 8 to 1024, 1 to 8 rounds and members, and at most 16 tagger layers".into())
    }

    pub fn coverage(&self) -> Coverage {
        if self.prune && self.scorer == ScorerKind::Entiflow { Coverage::Plausible } else { Coverage::All }
    }

    pub fn all_members(&self) -> Range<u8> {
        0..if self.scorer == ScorerKind::Entiflow { self.members + self.flickr30k_members } else { 1 }
    }

    /// The convention that a member is for, or `None` if it is for both.
    pub fn speciality(&self, member: u8) -> Option<Convention> {
        let has_specialists = self.scorer == ScorerKind::Entiflow && self.flickr30k_members > 0;
        has_specialists.then_some(if member < self.members { Convention::Coco } else { Convention::Flickr30k })
    }

    /// Those that a pipeline averages.
    pub fn members_for(&self, convention: Convention, scoring: Scoring) -> impl Iterator<Item = u8> {
        let suits = move |&member: &u8| self.speciality(member).is_none_or(|own| own == convention);
        self.all_members().filter(suits).take(scoring.members.get().into())
    }
}

/// A pipeline's `[training]` table; docs/training.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Training {
    pub epochs: u16,
    pub tagger_epochs: u16,
    pub pixel_epochs: u16,
    pub parser_epochs: u16,
    pub support_epochs: u16,
    pub coco_repeats: u8,
    pub batch_size: std::num::NonZeroUsize,
    pub weight_decay: f64,
    pub seed: u32,
    pub architecture: Architecture,
    pub parser: ParserShape,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 13,
            tagger_epochs: 13,
            pixel_epochs: 8,
            parser_epochs: 24,
            support_epochs: 5,
            coco_repeats: 2,
            batch_size: const { std::num::NonZeroUsize::new(32).unwrap() },
            weight_decay: 0.1,
            seed: 1,
            architecture: Architecture::default(),
            parser: ParserShape::default(),
        }
    }
}

/// A pipeline's `[pictures]`; docs/pictures.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PictureSettings {
    pub vision: Option<String>,
    pub half_precision: bool,
    /// Left open, the command decides by its input.
    pub detect: Option<bool>,
}

impl Default for PictureSettings {
    fn default() -> Self {
        Self { vision: None, half_precision: true, detect: None }
    }
}

#[test]
fn a_convention_takes_its_own_members_if_it_has_any() {
    let members = |flickr30k_members, convention, scoring| {
        let architecture = Architecture { members: 2, flickr30k_members, ..Architecture::default() };
        architecture.members_for(convention, scoring).collect::<Vec<_>>()
    };
    assert_eq!(members(0, Convention::Flickr30k, Scoring::FULL), [0, 1]);
    assert_eq!(members(3, Convention::Coco, Scoring::FULL), [0, 1]);
    assert_eq!(members(3, Convention::Flickr30k, Scoring::FULL), [2, 3, 4]);
    assert_eq!(members(3, Convention::Flickr30k, Scoring::default()), [2]);
}
