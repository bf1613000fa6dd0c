//! Digits and their values, and the slow reader that says what is wrong with a text.

use crate::error::{Problem, ValueError};

/// The value of a byte that is not a digit. No digit's value has the top bit.
pub(crate) const BAD: u8 = 0x80;

pub(crate) struct Alphabet {
    form: &'static str,
    radix: u64,
    values: [u8; 256],
}

impl Alphabet {
    /// `digits` lists the digits in order of value. So does each of `aliases`, with `-` for gaps.
    pub(crate) const fn new(form: &'static str, digits: &[u8], aliases: &[&[u8]]) -> Self {
        let mut values = [BAD; 256];
        let mut row = 0;
        while row <= aliases.len() {
            let spelling = if row == 0 { digits } else { aliases[row - 1] };
            let mut value = 0;
            while (value as usize) < spelling.len() {
                if spelling[value as usize] != b'-' {
                    values[spelling[value as usize] as usize] = value;
                }
                value += 1;
            }
            row += 1;
        }
        Self { form, radix: digits.len() as u64, values }
    }

    #[inline]
    pub(crate) fn value(&self, byte: u8) -> u8 {
        self.values[usize::from(byte)]
    }

    /// Checks that `text` is `min` to `max` digits. It looks at no more than `max + 1` of them.
    pub(crate) fn check(&self, text: &str, min: u8, max: u8) -> Result<(), ValueError> {
        let form = self.form;
        let stray =
            |&(_, c): &(usize, char)| u8::try_from(c).map_or(true, |b| self.value(b) == BAD);
        if let Some((at, found)) = text.char_indices().take(usize::from(max) + 1).find(stray) {
            return Err(ValueError::new(Problem::Character { form, found, at }));
        }
        if !(usize::from(min)..=usize::from(max)).contains(&text.len()) {
            return Err(ValueError::new(Problem::Length { form, len: text.len(), min, max }));
        }
        Ok(())
    }

    /// Reads `min` to `max` digits, one at a time.
    pub(crate) fn read(&self, text: &str, min: u8, max: u8) -> Result<u64, ValueError> {
        self.check(text, min, max)?;
        text.bytes().enumerate().try_fold(0_u64, |sum, (at, byte)| {
            sum.checked_mul(self.radix)
                .and_then(|sum| sum.checked_add(self.value(byte).into()))
                .ok_or_else(|| ValueError::new(Problem::Overflow { form: self.form, at }))
        })
    }
}
