//! The shipped scorer: one state for each mention and region, refined over a few rounds.
//!
//! The first round scores every pair and link from its features. Each later round lets a mention see
//! the entity, subsets and boxes that the last round gave it, and scores again only what was in doubt.

use super::backend::{Backend, Bags, Finish, LEARNED_WORDS, Parameters, Training};
use super::judge::{End, Judge, JudgeShape, Judged, Open};
use super::outputs::{
    Cell, MENTION_OUTPUTS, Outputs, link_cells, mention_scores, offsets, pair_cells, sigmoid, softmax,
};
use super::word_layer::{WORD_BAGS, WordLayer};
use super::{Architecture, Scoring, scorer_name};
use crate::features::{
    BeliefSummary, Beliefs, CODE_COUNT, Features, LINK_BELIEFS, LINK_FEATURES, MENTION_BELIEFS, MENTION_CODES,
    PAIR_BELIEFS, PAIR_FEATURES, REGION_BELIEFS, REGION_FEATURES, is_long, link_beliefs, mention_beliefs, pair_beliefs,
    region_beliefs,
};
use crate::inference::Scores;
use crate::scene::Label;
use crate::text::Lexicon;

const CONTEXT_WORDS: usize = 3;
/// How many of the words before those a mention sees, among the words of its sentence that are in no mention.
const CLAUSE_WORDS: usize = 5;

pub(crate) struct Network<B: Backend> {
    codes: B::Matrix,
    mention_input: WordLayer<B>,
    region_input: B::Dense,
    rounds: Vec<Round<B>>,
    mention_output: B::Dense,
    /// How much of a mention's state it passes to others.
    message_width: usize,
    settled: f32,
}

struct Round<B: Backend> {
    mention_update: B::Dense,
    region_update: B::Dense,
    relations: Judge<B>,
    links: Judge<B>,
}

struct States<M> {
    mentions: M,
    regions: M,
}

/// Scenes' rows end to end.
struct Batch<'a, B> {
    backend: &'a B,
    scenes: &'a [&'a Features],
    /// Where each scene's rows start, and last of all their number.
    mentions_at: Vec<usize>,
    regions_at: Vec<usize>,
}

impl<B: Backend> Batch<'_, B> {
    fn stack<const N: usize>(&self, rows: impl Fn(&Features) -> &[[f32; N]]) -> B::Matrix {
        self.backend.stack(&self.scenes.iter().map(|scene| rows(scene)).collect::<Vec<_>>())
    }

    fn mention_count(&self) -> usize {
        self.mentions_at[self.scenes.len()]
    }

    fn region_count(&self) -> usize {
        self.regions_at[self.scenes.len()]
    }
}

impl<B: Backend> Network<B> {
    pub fn new(
        source: &impl Parameters<B>,
        member: u8,
        architecture: &Architecture,
        scoring: Scoring,
        lexicon: &Lexicon,
    ) -> Result<Self, String> {
        let name = |part: &str| format!("{}.{part}", scorer_name(member));
        let words = lexicon.vectors.columns();
        let mention = usize::from(architecture.mention_width);
        let region = usize::from(architecture.link_width);
        let message = mention / 2;
        let relations = JudgeShape {
            first_width: mention,
            second_width: None,
            width: architecture.pair_width.into(),
            features: PAIR_FEATURES,
            beliefs: PAIR_BELIEFS,
            outputs: Label::ALL.len(),
        };
        let links = JudgeShape {
            first_width: mention,
            second_width: Some(region),
            width: region,
            features: LINK_FEATURES,
            beliefs: LINK_BELIEFS,
            outputs: 1,
        };
        let round = |index: u8| {
            let name = |part: &str| name(&format!("{index}.{part}"));
            let first = index == 0;
            let to_mention =
                if first { vec![mention, 3 * message] } else { vec![mention, 3 * message, region, MENTION_BELIEFS] };
            let to_region = if first { vec![region, 2 * region] } else { vec![region, message, REGION_BELIEFS] };
            Ok(Round {
                mention_update: source.dense(&name("mention_update"), &to_mention, mention)?,
                region_update: source.dense(&name("region_update"), &to_region, region)?,
                relations: Judge::new(source, &name("relations"), &relations, first)?,
                links: Judge::new(source, &name("links"), &links, first)?,
            })
        };
        let learned = source.table(&name("learned"), LEARNED_WORDS, words, 0.0)?;
        Ok(Self {
            codes: source.table(&name("codes"), CODE_COUNT, mention, 0.05)?,
            mention_input: WordLayer::new(source, learned, &name("mention_input"), mention, lexicon)?,
            region_input: source.dense(&name("region_input"), &[REGION_FEATURES, words], region)?,
            rounds: (0..architecture.rounds.min(scoring.rounds.get())).map(round).collect::<Result<_, String>>()?,
            mention_output: source.dense(&name("mention_output"), &[mention], MENTION_OUTPUTS)?,
            message_width: message,
            settled: scoring.settled,
        })
    }

