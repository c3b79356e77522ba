//! Images' tallies as figures in percent, with bootstrap intervals.

use indexmap::IndexMap;
use serde::Serialize;

use super::tally::{Share, Tally};
use super::{BINS, ratio};
use crate::inference::Effort;

const RESAMPLES: usize = 1000;

#[derive(Serialize)]
pub(crate) struct Report {
    #[serde(flatten)]
    pub figures: IndexMap<String, f64>,
    pub images: usize,
    /// 95% intervals, from resampling the images.
    pub intervals: IndexMap<String, [f64; 2]>,
    pub link_thresholds: Vec<Threshold>,
    /// Only where a pipeline was run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub inference: Option<Spent>,
}

/// What keeping only the links of at least this confidence would give.
#[derive(Serialize)]
pub(crate) struct Threshold {
    pub min_confidence: f64,
    pub precision: f64,
    pub recall: f64,
}

#[derive(Serialize, Default)]
pub(crate) struct Spent {
    pub problems: Effort,
    pub seconds: f64,
    /// The value of thesis equation 4.1, summed over the images.
    pub relation_objective: f64,
    pub picture_faults: u64,
}

/// Through text, which rounds as Python does.
pub(super) fn percent(share: f64) -> f64 {
    format!("{:.2}", 100.0 * share).parse().unwrap_or(f64::NAN)
}

fn total<'a>(tallies: impl Iterator<Item = &'a Tally>) -> Tally {
    let mut total = Tally::default();
    tallies.for_each(|tally| total.absorb(tally));
    total
}

/// Each figure's name and value; `None` where it has nothing to measure.
fn figures(total: &Tally) -> Vec<((&'static str, &'static str), Option<f64>)> {
    let plain = total.shares.iter().filter(|share| !share.name.0.starts_with("blanc"));
    let share = |name| {
        total.shares.iter().find(|share| share.name == name).map_or((0.0, 0.0), |share| (share.part, share.whole))
    };
    let has_attachments = share(("attachment", "r")).1 > 0.0;
    let has_facts = share(("fact", "r")).1 > 0.0;
    let has_boxes = share(("correct", "images_grounding")).1 > 0.0;
    let is_measured = |share: &Share| match share.name {
        ("part_of" | "wears" | "attachment", _) => has_attachments,
        ("fact", _) => has_facts,
        (name, part) if name == "grounding" || part.ends_with("grounding") => has_boxes,
        (name, _) => share.whole > 0.0 || !name.starts_with("count") && name != "detection",
    };
    let mut figures: Vec<_> =
        plain.map(|share| (share.name, is_measured(share).then(|| ratio(share.part, share.whole)))).collect();
    // BLANC is the mean over the two kinds of pair, or over the one kind that gold has.
    let kinds: Vec<_> =
        ["blanc_joined", "blanc_apart"].into_iter().filter(|&kind| share((kind, "r")).1 > 0.0).collect();
    for measure in ["p", "r", "f1"] {
        let sum = kinds.iter().map(|&kind| share((kind, measure))).map(|(part, whole)| ratio(part, whole)).sum();
        figures.push((("blanc", measure), Some(ratio(sum, kinds.len() as f64))));
    }
    let (links, gap) = total
        .bins
        .iter()
        .fold((0.0, 0.0), |(links, gap), [count, confidence, right]| (links + count, gap + (confidence - right).abs()));
    figures.push((("link", "calibration_error"), (links > 0.0).then(|| gap / links)));
    figures
}

impl Report {
    pub(super) fn new(tallies: &[Tally], inference: Option<Spent>) -> Self {
        let all = total(tallies.iter());
        let mut random = fastrand::Rng::with_seed(1);
        let resampled: Vec<_> = (0..RESAMPLES)
            .map(|_| figures(&total(tallies.iter().map(|_| &tallies[random.usize(..tallies.len())]))))
            .collect();
        let mut report = Self {
            figures: IndexMap::new(),
            images: tallies.len(),
            intervals: IndexMap::new(),
            link_thresholds: Vec::new(),
            inference,
        };
        for (index, ((measure, part), value)) in figures(&all).into_iter().enumerate() {
            let mut values: Vec<f64> = resampled.iter().filter_map(|figures| figures[index].1).collect();
            let Some(value) = value.filter(|_| !values.is_empty()) else { continue };
            values.sort_by(f64::total_cmp);
            let tail = values.len() / 40;
            report.figures.insert(format!("{measure}_{part}"), percent(value));
            report
                .intervals
                .insert(format!("{measure}_{part}"), [values[tail], values[values.len() - 1 - tail]].map(percent));
        }
        let mut queue: Vec<_> = tallies.iter().filter_map(|tally| Some((tally.risk?, tally.wrong_links))).collect();
        queue.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (kind, name) in ["queue_wrong_links", "queue_wrong_or_missing"].into_iter().enumerate() {
            let errors = |scenes: &[(f32, [usize; 2])]| scenes.iter().map(|scene| scene.1[kind]).sum::<usize>() as f64;
            if queue.len() >= 5 && errors(&queue) > 0.0 {
                report.figures.insert(name.into(), percent(errors(&queue[..queue.len() / 5]) / errors(&queue)));
            }
        }
        let gold_links =
            all.shares.iter().find(|share| share.name == ("grounding", "r")).map_or(0.0, |share| share.whole);
        for least in 0..BINS {
            let (links, right) =
                all.bins[least..].iter().fold((0.0, 0.0), |(links, right), bin| (links + bin[0], right + bin[2]));
            let precision = percent(ratio(right, links));
            let recall = percent(ratio(right, gold_links));
            report.link_thresholds.extend((links > 0.0).then_some(Threshold {
                min_confidence: least as f64 / BINS as f64,
                precision,
                recall,
            }));
        }
        report
    }
}
