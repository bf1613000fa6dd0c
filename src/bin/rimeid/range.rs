//! `rimeid range`

use std::io::Write;

use rimeid::Role;

use crate::{Out, Result, args::Range, format::Codec, time};

pub fn run(args: &Range, out: &mut Out) -> Result {
    let (layout, zone) = (args.layout.get()?, &args.text.zone.tz);
    if let Some(top) = layout.fields().first().filter(|field| field.role() != Role::Time) {
        return Err(format!(
            "{} stands above time in this layout, so a time span is not one range of IDs",
            top.name()
        )
        .into());
    }
    let to = args.to.as_ref().unwrap_or(&args.from);
    let (from_ms, to_ms) = (*time::span(&args.from, zone)?.start(), *time::span(to, zone)?.end());
    if from_ms > to_ms {
        return Err(format!("the span ends at {to}, before it starts at {}", args.from).into());
    }
    let (first, last) = (layout.first_id_at(from_ms)?, layout.last_id_at(to_ms)?);

    let codec = Codec::new(args.text.format, layout, zone)?;
    let [before, between, after] =
        if args.json { [r#"{"first":""#, r#"","last":""#, "\"}\n"] } else { ["", "\n", "\n"] };
    for (text, id) in [(before, first), (between, last)] {
        out.write_all(text.as_bytes())?;
        codec.write(id, out)?;
    }
    Ok(out.write_all(after.as_bytes())?)
}
