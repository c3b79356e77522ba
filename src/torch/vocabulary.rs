//! Varies the categories of a gold scene's boxes, or a noun of its captions, and keeps its labels true.
//!
//! Gold has COCO's 80 names, and captions that are nearly always right. From that alone a scorer would learn that the
//! main noun takes the main box. These variations teach it other vocabularies, and that a named thing may be absent.

use fastrand::Rng;
use rustc_hash::FxHashMap;

use crate::scene::{Gold, GoldEntity, LexicalType, Region, RegionIndex, Scene, Span};
use crate::text::{
    CategoryName, CategorySet, Document, Gender, Lexicon, Noun, ParsedMention, PartOfSpeech, WordId, categories_in,
};

/// WordNet's files of animals, artifacts, food and plants.
const THINGS: [u8; 4] = [5, 6, 13, 20];
/// How many of a word's synonyms and hypernyms are close enough to stand for it.
const NEAR_HYPERNYMS: usize = 3;

pub(super) struct Vocabulary<'a> {
    lexicon: &'a Lexicon,
    /// Nouns that a detector might have for categories.
    things: Vec<WordId>,
    /// The things that each word is a synonym or a near hypernym of.
    kinds: FxHashMap<WordId, Vec<WordId>>,
    /// By listed category: the words that name it alone, and the categories that it is easily mistaken for.
    names: Vec<Vec<WordId>>,
    akin: Vec<CategorySet>,
}

impl<'a> Vocabulary<'a> {
    pub fn new(lexicon: &'a Lexicon) -> Self {
        let listed = lexicon.listed_categories().len();
        let mut vocabulary = Self {
            lexicon,
            things: Vec::new(),
            kinds: FxHashMap::default(),
            names: vec![Vec::new(); listed],
            akin: vec![0; listed],
        };
        for id in (1..lexicon.vectors.rows() as u32).map(WordId).filter(|&id| lexicon[id].lemma == id) {
            let word = &lexicon[id];
            categories_in(word.naming.loose).for_each(|category| vocabulary.akin[category] |= word.naming.loose);
            if word.count < 3 || word.usual_part_of_speech != Some(PartOfSpeech::Noun) {
                continue;
            }
            if word.naming.named.is_power_of_two() {
                vocabulary.names[word.naming.named.ilog2() as usize].push(id);
            }
            if THINGS.contains(&word.supersense) {
                vocabulary.things.push(id);
                for &general in lexicon.hypernyms_of(word).iter().take(NEAR_HYPERNYMS) {
                    vocabulary.kinds.entry(general).or_default().push(id);
                }
            }
        }
        vocabulary
    }

    /// For an example that will have only these captions. `None` leaves the scene as it is.
    pub fn vary(&self, gold: &Gold, captions: &[usize], noise: &mut Rng) -> Option<Gold> {
        // Several writers who agree on a thing are seldom wrong.
        let swaps = noise.f32() < if captions.len() == 1 { 0.17 } else { 0.015 };
        let widens = noise.f32() < 0.15;
        let isolates = captions.len() == 1 && gold.scene.captions.len() > 1;
        if !swaps && !widens && !isolates || gold.scene.regions.is_empty() {
            return None;
        }
        let document = Document::with_given_mentions(&gold.scene, self.lexicon);
        let mentions = gold.spans().iter().map(|&span| &document.mentions[document.position(span)]).collect();
        let mut variation = Variation { vocabulary: self, gold: gold.clone(), mentions, noise };
        if isolates {
            variation.unlink_mistakes(captions[0]);
        }
        if swaps && variation.noise.f32() < 0.25 {
            variation.swap_a_noun();
            return Some(variation.gold);
        }
        if swaps {
            variation.swap_a_category();
        }
        if widens {
            variation.rename_categories();
            variation.tell_people_apart();
            variation.box_more_things();
            variation.add_unmentioned_boxes();
        }
        Some(variation.gold)
    }

