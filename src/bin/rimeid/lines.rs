//! Input as numbered lines, whatever its encoding and its line ends, in bounded memory.

use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};

pub const MAX_LINE: usize = 1 << 20;

type Decoded<R> = DecodeReaderBytes<Chain<Cursor<Vec<u8>>, R>, Vec<u8>>;

pub struct Lines<R> {
    input: BufReader<Decoded<R>>,
    /// The current line with its ending, which is `\n` if the input's last line has none.
    pub line: Vec<u8>,
    pub number: u64,
}

impl<R: Read> Lines<R> {
    /// UTF-16 becomes UTF-8. Everything else passes through, so that no code page is damaged.
    pub fn new(mut input: R) -> io::Result<Self> {
        let mut start = Vec::new();
        input.by_ref().take(2).read_to_end(&mut start)?;
        let unmarked = match start[..] {
            [1..0x80, 0] => Some(UTF_16LE),
            [0, 1..0x80] => Some(UTF_16BE),
            _ => None,
        };
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(unmarked).utf8_passthru(true).strip_bom(true);
        let input =
            BufReader::with_capacity(1 << 16, decoder.build(Cursor::new(start).chain(input)));
        Ok(Self { input, line: Vec::new(), number: 0 })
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

pub fn too_long(number: u64) -> io::Error {
    io::Error::other(format!(
        "line {number} is longer than 1 MiB, or opens a quote that it never closes"
    ))
}
