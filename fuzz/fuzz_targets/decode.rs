//! Decoding agrees with a reader that takes one bit at a time, and composing undoes it.
#![no_main]

use rimeid::Id;
use rimeid_fuzz::Spec;

libfuzzer_sys::fuzz_target!(|input: (Spec, u64, u8)| {
    let (Spec { layout, fields, epoch_ms, tick_ms }, id, shift) = input;
    let id = id >> (shift % 64);
    let mut bits = (0..64).rev().map(|at| id >> at & 1);
    let width: u32 = fields.iter().map(|field| field.1).sum();
    let has_stray_bits = bits.by_ref().take(64 - width as usize).sum::<u64>() > 0;
    let decoded = layout.decode(Id::new(id));
    assert_eq!(decoded.is_err(), has_stray_bits);
    let Ok(parts) = decoded else { return };

    let mut node = 0;
    let mut tags = Vec::new();
    for (name, width, tag) in &fields {
        let mut value = 0;
        for bit in bits.by_ref().take(*width as usize) {
            value = value * 2 + bit;
            if !tag && name.starts_with('f') {
                node = node * 2 + bit;
            }
        }
        assert_eq!(parts.field(name), Some(value));
        match name.as_str() {
            "time" => assert_eq!(parts.unix_ms(), epoch_ms + value * tick_ms),
            "seq" => assert_eq!(parts.seq(), value),
            name if *tag => tags.push((name, value)),
            _ => {}
        }
    }
    assert_eq!(parts.node(), node);

    let end_of_tick = parts.unix_ms() + (tick_ms - 1);
    let plain = layout.compose(end_of_tick, node, parts.seq()).unwrap();
    assert_eq!(layout.apply_tags(layout.tags(&tags).unwrap(), plain).unwrap().get(), id);
    assert!(
        layout.first_id_at(end_of_tick).unwrap().get() <= id
            && id <= layout.last_id_at(end_of_tick).unwrap().get()
    );
    assert!(layout.compose(end_of_tick, layout.max_node() + 1, 0).is_err());
});
