//! The body of a reply that has IDs. Its text is made piece by piece as the client takes it, so a
//! client that reads slowly, or never, holds little memory.

use std::{
    convert::Infallible,
    mem,
    pin::Pin,
    task::{Context, Poll},
};

use hyper::body::{Body, Bytes, Frame, SizeHint};
use rimeid::{Id, ValueError};

use super::runs::Runs;
use crate::format::Codec;

const PIECE_BYTES: usize = 8 * 1024;
/// More than the text of any ID, with what follows it.
const ID_BYTES: usize = 64;

/// What goes before, between and after the IDs. No ID's text needs an escape in JSON.
pub struct Marks([&'static str; 3]);

pub const AS_JSON: Marks = Marks([r#"{"ids":[""#, r#"",""#, r#""]}"#]);
pub const AS_LINES: Marks = Marks(["", "\n", "\n"]);

pub struct Batch {
    values: Runs,
    codec: Codec,
    marks: Marks,
    bytes_left: usize,
}

impl Batch {
    /// There must be at least one value. This fails if one has no text in the format.
    pub fn new(values: Runs, codec: Codec, marks: Marks) -> Result<Self, ValueError> {
        let [before, between, after] = marks.0.map(str::len);
        let mut bytes = before + after;
        for value in values.clone() {
            bytes += codec.with_text(Id::new(value), str::len)? + between;
        }
        Ok(Self { values, codec, marks, bytes_left: bytes - between })
    }

    fn next_piece(&mut self) -> Vec<u8> {
        let Marks([before, between, after]) = &mut self.marks;
        let mut piece = Vec::with_capacity(self.bytes_left.min(PIECE_BYTES));
        piece.extend(mem::take(before).bytes());
        while piece.len() < PIECE_BYTES - ID_BYTES
            && let Some(value) = self.values.next()
        {
            // `new` has seen that this works.
            let _ =
                self.codec.with_text(Id::new(value), |it| piece.extend_from_slice(it.as_bytes()));
            piece.extend_from_slice(
                if self.values.is_empty() { *after } else { *between }.as_bytes(),
            );
        }
        self.bytes_left -= piece.len();
        piece
    }
}

impl Body for Batch {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready((!self.is_end_stream()).then(|| Ok(Frame::data(self.next_piece().into()))))
    }

    fn is_end_stream(&self) -> bool {
        self.values.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.bytes_left as u64)
    }
}
