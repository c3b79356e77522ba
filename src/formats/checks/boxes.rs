//! Whether boxes fit their pictures as they have been read. Another reading is only ever named, and never taken.

use super::Sample;
use crate::engine::rows::{BoxForm, BoxUnits, Conventions};
use crate::error::{Error, Result};
use crate::formats::search::Findings;
use crate::scene::{Rect, Region, Scene};

/// Boxes that it takes to tell a convention from a few slips.
pub(super) const ENOUGH: usize = 5;

/// A box in pixels, as left, top, width and height.
#[derive(Clone, Copy, PartialEq)]
struct SampledBox {
    sides: [f64; 4],
    picture: Option<[u32; 2]>,
}

fn boxes_of(scenes: &[Scene]) -> Vec<SampledBox> {
    let of_scene = |scene: &Scene| {
        let sampled = |region: &Region| {
            Some(SampledBox { sides: [region.x?, region.y?, region.width?, region.height?], picture: scene.size() })
        };
        scene.regions.iter().filter_map(sampled).filter(|sampled| sampled.sides != [0.0; 4]).collect::<Vec<_>>()
    };
    scenes.iter().flat_map(of_scene).collect()
}

impl SampledBox {
    fn is_inside_out(self) -> bool {
        self.sides[2] < 0.0 || self.sides[3] < 0.0
    }

    fn fits(self) -> bool {
        let [left, top, width, height] = self.sides;
        let rect = Rect { left, top, right: left + width, bottom: top + height };
        !self.is_inside_out() && self.picture.is_none_or(|size| rect.fits(size))
    }

    /// It was read in the form `read`. This is what its numbers mean in the form `meant`.
    fn reread(self, read: BoxForm, meant: BoxForm) -> Self {
        let [x, y, width, height] = self.sides;
        let numbers = match read {
            BoxForm::Xywh => self.sides,
            BoxForm::Xyxy => [x, y, x + width, y + height],
            BoxForm::Cxcywh => [x + width / 2.0, y + height / 2.0, width, height],
        };
        Self { sides: meant.read(numbers.map(Some)).map(Option::unwrap_or_default), ..self }
    }
}

pub(super) fn check(sample: &Sample, conventions: &mut Conventions, findings: &mut Findings) -> Result<()> {
    let name = &sample.boxes_name;
    let fail = |fault: String| Error::file(name, fault);
    if conventions.box_units.is_none() {
        settle_units(sample, conventions, findings).map_err(fail)?;
    }
    let mut scenes = sample.scenes.clone();
    scenes.retain(|scene| !scene.regions.is_empty());
    let units = Conventions { box_units: conventions.box_units, ..Conventions::default() };
    let mut faults = Vec::new();
    scenes.retain_mut(|scene| units.apply(scene, false).map_err(|fault| faults.push(fault)).is_ok());
    if let Some(fault) = faults.pop().filter(|_| scenes.is_empty()) {
        return Err(fail(fault));
    }
    let doubt = check_form(sample, &boxes_of(&scenes), conventions).map_err(fail)?;
    findings
        .warnings
        .extend(doubt.or_else(|| doubt_of_scores(&scenes, conventions)).map(|doubt| format!("{name}: {doubt}")));
    Ok(())
}

fn settle_units(sample: &Sample, conventions: &mut Conventions, findings: &mut Findings) -> Result<(), String> {
    let boxes = boxes_of(&sample.scenes);
    let numbers = || boxes.iter().flat_map(|sampled| sampled.sides);
    let largest = numbers().map(f64::abs).fold(0.0, f64::max);
    if numbers().all(|number| number.fract() == 0.0) {
        return Ok(());
    }
    let is_larger = |side: u32| move |sampled: &SampledBox| sampled.picture.map(|size| size[0].min(size[1]) > side);
    if largest <= 1.5 && boxes.iter().filter_map(is_larger(4)).all(|is_larger| is_larger) {
        if conventions.boxes.is_none() && (sample.traits.has_lists || sample.traits.has_sides) {
            return Err("its boxes' numbers are all from 0 to 1, so they are not pixels. Say what they are with \
                        --box-units fraction, and --boxes xywh, xyxy or cxcywh; YOLO's are cxcywh"
                .into());
        }
        conventions.box_units = Some(BoxUnits::Fraction);
        findings.notes.push(format!(
            "{}: read its boxes as fractions of the picture, since none is over a pixel",
            sample.boxes_name
        ));
    } else if (60.0..=100.5).contains(&largest)
        && boxes.len() >= ENOUGH
        && boxes.iter().all(|sampled| is_larger(200)(sampled) == Some(true))
    {
        return Err("its boxes' numbers all stop at 100, though its pictures are far larger; \
                    say what they are with --box-units percent or pixels"
            .into());
    }
    Ok(())
}

