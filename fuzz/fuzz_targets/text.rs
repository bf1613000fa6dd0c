//! Each text form round-trips, sorts like the number, and accepts only what it could have written.
#![no_main]

use jiff::tz::Offset;
use rimeid::{Dated, Id, ValueError};
use rimeid_fuzz::Spec;

fn check(
    ids: [Id; 2],
    text: &str,
    write: impl Fn(Id) -> String,
    read: impl Fn(&str) -> Result<Id, ValueError>,
    normal: impl Fn(&str) -> String,
) {
    let texts = ids.map(&write);
    assert_eq!(texts.each_ref().map(|text| read(text)), ids.map(Ok));
    assert_eq!((texts[0].cmp(&texts[1]), texts[0].len()), (ids[0].cmp(&ids[1]), texts[1].len()));
    // The text alone, and laid over a good one, which gets past the check of length.
    for text in [text, &(text.to_owned() + texts[0].get(text.len()..).unwrap_or_default())] {
        match read(text) {
            Ok(id) => assert_eq!(write(id), normal(text)),
            Err(error) => assert!(
                error.position().is_none_or(|at| at <= text.len()) && !error.to_string().is_empty()
            ),
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: (Spec, [u64; 2], i32, &str)| {
    let (Spec { layout, fields, .. }, numbers, offset, text) = input;
    let ids = numbers.map(Id::new);
    let crockford = |text: &str| text.to_uppercase().replace('O', "0").replace(['I', 'L'], "1");
    check(ids, text, |id| id.to_base32().to_string(), Id::from_base32, crockford);
    check(ids, text, |id| id.to_base62().to_string(), Id::from_base62, str::to_owned);
    check(ids, text, |id| id.to_hex().to_string(), Id::from_hex, str::to_lowercase);
    check(ids, text, |id| format!("{id:020}"), str::parse, |text| format!("{text:0>20}"));

    let dated = Dated::new(layout, Offset::from_seconds(offset % 93_600).unwrap());
    let mut ids = numbers.map(|number| Id::new(number >> (64 - layout.bits())));
    if fields[0].0 != "time" {
        // Such IDs do not sort by time, while their dated texts do.
        ids[1] = ids[0];
    }
    match ids.iter().find(|&&id| dated.format(id).is_err()) {
        Some(&id) => assert!(layout.decode(id).unwrap().unix_ms() > 253_402_200_000_000),
        None => check(
            ids,
            text,
            |id| dated.format(id).unwrap().to_string(),
            |text| dated.parse(text),
            str::to_owned,
        ),
    }
});
