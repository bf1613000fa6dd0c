//! Flags that several commands have.

use std::{ops::RangeInclusive, time::Duration};

use clap::Args;
use encoding_rs::Encoding;
use jiff::tz::TimeZone;

use crate::{format::Format, time};

#[derive(Args)]
pub struct GeneratorArgs {
    /// Use this node: a number, or fields such as datacenter=1,worker=2
    #[arg(long)]
    pub node: Option<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Lease in this namespace [default: "default", or one for each layout in the state folder]
    #[arg(long)]
    pub namespace: Option<String>,
    /// The namespace's leasable nodes, if not all
    #[arg(long, value_name = "FIRST-LAST", value_parser = node_range)]
    pub nodes: Option<RangeInclusive<u64>>,
    /// How long to wait for a free node or for the store, such as 10s [default: long enough to outwait a crash or a fail-over]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    pub claim_timeout: Option<Duration>,
    /// How far ahead the lease reaches [default: 60s, or 5s on a file]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    pub horizon: Option<Duration>,
    /// How far this host's clock may be from the store's [default: 15s]
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    pub max_skew: Option<Duration>,
    /// Use the --node as a fixed one, with no lease. No other machine may use it
    #[arg(long, conflicts_with_all = ["store", "namespace", "nodes", "claim_timeout", "horizon", "max_skew", "store_timeout", "no_fence"])]
    pub no_store: bool,
    /// These IDs need not differ from other generators' on this host, or from other namespaces'
    #[arg(long)]
    pub isolated: bool,
    /// What to do if the clock goes back: extend:DURATION, wait:DURATION or reject [default: extend:10s]
    #[arg(long, value_name = "POLICY")]
    pub rollback: Option<String>,
    /// Let a burst run ahead of the clock by up to this
    #[arg(long, value_name = "DURATION", value_parser = time::duration)]
    pub borrow: Option<Duration>,
    /// Start each tick at a varying seq, so that `id % n` shards evenly
    #[arg(long)]
    pub spread: bool,
    /// The same, with a check that it works for this many shards
    #[arg(long, value_name = "SHARDS")]
    pub spread_over: Option<u64>,
}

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
    /// The input's encoding, such as gbk or shift_jis [default: detected]
    #[arg(long, value_name = "LABEL", conflicts_with = "ids", value_parser = encoding)]
    pub encoding: Option<&'static Encoding>,
}

#[derive(Args)]
pub struct LayoutArgs {
    /// A preset's name or a layout's text; see `rimeid layout` [env: RIMEID_LAYOUT] [default: default]
    #[arg(long)]
    pub layout: Option<String>,
    /// Use this epoch instead: Unix ms, or a date in UTC
    #[arg(long, value_parser = time::epoch)]
    pub epoch: Option<String>,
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

#[derive(Args)]
pub struct StoreArgs {
    /// file:PATH, postgres://, mysql://, zk://, k8s:// or redis:// [env: RIMEID_STORE] [default: your state folder]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// How long one call to the store may take [default: 5s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = time::duration)]
    pub store_timeout: Option<Duration>,
    /// Fail if the store's tables, folder or path are missing, instead of creating them
    #[arg(long, global = true)]
    pub no_setup: bool,
    /// Do not wait after the store has failed over. Only for replication that loses no write
    #[arg(long, global = true)]
    pub no_fence: bool,
}

pub(super) fn node_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let range = text
        .split_once('-')
        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.ok_or("expected two numbers, as in 512-1023")
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or(
        "expected a label that browsers know, such as utf-8, gbk, big5, shift_jis or windows-1251",
    )
}
