//! `rimeid range`

use std::io::Write;

use rimeid::Role;

use crate::{
    args::Range,
    format::Codec,
    json::{self, InOrder},
    output::{Out, Result},
    time,
};

pub fn run(args: &Range, out: &mut Out) -> Result {
    let layout = args.layout.get()?;
    let zone = &args.text.zone.tz;
    if let Some(top) = layout.fields().first().filter(|field| field.role() != Role::Time) {
        return Err(format!(
            "{} stands above time in this layout, so a time span is not one range of IDs",
            top.name()
        )
        .into());
    }
    for time in [Some(&args.from), args.to.as_ref()].into_iter().flatten() {
        if matches!(time.parse::<u64>(), Ok(100_000_000..10_000_000_000)) {
            return Err(format!("{time} is in seconds; write {time}000, or a date").into());
        }
    }
    let from = time::span(&args.from, Some(zone))?;
    let to = args.to.as_ref().map(|to| time::span(to, Some(zone))).transpose()?;
    // The first millisecond after the span.
    let end_ms = match to {
        Some(to) if args.half_open => *to.start(),
        _ => to.unwrap_or(from.clone()).end().saturating_add(1),
    };
    if *from.start() >= end_ms {
        let from = &args.from;
        let to = args.to.as_ref().unwrap_or(&args.from);
        return Err(format!("the span ends at {to}, before it starts at {from}").into());
    }
    if end_ms - u64::from(!args.half_open) >= layout.end_unix_ms() {
        let end = time::show_always(layout.end_unix_ms(), zone);
        return Err(
            format!("the span reaches past the end date of the layout, which is {end}").into()
        );
    }
    let first = layout.first_id_at(*from.start())?;
    let (last, last_name) = if args.half_open {
        (layout.first_id_at(end_ms)?, "end")
    } else {
        (layout.last_id_at(end_ms - 1)?, "last")
    };

    let codec = Codec::new(args.text.format, layout, zone)?;
    let first = codec.with_text(first, str::to_owned)?;
    let last = codec.with_text(last, str::to_owned)?;
    if args.json {
        return json::write_line(out, &InOrder([("first", first), (last_name, last)]));
    }
    Ok(writeln!(out, "{first}\n{last}")?)
}
