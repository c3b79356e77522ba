//! Which mention each word of place or size is about: "the zebra on the left", "second from the right".

use std::ops::Range;

use super::{Chunk, Lexicon, Lists, ParsedMention, Token};

impl Lists {
    pub const SIDEWAYS: Self = Self::LEFT.union(Self::RIGHT).union(Self::MIDDLE);
    pub const SIZES: Self = Self::BIG.union(Self::SMALL);
    pub const PLACES: Self = Self::SIDEWAYS.union(Self::TOP).union(Self::BOTTOM).union(Self::FRONT).union(Self::BACK);
    pub const DIRECTIONS: Self = Self::PLACES.union(Self::SIZES);
}

/// What a sentence says of where a mention's thing is. Each set is of [`Lists::DIRECTIONS`].
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Placing {
    /// In the picture, or among others of its kind.
    pub own: Lists,
    /// Said of a later mention of its clause, as for the man in "a man in a red shirt on the left".
    pub shared: Lists,
    /// From its anchor: "to the left of the bench", "behind the bench".
    pub relative: Lists,
    /// The 2 of "second from the left", or 0.
    pub ordinal: u8,
    /// The next mention of a thing in its sentence, counted from this one.
    pub anchor_offset: Option<usize>,
    /// Whether it names a place in the picture, and no thing: "the left side of the image".
    pub is_place: bool,
}

struct Sentence<'a> {
    mentions: &'a mut [ParsedMention],
    tokens: &'a [Token],
    stretch: Range<usize>,
    lexicon: &'a Lexicon,
}

/// Fills in the [`Placing`] of one sentence's mentions.
pub(super) fn mark_places(mentions: &mut [ParsedMention], tokens: &[Token], stretch: Range<usize>, lexicon: &Lexicon) {
    let mut next_thing = None;
    for (index, mention) in mentions.iter_mut().enumerate().rev() {
        let head = &lexicon[mention.noun.lemma];
        // "The left one" is a thing, and so are "a red top" and "his back".
        let is_bare_place =
            head.is_on(Lists::PLACES) && mention.colours == 0 && !mention.lists.contains(Lists::POSSESSIVE);
        mention.placing.is_place = is_bare_place || head.is_on(Lists::FRAME);
        mention.placing.anchor_offset = next_thing.map(|next| next - index);
        next_thing = if mention.placing.is_place { next_thing } else { Some(index) };
    }
    let mut sentence = Sentence { mentions, tokens, stretch: stretch.clone(), lexicon };
    for at in stretch {
        if sentence.is_on(at, Lists::DIRECTIONS | Lists::ORDINAL) {
            sentence.assign(at);
        }
    }
}

impl Sentence<'_> {
    /// How many mentions back a word of place still reaches.
    const REACH: usize = 4;

    fn is_on(&self, at: usize, lists: Lists) -> bool {
        self.lexicon[self.tokens[at].word].is_on(lists)
    }

    fn text(&self, at: usize) -> &str {
        &self.lexicon[self.tokens[at].word].text
    }

    fn assign(&mut self, at: usize) {
        let listed = self.lexicon[self.tokens[at].word].listed;
        let directions = listed.lists & Lists::DIRECTIONS;
        let next = self.mentions.partition_point(|mention| mention.tokens.end <= at);
        let holder = self.mentions.get(next).filter(|mention| mention.tokens.contains(&at));
        let is_relative = self.is_relative(at);
        let in_thing = holder.is_some_and(|holder| !holder.placing.is_place) && !is_relative;
        let Some(owner) = (if in_thing { Some(next) } else { self.owner(at, next) }) else { return };

        let placing = &mut self.mentions[owner].placing;
        *(if is_relative { &mut placing.relative } else { &mut placing.own }) |= directions;
        placing.ordinal = placing.ordinal.max(listed.ordinal);
        if in_thing && !directions.intersects(Lists::SIDEWAYS) {
            return;
        }
        for earlier in (0..owner).rev().take(Self::REACH) {
            if self.parts_clauses(self.mentions[earlier].setting.gap_after.clone()) {
                break;
            }
            let placing = &mut self.mentions[earlier].placing;
            placing.shared |= directions;
            placing.ordinal = placing.ordinal.max(listed.ordinal);
        }
    }

    /// Whether it measures from another thing, and not from the picture: "left of the bench", "behind it".
    fn is_relative(&self, at: usize) -> bool {
        let mut rest = at + 1..self.stretch.end;
        if !self.is_on(at, Lists::PREPOSITION) {
            let joint =
                rest.by_ref().take(3).find(|&next| !self.is_on(next, Lists::FRAME) && self.text(next) != "hand");
            let compares = self.is_on(at, Lists::FRONT | Lists::BACK | Lists::SIZES);
            if !joint.is_some_and(|joint| self.text(joint) == "of" || compares && self.text(joint) == "than") {
                return false;
            }
        }
        let object = rest.find(|&next| !self.is_on(next, Lists::ARTICLE | Lists::DEFINITE));
        // "The left of the two" picks from a set.
        object.is_some_and(|at| !self.tokens[at].punctuation && !self.is_on(at, Lists::FRAME | Lists::NUMBER))
    }

    /// The mention that a word outside any thing's mention is about. `next` is the first that does not end before it.
    fn owner(&self, at: usize, next: usize) -> Option<usize> {
        let is_thing = |&index: &usize| !self.mentions[index].placing.is_place;
        let before = (0..next).rev().take(Self::REACH).find(is_thing);
        let after = (next..self.mentions.len()).take(Self::REACH).find(is_thing);
        // In "a cat sleeps, and on the left a dog barks", the phrase opens a clause.
        let opens_clause = |before: usize| {
            let words = (self.mentions[before].tokens.end..at).rev();
            let lead = Lists::PREPOSITION | Lists::ARTICLE | Lists::DIRECTIONS | Lists::FRAME;
            let opener = words.clone().find(|&word| !self.is_on(word, lead));
            opener.is_some_and(|word| self.parts_clauses(word..word + 1))
                && words.clone().any(|word| self.is_on(word, Lists::CONJUNCTION | Lists::SUBORDINATOR))
        };
        match (before, after) {
            (Some(before), Some(after)) if opens_clause(before) => Some(after),
            // A bare "far left" stands for the thing itself.
            _ => before.or(after).or((!self.mentions.is_empty()).then_some(0)),
        }
    }

    fn parts_clauses(&self, mut words: Range<usize>) -> bool {
        words.any(|at| {
            matches!(Chunk::of(&self.tokens[at], self.lexicon), Chunk::Conjunction | Chunk::Punctuation)
                || self.is_on(at, Lists::SUBORDINATOR)
        })
    }
}
