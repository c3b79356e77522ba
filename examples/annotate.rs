//! Annotates one scene with the library: `cargo run --release --example annotate`.

use entiflow::{Annotator, Error, Region, Scene};

fn main() -> Result<(), Error> {
    let captions = ["Two women share an umbrella.", "A woman talks to an older woman in the rain."];
    let regions = [
        Region::new([90.0, 110.0, 190.0, 360.0], Some("person")),
        Region::new([320.0, 130.0, 180.0, 340.0], Some("person")),
        Region::new([120.0, 10.0, 380.0, 140.0], Some("umbrella")),
    ];
    let annotation = Annotator::new()?.annotate(&Scene::new("rain", captions, regions).with_size(640, 480))?;
    for mention in &annotation.mentions {
        let links = mention.entity_index.iter().flat_map(|&entity| &annotation.entities[entity].links);
        println!("{:<16} boxes {:?}", mention.phrase, links.map(|link| link.region_index).collect::<Vec<_>>());
    }
    Ok(())
}
