//! A seeded simulation of the real lease, reservation and segment code, on one thread.
//!
//! Each store call lets other actors run before it reaches the store and before its reply comes
//! back, which is how actors are paused. It may also fail, lose its reply, or land much later.
//! `RIMEID_TEST_SEEDS` sets the number of seeds.

mod ceilings;
mod leases;
mod process;
mod recovery;
mod repairs;
mod reservations;
mod segments;
mod spares;
mod world;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("RIMEID_TEST_SEEDS").map_or(100, |seeds| seeds.parse().unwrap())
}
