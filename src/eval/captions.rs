//! Scores facts against written scene graphs, and support against captions that are known to be right or wrong.

use std::collections::BTreeSet;

use arrow::array::AsArray;
use arrow::compute::cast;
use arrow::datatypes::DataType;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::report::percent;
use super::{ratio, twice};
use crate::engine::Engine;
use crate::error::{Error, InFile, Result};
use crate::formats::export::{NO_SUPPORT, tuples_of};
use crate::formats::factual::{GraphRow, Tuple};
use crate::formats::{Input, PassthroughColumns};
use crate::scene::{Annotation, Fact, Limits, ParsedRow, Scene};

/// Scenes by id, each with what is known of its first caption.
pub(crate) struct CaptionGold(IndexMap<String, (Scene, Truth)>);

enum Truth {
    Graph(Vec<Tuple>),
    Verdict { set: String, is_wrong: bool },
}

/// Where the annotations that are scored come from.
pub(crate) enum Answers<'a> {
    Table(&'a str, &'a Input),
    Engine(&'a Engine),
}

#[derive(Serialize)]
pub(crate) struct CaptionReport {
    /// In percent.
    #[serde(flatten)]
    pub figures: IndexMap<String, f64>,
    pub images: usize,
}

impl CaptionGold {
    /// A row's id is its number, from 0.
    pub fn of_graphs(rows: Vec<GraphRow>) -> Self {
        let entry = |(number, GraphRow { caption, tuples }): (usize, GraphRow)| {
            (number.to_string(), (Scene::new(number.to_string(), [caption], []), Truth::Graph(tuples)))
        };
        Self(rows.into_iter().enumerate().map(entry).collect())
    }

    /// Each row says whether it is `wrong`, and may name its `set`.
    pub fn of_verdicts(name: &str, input: &Input) -> Result<Self> {
        let mut scenes = IndexMap::new();
        input.for_each_row(|row, passed, at| {
            let scene = row.parsed.and_then(ParsedRow::into_scene).in_file(&row.place)?;
            let extra: Value =
                scene.extra.as_deref().and_then(|extra| serde_json::from_str(extra).ok()).unwrap_or_default();
            let value = |key: &str| text_of(&extra[key]).or_else(|| cell(passed, key, at));
            let is_wrong = match value("wrong").map(|text| text.to_lowercase()).as_deref() {
                Some("true" | "1") => true,
                Some("false" | "0") => false,
                _ => return Err(Error::file(&row.place, "its `wrong` is neither true nor false")),
            };
            let truth = Truth::Verdict { set: value("set").unwrap_or_default(), is_wrong };
            scenes
                .insert(scene.image_id.clone(), (scene, truth))
                .map_or(Ok(()), |(own, _)| Err(twice(name, &own.image_id)))
        })?;
        Ok(Self(scenes))
    }

    pub fn score(&self, answers: Answers) -> Result<CaptionReport> {
        let mut graphs = Vec::new();
        let mut supports: IndexMap<&str, [Vec<f32>; 2]> = IndexMap::new();
        let annotations = self.annotations(answers)?;
        for ((_, truth), annotation) in self.0.values().zip(&annotations) {
            match truth {
                Truth::Graph(gold) => graphs.push((spice_tuples(gold), spice_tuples(&tuples_of(annotation)))),
                Truth::Verdict { set, is_wrong } => {
                    let support = annotation.weakest_mention(0).map_or(1.0, |(_, support)| support);
                    supports.entry(set).or_default()[usize::from(*is_wrong)].push(support);
                }
            }
        }
        if !supports.is_empty() && annotations.iter().flat_map(|own| &own.mentions).all(|own| own.support.is_none()) {
            return Err(Error::Failed(NO_SUPPORT.into()));
        }
        let mut figures = if graphs.is_empty() { IndexMap::new() } else { graph_figures(&graphs) };
        for (set, [right, wrong]) in supports {
            let name = if set.is_empty() { "support_auc".into() } else { format!("support_auc_{set}") };
            let area = area(&right, wrong)
                .ok_or_else(|| Error::Failed(format!("{name} needs both right and wrong captions")))?;
            figures.insert(name, percent(area));
        }
        Ok(CaptionReport { figures, images: self.0.len() })
    }

