//! The sentences' graphs as one list of facts about the scene's entities.

mod parties;
mod reader;

use crate::scene::{Annotation, Fact, Scene};
use crate::text::{Document, Graph, Lexicon};
use parties::Parties;
use reader::Reader;

/// About half of what the parser is less sure of is wrong.
const LEAST_CONFIDENCE: f32 = 0.5;

/// In the order that they are first said in. What several captions say of the same entities is one fact.
pub(crate) fn facts_of(
    scene: &Scene,
    document: &Document,
    graph: &Graph,
    annotation: &Annotation,
    lexicon: &Lexicon,
) -> Vec<Fact> {
    let parties = Parties::new(scene, document, &graph.roles, annotation, lexicon);
    let reader = Reader { scene, document, roles: &graph.roles, parties, lexicon };
    // An attribute may be of several nouns, but not of one that it fits far worse than another.
    let traits = graph.traits.chunk_by(|a, b| a.word == b.word).flat_map(|ways| {
        let least = ways.iter().map(|own| own.confidence - 0.3).fold(LEAST_CONFIDENCE, f32::max);
        ways.iter().filter(move |own| own.confidence >= least)
    });
    let edges = graph.edges.iter().filter(|own| own.confidence >= LEAST_CONFIDENCE);
    let mut said = Vec::with_capacity(graph.traits.len() + graph.edges.len());
    said.extend(traits.filter_map(|own| Some((own.word.max(own.noun), reader.of_trait(own)?))));
    said.extend(edges.filter_map(|own| Some((own.subject.max(own.object), reader.of_edge(own)?))));
    said.sort_by_key(|&(last_token, _)| last_token);

    let mut facts: Vec<Fact> = Vec::with_capacity(said.len());
    for (_, new) in said {
        match facts.iter_mut().find(|known| says_the_same(known, &new)) {
            Some(known) => {
                known.confidence = known.confidence.max(new.confidence);
                known.caption_indices.extend(new.caption_indices);
                known.caption_indices.dedup();
            }
            None => facts.push(new),
        }
    }
    facts
}

fn says_the_same(a: &Fact, b: &Fact) -> bool {
    (a.subject_index, a.object_index, a.kind) == (b.subject_index, b.object_index, b.kind)
        && a.predicate == b.predicate
        && (a.subject_index.is_some() || a.subject == b.subject)
        && (a.object_index.is_some() || a.object == b.object)
}
