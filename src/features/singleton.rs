//! Features of one mention: those of thesis section 4.1.1, and how it stands among the others.

use super::naming::Namings;
use super::{Layout, damped, largest};
use crate::scene::LexicalType;
use crate::text::{Chunk, Convention, Determiner, Document, Lexicon, Lists, ParsedMention, Scope};

/// How a mention compares with the rest of its image. Each sentence counts as a caption here.
#[derive(Debug, Clone, Default)]
pub(super) struct Standing {
    /// How many of its type come before it in its caption.
    pub type_rank: usize,
    pub type_count: usize,
    /// Mentions of its lemma in its own caption and in the others.
    pub lemma_here: usize,
    pub lemma_elsewhere: usize,
    /// Mentions of its type in other captions.
    pub singular_peers: usize,
    pub plural_peers: usize,
    /// The largest number that a mention of its type states.
    pub peer_quantity: u8,
    /// The most mentions of its type that one caption has.
    pub fullest_caption: usize,
    /// Whether its whole caption has its noun before it, and after it: 0 no, 1 in the other number only, 2 in the same.
    pub said_before: u8,
    pub said_after: u8,
}

/// The mentions of one lexical type that are no anaphors, in a caption or a whole image.
#[derive(Clone, Copy, Default)]
struct Peers {
    singular: usize,
    plural: usize,
    quantity: u8,
}

fn peers_by_type(mentions: &[ParsedMention]) -> [Peers; LexicalType::COUNT] {
    let mut all = [Peers::default(); LexicalType::COUNT];
    for mention in mentions.iter().filter(|mention| !mention.is_anaphor()) {
        let peers = &mut all[mention.lexical_type as usize];
        peers.singular += usize::from(!mention.plural);
        peers.plural += usize::from(mention.plural);
        peers.quantity = peers.quantity.max(mention.quantity);
    }
    all
}

pub(super) fn standings(document: &Document) -> Vec<Standing> {
    let mentions = &document.mentions;
    let in_image = peers_by_type(mentions);
    let lemmas: Vec<u32> = mentions.iter().map(|mention| mention.noun.key).collect();
    let mut fullest = [0; LexicalType::COUNT];
    let mut standings = Vec::with_capacity(mentions.len());
    for caption in &document.sentences {
        let in_caption = peers_by_type(&mentions[caption.clone()]);
        let mut ranks = [0; LexicalType::COUNT];
        for (index, own) in caption.clone().zip(&mentions[caption.clone()]) {
            let kind = own.lexical_type as usize;
            let uses =
                |lemmas: &[u32]| lemmas.iter().map(|&lemma| u32::from(lemma == own.noun.key)).sum::<u32>() as usize;
            let lemma_here = uses(&lemmas[caption.clone()]);
            let type_count = in_caption[kind].singular + in_caption[kind].plural;
            let whole = document.caption_of(index);
            let said = |others: std::ops::Range<usize>| {
                let same = others.filter(|&other| lemmas[other] == own.noun.key);
                same.map(|other| 1 + u8::from(mentions[other].plural == own.plural)).max().unwrap_or(0)
            };
            standings.push(Standing {
                type_rank: ranks[kind],
                type_count,
                lemma_here,
                lemma_elsewhere: uses(&lemmas) - lemma_here,
                singular_peers: in_image[kind].singular - in_caption[kind].singular,
                plural_peers: in_image[kind].plural - in_caption[kind].plural,
                peer_quantity: in_image[kind].quantity,
                fullest_caption: 0,
                said_before: said(whole.start..index),
                said_after: said(index + 1..whole.end),
            });
            ranks[kind] += usize::from(!own.is_anaphor());
            fullest[kind] = type_count.max(fullest[kind]);
        }
    }
    for (standing, mention) in standings.iter_mut().zip(mentions) {
        standing.fullest_caption = fullest[mention.lexical_type as usize];
    }
    standings
}

/// 0 for one of several short captions and 1 for a lone one; in a longer caption, 2 first, 3 within and 4 last.
fn sentence_role(document: &Document, index: usize) -> u8 {
    let sentence = document.neighbours(index);
    let caption = document.caption_of(index);
    match (sentence.start == caption.start, sentence.end == caption.end) {
        (true, true) => u8::from(document.captions.len() == 1),
        (true, false) => 2,
        (false, false) => 3,
        (false, true) => 4,
    }
}

/// A bit for each axis that the words are about.
fn place_code(directions: Lists) -> u8 {
    let axes = [
        Lists::LEFT | Lists::RIGHT,
        Lists::MIDDLE,
        Lists::TOP | Lists::BOTTOM,
        Lists::FRONT | Lists::BACK,
        Lists::SIZES,
    ];
    axes.iter().fold(0, |code, &axis| code << 1 | u8::from(directions.intersects(axis)))
}

