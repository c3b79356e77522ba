//! The scorers that are rules and not classifiers, most of them the thesis's.

use crate::features::Features;
use crate::grid::Grid;
use crate::inference::{Affinity, Inference, Pronouns, Scores};
use crate::scene::Label;
use crate::text::{Lexicon, antecedent};

pub(super) fn apply(features: &Features, scores: &mut Scores, settings: &Inference, lexicon: &Lexicon) {
    let document = &features.document;
    if matches!(settings.affinity, Affinity::Heuristic | Affinity::Average) {
        let shared = shared_categories(features);
        let trust = if settings.affinity == Affinity::Average { 0.5 } else { 1.0 };
        let blend = |m, r| trust * f32::from(shared[(m, r)]) + (1.0 - trust) * scores.affinity[(m, r)];
        scores.affinity = Grid::from_fn(shared.rows(), shared.columns(), blend);
    }
    if settings.is_shipped() {
        tell_namesakes_apart(features, scores);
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

/// A dog and a hot dog look alike to the scorer. Where a scene has both, a mention takes the one that it names.
fn tell_namesakes_apart(Features { document, layout, .. }: &Features, scores: &mut Scores) {
    for (index, mention) in document.mentions.iter().enumerate() {
        let namesakes = || layout.categories.iter().filter(|category| category.noun_key == mention.head.lemma_key);
        let Some(named) = namesakes().find(|category| category.listed & mention.head_naming.named != 0) else {
            continue;
        };
        let affinity = scores.affinity.row_mut(index);
        let others = namesakes()
            .filter(|category| category.listed & mention.head_naming.all() == 0)
            .flat_map(|category| &category.regions);
        let misplaced = others.map(|&region| std::mem::take(&mut affinity[region])).fold(0.0, f32::max);
        if let Some(&best) = named.regions.iter().max_by(|&&a, &&b| affinity[a].total_cmp(&affinity[b])) {
            affinity[best] = affinity[best].max(misplaced);
        }
    }
}

/// By mention and region: whether the lexicon gives the mention the box's category.
pub(super) fn shared_categories(Features { document, layout, .. }: &Features) -> Grid<bool> {
    Grid::from_fn(document.mentions.len(), layout.len(), |mention, region| {
        let mention = &document.mentions[mention];
        layout.shapes[region].category.map(|at| &layout.categories[at]).is_some_and(|category| {
            let categories = mention.head_naming.all() | mention.container_naming.named;
            categories & category.listed != 0 || category.listed == 0 && category.noun_key == mention.head.lemma_key
        })
    })
}
