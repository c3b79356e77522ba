//! The layers of CLIP's two towers, for inference, from a checkpoint of the `transformers` library.

use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;
use tch::{Device, Kind, Tensor};

/// `quick_gelu(x)` is `silu(k x) / k`, so with k folded into the weights it is one pass in place.
const QUICK_GELU: f64 = 1.702;

pub(super) struct Checkpoint<'a> {
    pub archive: SafeTensors<'a>,
    pub device: Device,
    pub kind: Kind,
}

impl Checkpoint<'_> {
    pub fn tensor(&self, name: &str) -> Result<Tensor, String> {
        let view = self.archive.tensor(name).map_err(|_| format!("it has no {name}; is it an OWL-ViT detector?"))?;
        let stored = match view.dtype() {
            Dtype::F32 => Kind::Float,
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            other => return Err(format!("{name} is of type {other}")),
        };
        let shape: Vec<i64> = view.shape().iter().map(|&side| side as i64).collect();
        Ok(Tensor::from_data_size(view.data(), &shape, stored).to(self.device).to_kind(self.kind))
    }

    pub fn affine(&self, name: &str) -> Result<Affine, String> {
        Ok(Affine { weight: self.tensor(&format!("{name}.weight"))?, bias: self.tensor(&format!("{name}.bias"))? })
    }
}

/// A linear layer's parameters, or a layer norm's.
pub(super) struct Affine {
    weight: Tensor,
    bias: Tensor,
}

impl Affine {
    pub fn linear(&self, rows: &Tensor) -> Tensor {
        rows.linear(&self.weight, Some(&self.bias))
    }

    pub fn norm(&self, rows: &Tensor) -> Tensor {
        rows.layer_norm(self.weight.size(), Some(&self.weight), Some(&self.bias), 1e-5, false)
    }

    fn add_linear_to(&self, sum: &mut Tensor, rows: &Tensor) {
        *sum += &self.bias;
        let _ = sum.addmm_(rows, &self.weight.tr());
    }
}

#[derive(Deserialize)]
pub(super) struct TowerShape {
    num_hidden_layers: Option<u8>,
    num_attention_heads: Option<u8>,
}

struct Layer {
    before_attention: Affine,
    query_key_value: Affine,
    attended: Affine,
    before_expansion: Affine,
    expansion: Affine,
    contraction: Affine,
}

/// How rows lie in sequences.
pub(super) enum Sequences {
    /// This many of one length, in which every row sees every other.
    Even(i64),
    /// Of any lengths, in which a row sees those before it. Only attention pays for padding.
    Ragged {
        /// By sequence and position: a row, or any row past the sequence's end.
        padded: Tensor,
        /// Each row's place in `padded`, counted through.
        places: Tensor,
    },
}

pub(super) struct Encoder {
    layers: Vec<Layer>,
    heads: i64,
}

impl Encoder {
    /// A saved configuration leaves out what is as in the base model, which has 12 layers and `usual_heads`.
    pub fn new(checkpoint: &Checkpoint, tower: &str, shape: &TowerShape, usual_heads: u8) -> Result<Self, String> {
        let layer = |index: u8| {
            let affine = |name: &str| checkpoint.affine(&format!("{tower}.encoder.layers.{index}.{name}"));
            let parts = [affine("self_attn.q_proj")?, affine("self_attn.k_proj")?, affine("self_attn.v_proj")?];
            let expansion = affine("mlp.fc1")?;
            let contraction = affine("mlp.fc2")?;
            Ok(Layer {
                before_attention: affine("layer_norm1")?,
                query_key_value: Affine {
                    weight: Tensor::cat(&parts.each_ref().map(|part| &part.weight), 0),
                    bias: Tensor::cat(&parts.each_ref().map(|part| &part.bias), 0),
                },
                attended: affine("self_attn.out_proj")?,
                before_expansion: affine("layer_norm2")?,
                expansion: Affine { weight: expansion.weight * QUICK_GELU, bias: expansion.bias * QUICK_GELU },
                contraction: Affine { weight: contraction.weight / QUICK_GELU, ..contraction },
            })
        };
        let layers = (0..shape.num_hidden_layers.unwrap_or(12)).map(layer).collect::<Result<_, String>>()?;
        Ok(Self { layers, heads: shape.num_attention_heads.unwrap_or(usual_heads).into() })
    }

    pub fn apply(&self, mut rows: Tensor, sequences: &Sequences) -> Tensor {
        for layer in &self.layers {
            let attended = self.attend(&layer.query_key_value.linear(&layer.before_attention.norm(&rows)), sequences);
            layer.attended.add_linear_to(&mut rows, &attended);
            let expanded = layer.expansion.linear(&layer.before_expansion.norm(&rows)).silu_();
            layer.contraction.add_linear_to(&mut rows, &expanded);
        }
        rows
    }

    fn attend(&self, projected: &Tensor, sequences: &Sequences) -> Tensor {
        let width = projected.size()[1] / 3;
        let attention = |rows: &Tensor, count: i64, causal: bool| {
            let parts = rows.view([count, -1, 3, self.heads, width / self.heads]).permute([2, 0, 3, 1, 4]).unbind(0);
            Tensor::scaled_dot_product_attention::<Tensor>(
                &parts[0], &parts[1], &parts[2], None, 0.0, causal, None, false,
            )
            .transpose(1, 2)
            .reshape([-1, width])
        };
        match sequences {
            Sequences::Even(count) => attention(projected, *count, false),
            Sequences::Ragged { padded, places } => {
                attention(&projected.index_select(0, &padded.view(-1)), padded.size()[0], true).index_select(0, places)
            }
        }
    }
}
