//! How far two sets of coreference labels agree (thesis section 3.2.3).
//!
//! An item is a mention that both sets have, and its label is the set of such mentions in its chain.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::scene::{Gold, Span};

type Chain = BTreeSet<Span>;

#[derive(Serialize)]
pub(crate) struct Agreement {
    images: usize,
    mentions: usize,
    /// Cohen's κ and Krippendorff's α, with the MASI distance and then with a distance of 0 or 1.
    kappa: f64,
    alpha: f64,
    kappa_binary: f64,
    alpha_binary: f64,
}

/// One less Passonneau's (2006) MASI distance. A nonvisual mention's chain is empty.
fn masi_similarity(a: &Chain, b: &Chain) -> f64 {
    let shared = a.intersection(b).count();
    let monotonicity = if a == b {
        return 1.0;
    } else if shared == a.len().min(b.len()) {
        2.0 / 3.0
    } else {
        1.0 / 3.0
    };
    monotonicity * shared as f64 / (a.len() + b.len() - shared) as f64
}

fn labels(pair: [&Gold; 2]) -> [Vec<Chain>; 2] {
    let entities = pair.map(|gold| {
        let labelled = (0..gold.spans().len()).filter(|&mention| !gold.unlabelled[mention]);
        labelled.map(|mention| (gold.spans()[mention], gold.entity_of[mention])).collect::<BTreeMap<_, _>>()
    });
    let common: Vec<Span> = entities[0].keys().filter(|span| entities[1].contains_key(span)).copied().collect();
    entities.each_ref().map(|entity| {
        let chain = |own: &Span| {
            common.iter().filter(|other| entity[own].is_some() && entity[own] == entity[other]).copied().collect()
        };
        common.iter().map(chain).collect()
    })
}

fn kappa_and_alpha(images: &[[Vec<Chain>; 2]], similarity: fn(&Chain, &Chain) -> f64) -> [f64; 2] {
    // The summed similarity of all pairs of two sides' labels. Across images only empty chains are alike.
    let between = |a: usize, b: usize| {
        let empty = |side: usize| images.iter().flat_map(|image| &image[side]).filter(|chain| chain.is_empty()).count();
        let pairs = images
            .iter()
            .flat_map(|image| image[a].iter().flat_map(move |own| image[b].iter().map(move |other| (own, other))));
        pairs.filter(|(own, _)| !own.is_empty()).map(|(own, other)| similarity(own, other)).sum::<f64>()
            + (empty(a) * empty(b)) as f64
    };
    let items = images.iter().flat_map(|[first, second]| first.iter().zip(second));
    let count = items.clone().count() as f64;
    let observed = 1.0 - items.map(|(first, second)| similarity(first, second)).sum::<f64>() / count;
    let across = between(0, 1);
    let pooled =
        (4.0 * count * count - between(0, 0) - between(1, 1) - 2.0 * across) / (2.0 * count * (2.0 * count - 1.0));
    [1.0 - across / (count * count), pooled].map(|expected| 1.0 - super::ratio(observed, expected))
}

impl Agreement {
    /// `None` if they have no mention in common.
    pub(super) fn of(pairs: &[[&Gold; 2]]) -> Option<Self> {
        let images: Vec<_> = pairs.iter().copied().map(labels).collect();
        let mentions = Some(images.iter().map(|[own, _]| own.len()).sum()).filter(|&count| count > 0)?;
        let [kappa, alpha] = kappa_and_alpha(&images, masi_similarity);
        let [kappa_binary, alpha_binary] = kappa_and_alpha(&images, |a, b| f64::from(a == b));
        Some(Self { images: images.len(), mentions, kappa, alpha, kappa_binary, alpha_binary })
    }
}

impl std::fmt::Display for Agreement {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        writeln!(out, "{} mentions that both sets have, in {} images", self.mentions, self.images)?;
        writeln!(out, "MASI    κ {:.3}  α {:.3}", self.kappa, self.alpha)?;
        writeln!(out, "binary  κ {:.3}  α {:.3}", self.kappa_binary, self.alpha_binary)
    }
}
