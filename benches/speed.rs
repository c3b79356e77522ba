//! Images per CPU-second beside the spaCy peer, each stage's share, scaling, and the scorer's GFLOP/s.
//!
//! `make bench-speed` installs the peer and runs this.

mod support;

use std::process::Command;
use std::time::Instant;

use support::{annotate, corpus, measure, shared};
use tch::{Device, Kind, Tensor};

const IMAGES: usize = 50_000;
const PEER_IMAGES: usize = 5000;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let input = corpus(folder.path(), IMAGES);
    let output = folder.path().join("out");
    let python = std::env::var_os("PEER_PYTHON").expect("PEER_PYTHON names a Python that has spaCy");
    let peer = |input: &std::path::Path| {
        measure(Command::new(&python).arg(shared("tools/spacy_peer.py")).arg(input)).cpu_seconds
    };
    // The peer gets fewer images, so its start-up is taken off. Ours is not.
    let peer_rate = PEER_IMAGES as f64 / (peer(&corpus(folder.path(), PEER_IMAGES)) - peer(&corpus(folder.path(), 0)));

    let two = annotate(&[&input], &output, 2);
    let one = annotate(&[&input], &output, 1);
    let rate = IMAGES as f64 / one.cpu_seconds;
    println!("images per CPU-second: {rate:.0}, the peer {peer_rate:.0}, ratio {:.1}", rate / peer_rate);
    println!(
        "two workers: {:.0} images a second, {:.2} times one",
        IMAGES as f64 / two.wall_seconds,
        one.wall_seconds / two.wall_seconds
    );

    let report: serde_json::Value =
        serde_json::from_slice(&std::fs::read(output.join("_run/report.json")).unwrap()).unwrap();
    let stages = report["stages"].as_object().unwrap();
    let of = |cost: &serde_json::Value, key: &str| cost[key].as_f64().unwrap();
    let total: f64 = stages.values().map(|cost| of(cost, "seconds")).sum();
    for (stage, cost) in stages {
        println!(
            "{stage:>10} {:>4.0} µs an image {:>4.0}%",
            1e6 * of(cost, "seconds") / IMAGES as f64,
            100.0 * of(cost, "seconds") / total
        );
    }
    let flops = of(&stages["score"], "flops");
    let seconds = of(&stages["score"], "seconds");
    println!(
        "scorer: {:.1} MFLOP an image at {:.0} GFLOP/s; a plain matrix product does {:.0}",
        flops / 1e6 / IMAGES as f64,
        flops / seconds / 1e9,
        matrix_product_rate()
    );
}

/// GFLOP/s of libtorch's single-precision product of two square matrices, on one thread.
fn matrix_product_rate() -> f64 {
    const SIDE: i64 = 1024;
    const REPEATS: i64 = 20;
    tch::set_num_threads(1);
    let matrix = Tensor::randn([SIDE, SIDE], (Kind::Float, Device::Cpu));
    drop(matrix.mm(&matrix));
    let started = Instant::now();
    (0..REPEATS).for_each(|_| drop(matrix.mm(&matrix)));
    (2 * SIDE.pow(3) * REPEATS) as f64 / started.elapsed().as_secs_f64() / 1e9
}