/// Declares one-hot features as `name[size]: value`; larger values share the last position.
macro_rules! one_hots {
    ($document:ident, $standing:ident, $convention:ident, $lexicon:ident, $index:ident, $mention:ident;
     thesis { $($thesis:ident[$thesis_size:expr]: $thesis_value:expr,)* }
     ours { $($name:ident[$size:expr]: $value:expr,)* }) => {
        /// How many of the one-hot features are the thesis's; they come first.
        pub(crate) const THESIS_CODES: usize = [$(stringify!($thesis)),*].len();
        pub(crate) const MENTION_CODES: usize = THESIS_CODES + [$(stringify!($name)),*].len();
        pub(crate) const CODE_COUNT: usize = 0 $(+ $thesis_size)* $(+ $size)*;
        pub(super) const CODE_NAMES: &[&str] = &[$(stringify!($thesis),)* $(stringify!($name),)*];

        pub(super) fn codes(
            $document: &Document, $standing: &Standing, $convention: Convention, $lexicon: &Lexicon, $index: usize,
        ) -> [u16; MENTION_CODES] {
            let $mention = &$document.mentions[$index];
            let mut offset = 0;
            let mut code = |size: usize, value: usize| {
                offset += size;
                (offset - size + value.min(size - 1)) as u16
            };
            [$(code($thesis_size, $thesis_value as usize),)* $(code($size, $value as usize),)*]
        }
    };
}

one_hots! {
    document, standing, convention, lexicon, index, mention;
    thesis {
        contains_article[2]: mention.lists.contains(Lists::ARTICLE),
        contains_mass[2]: mention.lists.contains(Lists::MASS),
        contains_collective[2]: mention.lists.contains(Lists::COLLECTIVE),
        contains_portion[2]: mention.lists.contains(Lists::PORTION),
        plural_noun[2]: mention.head.plural,
        pronoun_type[10]: mention.pronoun.map_or(9, |kind| kind as u8),
        known_quantity[8]: mention.quantity,
        lexical_type[LexicalType::COUNT]: mention.lexical_type,
        left_chunk[Chunk::COUNT]: mention.setting.left_chunk,
        right_chunk[Chunk::COUNT]: mention.setting.right_chunk,
        is_subject[2]: mention.setting.subject_of.is_some(),
        is_object[2]: mention.setting.object_of.is_some(),
        x_of_y[2]: mention.setting.before_of,
        appositive[2]: mention.setting.appositive,
        in_list[2]: mention.setting.in_list,
        is_animate[2]: mention.is_animate(),
        is_that[2]: &*lexicon[mention.head.word].text == "that",
        place_in_caption[6]: (index - document.neighbours(index).start),
        category[81]: mention.noun.naming.named.trailing_zeros(),
    }
    ours {
        convention[2]: convention,
        plural[2]: mention.plural,
        gender[3]: mention.gender,
        young[2]: mention.lists.contains(Lists::YOUNG),
        supersense[32]: lexicon[mention.head.word].supersense,
        common_first_word[64]: mention.first_word.0,
        common_left_preposition[128]: mention.setting.left_preposition.unwrap_or_default().0,
        length[6]: mention.tokens.len(),
        mentions_after[4]: (document.neighbours(index).end - index - 1),
        type_rank[4]: standing.type_rank,
        type_count[5]: standing.type_count,
        fullest_caption[5]: standing.fullest_caption,
        peer_quantity[7]: standing.peer_quantity,
        determiner[Determiner::COUNT * 3]: (mention.determiner as u8 * 3 + standing.said_before),
        denial[Scope::COUNT]: mention.denial,
        supposition[Scope::COUNT]: mention.supposition,
        sentence_role[5 * 3]: (sentence_role(document, index) * 3 + standing.said_after),
        kind_of_noun[2 * 3]: (u8::from(mention.placing.is_place) * 3 + u8::from(mention.noun.is_compound) + u8::from(mention.noun.key != mention.noun.last_key)),
        own_place[32]: place_code(mention.placing.own),
    }
}

features! {
    pub(super) fn values(
        document: &Document, standing: &Standing, namings: &Namings, layout: &Layout, index: usize,
    ) -> [f32; MENTION_FEATURES] {
        let other_captions = document.sentences.len().saturating_sub(1).max(1) as f32;
        let per_caption = |count: usize| (count as f32 / other_captions).min(3.0);
        let fits = namings.fits.row(index);
        ---
        lemma_repeated_here: standing.lemma_here > 1,
        lemma_elsewhere: per_caption(standing.lemma_elsewhere),
        singular_peers: per_caption(standing.singular_peers),
        plural_peers: per_caption(standing.plural_peers),
        lone_caption: document.sentences.len() == 1,
        regions: damped(layout.len()),
        candidate_regions: damped(namings.candidates(index).len()),
        best_link_rate: largest(fits.iter().map(|fit| fit.of_head.linked)),
        best_fit: namings.best_of_mention[index],
        names_absent_category: document.mentions[index].noun.naming.named != 0 && !fits.iter().any(|fit| fit.head_names),
        one_writer: document.captions.len() == 1,
    }
}
