//! The shipped scorer: one state for each mention and region, refined over a few rounds.
//!
//! The first round scores every pair and link from its features. Each later round lets a mention see
//! the entity, subsets and boxes that the last round gave it, and scores again only what was in
//! doubt. A pair's first layer is split into a term per mention, which is computed once.

use fastrand::Rng;
use tch::nn::Path;
use tch::{Device, Tensor};

use super::examples::Example;
use super::scorer::{Cell, MENTION_OUTPUTS, Outputs, Scorer, link_cells, mention_scores, offsets};
use super::tensors::{
    Bags, Dense, LEARNED_WORDS, learned_row, matrix, pretrained_vectors, sigmoid, softmax, stacked, table, thinned,
    to_rows, to_vec, vector,
};
use super::{Architecture, Scoring};
use crate::features::{
    BeliefSummary, Beliefs, CODE_COUNT, Features, LINK_BELIEFS, LINK_FEATURES, MENTION_BELIEFS, MENTION_FEATURES,
    PAIR_BELIEFS, PAIR_FEATURES, REGION_BELIEFS, REGION_FEATURES, link_beliefs, mention_beliefs, pair_beliefs,
    region_beliefs,
};
use crate::grid::{Grid, pairs};
use crate::inference::Scores;
use crate::scene::Label;
use crate::text::{Lexicon, WordId};

/// A mention's bags of words: its head, its container, its other words, and those just before and after it.
const WORD_BAGS: usize = 5;
const CONTEXT_WORDS: usize = 3;

pub(super) struct Network {
    pretrained: Tensor,
    learned: Tensor,
    codes: Tensor,
    mention_input: Dense,
    region_input: Dense,
    rounds: Vec<Round>,
    mention_output: Dense,
    /// How much of a mention's state it passes to others.
    message_width: i64,
    settled: f32,
}

struct Round {
    mention_update: Dense,
    region_update: Dense,
    relations: Judge,
    links: Judge,
}

/// Scores cells from their two ends, and from what is known of the cell itself.
struct Judge {
    first_end: Dense,
    /// Each end's factor of an elementwise product, which lets the two be compared.
    first_factor: Dense,
    second_end: Dense,
    /// Mentions on both ends share `first_factor`.
    second_factor: Option<Dense>,
    input: Dense,
    deeper: Option<Dense>,
    output: Dense,
}

/// One kind of cell as a round left it.
struct Judged {
    cells: Vec<Cell>,
    hidden: Tensor,
    logits: Tensor,
}

struct JudgeShape {
    second_width: Option<i64>,
    width: i64,
    features: usize,
    beliefs: usize,
    outputs: i64,
}

impl Judge {
    fn new(path: Path, mention_width: i64, shape: JudgeShape, first_round: bool) -> Self {
        let JudgeShape { second_width, width, features, beliefs, outputs } = shape;
        let factor = width / 2;
        let inputs = if first_round { vec![factor, features as i64] } else { vec![factor, beliefs as i64, width] };
        Self {
            first_end: Dense::new(&path / "first_end", &[mention_width], width),
            first_factor: Dense::new(&path / "first_factor", &[mention_width], factor),
            second_end: Dense::new(&path / "second_end", &[second_width.unwrap_or(mention_width)], width),
            second_factor: second_width.map(|second| Dense::new(&path / "second_factor", &[second], factor)),
            input: Dense::new(&path / "input", &inputs, width),
            deeper: (!first_round).then(|| Dense::new(&path / "deeper", &[width], width)),
            output: Dense::new(&path / "output", &[width], outputs),
        }
    }

