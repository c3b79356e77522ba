//! Which of a table's captions invent things, and which boxes it seems to lack. docs/audit.md defines each figure.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::report::percent;
use crate::features::{Boxed, CategoryList};
use crate::formats::export::AuditedCaption;
use crate::scene::{Annotation, Mention, Scene};
use crate::text::{CategorySet, Document, KnownCategory, Lexicon, Scope};

/// A box seems to be missing if so many captions name its category.
const WITNESSES: usize = 2;

/// What `entiflow audit` prints.
#[derive(Serialize, Default)]
pub(crate) struct Audit {
    pub images: u64,
    pub captions: u64,
    /// Those that have no box with a category.
    pub images_without_boxes: u64,
    /// How many categories the list has, whether it is COCO's for want of another, and how many of them have a box.
    pub listed_categories: usize,
    pub assumes_coco: bool,
    pub boxed_categories: usize,
    /// In percent. `None` if no image has a box with a category.
    pub chair_s: Option<f64>,
    pub chair_i: Option<f64>,
    pub hallucinating_captions: u64,
    pub category_mentions: u64,
    pub hallucinated_mentions: u64,
    pub mentions_with_support: u64,
    pub unsupported_mentions: u64,
    pub unsupported_captions: u64,
    /// Those with no mention that has a support.
    pub unjudged_captions: u64,
    pub commonest_hallucinated_categories: IndexMap<String, u64>,
    pub commonest_unsupported_words: IndexMap<String, u64>,
    pub least_supported_captions: Vec<AuditedCaption>,
    pub missing_box_count: u64,
    pub commonest_missing_categories: IndexMap<String, u64>,
    pub missing_boxes: Vec<MissingBox>,
}

#[derive(Serialize)]
pub(crate) struct MissingBox {
    pub image_id: String,
    pub category: String,
    /// How many captions name it.
    pub captions: usize,
}

/// Its memory does not grow with the table: each list keeps only its `top` entries.
pub(crate) struct Auditor<'a> {
    list: CategoryList,
    least_score: f64,
    lexicon: &'a Lexicon,
    top: usize,
    audit: Audit,
    hallucinated: Counts,
    unsupported: Counts,
    missing: Counts,
    /// All of COCO's categories that any box stands for, and the keys of the boxes' own.
    boxed_of_coco: CategorySet,
    boxed_keys: FxHashSet<u32>,
}

#[derive(Default)]
struct Counts(FxHashMap<String, u64>);

impl Counts {
    fn add(&mut self, name: &str) {
        *self.0.entry(name.to_owned()).or_default() += 1;
    }

    fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// Ties go by name.
    fn commonest(self, top: usize) -> IndexMap<String, u64> {
        let mut counts: Vec<_> = self.0.into_iter().collect();
        counts.sort_unstable_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        counts.into_iter().take(top).collect()
    }
}

/// Puts an item into a sorted list of at most `top`, after those that `precede` it.
fn rank<T>(list: &mut Vec<T>, top: usize, precedes: impl Fn(&T) -> bool, item: impl FnOnce() -> T) {
    let place = list.partition_point(precedes);
    if place < top {
        list.insert(place, item());
        list.truncate(top);
    }
}

impl<'a> Auditor<'a> {
    pub fn new(categories: Option<&[String]>, least_score: f64, top: usize, lexicon: &'a Lexicon) -> Self {
        Self {
            list: CategoryList::new(categories, lexicon),
            least_score,
            lexicon,
            top,
            audit: Audit::default(),
            hallucinated: Counts::default(),
            unsupported: Counts::default(),
            missing: Counts::default(),
            boxed_of_coco: 0,
            boxed_keys: FxHashSet::default(),
        }
    }

    /// Returns a row for each caption.
    pub fn add(&mut self, scene: &Scene, annotation: &Annotation) -> Vec<AuditedCaption> {
        let mut rows: Vec<_> = (0..scene.captions.len()).map(|caption| row_of(scene, annotation, caption)).collect();
        self.check_categories(scene, annotation, &mut rows);
        for mention in annotation.mentions.iter().filter(|mention| mention.is_unsupported()) {
            self.unsupported.add(&mention.lemma);
        }
        let audit = &mut self.audit;
        audit.images += 1;
        audit.captions += rows.len() as u64;
        audit.mentions_with_support += annotation.mentions.iter().filter(|own| own.support.is_some()).count() as u64;
        for row in &rows {
            audit.category_mentions += row.categories.len() as u64;
            audit.hallucinating_captions += u64::from(!row.hallucinated.is_empty());
            audit.unsupported_captions += u64::from(row.support.is_some_and(|own| own < Mention::LEAST_SUPPORT));
            audit.unjudged_captions += u64::from(row.support.is_none());
            if row.support.is_some() {
                rank(
                    &mut audit.least_supported_captions,
                    self.top,
                    |other| other.support <= row.support,
                    || row.clone(),
                );
            }
        }
        rows
    }

