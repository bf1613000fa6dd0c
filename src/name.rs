//! A short string held inline, so that layouts and their errors are `Copy` and `const`.

use core::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
}

impl Name {
    pub(crate) const MAX_LEN: usize = 23;

    /// Text that is too long ends in `...`. Only an error message ever holds such a name.
    pub(crate) const fn new(text: &[u8]) -> Self {
        let mut name = Self { bytes: [0; Self::MAX_LEN], len: 0 };
        while (name.len as usize) < text.len() && (name.len as usize) < Self::MAX_LEN {
            let at = name.len as usize;
            let cut = text.len() > Self::MAX_LEN && at >= Self::MAX_LEN - 3;
            name.bytes[at] = if cut { b'.' } else { text[at] };
            name.len += 1;
        }
        name
    }

    pub(crate) const fn as_bytes(&self) -> &[u8] {
        self.bytes.split_at(self.len as usize).0
    }

    /// The name, up to any character that the cut has split.
    pub(crate) fn as_str(&self) -> &str {
        self.as_bytes().utf8_chunks().next().map_or("", |chunk| chunk.valid())
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}
