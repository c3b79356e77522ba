//! End-to-end tests, through the binary, on data that they make themselves.

mod accidents;
mod annotations;
mod audits;
mod boxes;
mod caption_rows;
mod cluster;
mod damage;
mod evaluation;
mod exports;
mod facts;
mod forms;
mod inputs;
mod joins;
mod layout;
mod library;
#[cfg(feature = "torch")]
mod pictures;
mod reading;
mod rejects;
mod released;
mod review;
mod runs;
mod spreadsheets;
mod support;
#[cfg(feature = "torch")]
mod training;
mod updates;
