//! `rimeid audit`: repeats and anomalies in an export.

mod chart;
mod findings;
mod print;

use std::{
    fmt,
    io::{IsTerminal, Write, stderr},
};

use rimeid::Id;

use self::findings::Findings;
use crate::{
    args::Audit,
    input::{self, Decoder, Origin, Sink},
    json,
    output::{Out, Result, grouped, say},
    time,
};

/// After this many bad cells the rest are only counted.
const MAX_COMPLAINTS: u64 = 10;
const PROGRESS_EVERY: u64 = 1 << 20;

pub fn run(args: &Audit, out: &mut Out) -> Result {
    let progress = Progress { is_wanted: stderr().is_terminal(), is_shown: false };
    let mut all = Collector { groups: Vec::new(), count: 0, max_ids: args.max_ids, progress };
    let counts = input::read(&args.input, &mut all);
    let Collector { mut groups, count, mut progress, .. } = all;
    let counts = counts?;
    if count == 0 {
        // An export that went wrong must not pass for one with no repeats.
        return counts.check().and(Err("there are no IDs to audit".into()));
    }
    if count >= PROGRESS_EVERY {
        progress.show(format_args!("sorting {} IDs", grouped(count)));
    }
    groups.sort_by_key(|group| group.decoder.service.is_some());
    let examine = |Group { decoder, mut ids }| {
        Findings::new(&mut ids, &decoder, args.shards, time::future_ms())
    };
    let mut reports: Vec<_> = groups.into_iter().map(examine).collect();
    reports[0].unreadable = counts.bad;
    reports[0].look_rounded = counts.rounded.is_some();
    progress.clear();

    let zone = &args.input.text.zone.tz;
    let written = reports.iter().enumerate().try_for_each(|(at, findings)| {
        if args.json {
            return json::write_line(out, &print::Json::new(findings, zone));
        }
        if at > 0 {
            writeln!(out)?;
        }
        print::report(findings, zone, out)
    });
    // The status tells of repeats even if nobody reads the report. Rounding makes false ones.
    counts.check_digits()?;
    match reports.iter().map(|findings| findings.repeats.count).sum() {
        0 => written.and(counts.check()),
        1 => Err("1 ID is a repeat".into()),
        count => Err(format!("{} IDs are repeats", grouped(count)).into()),
    }
}

/// Holds every ID, in 8 bytes each.
struct Collector {
    groups: Vec<Group>,
    count: u64,
    max_ids: u64,
    progress: Progress,
}

/// The IDs of one layout, which get a report of their own.
struct Group {
    decoder: Decoder,
    ids: Vec<u64>,
}

impl Collector {
    /// Takes an ID that is the first of its layout, or one too many, or that needs more memory.
    #[cold]
    fn grow(&mut self, id: Id, decoder: &Decoder) -> Result {
        let count = self.count;
        if count >= self.max_ids {
            let advice = "raise --max-ids, or audit one span of time at a time";
            return Err(format!("there are more than {} IDs; {advice}", grouped(count)).into());
        }
        if count >= PROGRESS_EVERY {
            self.progress.show(format_args!("{} IDs read", grouped(count)));
        }
        let known = self.groups.iter().position(|group| group.decoder.service == decoder.service);
        let at = known.unwrap_or_else(|| {
            self.groups.push(Group { decoder: *decoder, ids: Vec::new() });
            self.groups.len() - 1
        });
        let ids = &mut self.groups[at].ids;
        ids.try_reserve_exact((self.max_ids - count).min(PROGRESS_EVERY).try_into()?)
            .map_err(|_| format!("there is no memory for more than {count} IDs"))?;
        ids.push(id.get());
        Ok(())
    }
}

impl Sink for Collector {
    #[inline]
    fn take(&mut self, _: Origin, id: Option<(Id, &Decoder)>) -> Result {
        let Some((id, decoder)) = id else { return Ok(()) };
        match self.groups.iter_mut().find(|group| group.decoder.service == decoder.service) {
            Some(Group { ids, .. }) if ids.len() < ids.capacity() && self.count < self.max_ids => {
                ids.push(id.get());
            }
            _ => self.grow(id, decoder)?,
        }
        self.count += 1;
        Ok(())
    }

    fn complain(&mut self, count: u64, message: fmt::Arguments) {
        if count <= MAX_COMPLAINTS {
            self.progress.clear();
            say("error", message);
        }
    }
}

/// One line on a terminal, which is written over. The cursor stays at its start, so a warning that
/// comes meanwhile covers it.
struct Progress {
    is_wanted: bool,
    is_shown: bool,
}

impl Progress {
    fn show(&mut self, text: fmt::Arguments) {
        self.is_shown = self.is_wanted
            && stderr().write_all(format!("{:32}\r", text.to_string()).as_bytes()).is_ok();
    }

    fn clear(&mut self) {
        if self.is_shown {
            self.show(format_args!(""));
            self.is_shown = false;
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.clear();
    }
}
