//! The network that turns what was seen into affinities.
//!
//! Each round corrects the probabilities of the one before, having seen how every link stands among its rivals.

use tch::nn::Path;
use tch::{Device, Tensor};

use super::features::{PIXEL_FEATURES, PixelFeatures, STANDING_FEATURES};
use crate::grid::Grid;
use crate::torch::tensors::{Dense, matrix, stacked, thinned, to_vec, vector};

const WIDTH: i64 = 48;
const ROUNDS: usize = 3;

pub(super) struct Head {
    input: Dense,
    rounds: Vec<[Dense; 3]>,
}

impl Head {
    pub fn new(path: &Path) -> Self {
        let round = |index: usize| {
            let path = path / index;
            [
                Dense::new(&path / "input", &[WIDTH, STANDING_FEATURES as i64], WIDTH),
                Dense::new(&path / "deeper", &[WIDTH], WIDTH),
                Dense::new(&path / "output", &[WIDTH, 1], 1),
            ]
        };
        Self {
            input: Dense::new(path / "input", &[PIXEL_FEATURES as i64], WIDTH),
            rounds: (0..ROUNDS).map(round).collect(),
        }
    }

    /// Each round's logits of all links, and each scene's last probabilities.
    pub fn forward(
        &self,
        inputs: &[&PixelFeatures],
        mut noise: Option<&mut fastrand::Rng>,
    ) -> (Vec<Tensor>, Vec<Grid<f32>>) {
        let mut hidden = self
            .input
            .apply(&[&stacked(inputs.iter().map(|pixel_features| &pixel_features.rows[..]), Device::Cpu)])
            .relu();
        let mut beliefs: Vec<_> = inputs.iter().map(|pixel_features| pixel_features.prior.clone()).collect();
        let mut logits = Vec::new();
        for [input, deeper, output] in &self.rounds {
            let standings: Vec<_> = inputs
                .iter()
                .zip(&beliefs)
                .flat_map(|(pixel_features, belief)| pixel_features.standings(belief))
                .collect();
            let before: Vec<f32> = beliefs.iter().flat_map(Grid::cells).copied().collect();
            let before = vector(&before, Device::Cpu).logit(1e-4).view([-1, 1]);
            let mixed =
                input.apply(&[&thinned(&hidden, noise.as_deref_mut()), &matrix(&standings, Device::Cpu)]).relu();
            hidden = deeper.apply(&[&mixed]).relu() + hidden;
            let round = (output.apply(&[&hidden, &before]) + before * 0.5).view(-1);
            let cells = beliefs.iter_mut().flat_map(Grid::cells_mut);
            cells.zip(to_vec(&round.sigmoid())).for_each(|(cell, probability)| *cell = probability);
            logits.push(round);
        }
        (logits, beliefs)
    }
}
