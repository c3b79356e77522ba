//! The parser's logits as a [`Graph`].

use super::{
    DIRECTIONS, Outline, PREDICATE_LOGITS, Parser, ParserHeader, Prepositions, ROLES, VERB_SOURCES, head_starts,
};
use crate::grid::argmax;
use crate::model::backend::Backend;
use crate::model::outputs::sigmoid;
use crate::text::{Document, Edge, Graph, Lexicon, Role, Trait, VerbSource};

/// A class whose logit is this far below the best has no share to speak of, and `exp` is the dearest step here.
const NEGLIGIBLE: f32 = -7.0;

/// Logits, and what turns one into its probability.
struct Choice<'a> {
    logits: &'a [f32],
    best: usize,
    total: f32,
}

impl<'a> Choice<'a> {
    fn new(logits: &'a [f32]) -> Self {
        let best = argmax(logits);
        let gaps = logits.iter().map(|logit| logit - logits[best]);
        Self { logits, best, total: gaps.filter(|&gap| gap > NEGLIGIBLE).map(f32::exp).sum() }
    }

    fn probability(&self, class: usize) -> f32 {
        (self.logits[class] - self.logits[self.best]).exp() / self.total
    }
}

/// The likeliest verb and preposition that go together, and their probability. The first preposition is none.
fn best_predicate(logits: &[f32], prepositions: usize) -> (VerbSource, usize, f32) {
    let verbs = Choice::new(&logits[..VERB_SOURCES]);
    let choice = Choice::new(&logits[VERB_SOURCES..][..prepositions]);
    let best_word = match choice.best {
        0 if prepositions > 1 => 1 + argmax(&choice.logits[1..]),
        best => best,
    };
    let partners = [
        (VerbSource::None, best_word),
        (VerbSource::Written, choice.best),
        (VerbSource::Have, 0),
        (VerbSource::Wear, 0),
    ];
    let shares = partners.map(|(verb, preposition)| verbs.probability(verb as usize) * choice.probability(preposition));
    let best = argmax(&shares);
    (partners[best].0, partners[best].1, shares[best])
}

impl<B: Backend> Parser<B> {
    pub fn parse<'a>(
        &self,
        backend: &B,
        document: &Document,
        header: &'a ParserHeader,
        prepositions: &Prepositions,
        lexicon: &Lexicon,
    ) -> Graph<'a> {
        let (words, role_logits) = self.read_words(backend, &[document], lexicon, None);
        let role_logits = backend.read::<ROLES>(&role_logits);
        let roles: Vec<Role> = role_logits.iter().map(|logits| Role::ALL[argmax(logits)]).collect();
        let outline = Outline::new(&roles, document.tokens.sentences.iter().map(|sentence| sentence.tokens.clone()));
        let answers = self.answer(backend, &words, &outline, None);
        let token_of = |noun: u32| outline.nouns[noun as usize] as usize;
        let role_confidence = |token: usize| Choice::new(&role_logits[token]).total.recip();

        let ways = outline.trait_words.iter().zip(&outline.trait_nouns).zip(backend.read::<1>(&answers.traits));
        let traits = ways.filter(|(_, [logit])| *logit > 0.0).map(|((&word, &noun), [logit])| Trait {
            word: word as usize,
            noun: token_of(noun),
            confidence: role_confidence(word as usize) * sigmoid(logit),
        });

        let directions = backend.read::<DIRECTIONS>(&answers.directions);
        let related: Vec<u32> = (0..).zip(&directions).filter(|(_, own)| argmax(*own) > 0).map(|(at, _)| at).collect();
        let written = prepositions.written_in(&document.tokens.all, lexicon);
        let starts = related.iter().map(|&pair| {
            let later = token_of(outline.later[pair as usize]);
            head_starts(&written, &roles, document.tokens.sentence_of(later).tokens.clone(), later)
        });
        let predicates = self.predicates(backend, &answers, &related, &starts.collect::<Vec<_>>());
        let predicates = backend.read::<PREDICATE_LOGITS>(&predicates);
        let edge = |(&pair, logits): (&u32, &[f32; PREDICATE_LOGITS])| {
            let directions = Choice::new(&directions[pair as usize]);
            let (verb, preposition, of_predicate) = best_predicate(logits, header.prepositions.len());
            let earlier = token_of(outline.earlier[pair as usize]);
            let later = token_of(outline.later[pair as usize]);
            let (subject, object) = if directions.best == 1 { (earlier, later) } else { (later, earlier) };
            // Most doubt about a predicate is between two that both hold, as "with" and "have" do.
            let confidence = directions.total.recip() * of_predicate.sqrt();
            Edge { subject, object, verb, preposition: &header.prepositions[preposition], confidence }
        };
        Graph { traits: traits.collect(), edges: related.iter().zip(&predicates).map(edge).collect(), roles }
    }
}
