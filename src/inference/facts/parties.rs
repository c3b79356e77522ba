//! What each noun of a graph stands for in a fact: an entity if it is one's own, and a word.

use crate::scene::{Annotation, LexicalType, RelationKind, Scene};
use crate::text::{Document, FactWords, Gender, Lexicon, Role, Token, WordId, lemma, spelling, with_prefixes};

pub(super) struct Party {
    token: usize,
    pub entity: Option<usize>,
    pub word: String,
    /// Its entity's.
    pub lexical_type: Option<LexicalType>,
    /// `None` for a pronoun.
    noun: Option<WordId>,
}

/// In the order of their tokens. Only a noun in a visual mention that is not denied has one.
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
            if is_question(caption, &tokens[sentence.tokens.clone()]) {
                continue;
            }
            for token in sentence.tokens.clone().filter(|&token| roles[token] == Role::Noun) {
                let within = members.clone().find(|&member| document.mentions[member].tokens.contains(&token));
                let Some(within) = within.filter(|&at| entity_of[at].is_some() && !document.mentions[at].is_denied())
                else {
                    continue;
                };
                let own = Some(within).filter(|&at| document.mentions[at].head.char_start == tokens[token].char_start);
                let prefixes = &tokens[with_prefixes(roles, sentence.tokens.start, token).start..token];
                let mut word = lemma(caption, &tokens[token], lexicon);
                if let [_, ..] = prefixes {
                    word = prefixes.iter().map(|prefix| spelling(caption, prefix) + " ").chain([word]).collect();
                } else if tokens[token].plural && FactWords::Plurals.has(&lexicon[tokens[token].word].text) {
                    word = spelling(caption, &tokens[token]);
                }
                let is_pronoun = own.is_some_and(|at| document.mentions[at].pronoun.is_some());
                let noun = (!is_pronoun).then(|| lexicon[tokens[token].word].lemma);
                let entity = own.and_then(|at| entity_of[at]);
                let lexical_type = entity.map(|entity| annotation.entities[entity].lexical_type);
                parties.push(Party { token, entity, word, lexical_type, noun });
            }
        }
        let mut parties = Self(parties);
        parties.rename_by_entities(annotation, lexicon);
        parties
    }

    /// "The cowboy" and "he" become `man`, and "the vehicle" `bus`. A chain of things is often looser, as "grass" and
    /// "a field" are, so a noun that is no kin of its label stays.
    fn rename_by_entities(&mut self, annotation: &Annotation, lexicon: &Lexicon) {
        let mut members: Vec<(usize, usize)> =
            self.0.iter().enumerate().filter_map(|(at, party)| Some((party.entity?, at))).collect();
        members.sort_unstable();
        for members in members.chunk_by(|a, b| a.0 == b.0) {
            let entity = &annotation.entities[members[0].0];
            let label = noun_label(annotation, members[0].0);
            let words = || members.iter().map(|&(_, at)| &*self.0[at].word);
            if words().all(|word| word == label) {
                continue;
            }
            // The parser knows more compounds than labels have: "tree trunk" for "trunk".
            let spells_label = |word: &&str| word.ends_with(label) || FactWords::Plurals.has(word);
            let uses = |word: &&str| std::cmp::Reverse(words().filter(|other| other == word).count());
            let name = words().filter(spells_label).min_by_key(uses).unwrap_or(label).to_owned();
            let is_animate = matches!(entity.lexical_type, LexicalType::People | LexicalType::Animals);
            let label_word = lexicon.id(label.rsplit(' ').next().unwrap_or_default());
            for &(_, at) in members {
                let party = &mut self.0[at];
                let is_kin = |own: WordId| {
                    label_word.is_some_and(|word| {
                        word == own || lexicon.is_kind_of(word, own) || lexicon.is_kind_of(own, word)
                    })
                };
                // Where inference has taken a woman for the man, the fact still says what its caption does.
                let gender =
                    |word: Option<WordId>| word.map_or(Gender::Unknown, |word| Gender::of(lexicon[word].listed.lists));
                if gender(party.noun).clashes(gender(label_word)) {
                    continue;
                }
                if is_animate || party.noun.is_none_or(|own| !party.word.contains(' ') && is_kin(own)) {
                    party.word.clone_from(&name);
                }
            }
        }
    }

    pub fn at(&self, token: usize) -> Option<&Party> {
        self.0.binary_search_by_key(&token, |party| party.token).ok().map(|at| &self.0[at])
    }
}

/// An entity's label. If only pronouns speak of it, as "some" may of people, it is that of a set that it is in.
fn noun_label(annotation: &Annotation, entity: usize) -> &str {
    let has_a_noun =
        |&entity: &usize| annotation.mentions.iter().any(|own| own.entity_index == Some(entity) && !own.pronoun);
    let subsets = annotation.relations.iter().filter(|own| own.kind == RelationKind::Subset && own.source == entity);
    let named = [entity].into_iter().chain(subsets.map(|subset| subset.target)).find(has_a_noun);
    &annotation.entities[named.unwrap_or(entity)].label
}

/// A question states nothing. Its mark is no token.
fn is_question(caption: &str, sentence: &[Token]) -> bool {
    caption.contains('?')
        && sentence
            .last()
            .is_some_and(|last| caption.chars().skip(last.char_end).find(|&next| next != ' ') == Some('?'))
}
