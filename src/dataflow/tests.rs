use std::path::Path;
use std::sync::Arc;

use super::{Job, Outcome, Shard, run};
use crate::error::Result;
use crate::formats::{Input, Options};
use crate::model::{Device, Model};
use crate::setup::Setup;
use crate::storage::Location;

fn annotate(input: &Path, output: &Path, panic_at_unit: Option<usize>) -> Result<Outcome> {
    let job = Job {
        input: Input::open(&[input.display().to_string()], Options::default())?,
        output: Location::Disk(output.into()),
        setup: Setup::new(Arc::default(), Model::open(None)?, Device::Cpu, None, 1)?,
        workers: 2,
        shard: Shard::WHOLE,
        hosts: None,
        max_rejects: None,
        overwrite: false,
        panic_at_unit,
    };
    run(job, &mut |_, _| Ok(()))
}

#[test]
fn a_workers_panic_ends_the_run_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let [input, broken, whole] = ["rows.json", "broken", "whole"].map(|name| folder.path().join(name));
    let rows: Vec<_> = (0..3000)
        .map(|id| serde_json::json!({ "image_id": id, "captions": [format!("{} dogs in a park.", id % 7 + 2)] }))
        .collect();
    std::fs::write(&input, serde_json::to_vec(&rows).unwrap()).unwrap();

    let error = annotate(&input, &broken, Some(4)).unwrap_err().to_string();
    assert!(error.contains("a bug in entiflow") && error.contains("a test's panic"), "{error}");
    assert!(!broken.join("_SUCCESS").exists());
    let kept = crate::table::Status::of(Location::Disk(broken.clone())).unwrap().report.counts.rows_out;
    let resumed = annotate(&input, &broken, None).unwrap();
    assert_eq!((kept + resumed.rows, resumed.report.counts.rows_out), (3000, 3000));

    annotate(&input, &whole, None).unwrap();
    let parts = |output: &Path| {
        Location::Disk(output.join("scenes"))
            .list()
            .unwrap()
            .iter()
            .map(|file| file.location.read().unwrap())
            .collect::<Vec<_>>()
    };
    assert!(parts(&broken) == parts(&whole));
}
