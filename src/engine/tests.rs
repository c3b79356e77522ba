use std::sync::Arc;

use super::{Batch, Engine, PixelStage, Scored, TorchParts};
use crate::error::Result;
use crate::features::Features;
use crate::inference::Scores;
use crate::model::Scorer;
use crate::scene::Scene;

/// Panics at any batch that has a scene of three mentions.
struct Brittle(Arc<dyn Scorer>);

impl Scorer for Brittle {
    fn score(&self, scenes: Vec<Features>, flops: &mut u64) -> Result<Vec<(Features, Scores)>> {
        assert!(scenes.iter().all(|scene| scene.mention_count() != 3), "a test's panic");
        self.0.score(scenes, flops)
    }
}

impl PixelStage for Brittle {
    fn look(&self, _: &Engine, batch: Batch<Scored>) -> Result<Batch<Scored>> {
        assert!(batch.iter().flatten().all(|(_, scored)| scored.scores.mentions() != 3), "a test's panic");
        Ok(batch)
    }
}

#[test]
fn a_panic_costs_only_its_own_scene() {
    let sound = Engine::new().unwrap();
    let brittle = Arc::new(Brittle(sound.scorer.clone()));
    let captions = ["A dog on a sofa.", "A man with a hat on a horse.", "A cat."];
    let run = |engine: &Engine| {
        let solved = engine.run(captions.map(|caption| Ok(Scene::new(caption, [caption], [])))).unwrap();
        solved.into_iter().map(|row| row.map(|(_, solution)| solution.annotation)).collect::<Vec<_>>()
    };
    let expected = run(&sound);
    for parts in [
        TorchParts { scorer: Some(brittle.clone()), pixels: None },
        TorchParts { scorer: None, pixels: Some(brittle.clone()) },
    ] {
        let found = run(&Engine::with_parts(sound.pipeline.clone(), sound.model.clone(), parts).unwrap());
        assert!(found[1].as_ref().is_err_and(|fault| fault.to_string().contains("a test's panic")));
        assert!([0, 2].iter().all(|&row| found[row].as_ref().unwrap() == expected[row].as_ref().unwrap()));
    }
}
