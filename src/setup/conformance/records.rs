//! What a back end must do with records.

use super::support::{Site, cases, on_threads};
use crate::{
    store::{Backend, Record},
    value::error::ErrorKind,
};

cases!(
    a_write_needs_the_current_record,
    racing_writers_get_one_win_for_each_version,
    names_are_only_ever_text,
    names_and_values_beyond_the_limits_are_refused
);

pub(super) const AWKWARD_NAMES: [&str; 11] =
    ["a", "A", "%41", "..", "../a", "a/b", "a\\b", "'; DROP TABLE x; --", "订单😀", "con", "a b"];

fn a_write_needs_the_current_record(site: &Site) {
    let store = site.open();
    let name = &site.name;
    assert_eq!((store.get(name, "k"), store.list(name)), (Ok(None), Ok(vec![])));
    let replace = |version, old: &str, new| {
        store.compare_and_set(name, "k", Some(&Record { version, value: old.to_owned() }), new)
    };
    assert_eq!(replace(0, "", "no record yet"), Ok(None));

    let first = store.compare_and_set(name, "k", None, "same").unwrap().unwrap();
    assert_eq!(store.compare_and_set(name, "k", None, "not new"), Ok(None));
    let second = replace(first, "same", "same").unwrap().unwrap();
    assert_ne!(first, second, "a write of the same value must change the version too");
    for stale in [first, second.wrapping_add(1), second.wrapping_add(1 << 32), u64::MAX] {
        assert_eq!(replace(stale, "same", "stale"), Ok(None));
    }
    // To ZooKeeper this version means "any".
    assert!(!matches!(replace(u32::MAX.into(), "same", "stale"), Ok(Some(_))));
    assert_eq!(replace(second, "another", "stale"), Ok(None), "the value must be compared too");

    let record = Record { version: second, value: "same".to_owned() };
    assert_eq!(site.open().get(name, "k"), Ok(Some(record.clone())));
    assert_eq!(store.list(name), Ok(vec![("k".to_owned(), record)]));
}

fn racing_writers_get_one_win_for_each_version(site: &Site) {
    let increment = || {
        let store = site.open();
        let attempt = || {
            let record = store.get(&site.name, "k").unwrap();
            let next = record.as_ref().map_or(0, |record| record.value.parse::<u32>().unwrap()) + 1;
            store
                .compare_and_set(&site.name, "k", record.as_ref(), &next.to_string())
                .unwrap()
                .map(|_| next)
        };
        std::iter::repeat_with(attempt).take(100_000).flatten().take(20).collect::<Vec<_>>()
    };
    let mut wins = on_threads(8, increment).concat();
    wins.sort_unstable();
    assert_eq!(wins, Vec::from_iter(1..=160));
}

fn names_are_only_ever_text(site: &Site) {
    let store = site.open();
    let mut names = AWKWARD_NAMES;
    names.sort_unstable();
    for name in names {
        let own = format!("{}{name}", site.name);
        let value = format!("{name}\n sum=\"'");
        assert!(store.compare_and_set(&site.name, name, None, &value).unwrap().is_some(), "{name}");
        assert!(store.compare_and_set(&own, "k", None, "").unwrap().is_some(), "{name}");
        assert_eq!(store.get(&site.name, name).unwrap().unwrap().value, value);
    }
    let mut keys: Vec<_> =
        store.list(&site.name).unwrap().into_iter().map(|(key, _)| key).collect();
    keys.sort_unstable();
    assert_eq!(keys, names);
    let others = names.map(|name| store.list(&format!("{}{name}", site.name)).unwrap().len());
    assert_eq!(others, [1; 11], "a namespace lists another's records");
}

fn names_and_values_beyond_the_limits_are_refused(site: &Site) {
    let store = site.open();
    for key in ["", "a ", "a\0", &"k".repeat(129)] {
        assert_eq!(
            store.get(&site.name, key).unwrap_err().kind(),
            ErrorKind::InvalidConfig,
            "{key:?}"
        );
    }
    let key = "k".repeat(128);
    let value = "v".repeat(1025);
    assert_eq!(
        store.compare_and_set(&site.name, &key, None, &value).unwrap_err().kind(),
        ErrorKind::InvalidConfig
    );
    store.compare_and_set(&site.name, &key, None, &value[1..]).unwrap().unwrap();
    assert_eq!(store.get(&site.name, &key).unwrap().unwrap().value, value[1..]);
}
