//! The fields of a box, and the names that other tools have for them.

use super::Options;
use super::columns::{FieldNames, field_of};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RegionField {
    X,
    Y,
    Width,
    Height,
    Category,
    Id,
    Crowd,
    Bbox,
    Score,
    Detected,
    Features,
    /// Four numbers whose name says that they are corners.
    Corners,
    /// The left or the right, as the other is `x2` or `x0`.
    X1,
    Y1,
    Right,
    Bottom,
    CentreX,
    CentreY,
    /// Detectron2's number for the form of a `bbox`.
    Mode,
}

const fn names(field: RegionField, ours: &'static str, others: &'static [&'static str]) -> FieldNames<RegionField> {
    FieldNames { field, ours, others }
}

/// In the order of [`RegionField`].
pub(super) const REGION_NAMES: &[FieldNames<RegionField>] = {
    use RegionField::*;
    &[
        names(X, "x", &["x", "xmin", "minx", "left", "x0", "bboxx", "boxx", "bboxleft", "boxxmin", "bboxxmin"]),
        names(Y, "y", &["y", "ymin", "miny", "top", "y0", "bboxy", "boxy", "bboxtop", "boxymin", "bboxymin"]),
        names(Width, "width", &["bboxwidth", "boxwidth", "bboxw", "boxw", "w", "width"]),
        names(Height, "height", &["bboxheight", "boxheight", "bboxh", "boxh", "h", "height"]),
        names(Category, "category", CATEGORY_NAMES),
        names(Id, "region_id", &["regionid", "bboxid", "boxid", "annotationid", "annid", "objectid", "id"]),
        names(Crowd, "crowd", &["crowd", "iscrowd", "isgroupof"]),
        names(
            Bbox,
            "bbox",
            &["bbox", "bboxes", "box", "boxes", "boundingbox", "boundingboxes", "bndbox", "predboxes", "bbox2d"],
        ),
        names(Score, "score", &["score", "scores", "confidence", "confidences", "conf"]),
        names(Detected, "detected", &[]),
        names(Features, "features", &[]),
        names(Corners, "xyxy", &["xyxy", "bboxxyxy", "boxxyxy"]),
        names(X1, "x1", &["x1", "boxx1", "bboxx1"]),
        names(Y1, "y1", &["y1", "boxy1", "bboxy1"]),
        names(Right, "xmax", &["xmax", "maxx", "right", "x2", "boxxmax", "bboxxmax", "boxx2", "bboxx2"]),
        names(Bottom, "ymax", &["ymax", "maxy", "bottom", "y2", "boxymax", "bboxymax", "boxy2", "bboxy2"]),
        names(CentreX, "cx", &["cx", "xcenter", "centerx", "xcentre", "centrex", "xc"]),
        names(CentreY, "cy", &["cy", "ycenter", "centery", "ycentre", "centrey", "yc"]),
        names(Mode, "bbox_mode", &[]),
    ]
};

const CATEGORY_NAMES: &[&str] = &[
    "category",
    "categories",
    "categoryname",
    "categorynames",
    "classname",
    "classnames",
    "labelname",
    "categoryid",
    "categoryids",
    "label",
    "labels",
    "class",
    "classes",
    "classid",
    "labelid",
    "cls",
    "predclasses",
    "name",
];

impl RegionField {
    pub fn name(self) -> &'static str {
        REGION_NAMES[self as usize].ours
    }

    /// Whether an object with these keys is a box.
    pub fn are_among(keys: &[String], options: &Options) -> bool {
        let fields: Vec<_> = keys.iter().filter_map(|key| field_of(REGION_NAMES, key, options)).collect();
        Self::place_a_box(|wanted| fields.iter().any(|(names, _)| names.field == wanted))
    }

    /// Whether these fields are enough to place a box.
    pub fn place_a_box(has: impl Fn(Self) -> bool) -> bool {
        let has_start = [Self::X, Self::X1, Self::CentreX].into_iter().any(&has);
        let has_end = has(Self::Width) || has(Self::Right) || has(Self::X) && has(Self::X1);
        has(Self::Bbox) || has(Self::Corners) || has_start && has_end
    }
}

#[test]
fn the_names_are_in_the_fields_order() {
    assert!(REGION_NAMES.iter().enumerate().all(|(at, names)| names.field as usize == at));
}
