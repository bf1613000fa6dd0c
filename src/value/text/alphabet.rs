//! Digits and their values. Each form is one [`Alphabet`], in order of ASCII so that it sorts.

use super::buffer::Text;
use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
};

/// The value of a byte that is not a digit: all ones, however far it is widened.
const BAD: i8 = -1;

pub(super) struct Alphabet<const RADIX: u64> {
    form: &'static str,
    values: [i8; 256],
}

impl<const RADIX: u64> Alphabet<RADIX> {
    /// Each spelling lists digits in order of value, with `-` for a gap.
    pub(super) const fn new(form: &'static str, mut spellings: &[&[u8]]) -> Self {
        let mut values = [BAD; 256];
        while let [spelling, rest @ ..] = spellings {
            let mut value = 0_u8;
            while (value as usize) < spelling.len() {
                if spelling[value as usize] != b'-' {
                    values[spelling[value as usize] as usize] = value.cast_signed();
                }
                value += 1;
            }
            spellings = rest;
        }
        Self { form, values }
    }

    /// Reads exactly `N` digits.
    #[inline]
    pub(super) fn decode<const N: usize>(&self, text: &str) -> Result<Id, ValueError> {
        match text.as_bytes().try_into().ok().and_then(|digits| self.sum::<N>(digits)) {
            Some(value) => Ok(Id::new(value)),
            None => self.read(text, N, N).map(Id::new),
        }
    }

    /// Sums the two halves apart, so that neither can overflow or waits for the other.
    #[inline]
    fn sum<const N: usize>(&self, digits: &[u8; N]) -> Option<u64> {
        let mut sums = [0_u64; 2];
        let mut weights = [1_u64; 2];
        let mut bad = 0;
        for (at, &digit) in digits.iter().enumerate().rev() {
            let half = usize::from(at >= N / 2);
            let value = i64::from(self.values[usize::from(digit)]).cast_unsigned();
            let term = value.wrapping_mul(weights[half]);
            if RADIX.is_power_of_two() {
                // Digits do not overlap here, and the sum itself keeps the top bit of a bad one.
                sums[half] |= term;
            } else {
                sums[half] = sums[half].wrapping_add(term);
                bad |= value;
            }
            weights[half] *= RADIX;
        }
        sums[0].checked_mul(weights[1])?.checked_add(sums[1]).filter(|_| (bad | sums[1]) >> 63 == 0)
    }

    /// Checks that `text` is `min` to `max` digits. It looks at no more than `max + 1` of them.
    pub(super) fn check(&self, text: &str, min: usize, max: usize) -> Result<(), ValueError> {
        let form = self.form;
        let stray =
            |&(_, c): &(usize, char)| self.values.get(c as usize).is_none_or(|&value| value == BAD);
        if let Some((at, found)) = text.char_indices().take(max + 1).find(stray) {
            return Err(ValueError::new(Invalid::Character { form, found, at }));
        }
        if !(min..=max).contains(&text.len()) {
            let [min, max] = [min, max].map(|len| len.to_le_bytes()[0]);
            return Err(ValueError::new(Invalid::Length { form, len: text.len(), min, max }));
        }
        Ok(())
    }

    /// Reads `min` to `max` digits one at a time, to say exactly what is wrong with them.
    #[cold]
    pub(super) fn read(&self, text: &str, min: usize, max: usize) -> Result<u64, ValueError> {
        self.check(text, min, max)?;
        text.bytes().enumerate().try_fold(0_u64, |sum, (at, digit)| {
            sum.checked_mul(RADIX)
                .and_then(|sum| {
                    sum.checked_add(self.values[usize::from(digit)].cast_unsigned().into())
                })
                .ok_or_else(|| ValueError::new(Invalid::Overflow { form: self.form, at }))
        })
    }
}

/// Every pair of digits, in order of value. `PAIRS` is the radix squared.
pub(super) struct Pairs<const PAIRS: usize>([[u8; 2]; PAIRS]);

impl<const PAIRS: usize> Pairs<PAIRS> {
    pub(super) const fn new(digits: &[u8]) -> Self {
        let mut pairs = [[0; 2]; PAIRS];
        let mut at = 0;
        while at < PAIRS {
            pairs[at] = [digits[at / digits.len()], digits[at % digits.len()]];
            at += 1;
        }
        Self(pairs)
    }

    /// Writes exactly `N` digits, two at a time.
    #[inline]
    pub(super) fn encode<const N: usize>(&self, id: Id) -> Text<16> {
        // The digits are gathered in registers, since `as_str` reads them back a word at a time.
        let mut digits = 0_u128;
        let mut rest = id.get();
        for _ in 0..N.div_ceil(2) {
            let pair = self.0[usize::try_from(rest % PAIRS as u64).unwrap_or(0)];
            digits = digits << 16 | u128::from(u16::from_le_bytes(pair));
            rest /= PAIRS as u64;
        }
        Text::new((digits >> (N % 2 * 8)).to_le_bytes(), N)
    }
}
