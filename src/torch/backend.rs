//! libtorch as the shipped networks' back end, for training and for GPUs.

use fastrand::Rng;
use tch::nn::{Path, VarStore};
use tch::{Device, Tensor};

use super::tensors::{Dense, pretrained_vectors, stacked, table, thinned, to_rows, to_vec, vector};
use crate::error::{InFile, Result};
use crate::model::backend::{Backend, Bags, Combination, Finish, Noise, Parameters};
use crate::model::{Model, Weights};
use crate::text::Lexicon;

#[derive(Clone, Copy)]
pub(super) struct Torch(pub Device);

impl Backend for Torch {
    type Matrix = Tensor;
    type Dense = Dense;
    type WordVectors = Tensor;

    fn stack<const N: usize>(&self, parts: &[&[[f32; N]]]) -> Tensor {
        stacked(parts.iter().copied(), self.0)
    }

    fn read<const N: usize>(&self, matrix: &Tensor) -> Vec<[f32; N]> {
        to_rows(matrix)
    }

    fn first_columns(&self, matrix: &Tensor, columns: usize) -> Tensor {
        matrix.narrow(1, 0, columns as i64).contiguous()
    }

    fn gather(&self, table: &Tensor, rows: &[u32], per_row: usize) -> Tensor {
        let shape = [(rows.len() / per_row) as i64, table.size()[1] * per_row as i64];
        let rows: Vec<i64> = rows.iter().map(|&row| row.into()).collect();
        table.index_select(0, &vector(&rows, self.0)).view(shape)
    }

    fn bag_sums(&self, table: &Tensor, bags: &Bags, per_row: usize) -> Tensor {
        bags.sums(table, per_row)
    }

    fn word_sums(&self, vectors: &Tensor, bags: &Bags, per_row: usize) -> Tensor {
        bags.sums(vectors, per_row)
    }

    fn split_rows(&self, matrix: Tensor, pieces: usize) -> Tensor {
        matrix.reshape([-1, matrix.size()[1] / pieces as i64])
    }

    fn add(&self, sum: Tensor, other: &Tensor) -> Tensor {
        sum + other
    }

    fn combine(&self, combination: Combination, sides: [(&Tensor, &[u32]); 2]) -> Tensor {
        let [first, second] = sides.map(|(table, rows)| self.gather(table, rows, 1));
        match combination {
            Combination::Sum => first + second,
            Combination::Product => first * second,
        }
    }

    fn dense(&self, layer: &Dense, start: Option<Tensor>, parts: &[&Tensor], finish: Finish<Tensor>) -> Tensor {
        let mut sum = match start {
            Some(start) => layer.add_to(start, parts),
            None => layer.apply(parts),
        };
        match finish {
            Finish::Linear => sum,
            Finish::Relu => sum.relu_(),
            Finish::ReluPlus(earlier) => sum.relu_() + earlier,
        }
    }
}

/// New variables, which training changes or a model's weights are copied into.
impl Parameters<Torch> for VarStore {
    fn word_vectors(&self, lexicon: &Lexicon) -> Tensor {
        pretrained_vectors(lexicon, self.device())
    }

    fn table(&self, name: &str, rows: usize, width: usize, spread: f64) -> Result<Tensor, String> {
        let (network, name) = name.rsplit_once('.').expect("a table is part of a network");
        Ok(table(&path(self, network), name, rows, width as i64, spread))
    }

    fn dense(&self, name: &str, inputs: &[usize], outputs: usize) -> Result<Dense, String> {
        let inputs: Vec<i64> = inputs.iter().map(|&width| width as i64).collect();
        Ok(Dense::new(path(self, name), &inputs, outputs as i64))
    }
}

fn path<'a>(store: &'a VarStore, name: &str) -> Path<'a> {
    name.split('.').fold(store.root(), |path, step| path / step)
}

impl Noise<Tensor> for Rng {
    /// The rarer a word, the more often it is hidden, so that the networks also learn to do without.
    fn hides_word(&mut self, count: u32) -> bool {
        self.f32() < 0.02 + 6.0 / (6.0 + count as f32)
    }

    fn dropout(&mut self, matrix: &Tensor) -> Tensor {
        thinned(matrix, Some(self))
    }
}

/// Copies the model's weights into the store's variables.
pub(super) fn load_weights(model: &Model, store: &VarStore) -> Result<()> {
    let _no_gradients = tch::no_grad_guard();
    for (name, mut variable) in store.variables() {
        let values = model.weights.get(&name, &shape(&variable)).in_file(&model.name)?;
        variable.copy_(&Tensor::from_slice(&values).view(&variable.size()[..]));
    }
    Ok(())
}

pub(super) fn save_weights(store: &VarStore, weights: &mut Weights) -> Result<()> {
    store
        .variables()
        .into_iter()
        .try_for_each(|(name, variable)| weights.insert(name, shape(&variable), &to_vec(&variable)))
}

/// In place of all that the network had.
pub(super) fn save_network(network: &str, store: &VarStore, weights: &mut Weights) -> Result<()> {
    let mut trained = Weights::default();
    save_weights(store, &mut trained).map(|()| weights.take_network(network, &trained))
}

fn shape(variable: &Tensor) -> Vec<usize> {
    variable.size().into_iter().map(|side| side as usize).collect()
}