    /// In the order of gold's scenes.
    fn annotations(&self, answers: Answers) -> Result<Vec<Annotation>> {
        let (name, table) = match answers {
            Answers::Table(name, table) => (name, table),
            Answers::Engine(engine) => {
                let solved = engine.run(self.0.values().map(|(scene, _)| Ok(scene.clone())))?;
                let named = |id: &String, cause| Error::Scene(format!("image {id}: {cause}"));
                let rows = solved.into_iter().zip(self.0.keys());
                return rows
                    .map(|(row, id)| row.map(|(_, own)| own.annotation).map_err(|cause| named(id, cause)))
                    .collect();
            }
        };
        let mut found = vec![None; self.0.len()];
        table.for_each_gold(&Limits::LOOSEST, |row, _| {
            let (scene, annotation) = row.into_annotated();
            let Some((index, id, (gold, _))) = self.0.get_full(&scene.image_id) else { return Ok(()) };
            if !super::same_captions(gold, &scene) {
                return Err(Error::file(name, format!("image {id}: the captions differ from gold's")));
            }
            found[index].replace(annotation).map_or(Ok(()), |_| Err(twice(name, id)))
        })?;
        let lacking = |id: &String| Error::file(name, format!("gold's image {id} has no row"));
        found.into_iter().zip(self.0.keys()).map(|(annotation, id)| annotation.ok_or_else(|| lacking(id))).collect()
    }
}

fn text_of(value: &Value) -> Option<String> {
    (!value.is_null()).then(|| value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn cell(passed: &PassthroughColumns, name: &str, row: usize) -> Option<String> {
    let (_, column) = passed.iter().find(|(own, _)| own == name)?;
    let text = cast(&column.slice(row, 1), &DataType::Utf8).ok()?;
    text.as_string::<i32>().iter().next()?.map(str::to_owned)
}

/// The chance that a right caption has more support than a wrong one. A tie counts half.
fn area(right: &[f32], mut wrong: Vec<f32>) -> Option<f64> {
    wrong.sort_by(f32::total_cmp);
    let halves = |own: &f32| wrong.partition_point(|other| other < own) + wrong.partition_point(|other| other <= own);
    let pairs = right.len() * wrong.len();
    (pairs > 0).then(|| right.iter().map(halves).sum::<usize>() as f64 / (2 * pairs) as f64)
}

type SpiceTuples = BTreeSet<Vec<String>>;

/// Each noun alone, each with its attribute, and each relation.
fn spice_tuples(graph: &[Tuple]) -> SpiceTuples {
    let mut tuples = BTreeSet::new();
    for Tuple { subject, rest } in graph {
        let subject = stem(subject);
        match rest {
            Some((predicate, attribute)) if predicate == Fact::IS => {
                tuples.extend([vec![subject.clone(), attribute.clone()]])
            }
            Some((predicate, object)) => {
                tuples.extend([vec![stem(object)], vec![subject.clone(), predicate.clone(), stem(object)]])
            }
            None => {}
        }
        tuples.insert(vec![subject]);
    }
    tuples
}

/// The same for a noun and its plural, and no word itself. The `#2` of a repeated noun goes too.
fn stem(noun: &str) -> String {
    let noun = noun.split('#').next().unwrap_or_default();
    let noun = noun.strip_suffix("men").map_or_else(|| noun.to_owned(), |start| format!("{start}man"));
    let noun = noun.strip_suffix("ies").map_or_else(|| noun.clone(), |start| format!("{start}y"));
    let noun = noun.strip_suffix('s').unwrap_or(&noun);
    noun.strip_suffix('e').unwrap_or(noun).to_owned()
}

/// Gold's tuples and the found ones of each caption, as means over the captions.
fn graph_figures(graphs: &[(SpiceTuples, SpiceTuples)]) -> IndexMap<String, f64> {
    let f1 = |(gold, found): &(SpiceTuples, SpiceTuples)| match gold.len() + found.len() {
        0 => 1.0,
        both => 2.0 * gold.intersection(found).count() as f64 / both as f64,
    };
    let matches = graphs.iter().filter(|(gold, found)| gold == found).count();
    let mean = |sum: f64| percent(ratio(sum, graphs.len() as f64));
    [("tuple_f1".into(), mean(graphs.iter().map(f1).sum())), ("set_match".into(), mean(matches as f64))].into()
}

#[test]
fn the_area_counts_a_tie_as_half() {
    assert_eq!(area(&[0.9, 0.5], vec![0.5, 0.1]), Some(0.875));
    assert_eq!(area(&[0.9], vec![]), None);
}
