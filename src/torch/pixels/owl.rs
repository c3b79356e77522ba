//! OWL-ViT (Minderer et al., 2022). One pass over a picture gives every patch a box and an embedding,
//! which any phrase can then be scored against.

use std::path::Path;

use image::RgbImage;
use instant_clip_tokenizer::Tokenizer;
use safetensors::SafeTensors;
use serde::Deserialize;
use tch::{Device, Kind, Tensor};

use super::transformer::{Affine, Checkpoint, Encoder, Sequences, TowerShape};
use crate::error::{Error, InFile, Result};
use crate::storage::{Pin, model_folder};
use crate::torch::tensors::vector;

const FILES: [&str; 3] = ["config.json", "merges.txt", "model.safetensors"];
pub(super) const DEFAULT_VISION: &str = "google/owlvit-base-patch32";
/// The built-in pixel heads fit only these weights of it.
const PIN: Pin = Pin {
    revision: "cbc355fb364588351c5d51c7f74465e8e7ec6f72",
    hashes: &[
        "b5934e0d2933194b8a85f93674e577feaa1a1ba2dc1d143b2d5e5305ff7a9d7c",
        "9fd691f7c8039210e0fced15865466c65820d09b63988b0174bfe25de299051a",
        "4dbe0399f0b7d7c8dddf1535a98769cc30743bebc877aea681998c8d984ce52b",
    ],
};
/// CLIP's, by colour.
const MEAN: [f32; 3] = [0.481_454_66, 0.457_827_5, 0.408_210_73];
const DEVIATION: [f32; 3] = [0.268_629_54, 0.261_302_6, 0.275_777_1];

/// What follows the embedding in a patch's row: its logits' shift and scale, and its box's centre and size.
pub(super) const PATCH_EXTRAS: i64 = 6;

#[derive(Deserialize)]
struct Config {
    model_type: String,
    text_config: TowerShape,
    vision_config: TowerShape,
}

pub(in crate::torch) struct Owl {
    tokenizer: Tokenizer,
    words: Tensor,
    word_positions: Tensor,
    text: Encoder,
    after_text: Affine,
    text_projection: Tensor,
    patch_filters: Tensor,
    class_token: Tensor,
    patch_positions: Tensor,
    before_vision: Affine,
    vision: Encoder,
    after_vision: Affine,
    merged: Affine,
    /// The embedding, the shift and the scale.
    class_head: [Affine; 3],
    box_head: [Affine; 3],
}

impl Owl {
    pub fn open(name: &str, device: Device, half_precision: bool) -> Result<Self> {
        let folder = model_folder(name, &FILES, (name == DEFAULT_VISION).then_some(&PIN))?;
        let [config, merges, weights] = FILES.map(|file| folder.join(file));
        let read = |path: &Path| std::fs::read(path).in_file(path.display());
        let shapes: Config = serde_json::from_slice(&read(&config)?).in_file(config.display())?;
        if shapes.model_type != "owlvit" {
            return Err(Error::file(name, format!("it is a {} model, and not OWL-ViT", shapes.model_type)));
        }
        let tokenizer = Tokenizer::with_vocabulary(&read(&merges)?[..], 49_408).in_file(merges.display())?;
        let bytes = read(&weights)?;
        let archive = SafeTensors::deserialize(&bytes).map_err(|cause| format!("truncated or damaged: {cause}"));
        let kind = if half_precision && device.is_cuda() { Kind::Half } else { Kind::Float };
        let loaded = archive.and_then(|archive| Self::load(&Checkpoint { archive, device, kind }, &shapes, tokenizer));
        loaded.in_file(weights.display())
    }

    fn load(file: &Checkpoint, config: &Config, tokenizer: Tokenizer) -> Result<Self, String> {
        let text = "owlvit.text_model";
        let vision = "owlvit.vision_model";
        let three = |[a, b, c]: [&str; 3]| Ok::<_, String>([file.affine(a)?, file.affine(b)?, file.affine(c)?]);
        Ok(Self {
            tokenizer,
            words: file.tensor(&format!("{text}.embeddings.token_embedding.weight"))?,
            word_positions: file.tensor(&format!("{text}.embeddings.position_embedding.weight"))?,
            text: Encoder::new(file, text, &config.text_config, 8)?,
            after_text: file.affine(&format!("{text}.final_layer_norm"))?,
            text_projection: file.tensor("owlvit.text_projection.weight")?,
            patch_filters: file.tensor(&format!("{vision}.embeddings.patch_embedding.weight"))?,
            class_token: file.tensor(&format!("{vision}.embeddings.class_embedding"))?,
            patch_positions: file.tensor(&format!("{vision}.embeddings.position_embedding.weight"))?,
            before_vision: file.affine(&format!("{vision}.pre_layernorm"))?,
            vision: Encoder::new(file, vision, &config.vision_config, 12)?,
            after_vision: file.affine(&format!("{vision}.post_layernorm"))?,
            merged: file.affine("layer_norm")?,
            class_head: three(["class_head.dense0", "class_head.logit_shift", "class_head.logit_scale"])?,
            box_head: three(["box_head.dense0", "box_head.dense1", "box_head.dense2"])?,
        })
    }

    /// Of an embedding.
    pub fn width(&self) -> usize {
        self.text_projection.size()[0] as usize
    }

    /// Patches along a side.
    fn grid(&self) -> i64 {
        (self.patch_positions.size()[0] - 1).isqrt()
    }

