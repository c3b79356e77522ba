//! A model file's weights, widened and packed for the native back end.

use half::slice::HalfFloatSliceExt;

use super::dense::PackedDense;
use super::{Instructions, Matrix, Native, WordVectors};
use crate::model::Weights;
use crate::model::backend::{Backend, Bags, FinalWeights, Parameters, word_vector_scale};
use crate::text::Lexicon;

pub(crate) struct NativeWeights<'a> {
    pub weights: &'a Weights,
    pub instructions: Instructions,
}

impl NativeWeights<'_> {
    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        Ok(self.weights.get(name, shape)?[..].to_f32_vec())
    }
}

impl Parameters<Native> for NativeWeights<'_> {
    fn word_vectors(&self, lexicon: &Lexicon) -> WordVectors {
        WordVectors { steps: lexicon.vectors.clone(), scale: word_vector_scale(lexicon) as f32 / Lexicon::VECTOR_STEPS }
    }

    fn table(&self, name: &str, rows: usize, width: usize, _: f64) -> Result<Matrix, String> {
        Ok(Matrix::unpadded(width, self.values(name, &[rows, width])?))
    }

    fn dense(&self, name: &str, inputs: &[usize], outputs: usize) -> Result<PackedDense, String> {
        let mut weights = Vec::new();
        for (part, &width) in inputs.iter().enumerate() {
            weights.extend(self.values(&format!("{name}.weight{part}"), &[width, outputs])?);
        }
        let bias = self.values(&format!("{name}.bias"), &[outputs])?;
        Ok(PackedDense::new(&weights, bias, self.instructions.lanes))
    }

    fn final_weights(&self) -> Option<&dyn FinalWeights<Native>> {
        Some(self)
    }
}

impl FinalWeights<Native> for NativeWeights<'_> {
    fn backend(&self) -> Native {
        Native::new(self.instructions)
    }

    fn word_table(&self, layer: &PackedDense, vectors: &WordVectors) -> Matrix {
        // A few words at a time, so that the whole lexicon is never held as floats.
        const WORDS_AT_ONCE: usize = 256;
        let backend = self.backend();
        let words: Vec<u32> = (0..vectors.steps.rows() as u32).collect();
        let mut values = Vec::with_capacity(words.len() * layer.outputs);
        for words in words.chunks(WORDS_AT_ONCE) {
            let mapped = backend.linear(layer, &backend.word_sums(vectors, &Bags::of_each(words), 1));
            (0..mapped.rows).for_each(|row| values.extend_from_slice(mapped.row(row)));
        }
        Matrix::unpadded(layer.outputs, values)
    }

    fn dense_part(
        &self,
        name: &str,
        part: usize,
        width: usize,
        slots: usize,
        outputs: usize,
    ) -> Result<PackedDense, String> {
        let stored = self.values(&format!("{name}.weight{part}"), &[slots * width, outputs])?;
        let rows = (0..width).flat_map(|input| (0..slots).map(move |slot| slot * width + input));
        let weights: Vec<f32> = rows.flat_map(|row| &stored[row * outputs..][..outputs]).copied().collect();
        Ok(PackedDense::new(&weights, vec![0.0; slots * outputs], self.instructions.lanes))
    }
}
