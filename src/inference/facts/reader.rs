//! One edge or attribute of a graph as a fact in plain words, unless the words around it take it back.

use std::borrow::Cow;

use super::parties::{Parties, Party};
use crate::inference::rounded;
use crate::scene::{Fact, FactKind, LexicalType, Scene};
use crate::text::{
    Document, Edge, FactWords, Lexicon, Lists, Role, Sentence, Trait, VerbSource, number_of, spelling, verb_between,
    verb_lemma, with_prefixes,
};

pub(super) struct Reader<'a> {
    pub scene: &'a Scene,
    pub document: &'a Document,
    pub roles: &'a [Role],
    pub parties: Parties,
    pub lexicon: &'a Lexicon,
}

impl Reader<'_> {
    fn text(&self, sentence: &Sentence, token: usize) -> String {
        spelling(&self.scene.captions[sentence.caption_index].text, &self.document.tokens.all[token])
    }

    /// Whether "not", "might", "about to" or the like stands just before a token, with no noun or new clause between.
    fn is_in_doubt(&self, sentence: &Sentence, token: usize) -> bool {
        let tokens = &self.document.tokens.all;
        let word = |at: usize| &self.lexicon[tokens[at].word];
        let ends_scope = |at: usize| {
            self.roles[at] == Role::Noun || tokens[at].punctuation || matches!(&*word(at).text, "but" | "and" | "while")
        };
        (sentence.tokens.start..token).rev().take_while(|&at| !ends_scope(at)).any(|at| {
            word(at).is_on(Lists::NEGATION)
                || FactWords::Hedges.has(&word(at).text)
                || word(at + 1).text == "to" && FactWords::Intents.has(&word(at).text)
        })
    }

    fn party(&self, sentence: &Sentence, noun: usize) -> Option<&Party> {
        self.parties.at(noun).filter(|_| !self.is_in_doubt(sentence, noun))
    }

    pub fn of_trait(&self, &Trait { word, noun, confidence }: &Trait) -> Option<Fact> {
        let sentence = self.document.tokens.sentence_of(word);
        let subject = self.party(sentence, noun).filter(|_| !self.is_in_doubt(sentence, word))?;
        let last = self.text(sentence, word);
        if self.roles[word] == Role::Activity {
            return Some(fact(subject, verb_lemma(&last, self.lexicon), FactKind::Action, sentence, confidence));
        }
        let token = &self.document.tokens.all[word];
        let (kind, last) = match number_of(&last) {
            Some(number) => self.is_count(sentence, word, noun).then(|| (FactKind::Count, number.to_string()))?,
            _ if FactWords::Multiples.has(&last) || last == "old" && self.follows_an_age(sentence, word) => {
                return None;
            }
            _ if self.lexicon[token.word].is_on(Lists::COLOUR) || FactWords::Colours.has(&last) => {
                (FactKind::Color, last)
            }
            _ => (FactKind::Quality, last),
        };
        let prefixes = with_prefixes(self.roles, sentence.tokens.start, word).start..word;
        let object = match prefixes.is_empty() || kind == FactKind::Count {
            true => last,
            false => prefixes.map(|prefix| self.text(sentence, prefix) + " ").chain([last]).collect(),
        };
        Some(Fact { object: Some(object), ..fact(subject, Fact::IS.into(), kind, sentence, confidence) })
    }

    /// "A three year old" is not old.
    fn follows_an_age(&self, sentence: &Sentence, word: usize) -> bool {
        word > sentence.tokens.start
            && matches!(self.text(sentence, word - 1).trim_end_matches('s'), "year" | "month" | "week")
    }

    /// Not the number of "a 1950 car", "a two story house", "two hundred sheep" or "two or three dogs".
    fn is_count(&self, sentence: &Sentence, number: usize, noun: usize) -> bool {
        let tokens = &self.document.tokens.all;
        let text = |at: usize| if sentence.tokens.contains(&at) { self.text(sentence, at) } else { String::new() };
        let is_numeral = |at: usize| number_of(&text(at)).is_some() || FactWords::Multiples.has(&text(at));
        let is_joined = |link: usize, other: usize| {
            is_numeral(link) || matches!(&*text(link), "or" | "to" | "," | "." | "-") && is_numeral(other)
        };
        let before = number.wrapping_sub(1);
        (tokens[noun].plural || !text(number).starts_with(char::is_numeric))
            && !matches!(&*text(before), "a" | "an")
            && !is_joined(before, before.wrapping_sub(1))
            && !is_joined(number + 1, number + 2)
    }

    /// The parser tells `on left of` from `on right of` poorly, so the side is the one that is written.
    fn with_written_side<'p>(&self, sentence: &Sentence, edge: &Edge<'p>) -> Option<Cow<'p, str>> {
        let Some(guess) = edge.preposition.split(' ').find(|word| matches!(*word, "left" | "right")) else {
            return Some(edge.preposition.into());
        };
        let word = |at: usize| &self.lexicon[self.document.tokens.all[at].word];
        let is_side = |&at: &usize| word(at).is_on(Lists::LEFT | Lists::RIGHT);
        let later = edge.subject.max(edge.object);
        let side = (sentence.tokens.start..edge.object)
            .rfind(is_side)
            .or_else(|| (later..sentence.tokens.end).find(is_side))?;
        Some(edge.preposition.replace(guess, if word(side).is_on(Lists::LEFT) { "left" } else { "right" }).into())
    }

    /// Whether a written verb makes sense without its object: "flying in", but not "doing" or "filled with".
    fn is_activity(&self, sentence: &Sentence, edge: &Edge) -> bool {
        let verb = verb_between(self.roles, sentence.tokens.clone(), [edge.subject, edge.object]);
        let is_active = verb.is_some_and(|verb| self.text(sentence, verb).ends_with(['g', 's']));
        is_active && !edge.preposition.is_empty() && !self.is_in_doubt(sentence, edge.object)
    }

    pub fn of_edge(&self, edge: &Edge) -> Option<Fact> {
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
        let preposition = self.with_written_side(sentence, edge)?;
        let mut preposition = &*preposition;
        // FACTUAL has both for "a man in a coat", and a query should need only one.
        let is_dressed =
            [subject.lexical_type, object.lexical_type] == [LexicalType::People, LexicalType::Clothing].map(Some);
        if is_dressed && edge.verb == VerbSource::None && preposition == "in" {
            predicate = "wear".into();
            preposition = "";
        }
        let kind = match (&*predicate, preposition) {
            ("", "") => return None,
            ("have", "") | ("", "with") => FactKind::Possession,
            ("", _) => FactKind::Position,
            _ => FactKind::Action,
        };
        if !predicate.is_empty() && !preposition.is_empty() {
            predicate.push(' ');
        }
        predicate += preposition;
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
