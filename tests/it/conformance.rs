//! The conformance kit on every store, and on back ends that it must refuse.
#![cfg(feature = "conformance")]

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use crate::support::{stores::Site, *};
use rimeid::{
    Builder, Error, Generator, Layout, Segment,
    store::{Backend, Record, StoreOptions, conformance},
};

crate::on_every_store!(records, leases, segments, an_operator_can_list_check_and_repair);

const EIGHT_NODES: Layout = rimeid::layout!("time:41,node:3,seq:12,epoch=1577836800000");

fn leased(site: &Site, layout: Layout) -> Builder {
    Generator::builder(layout).store(site.open()).namespace(&site.name)
}

fn records(site: &Site) {
    conformance::check_records(|| site.open()).unwrap_or_else(|error| panic!("{error}"));
}

fn leases(site: &Site) {
    conformance::check_leases(|| site.open()).unwrap_or_else(|error| panic!("{error}"));
}

fn segments(site: &Site) {
    if site.kind == "redis" {
        let error = Segment::builder(site.open(), "key").create(1).build().unwrap_err();
        return assert!(error.to_string().contains("segments are not offered"), "{error}");
    }
    conformance::check_segments(|| site.open()).unwrap_or_else(|error| panic!("{error}"));
}

fn an_operator_can_list_check_and_repair(site: &Site) {
    // The other tests leave damaged records on purpose, so this one has a layout of its own and
    // looks at its own namespaces only.
    let own_epoch = OwnEpoch::like(EIGHT_NODES);
    let layout = *own_epoch;
    let store = site.open();
    let twin = format!("{}-twin", site.name);
    let _held = leased(site, layout).nodes(2..=5).node(2).build().unwrap();
    let found = store.namespace(&site.name).unwrap().unwrap();
    assert_eq!((found.layout, found.nodes, found.leases[0].node), (layout.canonical(), 2..=5, 2));
    #[cfg(target_os = "linux")]
    assert_eq!(
        found.leases[0].host,
        std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap().trim()
    );
    assert_eq!(store.now().unwrap().is_some(), site.kind != "file");
    assert_eq!(found.reach.is_some(), ["postgres", "mysql"].contains(&site.kind));

    let in_twin = leased(site, layout).namespace(&twin).nodes(1..=2);
    let error = in_twin.clone().node(2).build().unwrap_err().to_string();
    assert!(error.contains("to other namespaces"), "{error}");
    assert_eq!(in_twin.clone().build().unwrap().status().node, 1);
    eventually("its node to be free", || store.set_nodes(&twin, 6..=6).ok());
    assert_eq!(in_twin.nodes(6..=6).build().unwrap().status().node, 6);

    if site.kind != "redis" {
        Segment::builder(&store, &site.name).create(1).build().unwrap();
        let raised = on_threads(4, |_| site.open().raise_counter(&site.name, 70_000));
        assert_eq!(raised, vec![Ok(70_000); 4]);
        assert!(store.raise_counter(&site.name, i64::MAX.unsigned_abs()).is_err());
        assert_eq!(Segment::new(&store, &site.name).unwrap().next_id(), Ok(70_000));
    }
    assert!(store.check().unwrap().iter().any(|finding| finding.topic == "durability"));
}

/// A back end in memory, with the flaw that is named.
#[derive(Clone)]
struct Flawed(&'static str, Arc<Mutex<HashMap<(String, String), Record>>>);

impl Flawed {
    fn place(&self, namespace: &str, key: &str) -> (String, String) {
        (
            namespace.to_owned(),
            if self.0 == "ignores case" { key.to_lowercase() } else { key.to_owned() },
        )
    }
}

impl Backend for Flawed {
    fn get(&self, namespace: &str, key: &str) -> Result<Option<Record>, Error> {
        Ok(self.1.lock().unwrap().get(&self.place(namespace, key)).cloned())
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        let is_in = |own: &str| {
            own == namespace || self.0 == "lists by prefix" && own.starts_with(namespace)
        };
        let all = self.1.lock().unwrap().clone().into_iter();
        Ok(all.filter(|((own, _), _)| is_in(own)).map(|((_, key), record)| (key, record)).collect())
    }

    fn compare_and_set(
        &self,
        namespace: &str,
        key: &str,
        expected: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        let mut all = self.1.lock().unwrap();
        let place = self.place(namespace, key);
        let old = all.get(&place).cloned();
        let is_expected = match self.0 {
            "compares versions only" => {
                old.as_ref().map(|it| it.version) == expected.map(|it| it.version)
            }
            _ => old.as_ref() == expected,
        };
        if !is_expected {
            return Ok(None);
        }
        if self.0 == "is not atomic" {
            drop(all);
            std::thread::sleep(ms(2));
            all = self.1.lock().unwrap();
        }
        let is_kept = self.0 == "keeps the version" && old.is_some_and(|old| old.value == value);
        let version = expected.map_or(0, |old| old.version + u64::from(!is_kept));
        all.insert(place, Record { version, value: value.to_owned() });
        Ok(Some(version))
    }
}

#[test]
fn the_kit_passes_a_sound_back_end_and_names_the_case_that_each_flaw_fails() {
    let check = |flaw| {
        let backend = Flawed(flaw, Arc::default());
        conformance::check_records(|| {
            StoreOptions::new().custom_labelled("memory", backend.clone())
        })
    };
    assert_eq!(check("none"), Ok(()));
    for (flaw, case) in [
        ("is not atomic", "racing_writers_get_one_win_for_each_version"),
        ("keeps the version", "a_write_needs_the_current_record"),
        ("compares versions only", "a_write_needs_the_current_record"),
        ("ignores case", "names_are_only_ever_text"),
        ("lists by prefix", "names_are_only_ever_text"),
    ] {
        assert!(check(flaw).unwrap_err().to_string().starts_with(case), "{flaw}");
    }
}

#[test]
fn a_back_end_s_label_starts_its_messages() {
    let store = StoreOptions::new().custom_labelled("memory://a", Flawed("none", Arc::default()));
    assert!(Segment::new(&store, "key").unwrap_err().to_string().starts_with("memory://a: "));
}
