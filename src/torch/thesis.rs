//! The thesis's networks (sections 4.2.1 and 4.6): for each task a BiLSTM of 200 units over the caption,
//! then layers of 512 and 256, with half of all units dropped in training.
//!
//! The lexicon's vectors stand in for Word2Vec, and a box's geometry and category name for Fast R-CNN.

use fastrand::Rng;
use tch::Tensor;
use tch::nn::{LSTM, Path, RNN, RNNConfig};

use super::examples::Example;
use super::loss::{Outputs, ordered_cells};
use super::scorers::Trainable;
use super::tensors::{Dense, matrix, pretrained_vectors, table, vector};
use crate::features::{
    CODE_COUNT, Features, REGION_FEATURES, THESIS_CODES, THESIS_PAIR_FEATURES, thesis_pair_features,
};
use crate::inference::Scores;
use crate::model::backend::Bags;
use crate::model::outputs::{Cell, MENTION_OUTPUTS, link_cells, offsets};
use crate::text::{Lexicon, Sentence};

const LSTM_WIDTH: i64 = 200;
const FIRST_LAYER: i64 = 512;
const SECOND_LAYER: i64 = 256;
const DROPOUT: f64 = 0.5;

pub(super) struct ThesisNetwork {
    pretrained: Tensor,
    /// Within a caption, and across captions.
    relations: [Classifier; 2],
    affinity: Classifier,
    /// Cardinality, with visual and the lexical type as further outputs.
    mentions: Classifier,
}

struct Classifier {
    directions: [LSTM; 2],
    /// The first layer's terms for each mention of an input: from the LSTM, and from its one-hot features.
    ends: Vec<(Dense, Tensor)>,
    explicit: Option<Dense>,
    second: Dense,
    output: Dense,
}

/// Captions padded at their ends, once forwards and once reversed.
struct Captions {
    vectors: [Tensor; 2],
    /// By direction: each mention's first and last word, as rows of the flattened captions.
    boundaries: [Tensor; 2],
    codes: Bags,
}

impl Captions {
    fn new(scenes: &[&Features], pretrained: &Tensor) -> Self {
        let lengths = scenes.iter().flat_map(|scene| &scene.document.tokens.sentences).map(|own| own.tokens.len());
        let longest = lengths.max().unwrap_or(0).max(1);
        // One empty caption comes first, since an LSTM refuses an empty batch.
        let mut words = [vec![0; longest], vec![0; longest]];
        let mut boundaries = [Vec::new(), Vec::new()];
        let mut codes = Bags::default();
        for Features { document, codes: scene_codes, .. } in scenes {
            for (Sentence { tokens, .. }, mentions) in document.tokens.sentences.iter().zip(&document.sentences) {
                let first = words[0].len();
                let ids = document.tokens.all[tokens.clone()].iter().map(|token| i64::from(token.word.0));
                words[0].extend(ids.clone());
                words[1].extend(ids.rev());
                words.iter_mut().for_each(|words| words.resize(first + longest, 0));
                for index in mentions.clone() {
                    let own = &document.mentions[index].tokens;
                    boundaries[0].extend([own.start, own.end - 1].map(|token| (first + token - tokens.start) as i64));
                    boundaries[1].extend([own.start, own.end - 1].map(|token| (first + tokens.end - 1 - token) as i64));
                    codes.push_sum(scene_codes[index][..THESIS_CODES].iter().map(|&code| usize::from(code)));
                }
            }
        }
        let device = pretrained.device();
        let shape = [-1, longest as i64, pretrained.size()[1]];
        Self {
            vectors: words.map(|words| pretrained.index_select(0, &vector(&words, device)).view(shape)),
            boundaries: boundaries.map(|rows| vector(&rows, device)),
            codes,
        }
    }
}

impl Classifier {
    fn new(path: Path, words: i64, ends: usize, explicit: &[i64], outputs: i64) -> Self {
        let end = |end: usize| {
            (
                Dense::new(&path / end, &[2 * LSTM_WIDTH; 2], FIRST_LAYER),
                table(&(&path / end), "codes", CODE_COUNT, FIRST_LAYER, 0.03),
            )
        };
        Self {
            directions: ["forward", "backward"]
                .map(|name| tch::nn::lstm(&path / name, words, LSTM_WIDTH, RNNConfig::default())),
            ends: (0..ends).map(end).collect(),
            explicit: (!explicit.is_empty()).then(|| Dense::new(&path / "explicit", explicit, FIRST_LAYER)),
            second: Dense::new(&path / "second", &[FIRST_LAYER], SECOND_LAYER),
            output: Dense::new(&path / "output", &[SECOND_LAYER], outputs),
        }
    }

