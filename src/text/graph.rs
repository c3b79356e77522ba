//! What sentences say, in terms of their own tokens: the parser's output, and what it is trained on.

use std::ops::Range;

/// What a token is to the facts of its sentence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Other,
    /// A noun or pronoun that facts may be about.
    Noun,
    /// The start of the next token's name: a *tennis* racket.
    NounPrefix,
    /// A colour, count or quality.
    Attribute,
    /// *Light* blue.
    AttributePrefix,
    /// A verb with no object.
    Activity,
    /// A verb between two nouns.
    Verb,
}

impl Role {
    pub const ALL: [Self; 7] =
        [Self::Other, Self::Noun, Self::NounPrefix, Self::Attribute, Self::AttributePrefix, Self::Activity, Self::Verb];

    /// Whether it says something of one noun.
    pub fn describes(self) -> bool {
        matches!(self, Self::Attribute | Self::Activity)
    }
}

/// Where a predicate's verb comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum VerbSource {
    /// It is only a preposition.
    None,
    /// The token that [`verb_between`] finds.
    Written,
    /// These two are often implied: "the man's hat", "a man in a hat".
    Have,
    Wear,
}

impl VerbSource {
    pub const ALL: [Self; 4] = [Self::None, Self::Written, Self::Have, Self::Wear];
}

/// An attribute or an activity, and its noun. Both are indices of tokens.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Trait {
    pub word: usize,
    pub noun: usize,
    pub confidence: f32,
}

/// What one noun is or does to another.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Edge<'a> {
    pub subject: usize,
    pub object: usize,
    pub verb: VerbSource,
    /// Such as "on top of", or empty.
    pub preposition: &'a str,
    pub confidence: f32,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Graph<'a> {
    /// Per token.
    pub roles: Vec<Role>,
    pub traits: Vec<Trait>,
    pub edges: Vec<Edge<'a>>,
}

/// The verb of two nouns: the last before the later one, or else the first after it ("the bench he sits on").
pub(crate) fn verb_between(roles: &[Role], sentence: Range<usize>, nouns: [usize; 2]) -> Option<usize> {
    let later = nouns[0].max(nouns[1]);
    let is_verb = |&token: &usize| roles[token] == Role::Verb;
    (sentence.start..later).rfind(is_verb).or_else(|| (later..sentence.end).find(is_verb))
}

/// The tokens of the name or attribute that ends at this one.
pub(crate) fn with_prefixes(roles: &[Role], sentence_start: usize, last: usize) -> Range<usize> {
    let prefix = if roles[last] == Role::Noun { Role::NounPrefix } else { Role::AttributePrefix };
    last - roles[sentence_start..last].iter().rev().take_while(|&&role| role == prefix).count()..last + 1
}
