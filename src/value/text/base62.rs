use super::{
    alphabet::{Alphabet, Pairs},
    buffer::Text,
};
use crate::value::{error::ValueError, id::Id};

const DIGITS: &[u8] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
static ALPHABET: Alphabet<62> = Alphabet::new("base62", &[DIGITS]);
static PAIRS: Pairs<{ 62 * 62 }> = Pairs::new(DIGITS);

impl Id {
    /// The length of the base62 form.
    pub const BASE62_LEN: usize = 11;

    /// 11 characters of `0-9A-Za-z`: the shortest form, for URLs. Case matters.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::new(266300479548424192).to_base62(), "0JferHIEYZk");
    /// ```
    #[inline]
    pub fn to_base62(self) -> Text<16> {
        PAIRS.encode::<{ Self::BASE62_LEN }>(self)
    }

    /// The reverse of [`to_base62`](Self::to_base62).
    ///
    /// # Errors
    ///
    /// For a bad character, a length other than 11 or an overflow, with its position.
    ///
    /// ```
    /// assert_eq!(rimeid::Id::from_base62("0JferHIEYZk")?.get(), 266300479548424192);
    /// # Ok::<(), rimeid::ValueError>(())
    /// ```
    #[inline]
    pub fn from_base62(text: &str) -> Result<Self, ValueError> {
        ALPHABET.decode::<{ Self::BASE62_LEN }>(text)
    }
}
