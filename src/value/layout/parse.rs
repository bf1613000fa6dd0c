//! The text form of a layout. All of it is `const`, so one parser serves both run time and
//! compile time.

use core::{fmt, str::FromStr};

use super::{Field, Layout, Role, definition::MAX_FIELDS, presets::PRESETS, shape::Shape};
use crate::value::{
    date::{DateIn1970, looks_like_seconds, read_date},
    error::{Invalid, ValueError},
    name::Name,
};

const MAX_TEXT_LEN: usize = 512;
const MAX_TICK_MS: u64 = 86_400_000;

/// `?` for a `const fn`.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}

/// A [`Layout`] checked at compile time, from the text that [`Layout::parse`] reads.
///
/// ```
/// const ORDERS: rimeid::Layout = rimeid::layout!("time:41,node:6,seq:16,epoch=1577836800000");
/// assert_eq!(ORDERS, rimeid::Layout::WIDE);
/// ```
///
/// A bad layout does not compile:
///
/// ```compile_fail,E0080
/// const TOO_WIDE: rimeid::Layout = rimeid::layout!("time:43,node:10,seq:12,epoch=0");
/// ```
#[macro_export]
macro_rules! layout {
    ($text:expr) => {
        const {
            match $crate::Layout::parse($text) {
                ::core::result::Result::Ok(layout) => layout,
                ::core::result::Result::Err(error) => ::core::panic!("{}", error.__rule()),
            }
        }
    };
}

impl Layout {
    /// Reads the [text form](Layout#text-form). `str::parse` does the same.
    ///
    /// # Errors
    ///
    /// [`InvalidLayout`](crate::ErrorKind::InvalidLayout), naming the part and the rule it breaks.
    ///
    /// ```
    /// use rimeid::Layout;
    ///
    /// assert_eq!(Layout::parse("twitter,epoch=0")?, Layout::TWITTER.with_epoch(0)?);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub const fn parse(text: &str) -> Result<Self, ValueError> {
        if text.len() > MAX_TEXT_LEN {
            return Err(ValueError::new(Invalid::LayoutLength {
                len: text.len(),
                max: MAX_TEXT_LEN,
            }));
        }
        let (first, rest) = split(text.as_bytes(), b',');
        let draft = match (preset(first), rest) {
            (None, _) => attempt!(Draft::EMPTY.read(text.as_bytes())),
            (Some(preset), None) => attempt!(Draft::EMPTY.read(preset)),
            (Some(preset), Some(rest)) => {
                let mut draft = attempt!(Draft::EMPTY.read(preset));
                draft.epoch_ms = None;
                if !same(split(rest, b'=').0, b"epoch") || split(rest, b',').1.is_some() {
                    return Err(bad_part(rest, "only epoch=UNIX_MS may follow a preset"));
                }
                attempt!(draft.read(rest))
            }
        };
        draft.finish()
    }

    /// The same fields and tick with another epoch.
    ///
    /// # Errors
    ///
    /// [`InvalidLayout`](crate::ErrorKind::InvalidLayout) if the end date would not fit in 64 bits
    /// of milliseconds.
    ///
    /// ```
    /// let sonyflake_v2 = rimeid::Layout::SONYFLAKE.with_epoch(1_735_689_600_000)?;
    /// assert_eq!(sonyflake_v2.epoch_unix_ms(), 1_735_689_600_000);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    pub const fn with_epoch(mut self, unix_ms: u64) -> Result<Self, ValueError> {
        self.shape.epoch_ms = unix_ms;
        self.has_dated_epoch = false;
        let span_ms = (self.shape.max_tick() as u128 + 1) * self.shape.tick_ms as u128;
        if unix_ms as u128 + span_ms > u64::MAX as u128 {
            return Err(bad("the end date must be below 2^64 Unix ms; use fewer time bits"));
        }
        Ok(self)
    }
}

/// The parts read so far.
#[derive(Clone, Copy)]
struct Draft {
    fields: [Field; MAX_FIELDS],
    len: usize,
    bits: u32,
    epoch_ms: Option<u64>,
    has_dated_epoch: bool,
    tick_ms: Option<u64>,
}