    /// `ends` holds each end's states, and where each scene's rows of them start.
    fn judge(
        &self,
        ends: [(&Tensor, &[usize]); 2],
        cells: Vec<Cell>,
        known: &Tensor,
        earlier: Option<&Tensor>,
    ) -> Judged {
        let [(first, first_at), (second, second_at)] = ends;
        let rows = |row: &dyn Fn(&Cell) -> usize| {
            vector(&cells.iter().map(|cell| row(cell) as i64).collect::<Vec<_>>(), first.device())
        };
        let first_rows = rows(&|cell| first_at[cell.0] + cell.1);
        let second_rows = rows(&|cell| second_at[cell.0] + cell.2);
        let first_factor = self.first_factor.apply(&[first]);
        let second_factor = self.second_factor.as_ref().map(|factor| factor.apply(&[second]));
        let product = first_factor.index_select(0, &first_rows)
            * second_factor.unwrap_or(first_factor).index_select(0, &second_rows);
        let mut sum = self.first_end.apply(&[first]).index_select(0, &first_rows);
        sum += self.second_end.apply(&[second]).index_select(0, &second_rows);
        let inputs: Vec<&Tensor> = [&product, known].into_iter().chain(earlier).collect();
        let mut hidden = self.input.add_to(sum, &inputs).relu_();
        if let Some((deeper, earlier)) = self.deeper.as_ref().zip(earlier) {
            hidden = deeper.apply(&[&hidden]).relu_() + earlier;
        }
        Judged { logits: self.output.apply(&[&hidden]), hidden, cells }
    }
}

/// The cells to score again, and their hidden states.
type Doubtful = (Vec<Cell>, Tensor);

impl Judged {
    fn keep(&self, rows: &[i64]) -> Doubtful {
        (
            rows.iter().map(|&row| self.cells[row as usize]).collect(),
            self.hidden.index_select(0, &vector(rows, self.hidden.device())),
        )
    }
}

/// Scenes' rows end to end.
struct Batch<'a> {
    scenes: &'a [&'a Features],
    mentions_at: Vec<usize>,
    regions_at: Vec<usize>,
    device: Device,
}

impl Batch<'_> {
    fn stack<const N: usize>(&self, rows: impl Fn(&Features) -> &[[f32; N]]) -> Tensor {
        stacked(self.scenes.iter().map(|scene| rows(scene)), self.device)
    }

    /// Every mention or every region, as its scene and its index there.
    fn each(&self, count: fn(&Features) -> usize) -> impl Iterator<Item = (usize, usize)> {
        self.scenes.iter().enumerate().flat_map(move |(at, scene)| (0..count(scene)).map(move |index| (at, index)))
    }
}

fn region_count(scene: &Features) -> usize {
    scene.layout.len()
}

impl Network {
    pub fn new(path: &Path, architecture: &Architecture, scoring: Scoring, lexicon: &Lexicon) -> Self {
        let words = lexicon.vectors.columns() as i64;
        let [mention, pair, link] =
            [architecture.mention_width, architecture.pair_width, architecture.link_width].map(i64::from);
        let region = link;
        let message = mention / 2;
        let round = |index: u8| {
            let path = path / index;
            let first = index == 0;
            let (of_mention, of_region) = match first {
                true => (vec![mention, 3 * message], vec![region, 2 * region]),
                false => (
                    vec![mention, 3 * message, region, MENTION_BELIEFS as i64],
                    vec![region, message, REGION_BELIEFS as i64],
                ),
            };
            let relations = JudgeShape {
                second_width: None,
                width: pair,
                features: PAIR_FEATURES,
                beliefs: PAIR_BELIEFS,
                outputs: 4,
            };
            let links = JudgeShape {
                second_width: Some(region),
                width: link,
                features: LINK_FEATURES,
                beliefs: LINK_BELIEFS,
                outputs: 1,
            };
            Round {
                mention_update: Dense::new(&path / "mention_update", &of_mention, mention),
                region_update: Dense::new(&path / "region_update", &of_region, region),
                relations: Judge::new(&path / "relations", mention, relations, first),
                links: Judge::new(&path / "links", mention, links, first),
            }
        };
        Self {
            pretrained: pretrained_vectors(lexicon, path.device()),
            learned: table(path, "learned", LEARNED_WORDS, words, 0.0),
            codes: table(path, "codes", CODE_COUNT, mention, 0.05),
            mention_input: Dense::new(
                path / "mention_input",
                &[WORD_BAGS as i64 * words, MENTION_FEATURES as i64],
                mention,
            ),
            region_input: Dense::new(path / "region_input", &[REGION_FEATURES as i64, words], region),
            rounds: (0..architecture.rounds.min(scoring.rounds.get())).map(round).collect(),
            mention_output: Dense::new(path / "mention_output", &[mention], MENTION_OUTPUTS as i64),
            message_width: message,
            settled: scoring.settled,
        }
    }

