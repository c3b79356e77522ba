//! What speaks for or against the picture having what a mention names: its boxes, and its other captions.
//!
//! A mention's own caption is never evidence, since a writer who invents a thing goes on to repeat it.

use super::boxed::Boxed;
use super::{damped, largest};
use crate::scene::{Annotation, Entity, Mention, RelationKind};
use crate::text::{Document, KnownCategory, Lexicon, Lists, Noun, ParsedMention, Token, WordId};

/// One of the mentions that get a `support`.
pub(crate) struct Claim {
    /// Its place among the annotation's mentions.
    pub mention: usize,
    pub caption: usize,
    pub noun: WordId,
    pub features: [f32; SUPPORT_FEATURES],
}

/// All that the support network sees of a scene.
pub(crate) struct Claims {
    pub claims: Vec<Claim>,
    /// The scene's distinct nouns, each with the captions that have it.
    pub nouns: Vec<(WordId, Captions)>,
    pub categories: Vec<WordId>,
    pub captions: usize,
}

/// A set of captions, exact for up to 128. Past that it may hide a witness, and never makes one up.
#[derive(Clone, Copy, Default)]
pub(crate) struct Captions(u128);

impl Captions {
    fn add(&mut self, caption: usize) {
        self.0 |= 1 << (caption % 128);
    }

    fn join(&mut self, other: Self) {
        self.0 |= other.0;
    }

    pub fn count_beside(self, caption: usize) -> usize {
        (self.0 & !(1 << (caption % 128))).count_ones() as usize
    }
}

/// A noun of the scene, and the captions that use it.
struct Witness<'a> {
    mention: &'a ParsedMention,
    captions: Captions,
}

/// How a noun stands to those of the other captions.
#[derive(Default)]
struct Echoes {
    same: Captions,
    synonym: Captions,
    wider: Captions,
    narrower: Captions,
    same_category: Captions,
    /// Those that name another thing of its type.
    rival: Captions,
    other_gender: Captions,
    same_gender: Captions,
    young: Captions,
    nearest: f32,
    second_nearest: f32,
    nearest_captions: usize,
    /// The similarity of the nearest noun that its own caption lacks.
    nearest_unclaimed: f32,
}

fn is_kind_of(specific: &Noun, general: &Noun, lexicon: &Lexicon) -> bool {
    lexicon.is_kind_of(specific.whole, general.whole)
}

impl Echoes {
    fn new(own: &ParsedMention, witnesses: &[Witness], lexicon: &Lexicon) -> Self {
        let caption = own.span.caption_index;
        let mut echoes = Self::default();
        for Witness { mention: other, captions } in witnesses {
            let count = captions.count_beside(caption);
            if count == 0 {
                continue;
            }
            if other.lexical_type == own.lexical_type {
                echoes.note_fellow(own, other, *captions);
            }
            if other.noun.key == own.noun.key {
                echoes.same.join(*captions);
                continue;
            }
            match (is_kind_of(&own.noun, &other.noun, lexicon), is_kind_of(&other.noun, &own.noun, lexicon)) {
                (true, true) => echoes.synonym.join(*captions),
                (true, false) => echoes.wider.join(*captions),
                (false, true) => echoes.narrower.join(*captions),
                (false, false) => {}
            }
            if own.noun.naming.all() & other.noun.naming.all() != 0 {
                echoes.same_category.join(*captions);
            }
            let similarity = lexicon.similarity(own.noun.whole, other.noun.whole);
            echoes.second_nearest = echoes.second_nearest.max(similarity.min(echoes.nearest));
            if similarity > echoes.nearest {
                echoes.nearest = similarity;
                echoes.nearest_captions = count;
            }
            if count == captions.0.count_ones() as usize {
                echoes.nearest_unclaimed = echoes.nearest_unclaimed.max(similarity);
            }
        }
        echoes
    }

