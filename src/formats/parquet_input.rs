//! Scene tables as Parquet. A unit is some consecutive rows of one row group.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};

use arrow::array::{AsArray, RecordBatch};

use arrow::datatypes::{DataType, FieldRef};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::{Fetched, Options, Place, Row, Source, Unit};
use crate::engine::rows::BatchReader;
use crate::engine::rows::columns::Shape;
use crate::error::{Error, InFile, Result};
use crate::storage::{File, Reader};

/// Stored runs depend on this, since it fixes their parts.
const UNIT_ROWS: usize = 1024;

type Cause = Box<dyn std::error::Error>;

impl Length for File {
    fn len(&self) -> u64 {
        self.size
    }
}

impl ChunkReader for File {
    type T = Reader;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Reader> {
        Ok(self.reader(start, 2048))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = self.read(start..start.saturating_add(length as u64))?;
        if bytes.len() < length {
            return Err(parquet::errors::ParquetError::EOF(format!("{length} bytes are wanted at byte {start}")));
        }
        Ok(bytes)
    }
}

/// The parquet crate panics on some damaged files, which are the user's fault and no bug of ours.
fn guarded<T>(read: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|panic| Err(crate::error::panic_message(&*panic).into()))
}

pub(super) struct ParquetTable {
    file: File,
    metadata: ArrowReaderMetadata,
    rows: BatchReader,
    /// Each unit's row group, and its first row there and in the file.
    units: Vec<(usize, usize, usize)>,
    /// Skipping into a row group costs as much as reading it, so the reader stays for the unit that comes next.
    cursor: Mutex<Option<(usize, ParquetRecordBatchReader)>>,
}

impl ParquetTable {
    pub fn open(file: File, options: Arc<Options>) -> Result<Self> {
        // Without the writer's Arrow schema, large, view and dictionary columns all read as plain ones.
        let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let metadata = guarded(|| Ok(ArrowReaderMetadata::load(&file, plain)?)).map_err(|cause| {
            Error::file(
                &file,
                format!("truncated or not Parquet: no sound footer ends at byte {} ({cause})", file.size),
            )
        })?;
        let rows = BatchReader::new(metadata.schema().fields(), options).in_file(&file)?;
        let mut units = Vec::new();
        let mut first = 0;
        for (group, rows) in metadata.metadata().row_groups().iter().map(|group| group.num_rows()).enumerate() {
            let rows = u32::try_from(rows)
                .map_err(|_| Error::file(&file, format!("damaged: row group {group} claims {rows} rows")))?
                as usize;
            units.extend((0..rows).step_by(UNIT_ROWS).map(|row| (group, row, first + row)));
            first += rows;
        }
        Ok(Self { file, metadata, rows, units, cursor: Mutex::new(None) })
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    fn reader(&self) -> ParquetRecordBatchReaderBuilder<File> {
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
    }

    /// A whole row group.
    pub fn group(&self, index: usize) -> Result<RecordBatch> {
        let reader =
            self.reader().with_row_groups(vec![index]).with_batch_size(self.row_groups()[index].num_rows() as usize);
        guarded(|| Ok(reader.build()?.next().ok_or("its rows end early")??)).in_file(&self.file)
    }

    /// `None` unless the ids are a column of strings.
    fn ids_of(&self, reader: ParquetRecordBatchReaderBuilder<File>) -> Result<Option<Vec<String>>> {
        let Some((column, _)) =
            self.rows.fields.find("image_id").filter(|(_, field)| *field.data_type() == DataType::Utf8)
        else {
            return Ok(None);
        };
        let read = || {
            let mask = ProjectionMask::roots(self.metadata.parquet_schema(), [column]);
            let mut ids = Vec::new();
            for batch in reader.with_projection(mask).build()? {
                ids.extend(batch?.column(0).as_string::<i32>().iter().flatten().map(str::to_owned));
            }
            Ok(Some(ids))
        };
        guarded(read).in_file(&self.file)
    }

    pub fn all_ids(&self) -> Result<Option<Vec<String>>> {
        self.ids_of(self.reader())
    }

    fn next_batch(&self, unit: usize) -> Result<RecordBatch, Cause> {
        let (group, row, _) = self.units[unit];
        let mut left = self.cursor.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let (next, mut reader) = match left.take() {
            Some((next, reader)) if next <= unit && self.units[next].0 == group => (next, reader),
            _ => {
                (unit, self.reader().with_row_groups(vec![group]).with_offset(row).with_batch_size(UNIT_ROWS).build()?)
            }
        };
        let batch = reader.nth(unit - next).ok_or("its rows end early")??;
        if batch.num_rows() != UNIT_ROWS.min(self.metadata.metadata().row_group(group).num_rows() as usize - row) {
            return Err("it has other rows than its footer counts".into());
        }
        *left = self.units.get(unit + 1).is_some_and(|next| next.0 == group).then_some((unit + 1, reader));
        Ok(batch)
    }

    pub fn parse(&self, batch: &RecordBatch, first_row: usize) -> Result<Unit, Cause> {
        let source: Arc<str> = self.file.to_string().into();
        let number = |index: usize| first_row + index + 1;
        let scenes = self.rows.scenes(batch, |index| format!("{}#{}", self.file.location.name(), number(index)))?;
        let row =
            |(index, parsed)| Row { place: Place { row: Some(number(index) as u64), ..Place::of(&source) }, parsed };
        Ok(Unit {
            rows: scenes.into_iter().enumerate().map(row).collect(),
            lines: 0,
            passed: self.rows.passed_columns(batch),
        })
    }
}

impl Source for ParquetTable {
    fn units(&self) -> usize {
        self.units.len()
    }

    fn rows(&self) -> u64 {
        self.metadata.metadata().row_groups().iter().map(|group| group.num_rows() as u64).sum()
    }

    fn shape(&self) -> Option<Shape> {
        Some(self.rows.shape)
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        self.rows.passed_fields()
    }

    fn ids(&self, unit: usize) -> Result<Option<Vec<String>>> {
        let (group, row, _) = self.units[unit];
        self.ids_of(self.reader().with_row_groups(vec![group]).with_offset(row).with_limit(UNIT_ROWS))
    }

    fn fetch(&self, unit: usize) -> Result<Fetched<'_>> {
        let (group, _, first_row) = self.units[unit];
        let damaged = move |cause| {
            Error::file(&self.file, format!("cannot read row group {group} from row {}: {cause}", first_row + 1))
        };
        let batch = guarded(|| self.next_batch(unit)).map_err(damaged)?;
        Ok(Box::new(move || guarded(|| self.parse(&batch, first_row)).map_err(damaged)))
    }
}
