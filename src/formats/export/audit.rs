//! An audit's row for each caption, as Parquet, CSV or JSON Lines.

use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Schema;
use parquet::arrow::ArrowWriter;
use serde::{Deserialize, Serialize};

use super::staged::Staged;
use super::{Written, close, tables, write_line};
use crate::error::{Error, InFile, Result};
use crate::formats::delimited::as_cell;
use crate::formats::table::schema_of;
use crate::formats::text::unpacked_name;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct AuditedCaption {
    pub image_id: String,
    pub caption_index: usize,
    pub caption_id: Option<String>,
    pub text: String,
    /// That of its least supported mention, whose phrase follows.
    pub support: Option<f32>,
    pub least_supported: Option<String>,
    /// One for each of its mentions that names a category.
    pub categories: Vec<String>,
    /// Those of them that have no box and are in no other caption.
    pub hallucinated: Vec<String>,
}

impl AuditedCaption {
    pub fn batch(rows: Vec<Self>) -> Result<RecordBatch> {
        tables::batch(rows.into_iter())
            .map_err(|cause| Error::Failed(format!("cannot build the audit's table: {cause}")))
    }
}

enum Writer {
    Parquet(Box<ArrowWriter<BufWriter<File>>>),
    Csv(Box<csv::Writer<BufWriter<File>>>),
    JsonLines(BufWriter<File>),
}

type Opened = Result<Writer, Box<dyn std::error::Error>>;

pub(crate) struct AuditFile {
    name: String,
    staged: Staged,
    writer: Writer,
}

impl AuditFile {
    /// Its format is told by its name.
    pub fn create(path: &Path, overwrite: bool) -> Result<Self> {
        let name = path.display().to_string();
        let lower = name.to_ascii_lowercase();
        let open: fn(BufWriter<File>) -> Opened = match unpacked_name(&lower) {
            _ if lower.ends_with(".parquet") => Writer::parquet,
            plain if plain.ends_with(".csv") => Writer::csv,
            plain if plain.ends_with(".jsonl") => |file| Ok(Writer::JsonLines(file)),
            _ => return Err(Error::Usage(format!("{name}: an audit's file ends in .parquet, .csv or .jsonl"))),
        };
        let staged = Staged::new(path, false, overwrite)?;
        let writer = open(BufWriter::new(File::create(staged.path()).in_file(&name)?)).in_file(&name)?;
        Ok(Self { name, staged, writer })
    }

    pub fn add(&mut self, rows: &[AuditedCaption]) -> Result<()> {
        self.writer.add(rows).in_file(&self.name)
    }

    pub fn finish(self) -> Result<()> {
        self.writer.finish().in_file(&self.name)?;
        self.staged.commit()
    }
}

impl Writer {
    fn parquet(file: BufWriter<File>) -> Opened {
        Ok(Self::Parquet(Box::new(tables::writer(file, Arc::new(Schema::new(schema_of::<AuditedCaption>())))?)))
    }

    fn csv(file: BufWriter<File>) -> Opened {
        let mut writer = csv::Writer::from_writer(file);
        writer.write_record(schema_of::<AuditedCaption>().iter().map(|field| field.name()))?;
        Ok(Self::Csv(Box::new(writer)))
    }

    fn add(&mut self, rows: &[AuditedCaption]) -> Written {
        match self {
            Self::Parquet(writer) => Ok(writer.write(&tables::batch(rows.iter().cloned())?)?),
            Self::Csv(writer) => Ok(rows.iter().try_for_each(|row| writer.write_record(cells(row)))?),
            Self::JsonLines(file) => rows.iter().try_for_each(|row| write_line(file, row)),
        }
    }

    fn finish(self) -> Written {
        close(match self {
            Self::Parquet(writer) => writer.into_inner()?,
            Self::Csv(writer) => writer.into_inner().map_err(|cause| cause.into_error())?,
            Self::JsonLines(file) => file,
        })
    }
}

fn cells(row: &AuditedCaption) -> [String; 8] {
    let AuditedCaption {
        image_id,
        caption_index,
        caption_id,
        text,
        support,
        least_supported,
        categories,
        hallucinated,
    } = row.clone();
    let values = [
        image_id,
        caption_index.to_string(),
        caption_id.unwrap_or_default(),
        text,
        support.map(|support| support.to_string()).unwrap_or_default(),
        least_supported.unwrap_or_default(),
        categories.join("; "),
        hallucinated.join("; "),
    ];
    values.map(|value| as_cell(&value).into_owned())
}
