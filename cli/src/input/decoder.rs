//! Which layout an ID is read under, and whether the time that this gives can be right.

use jiff::tz::TimeZone;
use rimeid::{Config, Id, Layout, Parts, Role};

use super::links::Service;
use crate::{output::Result, time};

/// A layout, and the numbers that hold a time under it.
#[derive(Clone, Copy)]
pub struct Decoder {
    pub layout: Layout,
    /// The service whose links this reads, unless it is the decoder of plain numbers.
    pub service: Option<Service>,
    /// Numbers below this one came from a counter.
    first_with_time: u64,
}

impl Decoder {
    pub fn new(layout: Layout) -> Self {
        let first_with_time = layout.first_id_with_time(time::now_ms()).get();
        Self { layout, service: None, first_with_time }
    }

    pub fn first_with_time(&self) -> u64 {
        self.first_with_time
    }

    /// `None` for a number that holds no time, and so no node or seq either.
    #[inline]
    pub fn parts(&self, id: Id) -> Option<Parts> {
        if id.get() < self.first_with_time { None } else { self.layout.decode(id).ok() }
    }

    /// The name and the value of each node field and tag.
    pub fn fields(&self, id: Id) -> impl Iterator<Item = (&str, Option<u64>)> {
        let has_time = id.get() >= self.first_with_time;
        let named = self.layout.fields().iter();
        named.filter(|field| matches!(field.role(), Role::Node | Role::Tag)).map(move |field| {
            let value = (id.get() >> field.shift()) & (u64::MAX >> (64 - field.bits()));
            (field.name(), has_time.then_some(value))
        })
    }
}

/// Whether the user has named a layout, as opposed to leaving the default.
pub fn is_layout_given(config: &Config) -> bool {
    config.get("layout").or(config.get("epoch")).is_some()
}

/// The decoder of plain numbers, and one for each service whose links have come.
pub struct Decoders {
    plain: Decoder,
    is_given: bool,
    services: [Option<Decoder>; Service::COUNT],
    /// Times from this one on are compared with the clock again.
    future_ms: u64,
    /// Whether a time in the future has been let through.
    has_doubted: bool,
}

impl Decoders {
    pub fn new(layout: Layout, is_given: bool) -> Self {
        let plain = Decoder::new(layout);
        let services = [None; Service::COUNT];
        Self { plain, is_given, services, future_ms: 0, has_doubted: false }
    }

    pub fn plain(&self) -> &Decoder {
        &self.plain
    }

    /// The decoder for an ID that stood in a link of this service, or in none.
    ///
    /// A wrong layout gives plausible dates, and one in the future is the only sign there is. That
    /// is an error, unless the user gave the layout. Then the first goes to `doubt`.
    #[inline]
    pub fn choose(
        &mut self,
        id: Id,
        service: Option<Service>,
        doubt: impl FnOnce(String),
    ) -> Result<&Decoder> {
        let decoder = match service {
            None => &self.plain,
            Some(service) => self.services[service as usize]
                .get_or_insert_with(|| for_service(service, &self.plain)),
        };
        let unix_ms = decoder.layout.decode(id)?.unix_ms();
        if unix_ms >= self.future_ms && id.get() >= decoder.first_with_time {
            let is_given = self.is_given && decoder.service.is_none();
            if is_given && self.has_doubted {
                return Ok(decoder);
            }
            self.future_ms = time::future_ms();
            if unix_ms >= self.future_ms {
                let problem = describe_future(id, decoder, self.future_ms);
                if !is_given {
                    return Err(problem.into());
                }
                self.has_doubted = true;
                doubt(problem);
            }
        }
        Ok(decoder)
    }
}

/// The user's layout serves if it is the service's, whatever it calls the fields.
#[cold]
fn for_service(service: Service, plain: &Decoder) -> Decoder {
    match service.layout().canonical() == plain.layout.canonical() {
        true => *plain,
        false => Decoder { service: Some(service), ..Decoder::new(service.layout()) },
    }
}

#[cold]
fn describe_future(id: Id, decoder: &Decoder, future_ms: u64) -> String {
    if let Some(service) = decoder.service {
        return format!(
            "this is no ID of {}, since its time would be in the future",
            service.name()
        );
    }
    let from_1970 = decoder.layout.with_epoch(0).ok().map(|layout| ("the epoch 0", layout));
    let in_the_past = Layout::presets().chain(from_1970).filter_map(|(name, layout)| {
        let unix_ms = Some(layout.decode(id).ok()?.unix_ms()).filter(|&ms| ms < future_ms)?;
        Some(format!("{name} ({:.10})", time::show_always(unix_ms, &TimeZone::UTC)))
    });
    let others = in_the_past.collect::<Vec<_>>().join(", ");
    let others = if others.is_empty() { "no preset" } else { &others };
    format!(
        "the time of {id} is in the future; give the right --layout or --epoch. It is in the past under {others}"
    )
}
