//! The training loop of every network.

use fastrand::Rng;
use tch::Tensor;
use tch::nn::{AdamW, OptimizerConfig, VarStore};

use super::device::use_one_thread;
use super::epochs::Epochs;

/// Told of each finished epoch: the network's name, the epoch and their number, and the mean loss of a batch.
pub(crate) type Progress<'a> = &'a (dyn Fn(&str, u16, u16, f64) + Sync);

pub(super) struct Schedule<'a> {
    pub network: &'a str,
    pub epochs: u16,
    pub batch_size: usize,
    pub rate: f64,
    pub weight_decay: f64,
    /// Whether weights decay towards where they started, and not towards zero.
    pub anchored: bool,
    pub seed: u64,
}

/// The share of the usual learning rate that fine-tuning takes.
const FINE_TUNING_PACE: f64 = 0.3;
const FEW_EXAMPLES: f64 = 30.0;

impl Schedule<'_> {
    /// For weights that are trained already. On a few examples, none moves much further than the inverse of `stiffness`.
    pub fn for_fine_tuning(self, stiffness: f64, examples: usize) -> Self {
        // The more examples there are, the further they may take the model from what it knew.
        let weight_decay = stiffness * (FEW_EXAMPLES / examples as f64).sqrt().min(1.0);
        Self { rate: self.rate * FINE_TUNING_PACE, weight_decay, anchored: true, ..self }
    }

    /// AdamW, with a rate that rises briefly and then falls to nothing.
    pub fn fit<T: Copy>(
        &self,
        store: &VarStore,
        mut examples: Epochs<T>,
        progress: Progress,
        loss: impl Fn(&[T], &mut Rng) -> Tensor,
    ) {
        let Self { network, epochs, batch_size, rate, weight_decay, anchored, seed } = *self;
        if examples.size() == 0 {
            return;
        }
        use_one_thread();
        let steps_per_epoch = examples.size().div_ceil(batch_size);
        let steps = (steps_per_epoch * usize::from(epochs)) as f64;
        let adam = AdamW { wd: if anchored { 0.0 } else { weight_decay }, beta2: 0.99, ..AdamW::default() };
        let mut optimiser = adam.build(store, rate).expect("AdamW takes any store");
        let variables = if anchored { store.trainable_variables() } else { Vec::new() };
        let mut anchors: Vec<_> = variables.into_iter().map(|variable| (variable.detach().copy(), variable)).collect();
        let mut noise = Rng::with_seed(seed);
        let mut step = 0.0;
        for epoch in 1..=epochs {
            let mut total = 0.0;
            for batch in examples.draw(&mut noise).chunks(batch_size) {
                step += 1.0;
                let rate = rate * (step / (0.03 * steps)).min(1.0 - (step - 1.0) / steps);
                optimiser.set_lr(rate);
                let loss = loss(batch, &mut noise);
                if loss.requires_grad() {
                    optimiser.backward_step(&loss);
                }
                for (start, variable) in &mut anchors {
                    let _ = tch::no_grad(|| variable.lerp_(start, (rate * weight_decay).min(1.0)));
                }
                total += loss.double_value(&[]);
            }
            progress(network, epoch, epochs, total / steps_per_epoch as f64);
        }
    }
}
