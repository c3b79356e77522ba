//! An image's inputs as records of differential collections, which have to be ordered.

use serde::{Deserialize, Serialize};

use crate::engine::corrections::Correction;
use crate::scene::{Caption, Region, Scene, Span};
use crate::table::stats::Count;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) enum Piece {
    /// An image exists for as long as it has one of these.
    Image {
        file_name: Option<String>,
        size: [Option<u32>; 2],
        given_mentions: Option<Vec<Span>>,
        extra: Option<String>,
        passed: Vec<u8>,
    },
    Caption {
        position: usize,
        id: Option<String>,
        text: String,
    },
    /// With its numbers as bits.
    Region {
        position: usize,
        id: Option<String>,
        sides: [Option<u64>; 4],
        category: Option<String>,
        crowd: bool,
        features: Option<Vec<u32>>,
    },
    /// Its position, and its line of the log.
    Correction(usize, String),
    /// What the image's stored row adds to the figures.
    Counted(Vec<Count>),
}

/// Detected regions are left out, as they are no input.
pub(super) fn of_scene(scene: Scene, passed: Vec<u8>) -> Vec<Piece> {
    let Scene { file_name, image_width, image_height, captions, regions, mentions, extra, .. } = scene;
    let image = Piece::Image { file_name, size: [image_width, image_height], given_mentions: mentions, extra, passed };
    let captions = captions
        .into_iter()
        .enumerate()
        .map(|(position, Caption { caption_id: id, text })| Piece::Caption { position, id, text });
    let regions =
        regions.into_iter().filter(|region| !region.detected).enumerate().map(|(position, region)| Piece::Region {
            position,
            id: region.region_id,
            sides: [region.x, region.y, region.width, region.height].map(|side| side.map(f64::to_bits)),
            category: region.category,
            crowd: region.crowd,
            features: region.features.map(|features| features.into_iter().map(f32::to_bits).collect()),
        });
    [image].into_iter().chain(captions).chain(regions).collect()
}

pub(super) fn of_corrections(corrections: &[Correction]) -> Vec<Piece> {
    let line = |correction| serde_json::to_string(correction).expect("a correction is plain data");
    corrections.iter().enumerate().map(|(position, correction)| Piece::Correction(position, line(correction))).collect()
}

/// Tells one list of pieces from another, in every release.
pub(super) fn digest(pieces: &[Piece]) -> String {
    crate::digest(&serde_json::to_vec(pieces).expect("pieces are plain data"))[..32].to_owned()
}

/// From sorted pieces.
pub(super) fn into_scene(image_id: String, pieces: Vec<Piece>) -> (Scene, Vec<Correction>) {
    let mut scene = Scene { image_id, ..Scene::default() };
    let mut corrections = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Image { file_name, size: [image_width, image_height], given_mentions: mentions, extra, .. } => {
                scene = Scene { file_name, image_width, image_height, mentions, extra, ..scene };
            }
            Piece::Caption { id: caption_id, text, .. } => scene.captions.push(Caption { caption_id, text }),
            Piece::Region { id: region_id, sides, category, crowd, features, .. } => {
                let [x, y, width, height] = sides.map(|side| side.map(f64::from_bits));
                let features = features.map(|features| features.into_iter().map(f32::from_bits).collect());
                scene.regions.push(Region {
                    region_id,
                    x,
                    y,
                    width,
                    height,
                    category,
                    crowd,
                    detected: false,
                    features,
                });
            }
            Piece::Correction(_, line) => corrections.push(serde_json::from_str(&line).expect("it was a correction")),
            Piece::Counted(_) => {}
        }
    }
    (scene, corrections)
}

pub(super) fn counted(pieces: &[Piece]) -> Vec<Count> {
    pieces
        .iter()
        .filter_map(|piece| if let Piece::Counted(counts) = piece { Some(counts.clone()) } else { None })
        .flatten()
        .collect()
}