    /// The states of mentions and regions before any has seen another.
    fn embed(&self, batch: &Batch, lexicon: &Lexicon, mut noise: Option<&mut Rng>) -> (Tensor, Tensor) {
        let mut words = Bags::default();
        let mut codes = Bags::default();
        let mut categories = Bags::default();
        for (at, index) in batch.each(Features::mention_count) {
            let document = &batch.scenes[at].document;
            let mention = &document.mentions[index];
            let word = |token: usize| document.tokens.all[token].word.index();
            let others = mention.tokens.clone().filter(|&token| document.tokens.all[token] != mention.head);
            words.push_sum([mention.lemma.index()]);
            words.push_sum(mention.container.map(|container| lexicon[container.word].lemma.index()));
            words.push_blend(others.map(word));
            words.push_blend(mention.setting.gap_before.clone().rev().take(CONTEXT_WORDS).map(word));
            words.push_blend(mention.setting.gap_after.clone().take(CONTEXT_WORDS).map(word));
            codes.push_sum(batch.scenes[at].codes[index].map(usize::from));
        }
        for (at, index) in batch.each(region_count) {
            let layout = &batch.scenes[at].layout;
            let name = layout.shapes[index].category.map_or(&[][..], |category| &layout.categories[category].words);
            categories.push_blend(name.iter().map(|word| word.index()));
        }
        let learned = words.map_rows(|word| learned_row(WordId(word as u32), lexicon, noise.as_deref_mut()));
        let words = words.sums(&self.pretrained, WORD_BAGS) + learned.sums(&self.learned, WORD_BAGS);
        let inputs = [&thinned(&words, noise), &batch.stack(|scene| &scene.mentions)];
        let mentions = self.mention_input.add_to(codes.sums(&self.codes, 1), &inputs).relu_();
        let mut regions =
            self.region_input.apply(&[&batch.stack(|scene| &scene.regions), &categories.sums(&self.pretrained, 1)]);
        (mentions, regions.relu_())
    }

    fn messages(&self, mentions: &Tensor) -> Tensor {
        mentions.narrow(1, 0, self.message_width).contiguous()
    }

    /// The first round's update: a mention sees its neighbours and its image, a box those around and in it.
    fn look_around(&self, batch: &Batch, mentions: &Tensor, regions: &Tensor) -> (Tensor, Tensor) {
        let mut context = Bags::default();
        let mut nesting = Bags::default();
        for (at, index) in batch.each(Features::mention_count) {
            let document = &batch.scenes[at].document;
            let first = batch.mentions_at[at];
            let count = document.mentions.len();
            context.push_sum(document.previous(index).map(|other| first + other));
            context.push_sum(document.next(index).map(|other| first + other));
            context.push((first..first + count).map(|other| (other, 1.0 / count as f32)));
        }
        for (at, index) in batch.each(region_count) {
            let layout = &batch.scenes[at].layout;
            let first = batch.regions_at[at];
            nesting.push_blend(
                (0..layout.len()).filter(|&other| layout.is_inside(index, other)).map(|other| first + other),
            );
            nesting.push_blend(
                (0..layout.len()).filter(|&other| layout.is_inside(other, index)).map(|other| first + other),
            );
        }
        let round = &self.rounds[0];
        (
            round.mention_update.apply(&[mentions, &context.sums(&self.messages(mentions), 3)]).relu_() + mentions,
            round.region_update.apply(&[regions, &nesting.sums(regions, 2)]).relu_() + regions,
        )
    }

