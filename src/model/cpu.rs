//! A model's networks on the native back end, ready for any number of threads.

use std::sync::Arc;

use super::backend::Backend;
use super::native::{Lender, Native, NativeWeights};
use super::network::Network;
use super::outputs::sigmoid;
use super::parser::{Parser, ParserHeader, Prepositions};
use super::tagger::Tagger;
use super::{Model, Scorer, Scoring, SupportNetwork, mean_scores, runs};
use crate::error::Result;
use crate::features::{Claims, Features};
use crate::inference::Scores;
use crate::scene::Span;
use crate::text::{Convention, Document, Graph, Lexicon, Tokens};

/// Few enough that a layer's rows are still in the cache when the next one reads them.
const TOKENS_AT_ONCE: usize = 128;
const CELLS_AT_ONCE: usize = 1536;

pub(crate) struct NativeTagger {
    tagger: Tagger<Native>,
    backends: Lender,
}

impl NativeTagger {
    pub fn new(weights: &NativeWeights, model: &Model) -> Result<Self, String> {
        let tagger = Tagger::new(weights, &model.architecture, &model.lexicon)?;
        Ok(Self { tagger, backends: Lender::new(weights.instructions) })
    }

    /// Each scene's mentions, in reading order.
    pub fn chunk(
        &self,
        scenes: &[&Tokens],
        convention: Convention,
        lexicon: &Lexicon,
        flops: &mut u64,
    ) -> Vec<Vec<Span>> {
        let runs = runs(scenes, TOKENS_AT_ONCE, |tokens| tokens.all.len());
        self.backends
            .lend(flops, |backend| runs.flat_map(|run| self.tagger.chunk(backend, run, convention, lexicon)).collect())
    }
}

pub(crate) struct NativeScorer {
    model: Arc<Model>,
    members: Vec<Network<Native>>,
    backends: Lender,
}

impl NativeScorer {
    pub fn new(
        weights: &NativeWeights,
        model: Arc<Model>,
        convention: Convention,
        scoring: Scoring,
    ) -> Result<Self, String> {
        let Model { architecture, lexicon, .. } = &*model;
        let member = |member| Network::new(weights, member, architecture, scoring, lexicon);
        let members = architecture.members_for(convention, scoring).map(member).collect::<Result<_, _>>()?;
        Ok(Self { model, members, backends: Lender::new(weights.instructions) })
    }
}

impl Scorer for NativeScorer {
    fn score(&self, scenes: Vec<Features>, flops: &mut u64) -> Result<Vec<(Features, Scores)>> {
        let scores = self.backends.lend(flops, |backend| {
            mean_scores(&scenes.iter().collect::<Vec<_>>(), CELLS_AT_ONCE, &self.members, |member, run| {
                member.score(backend, run, &self.model.lexicon)
            })
        });
        Ok(scenes.into_iter().zip(scores).collect())
    }
}

pub(crate) struct NativeParser {
    parser: Parser<Native>,
    header: ParserHeader,
    prepositions: Prepositions,
    backends: Lender,
}

impl NativeParser {
    pub fn new(weights: &NativeWeights, header: &ParserHeader, lexicon: &Lexicon) -> Result<Self, String> {
        let parser = Parser::new(weights, &header.shape, lexicon)?;
        let prepositions = Prepositions::new(&header.prepositions, lexicon);
        Ok(Self { parser, header: header.clone(), prepositions, backends: Lender::new(weights.instructions) })
    }

    pub fn parse(&self, document: &Document, lexicon: &Lexicon) -> Graph<'_> {
        self.backends
            .lend(&mut 0, |backend| self.parser.parse(backend, document, &self.header, &self.prepositions, lexicon))
    }
}

pub(crate) struct NativeSupport {
    network: SupportNetwork<Native>,
    backends: Lender,
}

impl NativeSupport {
    pub fn new(weights: &NativeWeights, lexicon: &Lexicon) -> Result<Self, String> {
        Ok(Self { network: SupportNetwork::new(weights, lexicon)?, backends: Lender::new(weights.instructions) })
    }

    /// Each claim's probability.
    pub fn judge(&self, claims: &Claims, lexicon: &Lexicon) -> impl Iterator<Item = f32> + use<> {
        let logits = |backend: &Native| backend.read::<1>(&self.network.forward(backend, &[claims], lexicon, None));
        self.backends.lend(&mut 0, logits).into_iter().map(|[logit]| sigmoid(logit))
    }
}
