//! Features of two mentions: thesis tables 4.2 and 4.3, and what the rest of the image adds.
//!
//! The tables' features of one side alone, marked (i/j) there, are the singleton features.
//! Conditions are joined with `&` and `|`, since `&&` and `||` would be branches that the processor cannot guess.

use super::counts::{Tally, rates};
use super::discourse::{DISCOURSE_FEATURES, LookingBack, discourse_features};
use super::singleton::Standing;
use super::{Position, damped, largest};
use crate::grid::Grid;
use crate::scene::LexicalType;
use crate::text::{Convention, Document, Gender, Lexicon, Lists, ParsedMention, WordId, antecedent};

/// What pair features share: each mention's likeness to every other, and its best match in each sentence.
pub(super) struct Rivals<'a> {
    document: &'a Document,
    standings: &'a [Standing],
    lexicon: &'a Lexicon,
    pub similarity: Grid<f32>,
    best_in_sentence: Grid<f32>,
    /// Per mention: its sentence's column there.
    columns: Vec<usize>,
    antecedents: Vec<Option<usize>>,
}

impl<'a> Rivals<'a> {
    pub fn new(document: &'a Document, standings: &'a [Standing], lexicon: &'a Lexicon) -> Self {
        let mentions = &document.mentions;
        let mut similarity = Grid::filled(mentions.len(), mentions.len(), 0.0);
        let first_of_lemma = |own: &ParsedMention| mentions.iter().position(|other| other.noun.key == own.noun.key);
        let firsts: Vec<usize> = mentions.iter().filter_map(first_of_lemma).collect();
        for j in 0..mentions.len() {
            for i in 0..j {
                // Captions repeat each other's nouns, so most pairs of lemmas have been compared already.
                let value = match (firsts[i], firsts[j]) {
                    (a, b) if a == b => 1.0,
                    earlier if earlier != (i, j) => similarity[earlier],
                    _ => lexicon.similarity(mentions[i].noun.lemma, mentions[j].noun.lemma),
                };
                similarity[(i, j)] = value;
                similarity[(j, i)] = value;
            }
        }
        // A sentence without mentions takes no column, or a text of many such would fill the memory.
        let mut sentences = document.sentences.clone();
        sentences.retain(|members| !members.is_empty());
        let columns =
            (0..).zip(&sentences).flat_map(|(column, members)| members.clone().map(move |_| column)).collect();
        let best_in_sentence = Grid::from_fn(mentions.len(), sentences.len(), |mention, sentence| {
            largest(similarity.row(mention)[sentences[sentence].clone()].iter().copied())
        });
        let antecedents = (0..mentions.len()).map(|mention| antecedent(document, mention, lexicon)).collect();
        Self { document, standings, lexicon, similarity, best_in_sentence, columns, antecedents }
    }
}

fn same(a: Option<WordId>, b: Option<WordId>) -> bool {
    a.is_some() & (a == b)
}

/// Whether the shorter lemma, of three letters or more, is a part of the longer.
#[inline(always)]
fn one_spells_the_other(a: &ParsedMention, b: &ParsedMention, lexicon: &Lexicon) -> bool {
    let shared = a.lemma_bigrams & b.lemma_bigrams;
    if shared != a.lemma_bigrams && shared != b.lemma_bigrams {
        return false;
    }
    let first = lexicon[a.noun.lemma].text.as_bytes();
    let second = lexicon[b.noun.lemma].text.as_bytes();
    let (short, long) = if first.len() < second.len() { (first, second) } else { (second, first) };
    short.len() > 2 && (a.noun.lemma == b.noun.lemma || long.windows(short.len()).any(|part| part == short))
}

/// 1 where two sets of bits meet, -1 where both have members and none is shared, else 0.
fn agreement(a: u64, b: u64) -> f32 {
    f32::from(2 * i8::from(a & b != 0) - i8::from((a != 0) & (b != 0)))
}

features! {
    /// The features of tables 4.2 and 4.3 that need both mentions, for an ordered pair. Their "caption" is a sentence.
    pub(crate) fn thesis_pair_features(document: &Document, lexicon: &Lexicon, i: usize, j: usize) -> [f32; THESIS_PAIR_FEATURES] {
        let a = &document.mentions[i];
        let b = &document.mentions[j];
        let at = &a.setting;
        let bt = &b.setting;
        let a_categories = a.noun.naming.all();
        let b_categories = b.noun.naming.all();
        ---
        caption_match: a.sentence == b.sentence,
        adjacent: caption_match & (i + 1 == j),
        distance: if caption_match && i < j { damped(j - i) } else { 0.0 },
        lemma_match: a.noun.key == b.noun.key,
        head_number_match: a.head.plural == b.head.plural,
        head_match: lemma_match & head_number_match,
        substring_match: one_spells_the_other(a, b, lexicon),
        extent_match: (a.extent != 0) & (a.extent == b.extent),
        personal_pronoun_match: (a.first_word == b.first_word) & a.first_lists.contains(Lists::POSSESSIVE),
        type_match: a.lexical_type == b.lexical_type,
        type_match_other: type_match & (a.lexical_type == LexicalType::Other),
        type_match_only: type_match & a.only_of_type & b.only_of_type,
        category_match: (f32::from(a_categories & b_categories != 0) + f32::from((a_categories != 0) & (a_categories == b_categories))) / 2.0,
        left_chunk_match: at.left_chunk == bt.left_chunk,
        right_chunk_match: at.right_chunk == bt.right_chunk,
        determiner_plurality_match: (a.first_lists & b.first_lists).intersects(Lists::SINGULAR_DETERMINER | Lists::PLURAL_DETERMINER),
        both_subjects: at.subject_of.is_some() & bt.subject_of.is_some(),
        both_objects: at.object_of.is_some() & bt.object_of.is_some(),
        subject_of_match: same(at.subject_of, bt.subject_of),
        object_of_match: same(at.object_of, bt.object_of),
        i_identity_j: adjacent & at.before_copula,
        i_of_j: adjacent & at.before_of,
    }
}

