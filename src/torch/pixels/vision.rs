//! What the vision model makes of one scene, and the cache that spares it a second look.

use std::path::PathBuf;

use image::RgbImage;
use indexmap::IndexSet;
use tch::{Kind, Tensor};

use super::owl::{Owl, PATCH_EXTRAS, unit};
use super::patch_scores::PatchScores;
use crate::error::Result;
use crate::grid::Grid;
use crate::scene::{Rect, Scene};
use crate::storage::Location;
use crate::text::{Document, Lexicon, WordId, normalised};
use crate::torch::tensors::{to_grid, to_rows, vector};

/// A picture and its captions' phrases, with whatever is known of them already.
pub(crate) struct VisionInput {
    pixels: RgbImage,
    phrases: IndexSet<String>,
    /// Per mention: which of the phrases are its own and its head's.
    queries: Vec<[i64; 2]>,
    patches: Option<Tensor>,
    embeddings: Option<Tensor>,
}

/// A folder of safetensors files, each named by the hash of what it was computed from.
#[derive(Debug, Clone)]
pub(crate) struct Cache {
    pub folder: PathBuf,
    pub vision: String,
}

impl Cache {
    fn files(&self, view: &VisionInput) -> [Location; 2] {
        let file = |kind: &str, about: String, content: &[u8]| {
            let key = crate::digest(&[self.vision.as_bytes(), about.as_bytes(), content].concat());
            Location::Disk(self.folder.join(kind).join(key + ".safetensors"))
        };
        [
            file("pictures", view.pixels.width().to_string(), &view.pixels),
            file("phrases", format!("{:?}", view.phrases), &[]),
        ]
    }

    /// A file that cannot be read is computed again.
    pub fn recall(&self, view: &mut VisionInput) {
        [view.patches, view.embeddings] = self.files(view).map(|file| {
            let bytes = file.read().ok()??;
            let archive = safetensors::SafeTensors::deserialize(&bytes).ok()?;
            let rows = archive.tensor("rows").ok().filter(|rows| rows.dtype() == safetensors::Dtype::F16)?;
            let shape: Vec<i64> = rows.shape().iter().map(|&side| side as i64).collect();
            Some(Tensor::from_data_size(rows.data(), &shape, Kind::Half))
        });
    }

    pub fn keep(&self, view: &VisionInput, output: &VisionOutput) -> Result<()> {
        let parts = [(&view.patches, &output.patches), (&view.embeddings, &output.embeddings)];
        for (file, (_, rows)) in self.files(view).iter().zip(parts).filter(|(_, (known, _))| known.is_none()) {
            let mut bytes = vec![0; 2 * rows.numel()];
            rows.copy_data_u8(&mut bytes, rows.numel());
            let shape = rows.size().iter().map(|&side| side as usize).collect();
            let rows = safetensors::tensor::TensorView::new(safetensors::Dtype::F16, shape, &bytes);
            let archive = rows.and_then(|rows| safetensors::serialize([("rows", rows)], None));
            file.replace(archive.expect("the bytes fit the shape"), &Location::Disk(self.folder.clone()))?;
        }
        Ok(())
    }
}

impl VisionInput {
    /// The scene has at least one mention.
    pub fn new(pixels: RgbImage, scene: &Scene, document: &Document, lexicon: &Lexicon) -> Self {
        let mut phrases = IndexSet::new();
        let queries = document.mentions.iter().map(|mention| {
            let words = document.tokens.all[mention.tokens.clone()].iter().map(|token| match token.word {
                WordId::UNKNOWN => normalised(scene.phrase(token.span(mention.span.caption_index))),
                known => lexicon[known].text.to_string(),
            });
            let phrase = words.collect::<Vec<_>>().join(" ");
            let head = if mention.noun.lemma == WordId::UNKNOWN {
                phrase.clone()
            } else {
                lexicon[mention.noun.lemma].text.to_string()
            };
            [phrase, head].map(|text| phrases.insert_full(text).0 as i64)
        });
        Self { pixels, queries: queries.collect(), phrases, patches: None, embeddings: None }
    }
}

pub(crate) struct VisionOutput {
    patches: Tensor,
    embeddings: Tensor,
    queries: Vec<[i64; 2]>,
}

/// Computes what the views lack, in one pass of each tower.
pub(in crate::torch) fn see(owl: &Owl, views: &[&VisionInput]) -> Vec<VisionOutput> {
    let pictures: Vec<_> = views.iter().filter(|view| view.patches.is_none()).map(|view| &view.pixels).collect();
    let unread = || views.iter().filter(|view| view.embeddings.is_none()).map(|view| &view.phrases);
    let phrases: Vec<&str> = unread().flatten().map(String::as_str).collect();
    let counts: Vec<i64> = unread().map(|phrases| phrases.len() as i64).collect();
    let mut patches = if pictures.is_empty() { Vec::new() } else { owl.pictures(&pictures).unbind(0) }.into_iter();
    let mut embeddings =
        if phrases.is_empty() { Vec::new() } else { owl.phrases(&phrases).split_with_sizes(counts, 0) }.into_iter();
    let output = |view: &&VisionInput| {
        Some(VisionOutput {
            patches: view.patches.as_ref().map(Tensor::shallow_clone).or_else(|| patches.next())?,
            embeddings: view.embeddings.as_ref().map(Tensor::shallow_clone).or_else(|| embeddings.next())?,
            queries: view.queries.clone(),
        })
    };
    views.iter().map(output).collect::<Option<_>>().expect("each view was computed or recalled")
}

impl VisionOutput {
    fn columns(&self) -> Vec<Tensor> {
        self.patches.to_kind(Kind::Float).split_with_sizes([self.patches.size()[1] - PATCH_EXTRAS, 1, 1, 4], 1)
    }

    pub fn patch_scores(&self) -> PatchScores {
        let columns = self.columns();
        let logits = (self.embeddings.to_kind(Kind::Float).mm(&columns[0].tr()) + columns[1].tr()) * columns[2].tr();
        let [phrases, heads] = [0, 1].map(|kind| {
            let rows: Vec<i64> = self.queries.iter().map(|query| query[kind]).collect();
            to_grid(&logits.index_select(0, &Tensor::from_slice(&rows)))
        });
        let boxes = to_rows(&columns[3].contiguous()).into_iter().map(|sides| {
            let [x, y, width, height] = sides.map(f64::from);
            let rect =
                Rect { left: x - width / 2.0, top: y - height / 2.0, right: x + width / 2.0, bottom: y + height / 2.0 };
            rect.clipped(1.0, 1.0).unwrap_or(Rect { left: 0.0, top: 0.0, right: 1e-3, bottom: 1e-3 })
        });
        PatchScores { boxes: boxes.collect(), phrases, heads }
    }

    /// Each region's features: the mean embedding of the patches whose boxes are most like its own.
    pub fn region_vectors(&self, overlaps: &Grid<f32>) -> Grid<f32> {
        let weights: Vec<f32> = overlaps.cells().iter().map(|overlap| (overlap + 0.2).powi(12)).collect();
        let weights = vector(&weights, tch::Device::Cpu).view([overlaps.rows() as i64, overlaps.columns() as i64]);
        to_grid(&unit(&(unit(&(weights * 1e6)).mm(&self.columns()[0]))))
    }
}
