//! A stored record is either read exactly as it was written, or refused.
#![no_main]

use std::sync::Mutex;

use rimeid::{
    Error, ErrorKind,
    store::{Backend, Counter, Record, Reservation, StoreOptions},
};

const BODIES: [&str; 2] = [
    "rimeid-lease/1 node=7 until=1700000060000 released=false token=12345 pid=42 host=pod-1",
    "rimeid-counter/1 next=5000 step=70",
];

/// One value, under every key.
struct Stored(Mutex<String>);

impl Backend for Stored {
    fn get(&self, _: &str, _: &str) -> Result<Option<Record>, Error> {
        Ok(Some(Record { version: 0, value: self.0.lock().unwrap().clone() }))
    }

    fn list(&self, namespace: &str) -> Result<Vec<(String, Record)>, Error> {
        Ok(vec![("7".to_owned(), self.get(namespace, "7")?.unwrap())])
    }

    fn compare_and_set(
        &self,
        _: &str,
        _: &str,
        _: Option<&Record>,
        value: &str,
    ) -> Result<Option<u64>, Error> {
        *self.0.lock().unwrap() = value.to_owned();
        Ok(Some(1))
    }
}

fn seal(body: &str) -> String {
    let sum = body.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |sum, byte| {
        (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    });
    format!("{body} sum={sum:016x}")
}

libfuzzer_sys::fuzz_target!(|input: (bool, bool, Vec<(u8, u8, String)>)| {
    // Edits before sealing are a writer's mistakes, and edits after it are damage.
    let (is_counter, before_sealing, edits) = input;
    let body = BODIES[usize::from(is_counter)];
    let mut text = if before_sealing { body.to_owned() } else { seal(body) };
    for (at, len, new) in edits {
        let range = usize::from(at)..usize::from(at) + usize::from(len);
        if text.get(range.clone()).is_some() {
            text.replace_range(range, &new);
        }
    }
    let value = if before_sealing { seal(&text) } else { text };
    let store = StoreOptions::new().custom_labelled("the store", Stored(Mutex::new(value.clone())));

    let outcome = if is_counter {
        store.reserve("key", &Reservation::new(1..=1, Some(Counter { next: 1, step: 1 }))).map(
            |range| {
                let next = value.split(['=', ' ']).nth(2).unwrap();
                assert_eq!(next.parse(), Ok(range.start));
                assert_eq!(
                    store
                        .reserve("key", &Reservation::new(1..=1, None))
                        .map_or(range.end, |next| next.start),
                    range.end
                );
            },
        )
    } else {
        let first = |leases: Vec<_>| {
            let damage = || Error::new(ErrorKind::BadRecord, &store.warnings()[0]);
            leases.into_iter().next().ok_or_else(damage)
        };
        store.leases("namespace").and_then(first).map(|lease: rimeid::Lease| {
            assert!(value.starts_with(&format!(
                "rimeid-lease/1 node=7 until={} released={} ",
                lease.until_unix_ms, lease.released
            )));
            assert!(value.contains(&format!(" pid={} host={} sum=", lease.pid, lease.host)));
        })
    };
    match outcome {
        Ok(()) => assert!(before_sealing || value == seal(body), "damage went unnoticed"),
        Err(error) => assert!(
            value != seal(body)
                && matches!(error.kind(), ErrorKind::BadRecord | ErrorKind::OutOfRange)
        ),
    }
});
