//! Finds a written scene graph's words in its caption. A graph has no spans, and what cannot be found is left out.

use std::ops::Range;

use crate::formats::factual::{Tuple, their_noun, their_word};
use crate::scene::Fact;
use crate::text::{
    Document, Lexicon, Lists, PartOfSpeech, Role, VerbSource, lemma, number_of, spelling, verb_between, verb_lemma,
};

/// Words that start a preposition, though no list says so.
const ALSO_PREPOSITIONS: [&str; 6] = ["close", "side", "beyond", "opposite", "away", "throughout"];
const LONGEST_NAME: usize = 4;

/// A caption, and what its parser should find.
pub(super) struct Aligned {
    pub document: Document,
    pub roles: Vec<Role>,
    /// Each attribute's or activity's token, and its noun's.
    pub traits: Vec<(usize, usize)>,
    pub relations: Vec<AlignedRelation>,
    pub tuples_left_out: usize,
}

pub(super) struct AlignedRelation {
    pub subject: usize,
    pub object: usize,
    /// `None` if its verb is not in the caption.
    pub predicate: Option<(VerbSource, String)>,
    verb: Option<usize>,
}

struct Aligner<'a> {
    caption: &'a str,
    words: Vec<String>,
    aligned: Aligned,
    lexicon: &'a Lexicon,
}

impl Aligned {
    pub fn new(caption: &str, document: Document, tuples: &[Tuple], lexicon: &Lexicon) -> Self {
        let words: Vec<String> = document.tokens.all.iter().map(|token| spelling(caption, token)).collect();
        let roles = vec![Role::Other; words.len()];
        let aligned = Self { document, roles, traits: Vec::new(), relations: Vec::new(), tuples_left_out: 0 };
        let mut aligner = Aligner { caption, words, aligned, lexicon };
        // Nouns first, so that none is taken for an attribute or a verb.
        let nouns: Vec<_> = tuples.iter().map(|tuple| aligner.place_nouns(tuple)).collect();
        for (tuple, nouns) in tuples.iter().zip(nouns) {
            let placed = nouns.and_then(|nouns| match (&tuple.rest, nouns) {
                (Some((predicate, _)), (subject, Some(object))) => aligner.place_relation(subject, predicate, object),
                (Some((_, attribute)), (noun, None)) => aligner.place_attribute(noun, attribute),
                (None, _) => Some(()),
            });
            aligner.aligned.tuples_left_out += usize::from(placed.is_none());
        }
        aligner.finish()
    }

    pub fn sentence_of(&self, token: usize) -> Range<usize> {
        self.document.tokens.sentence_of(token).tokens.clone()
    }
}

