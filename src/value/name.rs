//! A short string held inline, so that layouts and their errors are `Copy` and `const`.

use core::fmt;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    bytes: [u8; Self::MAX_LEN],
    len: u8,
}

impl Name {
    pub(crate) const MAX_LEN: usize = 23;

    /// Text that is too long ends in `...`, and so does a URL, which may hold a password, after its
    /// scheme. Only an error message ever holds such a name.
    pub(crate) const fn new(text: &[u8]) -> Self {
        let mut kept = if text.len() > Self::MAX_LEN { Self::MAX_LEN - 3 } else { text.len() };
        let mut name = Self { bytes: [0; Self::MAX_LEN], len: 0 };
        while (name.len as usize) < Self::MAX_LEN {
            let at = name.len as usize;
            if at < kept && matches!(text.split_at(at).0, [.., b':', b'/', b'/']) {
                kept = at;
            }
            name.bytes[at] = match () {
                () if at < kept => text[at],
                () if kept < text.len() && at < kept + 3 => b'.',
                () => break,
            };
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