    pub fn score(&self, backend: &B, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        let (outputs, beliefs) = self.forward(backend, scenes, lexicon, None);
        let mut scores = mention_scores(scenes, &backend.read(&outputs.mentions[0]));
        for ((scores, Beliefs { coreference, subset, link }), scene) in scores.iter_mut().zip(beliefs).zip(scenes) {
            if is_long(link.rows()) {
                scores.relation.cells_mut().fill(Scores::UNSCORED);
            }
            scene.pair_cells.iter().for_each(|&(i, j)| {
                let [i, j] = [i, j].map(usize::from);
                let related = [subset[(i, j)], subset[(j, i)], coreference[(i, j)]];
                let labels = [1.0 - related.iter().sum::<f32>(), related[0], related[1], related[2]];
                scores.relation[(i, j)] = labels;
                scores.relation[(j, i)] = Label::reverse_scores(labels);
            });
            scores.affinity = link;
        }
        scores
    }

    /// The last round's logits, or in training every round's, and what is believed at the end.
    pub fn forward(
        &self,
        backend: &B,
        scenes: &[&Features],
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> (Outputs<B::Matrix>, Vec<Beliefs>) {
        let mentions_at = offsets(scenes, Features::mention_count);
        let regions_at = offsets(scenes, |scene| scene.layout.len());
        let batch = Batch { backend, scenes, mentions_at, regions_at };
        let mut outputs = Outputs::default();
        let mut beliefs: Vec<Beliefs> = scenes.iter().map(|scene| Beliefs::none(scene)).collect();
        let mut states = self.embed(&batch, lexicon, noise.as_deref_mut());
        let mut open_pairs = Open { cells: pair_cells(scenes), earlier: None };
        let mut open_links = Open { cells: link_cells(scenes), earlier: None };
        for (index, round) in self.rounds.iter().enumerate() {
            let (of_pairs, of_links) = if index == 0 {
                states = self.look_around(&batch, &states);
                (batch.stack(|scene| &scene.pairs), batch.stack(|scene| &scene.links))
            } else {
                let summaries: Vec<_> =
                    scenes.iter().zip(&beliefs).map(|(scene, beliefs)| BeliefSummary::new(scene, beliefs)).collect();
                states = self.look_again(round, &batch, &summaries, &states);
                let pairs = open_pairs.cells.iter().map(|&(at, i, j)| pair_beliefs(&summaries[at], i, j));
                let links = open_links.cells.iter().map(|&(at, m, r)| link_beliefs(&summaries[at], m, r));
                (backend.stack(&[&pairs.collect::<Vec<_>>()]), backend.stack(&[&links.collect::<Vec<_>>()]))
            };
            let thinned = noise.as_deref_mut().map(|noise| noise.dropout(&states.mentions));
            let mentions = End { states: thinned.as_ref().unwrap_or(&states.mentions), starts: &batch.mentions_at };
            let regions = End { states: &states.regions, starts: &batch.regions_at };
            let relations = round.relations.judge(backend, &mentions, &mentions, open_pairs, &of_pairs);
            let links = round.links.judge(backend, &mentions, &regions, open_links, &of_links);

            let is_last = index + 1 == self.rounds.len();
            // What the first round left in doubt stays open in all the others.
            let settled = match index {
                _ if is_last => 0.0,
                0 => self.settled,
                _ => f32::INFINITY,
            };
            open_pairs = relations.reopen(backend, &believe_pairs(backend, &mut beliefs, &relations), settled);
            open_links = links.reopen(backend, &believe_links(backend, &mut beliefs, &links), settled);
            // Every round learns every output, so that a pipeline may stop after any of them.
            if noise.is_some() || is_last {
                outputs.relations.push((relations.cells, relations.logits));
                outputs.links.push((links.cells, links.logits));
                outputs.mentions.push(backend.linear(&self.mention_output, &states.mentions));
            }
        }
        (outputs, beliefs)
    }

    /// The states of mentions and regions before any has seen another.
    fn embed(&self, batch: &Batch<B>, lexicon: &Lexicon, noise: Training<B::Matrix>) -> States<B::Matrix> {
        let mut words = Bags::with_capacity(WORD_BAGS * batch.mention_count(), 2);
        let mut codes = Bags::with_capacity(batch.mention_count(), MENTION_CODES);
        let mut categories = Bags::with_capacity(batch.region_count(), 2);
        for Features { document, layout, codes: own_codes, .. } in batch.scenes {
            let word = |token: usize| document.tokens.all[token].word.index();
            for (index, (mention, own_codes)) in document.mentions.iter().zip(own_codes).enumerate() {
                let so_far = document.mentions[document.neighbours(index).start..=index].iter().rev();
                let unseen = mention.setting.gap_before.len().min(CONTEXT_WORDS);
                let clause = so_far.flat_map(|earlier| earlier.setting.gap_before.clone().rev()).skip(unseen);
                let others = mention.tokens.clone().filter(|&token| document.tokens.all[token] != mention.head);
                words.push_sum([mention.noun.lemma.index()]);
                words.push_sum(mention.container.map(|container| lexicon[container.word].lemma.index()));
                words.push_blend(others.map(word));
                words.push_blend(mention.setting.gap_before.clone().rev().take(CONTEXT_WORDS).map(word));
                words.push_blend(mention.setting.gap_after.clone().take(CONTEXT_WORDS).map(word));
                words.push_blend(clause.take(CLAUSE_WORDS).map(word));
                codes.push_sum(own_codes.iter().map(|&code| usize::from(code)));
            }
            for shape in &layout.shapes {
                let name = shape.category.map_or(&[][..], |category| &layout.categories[category].name.words);
                categories.push_blend(name.iter().map(|word| word.index()));
            }
        }
        let backend = batch.backend;

        let codes = backend.bag_sums(&self.codes, &codes, 1);
        let features = batch.stack(|scene| &scene.mentions);
        let names = backend.word_sums(&self.mention_input.pretrained, &categories, 1);
        let to_regions = [&batch.stack(|scene| &scene.regions), &names];
        States {
            mentions: self.mention_input.apply(backend, codes, &words, &features, lexicon, noise),
            regions: backend.dense(&self.region_input, None, &to_regions, Finish::Relu),
        }
    }

    /// The first round's update: a mention sees its neighbours and its image, a box those around and in it.
    fn look_around(&self, batch: &Batch<B>, States { mentions, regions }: &States<B::Matrix>) -> States<B::Matrix> {
        // A mention's context is three messages side by side: its two neighbours', and its image's mean.
        let mut neighbours = Bags::with_capacity(3 * batch.mention_count(), 1);
        let mut images = Bags::with_capacity(3 * batch.mention_count(), 1);
        let mut members = Bags::with_capacity(batch.scenes.len(), 16);
        let mut nesting = Bags::with_capacity(2 * batch.region_count(), 2);
        for (at, Features { document, layout, .. }) in batch.scenes.iter().enumerate() {
            let first = batch.mentions_at[at];
            let count = document.mentions.len();
            members.push((first..first + count).map(|member| (member, 1.0 / count as f32)));
            for index in 0..count {
                for neighbour in [document.previous(index), document.next(index), None] {
                    neighbours.push_sum(neighbour.map(|other| first + other));
                }
                for image in [None, None, Some(at)] {
                    images.push_sum(image);
                }
            }
            let row = |region: usize| batch.regions_at[at] + region;
            for index in 0..layout.len() {
                nesting.push_blend((0..layout.len()).filter(|&other| layout.is_inside(index, other)).map(row));
                nesting.push_blend((0..layout.len()).filter(|&other| layout.is_inside(other, index)).map(row));
            }
        }
        let backend = batch.backend;
        let round = &self.rounds[0];
        let messages = backend.first_columns(mentions, self.message_width);
        let means = backend.bag_sums(&messages, &members, 1);
        let context = backend.add(backend.bag_sums(&messages, &neighbours, 3), &backend.bag_sums(&means, &images, 3));
        States {
            mentions: backend.residual(&round.mention_update, &[mentions, &context]),
            regions: backend.residual(&round.region_update, &[regions, &backend.bag_sums(regions, &nesting, 2)]),
        }
    }

    /// A later round's update: each sees what it was believed to be tied to.
    fn look_again(
        &self,
        round: &Round<B>,
        batch: &Batch<B>,
        summaries: &[BeliefSummary],
        States { mentions, regions }: &States<B::Matrix>,
    ) -> States<B::Matrix> {
        let mut related = Bags::with_capacity(3 * batch.mention_count(), 3);
        let mut boxes = Bags::with_capacity(batch.mention_count(), 3);
        let mut describers = Bags::with_capacity(batch.region_count(), 6);
        let mut of_mentions = Vec::with_capacity(batch.mention_count());
        let mut of_regions = Vec::with_capacity(batch.region_count());
        let shifted = |first: usize| move |&(index, weight): &(usize, f32)| (first + index, weight);
        for (at, (scene, summary)) in batch.scenes.iter().zip(summaries).enumerate() {
            for index in 0..scene.mention_count() {
                for weights in [&summary.entity, &summary.subsets, &summary.supersets] {
                    related.push(weights.row(index).iter().map(shifted(batch.mentions_at[at])));
                }
                boxes.push(summary.regions.row(index).iter().map(shifted(batch.regions_at[at])));
                of_mentions.push(mention_beliefs(summary, index));
            }
            for index in 0..scene.layout.len() {
                describers.push(summary.describers.row(index).iter().map(shifted(batch.mentions_at[at])));
                of_regions.push(region_beliefs(summary, index));
            }
        }
        let backend = batch.backend;
        let messages = backend.first_columns(mentions, self.message_width);
        let related = backend.bag_sums(&messages, &related, 3);
        let boxes = backend.bag_sums(regions, &boxes, 1);
        let describers = backend.bag_sums(&messages, &describers, 1);
        let to_mentions = [mentions, &related, &boxes, &backend.stack(&[&of_mentions])];
        let to_regions = [regions, &describers, &backend.stack(&[&of_regions])];
        States {
            mentions: backend.residual(&round.mention_update, &to_mentions),
            regions: backend.residual(&round.region_update, &to_regions),
        }
    }
}

/// Records a round's probabilities of pairs, and returns how sure each is.
fn believe_pairs<B: Backend>(backend: &B, beliefs: &mut [Beliefs], judged: &Judged<B::Matrix>) -> Vec<f32> {
    let record = |(&(at, i, j), [null, subset, superset, coreference]): (&Cell, [f32; 4])| {
        let beliefs = &mut beliefs[at];
        beliefs.coreference[(i, j)] = coreference;
        beliefs.coreference[(j, i)] = coreference;
        beliefs.subset[(i, j)] = subset;
        beliefs.subset[(j, i)] = superset;
        null.max(coreference)
    };
    judged.cells.iter().zip(softmax(backend.read(&judged.logits))).map(record).collect()
}

/// The same for links.
fn believe_links<B: Backend>(backend: &B, beliefs: &mut [Beliefs], judged: &Judged<B::Matrix>) -> Vec<f32> {
    let record = |(&(at, mention, region), [logit]): (&Cell, [f32; 1])| {
        let linked = sigmoid(logit);
        beliefs[at].link[(mention, region)] = linked;
        linked.max(1.0 - linked)
    };
    judged.cells.iter().zip(backend.read(&judged.logits)).map(record).collect()
}
