//! A Parquet file's bytes in few large reads, and what its row groups come to once they are decoded.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::Type;
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length, SerializedPageReader};

use crate::storage::{File, Reader};

/// Columns of at most this size in all are fetched at once, and larger ones a block of each at a time.
const FETCHED_WHOLE: u64 = 8 << 20;
const BLOCK: u64 = 1 << 20;
/// Enough for a page's header, or for the end of a file.
const LEAST_READ: u64 = 2048;

/// The parquet crate asks for each page's header and then for its data, and a store takes 50 ms over each request.
#[derive(Clone)]
pub(super) struct ReadAhead {
    file: File,
    spans: Arc<[Span]>,
}

/// A stretch of the file that is read from its start to its end.
struct Span {
    range: Range<u64>,
    block: u64,
    /// The last block, and where it starts.
    held: Mutex<(u64, Bytes)>,
}

impl ReadAhead {
    /// For reading these column chunks, which follow each other.
    pub fn new<'a>(file: &File, columns: impl IntoIterator<Item = &'a ColumnChunkMetaData>) -> Self {
        let ranges = columns.into_iter().map(|column| column.byte_range());
        let ranges: Vec<Range<u64>> = ranges.map(|(start, length)| start..start.saturating_add(length)).collect();
        let span = |range, block| Span { range, block, held: Mutex::default() };
        let spans = match ranges.iter().cloned().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)) {
            Some(all) if all.end - all.start <= FETCHED_WHOLE => [span(all, FETCHED_WHOLE)].into(),
            _ => ranges.into_iter().map(|range| span(range, BLOCK)).collect(),
        };
        Self { file: file.clone(), spans }
    }

    /// At least so many bytes from `start`, unless the file ends first.
    fn at_least(&self, start: u64, length: u64) -> io::Result<Bytes> {
        let end = start.saturating_add(length);
        let Some(span) = self.spans.iter().find(|span| span.range.contains(&start)) else {
            return self.file.read(start..end.max(start.saturating_add(LEAST_READ)));
        };
        let mut held = span.held.lock().unwrap_or_else(PoisonError::into_inner);
        if start < held.0 || end > held.0 + held.1.len() as u64 {
            let first = if span.block == FETCHED_WHOLE { span.range.start } else { start };
            let bytes = self.file.read(first..end.max(span.range.end.min(first.saturating_add(span.block))))?;
            // A huge page is not kept beside its decoded values.
            if length > span.block {
                return Ok(from(&bytes, start - first));
            }
            *held = (first, bytes);
        }
        Ok(from(&held.1, start - held.0))
    }
}

fn from(bytes: &Bytes, offset: u64) -> Bytes {
    bytes.slice(bytes.len().min(offset as usize)..)
}

impl Length for ReadAhead {
    fn len(&self) -> u64 {
        self.file.size
    }
}

impl ChunkReader for ReadAhead {
    type T = Reader;

    fn get_read(&self, start: u64) -> Result<Reader> {
        let source = self.clone();
        Ok(Reader::new(start, move |next| source.at_least(next, 1)))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        let bytes = self.at_least(start, length as u64)?;
        if bytes.len() < length {
            return Err(ParquetError::EOF(format!("{length} bytes are wanted at byte {start}")));
        }
        Ok(bytes.slice(..length))
    }
}

/// By column: how long its values are, where only its dictionary can tell. A picture that is repeated in each of its
/// captions' rows is stored once, and decoded for every row.
pub(super) fn dictionary_value_sizes(file: &File, group: &RowGroupMetaData) -> Result<Vec<u64>> {
    let size = |column: &ColumnChunkMetaData| {
        let is_binary = column.column_type() == Type::BYTE_ARRAY && column.column_descr().logical_type_ref().is_none();
        let is_told = column.unencoded_byte_array_data_bytes().is_some();
        if !is_binary || is_told || column.dictionary_page_offset().is_none() || group.num_rows() < 2 {
            return Ok(0);
        }
        let mut pages = SerializedPageReader::new(Arc::new(ReadAhead::new(file, [])), column, 0, None)?;
        Ok(match pages.get_next_page()? {
            Some(Page::DictionaryPage { buf, num_values, .. }) => buf.len() as u64 / u64::from(num_values.max(1)),
            _ => 0,
        })
    };
    group.columns().iter().map(size).collect()
}

/// About how much memory a row group takes as Arrow arrays.
pub(super) fn decoded_bytes(group: &RowGroupMetaData, value_sizes: &[u64]) -> u64 {
    let size = |(index, column): (usize, &ColumnChunkMetaData)| {
        let value_size = value_sizes.get(index).copied().unwrap_or_default().max(8);
        let stored = column.uncompressed_size().max(column.unencoded_byte_array_data_bytes().unwrap_or_default());
        (column.num_values().max(0) as u64).saturating_mul(value_size).max(stored.max(0) as u64)
    };
    group.columns().iter().enumerate().map(size).fold(0, u64::saturating_add)
}
