//! Turns an image's captions and boxes into entity annotations: mentions, coreference chains, subsets
//! and each entity's boxes.
//!
//! ```
//! use entiflow::{Annotator, Region, Scene};
//!
//! let captions = ["A dog chases a frisbee.", "A brown dog runs in a park."];
//! let regions = [Region::new([60.0, 90.0, 300.0, 240.0], Some("dog"))];
//! let annotation = Annotator::new()?.annotate(&Scene::new("park", captions, regions).with_size(640, 480))?;
//!
//! let dog = &annotation.entities[0];
//! assert_eq!((dog.label.as_str(), dog.links[0].region_index), ("dog", 0));
//! # Ok::<(), entiflow::Error>(())
//! ```
//!
//! [`Engine`] does the same for Arrow batches. For whole corpora, use the `entiflow` command.

#![warn(missing_docs)]
#![cfg_attr(
    not(feature = "torch"),
    allow(dead_code, unused_imports, reason = "training and pictures use more of the core; the full build is checked")
)]

mod annotator;
#[doc(hidden)]
pub mod binding;
mod cli;
mod dataflow;
mod engine;
mod error;
mod eval;
mod features;
mod formats;
mod grid;
mod inference;
mod model;
mod review;
mod scene;
mod setup;
mod storage;
mod table;
mod text;
#[cfg(feature = "torch")]
mod torch;
mod wording;

pub use annotator::Annotator;
/// The version of Arrow whose batches [`Engine`] takes and gives.
pub use arrow;
#[doc(hidden)]
pub use cli::main as run_command_line;
pub use engine::Engine;
pub use error::Error;
pub use model::Device;
pub use scene::{
    Annotation, Caption, Entity, Fact, FactKind, LexicalType, Link, Mention, Region, Relation, RelationKind, Scene,
    Solved, Span,
};

/// SHA-256, in hexadecimal.
fn digest(bytes: &[u8]) -> String {
    format!("{:x}", <sha2::Sha256 as sha2::Digest>::digest(bytes))
}
