use super::{
    alphabet::{Alphabet, Pairs},
    buffer::Text,
};
use crate::{error::ValueError, id::Id};

const DIGITS: &[u8] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
static ALPHABET: Alphabet<32> =
    Alphabet::new("base32", &[DIGITS, b"oi--------abcdefghjkmnpqrstvwxyz", b"OI", b"-l", b"-L"]);
static PAIRS: Pairs<{ 32 * 32 }> = Pairs::new(DIGITS);

impl Id {
    /// The length of the base32 form.
    pub const BASE32_LEN: usize = 13;

    /// 13 characters of Crockford's base32, in upper case: for IDs that people read out or type.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::new(38390726480144748).to_base32(), "0123456789ABC");
    /// ```
    #[inline]
    pub fn to_base32(self) -> Text<16> {
        PAIRS.encode::<{ Self::BASE32_LEN }>(self)
    }

    /// The reverse of [`to_base32`](Self::to_base32). It reads either case, O as 0, and I and L as 1.
    ///
    /// # Errors
    ///
    /// For a bad character, a length other than 13 or an overflow, with its position.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::from_base32("Ol23456789abc")?.get(), 38390726480144748);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[inline]
    pub fn from_base32(text: &str) -> Result<Self, ValueError> {
        ALPHABET.decode::<{ Self::BASE32_LEN }>(text)
    }
}
