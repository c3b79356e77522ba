//! A stored part, opened to change a few of its rows.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, UInt32Array, new_null_array};
use arrow::compute::{concat_batches, take, take_record_batch};
use arrow::datatypes::{DataType, Field, FieldRef, Schema};
use arrow::error::ArrowError;
use arrow::row::{RowConverter, SortField};
use bytes::Bytes;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ParquetMetaDataReader, RowGroupMetaData};
use parquet::file::writer::SerializedFileWriter;

use super::parquet_input::ParquetTable;
use super::parquet_types::needs_arrow_schema;
use super::passed::{common_type, strictly};
use super::table::{GROUP_ROWS, unwritable};
use super::{Cutting, Options, PartEncoder, PassthroughColumns, Size, Source, TableVersion};
use crate::engine::rows::Slot;
use crate::error::{Error, InFile, Result};
use crate::scene::{Annotation, Gold, Limits, ParsedRow, Scene};
use crate::storage::File;

/// One row of the scene table, exactly as it is stored.
#[derive(Clone)]
pub(crate) struct StoredRow {
    columns: RecordBatch,
    /// How many of them, at the end, pass through.
    passed: usize,
}

/// One row's values of the columns that pass through.
#[derive(Clone, Default)]
pub(crate) struct PassthroughValues(Vec<ArrayRef>);

impl PassthroughValues {
    /// Each row of a unit's columns, as the table with these fields holds them.
    pub fn of_rows(passed: &PassthroughColumns, rows: usize, fields: &[FieldRef]) -> Result<Vec<Self>, String> {
        // pandas stores the index of a frame that has been filtered or sorted.
        let is_unknown =
            |name: &String| !name.starts_with("__index_level_") && fields.iter().all(|field| field.name() != name);
        if let Some((name, _)) = passed.iter().find(|(name, _)| is_unknown(name)) {
            return Err(format!("it has a column `{name}`, which the table lacks, and an update cannot add one"));
        }
        let column = |field: &FieldRef| match passed.iter().find(|(name, _)| name == field.name()) {
            Some((name, own)) => exactly_as(own, field.data_type()).ok_or_else(|| {
                format!(
                    "its column `{name}` is {}, and does not fit the table's {}",
                    own.data_type(),
                    field.data_type()
                )
            }),
            None => Ok(new_null_array(field.data_type(), rows)),
        };
        let columns = fields.iter().map(column).collect::<Result<Vec<_>, _>>()?;
        // A slice would keep the whole unit's values in memory.
        let copy = |row: u32| columns.iter().map(|column| take(column, &UInt32Array::from(vec![row]), None)).collect();
        (0..rows as u32)
            .map(|row| Result::map(copy(row), Self))
            .collect::<Result<_, ArrowError>>()
            .map_err(|cause| cause.to_string())
    }

    /// About what they take in memory.
    pub fn bytes(&self) -> usize {
        let size = |column: &ArrayRef| match column.data_type().is_nested() {
            // The size of a slice of a list or a struct counts all of its children.
            true => take(column, &UInt32Array::from(vec![0]), None).map_or(0, |own| own.get_buffer_memory_size()),
            false => column.to_data().get_slice_memory_size().unwrap_or_default(),
        };
        self.0.iter().map(size).sum()
    }

    /// Equal for equal values.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let fields = self.0.iter().map(|column| SortField::new(column.data_type().clone())).collect();
        let rows =
            RowConverter::new(fields).and_then(|converter| converter.convert_columns(&self.0)).map_err(unwritable)?;
        Ok(rows.iter().next().map(|row| row.data().to_vec()).unwrap_or_default())
    }
}

/// The same values in another type, if none is lost or changed on the way.
fn exactly_as(own: &ArrayRef, data_type: &DataType) -> Option<ArrayRef> {
    if own.logical_null_count() == own.len() {
        return Some(new_null_array(data_type, own.len()));
    }
    let converted = strictly(own, data_type)?;
    // arrow would pair two structs' fields by position.
    let same_fields = !data_type.is_nested() || common_type(own.data_type(), data_type).is_some();
    (same_fields && strictly(&converted, own.data_type())?.to_data() == own.to_data()).then_some(converted)
}

impl StoredRow {
    pub fn passed(&self) -> PassthroughValues {
        PassthroughValues(self.columns.columns()[self.columns.num_columns() - self.passed..].to_vec())
    }
}

