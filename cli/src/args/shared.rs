//! Flags that several commands have.

use clap::Args;
use encoding_rs::Encoding;
use jiff::tz::TimeZone;

use crate::{format::Format, settings::LayoutArgs, time};

#[derive(Args)]
pub struct InputArgs {
    /// The IDs [default: standard input]
    #[arg(value_name = "ID", allow_negative_numbers = true, group = "source")]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub text: TextArgs,
    /// Read this column of a CSV or TSV file
    #[arg(long, value_name = "NAME", group = "source")]
    pub column: Option<String>,
    /// The same for a file with no header; the first column is 1
    #[arg(long, value_name = "N", group = "source", value_parser = clap::value_parser!(u16).range(1..))]
    pub column_number: Option<u16>,
    /// Read this member of JSON lines or a JSON array, such as id or user.id; "." is the value itself
    #[arg(long, value_name = "PATH", group = "source")]
    pub field: Option<String>,
    /// Pick the decimal IDs out of any text, such as a log or a SQL dump
    #[arg(long, group = "source")]
    pub find: bool,
    /// Pass over cells and members that are empty, null or missing
    #[arg(long)]
    pub allow_empty: bool,
    /// The input's encoding, such as gbk or shift_jis [default: UTF-8, or what a byte order mark says]
    #[arg(long, value_name = "LABEL", conflicts_with = "ids", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Args)]
pub struct TextArgs {
    /// How IDs are written
    #[arg(long, value_enum, default_value_t = Format::Decimal)]
    pub format: Format,
    #[command(flatten)]
    pub zone: ZoneArgs,
}

#[derive(Args)]
pub struct ZoneArgs {
    /// The zone for times: an offset such as +08:00, a name such as Asia/Shanghai, or "local"
    #[arg(long, global = true, default_value = "UTC", allow_hyphen_values = true, value_parser = time::zone)]
    pub tz: TimeZone,
}

pub(super) fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "expected a label that browsers know, such as utf-8, gbk, big5, shift_jis or windows-1251",
    )
}
