//! Each contender, as a closure that gives one ID. A clone of it serves another thread.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use ferroid::{
    generator::{AtomicSnowflakeGenerator, BasicSnowflakeGenerator},
    time::{CachedClock, DirectClock},
};
use rimeid::{Builder, Generator, Layout, Local};

/// So many seqs that no contender can fill a tick.
pub const ROOMY: Layout = rimeid::layout!("time:41,seq:22,epoch=1577836800000");

ferroid::define_snowflake_id!(RoomyId, u64, reserved: 0, timestamp: 41, machine_id: 1, sequence: 22);

pub trait Contender: FnMut() -> u64 + Clone + Send {}

impl<F: FnMut() -> u64 + Clone + Send> Contender for F {}

/// Gives each contender cache lines of its own, and a plain reference to call through.
pub fn leak<T>(value: T) -> &'static T {
    #[repr(align(128))]
    struct Padded<T>(T);
    &Box::leak(Box::new(Padded(value))).0
}

pub fn builder(layout: Layout) -> Builder {
    Generator::builder(layout).node(0).on_event(|event| eprintln!("rimeid: {event}"))
}

/// rimeid calibrates its counter 100 ms after the process's first `build`. That is quick once quanta
/// has done its own part.
pub fn wait_for_calibration() {
    quanta::Clock::new();
    std::thread::sleep(Duration::from_millis(110));
}

pub fn rimeid(builder: Builder) -> impl Contender {
    let ids = builder.build().unwrap();
    move || ids.next_id().unwrap().get()
}

pub fn rimeid_local(builder: Builder) -> impl Contender {
    struct Handle(Generator, Local);

    impl Clone for Handle {
        fn clone(&self) -> Self {
            Self(self.0.clone(), self.0.local())
        }
    }

    let ids = builder.build().unwrap();
    let mut handle = Handle(ids.clone(), ids.local());
    move || {
        let Handle(_, local) = &mut handle;
        local.next_id().unwrap().get()
    }
}

/// Its `generate` runs ahead of the clock without bound, so this uses `try_generate`.
pub fn snowid() -> impl Contender {
    let config = snowid::SnowIDConfig::builder().node_bits(6).unwrap().build();
    let ids = leak(snowid::SnowID::with_config(1, config).unwrap());
    move || loop {
        if let Ok(id) = ids.try_generate() {
            break id;
        }
    }
}

pub fn snowflake_me() -> impl Contender {
    let builder =
        snowflake_me::Snowflake::builder().machine_id(&|| Ok(0)).data_center_id(&|| Ok(0));
    let builder = builder.bit_len_sequence(20).bit_len_machine_id(1).bit_len_data_center_id(1);
    let ids = leak(builder.finalize().unwrap());
    move || ids.next_id().unwrap().as_u64()
}

/// Its layout is fixed, at 12 bits of seq.
pub fn snowflaked() -> impl Contender {
    let ids = leak(snowflaked::sync::Generator::new(1));
    move || ids.generate()
}

/// Its ordered form. Both halves of the UUID go into the result, so that neither is optimised away.
pub fn fast_uuid() -> impl Contender {
    || {
        let uuid = fast_uuid_v7::gen_id_with_count();
        (uuid >> 64) as u64 ^ uuid as u64
    }
}

/// A mutex around the system clock.
pub fn textbook() -> impl Contender {
    let last = leak(Mutex::new(0_u64));
    move || {
        let mut last = last.lock().unwrap();
        let unix = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let unix_ms = unix.as_secs() * 1000 + u64::from(unix.subsec_millis());
        *last = (*last + 1).max((unix_ms - ROOMY.epoch_unix_ms()) << 22);
        *last
    }
}

fn ferroid_clock() -> CachedClock {
    CachedClock::with_epoch(Duration::from_millis(ROOMY.epoch_unix_ms()))
}

/// ferroid leaves to its caller what to do after a lost CAS; `pause` is that.
pub fn ferroid_atomic(pause: impl Fn() + Copy + Send) -> impl Contender {
    let ids = leak(AtomicSnowflakeGenerator::<RoomyId, _>::new(0, ferroid_clock()));
    move || ids.next_id(|_| pause()).to_raw()
}

/// ferroid on the clock that it reads on every call, with no thread.
pub fn ferroid_direct() -> impl Contender {
    let clock = DirectClock::<1>::with_epoch(Duration::from_millis(ROOMY.epoch_unix_ms()));
    let ids = leak(AtomicSnowflakeGenerator::<RoomyId, _>::new(0, clock));
    move || ids.next_id(|_| std::hint::spin_loop()).to_raw()
}

/// For one thread only.
pub fn ferroid_basic() -> impl FnMut() -> u64 {
    let ids = BasicSnowflakeGenerator::<RoomyId, _>::new(0, ferroid_clock());
    move || ids.next_id(|_| std::hint::spin_loop()).to_raw()
}

#[inline]
fn increment(word: &AtomicU64) -> u64 {
    loop {
        let seen = word.load(Relaxed);
        if word.compare_exchange_weak(seen, seen + 1, Relaxed, Relaxed).is_ok() {
            return seen;
        }
    }
}

pub fn bare_cas() -> impl Contender {
    let word = leak(AtomicU64::new(0));
    move || increment(word)
}

pub fn counter_and_cas() -> impl Contender {
    let word = leak(AtomicU64::new(0));
    let clock = quanta::Clock::new();
    move || {
        std::hint::black_box(clock.raw());
        increment(word)
    }
}

pub fn bare_counter() -> impl Contender {
    let clock = quanta::Clock::new();
    move || clock.raw()
}

pub fn bare_fetch_add() -> impl Contender {
    let word = leak(AtomicU64::new(0));
    move || word.fetch_add(1, Relaxed)
}
