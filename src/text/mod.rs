//! Captions as words and mentions. Nothing here touches a file, a tensor or a worker.

mod attachments;
mod categories;
mod lexicon;
mod lists;
mod mention;
mod pronouns;
mod spelling;
mod syntax;
mod synthetic;
mod tokens;
mod word_ids;

pub(crate) use attachments::owners;
pub(crate) use categories::{CategorySet, Naming, listed_category};
pub(crate) use lexicon::{Lexicon, PartOfSpeech, WordId};
pub(crate) use lists::{Gender, Lists, PronounType, is_pronoun};
pub(crate) use mention::ParsedMention;
pub(crate) use pronouns::antecedent;
pub(crate) use syntax::Chunk;
pub(crate) use synthetic::derive_labels;
pub(crate) use tokens::{Token, Tokens, hash, normalised};

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::scene::{LexicalType, Scene, Span};

/// Whose labelling habits to follow. The corpora differ on pronouns, on what counts as nonvisual,
/// and on whether every box is described.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Convention {
    #[default]
    Coco,
    Flickr30k,
}

/// A scene's captions, tokenized and chunked.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub tokens: Tokens,
    /// In reading order.
    pub mentions: Vec<ParsedMention>,
    /// Each caption's stretch of `mentions`.
    pub captions: Vec<Range<usize>>,
}

impl Document {
    /// Reads the mentions at `spans`, which are sorted and do not overlap.
    pub fn parse(tokens: Tokens, spans: &[Span], lexicon: &Lexicon) -> Self {
        let mut mentions: Vec<_> = spans.iter().map(|&span| ParsedMention::new(span, &tokens, lexicon)).collect();
        let first_in = |caption| spans.partition_point(|span| span.caption_index < caption);
        let captions: Vec<_> = (0..tokens.captions.len()).map(|c| first_in(c)..first_in(c + 1)).collect();
        for (caption, members) in tokens.captions.iter().zip(&captions) {
            let members = &mut mentions[members.clone()];
            syntax::place(members, &tokens.all, caption.clone(), lexicon);
            let mut of_type = [0; LexicalType::COUNT];
            members.iter().for_each(|mention| of_type[mention.lexical_type as usize] += 1);
            members.iter_mut().for_each(|mention| mention.only_of_type = of_type[mention.lexical_type as usize] == 1);
        }
        Self { tokens, mentions, captions }
    }

    /// Reads a scene whose mentions are given.
    pub fn with_given_mentions(scene: &Scene, lexicon: &Lexicon) -> Self {
        let mut spans = scene.mentions.clone().unwrap_or_default();
        spans.sort_unstable();
        Self::parse(Tokens::of(scene, lexicon), &spans, lexicon)
    }

    /// The mentions of the caption that holds this one, itself included.
    pub fn neighbours(&self, mention: usize) -> Range<usize> {
        self.captions[self.mentions[mention].span.caption_index].clone()
    }

    #[inline]
    pub fn previous(&self, mention: usize) -> Option<usize> {
        self.mentions[mention].setting.follows_mention.then(|| mention - 1)
    }

    #[inline]
    pub fn next(&self, mention: usize) -> Option<usize> {
        self.mentions[mention].setting.precedes_mention.then_some(mention + 1)
    }

    /// Where one of the document's own spans stands in reading order.
    pub fn position(&self, span: Span) -> usize {
        self.mentions.partition_point(|mention| mention.span < span)
    }
}