pub(crate) struct Part {
    file: File,
    table: ParquetTable,
}

impl Part {
    pub fn open(file: File) -> Result<Self> {
        let open = |version| {
            let options = Arc::new(Options { labels: true, version, ..Options::default() });
            ParquetTable::open(file.clone(), &[], options, Cutting::Pieces)
        };
        let mut table = open(TableVersion::NEWEST)?;
        if table.predates_its_facts_column() {
            table = open(TableVersion::V1)?;
        }
        Ok(Self { file, table })
    }

    pub fn passed_columns(&self) -> Vec<FieldRef> {
        self.table.passed_columns()
    }

    pub fn len(&self) -> usize {
        self.table.rows() as usize
    }

    pub fn size(&self) -> Size {
        Size { rows: self.len(), bytes: (0..self.table.pieces()).map(|piece| self.table.size(piece).bytes).sum() }
    }

    /// In the order of the rows.
    pub fn ids(&self) -> Result<Vec<String>> {
        let mut ids = Vec::new();
        self.for_each_id(|id| ids.push(id.to_owned())).map(|()| ids)
    }

    pub fn for_each_id(&self, visit: impl FnMut(&str)) -> Result<()> {
        match self.table.for_each_id(None, visit)? {
            true => Ok(()),
            false => Err(Error::file(&self.file, "it has no image_id column of strings")),
        }
    }

    /// Visits the id and the `file_name` of each row that has one.
    pub fn for_each_picture(&self, mut visit: impl FnMut(&str, &str)) -> Result<()> {
        let visit_batch = |batch: RecordBatch| {
            let [ids, names] = [0, 1].map(|column| batch.column(column).as_string::<i32>());
            ids.iter().zip(names).filter_map(|(id, name)| id.zip(name)).for_each(|(id, name)| visit(id, name));
        };
        self.table.for_each_batch_of(&[Slot::ImageId, Slot::FileName], None, visit_batch).map(drop)
    }

    fn groups(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>, &RowGroupMetaData)> {
        self.table.row_groups().iter().enumerate().scan(0, |first, (index, group)| {
            let rows = *first..*first + group.num_rows() as usize;
            *first = rows.end;
            Some((index, rows, group))
        })
    }

    pub fn read_all(&self, visit: impl FnMut(Gold, StoredRow) -> Result<()>) -> Result<()> {
        self.read(&(0..self.len()).collect::<Vec<_>>(), visit)
    }

    /// Visits these rows, which are sorted, and decodes only the row groups that hold them.
    pub fn read(&self, wanted: &[usize], mut visit: impl FnMut(Gold, StoredRow) -> Result<()>) -> Result<()> {
        let passed = self.passed_columns().len();
        for (index, rows, _) in self.groups().filter(|(_, rows, _)| wanted.iter().any(|row| rows.contains(row))) {
            let places = wanted.iter().filter(|row| rows.contains(row)).map(|row| (row - rows.start) as u32);
            let batch = take_record_batch(&self.table.group(index)?, &UInt32Array::from_iter_values(places))
                .in_file(&self.file)?;
            for (at, row) in self.table.parse(&batch, rows.start).in_file(&self.file)?.rows.into_iter().enumerate() {
                let gold = row.parsed.and_then(ParsedRow::into_gold).in_file(&self.file)?;
                gold.check(&Limits::LOOSEST).in_file(&self.file)?;
                visit(gold, StoredRow { columns: batch.slice(at, 1), passed })?;
            }
        }
        Ok(())
    }
}

impl PartEncoder {
    pub fn rows(&self, rows: Vec<((Scene, Annotation), PassthroughValues)>) -> Result<Vec<StoredRow>> {
        let (scenes, passed): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let own = self.version.columns(&scenes);
        let row = |(at, passed): (usize, PassthroughValues)| {
            let columns = own.iter().map(|column| column.slice(at, 1)).chain(passed.0.iter().cloned());
            let columns = RecordBatch::try_new(self.schema.clone(), columns.collect()).map_err(unwritable)?;
            Ok(StoredRow { columns, passed: passed.0.len() })
        };
        passed.into_iter().enumerate().map(row).collect()
    }

