//! `--find`: the decimal IDs in any text. It holds no line, so lines may have any length.

use std::{io::BufRead, ops::RangeInclusive};

use rimeid::{Id, Layout};

use super::links::{self, LOOK_AHEAD, Service};
use crate::output::Result;

const MONTH_MS: u64 = 30 * 86_400_000;
const ESCAPE: u8 = 0x1b;
/// How far before a number its link may start.
const LOOK_BEHIND: usize = 512;
/// No service has an ID with a time that is less.
const LEAST_OF_A_SERVICE: u64 = 10_u64.pow(13);

pub struct Finder {
    /// The numbers that count as IDs.
    ids: RangeInclusive<u64>,
    /// Numbers from this one on would hold a time.
    first_with_time: u64,
    /// Numbers below this one are IDs in a few kinds of link only.
    least_judged: u64,
    /// How many numbers with a time were too short to count, with the line and the value of the first.
    pub too_short: Option<(u64, u64, Id)>,
    /// The latest input, after the end of what came before it.
    text: Vec<u8>,
    /// How much of `text` has been searched.
    searched: usize,
    /// The byte before the latest number.
    lead: u8,
    line: u64,
    /// The two bytes before this one, the nearer last.
    before: [u8; 2],
    state: State,
}

#[derive(Clone, Copy)]
enum State {
    Text,
    /// In a terminal's colour code, which ends with a letter.
    Escape,
    /// After a `%`, and after one digit more. It may begin an escape of a URL, such as `%22`.
    Percent,
    PercentDigit(u64),
    /// In digits that may be an ID.
    Number(u64),
    /// In digits that are not.
    OtherDigits,
    /// After such a number and a point, which may end a sentence or begin a fraction.
    Point(u64),
}

impl Finder {
    /// A number is too short if it has fewer digits than the IDs that came a month after the
    /// layout's epoch. For a layout that is younger than two months, half its age is taken.
    pub fn new(layout: &Layout, first_with_time: u64, now_ms: u64) -> Self {
        let epoch_ms = layout.epoch_unix_ms();
        // An epoch of 1970 says nothing of when the IDs began, which was not before Twitter's.
        let start_ms = if epoch_ms == 0 { Layout::TWITTER.epoch_unix_ms() } else { epoch_ms };
        let early_ms = start_ms.saturating_add(MONTH_MS.min(now_ms.saturating_sub(start_ms) / 2));
        let early = layout.compose(early_ms, 0, 0).map_or(0, Id::get);
        let least = 10_u64.pow(early.checked_ilog10().unwrap_or(0));
        let ids = least..=u64::MAX >> (64 - layout.bits());
        let text = Vec::new();
        let searched = 0;
        let lead = b' ';
        Self {
            ids,
            first_with_time,
            least_judged: first_with_time.min(least).min(LEAST_OF_A_SERVICE),
            too_short: None,
            text,
            searched,
            lead,
            line: 1,
            before: [b' '; 2],
            state: State::Text,
        }
    }

    pub fn least_digits(&self) -> u32 {
        self.ids.start().ilog10() + 1
    }

    /// Reads what the input has ready, and gives each ID with its line and the service of its link.
    /// `false` means that the input has ended.
    pub fn read(
        &mut self,
        input: &mut impl BufRead,
        mut found: impl FnMut(u64, Id, Option<Service>) -> Result,
    ) -> Result<bool> {
        let mut text = std::mem::take(&mut self.text);
        let bytes = input.fill_buf()?;
        let len = bytes.len();
        text.extend_from_slice(if len == 0 { b" " } else { bytes });
        input.consume(len);

        // What follows a `_` says whose the number before it is, so the search waits for that.
        let mut tail = (text.len().saturating_sub(LOOK_AHEAD)..text.len()).rev();
        let end =
            tail.find(|&at| !matches!(text[at], b'0'..=b'9' | b'.')).filter(|&at| text[at] == b'_');
        let end = end.unwrap_or(text.len());

        let mut rest = &text[self.searched..end];
        while let Some((&byte, after)) = self.skip_plain_text(rest).split_first() {
            if let Some(value) = self.step(byte)
                && (value >= self.least_judged || matches!(self.lead, b'/' | b'='))
                && let Some(service) = self.judge(value, &text, end - after.len() - 1)
            {
                found(self.line, Id::new(value), service)?;
            }
            self.line += u64::from(byte == b'\r' || byte == b'\n' && self.before[0] != b'\r');
            rest = after;
        }
        // A point may stand between a number and the byte that completes it.
        self.searched = end.min(LOOK_BEHIND + 1);
        text.drain(..end - self.searched);
        self.text = text;
        Ok(len > 0)
    }

