//! Filling a buffer piece by piece. `take` fills the front of what is left, and says how much.
#![cfg(feature = "std")]

use crate::value::{error::GenerateError, id::Id};

/// Fills all of the buffer, or says in the error how much was written.
#[inline]
pub(crate) fn fill<T>(
    buffer: &mut [T],
    mut take: impl FnMut(&mut [T]) -> Result<usize, GenerateError>,
) -> Result<(), GenerateError> {
    let mut written = 0;
    while written < buffer.len() {
        written += take(&mut buffer[written..]).map_err(|error| error.after_writing(written))?;
    }
    Ok(())
}

/// Fills as much as it can, and fails only if that is nothing.
#[inline]
pub(crate) fn try_fill<T>(
    buffer: &mut [T],
    take: impl FnMut(&mut [T]) -> Result<usize, GenerateError>,
) -> Result<usize, GenerateError> {
    match fill(buffer, take) {
        Ok(()) => Ok(buffer.len()),
        Err(error) if error.written() > 0 => Ok(error.written()),
        Err(error) => Err(error),
    }
}

/// Writes `first`, `first + stride` and so on.
#[inline]
pub(crate) fn count_up<T: From<Id>>(buffer: &mut [T], mut first: u64, stride: u64) {
    let mut rest = buffer;
    if stride == 1 {
        // With constant offsets from one base, no vector store waits for the addition before it.
        // That is twice as fast as the plain loop.
        let chunks;
        (chunks, rest) = rest.as_chunks_mut::<32>();
        for chunk in chunks {
            *chunk = std::array::from_fn(|at| Id::new(first + at as u64).into());
            first = first.wrapping_add(32);
        }
    }
    for slot in rest {
        *slot = Id::new(first).into();
        first = first.wrapping_add(stride);
    }
}
