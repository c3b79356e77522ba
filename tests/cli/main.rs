//! End-to-end tests, through the binary, on data that they make themselves.

mod annotations;
mod cluster;
mod evaluation;
mod inputs;
mod rejects;
mod runs;
mod support;
mod training;
