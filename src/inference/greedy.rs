//! Answers that are consistent but not proved best: the poster's chains, and the fallback for a spent budget.

use super::relations::Gains;
use super::{Label, Scores};
use crate::grid::{Grid, argmax, cells};

/// The poster's chain inference, as each mention's chain number.
pub(super) fn poster_chains(scores: &Scores, threshold: f32) -> Vec<usize> {
    let coreference = |i: usize, j: usize| scores.relation[(i, j)][Label::Coreference as usize];
    let best = |candidates: Vec<f32>| Some(argmax(&candidates)).filter(|&at| candidates.get(at) > Some(&threshold));
    let mut chain_of = vec![None; scores.mentions()];
    let mut chains: Vec<Vec<usize>> = Vec::new();
    for mention in 0..scores.mentions() {
        if chain_of[mention].is_some() {
            continue;
        }
        let mean = |chain: &Vec<usize>| {
            chain.iter().map(|&other| coreference(mention, other)).sum::<f32>() / chain.len() as f32
        };
        let chain = best(chains.iter().map(mean).collect()).unwrap_or_else(|| {
            let free = |other: usize| {
                if other > mention && chain_of[other].is_none() { coreference(mention, other) } else { -1.0 }
            };
            chains.push(best((0..scores.mentions()).map(free).collect()).into_iter().collect());
            chains.len() - 1
        });
        chains[chain].push(mention);
        chains[chain].iter().for_each(|&member| chain_of[member] = Some(chain));
    }
    chain_of.into_iter().flatten().collect()
}

/// Joins each mention to the chain that gains most, then adds the subsets that gain with all they imply.
pub(super) fn preorder(gains: &Gains) -> Grid<bool> {
    let advantage =
        |i: usize, j: usize, label: Label| gains[(i, j)][label as usize] - gains[(i, j)][Label::Null as usize];
    let mut chain_of = Vec::<usize>::new();
    let mut chains = 0;
    for mention in 0..gains.rows() {
        // The last place stands for a chain of its own.
        let mut pull = vec![0.0; chains + 1];
        chain_of
            .iter()
            .enumerate()
            .for_each(|(other, &chain)| pull[chain] += advantage(mention, other, Label::Coreference));
        chain_of.push(argmax(&pull));
        chains = chains.max(chain_of[mention] + 1);
    }
    let mut subset_gain = Grid::filled(chains, chains, 0.0);
    for (i, j) in cells(gains.rows(), gains.rows()).filter(|&(i, j)| chain_of[i] != chain_of[j]) {
        subset_gain[(chain_of[i], chain_of[j])] += advantage(i, j, Label::Subset);
    }
    let mut candidates: Vec<_> = cells(chains, chains).filter(|&pair| subset_gain[pair] > 0.0).collect();
    candidates.sort_by(|&a, &b| subset_gain[b].total_cmp(&subset_gain[a]));
    let mut within = Grid::from_fn(chains, chains, |a, b| a == b);
    for (low, high) in candidates.into_iter().take(4 * chains) {
        let implied = cells(chains, chains).filter(|&(a, b)| within[(a, low)] && within[(high, b)] && !within[(a, b)]);
        let implied: Vec<_> = implied.collect();
        if !within[(high, low)] && implied.iter().map(|&pair| subset_gain[pair]).sum::<f64>() > 0.0 {
            implied.into_iter().for_each(|pair| within[pair] = true);
        }
    }
    Grid::from_fn(gains.rows(), gains.rows(), |i, j| within[(chain_of[i], chain_of[j])])
}
