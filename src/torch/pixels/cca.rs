//! The thesis's baseline affinity (section 4.4.1): normalised canonical correlation analysis between a
//! mention's pooled word vectors and a region's features.

use tch::nn::Path;
use tch::{Kind, Tensor};

use super::owl::unit;
use crate::grid::Grid;
use crate::text::{Document, Lexicon};
use crate::torch::tensors::{from_grid, table, to_grid};

const DIRECTIONS: i64 = 32;
/// Of the covariance's mean eigenvalue, added to each.
const RIDGE: f64 = 0.1;
/// Gong et al. (2014) scale each direction by a power of its correlation.
const POWER: f64 = 2.0;

/// For the words and for the regions: a mean, and a projection into the shared space.
pub(super) struct Cca([[Tensor; 2]; 2]);

/// Each mention's head's vector beside the mean of its words'.
pub(super) fn mention_vectors(document: &Document, lexicon: &Lexicon) -> Grid<f32> {
    let width = lexicon.vectors.columns();
    Grid::from_fn(document.mentions.len(), 2 * width, |mention, axis| {
        let mention = &document.mentions[mention];
        let words = &document.tokens.all[mention.tokens.clone()];
        match axis.checked_sub(width) {
            None => lexicon.coordinate(mention.noun.lemma, axis),
            Some(axis) => {
                words.iter().map(|token| lexicon.coordinate(token.word, axis)).sum::<f32>() / words.len() as f32
            }
        }
    })
}

impl Cca {
    pub fn new(path: &Path, lexicon: &Lexicon, region_width: usize) -> Self {
        Self([("words", 2 * lexicon.vectors.columns()), ("regions", region_width)].map(|(side, width)| {
            let path = path / side;
            [table(&path, "mean", 1, width as i64, 0.0), table(&path, "projection", width, DIRECTIONS, 0.0)]
        }))
    }

    /// From the two sides of linked pairs, of which there is at least one.
    pub fn fit(&mut self, pairs: &[[&[f32]; 2]]) {
        let _no_gradients = tch::no_grad_guard();
        let [(words, words_mean, words_whitener), (regions, regions_mean, regions_whitener)] = [0, 1].map(|side| {
            let rows =
                from_grid(&Grid::from_fn(pairs.len(), pairs[0][side].len(), |pair, axis| pairs[pair][side][axis]));
            let rows = unit(&rows).to_kind(Kind::Double);
            let mean = rows.mean_dim(0, true, None);
            let centred = (rows - &mean) / (pairs.len() as f64).sqrt();
            let (values, vectors) = centred.tr().mm(&centred).linalg_eigh("L");
            let whitener = vectors * (&values + values.mean(None) * RIDGE + 1e-6).rsqrt();
            (centred.mm(&whitener), mean, whitener)
        });
        let (left, correlations, right) = words.tr().mm(&regions).svd(true, true);
        let kept = DIRECTIONS.min(correlations.size()[0]);
        let fitted = [(words_mean, words_whitener.mm(&left)), (regions_mean, regions_whitener.mm(&right))];
        for ([mean, projection], (fitted_mean, directions)) in self.0.iter_mut().zip(fitted) {
            mean.copy_(&fitted_mean);
            projection
                .narrow(1, 0, kept)
                .copy_(&(directions * correlations.pow_tensor_scalar(POWER)).narrow(1, 0, kept));
        }
    }

    /// By mention and region.
    pub fn cosines(&self, mentions: &Grid<f32>, regions: &Grid<f32>) -> Grid<f32> {
        let _no_gradients = tch::no_grad_guard();
        let project = |rows, [mean, projection]: &[Tensor; 2]| unit(&(unit(&from_grid(rows)) - mean).mm(projection));
        to_grid(&project(mentions, &self.0[0]).mm(&project(regions, &self.0[1]).tr()))
    }
}
