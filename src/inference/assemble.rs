//! Consistent decisions as an [`Annotation`].

use super::{CARDINALITIES, Decisions, Label, Scores, attachments, chains};
use crate::features::Features;
use crate::grid::{argmax, cells, pairs};
use crate::scene::{Annotation, Entity, LexicalType, Link, Mention, Relation, RelationKind, Scene, slice_chars};
use crate::text::{Document, KnownCategory, Lexicon, ParsedMention, entity_label, lemma};

/// All that an annotation is made of.
pub(crate) struct Assembly<'a> {
    pub scene: &'a Scene,
    pub features: &'a Features,
    pub scores: &'a Scores,
    /// Per mention: the mention that wears it, or that it is a part of.
    pub owners: &'a [Option<usize>],
    pub decisions: &'a Decisions,
    pub lexicon: &'a Lexicon,
}

impl Assembly<'_> {
    pub fn annotation(self, calibrated: impl Fn(f32) -> f32) -> Annotation {
        let Self { scene, features: Features { document, layout, .. }, scores, owners, decisions, lexicon } = self;
        let chains = chains(&decisions.labels, &decisions.visual);
        let mut mentions: Vec<Mention> =
            document.mentions.iter().map(|parsed| mention(scene, parsed, lexicon)).collect();
        for (entity, chain) in chains.iter().enumerate() {
            chain.iter().for_each(|&member| mentions[member].entity_index = Some(entity));
        }

        let entities = chains.iter().map(|chain| {
            let linked = (0..layout.len()).filter(|&region| decisions.links[(chain[0], region)]);
            let links: Vec<Link> = linked
                .map(|region| Link {
                    region_index: layout.sources[region].0,
                    region_id: scene.region(layout.sources[region]).region_id.clone(),
                    link_confidence: rounded(calibrated(mean(
                        chain.iter().map(|&member| scores.affinity[(member, region)]),
                    ))),
                })
                .collect();
            let type_votes: [f32; LexicalType::COUNT] =
                std::array::from_fn(|t| chain.iter().map(|&m| scores.types[m][t]).sum());
            Entity {
                lexical_type: LexicalType::ALL[argmax(&type_votes)],
                label: entity_label(scene, document, chain, lexicon),
                cardinality: voted_count(chain, document, scores, links.len()),
                categories: scene.categories(&links),
                confidence: chain_confidence(chain, scores),
                expected_category: None,
                links,
            }
        });
        let mut entities: Vec<Entity> = entities.collect();

        let subsets = cells(chains.len(), chains.len())
            .filter(|&(a, b)| decisions.labels[(chains[a][0], chains[b][0])] == Label::Subset);
        let relations = subsets.map(|(source, target)| {
            let members = chains[source].iter().flat_map(|&i| chains[target].iter().map(move |&j| (i, j)));
            let confidence = mean_probability(scores, members, Label::Subset);
            Relation { kind: RelationKind::Subset, source, target, confidence }
        });
        let mut relations: Vec<Relation> = relations.collect();
        relations.iter().for_each(|subset| inherit_confidences(&mut entities, subset));
        let entity_of = |mention: usize| mentions[mention].entity_index;
        relations.extend(attachments::relations(&entities, entity_of, owners, scores, layout));
        if let Some(given) = &scene.mentions {
            mentions = given.iter().map(|&span| mentions[document.position(span)].clone()).collect();
        }
        Annotation {
            mentions,
            entities,
            relations,
            facts: Vec::new(),
            solved: decisions.effort.solved(),
            reviewed: None,
        }
    }
}

/// A box is at least as surely a superset's as its subset's. So no threshold on confidence breaks that invariant.
fn inherit_confidences(entities: &mut [Entity], subset: &Relation) {
    let Ok([part, whole]) = entities.get_disjoint_mut([subset.source, subset.target]) else { return };
    for link in &mut whole.links {
        let same = part.links.iter().find(|own| own.region_index == link.region_index);
        link.link_confidence = link.link_confidence.max(same.map_or(0.0, |own| own.link_confidence));
    }
}

