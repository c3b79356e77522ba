//! Scene tables as JSON Lines. A piece is the lines that start in one range of the text's bytes.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::passed::Partition;
use super::text::{Text, is_compressed, text_of};
use super::{Loaded, Options, Place, Row, Size, Source, Unit, handover, json_row};
use crate::engine::rows::{BoxTraits, RowReader, Shape};
use crate::error::{Error, InFile, Result};
use crate::storage::File;

/// Stored runs depend on this, since it fixes their parts.
const PIECE_BYTES: u64 = 1 << 20;
pub(super) const LONGEST_LINE: u64 = 8 << 20;
const SAMPLE_BYTES: u64 = 32 << 10;

struct Line {
    byte: u64,
    /// Cut off just past [`LONGEST_LINE`].
    text: Vec<u8>,
}

impl Line {
    fn is_blank(&self) -> bool {
        self.text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.text).trim_ascii().is_empty()
    }
}

struct Cursor {
    text: Text,
    byte: u64,
    at_line_start: bool,
}

impl Cursor {
    fn new(text: Text, byte: u64) -> Self {
        Self { text, byte, at_line_start: byte == 0 }
    }

    /// The lines that start in a range, which lies at or past those already asked for.
    fn lines(&mut self, range: Range<u64>) -> io::Result<Vec<Line>> {
        if self.byte < range.start {
            self.byte += io::copy(&mut self.text.by_ref().take(range.start - 1 - self.byte), &mut io::sink())?;
            self.at_line_start = false;
        }
        let mut lines = Vec::new();
        while self.byte < range.end {
            let mut text = Vec::new();
            let byte = self.byte;
            let wanted = self.at_line_start;
            let most = if wanted { LONGEST_LINE + 1 } else { range.end - byte };
            if self.text.by_ref().take(most).read_until(b'\n', &mut text)? == 0 {
                break;
            }
            self.byte = byte + text.len() as u64;
            self.at_line_start = text.ends_with(b"\n");
            lines.extend(wanted.then_some(Line { byte, text }));
        }
        Ok(lines)
    }
}

/// The file's first few lines that are not blank.
pub(super) fn first_lines(file: &File) -> io::Result<Vec<Vec<u8>>> {
    let mut cursor = Cursor::new(text_of(file, SAMPLE_BYTES)?, 0);
    let mut lines = Vec::new();
    // Three, so that one long bad row is not taken for the whole file.
    while lines.len() < 3 && cursor.byte < LONGEST_LINE && !cursor.text.fill_buf()?.is_empty() {
        let sample = cursor.lines(cursor.byte..cursor.byte + SAMPLE_BYTES)?;
        lines.extend(sample.into_iter().filter(|line| !line.is_blank()).map(|line| line.text));
    }
    if lines.is_empty() && !cursor.text.fill_buf()?.is_empty() {
        return Err(io::Error::other(format!("its first {LONGEST_LINE} bytes are blank")));
    }
    Ok(lines)
}

pub(super) struct JsonLines {
    file: File,
    reader: RowReader,
    /// Of the text, once unpacked.
    length: u64,
    rows: u64,
}

impl JsonLines {
    pub fn open(file: File, first_lines: &[Vec<u8>], partitions: &[Partition], options: Arc<Options>) -> Result<Self> {
        if first_lines.iter().all(|line| line.len() as u64 > LONGEST_LINE) {
            return Err(Error::file(&file, format!("its first line is longer than the limit of {LONGEST_LINE} bytes")));
        }
        let reader = json_row::reader(first_lines.iter().map(Vec::as_slice), partitions, options).in_file(&file)?;
        let mut source = Self { length: file.size, file, reader, rows: 0 };
        let last = source.measure().map_err(|cause| source.unreadable(&cause))?;
        if let Some(Line { byte, text }) = last
            && !text.ends_with(b"\n")
            && !text.trim_ascii().is_empty()
            && text.len() as u64 <= LONGEST_LINE
            && serde_json::from_slice::<serde::de::IgnoredAny>(&text).is_err_and(|cause| cause.is_eof())
        {
            return Err(Error::file(
                &source.file,
                format!("truncated: the file ends inside its last line, which starts at byte {byte}"),
            ));
        }
        source.rows =
            source.length * first_lines.len() as u64 / first_lines.iter().map(Vec::len).sum::<usize>().max(1) as u64;
        Ok(source)
    }

