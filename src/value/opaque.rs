//! A keyed permutation of 64-bit numbers, for IDs that must not show their time or their count.
#![cfg(feature = "opaque")]

use core::{fmt, str::FromStr};

use speck_cipher::{
    Speck64_128,
    cipher::{BlockCipherDecrypt, BlockCipherEncrypt, KeyInit},
};

use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
};

/// A secret key that turns IDs and segment values into numbers that look random, and back. It needs
/// the feature `opaque`.
///
/// The permutation is the block cipher Speck64/128, with the key and the number in big-endian order.
/// **It hides, and does not authorise**: every 64-bit number reveals to some value, so check as
/// always that the caller may see the row. A hidden number uses all 64 bits, so store the plain one.
///
/// The key cannot change while hidden IDs are in use. Equal values hide alike under one key, so
/// give each segment a key of its own.
///
/// ```
/// // Make a key with `openssl rand -hex 16`.
/// let key: rimeid::OpaqueKey = "1b1a1918131211100b0a090803020100".parse()?;
/// assert_eq!(key.hide(0x3b72_6574_7475_432d), 0x8c6f_a548_454e_028b);
/// assert_eq!(key.reveal(key.hide(1001)), 1001);
/// assert_eq!(format!("{key:?}"), "OpaqueKey(..)");
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone)]
pub struct OpaqueKey(Speck64_128);

impl OpaqueKey {
    /// A key from 16 random bytes.
    pub fn new(bytes: [u8; 16]) -> Self {
        Self(Speck64_128::new(&bytes.into()))
    }

    /// The key in this environment variable, as 32 hex digits.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if it is missing or bad. The message names
    /// the variable, and shows nothing of its value.
    #[cfg(feature = "std")]
    pub fn from_env(variable: &str) -> Result<Self, crate::Error> {
        let key = std::env::var(variable).unwrap_or_default().parse();
        key.map_err(|error| {
            crate::Error::config(format_args!("{variable} is unset or bad: {error}"))
        })
    }

    /// The public number for a value.
    pub fn hide(&self, value: u64) -> u64 {
        let mut block = value.to_be_bytes().into();
        self.0.encrypt_block(&mut block);
        u64::from_be_bytes(block.into())
    }

    /// The reverse of [`hide`](Self::hide).
    pub fn reveal(&self, hidden: u64) -> u64 {
        let mut block = hidden.to_be_bytes().into();
        self.0.decrypt_block(&mut block);
        u64::from_be_bytes(block.into())
    }
}

/// Reads 32 hex digits. Spaces and line ends around them are ignored.
impl FromStr for OpaqueKey {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        let half = |digits| Id::from_hex(digits).ok().map(|half| u128::from(half.get()));
        let halves = text.trim().split_at_checked(Id::HEX_LEN);
        let key = halves.and_then(|(high, low)| Some(half(high)? << 64 | half(low)?));
        let expected = "a key of 32 hex digits, as from `openssl rand -hex 16`";
        key.map(|key| Self::new(key.to_be_bytes()))
            .ok_or_else(|| ValueError::new(Invalid::Option { expected }))
    }
}

impl fmt::Debug for OpaqueKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("OpaqueKey(..)")
    }
}
