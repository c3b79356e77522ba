//! The scene table's rows as Arrow holds them, on their way into the engine and out of it.

mod bounded;
pub(crate) mod columns;
mod labelled;
mod read;
pub(crate) mod record;
pub(crate) mod scalar;
mod write;

pub(crate) use read::{BatchReader, Options};
pub(crate) use write::{TableVersion, kept_rows};

/// An input's other columns by name, with a value for each of its rows.
pub(crate) type PassthroughColumns = Vec<(String, arrow::array::ArrayRef)>;
