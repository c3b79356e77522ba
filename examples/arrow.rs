//! Annotates an Arrow batch, and leaves its bad row out: `cargo run --release --no-default-features --example arrow`.

use std::sync::Arc;

use entiflow::Engine;
use entiflow::arrow::array::{ArrayRef, AsArray, ListBuilder, RecordBatch, StringArray, StringBuilder};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut captions = ListBuilder::new(StringBuilder::new());
    captions.append_value([Some("A dog chases a frisbee."), Some("A brown dog runs.")]);
    captions.append_value([Some("A cat sleeps.")]);
    let scenes = RecordBatch::try_from_iter([
        ("image_id", Arc::new(StringArray::from(vec![Some("park"), None])) as ArrayRef),
        ("captions", Arc::new(captions.finish())),
    ])?;

    let table = Engine::new()?.annotate_or_skip(&scenes, |_, fault| println!("skipped {fault}"))?;

    let entities = table["entities"].as_list::<i32>();
    for (row, image_id) in table["image_id"].as_string::<i32>().iter().flatten().enumerate() {
        let entities = entities.value(row);
        let labels: Vec<&str> = entities.as_struct()["label"].as_string::<i32>().iter().flatten().collect();
        println!("{image_id}: {}", labels.join(", "));
    }
    Ok(())
}
