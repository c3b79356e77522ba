//! The standard coreference measures. A chain is a set of mentions' keys.

use std::collections::BTreeSet;

use crate::grid::Grid;

pub(super) type Chain = BTreeSet<usize>;

fn shared(a: &Chain, b: &Chain) -> f64 {
    a.intersection(b).count() as f64
}

/// B³ recall (Bagga and Baldwin, 1998); with the sides swapped, precision.
pub(super) fn b_cubed(key: &[Chain], response: &[Chain]) -> f64 {
    let credit = key
        .iter()
        .map(|chain| response.iter().map(|other| shared(chain, other).powi(2)).sum::<f64>() / chain.len() as f64);
    super::ratio(credit.sum(), key.iter().map(Chain::len).sum::<usize>() as f64)
}

/// MUC (Vilain et al., 1995): the links that both sides have, then the key's, then the response's.
pub(super) fn muc(key: &[Chain], response: &[Chain]) -> [f64; 3] {
    let both = key.iter().flat_map(|chain| response.iter().map(|other| (shared(chain, other) - 1.0).max(0.0)));
    let links = |chains: &[Chain]| chains.iter().map(|chain| chain.len() as f64 - 1.0).sum();
    [both.sum(), links(key), links(response)]
}

/// CEAF-e (Luo, 2005): the best pairing's similarity, then each side's number of chains.
pub(super) fn ceaf_e(key: &[Chain], response: &[Chain]) -> [f64; 3] {
    const SCALE: f64 = 1e12;
    let side = key.len().max(response.len());
    let similarity = Grid::from_fn(side, side, |k, r| {
        key.get(k)
            .zip(response.get(r))
            .map_or(0, |(a, b)| (SCALE * 2.0 * shared(a, b) / (a.len() + b.len()) as f64).round() as i64)
    });
    let best = pathfinding::matrix::Matrix::square_from_vec(similarity.cells().to_vec())
        .map_or(0, |weights| pathfinding::kuhn_munkres::kuhn_munkres(&weights).0);
    [best as f64 / SCALE, key.len() as f64, response.len() as f64]
}

/// BLANC (Luo et al., 2014): for pairs in one chain and then pairs in two, the counts as in [`muc`].
pub(super) fn blanc(key: &[Chain], response: &[Chain]) -> [[f64; 3]; 2] {
    let pairs = |count: f64| count * (count - 1.0) / 2.0;
    let within = |chains: &[Chain], among: &Chain| chains.iter().map(|chain| pairs(shared(chain, among))).sum::<f64>();
    let [in_key, in_response]: [Chain; 2] = [key, response].map(|chains| chains.iter().flatten().copied().collect());
    let common = &in_key & &in_response;
    let joined =
        [key.iter().map(|chain| within(response, chain)).sum(), within(key, &in_key), within(response, &in_response)];
    let apart_in_both = pairs(common.len() as f64) - within(key, &common) - within(response, &common) + joined[0];
    [joined, [apart_in_both, pairs(in_key.len() as f64) - joined[1], pairs(in_response.len() as f64) - joined[2]]]
}
