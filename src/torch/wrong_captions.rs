//! Captions that name something which their picture lacks, to train the support network on.

use fastrand::Rng;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use crate::engine::Engine;
use crate::error::Result;
use crate::scene::{Scene, Span, slice_chars};
use crate::text::{CategoryName, CategorySet, Document, Lexicon, Naming, Noun, categories_in};

/// So many nouns are drawn, and the most alike is swapped in.
const DRAWS: [usize; 3] = [3, 15, 60];
const CATEGORY_DRAWS: [usize; 3] = [2, 8, 30];

pub(super) struct WrongCaption {
    /// Which of its scene's captions it stands in for.
    pub caption: usize,
    pub text: String,
    pub true_text: String,
}

impl WrongCaption {
    /// A row whose first caption is wrong has the true one as `true_caption`.
    pub fn of_row(scene: &Scene) -> Option<Self> {
        #[derive(Deserialize)]
        struct Extra {
            true_caption: String,
        }
        let Extra { true_caption } = serde_json::from_str(scene.extra.as_deref()?).ok()?;
        Some(Self { caption: 0, text: scene.captions.first()?.text.clone(), true_text: true_caption })
    }
}

/// One use of a noun in the corpus.
#[derive(Clone, Copy)]
struct Use {
    scene: usize,
    span: Span,
    noun: Noun,
    plural: bool,
}

/// Swaps a caption's noun for one from another scene. Nouns are drawn as often as they are used, so that the word
/// alone tells little.
pub(super) struct Swapper<'a> {
    scenes: &'a [&'a Scene],
    uses: Vec<Use>,
    /// Per scene: its stretch of `uses`, and the categories of its boxes.
    of_scene: Vec<(std::ops::Range<usize>, CategorySet)>,
    /// Per scene: each word that names the category of one of its boxes, though it may be no mention's head.
    category_words: Vec<Vec<Use>>,
    /// For each category: its uses there.
    by_category: Vec<Vec<Use>>,
    /// By a noun's key: the scenes that use it.
    scenes_with: FxHashMap<u32, Vec<usize>>,
    lexicon: &'a Lexicon,
}

