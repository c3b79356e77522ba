//! An audit in words.

use indexmap::IndexMap;

use super::Audit;
use crate::formats::export::NO_SUPPORT;
use crate::wording::{counted, grouped};

impl Audit {
    /// What it could not judge, as warnings.
    pub fn blind_spots(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.chair_s.is_none() {
            warnings.push("no image has a box with a category, so there is nothing to measure CHAIR against".into());
        } else if self.images_without_boxes > 0 {
            warnings.push(format!(
                "found {} with no box of any category, where CHAIR goes by the other captions alone",
                counted(self.images_without_boxes, "image", "images")
            ));
        }
        // A few dozen photographs of anything have more of COCO's categories than that.
        if self.assumes_coco && self.images >= 50 && (1..20).contains(&self.boxed_categories) {
            warnings.push(format!(
            "only {} of COCO's 80 categories have any box; if the others were never looked for, --categories gives the list",
            self.boxed_categories
        ));
        }
        if self.mentions_with_support == 0 && self.captions > 0 {
            warnings.push(NO_SUPPORT.into());
        } else if self.unjudged_captions > 0 {
            let captions = counted(self.unjudged_captions, "caption", "captions");
            warnings.push(format!("found {captions} in which nothing could be judged, which --min-support keeps"));
        }
        warnings
    }

    /// What to say if the audit was given a list of categories of its own.
    pub fn doubt_of_other_list(&self) -> Option<String> {
        let doubt = "support is as `annotate` stored it; for that to go by this list too, annotate with --categories";
        (self.mentions_with_support > 0).then(|| doubt.into())
    }

    pub fn as_text(&self) -> String {
        let mut lines = vec![format!(
            "{}, {}, {} list of {}\n",
            counted(self.images, "image", "images"),
            counted(self.captions, "caption", "captions"),
            if self.assumes_coco { "COCO's" } else { "a" },
            counted(self.listed_categories as u64, "category", "categories")
        )];
        let rate = |name: &str, part: u64, whole: u64, what: &str| {
            format!(
                "{name:<12}{:>5.1}%   {} of {} {what}",
                100.0 * part as f64 / whole.max(1) as f64,
                grouped(part),
                grouped(whole)
            )
        };
        let has_boxes = self.chair_s.is_some();
        if has_boxes {
            let what = "captions name a category that no box or other caption has";
            lines.push(rate("CHAIRs", self.hallucinating_captions, self.captions, what));
            lines.push(rate("CHAIRi", self.hallucinated_mentions, self.category_mentions, "mentions of a category do"));
        }
        if self.mentions_with_support > 0 {
            let what = "mentions have a support under 0.5";
            lines.push(rate("unsupported", self.unsupported_mentions, self.mentions_with_support, what));
            lines.push(rate("", self.unsupported_captions, self.captions, "captions have such a mention"));
        }
        let mut section = |heading: String, entries: Vec<String>| {
            if !entries.is_empty() {
                lines.push(format!("\n{heading}"));
                lines.extend(entries.into_iter().map(|entry| format!("  {}", entry.replace('\n', " "))));
            }
        };
        let counts = |counts: &IndexMap<String, u64>| {
            counts.iter().map(|(word, &uses)| format!("{word:<24}{:>10}", grouped(uses))).collect()
        };
        if has_boxes {
            section("commonest hallucinated categories".into(), counts(&self.commonest_hallucinated_categories));
        }
        section("commonest unsupported words".into(), counts(&self.commonest_unsupported_words));
        let captions = self.least_supported_captions.iter().map(|row| {
            let phrase = row.least_supported.as_deref().unwrap_or_default();
            format!("{:.2}  {}  [{phrase}]  {}", row.support.unwrap_or_default(), row.image_id, shortened(&row.text))
        });
        section("least supported captions".into(), captions.collect());
        let missing = self.missing_boxes.iter().filter(|_| has_boxes);
        let missing = missing.map(|own| format!("{}  {}, in {} captions", own.image_id, own.category, own.captions));
        section(format!("boxes that seem to be missing: {}", grouped(self.missing_box_count)), missing.collect());
        lines.join("\n")
    }
}

fn shortened(text: &str) -> String {
    const LONGEST: usize = 100;
    match text.trim().char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text.trim()[..end]),
        None => text.trim().to_owned(),
    }
}
