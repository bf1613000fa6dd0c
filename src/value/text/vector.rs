//! Text handled 16 bytes at a time: the check for ASCII, and base32 with SSSE3.
#![allow(unsafe_code)]

/// The bytes as a text, if they are all ASCII. This is several times as fast as `str::from_utf8`.
#[inline]
pub(super) fn ascii<const N: usize>(bytes: &[u8; N]) -> Option<&str> {
    let (words, rest) = bytes.as_chunks::<8>();
    let all = words.iter().fold(0, |all, word| all | u64::from_ne_bytes(*word));
    // SAFETY: no byte has its top bit set, and ASCII is valid UTF-8.
    (all & 0x8080_8080_8080_8080 == 0 && rest.is_ascii())
        .then(|| unsafe { str::from_utf8_unchecked(bytes) })
}

pub(super) const HAS_BASE32: bool = cfg!(all(target_arch = "x86_64", target_feature = "ssse3"));

/// The 13 digits and three zeros, if the build's target has the instructions.
#[inline]
pub(super) fn to_base32(_id: u64) -> Option<[u8; 16]> {
    #[cfg(all(target_arch = "x86_64", target_feature = "ssse3"))]
    // SAFETY: the whole build is for CPUs that have SSSE3.
    return Some(unsafe { ssse3::encode(_id) });
    #[cfg(not(all(target_arch = "x86_64", target_feature = "ssse3")))]
    None
}

/// The value, if the text is good and the build's target has the instructions.
#[inline]
pub(super) fn from_base32(_text: &str) -> Option<u64> {
    #[cfg(all(target_arch = "x86_64", target_feature = "ssse3"))]
    // SAFETY: as above.
    return unsafe { ssse3::decode(_text.as_bytes().try_into().ok()?) };
    #[cfg(not(all(target_arch = "x86_64", target_feature = "ssse3")))]
    None
}

#[cfg(all(target_arch = "x86_64", any(test, target_feature = "ssse3")))]
pub(in crate::value::text) mod ssse3 {
    use core::{arch::x86_64::*, mem::transmute};

    /// A shuffle gives 0 for this index, as for any with its top bit set.
    const ZERO: u8 = 0x80;
    /// In the tables of `decode`, a digit's value has its top bit set, and any other byte is 0.
    const DIGIT: u8 = 0x80;

    #[inline]
    const fn vector(bytes: [u8; 16]) -> __m128i {
        // SAFETY: the types have the same size, and any bits are valid in both.
        unsafe { transmute(bytes) }
    }

    /// For each byte of `keys`, the table's entry for its low half if its high half is `row`, or else 0.
    #[inline]
    #[target_feature(enable = "ssse3")]
    fn look_up(keys: __m128i, row: u8, table: [u8; 16]) -> __m128i {
        let in_row = _mm_xor_si128(keys, vector([row << 4; 16]));
        _mm_shuffle_epi8(vector(table), _mm_adds_epu8(in_row, vector([0x70; 16])))
    }

    #[inline]
    #[target_feature(enable = "ssse3")]
    pub(in crate::value::text) fn encode(id: u64) -> [u8; 16] {
        // With a 0 in front, the digits are seven pairs of 10 bits. Each lane of 16 bits gets the two
        // bytes that hold a pair, and the multiplication shifts that pair to the lane's top.
        let bytes = vector([7, ZERO, 6, 7, 5, 6, 3, 4, 2, 3, 1, 2, 0, 1, ZERO, ZERO]);
        let lanes = _mm_shuffle_epi8(_mm_cvtsi64_si128(id.cast_signed()), bytes);
        let pairs = _mm_mullo_epi16(lanes, _mm_setr_epi16(4, 16, 64, 1, 4, 16, 64, 0));
        let second = _mm_and_si128(_mm_slli_epi16(pairs, 2), _mm_set1_epi16(0x1f00));
        let values = _mm_or_si128(_mm_srli_epi16(pairs, 11), second);
        let low = look_up(values, 0, *b"0123456789ABCDEF");
        let digits = _mm_or_si128(low, look_up(values, 1, *b"GHJKMNPQRSTVWXYZ"));
        let wanted = vector([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, ZERO, ZERO, ZERO]);
        // The mask changes nothing, but shows the compiler that `ascii` need not check the text.
        let text = _mm_and_si128(_mm_shuffle_epi8(digits, wanted), vector([0x7f; 16]));
        // SAFETY: as in `vector`.
        unsafe { transmute(text) }
    }

    #[inline]
    #[target_feature(enable = "ssse3")]
    pub(in crate::value::text) fn decode(text: &[u8; 13]) -> Option<u64> {
        // The two halves overlap by three digits, which get a weight of 0 in the second.
        let front = *text.first_chunk()?;
        let back = *text.last_chunk()?;
        let bytes = _mm_set_epi64x(i64::from_le_bytes(back), i64::from_le_bytes(front));
        let lower_case = _mm_or_si128(bytes, vector([0x20; 16]));
        let numbers = look_up(
            bytes,
            3,
            const { marked([0, 1, 2, 3, 4, 5, 6, 7, 8, 9, -1, -1, -1, -1, -1, -1]) },
        );
        let a_to_o = look_up(
            lower_case,
            6,
            const { marked([-1, 10, 11, 12, 13, 14, 15, 16, 17, 1, 18, 19, 1, 20, 21, 0]) },
        );
        let p_to_z = look_up(
            lower_case,
            7,
            const { marked([22, 23, 24, 25, 26, -1, 27, 28, 29, 30, 31, -1, -1, -1, -1, -1]) },
        );
        let marked = _mm_or_si128(numbers, _mm_or_si128(a_to_o, p_to_z));

        // Neighbours are joined three times, to give the first 8 digits and the last 5.
        let weights = vector([32, 1, 32, 1, 32, 1, 32, 1, 0, 0, 0, 1, 32, 1, 32, 1]);
        let twos = _mm_maddubs_epi16(_mm_and_si128(marked, vector([!DIGIT; 16])), weights);
        let fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 1024));
        let eights = _mm_add_epi64(
            _mm_mul_epu32(fours, _mm_set1_epi64x(1 << 20)),
            _mm_srli_epi64(fours, 32),
        );
        let [high, low] = [eights, _mm_unpackhi_epi64(eights, eights)]
            .map(|it| _mm_cvtsi128_si64(it).cast_unsigned());
        (_mm_movemask_epi8(marked) == 0xffff && high >> 39 == 0).then_some(high << 25 | low)
    }

    /// A table for `decode`, from the values of 16 characters, with -1 for one that is no digit.
    const fn marked(values: [i8; 16]) -> [u8; 16] {
        let mut table = [0; 16];
        let mut at = 0;
        while at < 16 {
            table[at] = if values[at] < 0 { 0 } else { values[at].cast_unsigned() | DIGIT };
            at += 1;
        }
        table
    }
}
