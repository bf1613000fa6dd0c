use core::fmt;

use super::{
    alphabet::{Alphabet, Pairs},
    buffer::Text,
};
use crate::value::{error::ValueError, id::Id};

const DIGITS: &[u8] = b"0123456789abcdef";
static ALPHABET: Alphabet<16> = Alphabet::new("hex", &[DIGITS, b"0123456789ABCDEF"]);
static PAIRS: Pairs<{ 16 * 16 }> = Pairs::new(DIGITS);

impl fmt::LowerHex for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::LowerHex::fmt(&self.get(), f)
    }
}

impl fmt::UpperHex for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::UpperHex::fmt(&self.get(), f)
    }
}

impl Id {
    /// The length of the hex form.
    pub const HEX_LEN: usize = 16;

    /// 16 hexadecimal digits, in lower case.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::new(48879).to_hex(), "000000000000beef");
    /// ```
    #[inline]
    pub fn to_hex(self) -> Text<16> {
        PAIRS.encode::<{ Self::HEX_LEN }>(self)
    }

    /// The reverse of [`to_hex`](Self::to_hex). It reads either case.
    ///
    /// # Errors
    ///
    /// For a bad character, a length other than 16 or an overflow, with its position.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::from_hex("000000000000BEEF")?.get(), 48879);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[inline]
    pub fn from_hex(text: &str) -> Result<Self, ValueError> {
        ALPHABET.decode::<{ Self::HEX_LEN }>(text)
    }
}
