//! Scene tables as Parquet. A piece is some consecutive rows of one row group.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use arrow::array::{ArrayRef, AsArray, RecordBatch, make_array};
use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, IntervalYearMonthType, Schema};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::file::metadata::RowGroupMetaData;

use super::handover::Cursor;
use super::parquet_bytes::{ReadAhead, decoded_bytes, dictionary_value_sizes};
use super::parquet_types::{WrittenTypes, map_leaves, without_extension};
use super::passed::{Partition, constants};
use super::{Cutting, Loaded, Options, Place, Row, Size, Source, TableVersion, Unit};
use crate::engine::rows::{BatchReader, BoxTraits, CategoryNames, FACTS, HUGGING_FACE, Passing, Shape, Slot};
use crate::error::{Error, InFile, Result};
use crate::storage::File;

/// The most that a row group's rows may take in memory, on average.
const LARGEST_ROW: u64 = 128 << 20;
const VERSION_KEY: &str = "entiflow.schema_version";

type Cause = Box<dyn std::error::Error>;

/// The parquet crate panics on some damaged files, which are the user's fault and no bug of ours.
fn guarded<T>(read: impl FnOnce() -> Result<T, Cause>) -> Result<T, Cause> {
    let outcome = catch_unwind(AssertUnwindSafe(read)).unwrap_or_else(|_| Err("its bytes are damaged".into()));
    outcome.map_err(|cause| without_prefixes(&cause.to_string()).into())
}

/// Each layer of the arrow and parquet crates puts its own name before an error.
fn without_prefixes(message: &str) -> &str {
    const PREFIXES: [&str; 8] = [
        "Parquet argument error: ",
        "Parquet error: ",
        "Invalid argument error: ",
        "External error: ",
        "External: ",
        "Arrow: ",
        "EOF: ",
        "NYI: ",
    ];
    PREFIXES.iter().find_map(|prefix| message.strip_prefix(prefix)).map_or(message, without_prefixes)
}

pub(super) struct ParquetTable {
    file: File,
    metadata: ArrowReaderMetadata,
    rows: BatchReader,
    pieces: Vec<Piece>,
    warnings: Vec<String>,
    /// Whether the file is the one that was committed, once a row of it has been asked for.
    verified: OnceLock<Result<()>>,
}

#[derive(Clone, Copy)]
struct Piece {
    group: usize,
    row_in_group: usize,
    row_in_file: usize,
    size: Size,
}

/// Skipping into a row group costs nearly as much as reading it, so its reader is handed on.
struct OpenGroup {
    next_piece: usize,
    reader: ParquetRecordBatchReader,
}

impl ParquetTable {
    pub fn open(file: File, partitions: &[Partition], options: Arc<Options>, cutting: Cutting) -> Result<Self> {
        // Without the writer's Arrow schema, large, view and dictionary columns all read as plain ones.
        let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
        let load = || Ok(ArrowReaderMetadata::load(&ReadAhead::new(&file, []), plain)?);
        let mut metadata = guarded(load).map_err(|cause| {
            Error::file(
                &file,
                format!("truncated or not Parquet: no sound footer ends at byte {} ({cause})", file.size),
            )
        })?;
        check_version(&metadata).in_file(&file)?;
        let reader = |metadata: &ArrowReaderMetadata| {
            let class_names = entry(metadata, HUGGING_FACE);
            BatchReader::new(metadata.schema().fields(), &constants(partitions), class_names, options.clone())
                .in_file(&file)
        };
        let mut rows = reader(&metadata)?;
        let mut warnings = Vec::new();
        // The parts that a run of version 1 has so far are of the plain types.
        if !options.is_of_version_1() {
            let columns = &rows.rows.shape.columns;
            let passes = |name: &str| columns.get(name).is_some_and(|column| column.passing != Passing::No);
            (metadata, warnings) = guarded(|| as_written(&file, &metadata, passes)).in_file(&file)?;
            rows = reader(&metadata)?;
        }
        let pieces = guarded(|| cut(&file, metadata.metadata().row_groups(), cutting)).in_file(&file)?;
        Ok(Self { file, metadata, rows, pieces, warnings, verified: OnceLock::new() })
    }

    pub fn row_groups(&self) -> &[RowGroupMetaData] {
        self.metadata.metadata().row_groups()
    }

    /// Whether it is a part of version 1, through which a user's own `facts` has passed.
    pub fn predates_its_facts_column(&self) -> bool {
        entry(&self.metadata, VERSION_KEY) == Some("1") && self.rows.rows.shape.columns.contains_key(FACTS)
    }

    pub fn verify(&self) -> Result<()> {
        self.verified.get_or_init(|| self.file.verify()).clone()
    }