    fn note_fellow(&mut self, own: &ParsedMention, other: &ParsedMention, captions: Captions) {
        if other.noun.key != own.noun.key {
            self.rival.join(captions);
        }
        if own.gender.clashes(other.gender) {
            self.other_gender.join(captions);
        } else if own.gender == other.gender && own.lists.intersects(Lists::MALE | Lists::FEMALE) {
            self.same_gender.join(captions);
        }
        if other.head_lists.contains(Lists::YOUNG) {
            self.young.join(captions);
        }
    }
}

/// What inference decided of a mention's entity. No confidence is read, so accepting a scene changes no support.
#[derive(Clone, Copy, Default)]
struct Standing {
    captions: Captions,
    /// Of its subsets and supersets.
    kin_captions: Captions,
    links: usize,
}

fn standings(annotation: &Annotation) -> Vec<Standing> {
    let of_links = |entity: &Entity| Standing { links: entity.links.len(), ..Standing::default() };
    let mut standings: Vec<Standing> = annotation.entities.iter().map(of_links).collect();
    for mention in &annotation.mentions {
        if let Some(entity) = mention.entity_index {
            standings[entity].captions.add(mention.caption_index);
        }
    }
    for subset in annotation.relations.iter().filter(|relation| relation.kind == RelationKind::Subset) {
        if let Ok([part, whole]) = standings.get_disjoint_mut([subset.source, subset.target]) {
            part.kin_captions.join(whole.captions);
            whole.kin_captions.join(part.captions);
        }
    }
    standings
}

pub(super) struct Evidence<'a> {
    boxed: &'a Boxed<'a>,
    expected: Option<&'a KnownCategory>,
    echoes: Echoes,
    standing: Standing,
    /// The other captions that have its last word anywhere, and its container's.
    word_uses: usize,
    container_uses: usize,
    /// A word before its noun that names a category with no box, as in "a train station", and that word's other uses.
    unboxed_modifier: Option<(WordId, usize)>,
    other_captions: usize,
    other_words: usize,
}

features! {
    pub(super) fn support_features(
        mention: &ParsedMention, evidence: &Evidence, lexicon: &Lexicon,
    ) -> [f32; SUPPORT_FEATURES] {
        let Evidence { boxed, expected, ref echoes, standing, other_captions, .. } = *evidence;
        let others = |captions: Captions| damped(2 * captions.count_beside(mention.span.caption_index));
        let noun = &mention.noun;
        let is_boxed = expected.is_some_and(|category| boxed.has(category));
        ---
        has_boxes: boxed.boxes > 0,
        boxes: damped(boxed.boxes),
        category_boxed: is_boxed,
        category_missing: expected.is_some() && !is_boxed && boxed.is_complete(),
        category_named_outright: expected.is_some_and(|category| category.name.noun.key == noun.key),
        loosely_boxed: noun.naming.loose & boxed.of_coco != 0,
        container_boxed: mention.container_naming.all() & boxed.of_coco != 0,
        modifier_boxed: mention.modifier_naming.named & boxed.of_coco != 0,
        nearest_category: largest(boxed.categories().map(|own| lexicon.similarity(noun.whole, own.name.noun.whole))),
        linked: standing.links > 0,
        links: damped(standing.links),
        has_other_captions: other_captions > 0,
        other_caption_count: damped(other_captions),
        other_words: damped(evidence.other_words / 12),
        word_used: evidence.word_uses > 0,
        word_uses: damped(2 * evidence.word_uses),
        container_used: evidence.container_uses > 0,
        same_noun: others(echoes.same),
        synonym: others(echoes.synonym),
        wider: others(echoes.wider),
        narrower: others(echoes.narrower),
        same_category: others(echoes.same_category),
        rivals: others(echoes.rival),
        other_gender: others(echoes.other_gender),
        same_gender: others(echoes.same_gender),
        young_elsewhere: others(echoes.young),
        young: mention.head_lists.contains(Lists::YOUNG),
        nearest: echoes.nearest,
        second_nearest: echoes.second_nearest,
        nearest_captions: damped(2 * echoes.nearest_captions),
        nearest_unclaimed: echoes.nearest_unclaimed,
        chain: others(standing.captions),
        kin: others(standing.kin_captions),
        plural: mention.plural,
        compound: noun.is_compound,
        has_container: mention.container.is_some(),
        animate: mention.is_animate(),
        guessed: mention.head.guessed,
        commonness: damped(lexicon[noun.lemma].count as usize / 40),
        modifier_missing: evidence.unboxed_modifier.is_some(),
        missing_modifier_used: evidence.unboxed_modifier.is_some_and(|(_, uses)| uses > 0),
        missing_modifier_fit: evidence.unboxed_modifier.map_or(0.0, |(word, _)| lexicon.similarity(word, noun.lemma)),
        missing_modifier_loosely_boxed:
            evidence.unboxed_modifier.is_some_and(|(word, _)| lexicon[word].naming.loose & boxed.of_coco != 0),
        loosely_missing: expected.is_none() && boxed.lacks_all_of(noun.naming.loose),
    }
}

