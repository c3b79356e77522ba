//! `annotate --dry-run`: what has been understood of an input.

use std::collections::BTreeMap;

use super::{print, printable};
use crate::engine::Pipeline;
use crate::engine::rows::BoxUnits;
use crate::error::Result;
use crate::formats::{Description, Input, Row};
use crate::scene::{ParsedRow, Region, Scene};
use crate::wording::counted;

const SHOWN: usize = 8;

pub(super) fn print_files(input: &Input) -> Result<()> {
    let lines: Vec<String> = input.findings.descriptions.iter().flat_map(lines_of).collect();
    print(&printable(&lines.join("\n")))
}

fn lines_of(Description { name, files, layout, used, passed, dropped }: &Description) -> Vec<String> {
    let others = if *files > 1 { format!(" and {} more", files - 1) } else { String::new() };
    let lists = [("reads", used), ("passes through", passed), ("leaves", dropped)];
    let lists = lists.into_iter().filter(|(_, list)| !list.is_empty()).map(|(label, list)| format!("  {label} {list}"));
    [format!("{name}{others}: {layout}")].into_iter().chain(lists).collect()
}

#[derive(Default)]
struct Counts {
    images: u64,
    without_captions: u64,
    without_boxes: u64,
    without_size: u64,
    captions: u64,
    boxes: u64,
    misfits: u64,
    left_out: u64,
    categories: BTreeMap<String, u64>,
    rejects: u64,
    first_reject: Option<String>,
    /// The first with both captions and boxes, or else the first.
    example: Option<Scene>,
}

/// Reads the whole input.
pub(super) fn print_contents(input: &Input, pipeline: &Pipeline) -> Result<()> {
    let mut counts = Counts::default();
    let mut lines = 0;
    for index in 0..input.units() {
        let unit = input.read_after(index, lines)?;
        lines = unit.lines;
        counts.left_out += unit.boxes_left_out;
        unit.rows.into_iter().for_each(|row| counts.add(row, pipeline));
    }
    let mut lines = counts.lines(input);
    lines.extend(counts.example.iter().flat_map(lines_of_scene));
    print(&printable(&lines.join("\n")))
}

impl Counts {
    fn add(&mut self, Row { place, parsed }: Row, pipeline: &Pipeline) {
        let scene = match parsed
            .and_then(ParsedRow::into_scene)
            .and_then(|scene| scene.check(&pipeline.limits).map(|()| scene))
        {
            Ok(scene) => scene,
            Err(fault) => {
                self.rejects += 1;
                self.first_reject.get_or_insert_with(|| format!("{place}: {fault}"));
                return;
            }
        };
        self.images += 1;
        self.without_captions += u64::from(scene.captions.is_empty());
        self.without_boxes += u64::from(scene.regions.is_empty());
        self.without_size += u64::from(scene.size().is_none());
        self.captions += scene.captions.len() as u64;
        self.boxes += scene.regions.len() as u64;
        self.misfits += scene.regions.iter().filter(|region| scene.is_misfit(region)).count() as u64;
        for category in scene.regions.iter().filter_map(|region| region.category.clone()) {
            *self.categories.entry(category).or_default() += 1;
        }
        let is_whole = |scene: &Scene| !scene.captions.is_empty() && !scene.regions.is_empty();
        if self.example.as_ref().is_none_or(|example| !is_whole(example) && is_whole(&scene)) {
            self.example = Some(scene);
        }
    }

    fn lines(&self, input: &Input) -> Vec<String> {
        let images = |count| counted(count, "image", "images");
        let boxes = |count| counted(count, "box", "boxes");
        let totals = format!(
            "{}, {}, {}",
            images(self.images),
            counted(self.captions, "caption", "captions"),
            boxes(self.boxes)
        );
        let mut commonest: Vec<_> = self.categories.iter().collect();
        commonest.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let commonest: Vec<_> = commonest.iter().take(SHOWN).map(|(name, _)| name.as_str()).collect();
        let conventions = input.conventions();
        let units = match conventions.box_units.unwrap_or_default() {
            BoxUnits::Pixels => "pixels",
            BoxUnits::Fraction => "fractions",
            BoxUnits::Percent => "percent",
        };
        let form = conventions.boxes.unwrap_or_default().name();
        let first_reject = self.first_reject.as_deref().unwrap_or_default();
        let details = [
            (self.boxes, format!("boxes are in {units}, and {form} unless their fields' names say otherwise")),
            (
                self.categories.len() as u64,
                format!(
                    "{}, led by {}",
                    counted(self.categories.len() as u64, "category", "categories"),
                    commonest.join(", ")
                ),
            ),
            (self.without_captions, format!("{} without captions", images(self.without_captions))),
            (self.without_boxes, format!("{} without boxes", images(self.without_boxes))),
            (self.without_size, format!("{} without a size", images(self.without_size))),
            (self.misfits, format!("{} out of the picture's bounds", boxes(self.misfits))),
            (self.left_out, format!("{} left out by --min-score", boxes(self.left_out))),
            (
                self.rejects,
                format!("{} to be rejected. The first is {first_reject}", counted(self.rejects, "row", "rows")),
            ),
        ];
        let details = details.into_iter().filter(|(count, _)| *count > 0).map(|(_, detail)| format!("  {detail}"));
        [String::new(), totals].into_iter().chain(details).collect()
    }
}

fn lines_of_scene(scene: &Scene) -> Vec<String> {
    let size = scene.size().map(|[width, height]| format!("{width}x{height}"));
    let title: Vec<String> =
        [Some(format!("image {}", scene.image_id)), scene.file_name.clone(), size].into_iter().flatten().collect();
    let mut lines = vec![String::new(), title.join(", ")];
    lines.extend(scene.captions.iter().take(SHOWN).map(|caption| format!("  {:?}", caption.text)));
    lines.extend(scene.regions.iter().take(SHOWN).map(line_of_box));
    lines.extend(scene.regions.len().checked_sub(SHOWN + 1).map(|more| format!("  and {} more", more + 1)));
    lines
}

fn line_of_box(region: &Region) -> String {
    let [x, y, width, height] = [region.x, region.y, region.width, region.height]
        .map(|side| side.map_or("null".into(), |side| ((side * 10.0).round() / 10.0).to_string()));
    let score = region.score.map(|score| format!(", score {score}")).unwrap_or_default();
    format!("  {}: x {x}, y {y}, width {width}, height {height}{score}", region.category.as_deref().unwrap_or("a box"))
}