impl Draft {
    const EMPTY: Self = Self {
        fields: [Field::UNUSED; MAX_FIELDS],
        len: 0,
        bits: 0,
        epoch_ms: None,
        has_dated_epoch: false,
        tick_ms: None,
    };

    const fn read(mut self, mut text: &[u8]) -> Result<Self, ValueError> {
        loop {
            let (part, rest) = split(text, b',');
            let outcome = match split(part, b'=') {
                (key, Some(value)) => self.set(key, value),
                _ => self.push(part),
            };
            match (outcome, rest) {
                (Err(rule), _) => return Err(bad_part(part, rule)),
                (Ok(()), Some(rest)) => text = rest,
                (Ok(()), None) => return Ok(self),
            }
        }
    }

    const fn set(&mut self, key: &[u8], value: &[u8]) -> Result<(), &'static str> {
        let (slot, value) = match key {
            b"epoch" => {
                let Some((epoch_ms, has_dated_epoch)) = epoch(value) else {
                    return Err(
                        "the epoch is a whole number of Unix milliseconds, 0 or more, or a \
                                date such as 2024-01-01",
                    );
                };
                self.has_dated_epoch = has_dated_epoch;
                (&mut self.epoch_ms, epoch_ms)
            }
            b"tick" => (&mut self.tick_ms, attempt!(tick_ms(value))),
            _ => return Err("the settings are epoch=UNIX_MS and tick=DURATION"),
        };
        match slot.replace(value) {
            Some(_) => Err("a setting may be given once only"),
            None => Ok(()),
        }
    }

    const fn push(&mut self, part: &[u8]) -> Result<(), &'static str> {
        let (name, Some(rest)) = split(part, b':') else {
            return Err("expected NAME:BITS, or one of the presets default, wide, js, twitter, \
                        discord, instagram, mastodon, sonyflake and clustered");
        };
        if !is_name(name) {
            return Err("a name is 1 to 23 of a-z, 0-9 and _, and starts with a letter");
        }
        let (width, suffix) = split(rest, b':');
        let Some(bits @ 1..=63) = number(width) else {
            return Err("a width is 1 to 63 bits");
        };
        let role = match (name, suffix) {
            (b"time", None) => Role::Time,
            (b"seq", None) => Role::Seq,
            (b"time" | b"seq", Some(_)) => return Err("time and seq take nothing after the width"),
            (_, None) => Role::Node,
            (_, Some(b"tag")) => Role::Tag,
            (_, Some(_)) => return Err("only :tag may follow a width"),
        };
        let mut at = 0;
        while at < self.len {
            if same(self.fields[at].name.as_bytes(), name) {
                return Err("a name may be used once only");
            }
            at += 1;
        }
        if self.len == MAX_FIELDS {
            return Err("a layout has at most 8 fields");
        }
        let bits = bits.to_le_bytes()[0];
        self.fields[self.len] = Field { name: Name::new(name), role, bits, shift: 0 };
        self.len += 1;
        self.bits += bits as u32;
        Ok(())
    }

    const fn finish(mut self) -> Result<Layout, ValueError> {
        if self.bits > 64 {
            return Err(ValueError::new(Invalid::LayoutWidth { bits: self.bits }));
        }
        let tick_ms = if let Some(tick_ms) = self.tick_ms { tick_ms } else { 1 };
        let mut shape = Shape {
            time_mask: 0,
            seq_mask: 0,
            stride: 0,
            node_mask: 0,
            tag_mask: 0,
            epoch_ms: 0,
            tick_ms,
        };
        let mut at = self.len;
        let mut shift = 0;
        while at > 0 {
            at -= 1;
            let field = &mut self.fields[at];
            field.shift = shift;
            shift += field.bits;
            *match field.role {
                Role::Time => &mut shape.time_mask,
                Role::Seq => &mut shape.seq_mask,
                Role::Node => &mut shape.node_mask,
                Role::Tag => &mut shape.tag_mask,
            } |= field.mask();
        }
        shape.stride = shape.seq_mask & shape.seq_mask.wrapping_neg();
        if shape.time_mask == 0 || shape.seq_mask == 0 {
            return Err(bad("both time:BITS and seq:BITS are required"));
        }
        if shape.time_mask < shape.seq_mask {
            return Err(bad("time must stand before seq"));
        }
        let Some(epoch_ms) = self.epoch_ms else { return Err(bad("epoch=UNIX_MS is required")) };
        let layout = Layout { shape, fields: self.fields, len: self.len, has_dated_epoch: false };
        Ok(Layout {
            has_dated_epoch: self.has_dated_epoch,
            ..attempt!(layout.with_epoch(epoch_ms))
        })
    }
}