    /// `mentions` holds, for each end, the mention of every input.
    fn classify(&self, captions: &Captions, mentions: &[Vec<i64>], explicit: &[&Tensor], training: bool) -> Tensor {
        let encoded = [0, 1].map(|direction| {
            let (outputs, _) = self.directions[direction].seq(&captions.vectors[direction]);
            let at_boundaries = outputs.reshape([-1, LSTM_WIDTH]).index_select(0, &captions.boundaries[direction]);
            at_boundaries
                .view([captions.boundaries[direction].size()[0] / 2, 2 * LSTM_WIDTH])
                .dropout(DROPOUT, training)
        });
        let terms = self.ends.iter().zip(mentions).map(|((layer, codes), rows)| {
            (layer.apply(&[&encoded[0], &encoded[1]]) + captions.codes.sums(codes, 1))
                .index_select(0, &vector(rows, codes.device()))
        });
        let mut first: Tensor = terms.sum();
        if let Some(layer) = &self.explicit {
            first = layer.add_to(first, explicit);
        }
        let second = self.second.apply(&[&first.relu().dropout(DROPOUT, training)]);
        self.output.apply(&[&second.relu().dropout(DROPOUT, training)])
    }
}

impl ThesisNetwork {
    pub fn new(path: &Path, lexicon: &Lexicon) -> Self {
        let words = lexicon.vectors.columns() as i64;
        Self {
            pretrained: pretrained_vectors(lexicon, path.device()),
            relations: ["within", "across"]
                .map(|name| Classifier::new(path / name, words, 2, &[THESIS_PAIR_FEATURES as i64], 4)),
            affinity: Classifier::new(path / "affinity", words, 1, &[REGION_FEATURES as i64, words], 1),
            mentions: Classifier::new(path / "mentions", words, 1, &[], MENTION_OUTPUTS as i64),
        }
    }

    fn forward(&self, scenes: &[&Features], lexicon: &Lexicon, training: bool) -> Outputs {
        let captions = Captions::new(scenes, &self.pretrained);
        let device = self.pretrained.device();
        let first = offsets(scenes, Features::mention_count);
        let rows = |cells: &[Cell], end: fn(&Cell) -> usize| {
            cells.iter().map(|cell| (first[cell.0] + end(cell)) as i64).collect()
        };

        let relations = [true, false].into_iter().zip(&self.relations).map(|(same_caption, classifier)| {
            let cells = ordered_cells(scenes, same_caption);
            let explicit: Vec<_> =
                cells.iter().map(|&(at, i, j)| thesis_pair_features(&scenes[at].document, lexicon, i, j)).collect();
            let ends = [rows(&cells, |cell| cell.1), rows(&cells, |cell| cell.2)];
            (cells, classifier.classify(&captions, &ends, &[&matrix(&explicit, device)], training))
        });

        let cells = link_cells(scenes);
        let mut names = Bags::default();
        let geometry: Vec<_> = cells.iter().map(|&(at, _, region)| scenes[at].regions[region]).collect();
        for &(at, _, region) in &cells {
            let layout = &scenes[at].layout;
            names.push_blend(
                layout.shapes[region]
                    .category
                    .iter()
                    .flat_map(|&c| &layout.categories[c].name.words)
                    .map(|word| word.index()),
            );
        }
        let boxes = [&matrix(&geometry, device), &names.sums(&self.pretrained, 1)];
        let affinity = self.affinity.classify(&captions, &[rows(&cells, |cell| cell.1)], &boxes, training);

        let all = (0..scenes.iter().map(|scene| scene.mention_count() as i64).sum()).collect();
        Outputs {
            relations: relations.collect(),
            links: vec![(cells, affinity)],
            mentions: vec![self.mentions.classify(&captions, &[all], &[], training)],
        }
    }
}

impl Trainable for ThesisNetwork {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        self.forward(scenes, lexicon, false).into_scores(scenes)
    }

    fn loss(&self, examples: &[Example], lexicon: &Lexicon, _: &mut Rng) -> Tensor {
        self.forward(&Example::features_of(examples), lexicon, true).loss(examples)
    }

    fn learning_rate(&self) -> f64 {
        2e-3
    }
}
