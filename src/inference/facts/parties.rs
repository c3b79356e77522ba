//! What each noun of a graph stands for in a fact: an entity if it is one's own, and a word.

use crate::scene::{Annotation, LexicalType, Scene};
use crate::text::{Document, Lexicon, Role, is_always_plural, lemma, spelling, with_prefixes};

pub(super) struct Party {
    token: usize,
    pub entity: Option<usize>,
    pub word: String,
    is_pronoun: bool,
}

/// In the order of their tokens. A noun that cannot be pictured, or is denied, has none.
pub(super) struct Parties(Vec<Party>);

impl Party {
    pub fn is(&self, other: &Self) -> bool {
        self.entity == other.entity && (self.entity.is_some() || self.word == other.word)
    }
}

impl Parties {
    pub fn new(scene: &Scene, document: &Document, roles: &[Role], annotation: &Annotation, lexicon: &Lexicon) -> Self {
        let mut entity_of = vec![None; document.mentions.len()];
        for mention in &annotation.mentions {
            entity_of[document.position(mention.span())] = mention.entity_index;
        }
        let tokens = &document.tokens.all;
        let mut parties = Vec::with_capacity(document.mentions.len());
        for (sentence, members) in document.tokens.sentences.iter().zip(&document.sentences) {
            let caption = &scene.captions[sentence.caption_index].text;
            for token in sentence.tokens.clone().filter(|&token| roles[token] == Role::Noun) {
                let within = members.clone().find(|&member| document.mentions[member].tokens.contains(&token));
                if within.is_some_and(|at| entity_of[at].is_none() || document.mentions[at].is_denied()) {
                    continue;
                }
                let own = within.filter(|&at| document.mentions[at].head.char_start == tokens[token].char_start);
                let prefixes = &tokens[with_prefixes(roles, sentence.tokens.start, token).start..token];
                let mut word = lemma(caption, &tokens[token], lexicon);
                if let [_, ..] = prefixes {
                    word = prefixes.iter().map(|prefix| spelling(caption, prefix) + " ").chain([word]).collect();
                } else if tokens[token].plural && is_always_plural(&lexicon[tokens[token].word].text) {
                    word = spelling(caption, &tokens[token]);
                }
                let is_pronoun = own.is_some_and(|at| document.mentions[at].pronoun.is_some());
                parties.push(Party { token, entity: own.and_then(|at| entity_of[at]), word, is_pronoun });
            }
        }
        let mut parties = Self(parties);
        parties.rename_by_entities(annotation);
        parties
    }

    /// "The cowboy" and "he" become `man`. A chain with no box is looser, as "grass" and "a field" are, so its nouns
    /// keep their own words unless it is of people or animals.
    fn rename_by_entities(&mut self, annotation: &Annotation) {
        let mut members: Vec<(usize, usize)> =
            self.0.iter().enumerate().filter_map(|(at, party)| Some((party.entity?, at))).collect();
        members.sort_unstable();
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let entity = &annotation.entities[members[0].0];
            let words = || members.iter().map(|&(_, at)| &*self.0[at].word);
            if words().all(|word| word == entity.label) {
                continue;
            }
            // The parser knows more compounds than labels have: "tree trunk" for "trunk".
            let spells_label = |word: &&str| word.ends_with(&entity.label) || is_always_plural(word);
            let uses = |word: &&str| std::cmp::Reverse(words().filter(|other| other == word).count());
            let name = words().filter(spells_label).min_by_key(uses).unwrap_or(&entity.label).to_owned();
            let is_one_thing =
                !entity.links.is_empty() || matches!(entity.lexical_type, LexicalType::People | LexicalType::Animals);
            for &(_, at) in members {
                if is_one_thing || self.0[at].is_pronoun {
                    self.0[at].word.clone_from(&name);
                }
            }
        }
    }

    pub fn at(&self, token: usize) -> Option<&Party> {
        self.0.binary_search_by_key(&token, |party| party.token).ok().map(|at| &self.0[at])
    }
}
