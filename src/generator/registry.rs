//! One word for each layout and fixed node in the process, kept for as long as it runs.

use std::{collections::HashMap, sync::Mutex};

use crate::{engine::word::SharedWord, fork::PerProcess, layout::shape::Shape, thread::lock};

type Words = Mutex<HashMap<(Shape, u64), SharedWord>>;

pub(super) fn join(
    shape: &Shape,
    node_bits: u64,
    create: impl FnOnce() -> SharedWord,
) -> SharedWord {
    static WORDS: PerProcess<Words> = PerProcess::new();
    // Layouts that differ only in what they call the other bits can still make the same IDs.
    let key = (Shape { node_mask: 0, tag_mask: 0, ..*shape }, node_bits);
    let mut words = lock(WORDS.get(Words::default));
    words.entry(key).or_insert_with(create).clone()
}