    /// By each mention's own words, as CHAIR goes, and not by its entity's.
    fn check_categories(&mut self, scene: &Scene, annotation: &Annotation, rows: &mut [AuditedCaption]) {
        let document = Document::with_mentions(scene, annotation.mentions.iter().map(Mention::span), self.lexicon);
        let boxed = Boxed::new(scene, self.least_score, &self.list, self.lexicon);
        self.audit.images_without_boxes += u64::from(boxed.boxes == 0);
        self.boxed_of_coco |= boxed.of_coco;
        self.boxed_keys.extend(boxed.categories().map(|category| category.name.key));
        let mut named: IndexMap<&str, (&KnownCategory, Vec<usize>)> = IndexMap::new();
        let expected = boxed.expected_by_each(&document, annotation, self.lexicon);
        for (mention, category) in annotation.mentions.iter().zip(expected) {
            // Inference may call a mention nonvisual only because it has no box, and that is what CHAIR is after.
            let parsed = &document.mentions[document.position(mention.span())];
            let is_stated = !parsed.is_denied() && parsed.supposition < Scope::Listed && annotation.reviewed.is_none();
            let unseen = || {
                boxed
                    .expected_by(parsed, &document, self.lexicon)
                    .filter(|_| mention.entity_index.is_none() && is_stated)
            };
            let Some(category) = category.or_else(unseen) else { continue };
            rows[mention.caption_index].categories.push(category.spelling.clone());
            named.entry(&category.spelling).or_insert((category, Vec::new())).1.push(mention.caption_index);
        }
        for (name, (_, mut captions)) in named.into_iter().filter(|(_, (category, _))| !boxed.has(category)) {
            let mentions = captions.len();
            captions.sort_unstable();
            captions.dedup();
            if captions.len() >= WITNESSES {
                self.missing.add(name);
                let missing =
                    || MissingBox { image_id: scene.image_id.clone(), category: name.into(), captions: captions.len() };
                rank(&mut self.audit.missing_boxes, self.top, |other| other.captions >= captions.len(), missing);
                continue;
            }
            for _ in 0..mentions {
                rows[captions[0]].hallucinated.push(name.into());
                self.hallucinated.add(name);
            }
        }
    }

    pub fn finish(self) -> Audit {
        let Self { audit, hallucinated, unsupported, missing, top, list, boxed_of_coco, boxed_keys, .. } = self;
        let is_boxed =
            |own: &&KnownCategory| own.name.listed & boxed_of_coco != 0 || boxed_keys.contains(&own.name.key);
        let has_boxes = audit.images_without_boxes < audit.images;
        let rate = |part: u64, whole: u64| has_boxes.then(|| percent(super::ratio(part as f64, whole as f64)));
        Audit {
            listed_categories: list.known.all().len(),
            assumes_coco: !list.is_given,
            boxed_categories: list.known.all().filter(is_boxed).count(),
            chair_s: rate(audit.hallucinating_captions, audit.captions),
            chair_i: rate(hallucinated.total(), audit.category_mentions),
            hallucinated_mentions: hallucinated.total(),
            unsupported_mentions: unsupported.total(),
            missing_box_count: missing.total(),
            commonest_hallucinated_categories: hallucinated.commonest(top),
            commonest_unsupported_words: unsupported.commonest(top),
            commonest_missing_categories: missing.commonest(top),
            ..audit
        }
    }
}

fn row_of(scene: &Scene, annotation: &Annotation, caption_index: usize) -> AuditedCaption {
    let weakest = annotation.weakest_mention(caption_index);
    AuditedCaption {
        image_id: scene.image_id.clone(),
        caption_index,
        caption_id: scene.captions[caption_index].caption_id.clone(),
        text: scene.captions[caption_index].text.clone(),
        support: weakest.map(|(_, support)| support),
        least_supported: weakest.map(|(mention, _)| mention.phrase.clone()),
        categories: Vec::new(),
        hallucinated: Vec::new(),
    }
}