    /// By picture and patch: a unit embedding and the [`PATCH_EXTRAS`], in half precision on the CPU.
    pub fn pictures(&self, pictures: &[&RgbImage]) -> Tensor {
        let count = pictures.len() as i64;
        let width = self.class_token.size()[0];
        let patches = self.cut(pictures).matmul(&self.patch_filters.flatten(1, -1).tr());
        let rows =
            Tensor::cat(&[self.class_token.expand([count, 1, width], false), patches], 1) + &self.patch_positions;
        let rows = self.vision.apply(self.before_vision.norm(&rows).view([-1, width]), &Sequences::Even(count));
        let rows = self.after_vision.norm(&rows).view([count, -1, width]);
        let rows = self.merged.norm(&(rows.slice(1, 1, None, 1) * rows.narrow(1, 0, 1)));

        let [embedding, shift, scale] = self.class_head.each_ref().map(|head| head.linear(&rows).to_kind(Kind::Float));
        let [first, second, third] = &self.box_head;
        let offsets = third.linear(&second.linear(&first.linear(&rows).gelu("none")).gelu("none"));
        let boxes = (offsets.to_kind(Kind::Float) + self.box_priors()).sigmoid();
        Tensor::cat(&[unit(&embedding), shift, scale.elu() + 1.0, boxes], 2).to_kind(Kind::Half).to(Device::Cpu)
    }

    /// Stretches each picture to the model's square, and makes a row of each patch. All cross to the device at once.
    fn cut(&self, pictures: &[&RgbImage]) -> Tensor {
        let device = self.words.device();
        let grid = self.grid();
        let patch = self.patch_filters.size()[3];
        let bytes: Vec<&[u8]> = pictures.iter().map(|picture| &picture.as_raw()[..]).collect();
        let lengths: Vec<i64> = bytes.iter().map(|bytes| bytes.len() as i64).collect();
        let pieces = vector(&bytes.concat(), device).to_kind(Kind::Float).split_with_sizes(lengths, 0);
        let squares = pictures.iter().zip(pieces).map(|(picture, pixels)| {
            let pixels = pixels.view([1, picture.height().into(), picture.width().into(), 3]).permute([0, 3, 1, 2]);
            pixels.internal_upsample_bicubic2d_aa([grid * patch; 2], false, None, None)
        });
        let by_colour = |values: [f32; 3]| vector(&values, device).view([3, 1, 1]) * 255.0;
        let mut squares = Tensor::cat(&squares.collect::<Vec<_>>(), 0).clamp_(0, 255);
        squares -= by_colour(MEAN);
        squares /= by_colour(DEVIATION);
        let cells = squares.to_kind(self.words.kind()).reshape([-1, 3, grid, patch, grid, patch]);
        cells.permute([0, 2, 4, 1, 3, 5]).reshape([-1, grid * grid, 3 * patch * patch])
    }

    /// The logits of each patch's own place and size, from which its box is an offset.
    fn box_priors(&self) -> Tensor {
        let grid = self.grid();
        let logit = |cells: i64| {
            let share = cells as f32 / grid as f32;
            (share + 1e-4).ln() - (1e-4 - share).ln_1p()
        };
        let priors = (0..grid * grid).flat_map(|patch| [patch % grid + 1, patch / grid + 1, 1, 1].map(logit));
        vector(&priors.collect::<Vec<_>>(), self.words.device()).view([-1, 4])
    }

    /// A unit embedding for each phrase, in half precision on the CPU.
    pub fn phrases(&self, phrases: &[&str]) -> Tensor {
        let device = self.words.device();
        let room = self.word_positions.size()[0] as usize - 2;
        let mut words = Vec::new();
        let mut positions = Vec::new();
        let mut ends = Vec::new();
        for phrase in phrases {
            let mut tokens = Vec::new();
            self.tokenizer.encode(phrase, &mut tokens);
            // The head comes last, so a long phrase loses its start.
            let kept = tokens[tokens.len().saturating_sub(room)..].iter().copied();
            let whole = [self.tokenizer.start_of_text()].into_iter().chain(kept).chain([self.tokenizer.end_of_text()]);
            for (position, token) in (0i64..).zip(whole) {
                words.push(i64::from(token.to_u16()));
                positions.push(position);
            }
            ends.push(words.len() as i64 - 1);
        }
        let longest = positions.iter().max().map_or(1, |last| last + 1);
        let mut padded = Vec::new();
        let mut places = Vec::new();
        for &end in &ends {
            let last = positions[end as usize];
            places.extend((padded.len() as i64..).take(last as usize + 1));
            padded.extend((0..longest).map(|position| end.min(end - last + position)));
        }
        let rows = self.words.index_select(0, &vector(&words, device))
            + self.word_positions.index_select(0, &vector(&positions, device));
        let sequences =
            Sequences::Ragged { padded: vector(&padded, device).view([-1, longest]), places: vector(&places, device) };
        let pooled = self.after_text.norm(&self.text.apply(rows, &sequences).index_select(0, &vector(&ends, device)));
        unit(&pooled.matmul(&self.text_projection.tr()).to_kind(Kind::Float)).to_kind(Kind::Half).to(Device::Cpu)
    }
}

/// Each row at a length of one.
pub(super) fn unit(rows: &Tensor) -> Tensor {
    rows / (rows.norm_scalaropt_dim(2, [-1], true) + 1e-6)
}