features! {
    pub(super) fn context_features(rivals: &Rivals, tally: Tally, convention: Convention, i: usize, j: usize) -> [f32; CONTEXT_FEATURES] {
        let Rivals { document, lexicon, standings, .. } = rivals;
        let a = &document.mentions[i];
        let b = &document.mentions[j];
        let own = rates(tally[convention as usize]);
        let other = rates(tally[1 - convention as usize]);
        let next = document.next(i).zip(document.next(j));
        let previous = document.previous(i).zip(document.previous(j));
        let likeness = |pair: Option<(usize, usize)>| pair.map_or(0.0, |pair| rivals.similarity[pair]);
        let colours = |(i, j): (usize, usize)| agreement(document.mentions[i].colours.into(), document.mentions[j].colours.into());
        let contains = |m: &ParsedMention, other: &ParsedMention| m.container.is_some_and(|x| x.lemma_key == other.noun.key);
        let modifies = |m: &ParsedMention, other: &ParsedMention| other.modifier_set & 1 << (m.noun.key.wrapping_mul(0x9e37_79b9) >> 26) != 0;
        ---
        similarity: rivals.similarity[(i, j)],
        i_margin: similarity - rivals.best_in_sentence[(i, rivals.columns[j])],
        j_margin: similarity - rivals.best_in_sentence[(j, rivals.columns[i])],
        i_kind_of_j: lexicon.is_kind_of(a.noun.lemma, b.noun.lemma) | (a.noun.naming.named & b.noun.naming.loose != 0),
        j_kind_of_i: lexicon.is_kind_of(b.noun.lemma, a.noun.lemma) | (b.noun.naming.named & a.noun.naming.loose != 0),
        container_is_head: contains(a, b) | contains(b, a),
        container_match: a.container.zip(b.container).is_some_and(|(x, y)| x.lemma_key == y.lemma_key),
        head_is_modifier: modifies(a, b) | modifies(b, a),
        shared_modifiers: damped((a.modifier_set & b.modifier_set).count_ones() as usize),
        gender: f32::from((a.gender == b.gender) & (a.gender != Gender::Unknown)) - f32::from(a.gender.clashes(b.gender)),
        colour: colours((i, j)),
        number_match: a.plural == b.plural,
        quantity: f32::from((a.quantity != 0) & (b.quantity != 0)) * (2.0 * f32::from(a.quantity == b.quantity) - 1.0),
        type_rank_match: (a.lexical_type == b.lexical_type) & (standings[i].type_rank == standings[j].type_rank),
        preposition_match: same(a.setting.left_preposition, b.setting.left_preposition),
        previous_similarity: likeness(previous),
        next_similarity: likeness(next),
        next_colour: next.map_or(0.0, colours),
        rule_antecedent: rivals.antecedents[j] == Some(i),
        seen: own[0],
        subset_rate: own[1],
        superset_rate: own[2],
        coreference_rate: own[3],
        seen_in_other_corpus: other[0],
        other_subset_rate: other[1],
        other_superset_rate: other[2],
        other_coreference_rate: other[3],
    }
}

pub(crate) const PAIR_FEATURES: usize = THESIS_PAIR_FEATURES + CONTEXT_FEATURES + DISCOURSE_FEATURES;

/// A row for each of these cells, which come by their later mention and then from the nearest earlier one backwards.
pub(super) fn all_pair_features(
    rivals: &Rivals,
    cells: &[(Position, Position)],
    tallies: &[Tally],
    convention: Convention,
) -> Vec<[f32; PAIR_FEATURES]> {
    let document = rivals.document;
    let mut rows = vec![[0.0; PAIR_FEATURES]; cells.len()];
    let mut looking = None::<LookingBack>;
    for ((row, &(i, j)), &tally) in rows.iter_mut().zip(cells).zip(tallies) {
        let [i, j] = [i, j].map(usize::from);
        let (thesis, rest) = row.split_at_mut(THESIS_PAIR_FEATURES);
        let (context, discourse) = rest.split_at_mut(CONTEXT_FEATURES);
        thesis.copy_from_slice(&thesis_pair_features(document, rivals.lexicon, i, j));
        context.copy_from_slice(&context_features(rivals, tally, convention, i, j));
        if document.mentions[i].span.caption_index == document.mentions[j].span.caption_index {
            looking.take_if(|back| back.later != j);
            let back = looking.get_or_insert_with(|| LookingBack::new(document, &rivals.similarity, j));
            back.reach(i);
            discourse.copy_from_slice(&discourse_features(back, i));
        }
    }
    rows
}
