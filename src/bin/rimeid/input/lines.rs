//! Input as numbered lines, whatever its encoding and its line ends, in bounded memory.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

use super::binary;

pub const MAX_LINE: usize = 1 << 20;
const BUFFER: usize = 1 << 16;

type Decoded<R> = DecodeReaderBytes<Chain<Cursor<Vec<u8>>, R>, Vec<u8>>;

pub struct Lines<R> {
    input: BufReader<Decoded<R>>,
    /// The encoding of the lines.
    pub encoding: &'static Encoding,
    /// The start of the input, as far as it had arrived, for telling what kind it is.
    pub sample: String,
    /// The current line with its ending, which is `\n` if the input's last line has none.
    pub line: Vec<u8>,
    pub number: u64,
}

impl<R: Read> Lines<R> {
    /// Input in the `given` encoding becomes UTF-8, unless its bytes are to be kept. UTF-16 always
    /// does. Anything else passes through, so that no code page is damaged.
    pub fn new(
        mut input: R,
        given: Option<&'static Encoding>,
        keep_bytes: bool,
    ) -> io::Result<Self> {
        // This takes what has come so far, and does not wait for a full buffer.
        let (mut start, mut len) = (vec![0; BUFFER], 0);
        while len < 2 {
            match input.read(&mut start[len..])? {
                0 => break,
                more => len += more,
            }
        }
        start.truncate(len);
        if let Some(problem) = binary::describe(&start) {
            return Err(io::Error::other(problem));
        }
        let from =
            given.filter(|given| !keep_bytes || !given.is_ascii_compatible()).or(match start[..] {
                [1..0x80, 0, ..] => Some(UTF_16LE),
                [0, 1..0x80, ..] => Some(UTF_16BE),
                _ => None,
            });
        let is_utf_8 = from.is_some() || Encoding::for_bom(&start).is_some();
        let encoding = if is_utf_8 { UTF_8 } else { given.unwrap_or_else(|| detect(&start)) };
        let sample = from.unwrap_or(encoding).decode(&start).0.into_owned();

        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(from).bom_override(true).utf8_passthru(true).strip_bom(true);
        let input =
            BufReader::with_capacity(BUFFER, decoder.build(Cursor::new(start).chain(input)));
        Ok(Self { input, encoding, sample, line: Vec::new(), number: 0 })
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

fn detect(start: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(start, false);
    detector.guess(None, Utf8Detection::Allow)
}

pub fn too_long(number: u64) -> io::Error {
    io::Error::other(format!(
        "line {number} is longer than 1 MiB, or opens a quote that it never closes"
    ))
}
