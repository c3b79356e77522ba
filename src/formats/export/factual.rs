//! Each scene's facts as a scene graph in FACTUAL's notation and spelling.

use std::fs::File;
use std::io::BufWriter;

use super::row::Exported;
use super::{Exporter, Written, close};
use crate::formats::PassthroughColumns;
use crate::formats::delimited::as_cell;
use crate::formats::factual::{Tuple, their_noun, their_word, write_graph};
use crate::scene::{Annotation, Entity, Fact};
use crate::text::present_participle;

pub(super) struct Factual(csv::Writer<BufWriter<File>>);

impl Factual {
    pub fn new(file: BufWriter<File>) -> csv::Result<Self> {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(["image_id", "scene_graph"]).map(|()| Self(writer))
    }
}

impl Exporter for Factual {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        for Exported { scene, annotation, .. } in &rows {
            self.0.write_record([&*as_cell(&scene.image_id), &write_graph(&tuples_of(annotation))])?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Written {
        close(self.0.into_inner().map_err(|cause| cause.into_error())?)
    }
}

/// Its facts, and alone each entity that none is about.
pub(crate) fn tuples_of(annotation: &Annotation) -> Vec<Tuple> {
    // FACTUAL keeps the caption's plural.
    let noun = |word: &str| {
        let last = word.rsplit(' ').next().unwrap_or_default();
        let mention = annotation.mentions.iter().find(|mention| mention.lemma == last);
        let as_written =
            mention.map(|mention| word[..word.len() - last.len()].to_owned() + &mention.head.to_lowercase());
        let forms = [as_written.as_deref().unwrap_or(word), word];
        forms.into_iter().find(|&form| their_noun(form) != form).map_or(forms[0], their_noun).to_owned()
    };
    let tuple = |fact: &Fact| {
        let rest = match &fact.object {
            None => (Fact::IS.into(), present_participle(their_word(&fact.predicate))),
            Some(attribute) if fact.predicate == Fact::IS => (Fact::IS.into(), their_word(attribute).into()),
            Some(object) => (their_predicate(&fact.predicate), noun(object)),
        };
        Tuple { subject: noun(&fact.subject), rest: Some(rest) }
    };
    let words = || annotation.facts.iter().flat_map(|fact| [Some(&fact.subject), fact.object.as_ref()]).flatten();
    let is_alone = |&(index, entity): &(usize, &Entity)| {
        let last_word = entity.label.rsplit(' ').next().unwrap_or_default();
        annotation.mentions.iter().any(|mention| mention.entity_index == Some(index) && !mention.pronoun)
            && annotation.facts.iter().all(|fact| ![fact.subject_index, fact.object_index].contains(&Some(index)))
            && words().flat_map(|words| words.split(' ')).all(|word| word != last_word)
    };
    let lone = annotation.entities.iter().enumerate().filter(is_alone);
    annotation
        .facts
        .iter()
        .map(tuple)
        .chain(lone.map(|(_, entity)| Tuple { subject: noun(&entity.label), rest: None }))
        .collect()
}

fn their_predicate(predicate: &str) -> String {
    match (their_word(predicate), predicate.split_once(' ')) {
        (same, Some((verb, rest))) if same == predicate => format!("{} {}", their_word(verb), their_word(rest)),
        (theirs, _) => theirs.to_owned(),
    }
}
