//! `rimeid inspect --all-layouts`: an ID under every preset, for when its layout is not known.

use std::io::Write;

use rimeid::Layout;
use serde::Serialize;

use crate::{
    Out, Result,
    args::Inspect,
    format::Codec,
    input,
    json::{self, Decoded},
    time,
};

#[derive(Serialize)]
struct Row<'a> {
    layout: &'a str,
    #[serde(flatten)]
    decoded: Decoded<'a>,
}

pub fn run(args: &Inspect, out: &mut Out) -> Result {
    let zone = &args.input.text.zone.tz;
    let codec = Codec::new(args.input.text.format, Layout::DEFAULT, zone)?;
    for text in &args.input.ids {
        let id = input::read_one(text, &codec)?;
        if !args.json {
            writeln!(out, "{id}")?;
        }
        for (name, layout) in Layout::presets() {
            match layout.decode(id) {
                Ok(parts) if args.json => json::write_line(
                    out,
                    &Row { layout: name, decoded: Decoded::new(id, &parts, zone) },
                )?,
                Ok(parts) => {
                    let fields = parts.fields().chain([("seq", parts.seq())]);
                    let fields: String =
                        fields.map(|(name, value)| format!(" {name}={value}")).collect();
                    let note =
                        if parts.unix_ms() >= time::future_ms() { "  (in the future)" } else { "" };
                    writeln!(
                        out,
                        "  {name:10} {} {fields}{note}",
                        time::show_always(parts.unix_ms(), zone)
                    )?;
                }
                Err(_) if args.json => {}
                Err(_) => writeln!(out, "  {name:10} does not fit in {} bits", layout.bits())?,
            }
        }
    }
    Ok(())
}