const fn bad(rule: &'static str) -> ValueError {
    ValueError::new(Invalid::Layout { rule })
}

const fn bad_part(part: &[u8], rule: &'static str) -> ValueError {
    ValueError::new(Invalid::LayoutPart { part: Name::new(part), rule })
}

const fn preset(name: &[u8]) -> Option<&'static [u8]> {
    let mut at = 0;
    while at < PRESETS.len() {
        if same(PRESETS[at].0.as_bytes(), name) {
            return Some(PRESETS[at].1.as_bytes());
        }
        at += 1;
    }
    None
}

/// The Unix milliseconds, and the value for `Layout::has_dated_epoch`.
pub(super) const fn epoch(text: &[u8]) -> Option<(u64, bool)> {
    match (number(text), read_date(text)) {
        (Some(unix_ms), _) => Some((unix_ms, false)),
        (None, Some(unix_ms)) => Some((unix_ms, looks_like_seconds(unix_ms))),
        (None, None) => None,
    }
}

const fn tick_ms(text: &[u8]) -> Result<u64, &'static str> {
    let (count, unit_ms) = match text {
        [count @ .., b'm', b's'] => (number(count), 1),
        [count @ .., b's'] => (number(count), 1000),
        _ => (None, 1),
    };
    match count {
        Some(count @ 1..) if count <= MAX_TICK_MS / unit_ms => Ok(count * unit_ms),
        _ => Err("a tick is a whole number with ms or s, from 1ms to 86400s"),
    }
}

/// What stands before and after the first `separator`, without surrounding spaces.
const fn split(text: &[u8], separator: u8) -> (&[u8], Option<&[u8]>) {
    let mut at = 0;
    while at < text.len() {
        if text[at] == separator {
            return (text.split_at(at).0.trim_ascii(), Some(text.split_at(at + 1).1.trim_ascii()));
        }
        at += 1;
    }
    (text.trim_ascii(), None)
}

const fn number(text: &[u8]) -> Option<u64> {
    match (text, core::str::from_utf8(text)) {
        ([b'0'..=b'9', ..], Ok(text)) => match u64::from_str_radix(text, 10) {
            Ok(value) => Some(value),
            Err(_) => None,
        },
        _ => None,
    }
}

const fn is_name(mut text: &[u8]) -> bool {
    if text.len() > Name::MAX_LEN || !matches!(text, [b'a'..=b'z', ..]) {
        return false;
    }
    while let [b'a'..=b'z' | b'0'..=b'9' | b'_', rest @ ..] = text {
        text = rest;
    }
    text.is_empty()
}

const fn same(mut left: &[u8], mut right: &[u8]) -> bool {
    while let ([a, left_rest @ ..], [b, right_rest @ ..]) = (left, right) {
        if *a != *b {
            return false;
        }
        left = left_rest;
        right = right_rest;
    }
    left.is_empty() && right.is_empty()
}

impl FromStr for Layout {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        Self::parse(text)
    }
}

/// Writes the full text form, never a preset's name.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for field in self.fields() {
            let suffix = if field.role == Role::Tag { ":tag" } else { "" };
            write!(f, "{}:{}{suffix},", field.name, field.bits)?;
        }
        match self.has_dated_epoch {
            true => write!(f, "epoch={}", DateIn1970(self.shape.epoch_ms))?,
            false => write!(f, "epoch={}", self.shape.epoch_ms)?,
        }
        match self.shape.tick_ms {
            1 => Ok(()),
            ms if ms.is_multiple_of(1000) => write!(f, ",tick={}s", ms / 1000),
            ms => write!(f, ",tick={ms}ms"),
        }
    }
}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Layout({self})")
    }
}
