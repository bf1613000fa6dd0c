//! Code that makes IDs, and a unit test that gets the same ones on every run.
//!
//! `cargo test --example repeatable_test`

use rimeid::{Error, Generator, Layout};

/// Take the generator as a parameter, and a test can pass in its own.
fn receipt(ids: &Generator, item: &str) -> Result<String, Error> {
    Ok(format!("{item} #{}", ids.next_id()?.to_base32()))
}

fn main() -> Result<(), Error> {
    println!("{}", receipt(&Generator::new(Layout::DEFAULT, 1)?, "tea")?);
    Ok(())
}

#[test]
fn receipts_are_the_same_on_every_run() -> Result<(), Error> {
    let clock = rimeid::ManualClock::new(Layout::DEFAULT.epoch_unix_ms() + 1);
    let ids = Generator::builder(Layout::DEFAULT).node(1).clock(clock.clone()).build()?;
    assert_eq!(receipt(&ids, "tea")?, "tea #0000000040400");
    assert_eq!(receipt(&ids, "milk")?, "milk #0000000040401");

    clock.advance(std::time::Duration::from_millis(1));
    assert_eq!(receipt(&ids, "sugar")?, "sugar #0000000080400");
    Ok(())
}
