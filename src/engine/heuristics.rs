//! The scorers that are rules and not classifiers, most of them the thesis's.

use crate::features::Features;
use crate::grid::Grid;
use crate::inference::{Affinity, Inference, Pronouns, Scores};
use crate::scene::Label;
use crate::text::{Lexicon, antecedent};

pub(super) fn apply(features: &Features, scores: &mut Scores, settings: &Inference, lexicon: &Lexicon) {
    let document = &features.document;
    // Training has too few of these for the scorer to learn them. A box outweighs the words, which may mean "hidden".
    for (mention, _) in document.mentions.iter().enumerate().filter(|(_, own)| own.said_to_be_absent) {
        if scores.affinity.row(mention).iter().all(|&affinity| affinity < 0.5) {
            scores.visual[mention] = 0.0;
        }
    }
    if matches!(settings.affinity, Affinity::Heuristic | Affinity::Average) {
        let shared = shared_categories(features);
        let trust = if settings.affinity == Affinity::Average { 0.5 } else { 1.0 };
        let blend = |m, r| trust * f32::from(shared[(m, r)]) + (1.0 - trust) * scores.affinity[(m, r)];
        scores.affinity = Grid::from_fn(shared.rows(), shared.columns(), blend);
    }
    let by_rule = |&mention: &usize| settings.pronouns == Pronouns::Rules && document.mentions[mention].is_anaphor();
    for pronoun in (0..scores.mentions()).filter(by_rule) {
        // A pronoun stands to every other mention as its antecedent does.
        let antecedent = antecedent(document, pronoun, lexicon);
        for other in (0..scores.mentions()).filter(|&other| other != pronoun) {
            let labels = match antecedent {
                Some(antecedent) if antecedent == other => [0.0, 0.0, 0.0, 1.0],
                Some(antecedent) => scores.relation[(antecedent, other)],
                None => [1.0, 0.0, 0.0, 0.0],
            };
            (scores.relation[(pronoun, other)], scores.relation[(other, pronoun)]) =
                (labels, Label::reverse_scores(labels));
        }
    }
}

/// By mention and region: whether the lexicon gives the mention the box's category.
pub(super) fn shared_categories(Features { document, layout, .. }: &Features) -> Grid<bool> {
    Grid::from_fn(document.mentions.len(), layout.len(), |mention, region| {
        let mention = &document.mentions[mention];
        layout.shapes[region].category.map(|at| &layout.categories[at].name).is_some_and(|category| {
            let categories = mention.noun.naming.all() | mention.container_naming.named;
            categories & category.listed != 0 || category.listed == 0 && category.noun.key == mention.noun.key
        })
    })
}
