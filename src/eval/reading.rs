use std::collections::BTreeMap;

use crate::features::Features;
use crate::grid::Grid;
use crate::inference::{Decisions, Scores};
use crate::scene::{Gold, GoldEntity, Label, LexicalType, RegionIndex, RelationKind, Span};

/// One side's decisions, mention by mention. Unlike a scene table's row, they need not be consistent.
pub(crate) struct Reading {
    pub mentions: Vec<Judged>,
    pub labels: Grid<Label>,
    /// `part_of` and `wears`, each between the mentions of its two entities.
    pub attachments: Vec<(RelationKind, [Vec<usize>; 2])>,
}

pub(crate) struct Judged {
    pub span: Span,
    pub visual: bool,
    /// Each linked region, with the link's confidence if it has one.
    pub links: BTreeMap<RegionIndex, Option<f32>>,
    pub lexical_type: Option<LexicalType>,
    pub cardinality: Option<usize>,
}

impl Reading {
    pub fn of_row(row: &Gold) -> Self {
        let judged = |(index, &span): (usize, &Span)| {
            let GoldEntity { lexical_type, links, cardinality, .. } = row.entity(index).cloned().unwrap_or_default();
            Judged { span, visual: row.entity_of[index].is_some(), links, lexical_type, cardinality }
        };
        let count = row.spans().len();
        Self {
            mentions: row.spans().iter().enumerate().map(judged).collect(),
            labels: Grid::from_fn(count, count, |i, j| Label::of(row.is_within(i, j), row.is_within(j, i))),
            attachments: (row.relations.keys().filter(|relation| relation.0 != RelationKind::Subset))
                .map(|&(kind, source, target)| {
                    (
                        kind,
                        [source, target]
                            .map(|entity| (0..count).filter(|&m| row.entity_of[m] == Some(entity)).collect()),
                    )
                })
                .collect(),
        }
    }

    pub fn of_decisions(features: &Features, scores: &Scores, decisions: Decisions) -> Self {
        let judged = |(index, mention): (usize, &crate::text::ParsedMention)| {
            let linked = (0..features.layout.len()).filter(|&region| decisions.links[(index, region)]);
            let links = linked
                .map(|region| (features.layout.sources[region], Some(scores.affinity[(index, region)])))
                .collect();
            Judged { span: mention.span, visual: decisions.visual[index], links, lexical_type: None, cardinality: None }
        };
        Self {
            mentions: features.document.mentions.iter().enumerate().map(judged).collect(),
            labels: decisions.labels,
            attachments: Vec::new(),
        }
    }
}