    /// A later round's update: each sees what it was believed to be tied to.
    fn look_again(
        &self,
        round: &Round,
        batch: &Batch,
        summaries: &[BeliefSummary],
        mentions: &Tensor,
        regions: &Tensor,
    ) -> (Tensor, Tensor) {
        let mut related = Bags::default();
        let mut boxes = Bags::default();
        let mut describers = Bags::default();
        let shifted = |first: usize| move |&(index, weight): &(usize, f32)| (first + index, weight);
        let mut of_mentions = Vec::new();
        let mut of_regions = Vec::new();
        for (at, index) in batch.each(Features::mention_count) {
            let summary = &summaries[at];
            for weights in [&summary.entity, &summary.subsets, &summary.supersets] {
                related.push(weights.row(index).iter().map(shifted(batch.mentions_at[at])));
            }
            boxes.push(summary.regions.row(index).iter().map(shifted(batch.regions_at[at])));
            of_mentions.push(mention_beliefs(summary, index));
        }
        for (at, index) in batch.each(region_count) {
            describers.push(summaries[at].describers.row(index).iter().map(shifted(batch.mentions_at[at])));
            of_regions.push(region_beliefs(&summaries[at], index));
        }
        let messages = self.messages(mentions);
        let to_mentions =
            [mentions, &related.sums(&messages, 3), &boxes.sums(regions, 1), &matrix(&of_mentions, batch.device)];
        let to_regions = [regions, &describers.sums(&messages, 1), &matrix(&of_regions, batch.device)];
        (
            round.mention_update.apply(&to_mentions).relu_() + mentions,
            round.region_update.apply(&to_regions).relu_() + regions,
        )
    }

    fn forward(&self, scenes: &[&Features], lexicon: &Lexicon, mut noise: Option<&mut Rng>) -> (Outputs, Vec<Beliefs>) {
        let training = noise.is_some();
        let device = self.codes.device();
        let batch = Batch {
            scenes,
            mentions_at: offsets(scenes, Features::mention_count),
            regions_at: offsets(scenes, region_count),
            device,
        };
        let mut outputs = Outputs::default();
        let mut beliefs: Vec<Beliefs> = scenes.iter().map(|scene| no_beliefs(scene)).collect();
        let mut states = self.embed(&batch, lexicon, noise.as_deref_mut());
        let mut doubtful: Option<[Doubtful; 2]> = None;
        for (number, round) in (1..).zip(&self.rounds) {
            let (cells, known, earlier) = match doubtful.take() {
                None => {
                    states = self.look_around(&batch, &states.0, &states.1);
                    (
                        [pair_cells(scenes), link_cells(scenes)],
                        [batch.stack(|scene| &scene.pairs), batch.stack(|scene| &scene.links)],
                        [None, None],
                    )
                }
                Some([(pairs, pair_states), (links, link_states)]) => {
                    let summaries: Vec<BeliefSummary> = scenes
                        .iter()
                        .zip(&beliefs)
                        .map(|(scene, beliefs)| BeliefSummary::new(scene, beliefs))
                        .collect();
                    states = self.look_again(round, &batch, &summaries, &states.0, &states.1);
                    let of_pairs: Vec<_> = pairs.iter().map(|&(at, i, j)| pair_beliefs(&summaries[at], i, j)).collect();
                    let of_links: Vec<_> = links.iter().map(|&(at, m, r)| link_beliefs(&summaries[at], m, r)).collect();
                    (
                        [pairs, links],
                        [matrix(&of_pairs, device), matrix(&of_links, device)],
                        [Some(pair_states), Some(link_states)],
                    )
                }
            };
            let mentions = (&thinned(&states.0, noise.as_deref_mut()), &batch.mentions_at[..]);
            let [pairs, links] = cells;
            let relations = round.relations.judge([mentions, mentions], pairs, &known[0], earlier[0].as_ref());
            let links =
                round.links.judge([mentions, (&states.1, &batch.regions_at)], links, &known[1], earlier[1].as_ref());
            // What the first round left in doubt stays open in all the others.
            let rows =
                believe(&mut beliefs, &relations, &links, if number == 1 { self.settled } else { f32::INFINITY });
            let is_last = number == self.rounds.len();
            doubtful = (!is_last).then(|| [relations.keep(&rows[0]), links.keep(&rows[1])]);
            // Every round learns every output, so that a pipeline may stop after any of them.
            if training || is_last {
                outputs.relations.push((relations.cells, relations.logits));
                outputs.links.push((links.cells, links.logits));
                outputs.mentions.push(self.mention_output.apply(&[&states.0]));
            }
        }
        (outputs, beliefs)
    }
}

