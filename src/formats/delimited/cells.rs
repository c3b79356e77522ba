//! Numbers and ids as spreadsheets write them.

use std::borrow::Cow;

use crate::engine::rows::{RegionField, Slot};

/// What spreadsheets, R and pandas write for a missing number.
const MISSING: [&str; 7] = ["na", "n/a", "#n/a", "nan", "null", "none", "-"];

pub(super) fn holds_numbers(slot: Slot) -> bool {
    use RegionField::*;
    match slot {
        Slot::OfBox(field, _) => !matches!(field, Category | Id | Bbox | Corners | Features),
        _ => matches!(slot, Slot::ImageWidth | Slot::ImageHeight),
    }
}

/// What a table's numbers have shown of the comma and the point.
#[derive(Debug, Default)]
pub(super) struct DecimalMark {
    is_comma: bool,
    is_point: bool,
    /// The first cell, such as `1,234`, that could be either, and its row.
    doubt: Option<(u64, String)>,
}

impl DecimalMark {
    pub fn note(&mut self, row: u64, slot: Slot, cell: &str) {
        let cell = cell.trim().trim_end_matches('%');
        let Some(at) = cell.rfind([',', '.']) else { return };
        let (whole, decimals) = (cell[..at].trim_start_matches('-'), &cell[at + 1..]);
        if !whole.bytes().chain(decimals.bytes()).all(|byte| byte.is_ascii_digit() || b",.".contains(&byte)) {
            return;
        }
        let is_comma = cell.as_bytes()[at] == b',';
        let may_group = decimals.len() == 3 && (1..=3).contains(&whole.len()) && !whole.starts_with('0');
        // A picture's size is whole, so there the mark groups thousands.
        let groups = may_group && !matches!(slot, Slot::OfBox(..)) && decimals != "000";
        if groups || !may_group {
            *if is_comma != groups { &mut self.is_comma } else { &mut self.is_point } = true;
        } else if is_comma && self.doubt.is_none() {
            self.doubt = Some((row, cell.to_owned()));
        }
    }

    /// Whether it is the comma.
    pub fn settle(self) -> Result<bool, String> {
        match self {
            Self { is_comma: true, is_point: true, .. } => {
                Err("some of its numbers have a decimal comma and others a decimal point; write them all alike".into())
            }
            Self { is_comma: false, is_point: false, doubt: Some((row, cell)) } => Err(format!(
                "row {row}: the comma of {cell} may mark decimals or thousands; save the numbers with a decimal point and no grouping"
            )),
            Self { is_comma, .. } => Ok(is_comma),
        }
    }
}

/// A cell as JSON would have it, or `None` if it is empty.
pub(super) fn cleaned(slot: Slot, cell: &str, has_decimal_comma: bool) -> Result<Option<Cow<'_, str>>, String> {
    let trimmed = cell.trim();
    Ok(match slot {
        _ if trimmed.is_empty() => None,
        Slot::Captions => Some(cell.into()),
        _ if holds_numbers(slot) => number(trimmed, has_decimal_comma),
        Slot::ImageId if is_rounded(trimmed) => {
            return Err(format!("image_id is {trimmed}, which a spreadsheet has rounded; format that column as text"));
        }
        // pandas writes the integers of a column with gaps as floats.
        _ => Some(trimmed.strip_suffix(".0").filter(|whole| whole.parse::<u64>().is_ok()).unwrap_or(trimmed).into()),
    })
}

fn number(cell: &str, has_decimal_comma: bool) -> Option<Cow<'_, str>> {
    if MISSING.iter().any(|missing| cell.eq_ignore_ascii_case(missing)) {
        return None;
    }
    let has_marks = cell.contains([',', '%']) || has_decimal_comma && cell.contains('.');
    if !has_marks {
        return Some(cell.into());
    }
    let plain = if has_decimal_comma { cell.replace('.', "").replace(',', ".") } else { cell.replace(',', "") };
    let number = match plain.strip_suffix('%') {
        Some(percent) => format!("{}e-2", percent.trim_end()),
        None => plain,
    };
    // Anything else is refused in its own words.
    Some(if number.parse::<f64>().is_ok() { number.into() } else { cell.into() })
}

/// As in `1.00009E+11`.
fn is_rounded(id: &str) -> bool {
    id.contains(['.', ',']) && id.to_ascii_uppercase().contains("E+") && id.replace(',', ".").parse::<f64>().is_ok()
}