    /// Finds the text's length and its last line. Only a compressed file has to be read for that.
    fn measure(&mut self) -> io::Result<Option<Line>> {
        if !is_compressed(&self.file) {
            let ends_whole = self.file.read(self.length.saturating_sub(1)..self.length)? == b"\n"[..];
            let tail = self.length.saturating_sub(if ends_whole { 0 } else { 4 * SAMPLE_BYTES })..self.length;
            return Ok(self.cursor_at(tail.start, SAMPLE_BYTES).lines(tail)?.pop());
        }
        let mut cursor = Cursor::new(text_of(&self.file, PIECE_BYTES)?, 0);
        let mut last = None;
        let cut_off = |cause: io::Error, byte| {
            io::Error::other(format!("truncated or damaged after byte {byte} of its text: {cause}"))
        };
        while !cursor.text.fill_buf().map_err(|cause| cut_off(cause, cursor.byte))?.is_empty() {
            last = cursor
                .lines(cursor.byte..cursor.byte + PIECE_BYTES)
                .map_err(|cause| cut_off(cause, cursor.byte))?
                .pop()
                .or(last);
        }
        self.length = cursor.byte;
        Ok(last)
    }

    /// A cursor in a plain file, one byte early so that it can tell whether a line starts at `byte`.
    fn cursor_at(&self, byte: u64, block: u64) -> Cursor {
        let early = byte.saturating_sub(1);
        Cursor::new(Box::new(BufReader::new(self.file.reader(early, block))), early)
    }

    fn range(&self, piece: usize) -> Range<u64> {
        piece as u64 * PIECE_BYTES..self.length.min((piece as u64 + 1) * PIECE_BYTES)
    }

    fn unreadable(&self, cause: &io::Error) -> Error {
        Error::file(&self.file, cause)
    }

    fn parse(&self, lines: Vec<Line>) -> Unit {
        let source: Arc<str> = self.file.to_string().into();
        let count = lines.len() as u64;
        let mut box_traits = BoxTraits::default();
        let rows = (1..).zip(lines).filter(|(_, line)| !line.is_blank()).map(|(line, Line { byte, text })| {
            let parsed = match text.len() as u64 {
                0..=LONGEST_LINE => json_row::parse(text.trim_ascii_end(), &self.reader, &mut box_traits, || {
                    format!("{}@{byte}", self.file.location.name())
                }),
                _ => Err(format!("the line is longer than the limit of {LONGEST_LINE} bytes")),
            };
            Row {
                place: Place {
                    source: source.clone(),
                    line: Some(line),
                    byte: Some(byte),
                    row: None,
                    text: Bytes::from(text),
                },
                parsed,
            }
        });
        let rows = rows.collect();
        Unit { rows, lines: count, box_traits, ..Unit::default() }
    }
}

impl Source for JsonLines {
    fn pieces(&self) -> usize {
        self.length.div_ceil(PIECE_BYTES) as usize
    }

    /// Its rows are not known before it is read, so its text stands for them.
    fn size(&self, piece: usize) -> Size {
        let range = self.range(piece);
        Size { rows: 0, bytes: (range.end - range.start) * (Size::FULL.bytes / PIECE_BYTES) }
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.reader.shape)
    }

    fn stream(&self, piece: usize) -> usize {
        if is_compressed(&self.file) { 0 } else { piece }
    }

    fn load(self: Arc<Self>, piece: usize, kept: &mut handover::Cursor) -> Result<Loaded> {
        let range = self.range(piece);
        let mut cursor: Box<Cursor> = match kept.take().and_then(|cursor| cursor.downcast().ok()) {
            Some(cursor) => cursor,
            None if is_compressed(&self.file) => {
                Cursor::new(text_of(&self.file, PIECE_BYTES).in_file(&self.file)?, 0).into()
            }
            None => self.cursor_at(range.start, PIECE_BYTES + SAMPLE_BYTES / 2).into(),
        };
        let lines = cursor.lines(range).in_file(&self.file)?;
        if is_compressed(&self.file) && piece + 1 < self.pieces() {
            *kept = Some(cursor);
        }
        Ok(Box::new(move || Ok(self.parse(lines))))
    }
}
