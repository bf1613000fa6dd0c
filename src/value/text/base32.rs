use super::{
    alphabet::{Alphabet, Pairs},
    buffer::Text,
    vector,
};
use crate::value::{error::ValueError, id::Id};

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
        match vector::to_base32(self.get()) {
            Some(digits) => Text::new(digits, Self::BASE32_LEN),
            None => PAIRS.encode::<{ Self::BASE32_LEN }>(self),
        }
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
        match vector::from_base32(text) {
            Some(value) => Ok(Self::new(value)),
            // With vector code, only a bad text comes here, to be told what is wrong with it.
            None if vector::HAS_BASE32 => {
                ALPHABET.read(text, Self::BASE32_LEN, Self::BASE32_LEN).map(Self::new)
            }
            None => ALPHABET.decode::<{ Self::BASE32_LEN }>(text),
        }
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
#[allow(unsafe_code)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_code_agrees_with_the_scalar_code() {
        assert!(std::is_x86_feature_detected!("ssse3"));
        let mut random = fastrand::Rng::with_seed(1);
        for id in (0..2000).map(|_| random.u64(..) >> random.u32(..64)).chain([0, u64::MAX]) {
            let text = PAIRS.encode::<13>(Id::new(id));
            // SAFETY: the CPU has SSSE3.
            assert_eq!(Text::new(unsafe { vector::ssse3::encode(id) }, 13), text);
            // Every byte is tried in one place, which differs from one ID to the next.
            let mut bytes: [u8; 13] = text.as_bytes().try_into().unwrap();
            for byte in 0..=u8::MAX {
                bytes[(id % 13) as usize] = byte;
                let scalar =
                    str::from_utf8(&bytes).ok().and_then(|it| ALPHABET.decode::<13>(it).ok());
                // SAFETY: as above.
                let vector = unsafe { vector::ssse3::decode(&bytes) };
                assert_eq!(vector, scalar.map(Id::get), "{bytes:?}");
            }
        }
    }
}
