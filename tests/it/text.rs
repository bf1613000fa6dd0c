//! An ID as text, bytes and signed numbers.

use rimeid::{ErrorKind, Id, ValueError};

type Form = (fn(Id) -> String, fn(&str) -> Result<Id, ValueError>, &'static str);

const FORMS: [Form; 3] = [
    (|id| id.to_base32().to_string(), Id::from_base32, "0123456789ABCDEFGHJKMNPQRSTVWXYZ"),
    (
        |id| id.to_base62().to_string(),
        Id::from_base62,
        "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz",
    ),
    (|id| id.to_hex().to_string(), Id::from_hex, "0123456789abcdef"),
];

#[test]
fn every_form_round_trips_at_one_width_and_sorts_like_the_number() {
    let random = &mut fastrand::Rng::with_seed(7);
    let mut ids: Vec<_> = (0..20_000)
        .map(|_| random.u64(..) >> random.u32(..64))
        .chain([0, u64::MAX])
        .map(Id::new)
        .collect();
    ids.sort_unstable();
    for ((write, read, digits), width) in FORMS.into_iter().zip([13, 11, 16]) {
        let texts: Vec<_> = ids.iter().copied().map(write).collect();
        assert!(texts.is_sorted());
        for (text, &id) in texts.iter().zip(&ids) {
            let value = text
                .chars()
                .fold(0, |sum, c| sum * digits.len() as u64 + digits.find(c).unwrap() as u64);
            assert_eq!((text.len(), value, read(text)), (width, id.get(), Ok(id)));
        }
    }
    assert!(
        ids.is_sorted_by_key(|id| id.to_be_bytes()) && ids.is_sorted_by_key(|id| id.to_base62())
    );
    assert!(
        ids.iter().all(
            |&id| id.to_string().parse() == Ok(id) && Id::from_be_bytes(id.to_be_bytes()) == id
        )
    );
}

#[test]
fn published_texts_match() {
    // github.com/f4b6a3/tsid-creator, README.md
    assert_eq!(Id::new(38390726480144748).to_base32(), "0123456789ABC");
    // github.com/Ahoo-Wang/CosId, guide/cosid-jackson.md
    assert_eq!(Id::new(266300479548424192).to_base62(), "0JferHIEYZk");
}

#[test]
fn base32_reads_look_alikes_and_either_case() {
    assert_eq!(Id::from_base32("oOiIlLabcxyzZ"), Id::from_base32("001111ABCXYZZ"));
    assert_eq!(Id::from_base32("fzzzzzzzzzzzz"), Ok(Id::new(u64::MAX)));
    assert_eq!(Id::from_hex("FFFFffffABCDEF09"), Ok(Id::new(0xffff_ffff_abcd_ef09)));
}

#[test]
fn every_stray_character_is_found_at_its_position() {
    for ((write, read, digits), aliases) in
        FORMS.into_iter().zip(["abcdefghijklmnopqrstvwxyzILO", "", "ABCDEF"])
    {
        for stray in ('\0'..'\u{180}').filter(|&c| !digits.contains(c) && !aliases.contains(c)) {
            for at in 0..write(Id::new(0)).len() {
                let mut text = write(Id::new(0));
                text.replace_range(at..=at, &stray.to_string());
                assert_eq!(
                    read(&text).map_err(|e| (e.kind(), e.position())),
                    Err((ErrorKind::InvalidText, Some(at)))
                );
            }
        }
    }
}

#[test]
fn a_bad_text_says_what_and_where() {
    let long = "1".repeat(1 << 20);
    for (result, position, message) in [
        (Id::from_base32("0123456789ABU"), 12, "'U' at position 13 is not a base32 digit"),
        (Id::from_base32("G000000000000"), 12, "the base32 ID overflows its bits at position 13"),
        (Id::from_base62("LygHa16AHYG"), 10, "the base62 ID overflows its bits at position 11"),
        (Id::from_base62("zzzzzzzzzzz"), 10, "the base62 ID overflows its bits at position 11"),
        (Id::from_hex("beef"), 4, "a hex ID has 16 characters, but this ends at position 4"),
        (Id::from_hex(&long), 16, "a hex ID has 16 characters, but this ends at position 1048576"),
        ("18446744073709551616".parse(), 19, "the decimal ID overflows its bits at position 20"),
        (
            "000000000000000000001".parse(),
            20,
            "a decimal ID has 1 to 20 characters, but this ends at position 21",
        ),
        ("".parse(), 0, "a decimal ID has 1 to 20 characters, but this ends at position 0"),
        ("+1".parse(), 0, "'+' at position 1 is not a decimal digit"),
        ("1 ".parse(), 1, "' ' at position 2 is not a decimal digit"),
    ] {
        let error = result.unwrap_err();
        assert_eq!((error.position(), &*error.to_string()), (Some(position), message));
    }
    assert_eq!(Id::from_base62("LygHa16AHYF"), Ok(Id::new(u64::MAX)));
}

#[test]
fn signed_conversions_are_checked() {
    assert_eq!(i64::try_from(Id::try_from(i64::MAX).unwrap()), Ok(i64::MAX));
    assert_eq!(Id::try_from(-1_i64).unwrap_err().to_string(), "-1 is not an ID (at least 0)");
    let error = i64::try_from(Id::from(1_u64 << 63)).unwrap_err();
    assert!(error.to_string().starts_with("the ID does not fit in a signed"));
    assert_eq!(format!("{:>4}|{:14}|", Id::new(7), Id::new(7).to_base32()), "   7|0000000000007 |");
}

#[cfg(feature = "jiff")]
mod dated {
    use jiff::tz::{Offset, offset};
    use rimeid::{Dated, Id, Layout};

    use crate::support::*;

    #[test]
    fn it_round_trips_and_sorts_by_time_for_every_layout() {
        let random = &mut fastrand::Rng::with_seed(8);
        let mut checked = 0;
        for _ in 0..3000 {
            let (layout, text) = random_layout(random);
            let dated =
                Dated::new(layout, Offset::from_seconds(random.i32(-93_599..93_600)).unwrap());
            let mut pair = [(); 2]
                .map(|()| random_id(random, &layout))
                .map(|id| (layout.decode(id).unwrap().unix_ms(), id));
            pair.sort_unstable();
            let [Ok(first), Ok(second)] = pair.map(|(_, id)| dated.format(id)) else {
                assert!(pair[1].0 > 253_402_200_000_000, "{text}");
                continue;
            };
            assert!(
                first <= second
                    && first.len() == dated.width()
                    && second.bytes().all(|b| b.is_ascii_digit())
            );
            assert_eq!(
                [dated.parse(&first), dated.parse(&second)],
                pair.map(|(_, id)| Ok(id)),
                "{text}"
            );
            checked += 1;
        }
        assert!(checked > 2500);
    }

    #[test]
    fn it_shows_the_date_at_its_offset() {
        assert_eq!(
            Dated::new(Layout::MASTODON, offset(-5)).format(Id::new(65_535)).unwrap(),
            "1969123119000000065535"
        );
        let last = Layout::MASTODON.last_id_at(253_402_300_799_999).unwrap();
        let utc = Dated::new(Layout::MASTODON, Offset::UTC);
        assert_eq!(utc.format(last).unwrap(), "9999123123595999965535");
        assert!(
            utc.format(Id::new(last.get() + 1))
                .unwrap_err()
                .to_string()
                .contains("at most 253402300799999")
        );
    }

    #[test]
    fn it_refuses_what_it_would_not_write() {
        let dated = Dated::new(Layout::SONYFLAKE, Offset::UTC);
        assert!(dated.parse("2024022923595999016777215").is_ok());
        for (text, message) in [
            ("2024022923595999016777216", "overflows its bits at position 18"),
            ("2024022923595999100000000", "position 9: no tick of the layout starts"),
            ("2023022923595999000000000", "position 1: there is no such day"),
            ("2024022923596099000000000", "position 9: there is no such time"),
            ("2010010100000000000000000", "before the layout's epoch"),
            ("0001010100000000000000000", "before the layout's epoch"),
            ("9024022923595999000000000", "past the end date"),
            ("202402292359599900000000", "has 25 characters"),
            ("2024-2292359599900000000", "'-' at position 5"),
        ] {
            let error = dated.parse(text).unwrap_err().to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
