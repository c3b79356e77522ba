//! All the stages for one scene that people have corrected.

use super::{Engine, PixelUse, Scored, Solution};
use crate::engine::corrections::{Correction, Draft, Edit, RegionKey, Regrounding, Resolution, Unapplied};
use crate::error::Result;
use crate::inference::{Constraints, Effort, Givens, ground};
use crate::scene::{Reviewed, Scene, Span};

pub(crate) struct Corrected {
    pub scene: Scene,
    pub solution: Solution,
    pub unapplied: Vec<Unapplied>,
}

/// A scene that is scored for its draft's mentions.
struct Correcting {
    scene: Scene,
    scored: Scored,
    draft: Draft,
    effort: Effort,
}

impl Engine {
    /// The scene with its corrections. The same ones always give the same scene, so undoing one restores it.
    pub(crate) fn correct(&self, scene: Scene, corrections: &[Correction]) -> Result<Corrected> {
        let given = scene.mentions.clone();
        let (constraints, steps) = Correction::constraints_and_steps(corrections);
        let (mut correcting, mut unapplied) = self.solve_around(scene, constraints)?;
        for step in steps {
            let Correcting { scene, scored, draft, .. } = &mut correcting;
            let (in_doubt, fault) = draft.take(step, scene, &scored.features.layout.sources);
            unapplied.extend(fault);
            self.score_again(&mut correcting)?;
            self.reground(&mut correcting, &in_doubt);
        }

        let Correcting { mut scene, mut scored, draft, effort } = correcting;
        let usable = &scored.features.layout.sources;
        let decisions = draft.decisions(usable, effort);
        // A link that a person made is certain.
        for (affinity, &is_said) in scored.scores.affinity.cells_mut().iter_mut().zip(draft.said_links(usable).cells())
        {
            *affinity = if is_said { 1.0 } else { *affinity };
        }
        let mut solution = self.assemble(&mut scene, scored, &decisions);
        draft.mark_certain(&mut solution.annotation);
        let is_accepted = steps.is_empty() && ends_accepted(constraints, &unapplied);
        solution.annotation.reviewed =
            corrections.last().map(|_| if is_accepted { Reviewed::Accepted } else { Reviewed::Corrected });
        scene.mentions = given;
        Ok(Corrected { scene, solution, unapplied })
    }

    /// With no corrections, that is the scene as the model has it.
    fn solve_around(&self, scene: Scene, corrections: &[Correction]) -> Result<(Correcting, Vec<Unapplied>)> {
        let (scene, document) = self.chunk(vec![Ok((scene, ()))], &mut 0).remove(0)?;
        let found = || document.mentions.iter().map(|mention| mention.span);
        let resolution = Resolution::new(corrections, &scene, found());
        let (scene, scored) = if resolution.spans.iter().copied().eq(found()) {
            self.prepare_chunked(vec![Ok((scene, document))])?.remove(0)?
        } else {
            self.score_spans(scene, resolution.spans.clone())?
        };
        let usable = &scored.features.layout.sources;
        let (constraints, unapplied) = resolution.constraints(&scene, usable);
        let decisions = self.decide(&scored, Some(&constraints).filter(|_| !corrections.is_empty()));
        let mut draft = Draft::new(&resolution.spans, usable, &decisions, &constraints);
        if ends_accepted(corrections, &unapplied) && corrections.iter().all(|own| own.format_version > 1) {
            draft.accept();
        }
        Ok((Correcting { scene, scored, draft, effort: decisions.effort }, unapplied))
    }

    /// No token crosses a mention's edge, so other mentions mean other tokens.
    fn score_spans(&self, scene: Scene, spans: Vec<Span>) -> Result<(Scene, Scored)> {
        self.prepare(vec![Ok((Scene { mentions: Some(spans), ..scene }, ()))])?.remove(0)
    }

    /// If the draft's mentions have changed.
    fn score_again(&self, correcting: &mut Correcting) -> Result<()> {
        let spans = correcting.draft.spans();
        if correcting.scored.features.document.mentions.iter().map(|mention| mention.span).eq(spans.iter().copied()) {
            return Ok(());
        }
        let (scene, scored) = self.score_spans(correcting.scene.clone(), spans)?;
        if scored.pixel_use == PixelUse::ProposedBoxes {
            correcting.draft.renumber_regions(|region| RegionKey::new(correcting.scene.region(region)).find(&scene));
        }
        correcting.scene = scene;
        correcting.scored = scored;
        Ok(())
    }

    fn reground(&self, Correcting { scored, draft, effort, .. }: &mut Correcting, in_doubt: &[Regrounding]) {
        if in_doubt.is_empty() {
            return;
        }
        let usable = &scored.features.layout.sources;
        draft.reground(in_doubt, usable, |draft, fixed| {
            let proposals = (scored.pixel_use == PixelUse::ProposedBoxes).then_some(&scored.features);
            let givens = Givens { allowed: None, constraints: Some(&Constraints::of_links(&fixed)), proposals };
            let grounded = ground(draft.decisions(usable, *effort), &scored.scores, givens, &self.pipeline.inference);
            *effort = grounded.effort;
            grounded.links
        });
    }
}

fn ends_accepted(corrections: &[Correction], unapplied: &[Unapplied]) -> bool {
    corrections.last().is_some_and(|last| {
        matches!(last.edit, Edit::Accept(_)) && unapplied.iter().all(|fault| fault.number != last.number)
    })
}
