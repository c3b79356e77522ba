//! Captions as words and mentions. Nothing here touches a file, a tensor or a worker.

mod absence;
mod attachments;
mod categories;
mod category_name;
mod discourse;
mod fact_words;
mod graph;
mod known_categories;
mod label;
mod lexicon;
mod lists;
mod markup;
mod mention;
mod noun;
mod place;
mod plural;
mod pronouns;
mod sentences;
mod spelling;
mod syntax;
mod synthetic;
mod tokens;
mod verb;
mod word_ids;

pub(crate) use attachments::owners;
pub(crate) use categories::{CategorySet, Naming, categories_in, coco_categories};
pub(crate) use category_name::CategoryName;
pub(crate) use discourse::{Determiner, Scope};
pub(crate) use fact_words::{FactWords, number_of};
pub(crate) use graph::{Edge, Graph, Role, Trait, VerbSource, verb_between, with_prefixes};
pub(crate) use known_categories::{KnownCategories, KnownCategory, Named};
pub(crate) use label::{entity_label, lemma, spelling};
pub(crate) use lexicon::{Lexicon, LexiconSources, PartOfSpeech, WordId};
pub(crate) use lists::{Gender, ListFiles, Lists, PronounType, entries, is_pronoun, split_words};
pub(crate) use mention::ParsedMention;
pub(crate) use noun::Noun;
pub(crate) use place::Placing;
pub(crate) use pronouns::antecedent;
pub(crate) use syntax::Chunk;
pub(crate) use synthetic::derive_labels;
pub(crate) use tokens::{Sentence, Token, Tokens, hash, normalised};
pub(crate) use verb::{present_participle, verb_lemma};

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
    /// Each caption's stretch of `mentions`, and each sentence's.
    pub captions: Vec<Range<usize>>,
    pub sentences: Vec<Range<usize>>,
}

impl Document {
    /// Reads the mentions at `spans`, which are sorted and do not overlap.
    pub fn parse(tokens: Tokens, spans: &[Span], lexicon: &Lexicon) -> Self {
        let mut mentions: Vec<_> = spans.iter().map(|&span| ParsedMention::new(span, &tokens, lexicon)).collect();
        let first_in = |caption| spans.partition_point(|span| span.caption_index < caption);
        let captions: Vec<_> = (0..tokens.captions.len()).map(|c| first_in(c)..first_in(c + 1)).collect();
        let opener = |sentence| mentions.partition_point(|mention| mention.sentence < sentence);
        let sentences: Vec<_> = (0..tokens.sentences.len()).map(|s| opener(s)..opener(s + 1)).collect();
        for (sentence, members) in tokens.sentences.iter().zip(&sentences) {
            let members = &mut mentions[members.clone()];
            syntax::mark_settings(members, &tokens.all, sentence.tokens.clone(), lexicon);
            discourse::mark_scopes(members, &tokens.all, lexicon);
            absence::mark_absences(members, &tokens.all[..sentence.tokens.end], lexicon);
            place::mark_places(members, &tokens.all, sentence.tokens.clone(), lexicon);
            let mut of_type = [0; LexicalType::COUNT];
            members.iter().for_each(|mention| of_type[mention.lexical_type as usize] += 1);
            members.iter_mut().for_each(|mention| mention.only_of_type = of_type[mention.lexical_type as usize] == 1);
        }
        Self { tokens, mentions, captions, sentences }
    }

    /// Narrows a span such as `a **red car` to the words around its head that no mark or line break parts.
    /// All its words still count for the scorer.
    pub fn leave_marks_out_of_spans(&mut self) {
        for mention in &mut self.mentions {
            let mut unmarked = self.tokens.all[mention.tokens.clone()].chunk_by(|_, next| !next.after_mark);
            if let Some(words) = unmarked.find(|words| words.contains(&mention.head)) {
                mention.span.char_start = words[0].char_start;
                mention.span.char_end = words[words.len() - 1].char_end;
            }
        }
    }

    /// Reads a scene whose mentions are given.
    pub fn with_given_mentions(scene: &Scene, lexicon: &Lexicon) -> Self {
        let mut spans = scene.mentions.clone().unwrap_or_default();
        spans.sort_unstable();
        Self::parse(Tokens::of(scene, lexicon), &spans, lexicon)
    }

    /// Reads a scene's captions with these mentions, whatever it has itself.
    pub fn with_mentions(scene: &Scene, spans: impl Iterator<Item = Span>, lexicon: &Lexicon) -> Self {
        let marked = Scene { captions: scene.captions.clone(), mentions: Some(spans.collect()), ..Scene::default() };
        Self::with_given_mentions(&marked, lexicon)
    }

    /// A mention's words before its noun that may name a thing, the nearest first. "Orange" and "baby" there do not.
    pub fn modifiers(&self, mention: &ParsedMention, lexicon: &Lexicon) -> impl Iterator<Item = &Token> {
        let before_noun =
            self.tokens.all[mention.tokens.clone()].iter().rev().skip(1 + usize::from(mention.noun.is_compound));
        before_noun.filter(|word| !lexicon[word.word].is_on(Lists::COLOUR | Lists::YOUNG))
    }

    /// The mentions of the sentence that holds this one, itself included.
    pub fn neighbours(&self, mention: usize) -> Range<usize> {
        self.sentences[self.mentions[mention].sentence].clone()
    }

    /// The same of its whole caption.
    pub fn caption_of(&self, mention: usize) -> Range<usize> {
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
