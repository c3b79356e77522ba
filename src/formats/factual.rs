//! Scene graphs in FACTUAL's notation, and its CSV files: `( girl , on , bed ) , ( girl , is , young ) , ( wall )`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::delimited::dialect::Dialect;
use super::text::{decoded, unpacked_name};
use crate::error::{Error, InFile, Result};
use crate::storage::Location;
use crate::text::{entries, split_words};
use crate::wording::counted;

/// A noun alone, or a subject, a predicate and an object.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Tuple {
    pub subject: String,
    pub rest: Option<(String, String)>,
}

pub(crate) struct GraphRow {
    pub caption: String,
    pub tuples: Vec<Tuple>,
}

type Spellings = LazyLock<FxHashMap<&'static str, &'static str>>;

fn spellings(file: &'static str) -> FxHashMap<&'static str, &'static str> {
    entries(file).flat_map(|(theirs, ours)| split_words(ours).map(move |own| (own, theirs))).collect()
}

/// FACTUAL's word for a noun of ours.
pub(crate) fn their_noun(ours: &str) -> &str {
    static THEIRS: Spellings = LazyLock::new(|| spellings(include_str!("factual_nouns.txt")));
    THEIRS.get(ours).unwrap_or(&ours)
}

/// The same of an attribute, a verb or a preposition.
pub(crate) fn their_word(ours: &str) -> &str {
    static THEIRS: Spellings = LazyLock::new(|| spellings(include_str!("factual_words.txt")));
    THEIRS.get(ours).unwrap_or(&ours)
}

/// Scene tables with labels are never CSV.
pub(crate) fn is_graph_file(name: &str) -> bool {
    let name = unpacked_name(name).to_ascii_lowercase();
    name.ends_with(".csv") || name.ends_with(".tsv")
}

/// The columns `caption` and `scene_graph` of a CSV file.
pub(crate) fn read_graphs(name: &str) -> Result<Vec<GraphRow>> {
    let file = Location::parse(name)?.file()?.ok_or_else(|| Error::file(name, "there is no such file"))?;
    let text = decoded(&file)?;
    let (dialect, [caption, graph]) = Dialect::with_columns(&text, ["caption", "scenegraph"])
        .ok_or_else(|| Error::file(name, "it has no header with the columns `caption` and `scene_graph`"))?;
    let columns = dialect.names().len();
    let mut rows = Vec::new();
    for record in dialect.records(&text.as_bytes()[dialect.start..]).into_records() {
        let record = record.in_file(name)?;
        if record.iter().all(|cell| cell.trim().is_empty()) {
            continue;
        }
        let tuples = match record.len() {
            cells if cells == columns => parse_graph(&record[graph]),
            cells => Err(format!(
                "it has {}, and the header {columns}; quote a cell that has a comma",
                counted(cells as u64, "cell", "cells")
            )),
        };
        let tuples = tuples.map_err(|cause| Error::file(name, format!("row {}: {cause}", rows.len() + 1)))?;
        rows.push(GraphRow { caption: record[caption].to_owned(), tuples });
    }
    if rows.iter().all(|row| row.tuples.is_empty()) {
        return Err(Error::file(name, "no row has a scene graph"));
    }
    Ok(rows)
}

/// In lower case. Parts between a tuple's first and last make its predicate, and one of two parts is an attribute.
pub(crate) fn parse_graph(graph: &str) -> Result<Vec<Tuple>, String> {
    let malformed = || "its scene graph is not of the form ( girl , on , bed ) , ( bed , is , red )".to_owned();
    let lower = graph.to_lowercase();
    let mut pieces: Vec<&str> = lower.split(')').collect();
    pieces.pop().filter(|rest| rest.trim().is_empty()).ok_or_else(malformed)?;
    let tuple = |piece: &str| {
        let (_, inside) = piece.split_once('(').ok_or_else(malformed)?;
        let mut parts = inside.split(',').map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
        let subject = parts.next().filter(|subject| !subject.is_empty()).ok_or_else(malformed)?;
        let object = parts.next_back();
        let predicate = parts.reduce(|all, part| format!("{all} {part}")).unwrap_or_else(|| "is".into());
        Ok(Tuple { subject, rest: object.map(|object| (predicate, object)) })
    };
    pieces.into_iter().map(tuple).collect()
}

pub(crate) fn write_graph(tuples: &[Tuple]) -> String {
    let plain = |word: &str| word.replace(['(', ')', ','], " ");
    let tuple = |Tuple { subject, rest }: &Tuple| match rest {
        Some((predicate, object)) => format!("( {} , {} , {} )", plain(subject), plain(predicate), plain(object)),
        None => format!("( {} )", plain(subject)),
    };
    tuples.iter().map(tuple).collect::<Vec<_>>().join(" , ")
}

#[test]
fn a_graph_is_read_in_each_of_its_spellings() {
    let read = |graph| parse_graph(graph).map(|tuples| write_graph(&tuples));
    let usual = "( girl , sit on , bed ) , ( bed , is , red ) , ( wall )";
    assert_eq!(read(usual).unwrap(), usual);
    assert_eq!(read("(Girl, sit, on, bed),(bed,red), (wall) ").unwrap(), usual);
    assert_eq!(read("").unwrap(), "");
    assert!(["girl on bed", "( girl , on", "( )", "girl )"].into_iter().all(|graph| read(graph).is_err()));
}
