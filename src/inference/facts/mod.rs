//! The sentences' graphs as one list of facts about the scene's entities.

mod parties;

use super::rounded;
use crate::scene::{Annotation, Fact, FactKind, Scene};
use crate::text::{
    Document, Edge, Graph, Lexicon, Lists, Role, Sentence, Trait, VerbSource, is_hedge, is_rarer_colour, number_of,
    spelling, verb_between, verb_lemma, with_prefixes,
};
use parties::{Parties, Party};

/// What the parser is less sure of is wrong more often than not.
const LEAST_CONFIDENCE: f32 = 0.35;

struct Reader<'a> {
    scene: &'a Scene,
    document: &'a Document,
    roles: &'a [Role],
    parties: Parties,
    lexicon: &'a Lexicon,
}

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
    let traits = graph.traits.iter().filter(|own| own.confidence >= LEAST_CONFIDENCE);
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

impl Reader<'_> {
    fn text(&self, sentence: &Sentence, token: usize) -> String {
        spelling(&self.scene.captions[sentence.caption_index].text, &self.document.tokens.all[token])
    }

    /// Whether "not", "might" or the like stands just before a token, with no noun or new clause between.
    fn is_in_doubt(&self, sentence: &Sentence, token: usize) -> bool {
        let tokens = &self.document.tokens.all;
        let before = (sentence.tokens.start..token).rev().take_while(|&at| self.roles[at] != Role::Noun);
        let words = before.take_while(|&at| !tokens[at].punctuation).map(|at| &self.lexicon[tokens[at].word]);
        let mut words = words.take_while(|word| !matches!(&*word.text, "but" | "and" | "while"));
        words.any(|word| word.is_on(Lists::NEGATION) || is_hedge(&word.text))
    }

    fn party(&self, sentence: &Sentence, noun: usize) -> Option<&Party> {
        self.parties.at(noun).filter(|_| !self.is_in_doubt(sentence, noun))
    }

    fn of_trait(&self, &Trait { word, noun, confidence }: &Trait) -> Option<Fact> {
        let sentence = self.document.tokens.sentence_of(word);
        let subject = self.party(sentence, noun).filter(|_| !self.is_in_doubt(sentence, word))?;
        let last = self.text(sentence, word);
        if self.roles[word] == Role::Activity {
            return Some(fact(subject, verb_lemma(&last, self.lexicon), FactKind::Action, sentence, confidence));
        }
        let token = &self.document.tokens.all[word];
        let (kind, last) = match number_of(&last) {
            // "A 1950 car" and "bus 42" count nothing.
            Some(number) if self.document.tokens.all[noun].plural || !last.starts_with(char::is_numeric) => {
                (FactKind::Count, number.to_string())
            }
            _ if self.lexicon[token.word].is_on(Lists::COLOUR) || is_rarer_colour(&last) => (FactKind::Color, last),
            _ => (FactKind::Quality, last),
        };
        let prefixes = with_prefixes(self.roles, sentence.tokens.start, word).start..word;
        let object = match prefixes.is_empty() || kind == FactKind::Count {
            true => last,
            false => prefixes.map(|prefix| self.text(sentence, prefix) + " ").chain([last]).collect(),
        };
        Some(Fact { object: Some(object), ..fact(subject, Fact::IS.into(), kind, sentence, confidence) })
    }

    /// Whether a written verb makes sense without its object: "flying in", but not "doing" or "filled with".
    fn is_activity(&self, sentence: &Sentence, edge: &Edge) -> bool {
        let verb = verb_between(self.roles, sentence.tokens.clone(), [edge.subject, edge.object]);
        let is_active = verb.is_some_and(|verb| self.text(sentence, verb).ends_with(['g', 's']));
        is_active && !edge.preposition.is_empty() && !self.is_in_doubt(sentence, edge.object)
    }

    fn of_edge(&self, edge: &Edge) -> Option<Fact> {
        let sentence = self.document.tokens.sentence_of(edge.subject);
        let subject = self.party(sentence, edge.subject)?;
        let mut predicate = match edge.verb {
            VerbSource::None => String::new(),
            VerbSource::Have => "have".into(),
            VerbSource::Wear => "wear".into(),
            VerbSource::Written => {
                let verb = verb_between(self.roles, sentence.tokens.clone(), [edge.subject, edge.object])?;
                (!self.is_in_doubt(sentence, verb)).then(|| verb_lemma(&self.text(sentence, verb), self.lexicon))?
            }
        };
        let Some(object) = self.party(sentence, edge.object).filter(|object| !object.is(subject)) else {
            // A kite that flies in the air still flies, and giraffes that stand by each other stand.
            let stands_alone = edge.verb == VerbSource::Written && self.is_activity(sentence, edge);
            return stands_alone.then(|| fact(subject, predicate, FactKind::Action, sentence, edge.confidence));
        };
        let kind = match (&*predicate, edge.preposition) {
            ("", "") => return None,
            ("have", "") | ("", "with") => FactKind::Possession,
            ("", _) => FactKind::Position,
            _ => FactKind::Action,
        };
        if !predicate.is_empty() && !edge.preposition.is_empty() {
            predicate.push(' ');
        }
        predicate += edge.preposition;
        let unary = fact(subject, predicate, kind, sentence, edge.confidence);
        Some(Fact { object: Some(object.word.clone()), object_index: object.entity, ..unary })
    }
}

/// With no object.
fn fact(subject: &Party, predicate: String, kind: FactKind, sentence: &Sentence, confidence: f32) -> Fact {
    Fact {
        subject: subject.word.clone(),
        predicate,
        object: None,
        subject_index: subject.entity,
        object_index: None,
        kind,
        caption_indices: vec![sentence.caption_index],
        confidence: rounded(confidence),
    }
}