impl<'a> Swapper<'a> {
    pub fn new(scenes: &'a [&'a Scene], engine: &'a Engine) -> Result<Self> {
        let lexicon = &engine.model.lexicon;
        let mut swapper = Self {
            scenes,
            uses: Vec::new(),
            of_scene: Vec::new(),
            category_words: Vec::new(),
            by_category: vec![Vec::new(); lexicon.listed_categories().len()],
            scenes_with: FxHashMap::default(),
            lexicon,
        };
        for (index, &scene) in scenes.iter().enumerate() {
            let (_, document) = engine.chunk(vec![Ok((scene.clone(), ()))], &mut 0).remove(0)?;
            let first = swapper.uses.len();
            for mention in document.mentions.iter().filter(|mention| mention.pronoun.is_none()) {
                let words = &document.tokens.all[mention.tokens.clone()];
                let opening = words.iter().rev().nth(mention.noun.is_compound.into()).unwrap_or(&mention.head);
                let span = Span { char_start: opening.char_start, ..mention.span };
                swapper.uses.push(Use { scene: index, span, noun: mention.noun, plural: mention.head.plural });
                swapper.scenes_with.entry(mention.noun.key).or_default().push(index);
            }
            let categories =
                scene.regions.iter().filter_map(|region| CategoryName::read(region.category.as_ref()?, lexicon));
            let boxed = categories.fold(0, |all, own| all | own.listed);
            swapper.of_scene.push((first..swapper.uses.len(), boxed));
            swapper.note_category_words(index, &document, boxed);
        }
        swapper.by_category.retain(|uses| !uses.is_empty());
        Ok(swapper)
    }

    fn note_category_words(&mut self, scene: usize, document: &Document, boxed: CategorySet) {
        let lexicon = self.lexicon;
        let modifiers = document.mentions.iter().flat_map(|mention| {
            document.modifiers(mention, lexicon).map(|word| Use {
                scene,
                span: word.span(mention.span.caption_index),
                noun: Noun::new(None, word.word, word.lemma_key, lexicon),
                plural: word.plural,
            })
        });
        let all = self.uses_in(scene).iter().copied().chain(modifiers);
        let words: Vec<Use> = all.filter(|own| own.noun.naming.named & boxed != 0).collect();
        for own in &words {
            categories_in(own.noun.naming.named & boxed).for_each(|category| self.by_category[category].push(*own));
        }
        self.category_words.push(words);
    }

    fn uses_in(&self, scene: usize) -> &[Use] {
        &self.uses[self.of_scene[scene].0.clone()]
    }

    pub fn wrong_caption(&self, scene: usize, noise: &mut Rng) -> Option<WrongCaption> {
        // With one caption, only boxes can show a thing to be absent.
        let swaps_category = noise.f32() < if self.scenes[scene].captions.len() == 1 { 0.7 } else { 0.2 };
        let adds = !swaps_category && noise.f32() < 0.35;
        let old = noise.choice(if swaps_category { &self.category_words[scene] } else { self.uses_in(scene) })?;
        let true_text = self.scenes[scene].captions[old.span.caption_index].text.clone();
        let new = if adds {
            self.at_home_beside(old, noise)?
        } else if swaps_category {
            let draws = 0..noise.choice(CATEGORY_DRAWS)?;
            self.most_alike(
                old,
                draws.filter_map(|_| noise.choice(&self.by_category).and_then(|uses| noise.choice(uses))),
            )?
        } else {
            self.most_alike(old, (0..noise.choice(DRAWS)?).filter_map(|_| noise.choice(&self.uses)))?
        };
        let word = self.scenes[new.scene].phrase(new.span);
        let after = slice_chars(&true_text, old.span.char_end, true_text.chars().count());
        let text = match adds {
            true => {
                let article = if new.plural { "" } else { "a " };
                format!("{} and {article}{word}{after}", slice_chars(&true_text, 0, old.span.char_end))
            }
            false => format!("{}{word}{after}", slice_chars(&true_text, 0, old.span.char_start)),
        };
        Some(WrongCaption { caption: old.span.caption_index, text, true_text })
    }

    fn most_alike<'u>(&self, old: &Use, drawn: impl Iterator<Item = &'u Use>) -> Option<&'u Use> {
        let fitting = drawn.filter(|new| new.plural == old.plural && self.is_absent(new, old.scene));
        let similarity = |new: &Use| self.lexicon.similarity(new.noun.whole, old.noun.whole);
        fitting.max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
    }

    /// A noun of another scene that has this one.
    fn at_home_beside(&self, old: &Use, noise: &mut Rng) -> Option<&Use> {
        let others = &self.scenes_with[&old.noun.key];
        let mut draw = || noise.choice(others).and_then(|&other| noise.choice(self.uses_in(other)));
        (0..20).filter_map(|_| draw()).find(|new| self.is_absent(new, old.scene))
    }

    /// As far as the scene's boxes and captions tell. "A man" and "a woman" are both people, and yet differ.
    fn is_absent(&self, new: &Use, scene: usize) -> bool {
        let is_meant = |own: &Use| {
            let is_kind_of = |a: &Noun, b: &Noun| self.lexicon.is_kind_of(a.whole, b.whole);
            own.noun.key == new.noun.key || is_kind_of(&own.noun, &new.noun) || is_kind_of(&new.noun, &own.noun)
        };
        let person = self.lexicon.listed_category("person").unwrap_or(0);
        let Naming { named, loose } = new.noun.naming;
        // "A truck" is not a car, though some call it one. "A vehicle" is.
        let categories = if named == 0 { loose } else { named };
        categories & !person & self.of_scene[scene].1 == 0 && !self.uses_in(scene).iter().any(is_meant)
    }
}
