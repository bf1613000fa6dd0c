//! base32 beside ferroid's, and base62 beside snowid's.

use std::hint::black_box;

use ferroid::{base32::Base32Ext, id::SnowflakeTwitterId};
use rimeid::{Generator, Id, Layout};
use rimeid_benches::{
    race::{Race, VERSUS},
    report, timing,
};

/// Times `work` on each of `inputs` in turn.
fn time<'a, T, R>(
    race: &mut Race<'a>,
    group: &str,
    name: &str,
    inputs: &'a [T; 256],
    mut work: impl FnMut(&T) -> R + 'a,
) {
    let mut at = 0_u8;
    let mut next = move || {
        at = at.wrapping_add(1);
        work(black_box(&inputs[usize::from(at)]))
    };
    race.time(group, name, move |count| timing::flat_out(&mut next, count));
}

fn main() {
    let generator = Generator::new(Layout::TWITTER, 378).unwrap();
    let ids = &[(); 256].map(|()| generator.next_id().unwrap());
    let ferroid = |id: &Id| SnowflakeTwitterId::from_raw(id.get());
    let base32 = &ids.map(|id| id.to_base32().to_string());
    let base62 = &ids.map(|id| id.to_base62().to_string());
    for (at, id) in ids.iter().enumerate() {
        assert_eq!(ferroid(id).encode().as_str(), base32[at]);
        assert_eq!(snowid::base62::encode(id.get()), base62[at]);
    }

    let use_bytes = |bytes: &[u8]| black_box(bytes).len();
    let use_str = |text: &str| black_box(text).len();
    let mut race = Race::default();
    time(&mut race, "base32 to bytes", "rimeid", ids, |id| use_bytes(id.to_base32().as_bytes()));
    time(&mut race, "base32 to bytes", "ferroid", ids, |id| {
        use_bytes(ferroid(id).encode().as_bytes())
    });
    time(&mut race, "base32 to `&str`", "rimeid", ids, |id| use_str(id.to_base32().as_str()));
    time(&mut race, "base32 to `&str`", "ferroid", ids, |id| {
        use_str(ferroid(id).encode().as_str())
    });
    time(&mut race, "from base32", "rimeid", base32, |text| Id::from_base32(text).unwrap());
    time(&mut race, "from base32", "ferroid", base32, |text| {
        SnowflakeTwitterId::decode(text).unwrap()
    });
    time(&mut race, "base62 to bytes", "rimeid", ids, |id| use_bytes(id.to_base62().as_bytes()));
    time(&mut race, "base62 to bytes", "snowid", ids, |id| {
        let (bytes, len) = snowid::base62::encode_array(id.get());
        use_bytes(&bytes[..len])
    });
    time(&mut race, "base62 to `&str`", "rimeid", ids, |id| use_str(id.to_base62().as_str()));
    time(&mut race, "base62 to `&str`", "snowid", ids, |id| {
        use_str(snowid::base62::encode_into(id.get(), &mut [0; 11]))
    });
    time(&mut race, "from base62", "rimeid", base62, |text| Id::from_base62(text).unwrap());
    time(&mut race, "from base62", "snowid", base62, |text| snowid::base62::decode(text).unwrap());

    let results = race.run();
    let mut rows = Vec::new();
    for (form, peer) in [("base32", "ferroid"), ("base62", "snowid")] {
        let groups =
            [format!("{form} to bytes"), format!("{form} to `&str`"), format!("from {form}")];
        rows.extend(groups.map(|group| results.versus(&group, &group, "rimeid", peer)));
    }
    report::table(
        if cfg!(target_feature = "ssse3") { "text-native" } else { "text" },
        &VERSUS,
        &rows,
    );
}
