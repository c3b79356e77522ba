//! The scene table's rows, on their way into the engine and out of it.
//!
//! A table's columns give it a [`Shape`]. A [`RowReader`] fills a record from each row by that shape, and the
//! [`Conventions`] then turn its boxes into pixels and its categories into names.

mod advice;
mod caption;
mod categories;
pub(crate) mod cell;
pub(crate) mod columns;
mod conventions;
mod kind;
mod labelled;
mod labels;
mod options;
mod read;
mod recognise;
mod record;
mod region;
mod region_field;
pub(crate) mod scalar;
mod shape;
mod value;
mod write;

pub(crate) use advice::seeming;
pub(crate) use categories::{Categories, CategoryNames, is_category_id};
pub(crate) use conventions::{BoxForm, BoxUnits, Conventions, Sides};
pub(crate) use kind::Kind;
pub(crate) use options::Options;
pub(crate) use read::{BatchReader, HUGGING_FACE};
pub(crate) use recognise::{is_numbered_caption, names_images};
pub(crate) use record::{Record, RowReader};
pub(crate) use region::BoxTraits;
pub(crate) use region_field::RegionField;
pub(crate) use shape::{Column, FACTS, Passing, Shape, Slot};
pub(crate) use value::next_key;
pub(crate) use write::{TableVersion, input_batch, kept_rows};

/// An input's other columns by name, with a value for each of its rows.
pub(crate) type PassthroughColumns = Vec<(String, arrow::array::ArrayRef)>;
