//! Finds a text table's delimiter and header.

use serde::Deserialize;

use crate::engine::rows::columns::squeezed;
use crate::engine::rows::{Kind, Shape, cell};
use crate::formats::Options;
use crate::formats::picture::without_picture_extension;

const DELIMITERS: [u8; 4] = [b',', b'\t', b';', b'|'];
/// A sheet may have a title and remarks above its header.
const RECORDS_SEARCHED: usize = 20;
const RECORDS_SAMPLED: usize = 100;
const BYTES_SAMPLED: usize = 1 << 20;

#[derive(Debug, Clone)]
pub(in crate::formats) struct Dialect {
    pub delimiter: u8,
    /// Without it, a quotation mark is a letter like any other.
    pub is_quoted: bool,
    /// Whether a space follows each delimiter, as when a table is typed.
    pub is_padded: bool,
    pub header: Header,
    /// Where the rows start.
    pub start: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub(in crate::formats) enum Header {
    /// With how many lines of text are above it.
    Named { names: Vec<String>, titles: usize },
    /// None: a picture's name, perhaps with `#0` after it, and a caption.
    Tokens,
}

impl Dialect {
    pub fn records<'a>(&self, text: &'a [u8]) -> csv::Reader<&'a [u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.delimiter).quoting(self.is_quoted).from_reader(text)
    }

    pub fn names(&self) -> Vec<String> {
        match &self.header {
            Header::Named { names, .. } => names.clone(),
            Header::Tokens => ["file_name", "caption_id", "caption"].map(String::from).into(),
        }
    }

    /// The first line that is the header of a table of captions or boxes, under any delimiter.
    pub fn find(text: &str, constants: &[(&str, &str)], options: &Options) -> Result<(Self, Shape), String> {
        let sample = &text[..text.floor_char_boundary(BYTES_SAMPLED)];
        let mut candidates: Vec<Self> = Self::of_tokens(sample).into_iter().collect();
        candidates.extend(DELIMITERS.into_iter().flat_map(|delimiter| Self::headers(sample, delimiter)));
        let width = |dialect: &Self| dialect.names().len();
        candidates.sort_by_key(|dialect| (dialect.start, std::cmp::Reverse(width(dialect))));
        let shape = |dialect: &Self| Shape::of(dialect.kinds(sample), constants, options);
        if let Some(found) = candidates.iter().find_map(|dialect| Some((dialect.clone(), shape(dialect).ok()?))) {
            return Ok(found);
        }
        // The fault is told of the likeliest header: the first line that has as many cells as most.
        let support = |dialect: &&Self| {
            candidates
                .iter()
                .filter(|other| other.delimiter == dialect.delimiter && width(other) == width(dialect))
                .count()
        };
        let likeliest = candidates.iter().rev().max_by_key(support);
        let fault = |dialect: &Self| match dialect.names().iter().any(|name| name.parse::<f64>().is_ok()) {
            false => shape(dialect).err(),
            true => {
                Some("its first line is not a header; add one that names the columns, such as image_id,caption".into())
            }
        };
        Err(likeliest.and_then(fault).unwrap_or_else(|| {
            "it is not JSON, JSON Lines, Parquet, or CSV with a header such as image_id,caption".into()
        }))
    }

    /// The first header that has these squeezed names, and where each is in it.
    pub fn with_columns<const N: usize>(text: &str, wanted: [&str; N]) -> Option<(Self, [usize; N])> {
        let sample = &text[..text.floor_char_boundary(BYTES_SAMPLED)];
        DELIMITERS.into_iter().flat_map(|delimiter| Self::headers(sample, delimiter)).find_map(|dialect| {
            let names = dialect.names();
            let places = wanted.iter().filter_map(|own| names.iter().position(|name| squeezed(name) == *own));
            Some((dialect, places.collect::<Vec<_>>().try_into().ok()?))
        })
    }

    fn of_tokens(text: &str) -> Option<Self> {
        let line = text.lines().find(|line| !line.trim().is_empty())?;
        let (name, caption) = line.split_once(['\t', ','])?;
        let delimiter = line.as_bytes()[name.len()];
        without_picture_extension(name.split('#').next()?)?;
        let is_sentence = caption.contains(' ')
            && !caption.contains('\t')
            && caption.trim_start_matches(['"', ' ']).starts_with(char::is_alphabetic);
        let is_quoted = delimiter == b',';
        (is_sentence || name.contains('#')).then_some(Self {
            delimiter,
            is_quoted,
            is_padded: false,
            header: Header::Tokens,
            start: 0,
        })
    }

    /// Each of the first lines that has several cells, as if it were the header.
    fn headers(text: &str, delimiter: u8) -> Vec<Self> {
        let plain = Self { delimiter, is_quoted: true, is_padded: false, header: Header::Tokens, start: 0 };
        let mut records = plain.records(text.as_bytes());
        let mut record = csv::StringRecord::new();
        let mut found = Vec::new();
        let mut titles = 0;
        while titles < RECORDS_SEARCHED && records.read_record(&mut record).unwrap_or(false) {
            let filled = record.iter().filter(|cell| !cell.trim().is_empty()).count();
            // pandas leaves its index without a name.
            if filled > 1 || filled == 1 && record.len() == 2 && record[0].is_empty() {
                let name = |(at, cell): (usize, &str)| match cell.trim().trim_matches('"') {
                    "" => format!("column_{}", at + 1),
                    name => name.to_owned(),
                };
                let header = Header::Named { names: record.iter().enumerate().map(name).collect(), titles };
                let is_padded = record.iter().skip(1).all(|cell| cell.starts_with(' '));
                found.push(Self { header, is_padded, start: records.position().byte() as usize, ..plain.clone() });
            }
            titles += usize::from(filled > 0 && !record[0].starts_with("sep="));
        }
        found
    }

    /// A column holds lists or objects only if each of its first cells does.
    fn kinds(&self, text: &str) -> Vec<(String, Kind)> {
        let names = self.names();
        if self.header == Header::Tokens {
            return names.into_iter().map(|name| (name, Kind::Text)).collect();
        }
        let records: Vec<_> =
            self.records(&text.as_bytes()[self.start..]).into_records().take(RECORDS_SAMPLED).flatten().collect();
        let kind = |column: usize| {
            let cells = || {
                records.iter().filter_map(|record| record.get(column)).map(str::trim).filter(|cell| !cell.is_empty())
            };
            let nested = |cell: &str| {
                cell.starts_with(['[', '{']).then(|| Kind::deserialize(cell::parse(cell, "").ok()?).ok())?
            };
            match cells().map(nested).collect::<Option<Vec<Kind>>>() {
                Some(kinds) if !kinds.is_empty() => kinds.into_iter().fold(Kind::Unknown, |mut all, kind| {
                    all.widen(kind);
                    all
                }),
                _ if cells().next().is_some() && cells().all(|cell| cell.parse::<f64>().is_ok()) => Kind::Number,
                _ => Kind::Text,
            }
        };
        names.into_iter().enumerate().map(|(column, name)| (name, kind(column))).collect()
    }

    /// Programs write TSV without any quoting, and then a caption may well start with a quotation mark.
    pub fn may_be_unquoted(&self) -> bool {
        matches!(self.delimiter, b'\t' | b'|')
    }

    /// As when one caption starts with a quotation mark, and a later one ends with another.
    fn joins_whole_rows(&self, raw: &str, record: &csv::StringRecord) -> bool {
        let lines = || raw.split(['\r', '\n']).filter(|line| !line.is_empty());
        let is_whole = |line: &str| line.split(char::from(self.delimiter)).count() == record.len();
        self.may_be_unquoted() && lines().count() > 1 && lines().all(is_whole)
    }

    /// Whether a record was quoted as CSV has it. The csv crate reads any other too, and may drop marks or join lines.
    pub fn is_well_quoted(&self, raw: &str, record: &csv::StringRecord) -> bool {
        let mut rest = raw;
        !self.is_quoted
            || !raw.contains('"')
            || !self.joins_whole_rows(raw, record)
                && record.iter().all(|cell| {
                    let written =
                        if rest.starts_with('"') { format!("\"{}\"", cell.replace('"', "\"\"")) } else { cell.into() };
                    let after = rest.strip_prefix(&written);
                    rest = after.and_then(|after| after.get(1..)).unwrap_or_default();
                    after.is_some()
                })
    }
}
