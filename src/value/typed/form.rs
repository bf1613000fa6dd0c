//! The public text of a type from `define_id!`. Only that macro uses what is here.

use core::fmt::Write;

use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
    name::Name,
    text::{Text, Writer},
};

/// The longest prefix, `_` and 20 decimal digits fit in this.
pub const TEXT_LEN: usize = 48;

/// The digits that follow the prefix. The variants are spelt as the macro's `form = ..` is.
#[derive(Clone, Copy, Debug)]
#[allow(non_camel_case_types, missing_docs)]
pub enum Digits {
    decimal,
    base32,
    base62,
    hex,
}

/// How a type's IDs are written.
#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Empty if there is none.
    prefix: &'static str,
    digits: Digits,
    hide: fn(u64) -> u64,
    reveal: fn(u64) -> u64,
    is_opaque: bool,
}

/// An ID whose number is no secret.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a number",
    note = "`as_number` is for `Id` and the types of `define_id!`, unless they are opaque: it would show what they hide"
)]
pub trait NotOpaque {}

impl NotOpaque for Id {}
impl NotOpaque for u64 {}

#[allow(clippy::missing_errors_doc, missing_docs)]
impl Form {
    /// The form of [`Id`] itself.
    pub const PLAIN: Self = Self::DEFAULT.digits(Digits::decimal);
    /// The form that a type's options start from.
    pub const DEFAULT: Self = Self {
        prefix: "",
        digits: Digits::base32,
        hide: core::convert::identity,
        reveal: core::convert::identity,
        is_opaque: false,
    };

    /// The macro calls this in a constant, so a bad prefix fails to compile.
    pub const fn prefix(self, prefix: &'static str) -> Self {
        let mut rest = prefix.as_bytes();
        while let [b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_', after @ ..] = rest {
            rest = after;
        }
        assert!(
            rest.is_empty()
                && prefix.len() <= Name::MAX_LEN
                && !matches!(prefix.as_bytes(), [] | [.., b'_']),
            "a prefix is 1 to 23 letters, digits or underscores; leave out the `_` that follows it"
        );
        Self { prefix, ..self }
    }

    pub const fn digits(self, digits: Digits) -> Self {
        Self { digits, ..self }
    }

    pub const fn permuted(self, hide: fn(u64) -> u64, reveal: fn(u64) -> u64) -> Self {
        Self { hide, reveal, is_opaque: true, ..self }
    }

    pub const fn is_opaque(&self) -> bool {
        self.is_opaque
    }

    pub fn format(&self, id: Id) -> Text<TEXT_LEN> {
        self.write(Id::new((self.hide)(id.get())))
    }

    pub fn parse(&self, text: &str) -> Result<Id, ValueError> {
        // Without a prefix of our own, an underscore is just a bad digit.
        let parts = text.rsplit_once('_').filter(|_| !self.prefix.is_empty());
        let (prefix, digits) = parts.unwrap_or(("", text));
        if prefix != self.prefix {
            let found = Name::new(prefix.as_bytes());
            return Err(ValueError::new(Invalid::Prefix { expected: self.prefix, found }));
        }
        let shown = match self.digits {
            Digits::decimal => digits.parse(),
            Digits::base32 => Id::from_base32(digits),
            Digits::base62 => Id::from_base62(digits),
            Digits::hex => Id::from_hex(digits),
        };
        let shown = shown.map_err(|error| error.after(text.len() - digits.len()))?;
        Ok(Id::new((self.reveal)(shown.get())))
    }

    fn write(&self, shown: Id) -> Text<TEXT_LEN> {
        let mut text = Writer::new();
        let prefix = self.prefix;
        let separator = self.separator();
        // The text always fits.
        let _ = text.write_str(prefix).and(text.write_str(separator)).and(match self.digits {
            Digits::decimal => write!(text, "{shown}"),
            Digits::base32 => text.write_str(&shown.to_base32()),
            Digits::base62 => text.write_str(&shown.to_base62()),
            Digits::hex => text.write_str(&shown.to_hex()),
        });
        text.finish()
    }

    const fn separator(&self) -> &'static str {
        if self.prefix.is_empty() { "" } else { "_" }
    }

    /// A schema's pattern, description and example. They need no key.
    #[cfg(any(feature = "schemars", feature = "utoipa"))]
    pub fn schema(&self) -> [String; 3] {
        let (pattern, words) = match self.digits {
            Digits::decimal => ("[0-9]{1,20}", "a string of decimal digits"),
            Digits::base32 => ("[0-9A-TV-Za-tv-z]{13}", "13 characters of Crockford's base32"),
            Digits::base62 => ("[0-9A-Za-z]{11}", "11 characters of base62"),
            Digits::hex => ("[0-9A-Fa-f]{16}", "16 hex digits"),
        };
        let start = [self.prefix, self.separator()].concat();
        let lead = if start.is_empty() { String::new() } else { format!("{start} and ") };
        [
            format!("^{start}{pattern}$"),
            format!("A 64-bit ID, as {lead}{words}"),
            self.write(Id::new(738_529_527_931_269_425)).into(),
        ]
    }
}
