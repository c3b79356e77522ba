//! What a run counts of its rows, and the warnings that follow from that.

use serde::{Deserialize, Serialize};

use crate::engine::rows::is_category_id;
use crate::engine::{PixelUse, Solution};
use crate::scene::{Region, Scene, Solved};
use crate::wording::counted;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Counts {
    pub rows_in: u64,
    pub rows_out: u64,
    pub rejects: u64,
    pub mentions: u64,
    pub entities: u64,
    pub links: u64,
    pub relations: u64,
    pub unusable_regions: u64,
    pub scenes_out_of_budget: u64,
    pub picture_faults: u64,
    /// Runs of table version 1 have none of these.
    #[serde(default)]
    pub misfit_regions: u64,
    #[serde(default)]
    pub doubtful_regions: u64,
    #[serde(default)]
    pub regions_with_category_ids: u64,
    #[serde(default)]
    pub regions_under_min_score: u64,
}

impl Counts {
    pub fn of_row(scene: &Scene, Solution { annotation, pixel_use, .. }: &Solution) -> Self {
        let regions =
            |holds: &dyn Fn(&Region) -> bool| scene.regions.iter().filter(|region| holds(region)).count() as u64;
        Self {
            rows_in: 1,
            rows_out: 1,
            rejects: 0,
            mentions: annotation.mentions.len() as u64,
            entities: annotation.entities.len() as u64,
            links: annotation.entities.iter().map(|entity| entity.links.len() as u64).sum(),
            relations: annotation.relations.len() as u64,
            unusable_regions: regions(&|region| scene.visible_rect(region).is_none()),
            scenes_out_of_budget: (annotation.solved == Solved::Budget).into(),
            picture_faults: matches!(pixel_use, PixelUse::Failed(_)).into(),
            misfit_regions: regions(&|region| scene.is_misfit(region)),
            doubtful_regions: regions(&|region| region.scores_under(Region::DOUBTFUL_SCORE)),
            regions_with_category_ids: regions(&|region| region.category.as_deref().is_some_and(is_category_id)),
            regions_under_min_score: 0,
        }
    }

    /// With `has_min_score`, the user has said which scores count.
    pub fn warnings(&self, has_min_score: bool) -> Vec<String> {
        let boxes = |count| counted(count, "box", "boxes");
        let mut warnings = Vec::new();
        if self.scenes_out_of_budget > 0 {
            let scenes = counted(self.scenes_out_of_budget, "scene", "scenes");
            warnings.push(format!("the solver's budget ran out on {scenes}, marked solved = 'budget'"));
        }
        if self.unusable_regions > 0 {
            let unusable = boxes(self.unusable_regions);
            warnings.push(format!("gave no link to {unusable} with a missing number or no area in the picture"));
        }
        if self.misfit_regions > 0 {
            let misfits = boxes(self.misfit_regions);
            warnings.push(format!(
                "found {misfits} well past the picture's edge or inside its first pixel; are --boxes and --box-units right?"
            ));
        }
        if self.regions_with_category_ids > 0 {
            let unnamed = boxes(self.regions_with_category_ids);
            warnings.push(format!("found {unnamed} whose category is an id and not a name; --categories gives a list"));
        }
        if self.doubtful_regions > 0 && !has_min_score {
            let doubtful = boxes(self.doubtful_regions);
            let least = Region::DOUBTFUL_SCORE;
            warnings
                .push(format!("gave no link to {doubtful} with a score under {least}; --min-score sets another bar"));
        }
        warnings
    }
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.rows_in += other.rows_in;
        self.rows_out += other.rows_out;
        self.rejects += other.rejects;
        self.mentions += other.mentions;
        self.entities += other.entities;
        self.links += other.links;
        self.relations += other.relations;
        self.unusable_regions += other.unusable_regions;
        self.scenes_out_of_budget += other.scenes_out_of_budget;
        self.picture_faults += other.picture_faults;
        self.misfit_regions += other.misfit_regions;
        self.doubtful_regions += other.doubtful_regions;
        self.regions_with_category_ids += other.regions_with_category_ids;
        self.regions_under_min_score += other.regions_under_min_score;
    }
}