/// Returns a doubt that is too slight to stop the run.
fn check_form(sample: &Sample, boxes: &[SampledBox], conventions: &Conventions) -> Result<Option<String>, String> {
    let count = boxes.len();
    let read = conventions.boxes.unwrap_or_default();
    let is_stated = conventions.boxes.is_some();
    let is_open = sample.traits.has_lists || sample.traits.has_sides;
    let misfits = boxes.iter().filter(|sampled| !sampled.fits()).count();
    if misfits * 10 < count || misfits == 0 {
        return if sample.traits.has_lists && !is_stated { check_unsized(boxes) } else { Ok(None) };
    }

    let fits_as =
        |meant: &BoxForm| boxes.iter().filter(|sampled| !sampled.reread(read, *meant).fits()).count() * 50 <= count;
    let better = [BoxForm::Xywh, BoxForm::Xyxy, BoxForm::Cxcywh]
        .into_iter()
        .filter(|form| *form != read && is_open)
        .filter(fits_as);
    let better: Vec<_> = better.map(BoxForm::name).collect();
    let advice = match &better[..] {
        [] => "are the pictures' sizes right? --boxes and --box-units say what the numbers are".to_owned(),
        forms => format!("they fit as {}. Say which they are with --boxes {}", forms.join(" or "), forms[0]),
    };
    let told =
        format!("read as {}, {misfits} of its first {count} boxes do not fit their pictures; {advice}", read.name());

    let inside_out = boxes.iter().filter(|sampled| sampled.is_inside_out()).count();
    let is_mostly_wrong = misfits >= ENOUGH && misfits * 2 > count;
    // Names such as `width` are evidence too, so it takes more to doubt them.
    let least = if sample.traits.has_lists { 2 } else { ENOUGH };
    let is_insisted_on = is_stated && conventions.box_units == Some(BoxUnits::Pixels);
    let name = read.name();
    if is_stated && inside_out >= 2 && inside_out * 5 >= count {
        Err(told)
    } else if is_mostly_wrong && !is_insisted_on {
        Err(format!("{told}. --boxes {name} --box-units pixels takes them as they are"))
    } else if !is_stated && misfits >= least && !better.is_empty() {
        Err(format!("{told}. --boxes {name} takes them as they are"))
    } else {
        Ok(Some(told))
    }
}

/// Without a picture's size, corners show only in that each box's last two numbers are above its first two. So are
/// those of any box near the top left, so it takes boxes that would be narrower than their distance from there.
fn check_unsized(boxes: &[SampledBox]) -> Result<Option<String>, String> {
    let mut distinct: Vec<[f64; 4]> =
        boxes.iter().filter(|sampled| sampled.picture.is_none()).map(|sampled| sampled.sides).collect();
    distinct.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    distinct.dedup();
    let may_be_corners = distinct.iter().filter(|[x, y, third, fourth]| third >= x && fourth >= y).count();
    let far = distinct.iter().filter(|[x, y, third, fourth]| 2.0 * x > *third || 2.0 * y > *fourth).count();
    if distinct.len() < 2 || may_be_corners * 100 < distinct.len() * 99 || far * 3 < distinct.len() {
        return Ok(None);
    }
    let told = "each box's last two numbers are above its first two, as corners are, and no size of a picture can tell. \
                Say which they are with --boxes xyxy or --boxes xywh";
    if distinct.len() >= ENOUGH { Err(told.into()) } else { Ok(Some(told.into())) }
}

fn doubt_of_scores(scenes: &[Scene], conventions: &Conventions) -> Option<String> {
    let best = scenes.iter().flat_map(|scene| &scene.regions).filter_map(|region| region.score).reduce(f64::max)?;
    match conventions.min_score {
        _ if best > 1.0 => Some(format!("its scores go up to {best}, and --min-score takes them for probabilities")),
        Some(least) if best < least => {
            Some(format!("none of its first boxes reaches --min-score; the best scores {best}"))
        }
        _ => None,
    }
}
