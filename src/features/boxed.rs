//! The categories that a scene has boxes of, held against those that its mentions name.

use crate::scene::{Annotation, LexicalType, Mention, Scene};
use crate::text::{CategorySet, Document, KnownCategories, KnownCategory, Lexicon, Named, ParsedMention};

/// The categories that boxes were drawn for, in a whole corpus.
#[derive(Debug, Clone)]
pub(crate) struct CategoryList {
    pub known: KnownCategories,
    /// Whether the input or the pipeline gave it. Otherwise it is COCO's.
    pub is_given: bool,
}

impl CategoryList {
    pub fn new(names: Option<&[String]>, lexicon: &Lexicon) -> Self {
        let known = match names {
            Some(names) => KnownCategories::new(names.iter().map(String::as_str), lexicon),
            None => KnownCategories::new(crate::text::coco_categories(), lexicon),
        };
        Self { known, is_given: names.is_some() }
    }
}

pub(crate) struct Boxed<'a> {
    list: &'a CategoryList,
    /// The scene's categories that the list has.
    listed: Vec<&'a KnownCategory>,
    /// And those that it lacks.
    unlisted: KnownCategories,
    /// All of COCO's that any of them stands for.
    pub of_coco: CategorySet,
    pub boxes: usize,
}

impl<'a> Boxed<'a> {
    /// A box that scores under `least_score` does not count.
    pub fn new(scene: &Scene, least_score: f64, list: &'a CategoryList, lexicon: &Lexicon) -> Self {
        let mut listed: Vec<&KnownCategory> = Vec::new();
        let mut unlisted = Vec::new();
        let mut boxes = 0;
        let sure = scene.regions.iter().filter(|region| !region.scores_under(least_score));
        for spelling in sure.filter_map(|region| region.category.as_deref()) {
            boxes += 1;
            if listed.iter().any(|seen| seen.spelling == spelling) {
                continue;
            }
            match list.known.spelt(spelling) {
                Some(category) => listed.push(category),
                None => unlisted.push(spelling),
            }
        }
        let unlisted = KnownCategories::new(unlisted, lexicon);
        let mut boxed = Self { list, listed, unlisted, of_coco: 0, boxes };
        boxed.of_coco = boxed.categories().fold(0, |all, category| all | category.name.listed);
        boxed
    }

    pub fn categories(&self) -> impl Iterator<Item = &KnownCategory> {
        self.listed.iter().copied().chain(self.unlisted.all())
    }

    pub fn has(&self, category: &KnownCategory) -> bool {
        category.name.listed & self.of_coco != 0 || self.categories().any(|own| own.name.key == category.name.key)
    }

    /// Whether a category's lack of a box says anything. It does not if the boxes are of some other list's.
    pub fn is_complete(&self) -> bool {
        self.boxes > 0 && (self.list.is_given || self.unlisted.all().all(|category| category.name.listed != 0))
    }

    /// Whether one of these of COCO's categories would have a box if it were there, and none has.
    pub fn lacks_all_of(&self, listed: CategorySet) -> bool {
        listed & self.of_coco == 0 && self.list.known.standing_for(listed).is_some() && self.is_complete()
    }

    /// For each of the annotation's mentions: the category that its words name, with or without a box.
    pub fn expected_by_each(
        &self,
        document: &Document,
        annotation: &Annotation,
        lexicon: &Lexicon,
    ) -> Vec<Option<&KnownCategory>> {
        let expected = |mention: &Mention| {
            // "Dressed in orange" names no fruit.
            mention.entity_index.filter(|&entity| annotation.entities[entity].lexical_type != LexicalType::Colors)?;
            self.expected_by(&document.mentions[document.position(mention.span())], document, lexicon)
        };
        annotation.mentions.iter().map(expected).collect()
    }

    pub fn expected_by(
        &self,
        mention: &ParsedMention,
        document: &Document,
        lexicon: &Lexicon,
    ) -> Option<&KnownCategory> {
        let own = || self.unlisted.named_by(mention, document, lexicon);
        let in_list = || self.list.known.named_by(mention, document, lexicon);
        let Named { category, is_exact } = match self.list.is_given || self.unlisted.all().len() == 0 {
            true => in_list()?,
            false => own().or_else(in_list)?,
        };
        if is_exact || self.has(category) {
            return Some(category);
        }
        // "A bike" is a bicycle, unless only a motorcycle is there.
        Some(self.list.known.standing_for(mention.noun.naming.all() & self.of_coco).unwrap_or(category))
    }
}
