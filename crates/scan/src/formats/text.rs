//! A text file, perhaps compressed and in any encoding, as blocks of whole rows.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use hallmark_measure::{Limits, SourceError};
use hallmark_text::encoding;

use crate::layout::with_head;
use crate::table::Notes;
use crate::{Result, unreadable};

const BLOCK_BYTES: usize = 1 << 20;
/// A few zero bytes may pad a cell. This many in a row mean a binary file, or a hole left by a crash.
const ZERO_RUN: [u8; 256] = [0; 256];

#[derive(Clone)]
pub(super) struct TextFile {
    pub path: PathBuf,
    pub encoding: Option<&'static Encoding>,
    pub limits: Limits,
    pub notes: Notes,
}

pub(super) struct Block {
    pub text: String,
    pub first_line: u64,
    /// The number of line ends in it.
    pub lines: u64,
    /// The bytes of the file that were read for it.
    pub bytes: u64,
    pub is_first: bool,
    pub is_last: bool,
}

pub(super) struct Blocks<'a> {
    file: &'a TextFile,
    input: Box<dyn Read + Send>,
    /// Absent while all the text has been ASCII.
    decoder: Option<Decoder>,
    pending: String,
    next_line: u64,
    packed: Arc<AtomicU64>,
    unpacked: u64,
    reported: u64,
    /// Whether a block has been given out.
    pub has_started: bool,
    is_finished: bool,
}

impl TextFile {
    pub fn blocks(&self) -> Result<Blocks<'_>> {
        let (head, rest) = with_head(&self.path)?;
        for (magic, format) in [
            (&b"PAR1"[..], "Parquet"),
            (b"PK\x03\x04", "a zip archive or a workbook"),
            (b"\xD0\xCF\x11\xE0", "an old Excel file"),
        ] {
            if head.starts_with(magic) && !head.starts_with(b"PAR1,") {
                return Err(self.error(format!("it is {format}, not text; give it the right extension")));
            }
        }
        let packed = Arc::new(AtomicU64::new(0));
        let counted = Counted { inner: io::Cursor::new(head.clone()).chain(rest), count: packed.clone() };
        let input: Box<dyn Read + Send> = match head[..] {
            [0x1F, 0x8B, ..] => Box::new(MultiGzDecoder::new(counted)),
            // A file may start with a frame that is to be skipped.
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => {
                Box::new(zstd::Decoder::new(counted).map_err(|error| self.error(error))?)
            }
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&'] | [b'B', b'Z', b'h', _, 0x17, ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(counted))
            }
            _ => Box::new(counted),
        };
        let decoder = self.encoding.map(Encoding::new_decoder);
        Ok(Blocks {
            file: self,
            input,
            decoder,
            pending: String::new(),
            next_line: 1,
            packed,
            unpacked: 0,
            reported: 0,
            has_started: false,
            is_finished: false,
        })
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> SourceError {
        unreadable(&self.path, cause)
    }
}