    fn text(&self, word: WordId) -> String {
        self.lexicon[word].text.to_string()
    }

    fn kind_of(&self, general: WordId, noise: &mut Rng) -> Option<WordId> {
        noise.choice(self.kinds.get(&general)?).copied()
    }

    fn wider_than(&self, word: WordId, noise: &mut Rng) -> Option<WordId> {
        let near = self.lexicon.hypernyms_of(&self.lexicon[word]);
        noise.choice(&near[..near.len().min(NEAR_HYPERNYMS)]).copied()
    }
}

struct Variation<'a> {
    vocabulary: &'a Vocabulary<'a>,
    gold: Gold,
    /// In gold's order.
    mentions: Vec<&'a ParsedMention>,
    noise: &'a mut Rng,
}

impl Variation<'_> {
    fn read(&self, name: &str) -> Option<CategoryName> {
        CategoryName::read(name, self.vocabulary.lexicon)
    }

    fn are_related(&self, a: &Noun, b: &Noun) -> bool {
        let is_kind_of = |a: &Noun, b: &Noun| self.vocabulary.lexicon.is_kind_of(a.whole, b.lemma);
        a.key == b.key || is_kind_of(a, b) || is_kind_of(b, a)
    }

    /// Whether no mention could be taken to mean a box of this category.
    fn is_unmentioned(&self, name: &str) -> bool {
        let Some(name) = self.read(name) else { return false };
        let may_mean = |mention: &&ParsedMention| {
            let categories = mention.noun.naming.all() | mention.container_naming.all();
            categories & name.listed != 0 || self.are_related(&mention.noun, &name.noun)
        };
        !self.mentions.iter().any(may_mean)
    }

    fn boxes_of(&self, category: &str) -> Vec<RegionIndex> {
        let regions = self.gold.scene.regions.iter().enumerate();
        regions
            .filter(|(_, region)| region.category.as_deref() == Some(category))
            .map(|(at, _)| RegionIndex(at))
            .collect()
    }

    /// Only the other captions showed that this writer's "dog" was the cat, so without them it takes no box.
    fn unlink_mistakes(&mut self, caption: usize) {
        let own = self.mentions.iter().enumerate().filter(|(_, mention)| mention.span.caption_index == caption);
        for (index, mention) in own.filter(|(_, mention)| mention.noun.naming.named != 0) {
            let Some(entity) = self.gold.entity_of[index] else { continue };
            let may_mean = mention.noun.naming.all() | mention.container_naming.all() | mention.modifier_naming.all();
            let is_mistaken = |&region: &RegionIndex| {
                let name = self.gold.scene.region(region).category.as_deref().and_then(|name| self.read(name));
                name.is_some_and(|name| name.listed != 0 && name.listed & may_mean == 0)
            };
            let is_whole = self.gold.subsets.iter().any(|&(_, whole)| whole == entity);
            if !is_whole && self.gold.entities[entity].links.keys().all(is_mistaken) {
                self.gold.entities[entity].links.clear();
            }
        }
    }

    /// Makes the boxes of one named category something else, so that the caption names what is not there.
    fn swap_a_category(&mut self) -> Option<()> {
        let named = self.mentions.iter().enumerate().filter_map(|(index, mention)| {
            let category = self.gold.scene.region(*self.gold.entity(index)?.links.keys().next()?).category.clone()?;
            let name = self.read(&category)?;
            // Writers seldom take a person for a thing.
            let weight = if mention.lexical_type == LexicalType::People { 1 } else { 3 };
            (mention.noun.naming.named & name.listed != 0).then(|| std::iter::repeat_n((category, name), weight))
        });
        let (category, name) = self.noise.choice(named.flatten().collect::<Vec<_>>())?;
        let Vocabulary { lexicon, akin, things, .. } = self.vocabulary;
        let listed = lexicon.listed_categories();
        for _ in 0..4 {
            let other = match self.noise.u8(..10) {
                0..5 => self
                    .noise
                    .choice(categories_in(akin[name.listed.ilog2() as usize]).collect::<Vec<_>>())
                    .map(|at| listed[at].clone()),
                5..7 => self.noise.choice(listed).cloned(),
                7 => self.noise.choice(things).map(|&thing| self.vocabulary.text(thing)),
                _ => self.sibling_of(name.noun.whole),
            };
            let Some(other) = other.filter(|other| self.is_unmentioned(other)) else { continue };
            for region in self.boxes_of(&category) {
                self.gold.scene.regions[region.0].category = Some(other.clone());
                self.gold.entities.iter_mut().for_each(|entity| _ = entity.links.remove(&region));
            }
            return Some(());
        }
        None
    }

    /// Has the captions call one boxed thing by a noun of something else, or by a word that no lexicon has.
    fn swap_a_noun(&mut self) -> Option<()> {
        let gold = &self.gold;
        let stands_alone = |&entity: &usize| {
            let own = &gold.entities[entity];
            let is_thing = own.lexical_type != Some(LexicalType::People) && !own.links.is_empty();
            is_thing && gold.subsets.iter().all(|&(part, whole)| part != entity && whole != entity)
        };
        let entity = self.noise.choice((0..gold.entities.len()).filter(stands_alone).collect::<Vec<_>>())?;
        let noun = match self.noise.bool() {
            true => self.vocabulary.text(*self.noise.choice(&self.vocabulary.things)?),
            false => std::iter::repeat_with(|| self.noise.lowercase()).take(8).collect(),
        };
        let name = self.read(&noun)?;
        let mut categories = gold.scene.regions.iter().filter_map(|region| self.read(region.category.as_deref()?));
        let may_mean =
            |own: CategoryName| name.noun.naming.all() & own.listed != 0 || self.are_related(&name.noun, &own.noun);
        let members = (0..self.mentions.len()).filter(|&index| gold.entity_of[index] == Some(entity));
        let mut nouns: Vec<_> = members.map(|index| self.mentions[index]).filter(|m| m.pronoun.is_none()).collect();
        let is_plain = |mention: &&ParsedMention| mention.container.is_none() && mention.modifier_naming.all() == 0;
        if categories.any(may_mean) || nouns.is_empty() || !nouns.iter().all(is_plain) {
            return None;
        }
        // From the last, so that the offsets of the others still hold.
        nouns.sort_by_key(|mention| std::cmp::Reverse(mention.span));
        for mention in nouns {
            let word = if mention.head.plural { format!("{noun}s") } else { noun.clone() };
            replace_word(&mut self.gold.scene, mention.head.span(mention.span.caption_index), &word);
        }
        self.gold.entities[entity] = GoldEntity::default();
        Some(())
    }

    /// Names people's boxes by their gender, as some detectors do.
    fn tell_people_apart(&mut self) {
        if self.noise.f32() > 0.3 {
            return;
        }
        for region in self.boxes_of("person") {
            let takes =
                |&index: &usize| self.gold.entity(index).is_some_and(|entity| entity.links.contains_key(&region));
            let mut genders = (0..self.mentions.len()).filter(takes).map(|index| self.mentions[index].gender);
            let name = match genders.find(|&gender| gender != Gender::Unknown) {
                Some(Gender::Male) => "man",
                Some(_) => "woman",
                None => ["man", "woman", "person"][self.noise.usize(..3)],
            };
            self.gold.scene.regions[region.0].category = Some(name.into());
        }
    }

    fn sibling_of(&mut self, word: WordId) -> Option<String> {
        let wider = self.vocabulary.wider_than(word, self.noise)?;
        Some(self.vocabulary.text(self.vocabulary.kind_of(wider, self.noise)?))
    }

    /// Gives some categories another name for the same thing.
    fn rename_categories(&mut self) {
        let mut categories: Vec<String> = self.gold.scene.regions.iter().filter_map(|r| r.category.clone()).collect();
        categories.sort_unstable();
        categories.dedup();
        for category in categories {
            let Some(name) = self.read(&category).filter(|name| name.listed.is_power_of_two()) else { continue };
            let is_person = self.vocabulary.lexicon[name.noun.lemma].lexical_type == LexicalType::People;
            let other = self.noise.choice(&self.vocabulary.names[name.listed.ilog2() as usize]);
            // A "woman" would be wrong for half of the people.
            if let Some(&other) = other.filter(|_| !is_person && self.noise.bool()) {
                for region in self.boxes_of(&category) {
                    self.gold.scene.regions[region.0].category = Some(self.vocabulary.text(other));
                }
            }
        }
    }

    /// Makes up boxes for things that gold's categories lack, named as another vocabulary might name them.
    fn box_more_things(&mut self) {
        let vocabulary = self.vocabulary;
        for index in 0..self.mentions.len() {
            let mention = self.mentions[index];
            let Some(entity) = self.gold.entity_of[index] else { continue };
            let is_thing = THINGS.contains(&vocabulary.lexicon[mention.noun.whole].supersense)
                || mention.noun.whole != WordId::UNKNOWN
                    && self.gold.entities[entity].lexical_type == Some(LexicalType::Scene);
            let is_boxed = !self.gold.entities[entity].links.is_empty();
            if !is_thing
                || is_boxed
                || mention.pronoun.is_some()
                || mention.noun.naming.named != 0
                || self.noise.f32() > 0.35
            {
                continue;
            }
            let own = mention.noun.whole;
            let word = match self.noise.u8(..10) {
                0..3 => vocabulary.wider_than(own, self.noise),
                3..5 => vocabulary.kind_of(own, self.noise),
                _ => None,
            };
            let name = vocabulary.text(word.unwrap_or(own));
            if self.read(&name).is_some_and(|name| name.listed == 0) && self.boxes_of(&name).is_empty() {
                for _ in 0..if mention.plural { self.noise.usize(2..5) } else { 1 } {
                    let region = self.add_box(&name);
                    self.gold.entities[entity].links.insert(region, None);
                }
            }
        }
        self.gold.close_subsets();
    }

    /// Of random things, and of things akin to a mentioned one.
    fn add_unmentioned_boxes(&mut self) {
        for _ in 0..self.noise.usize(..4) {
            let name = match self.noise.choice(&self.mentions).filter(|_| self.noise.bool()) {
                Some(mention) => self.sibling_of(mention.noun.whole),
                None => self.noise.choice(&self.vocabulary.things).map(|&thing| self.vocabulary.text(thing)),
            };
            if let Some(name) = name.filter(|name| self.is_unmentioned(name)) {
                self.add_box(&name);
            }
        }
    }

    fn add_box(&mut self, category: &str) -> RegionIndex {
        let scene = &mut self.gold.scene;
        let frame = [scene.image_width.unwrap_or(640), scene.image_height.unwrap_or(480)].map(f64::from);
        let scale = 0.05 + 0.6 * self.noise.f64().powi(2);
        let [width, height] = frame.map(|side| side * scale * (0.5 + self.noise.f64()));
        let corner = [self.noise.f64() * (frame[0] - width), self.noise.f64() * (frame[1] - height)];
        scene.regions.push(Region::new([corner[0], corner[1], width, height], Some(category)));
        RegionIndex(scene.regions.len() - 1)
    }
}

/// Puts an ASCII word in the place of one token, and moves the mentions' offsets to match.
fn replace_word(scene: &mut Scene, old: Span, word: &str) {
    let text = &mut scene.captions[old.caption_index].text;
    *text = text.chars().take(old.char_start).chain(word.chars()).chain(text.chars().skip(old.char_end)).collect();
    for span in scene.mentions.iter_mut().flatten().filter(|span| span.caption_index == old.caption_index) {
        for offset in [&mut span.char_start, &mut span.char_end].into_iter().filter(|offset| **offset >= old.char_end) {
            *offset = *offset - old.char_end + old.char_start + word.len();
        }
    }
}
