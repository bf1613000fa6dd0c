use core::{fmt, str::FromStr};

use super::alphabet::Alphabet;
use crate::value::{error::ValueError, id::Id};

pub(super) static DECIMAL: Alphabet<10> = Alphabet::new("decimal", &[b"0123456789"]);

impl fmt::Display for Id {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.get(), f)
    }
}

/// Reads 1 to 20 decimal digits, with no sign and no spaces.
impl FromStr for Id {
    type Err = ValueError;

    #[inline]
    fn from_str(text: &str) -> Result<Self, ValueError> {
        if text.len() <= 20
            && !text.starts_with('+')
            && let Ok(value) = text.parse()
        {
            return Ok(Self::new(value));
        }
        DECIMAL.read(text, 1, 20).map(Self::new)
    }
}
