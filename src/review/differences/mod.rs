//! What one row of an image says and another does not: a table's beside gold's, or a scene after a correction beside
//! what it was before.

mod compare;
mod matching;

use serde::Serialize;

use crate::engine::corrections::Edit;
use crate::scene::{Gold, Span};
use compare::compare;

/// A line for the page, and what it lights in our row and in theirs.
#[derive(Serialize)]
pub(super) struct Line {
    text: String,
    ours: Subjects,
    theirs: Subjects,
}

/// By index.
#[derive(Clone, Default, Serialize)]
struct Subjects {
    mentions: Vec<usize>,
    regions: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Topic {
    /// A caption or a box that only one row has.
    Input,
    /// Its edges, and whether it is visual.
    Mention,
    /// A chain or a subset.
    Standing,
    Link,
    /// What the model adds to a person's labels: types, counts, `part_of` and `wears`.
    Detail,
}

/// What each row says of something, as a clause. At least one says anything.
struct Difference {
    topic: Topic,
    we_say: Option<String>,
    they_say: Option<String>,
    ours: Subjects,
    theirs: Subjects,
}

pub(super) fn from_gold(row: &Gold, gold: &Gold) -> Vec<Line> {
    let line = |Difference { we_say, they_say, ours, theirs, .. }| {
        let text = match (we_say, they_say) {
            (Some(ours), Some(theirs)) => format!("In gold, {theirs}. Here, {ours}."),
            (Some(ours), None) => format!("Gold does not say that {ours}."),
            (None, theirs) => format!("In gold, {}.", theirs.unwrap_or_default()),
        };
        Line { text, ours, theirs }
    };
    compare(row, gold, false).into_iter().map(line).collect()
}

/// All that has changed, but for what the edit says itself.
pub(super) fn changes(after: &Gold, before: &Gold, edit: &Edit) -> Vec<Line> {
    let named = edit.subjects(&after.scene);
    let is_named = |spans: &[Span], subjects: &Subjects| subjects.mentions.iter().all(|&at| named.contains(&spans[at]));
    let is_asked = |Difference { topic, ours, theirs, .. }: &Difference| {
        let fits = match edit {
            Edit::Span { .. } | Edit::Visual { .. } => *topic == Topic::Mention,
            Edit::Merge { .. } | Edit::Split { .. } | Edit::Subset { .. } => *topic == Topic::Standing,
            Edit::Link { region, .. } => {
                let is_only = |row: &Gold, subjects: &Subjects| {
                    region.find(&row.scene).is_some_and(|own| subjects.regions == [own.0])
                };
                *topic == Topic::Link && (is_only(after, ours) || is_only(before, theirs))
            }
            Edit::Accept(_) | Edit::Undo { .. } | Edit::Redo { .. } => false,
        };
        fits && is_named(after.spans(), ours) && is_named(before.spans(), theirs)
    };
    let line = |Difference { we_say, they_say, ours, theirs, .. }| {
        let text = match we_say {
            Some(now) => format!("Now {now}."),
            None => format!("Not any more: {}.", they_say.unwrap_or_default()),
        };
        Line { text, ours, theirs }
    };
    let differences = compare(after, before, true).into_iter();
    differences.filter(|own| own.topic != Topic::Input && !is_asked(own)).map(line).collect()
}