    /// If the number that the byte at `at` completes is an ID, the service of its link, if any.
    #[inline]
    fn judge(&mut self, value: u64, text: &[u8], at: usize) -> Option<Option<Service>> {
        let end = at - usize::from(text[at - 1] == b'.');
        let after = &text[end..];
        let text = &text[end.saturating_sub(LOOK_BEHIND)..end];
        let digits = value.checked_ilog10().unwrap_or(0) as usize + 1;
        // Only a tweet or a user from before Snowflake is worth the search for a small number's link.
        let before = &text[..text.len() - digits];
        if value < self.least_judged
            && !["status/", "statuses/", "user_id="]
                .iter()
                .any(|it| before.ends_with(it.as_bytes()))
        {
            return None;
        }
        let service = links::service_in_text(text, digits, after);
        if service.is_some() || self.ids.contains(&value) {
            return Some(service);
        }
        if (self.first_with_time..*self.ids.start()).contains(&value) {
            self.too_short.get_or_insert((0, self.line, Id::new(value))).0 += 1;
        }
        None
    }

    /// Passes over the bytes that cannot change the state. This only saves time.
    #[inline]
    fn skip_plain_text<'a>(&mut self, bytes: &'a [u8]) -> &'a [u8] {
        let State::Text = self.state else { return bytes };
        let matters = |byte: &u8| matches!(byte, b'0'..=b'9' | b'%' | ..=ESCAPE);
        let (plain, rest) = bytes.split_at(bytes.iter().position(matters).unwrap_or(bytes.len()));
        self.before = match *plain {
            [] => self.before,
            [last] => [self.before[1], last],
            [.., earlier, last] => [earlier, last],
        };
        rest
    }

    /// Gives the number that this byte has shown to be complete, if any.
    #[inline]
    fn step(&mut self, byte: u8) -> Option<u64> {
        let digit = u64::from(byte.wrapping_sub(b'0'));
        let mut complete = None;
        let mut seen_as = byte;
        self.state = match (self.state, byte) {
            (State::Number(value), b'0'..=b'9') => {
                let longer = value.checked_mul(10).and_then(|value| value.checked_add(digit));
                longer.map_or(State::OtherDigits, State::Number)
            }
            (State::Escape, b'0'..=b'9' | b'[' | b';') => State::Escape,
            (State::Percent, b'0'..=b'9') => State::PercentDigit(digit),
            (State::PercentDigit(2), b'0'..=b'9')
            | (State::PercentDigit(_), b'A'..=b'F' | b'a'..=b'f') => {
                seen_as = b' ';
                State::Text
            }
            (State::PercentDigit(first), b'0'..=b'9') => State::Number(first * 10 + digit),
            (State::Text, b'0'..=b'9') if self.may_start_number() => {
                self.lead = self.before[1];
                State::Number(digit)
            }
            (_, b'0'..=b'9') => State::OtherDigits,
            (State::Number(value), b'.') => State::Point(value),
            (State::Number(_), b'a'..=b'z' | b'A'..=b'Z') => State::Text,
            (state, _) => {
                match state {
                    State::Number(value) | State::Point(value) => complete = Some(value),
                    State::Escape if byte.is_ascii_alphabetic() => seen_as = b' ',
                    _ => {}
                }
                match byte {
                    ESCAPE => State::Escape,
                    b'%' => State::Percent,
                    _ => State::Text,
                }
            }
        };
        self.before = [self.before[1], seen_as];
        complete
    }

    fn may_start_number(&self) -> bool {
        match self.before {
            // In a quoted string, `\n` or `\t` is a space and no part of a word.
            [b'\\', b'n' | b'r' | b't'] => true,
            // A point after a word or another point is not a decimal one.
            [earlier, b'.'] => earlier.is_ascii_alphabetic() || earlier == b'.',
            [_, last] => !last.is_ascii_alphabetic(),
        }
    }
}
