//! `rimeid new`

use std::{io::Write, thread, time::Duration};

use rimeid::{ErrorKind, Event, Id, SystemClock};

use crate::{
    args::New,
    format::Codec,
    output::{Out, Result, say},
    store,
};

const BATCH: u64 = 4096;
/// A process that was suspended finds its lease expired. This is how long it waits for a new one.
const LEASE_WAIT: Duration = Duration::from_secs(10);

pub fn run(args: &New, out: &mut Out) -> Result {
    let mut config = args.generator.config()?;
    let layout = config.layout()?;
    let codec = Codec::new(args.text.format, layout, &args.text.zone.tz)?;
    let tags: Vec<_> = args.tag.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let tags = layout.tags(&tags)?;
    if !args.generator.no_store {
        store::default_to_state_folder(&mut config, Some(&layout))?;
    }
    // Batches read the clock rarely, so calibrating the CPU's counter would not pay.
    let ids = config.builder()?.clock(SystemClock).on_event(report).build()?;

    let mut left = args.count;
    let mut waited = Duration::ZERO;
    let mut batch = Vec::new();
    while left > 0 {
        batch.resize(usize::try_from(left.min(BATCH))?, Id::default());
        let error = ids.fill(&mut batch).err();
        let written = error.map_or(batch.len(), |error| error.written());
        for &id in &batch[..written] {
            codec.write(layout.apply_tags(tags, id)?, out)?;
            out.write_all(b"\n")?;
        }
        left -= written as u64;
        match error.map(|error| (error, error.retry_after())) {
            None => waited = Duration::ZERO,
            Some((error, Some(pause)))
                if error.kind() == ErrorKind::LeaseExpired && waited < LEASE_WAIT =>
            {
                thread::sleep(pause);
                waited += pause;
            }
            Some((error, _)) => {
                return Err(ids.status().store_error.unwrap_or_else(|| error.into()).into());
            }
        }
    }
    // The IDs are good whether or not the node can be given back.
    if let Err(error) = ids.close() {
        say("warning", error);
    }
    Ok(())
}

fn report(event: &Event) {
    match event {
        Event::Waiting { .. } => say("note", event),
        Event::Warning { .. } | Event::LostWrite { .. } => say("warning", event),
        _ => {}
    }
}
