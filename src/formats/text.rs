//! A text file's bytes, which are compressed if its name says so.

use std::fs;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, InFile, Result};
use crate::storage::File;

const BUFFER: usize = 32 << 10;
/// Real JSON packs to about a tenth.
const MOST_UNPACKING: u64 = 300;
const ALWAYS_UNPACKED: u64 = 64 << 20;

pub(super) type Text = Box<dyn BufRead + Send>;

enum Packing {
    Gzip,
    Zstd,
}

fn packing_of(name: &str) -> Option<Packing> {
    match &*name.rsplit_once('.')?.1.to_lowercase() {
        "gz" => Some(Packing::Gzip),
        "zst" | "zstd" => Some(Packing::Zstd),
        _ => None,
    }
}

/// A file's name as it would be once unpacked.
pub(super) fn unpacked_name(name: &str) -> &str {
    name.rsplit_once('.').filter(|_| packing_of(name).is_some()).map_or(name, |(stem, _)| stem)
}

pub(super) fn is_compressed(file: &File) -> bool {
    packing_of(&file.location.name()).is_some()
}

/// Compresses a file in place, if the name that it is to have asks for that.
pub(super) fn pack_as_named(path: &Path, name: &str) -> io::Result<()> {
    let Some(packing) = packing_of(name) else { return Ok(()) };
    let mut plain = fs::File::open(path)?;
    fs::remove_file(path)?;
    let mut packed = fs::File::create(path)?;
    match packing {
        Packing::Gzip => _ = io::copy(&mut flate2::read::GzEncoder::new(&mut plain, Default::default()), &mut packed)?,
        Packing::Zstd => zstd::stream::copy_encode(&mut plain, &mut packed, zstd::DEFAULT_COMPRESSION_LEVEL)?,
    }
    packed.sync_all()
}

/// The file's text from its start, fetched `block` bytes at a time.
pub(super) fn text_of(file: &File, block: u64) -> io::Result<Text> {
    Ok(Box::new(BufReader::with_capacity(BUFFER, unpacked(file, file.reader(0, block))?)))
}

/// The same for a reader that will hold it all. It fails early on a small file that unpacks to fill the memory.
pub(super) fn whole_text_of(file: &File) -> io::Result<Text> {
    let packed = Arc::new(AtomicU64::new(0));
    let counter = packed.clone();
    let source = Metered(file.reader(0, 4 << 20), move |bytes| {
        counter.fetch_add(bytes, Relaxed);
        Ok(())
    });
    let mut total = 0;
    let text = Metered(unpacked(file, source)?, move |bytes| {
        total += bytes;
        if total > ALWAYS_UNPACKED.max(MOST_UNPACKING * packed.load(Relaxed)) {
            let fault = format!("it unpacks to over {MOST_UNPACKING} times its size; if it is sound, unpack it first");
            return Err(io::Error::other(fault));
        }
        Ok(())
    });
    Ok(Box::new(BufReader::with_capacity(BUFFER, text)))
}

/// All of a file that people may have saved from a spreadsheet or an editor: UTF-8, or UTF-16 with its mark.
pub(super) fn decoded(file: &File) -> Result<String> {
    let mut bytes = Vec::new();
    let text = whole_text_of(file).in_file(file)?;
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(text)
        .read_to_end(&mut bytes)
        .in_file(file)?;
    String::from_utf8(bytes).map_err(|cause| {
        let sound = &cause.as_bytes()[..cause.utf8_error().valid_up_to()];
        let line = 1 + sound.iter().filter(|&&byte| byte == b'\n').count();
        Error::file(
            file,
            format!("line {line} is not UTF-8 text; save the file as UTF-8, which a spreadsheet calls CSV UTF-8"),
        )
    })
}

fn unpacked(file: &File, packed: impl Read + Send + 'static) -> io::Result<Box<dyn Read + Send>> {
    Ok(match packing_of(&file.location.name()) {
        Some(Packing::Gzip) => Box::new(flate2::read::MultiGzDecoder::new(packed)),
        Some(Packing::Zstd) => Box::new(zstd::Decoder::new(packed)?),
        None => Box::new(packed),
    })
}

/// A reader, and what is told the size of each read.
struct Metered<R, F>(R, F);

impl<R: Read, F: FnMut(u64) -> io::Result<()>> Read for Metered<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(count as u64).map(|()| count)
    }
}