impl Aligner<'_> {
    /// The runs of tokens that spell a name or an attribute, in our words or FACTUAL's.
    fn runs(&self, name: &str, within: Range<usize>) -> Vec<Range<usize>> {
        let runs = || {
            within.clone().flat_map(|end| (1..=LONGEST_NAME).rev().map(move |n| (end + 1).saturating_sub(n)..end + 1))
        };
        let runs = || runs().filter(|run| run.start >= within.start);
        let written = |run: &Range<usize>| self.words[run.clone()].join(" ");
        let singular = |run: &Range<usize>| {
            let last = lemma(self.caption, &self.aligned.document.tokens.all[run.end - 1], self.lexicon);
            [&self.words[run.start..run.end - 1], &[last]].concat().join(" ")
        };
        let squeezed = |text: &str| text.replace([' ', '-'], "").trim_end_matches('s').to_owned();
        let is_akin = |run: &Range<usize>| {
            let forms = [written(run), singular(run)];
            forms
                .iter()
                .flat_map(|form| [form, their_noun(form), their_word(form)])
                .any(|own| squeezed(own) == squeezed(name))
                || number_of(&forms[0]).is_some_and(|number| Some(number) == number_of(name))
        };
        let mut found: Vec<_> = runs().filter(|run| written(run) == name).collect();
        if found.is_empty() {
            found = runs().filter(is_akin).collect();
        }
        found.dedup_by_key(|run| run.end);
        found
    }

    /// `man#2` is the second "man". Otherwise it is one that ends a mention, if any does.
    fn noun_runs(&self, name: &str) -> Vec<Range<usize>> {
        let (name, occurrence) = name.split_once('#').map_or((name, None), |(name, n)| (name, n.parse::<usize>().ok()));
        let mut runs = self.runs(name.trim(), 0..self.words.len());
        if let Some(occurrence) = occurrence {
            return runs.into_iter().skip(occurrence.saturating_sub(1)).take(1).collect();
        }
        let ends_mention =
            |run: &Range<usize>| self.aligned.document.mentions.iter().any(|own| own.tokens.end == run.end);
        runs.sort_by_key(|run| (self.aligned.roles[run.end - 1] == Role::NounPrefix, !ends_mention(run)));
        runs
    }

    /// The tokens of a tuple's subject, and of its object if that is a noun.
    fn place_nouns(&mut self, Tuple { subject, rest }: &Tuple) -> Option<(usize, Option<usize>)> {
        let subject = self.noun_runs(subject).into_iter().next().map(|run| self.mark(run, Role::Noun));
        let Some((_, object)) = rest.as_ref().filter(|(predicate, _)| predicate != Fact::IS) else {
            return Some((subject?, None));
        };
        let object = self.noun_runs(object).into_iter().find(|run| Some(run.end - 1) != subject)?;
        Some((subject?, Some(self.mark(object, Role::Noun))))
    }

    /// Returns the run's last token.
    fn mark(&mut self, run: Range<usize>, role: Role) -> usize {
        let prefix = if role == Role::Noun { Role::NounPrefix } else { Role::AttributePrefix };
        let roles = &mut self.aligned.roles[run.clone()];
        roles.iter_mut().filter(|own| **own == Role::Other).for_each(|own| *own = prefix);
        self.aligned.roles[run.end - 1] = role;
        run.end - 1
    }

    fn place_attribute(&mut self, noun: usize, attribute: &str) -> Option<()> {
        let is_free = |run: &Range<usize>| self.aligned.roles[run.end - 1] != Role::Noun;
        // Of two "white"s, the one just before the noun.
        let distance =
            |run: &Range<usize>| if run.end <= noun { noun - run.end } else { 2 * (run.start.abs_diff(noun)) };
        let runs = self.runs(attribute, self.aligned.sentence_of(noun));
        let run = runs.into_iter().filter(is_free).min_by_key(distance)?;
        let run = if self.words[run.end - 1] == "of" && run.len() > 1 { run.start..run.end - 1 } else { run };
        let word = match self.is_activity(noun, run.start) {
            // "Laying down" is laying.
            true => self.mark(run.start..run.start + 1, Role::Activity),
            false => self.mark(run, Role::Attribute),
        };
        self.aligned.traits.push((word, noun));
        Some(())
    }

    /// "A dog running" and "a dog runs", but not "a folding chair" or "the door is open".
    fn is_activity(&self, noun: usize, word: usize) -> bool {
        let tokens = &self.aligned.document.tokens.all;
        let entry = &self.lexicon[tokens[word].word];
        let text = &self.words[word];
        if word < noun || !entry.can_be(PartOfSpeech::Verb) || entry.is_on(Lists::COLOUR) {
            return false;
        }
        let follows_copula = tokens[noun..word].iter().any(|token| self.lexicon[token.word].is_on(Lists::COPULA));
        let is_finite =
            !follows_copula && !text.ends_with("ed") && !text.ends_with("en") && !entry.can_be(PartOfSpeech::Adjective);
        text.ends_with("ing") || is_finite
    }

    fn place_relation(&mut self, subject: usize, predicate: &str, object: usize) -> Option<()> {
        let sentence = Some(self.aligned.sentence_of(subject)).filter(|tokens| tokens.contains(&object))?;
        let (first, rest) = predicate.split_once(' ').unwrap_or((predicate, ""));
        let is_preposition = ALSO_PREPOSITIONS.contains(&first)
            || self.lexicon.id(first).is_some_and(|word| self.lexicon[word].is_on(Lists::PREPOSITION));
        let is_it = |&token: &usize| {
            let own = verb_lemma(&self.words[token], self.lexicon);
            self.aligned.roles[token] != Role::Noun
                && (self.words[token] == first || own == first || their_word(&own) == first)
        };
        let later = subject.max(object);
        let verb = (sentence.start..later).rfind(is_it).or_else(|| (later..sentence.end).find(is_it));
        let (source, preposition) = match first {
            _ if is_preposition => (Some(VerbSource::None), predicate),
            "have" => (Some(VerbSource::Have), rest),
            "wear" => (Some(VerbSource::Wear), rest),
            _ => (verb.map(|_| VerbSource::Written), rest),
        };
        let verb = verb.filter(|_| source == Some(VerbSource::Written));
        if let Some(verb) = verb {
            self.aligned.roles[verb] = Role::Verb;
        }
        let predicate = source.map(|source| (source, our_preposition(preposition)));
        self.aligned.relations.push(AlignedRelation { subject, object, predicate, verb });
        Some(())
    }

    fn finish(self) -> Aligned {
        let mut aligned = self.aligned;
        // A noun that no fact is about is still a noun.
        for mention in &aligned.document.mentions {
            let role = &mut aligned.roles[mention.tokens.end - 1];
            if *role == Role::Other {
                *role = Role::Noun;
            }
        }
        // The parser could only get these wrong, so it learns to say nothing.
        let mut relations = std::mem::take(&mut aligned.relations);
        let count = relations.len();
        relations.retain(|&AlignedRelation { subject, object, verb, .. }| {
            verb.is_none() || verb == verb_between(&aligned.roles, aligned.sentence_of(subject), [subject, object])
        });
        Aligned { tuples_left_out: aligned.tuples_left_out + count - relations.len(), relations, ..aligned }
    }
}

/// One spelling for each that FACTUAL has a word for.
fn our_preposition(written: &str) -> String {
    let theirs = their_word(written);
    let ours = ["in middle of", "on right of", "on left of"].into_iter().find(|ours| their_word(ours) == theirs);
    ours.map_or_else(|| written.replace("the ", ""), str::to_owned)
}
