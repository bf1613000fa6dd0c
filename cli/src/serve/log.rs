//! The log, which drops lines rather than wait for a standard error that nobody reads.

use std::{
    io::{self, Write},
    iter,
    sync::{
        Arc,
        mpsc::{self, Receiver, Sender, SyncSender},
    },
    thread,
    time::Duration,
};

use prometheus_client::metrics::counter::Counter;
use tracing::{Level, warn};
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::output::Result;

const MAX_WAITING: usize = 1024;
const LONGEST_FLUSH: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub struct Log {
    queue: SyncSender<Item>,
    dropped: Counter,
}

enum Item {
    Line(Vec<u8>),
    /// It is dropped when the lines before it are written.
    Flush(Sender<()>),
}

/// Sends `tracing`'s events to standard error, through a thread of its own.
pub fn start(dropped: Counter) -> Result<Arc<Log>> {
    let (queue, items) = mpsc::sync_channel(MAX_WAITING);
    let log = Arc::new(Log { queue, dropped: dropped.clone() });
    thread::Builder::new().name("rimeid-log".into()).spawn(move || write(&items, &dropped))?;
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_writer(log.clone());
    let ours = Targets::new().with_target("rimeid", Level::INFO);
    tracing_subscriber::registry().with(json.log_internal_errors(false)).with(ours).try_init()?;
    Ok(log)
}

impl Log {
    /// Waits a short while for the lines so far to be written.
    pub fn flush(&self) {
        let (sender, written) = mpsc::channel();
        let _ = self.queue.try_send(Item::Flush(sender));
        let _ = written.recv_timeout(LONGEST_FLUSH);
    }
}

/// The subscriber writes each line in one call.
impl Write for &Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.queue.try_send(Item::Line(line.to_vec())).is_err() {
            self.dropped.inc();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write(items: &Receiver<Item>, dropped: &Counter) {
    let mut reported = 0;
    while let Ok(first) = items.recv() {
        for item in iter::once(first).chain(items.try_iter()) {
            match item {
                Item::Line(line) => drop(io::stderr().write_all(&line)),
                Item::Flush(sender) => drop(sender),
            }
        }
        if let lines @ 1.. = dropped.get() - reported {
            reported += lines;
            warn!(lines, "lines of the log were dropped, since it was not being read");
        }
    }
}
