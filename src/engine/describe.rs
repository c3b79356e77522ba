//! The last step of a scene: what its captions say, and how far anything backs them.
//!
//! It reads only the scene and its annotation, so what it adds follows corrections.

use std::borrow::Cow;
use std::sync::Arc;

use super::Pipeline;
use crate::error::{InFile, Result};
use crate::features::{Boxed, CategoryList, Claims};
use crate::inference::{expected_category, facts_of, rounded};
use crate::model::{Instructions, Model, NativeParser, NativeSupport, NativeWeights};
use crate::scene::{Annotation, Scene};
use crate::text::{Document, Lexicon};

#[derive(Clone)]
pub(crate) struct Describer {
    parser: Option<(Arc<NativeParser>, Reader)>,
    support: Option<Arc<NativeSupport>>,
    /// For the support network and the categories.
    category_reader: Reader,
    categories: Arc<CategoryList>,
    least_score: f64,
}

/// A model's word table, and whether it is that of the engine's documents.
#[derive(Clone)]
struct Reader {
    model: Arc<Model>,
    is_engines: bool,
}

impl Reader {
    /// The engine's model if it `has` a network, and else the built-in one.
    fn of(model: &Arc<Model>, has: bool) -> Result<Self> {
        Ok(Self { model: if has { model.clone() } else { Model::built_in()? }, is_engines: has })
    }

    fn lexicon(&self) -> &Lexicon {
        &self.model.lexicon
    }

    fn weights(&self) -> NativeWeights<'_> {
        NativeWeights { weights: &self.model.weights, instructions: Instructions::best() }
    }

    /// The same mentions in its own words.
    fn read<'a>(&self, scene: &Scene, document: &'a Document) -> Cow<'a, Document> {
        if self.is_engines {
            return Cow::Borrowed(document);
        }
        Cow::Owned(Document::with_mentions(scene, document.mentions.iter().map(|mention| mention.span), self.lexicon()))
    }
}

impl Describer {
    pub fn new(pipeline: &Pipeline, model: &Arc<Model>) -> Result<Self> {
        let parser = || {
            let reader = Reader::of(model, model.parser.is_some())?;
            let header = reader.model.parser.as_ref().ok_or("it has no parser").in_file(&reader.model.name)?;
            let network = NativeParser::new(&reader.weights(), header, reader.lexicon()).in_file(&reader.model.name)?;
            Result::Ok((Arc::new(network), reader))
        };
        // Categories alone can be read in any model's words.
        let reader = Reader::of(model, model.weights.has_network("support") || !pipeline.support)?;
        let support =
            || NativeSupport::new(&reader.weights(), reader.lexicon()).in_file(&reader.model.name).map(Arc::new);
        let names = pipeline.category_list();
        Ok(Self {
            parser: pipeline.facts.then(parser).transpose()?,
            support: pipeline.support.then(support).transpose()?,
            categories: Arc::new(CategoryList::new(names.as_deref(), reader.lexicon())),
            category_reader: reader,
            least_score: pipeline.least_score(),
        })
    }

    /// A list that the user gave in the pipeline stands.
    pub fn with_input_categories(&self, names: Option<&[String]>) -> Self {
        match names.filter(|_| !self.categories.is_given) {
            Some(names) => {
                let categories = Arc::new(CategoryList::new(Some(names), self.category_reader.lexicon()));
                Self { categories, ..self.clone() }
            }
            None => self.clone(),
        }
    }

    pub fn with_least_score(&self, least_score: f64) -> Self {
        Self { least_score, ..self.clone() }
    }

    /// Fills in the facts, each entity's expected category and each mention's support.
    pub fn describe(&self, scene: &Scene, document: &Document, annotation: &mut Annotation) {
        if let Some((network, reader)) = &self.parser {
            let document = reader.read(scene, document);
            let graph = network.parse(&document, reader.lexicon());
            annotation.facts = facts_of(scene, &document, &graph, annotation, reader.lexicon());
        }
        let lexicon = self.category_reader.lexicon();
        let document = self.category_reader.read(scene, document);
        let boxed = Boxed::new(scene, self.least_score, &self.categories, lexicon);
        let expected = boxed.expected_by_each(&document, annotation, lexicon);
        for index in 0..annotation.entities.len() {
            let own = annotation.mentions.iter().zip(&expected).filter(|(own, _)| own.entity_index == Some(index));
            annotation.entities[index].expected_category = expected_category(own.filter_map(|(_, named)| *named));
        }
        if let Some(network) = &self.support {
            let claims = Claims::new(&document, annotation, &boxed, &expected, lexicon);
            for (claim, support) in claims.claims.iter().zip(network.judge(&claims, lexicon)) {
                annotation.mentions[claim.mention].support = Some(rounded(support));
            }
        }
    }
}
