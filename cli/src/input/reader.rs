//! From a cell to an ID in the sink, or to a complaint.

use rimeid::Id;

use super::{
    advice, cell,
    decoder::{Decoders, is_layout_given},
    links::Service,
    rounding::{Rounding, Verdict},
    rows::Header,
    sink::{Origin, Sink},
    wild,
};
use crate::{
    args::InputArgs,
    format::{Codec, Format},
    output::{Result, say},
};

/// Hands every ID to the sink. A bad cell is reported and counted, and does not end the run.
pub fn read(args: &InputArgs, sink: &mut impl Sink) -> Result<Counts> {
    let config = args.layout.config()?;
    let layout = crate::settings::layout(&config)?;
    let mut reader = Reader {
        args,
        sink,
        decoders: Decoders::new(layout, is_layout_given(&config)),
        codec: Codec::new(args.text.format, layout, &args.text.zone.tz)?,
        header: None,
        has_started: false,
        has_passed_over: false,
        rounding: Rounding::new(&layout),
        counts: Counts { seen: 0, bad: 0, rounded: None },
    };
    let mut outcome = reader.read_all().map(|()| reader.start());
    if reader.has_started {
        outcome = outcome.and(reader.sink.finish(reader.decoders.plain()));
    }
    reader.counts.rounded = reader.rounding.verdict();
    if let Some(verdict) = reader.counts.rounded.as_ref().filter(|it| !it.is_beyond_chance) {
        say("warning", &verdict.message);
    }
    if reader.has_passed_over && reader.counts.seen == 0 {
        say("warning", "every cell was empty or missing; is the column or the path right?");
    }
    outcome.map(|()| reader.counts)
}

pub(super) struct Reader<'a, S> {
    pub(super) args: &'a InputArgs,
    pub(super) sink: &'a mut S,
    pub(super) decoders: Decoders,
    pub(super) codec: Codec,
    pub(super) header: Option<Header>,
    has_started: bool,
    has_passed_over: bool,
    rounding: Rounding,
    pub(super) counts: Counts,
}

impl<S: Sink> Reader<'_, S> {
    pub(super) fn cell(&mut self, from: Origin) -> Result {
        let from = Origin { cell: cell::clean(from.cell), ..from };
        if self.args.allow_empty && cell::is_null(from.cell) {
            self.has_passed_over = true;
            self.start();
            return self.sink.take(from, None);
        }
        let text = str::from_utf8(from.cell).unwrap_or("\u{fffd}");
        let error = match self.codec.read(text) {
            Ok(id) => return self.accept(from, id, None, self.codec.format == Format::Decimal),
            Err(error) => error,
        };
        let Some(found) = wild::read(text, &self.codec) else {
            let text = String::from_utf8_lossy(from.cell);
            let error = self.codec.read(&text).err().unwrap_or(error);
            return self.refuse(from, &advice::explain(&text, &error, self.args));
        };
        self.accept(from, found.id, found.service, false)
    }

    /// `may_be_rounded` says that the ID stood as a plain number, which a program could have changed.
    #[inline]
    pub(super) fn accept(
        &mut self,
        from: Origin,
        id: Id,
        service: Option<Service>,
        may_be_rounded: bool,
    ) -> Result {
        self.start();
        let doubt = |doubt| say("warning", format_args!("{}: {doubt}", from.place));
        match self.decoders.choose(id, service, doubt) {
            Ok(decoder) => {
                self.counts.seen += 1;
                if may_be_rounded {
                    self.rounding.check(from.place, id);
                }
                self.sink.take(from, Some((id, decoder)))
            }
            Err(error) => self.refuse(
                from,
                &format!("{}: {error}", advice::quote(&String::from_utf8_lossy(from.cell))),
            ),
        }
    }

    #[cold]
    pub(super) fn refuse(&mut self, from: Origin, problem: &str) -> Result {
        self.start();
        self.counts.seen += 1;
        self.counts.bad += 1;
        self.sink.complain(self.counts.bad, format_args!("{}: {problem}", from.place));
        self.sink.take(from, None)
    }

    /// The sink starts at the first cell, when a table's header is known.
    #[inline]
    fn start(&mut self) {
        if !self.has_started {
            self.has_started = true;
            self.sink.start(self.decoders.plain(), self.header.as_ref());
        }
    }
}

/// How many cells were read, and how many of those were bad.
pub struct Counts {
    pub seen: u64,
    pub bad: u64,
    /// The signs that the IDs have lost their last digits, if there are any.
    pub rounded: Option<Verdict>,
}

impl Counts {
    pub fn check(&self) -> Result {
        let Self { seen, bad, .. } = self;
        self.check_digits()?;
        if *bad == 0 { Ok(()) } else { Err(format!("{bad} of {seen} could not be read").into()) }
    }

    /// Fails if more IDs look rounded than chance explains.
    pub fn check_digits(&self) -> Result {
        match &self.rounded {
            Some(verdict) if verdict.is_beyond_chance => Err(verdict.message.as_str().into()),
            _ => Ok(()),
        }
    }
}
