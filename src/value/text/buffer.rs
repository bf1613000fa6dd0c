use core::{cmp::Ordering, fmt, ops::Deref};

/// An ID's text, of at most `N` ASCII characters, held without allocating.
///
/// It dereferences to `str`, and texts of one fixed-width form sort like the numbers that they spell.
///
/// ```
/// let text = rimeid::Id::new(255).to_hex();
/// assert_eq!(text, "00000000000000ff");
/// assert_eq!(format!("/orders/{text}").len(), 8 + text.len());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(C, align(8))]
pub struct Text<const N: usize> {
    /// Zero from `len` on.
    bytes: [u8; N],
    len: usize,
}

impl<const N: usize> Text<N> {
    #[inline]
    pub(super) const fn new(bytes: [u8; N], len: usize) -> Self {
        Self { bytes, len }
    }

    /// The text as bytes.
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // Checking all of an aligned buffer is quicker than checking a part of it.
        super::vector::ascii(&self.bytes).and_then(|text| text.get(..self.len)).unwrap_or_default()
    }
}

impl<const N: usize> Deref for Text<N> {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl<const N: usize> AsRef<str> for Text<N> {
    #[inline]
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

impl<const N: usize> PartialEq<&str> for Text<N> {
    fn eq(&self, other: &&str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl<const N: usize> Ord for Text<N> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl<const N: usize> PartialOrd for Text<N> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl<const N: usize> fmt::Debug for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(feature = "std")]
impl<const N: usize> From<Text<N>> for String {
    fn from(text: Text<N>) -> Self {
        text.as_str().to_owned()
    }
}

/// Builds a [`Text`] piece by piece. A piece that does not fit is an error.
pub(crate) struct Writer<const N: usize>(Text<N>);

impl<const N: usize> Writer<N> {
    pub(crate) const fn new() -> Self {
        Self(Text::new([0; N], 0))
    }

    pub(crate) const fn finish(self) -> Text<N> {
        self.0
    }
}

impl<const N: usize> fmt::Write for Writer<N> {
    fn write_str(&mut self, piece: &str) -> fmt::Result {
        let Text { bytes, len } = &mut self.0;
        bytes
            .get_mut(*len..*len + piece.len())
            .ok_or(fmt::Error)?
            .copy_from_slice(piece.as_bytes());
        *len += piece.len();
        Ok(())
    }
}
