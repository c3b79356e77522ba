//! The scene table's rows as Arrow holds them, on their way into the engine and out of it.

pub(crate) mod columns;
mod labelled;
pub(crate) mod record;
pub(crate) mod scalar;