impl Claims {
    /// `expected` has the category of each of the annotation's mentions.
    pub fn new(
        document: &Document,
        annotation: &Annotation,
        boxed: &Boxed,
        expected: &[Option<&KnownCategory>],
        lexicon: &Lexicon,
    ) -> Self {
        let witnesses = witnesses(document);
        let standings = standings(annotation);
        let tokens = &document.tokens;
        let uses = |key: u32, beside: usize| {
            let others = tokens.captions.iter().enumerate().filter(|&(caption, _)| caption != beside);
            others.filter(|(_, words)| tokens.all[(*words).clone()].iter().any(|word| word.lemma_key == key)).count()
        };
        let claim = |(index, mention): (usize, &Mention)| {
            let standing = standings[mention.entity_index.filter(|_| !mention.pronoun)?];
            let parsed = &document.mentions[document.position(mention.span())];
            let caption = mention.caption_index;
            let evidence = Evidence {
                boxed,
                expected: expected[index],
                echoes: Echoes::new(parsed, &witnesses, lexicon),
                standing,
                word_uses: uses(parsed.noun.last_key, caption),
                container_uses: parsed.container.map_or(0, |container| uses(container.lemma_key, caption)),
                unboxed_modifier: unboxed_modifier(parsed, document, boxed, lexicon)
                    .map(|token| (token.word, uses(token.lemma_key, caption))),
                other_captions: tokens.captions.len() - 1,
                other_words: tokens.all.len() - tokens.captions[caption].len(),
            };
            let features = support_features(parsed, &evidence, lexicon);
            Some(Claim { mention: index, caption, noun: parsed.noun.whole, features })
        };
        Self {
            claims: annotation.mentions.iter().enumerate().filter_map(claim).collect(),
            nouns: witnesses.iter().map(|witness| (witness.mention.noun.whole, witness.captions)).collect(),
            categories: boxed.categories().map(|category| category.name.noun.whole).collect(),
            captions: tokens.captions.len(),
        }
    }
}

fn unboxed_modifier(mention: &ParsedMention, document: &Document, boxed: &Boxed, lexicon: &Lexicon) -> Option<Token> {
    document.modifiers(mention, lexicon).find(|token| boxed.lacks_all_of(lexicon[token.word].naming.named)).copied()
}

/// What a caption denies is no witness.
fn witnesses(document: &Document) -> Vec<Witness<'_>> {
    let mut witnesses: Vec<Witness> = Vec::with_capacity(document.mentions.len());
    for mention in document.mentions.iter().filter(|mention| mention.pronoun.is_none() && !mention.is_denied()) {
        let at = witnesses.iter().position(|known| known.mention.noun.is(&mention.noun)).unwrap_or_else(|| {
            witnesses.push(Witness { mention, captions: Captions::default() });
            witnesses.len() - 1
        });
        witnesses[at].captions.add(mention.span.caption_index);
    }
    witnesses
}
