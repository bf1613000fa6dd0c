//! A layout that parses is sound, and comes back from its own text.
#![no_main]

use rimeid::{ErrorKind, Layout, Role};

const WORDS: [&str; 12] =
    ["time:", "seq:", "node:", ":tag", ",epoch=", ",tick=", "ms", "twitter", "41,", "12", "1", ","];

libfuzzer_sys::fuzz_target!(|text: &str| {
    // Control characters stand for whole words, which a fuzzer would be slow to spell.
    let text: String = text
        .chars()
        .map(|c| WORDS.get(c as usize).map_or(c.to_string(), |word| word.to_string()))
        .collect();
    let layout = match Layout::parse(&text) {
        Ok(layout) => layout,
        Err(error) => {
            return assert!(
                error.kind() == ErrorKind::InvalidLayout
                    && error.to_string().starts_with("bad layout")
            );
        }
    };
    assert_eq!(layout.to_string().parse(), Ok(layout));
    assert_eq!(
        layout.canonical().to_string().parse::<Layout>().unwrap().canonical(),
        layout.canonical()
    );

    let fields = layout.fields();
    let core = fields
        .iter()
        .map(|field| field.role())
        .filter(|role| matches!(role, Role::Time | Role::Seq));
    assert!(core.eq([Role::Time, Role::Seq]));
    assert!(fields.windows(2).all(|pair| pair[0].shift() == pair[1].shift() + pair[1].bits()));
    assert!(fields[0].shift() + fields[0].bits() == layout.bits() && layout.bits() <= 64);
    assert!(
        layout.first_id_at(layout.end_unix_ms() - 1).is_ok()
            && layout.first_id_at(layout.end_unix_ms()).is_err()
    );
});
