//! Relation inference beside the thesis's printed program in HiGHS, on the same scores of Flickr30k test images.
//!
//! `make bench-relations` unpacks the corpus and runs this.

mod support;

use serde_json::Value;

const IMAGES: &str = "100";

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let gold =
        std::path::Path::new(&std::env::var_os("FLICKR").expect("FLICKR names the corpus's folder")).join("test.txt");
    let [(fast, fast_value), (printed, printed_value)] = ["relation", "relation_printed"].map(|scheme| {
        let pipeline = folder.path().join("pipeline.toml");
        let settings = format!("convention = 'flickr30k'\ninference = {{ scheme = '{scheme}', solver = 'highs', budget = 1_000_000_000_000 }}");
        std::fs::write(&pipeline, settings).unwrap();
        let output = support::Build::Full.command().arg("eval").arg(&gold).args(["--json", "--device", "cpu", "--limit", IMAGES, "--pipeline"]).arg(pipeline).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let spent = &serde_json::from_slice::<Value>(&output.stdout).unwrap()["inference"];
        assert_eq!(spent["problems"]["unproved"], 0);
        (spent["seconds"].as_f64().unwrap(), spent["relation_objective"].as_f64().unwrap())
    });
    assert!((fast_value - printed_value).abs() < 1e-3, "the optima differ: {fast_value} and {printed_value}");
    println!(
        "{IMAGES} images, the same optimum ({fast_value:.3}): {:.2} ms against {printed:.1} s in HiGHS, ratio {:.0}",
        1e3 * fast,
        printed / fast
    );
}
