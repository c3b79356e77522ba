//! All the stages for one scene that people have corrected.

use super::{Engine, Solution};
use crate::engine::corrections::{Correction, Resolution, Unapplied};
use crate::error::Result;
use crate::grid::cells;
use crate::scene::{Label, Scene};

pub(crate) struct Corrected {
    pub scene: Scene,
    pub solution: Solution,
    pub unapplied: Vec<Unapplied>,
}

impl Engine {
    /// Solves the scene around its corrections.
    pub(crate) fn correct(&self, scene: Scene, corrections: &[Correction]) -> Result<Corrected> {
        let (scene, document) = self.chunk(vec![Ok((scene, ()))], &mut 0).remove(0)?;
        let found = || document.mentions.iter().map(|mention| mention.span);
        let resolution = Resolution::new(corrections, &scene, found());
        let given = scene.mentions.clone();
        let chunked = if resolution.spans.iter().copied().eq(found()) {
            vec![Ok((scene, document))]
        } else {
            // No token crosses a mention's edge, so other mentions mean other tokens.
            self.chunk(vec![Ok((Scene { mentions: Some(resolution.spans.clone()), ..scene }, ()))], &mut 0)
        };
        let (mut scene, mut scored) = self.prepare_chunked(chunked)?.remove(0)?;
        let (constraints, unapplied) = resolution.constraints(&scene, &scored.features.layout.sources);
        let decisions = self.decide(&scored, Some(&constraints).filter(|_| !corrections.is_empty()));
        // A link that a person made is certain, for the whole entity.
        let mentions = scored.scores.mentions();
        let regions = scored.scores.regions();
        for (mention, region) in cells(mentions, regions).filter(|&(m, r)| constraints.link(m, r) == Some(true)) {
            for partner in (0..mentions).filter(|&other| decisions.labels[(mention, other)] == Label::Coreference) {
                scored.scores.affinity[(partner, region)] = 1.0;
            }
        }
        let mut solution = self.assemble(&mut scene, scored, &decisions);
        solution.annotation.reviewed = resolution.reviewed(&unapplied);
        scene.mentions = given;
        Ok(Corrected { scene, solution, unapplied })
    }
}
