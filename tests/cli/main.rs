//! End-to-end tests, through the binary, on data that they make themselves.

mod annotations;
mod cluster;
mod evaluation;
mod exports;
mod inputs;
mod pictures;
mod rejects;
mod review;
mod runs;
mod support;
mod training;
mod updates;