impl Blocks<'_> {
    /// The start of the file, and whether that is all of it. It holds a whole line, at least.
    pub fn head(mut self) -> Result<(String, bool)> {
        while !self.is_finished && !self.pending.trim_start().contains(['\n', '\r']) {
            self.fill()?;
        }
        Ok((self.pending, self.is_finished))
    }

    /// The first character that is not a space.
    pub fn first_character(mut self) -> Result<Option<char>> {
        while !self.is_finished && self.pending.trim_start().is_empty() {
            self.fill()?;
        }
        Ok(self.pending.trim_start().chars().next())
    }

    /// The next block. `boundary` gives the end of the last whole row in some text that starts at a row.
    pub fn next(&mut self, boundary: impl Fn(&str) -> Option<usize>) -> Option<Result<Block>> {
        let end = loop {
            if self.is_finished {
                break Some(self.pending.len()).filter(|end| *end > 0)?;
            }
            if let Err(error) = self.fill() {
                (self.is_finished, self.pending) = (true, String::new());
                return Some(Err(error));
            }
            // A trailing `\r` may be the first half of `\r\n`.
            let text = self.pending.strip_suffix('\r').unwrap_or(&self.pending);
            if let Some(end) = boundary(text).filter(|_| !self.is_finished) {
                break end;
            }
        };
        let rest = self.pending.split_off(end);
        let (text, first_line, packed) =
            (std::mem::replace(&mut self.pending, rest), self.next_line, self.packed.load(Ordering::Relaxed));
        self.next_line += count_lines(&text);
        Some(Ok(Block {
            text,
            first_line,
            lines: self.next_line - first_line,
            is_first: !std::mem::replace(&mut self.has_started, true),
            is_last: self.is_finished,
            bytes: packed - std::mem::replace(&mut self.reported, packed),
        }))
    }

    fn fill(&mut self) -> Result<()> {
        let (file, limits) = (self.file, &self.file.limits);
        if self.pending.len() > Limits::bytes(limits.row_mib) {
            let (line, mib) = (self.next_line, limits.row_mib);
            return Err(crate::over_limit(
                &file.path,
                format!(
                    "the row at line {line} is over {mib} MiB (the limit `row_mib`), or opens a quote that never closes"
                ),
            ));
        }
        // Double the read size within a long row, so that the row is not searched again for every block.
        let room = Limits::bytes(limits.row_mib).saturating_add(1) - self.pending.len();
        let wanted = BLOCK_BYTES.max(self.pending.len()).min(room);
        let mut bytes = Vec::with_capacity(wanted);
        self.input.by_ref().take(wanted as u64).read_to_end(&mut bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => file.error("it is truncated: the compressed stream ends early"),
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData => file.error(format!("it is corrupt: {error}")),
            _ => file.error(error),
        })?;
        self.is_finished = bytes.len() < wanted;
        self.unpacked += bytes.len() as u64;
        if limits.is_bomb(self.packed.load(Ordering::Relaxed), self.unpacked) {
            return Err(crate::over_limit(
                &file.path,
                format!("it unzips to over {} times its size (the limit `unzip_ratio`)", limits.unzip_ratio),
            ));
        }
        if memchr::memmem::find(&bytes, &ZERO_RUN).is_some() {
            return Err(file.error("it is not text, or is corrupt: it holds a long run of zero bytes"));
        }
        self.decode(&bytes)
    }

    fn decode(&mut self, bytes: &[u8]) -> Result<()> {
        if self.decoder.is_none() {
            if bytes.len() > 1 && bytes[..2].contains(&0) && self.unpacked == bytes.len() as u64 {
                return Err(self.file.error(
                    "it starts with a zero byte; if it is UTF-16 with no byte order mark, name its `encoding`",
                ));
            }
            // ASCII is the same in every encoding, so detection waits for the first block that is not all ASCII.
            if let Some(ascii) = str::from_utf8(bytes).ok().filter(|text| text.is_ascii()) {
                self.pending.push_str(ascii);
                return Ok(());
            }
            let found = encoding::detect(bytes, self.is_finished);
            if found != UTF_8 {
                self.file.notes.add(format!("read as {}; the setting `encoding` names another", found.name()));
            }
            self.decoder = Some(found.new_decoder());
        }
        let Some(decoder) = &mut self.decoder else { return Ok(()) };
        self.pending.reserve(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(bytes.len()));
        match decoder.decode_to_string_without_replacement(bytes, &mut self.pending, self.is_finished).0 {
            DecoderResult::InputEmpty => Ok(()),
            _ => {
                let (line, name) = (self.next_line + count_lines(&self.pending), decoder.encoding().name());
                Err(self.file.error(format!("line {line} is not valid {name}; fix it, or name the file's `encoding`")))
            }
        }
    }
}

/// Counts the line ends in `text`: `\n`, `\r\n` and `\r`.
pub(super) fn count_lines(text: &str) -> u64 {
    let bytes = text.as_bytes();
    let lone_returns = memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n')).count();
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns) as u64
}

/// The end of the last whole line.
pub(super) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes).map(|at| at + 1)
}

struct Counted<R> {
    inner: R,
    count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|read| {
            self.count.fetch_add(*read as u64, Ordering::Relaxed);
        })
    }
}

pub(super) fn text_file(path: &Path, encoding: Option<&'static Encoding>, limits: &Limits, notes: &Notes) -> TextFile {
    TextFile { path: path.to_owned(), encoding, limits: *limits, notes: notes.clone() }
}