fn mention(scene: &Scene, parsed: &ParsedMention, lexicon: &Lexicon) -> Mention {
    let span = parsed.span;
    let caption = &scene.captions[span.caption_index].text;
    let head = slice_chars(caption, parsed.head.char_start, parsed.head.char_end);
    Mention {
        caption_index: span.caption_index,
        char_start: span.char_start,
        char_end: span.char_end,
        phrase: scene.phrase(span).to_owned(),
        entity_index: None,
        head: head.to_owned(),
        lemma: lemma(caption, &parsed.head, lexicon),
        pronoun: parsed.pronoun.is_some(),
        support: None,
    }
}

/// The category that most of an entity's mentions name. A tie goes to the first.
pub(crate) fn expected_category<'a>(named: impl Iterator<Item = &'a KnownCategory> + Clone) -> Option<String> {
    let votes = |category: &KnownCategory| named.clone().filter(|other| other.name.key == category.name.key).count();
    let first = named.clone().next()?;
    let is_unanimous = named.clone().all(|other| other.name.key == first.name.key);
    let best = if is_unanimous { first } else { named.clone().min_by_key(|own| std::cmp::Reverse(votes(own)))? };
    Some(best.spelling.clone())
}

/// Three decimals say all that a probability here can, and compress far better.
pub(crate) fn rounded(probability: f32) -> f32 {
    (probability * 1000.0).round() / 1000.0
}

fn mean(values: impl Iterator<Item = f32>) -> f32 {
    let (sum, count) = values.fold((0.0, 0.0f32), |(sum, count), value| (sum + value, count + 1.0));
    sum / count.max(1.0)
}

/// Over those of these pairs of mentions that were compared.
fn mean_probability(scores: &Scores, pairs: impl Iterator<Item = (usize, usize)>, label: Label) -> f32 {
    let scored = pairs.map(|pair| scores.relation[pair]).filter(|labels| *labels != Scores::UNSCORED);
    rounded(mean(scored.map(|labels| labels[label as usize])))
}

fn chain_confidence(chain: &[usize], scores: &Scores) -> f32 {
    let coreference = |i: usize, j: usize| scores.relation[(i, j)][Label::Coreference as usize];
    match *chain {
        [lone] => {
            let partners = (0..scores.mentions()).filter(|&other| other != lone).map(|other| coreference(lone, other));
            rounded(1.0 - partners.fold(0.0, f32::max))
        }
        _ => mean_probability(scores, pairs(chain.len()).map(|(i, j)| (chain[i], chain[j])), Label::Coreference),
    }
}

/// The poster's vote: each mention splits one vote among the counts that it could refer to.
///
/// A bare plural splits its vote as the cardinality scorer does, and leans to the number of linked boxes.
pub(super) fn voted_count(chain: &[usize], document: &Document, scores: &Scores, boxes: usize) -> usize {
    let last = CARDINALITIES - 1;
    let mut votes = [0.0; CARDINALITIES];
    for &member in chain {
        match &document.mentions[member] {
            stated if stated.quantity > 0 => votes[usize::from(stated.quantity)] += 1.5,
            singular if !singular.plural => votes[1] += 1.0,
            _ => {
                let likely = &scores.cardinality[member];
                let total: f32 = likely[1..].iter().sum::<f32>() + 1e-6;
                let leaning = if boxes > 0 { 0.5 } else { 0.0 };
                votes[boxes.min(last)] += leaning;
                (if boxes > 0 { 1 } else { 2 }..=last)
                    .for_each(|count| votes[count] += (1.0 - leaning) * likely[count] / total);
            }
        }
    }
    match 1 + argmax(&votes[1..]) {
        many if many == last => boxes.max(last),
        count => count,
    }
}