    fn reader(&self, group: usize) -> ParquetRecordBatchReaderBuilder<ReadAhead> {
        let bytes = ReadAhead::new(&self.file, self.row_groups()[group].columns());
        ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.metadata.clone()).with_row_groups(vec![group])
    }

    /// A whole row group.
    pub fn group(&self, index: usize) -> Result<RecordBatch> {
        self.verify()?;
        let rows = self.row_groups()[index].num_rows() as usize;
        let read = || Ok(self.reader(index).with_batch_size(rows).build()?.next().ok_or("its rows end early")??);
        guarded(read).in_file(&self.file)
    }

    /// Visits the ids of one piece, or of all. Returns false unless they are a column of strings.
    pub fn for_each_id(&self, piece: Option<usize>, mut visit: impl FnMut(&str)) -> Result<bool> {
        self.for_each_batch_of(&[Slot::ImageId], piece, |batch| {
            batch.column(0).as_string::<i32>().iter().flatten().for_each(&mut visit);
        })
    }

    /// Reads only these columns, in the file's order. Returns false unless all are there, as plain strings.
    pub fn for_each_batch_of(
        &self,
        slots: &[Slot],
        piece: Option<usize>,
        mut visit: impl FnMut(RecordBatch),
    ) -> Result<bool> {
        let place = |&slot: &Slot| {
            let (column, field) = self.metadata.schema().fields().find(&self.rows.rows.shape.column_for(slot)?.name)?;
            (*field.data_type() == DataType::Utf8).then_some(column)
        };
        let Some(columns) = slots.iter().map(place).collect::<Option<Vec<_>>>() else { return Ok(false) };
        let read = || {
            let bytes = ReadAhead::new(&self.file, []);
            let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(bytes, self.metadata.clone())
                .with_projection(ProjectionMask::roots(self.metadata.parquet_schema(), columns));
            if let Some(Piece { group, row_in_group, size, .. }) = piece.map(|piece| self.pieces[piece]) {
                reader = reader.with_row_groups(vec![group]).with_offset(row_in_group).with_limit(size.rows);
            }
            for batch in reader.build()? {
                visit(batch?);
            }
            Ok(true)
        };
        guarded(read).in_file(&self.file)
    }

    fn decode(&self, number: usize, cursor: &mut Cursor) -> Result<RecordBatch, Cause> {
        let Piece { group, row_in_group, size, .. } = self.pieces[number];
        let mut open: Box<OpenGroup> = match cursor.take().and_then(|cursor| cursor.downcast().ok()) {
            Some(open) => open,
            None => {
                let reader = self.reader(group).with_offset(row_in_group).with_batch_size(size.rows).build()?;
                Box::new(OpenGroup { next_piece: number, reader })
            }
        };
        let batch = open.reader.nth(number - open.next_piece).ok_or("its rows end early")??;
        if batch.num_rows() != size.rows {
            return Err("it has other rows than its footer counts".into());
        }
        open.next_piece = number + 1;
        if self.pieces.get(number + 1).is_some_and(|next| next.group == group) {
            *cursor = Some(open);
        }
        Ok(batch)
    }

    pub fn parse(&self, batch: &RecordBatch, first_row: usize) -> Result<Unit, Cause> {
        let source: Arc<str> = self.file.to_string().into();
        let number = |index: usize| first_row + index + 1;
        let mut box_traits = BoxTraits::default();
        let scenes = self
            .rows
            .scenes(batch, &mut box_traits, |index| format!("{}#{}", self.file.location.name(), number(index)))?;
        let row =
            |(index, parsed)| Row { place: Place { row: Some(number(index) as u64), ..Place::of(&source) }, parsed };
        Ok(Unit {
            rows: scenes.into_iter().enumerate().map(row).collect(),
            passed: self.rows.passed_columns(batch),
            box_traits,
            ..Unit::default()
        })
    }

    fn damaged(&self, piece: usize, cause: &Cause) -> Error {
        let Piece { group, row_in_file, .. } = self.pieces[piece];
        Error::file(&self.file, format!("cannot read row group {group} from row {}: {cause}", row_in_file + 1))
    }
}

fn entry<'a>(metadata: &'a ArrowReaderMetadata, key: &str) -> Option<&'a str> {
    let mut entries = metadata.metadata().file_metadata().key_value_metadata()?.iter();
    entries.find(|entry| entry.key == key)?.value.as_deref()
}

/// With the types that its writer gave the columns that pass through, and what cannot be kept of those.
fn as_written(
    file: &File,
    plain: &ArrowReaderMetadata,
    passes: impl Fn(&str) -> bool,
) -> Result<(ArrowReaderMetadata, Vec<String>), Cause> {
    let types = WrittenTypes::of(plain.schema(), plain.parquet_schema(), entry(plain, ARROW_SCHEMA_META_KEY), passes);
    types.intervals.iter().try_for_each(|&leaf| refuse_months(file, plain, leaf))?;
    Ok((with_fields(plain, types.fields)?, types.warnings.into_iter().collect()))
}

fn with_fields(plain: &ArrowReaderMetadata, fields: Vec<FieldRef>) -> Result<ArrowReaderMetadata, Cause> {
    if fields == plain.schema().fields()[..] {
        return Ok(plain.clone());
    }
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields)));
    Ok(ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?)
}