    /// A part with some rows replaced or removed, and others added. Untouched row groups are copied as they are.
    pub fn revise(
        &self,
        part: Option<&Part>,
        edits: &BTreeMap<usize, Option<StoredRow>>,
        added: &[StoredRow],
    ) -> Result<Vec<u8>> {
        // Or the new part would vouch for whatever damage is copied into it.
        part.map(|part| part.table.verify()).transpose()?;
        let stored =
            part.map(|part| part.file.read(0..part.file.size).in_file(&part.file)).transpose()?.unwrap_or_default();
        let mut groups: Vec<(Bytes, RowGroupMetaData)> = Vec::new();
        let mut added: Vec<RecordBatch> = added.iter().map(|row| row.columns.clone()).collect();
        for (part, (index, rows, group)) in part.iter().flat_map(|part| part.groups().map(move |group| (part, group))) {
            let takes_more = rows.end == part.len() && rows.len() < GROUP_ROWS && !added.is_empty();
            if edits.range(rows.clone()).next().is_none() && !takes_more {
                groups.push((stored.clone(), group.clone()));
                continue;
            }
            let batch = part.table.group(index)?;
            let mut pieces = Vec::new();
            let mut next = rows.start;
            for (&row, new) in edits.range(rows.clone()) {
                pieces.extend(
                    [batch.slice(next - rows.start, row - next)].into_iter().chain(new.clone().map(|new| new.columns)),
                );
                next = row + 1;
            }
            pieces.push(batch.slice(next - rows.start, rows.end - next));
            pieces.extend(added.drain(..if takes_more { added.len() } else { 0 }));
            groups.extend(self.groups_of(&pieces)?);
        }
        groups.extend(self.groups_of(&added)?);
        self.join(groups).map_err(unwritable)
    }

    fn groups_of(&self, pieces: &[RecordBatch]) -> Result<Vec<(Bytes, RowGroupMetaData)>> {
        let bytes = Bytes::from(self.write(&[concat_batches(&self.schema, pieces).map_err(unwritable)?])?);
        let metadata = ParquetMetaDataReader::new().parse_and_finish(&bytes).map_err(unwritable)?;
        Ok(metadata.row_groups().iter().map(|group| (bytes.clone(), group.clone())).collect())
    }

    fn join(&self, groups: Vec<(Bytes, RowGroupMetaData)>) -> parquet::errors::Result<Vec<u8>> {
        let schema = parquet::arrow::ArrowSchemaConverter::new().convert(&self.schema)?.root_schema_ptr();
        let mut properties = self.properties.clone();
        if needs_arrow_schema(self.schema.fields()) {
            parquet::arrow::add_encoded_arrow_schema_to_metadata(&self.schema, &mut properties);
        }
        let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::new(properties))?;
        for (bytes, group) in groups {
            let mut copy = writer.next_row_group()?;
            for column in group.columns() {
                let bytes_written = column.compressed_size() as u64;
                let rows_written = group.num_rows() as u64;
                let metadata = column.clone();
                let whole = ColumnCloseResult {
                    bytes_written,
                    rows_written,
                    metadata,
                    bloom_filter: None,
                    column_index: None,
                    offset_index: None,
                };
                copy.append_column(&bytes, whole)?;
            }
            copy.close()?;
        }
        writer.into_inner()
    }

    /// An epoch's feed: the table's columns, then `epoch`, and `diff` as -1 or 1.
    pub fn feed(&self, epoch: u64, retracted: &[StoredRow], added: &[StoredRow]) -> Result<Vec<u8>> {
        let rows =
            concat_batches(&self.schema, retracted.iter().chain(added).map(|row| &row.columns)).map_err(unwritable)?;
        let diffs = Int32Array::from([vec![-1; retracted.len()], vec![1; added.len()]].concat());
        let more: [ArrayRef; 2] = [Arc::new(Int64Array::from(vec![epoch as i64; rows.num_rows()])), Arc::new(diffs)];
        let own = self.schema.fields().iter().map(|field| match &**field.name() {
            name @ ("epoch" | "diff") => field.as_ref().clone().with_name(format!("{name}_input")),
            _ => field.as_ref().clone(),
        });
        let fields: Vec<_> = own
            .chain([Field::new("epoch", DataType::Int64, false), Field::new("diff", DataType::Int32, false)])
            .collect();
        let feed = RecordBatch::try_new(Arc::new(Schema::new(fields)), [rows.columns(), &more].concat());
        self.write(&[feed.map_err(unwritable)?])
    }
}
