//! Input as numbered lines, whatever its line ends, in bounded memory.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::binary;

pub const MAX_LINE: usize = 1 << 20;
const BUFFER: usize = 1 << 16;

pub struct Lines<R> {
    input: BufReader<DecodeReaderBytes<BufReader<R>, Vec<u8>>>,
    /// The start of the input, as far as it had arrived, for telling what kind it is.
    pub sample: String,
    /// The current line with its ending, which is `\n` if the input's last line has none.
    pub line: Vec<u8>,
    pub number: u64,
}

impl<R: Read> Lines<R> {
    /// Input with a byte order mark, or in a `given` encoding, becomes UTF-8. Any other passes through.
    pub fn new(input: R, given: Option<&'static Encoding>) -> io::Result<Self> {
        let mut bytes = BufReader::with_capacity(BUFFER, input);
        // This takes what has come so far, and does not wait for a full buffer.
        let start = bytes.fill_buf()?;
        if let Some(problem) = binary::describe(start) {
            return Err(io::Error::other(problem));
        }
        let sample = given.unwrap_or(UTF_8).decode(start).0.into_owned();
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(given).bom_override(true).utf8_passthru(true).strip_bom(true);
        let input = BufReader::with_capacity(BUFFER, decoder.build(bytes));
        Ok(Self { input, sample, line: Vec::new(), number: 0 })
    }

    /// The rest of the input, for a reader that does not go by lines.
    pub fn into_inner(self) -> impl BufRead {
        self.input
    }

    /// Moves to the next line, if there is one.
    pub fn advance(&mut self) -> io::Result<bool> {
        self.line.clear();
        self.number += 1;
        loop {
            let buffer = self.input.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            if self.line.len() + end.unwrap_or(buffer.len()) > MAX_LINE {
                return Err(too_long(self.number));
            }
            if buffer.is_empty() && self.line.is_empty() {
                return Ok(false);
            }
            let len = end.map_or(buffer.len(), |end| end + 1);
            self.line.extend_from_slice(if len == 0 { b"\n" } else { &buffer[..len] });
            self.input.consume(len);
            if self.line.ends_with(b"\r") && self.input.fill_buf()?.starts_with(b"\n") {
                self.line.push(b'\n');
                self.input.consume(1);
            }
            if len == 0 || end.is_some() {
                return Ok(true);
            }
        }
    }

    /// Whether the next line has yet to be read from outside.
    pub fn may_block(&self) -> bool {
        self.input.buffer().is_empty()
    }
}

pub const ENCODING_ADVICE: &str =
    "; if the file is not in UTF-8, name its --encoding, such as gbk, windows-1252 or utf-16le";

/// What to add to an error about a text, which may have been read in the wrong encoding.
pub fn advice_on_encoding(text: &str) -> &'static str {
    if text.contains(['\0', char::REPLACEMENT_CHARACTER]) { ENCODING_ADVICE } else { "" }
}

pub fn too_long(number: u64) -> io::Error {
    io::Error::other(format!(
        "line {number} is longer than 1 MiB, or opens a quote that it never closes"
    ))
}
