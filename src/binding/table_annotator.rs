//! The engine's Arrow entry point, with the checks and warnings that the command adds to it.

use std::sync::{Arc, Mutex, PoisonError};

use arrow::array::RecordBatch;
use arrow::datatypes::{Schema, SchemaRef};

use super::provenance::Provenance;
use super::{BadRow, Remarks};
use crate::engine::Engine;
use crate::engine::rows::{BatchReader, BoxTraits, Conventions};
use crate::error::{InFile, Result};
use crate::formats::{GivenTable, Input, Options, Reading, TableVersion};
use crate::table::Counts;

const NAME: &str = "the table";

/// Annotates the batches of one table, for any number of threads.
pub struct TableAnnotator {
    engine: Engine,
    schema: SchemaRef,
    reader: BatchReader,
    conventions: Conventions,
    /// `None` until it is checked.
    provenance: Option<Provenance>,
    counts: Mutex<Counts>,
}

impl TableAnnotator {
    /// [`Self::check`] comes next.
    pub fn new(engine: &Engine, schema: SchemaRef) -> Result<Self> {
        let earlier = Provenance::of(&schema);
        let mut engine = engine.clone();
        let options = match &earlier {
            Some(earlier) => Options::of(&earlier.rest_of(&engine.pipeline)?),
            None => Options::of(&engine.pipeline),
        };
        let provenance = earlier.map(|earlier| earlier.followed_by(&engine.pipeline));
        if let Some(Provenance { min_score, categories, .. }) = &provenance {
            engine = engine.for_table(TableVersion::NEWEST, categories.as_deref());
            if let Some(min_score) = *min_score {
                engine = engine.with_min_score(min_score);
            }
        }
        let conventions = options.conventions.clone();
        let mut reader = BatchReader::of_scenes(&schema, Arc::new(options)).in_file(NAME)?;
        reader.allow_lone_captions();
        Ok(Self { engine, schema, reader, conventions, provenance, counts: Mutex::default() })
    }

    /// The only columns that its batches need to have.
    pub fn read_columns(&self) -> Vec<String> {
        self.reader.read_columns().map(|column| column.name.clone()).collect()
    }

    /// The other columns: each one's name in the input, and in the output.
    pub fn passed_columns(&self) -> Vec<(String, String)> {
        let columns = self.reader.rows.shape.columns.values();
        columns.filter_map(|column| Some((column.name.clone(), column.passing.name(&column.name)?.into()))).collect()
    }

    /// Whether a row holds one caption, and not a list.
    pub fn has_row_per_caption(&self) -> bool {
        self.reader.rows.shape.row_per_caption
    }

    /// Settles the table's conventions by its first rows, unless they were checked when they were first read.
    pub fn check(&mut self, sample: RecordBatch) -> Result<Remarks> {
        if self.provenance.is_some() && !self.has_row_per_caption() {
            return Ok(Remarks::default());
        }
        let has_rows = sample.num_rows() > 0;
        let numbers = (0..sample.num_rows() as u64).collect();
        let batches = vec![(sample, numbers)];
        let table =
            GivenTable { name: NAME.into(), schema: self.schema.clone(), batches, is_alone: true, is_sample: true };
        let reading = Reading { tables: vec![table], ..Reading::default() };
        let mut input = Input::open_as(&[], Options::clone(&self.reader.rows.options), reading)?;
        input.check()?;
        let mut remarks = if has_rows { Remarks::of(&input) } else { Remarks::default() };
        if input.has_merged_rows() {
            let cause = "an image's captions are in several rows, and a batch may hold only some of them; \
                         give each image one row with a list of its captions, as entiflow.read(table) does";
            return Err(cause).in_file(NAME);
        }
        if has_rows && self.has_row_per_caption() {
            remarks.notes.push(format!("{NAME}: took each row's caption to be the only one of its image"));
        }
        if self.provenance.is_none() {
            let categories = input.category_list();
            self.conventions = input.conventions().clone();
            self.engine = self.engine.for_table(TableVersion::NEWEST, categories.as_deref());
            self.provenance = Some(Provenance::new(&self.engine.pipeline, categories));
        }
        Ok(remarks)
    }

    /// The scene table's own columns for the sound rows, and the others' faults.
    ///
    /// `row_numbers` name the rows of a table without ids. An error of `go_on`, which is called often, ends it.
    pub fn annotate(
        &self,
        batch: &RecordBatch,
        row_numbers: &[u64],
        go_on: &mut dyn FnMut() -> Result<()>,
    ) -> Result<(RecordBatch, Vec<BadRow>)> {
        let parsed = self
            .reader
            .scenes(batch, &mut BoxTraits::default(), |index| row_numbers[index].to_string())
            .in_file(NAME)?;
        let mut rows =
            self.engine.annotate_parsed(parsed, &self.conventions, self.reader.rows.shape.is_output, go_on)?;
        let mut counts = Counts::default();
        rows.solved.iter().for_each(|(scene, solution)| counts += Counts::of_row(scene, solution));
        *self.counts.lock().unwrap_or_else(PoisonError::into_inner) += counts;

        let bad_rows = std::mem::take(&mut rows.bad);
        let table = rows.into_table();
        let fields = self.provenance.clone().unwrap_or_default().mark(table.schema_ref().fields());
        let marked = RecordBatch::try_new(Arc::new(Schema::new(fields)), table.columns().to_vec());
        Ok((marked.in_file(NAME)?, bad_rows))
    }

    /// Of all the rows so far.
    pub fn warnings(&self) -> Vec<String> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner).warnings(self.engine.pipeline.min_score.is_some())
    }
}