fn pair_cells(scenes: &[&Features]) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(scenes.iter().map(|scene| scene.pairs.len()).sum());
    for (at, scene) in scenes.iter().enumerate() {
        pairs(scene.mention_count()).for_each(|(i, j)| cells.push((at, i, j)));
    }
    cells
}

fn no_beliefs(scene: &Features) -> Beliefs {
    let square = Grid::filled(scene.mention_count(), scene.mention_count(), 0.0);
    Beliefs {
        link: Grid::filled(scene.mention_count(), scene.layout.len(), 0.0),
        coreference: square.clone(),
        subset: square,
    }
}

/// Records a round's probabilities, and returns the rows of pairs and of links that are in doubt.
fn believe(beliefs: &mut [Beliefs], relations: &Judged, links: &Judged, settled: f32) -> [Vec<i64>; 2] {
    let mut doubtful = [Vec::new(), Vec::new()];
    for ((row, &(at, i, j)), logits) in (0..).zip(&relations.cells).zip(to_rows(&relations.logits)) {
        let [null, subset, superset, coreference] = softmax(logits);
        let beliefs = &mut beliefs[at];
        (beliefs.coreference[(i, j)], beliefs.coreference[(j, i)]) = (coreference, coreference);
        (beliefs.subset[(i, j)], beliefs.subset[(j, i)]) = (subset, superset);
        if null.max(coreference) < settled {
            doubtful[0].push(row);
        }
    }
    for ((row, &(at, mention, region)), logit) in (0..).zip(&links.cells).zip(to_vec(&links.logits)) {
        let linked = sigmoid(logit);
        beliefs[at].link[(mention, region)] = linked;
        if linked.max(1.0 - linked) < settled {
            doubtful[1].push(row);
        }
    }
    doubtful
}

impl Scorer for Network {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        let (outputs, beliefs) = self.forward(scenes, lexicon, None);
        let mut scores = mention_scores(scenes, &outputs.mentions[0]);
        for (scores, Beliefs { coreference, subset, link }) in scores.iter_mut().zip(beliefs) {
            for (i, j) in pairs(link.rows()) {
                let related = [subset[(i, j)], subset[(j, i)], coreference[(i, j)]];
                let labels = [1.0 - related.iter().sum::<f32>(), related[0], related[1], related[2]];
                (scores.relation[(i, j)], scores.relation[(j, i)]) = (labels, Label::reverse_scores(labels));
            }
            scores.affinity = link;
        }
        scores
    }

    fn loss(&self, examples: &[Example], lexicon: &Lexicon, noise: &mut Rng) -> Tensor {
        self.forward(&Example::features_of(examples), lexicon, Some(noise)).0.loss(examples)
    }

    fn learning_rate(&self) -> f64 {
        3e-3
    }
}