/// The parquet crate reads either an interval's months or the rest of it.
fn refuse_months(file: &File, plain: &ArrowReaderMetadata, leaf: usize) -> Result<(), Cause> {
    fn has_months(column: &ArrayRef) -> bool {
        match column.as_primitive_opt::<IntervalYearMonthType>() {
            Some(months) => months.iter().flatten().any(|months| months != 0),
            None => column.to_data().child_data().iter().any(|child| has_months(&make_array(child.clone()))),
        }
    }
    let as_months = |field: Field| match field.data_type() {
        DataType::Interval(_) => field.with_data_type(DataType::Interval(IntervalUnit::YearMonth)),
        _ => field,
    };
    let metadata =
        with_fields(plain, plain.schema().fields().iter().map(|field| map_leaves(field, &as_months)).collect())?;
    let root = plain.parquet_schema().get_column_root_idx(leaf);
    let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(ReadAhead::new(file, []), metadata);
    for batch in reader.with_projection(ProjectionMask::roots(plain.parquet_schema(), [root])).build()? {
        if batch?.columns().iter().any(has_months) {
            let name = plain.parquet_schema().get_column_root(leaf).name();
            return Err(format!(
                "its column `{name}` has intervals of months, which cannot pass through; cast it to text"
            )
            .into());
        }
    }
    Ok(())
}

fn check_version(metadata: &ArrowReaderMetadata) -> Result<(), String> {
    let version = entry(metadata, VERSION_KEY);
    let newest = TableVersion::NEWEST.number();
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(version) if version > newest => {
            Err(format!("scene table {version} needs a newer entiflow; this one reads version {newest}"))
        }
        _ => Ok(()),
    }
}

/// Stored runs depend on this, since it fixes their parts.
fn cut(file: &File, groups: &[RowGroupMetaData], cutting: Cutting) -> Result<Vec<Piece>, Cause> {
    let value_sizes = groups.first().map(|group| dictionary_value_sizes(file, group)).transpose()?.unwrap_or_default();
    let mut pieces = Vec::new();
    let mut first_row = 0;
    for (index, group) in groups.iter().enumerate() {
        let rows = u32::try_from(group.num_rows())
            .map_err(|_| format!("damaged: row group {index} claims {} rows", group.num_rows()))?
            as usize;
        let row_bytes = decoded_bytes(group, &value_sizes).div_ceil(rows.max(1) as u64).max(1);
        if row_bytes > LARGEST_ROW {
            let [found, limit] = [row_bytes >> 20, LARGEST_ROW >> 20];
            return Err(format!("the rows of row group {index} take {found} MB each, and the limit is {limit}").into());
        }
        let step = match cutting {
            Cutting::Version1 => Size::FULL.rows,
            Cutting::Pieces | Cutting::Packed => ((Size::FULL.bytes / row_bytes) as usize).clamp(1, Size::FULL.rows),
        };
        pieces.extend((0..rows).step_by(step).map(|row| {
            let rows = step.min(rows - row);
            let size = Size { rows, bytes: rows as u64 * row_bytes };
            Piece { group: index, row_in_group: row, row_in_file: first_row + row, size }
        }));
        first_row += rows;
    }
    Ok(pieces)
}

impl Source for ParquetTable {
    fn pieces(&self) -> usize {
        self.pieces.len()
    }

    fn size(&self, piece: usize) -> Size {
        self.pieces[piece].size
    }

    fn rows(&self) -> u64 {
        self.row_groups().iter().map(|group| group.num_rows() as u64).sum()
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.rows.rows.shape)
    }

    fn category_names(&self) -> Option<&CategoryNames> {
        self.rows.rows.categories.as_ref()
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        let fields = self.rows.passed_fields();
        if !self.rows.rows.options.is_of_version_1() {
            return fields;
        }
        // Its parts so far do not mark UUIDs and JSON as such.
        fields.iter().map(|field| map_leaves(field, &without_extension)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn ids(&self, piece: usize) -> Result<Option<Vec<String>>> {
        let mut ids = Vec::new();
        Ok(self.for_each_id(Some(piece), |id| ids.push(id.to_owned()))?.then_some(ids))
    }

    fn stream(&self, piece: usize) -> usize {
        self.pieces[piece].group
    }

    /// Writers put a hundred or a thousand values in a page however large they are, and a page is decoded whole.
    fn is_heavy(&self, piece: usize) -> bool {
        let Piece { group, size, .. } = self.pieces[piece];
        size.rows < Size::FULL.rows && self.row_groups()[group].total_byte_size() as u64 > 8 * Size::FULL.bytes
    }

    fn load(self: Arc<Self>, piece: usize, cursor: &mut Cursor) -> Result<Loaded> {
        self.verify()?;
        let batch = guarded(|| self.decode(piece, cursor)).map_err(|cause| self.damaged(piece, &cause))?;
        let first_row = self.pieces[piece].row_in_file;
        Ok(Box::new(move || guarded(|| self.parse(&batch, first_row)).map_err(|cause| self.damaged(piece, &cause))))
    }
}
