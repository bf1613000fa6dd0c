//! The commands and their flags.

use std::{env, ops::RangeInclusive, time::Duration};

use clap::{Args, Parser, Subcommand};
use jiff::tz::TimeZone;
use rimeid::Layout;

use crate::{Result, format::Format, time};

/// Make and take apart Snowflake IDs: unique, time-ordered 64-bit numbers.
#[derive(Parser)]
#[command(name = "rimeid", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make IDs, one a line
    ///
    /// With no --store, a node is leased from a file store in your state folder. Parallel runs then
    /// never collide, but that covers one machine (and one user) only. Across machines, share a
    /// --store or give each its own --node.
    New(New),
    /// Show the time, node and seq of IDs
    ///
    /// With no IDs, reads standard input: one ID a line, or a --column of a CSV or TSV export. A bad
    /// line is reported and skipped, and the exit status is then 1.
    Inspect(Inspect),
    /// Give the first and the last ID of a time span, for a SQL BETWEEN
    Range(Range),
    /// Describe a layout, or list the presets
    Layout(Describe),
    /// List who holds which node, and until when
    Nodes(Nodes),
    /// Show what a store holds, check how it is set up, or repair it
    ///
    /// With no subcommand, lists the namespaces with their holders, and the counters. That and
    /// `check` create nothing.
    Store(Admin),
    /// Take increasing numbers from a counter in a store, one a line
    Segment(Segment),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub struct New {
    /// How many
    #[arg(short = 'n', long, default_value_t = 1)]
    pub count: u64,
    /// Use this node: a number, or fields such as datacenter=1,worker=2
    #[arg(long)]
    pub node: Option<String>,
    /// Set a tag field
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = named_value)]
    pub tag: Vec<(String, u64)>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub text: TextArgs,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Lease in this namespace. IDs are unique within one namespace only [default: "default", or one for each layout in the state folder]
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
    /// Touch no store and no disk. Nothing else may use the --node at the same time
    #[arg(long, requires = "node", conflicts_with_all = ["store", "namespace", "nodes", "claim_timeout", "horizon", "max_skew"])]
    pub no_store: bool,
}

#[derive(Args)]
pub struct Inspect {
    /// The IDs
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    pub ids: Vec<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub text: TextArgs,
    /// Read this column of a CSV or TSV file on standard input
    #[arg(long, value_name = "NAME", conflicts_with = "ids")]
    pub column: Option<String>,
    /// Write one JSON object a line
    #[arg(long)]
    pub json: bool,
    /// Write the rows back, with the decoded columns added
    #[arg(long, conflicts_with = "json")]
    pub csv: bool,
    /// With --csv, do not put ' before cells that a spreadsheet would run as formulas
    #[arg(long, requires = "csv")]
    pub verbatim: bool,
}

#[derive(Args)]
pub struct Range {
    /// 2024-05-01, 2024-05-01T12:00, the same with Z or an offset, Unix ms, or "now"
    pub from: String,
    /// The same, and included: a date counts as its whole day [default: FROM]
    pub to: Option<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub text: TextArgs,
    /// Write a JSON object with "first" and "last"
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Describe {
    /// A preset's name or a layout's text
    pub layout: Option<String>,
    /// Use this epoch instead: Unix ms, or a date in UTC
    #[arg(long, requires = "layout", value_parser = time::epoch)]
    pub epoch: Option<u64>,
}

#[derive(Args)]
pub struct Nodes {
    #[command(flatten)]
    pub store: StoreArgs,
    /// The namespace [default: "default", or the layout's own in the state folder]
    #[arg(long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub zone: ZoneArgs,
    /// Write one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Admin {
    #[command(subcommand)]
    pub command: Option<AdminCommand>,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Show or repair this namespace [default: show all; repair "default", or the layout's own in the state folder]
    #[arg(long, global = true)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub zone: ZoneArgs,
    /// Write JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum AdminCommand {
    /// Test what uniqueness needs from the store, and say what to change. Exits with 1 on a danger
    Check,
    /// Raise a segment's counter. It is never lowered
    RaiseCounter {
        /// The counter's name
        key: String,
        /// The least value that it may give next
        next: u64,
    },
    /// Change which nodes a namespace can lease. Refused if a node outside them is in use
    SetNodes {
        #[arg(value_name = "FIRST-LAST", value_parser = node_range)]
        nodes: RangeInclusive<u64>,
    },
    /// Free a node that a wrong clock leased far into the future
    ///
    /// IDs that were made with that clock can be made again when their time comes.
    FreeNode {
        node: u64,
        /// Confirm that the process which held the node has stopped
        #[arg(long)]
        holder_stopped: bool,
    },
}

#[derive(Args)]
pub struct Segment {
    /// The counter's name; on SQL stores, a biz_tag in leaf_alloc
    pub key: String,
    /// How many
    #[arg(short = 'n', long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    pub count: u64,
    #[command(flatten)]
    pub store: StoreArgs,
    /// Create the key if it does not exist
    #[arg(long)]
    pub create: bool,
    /// With --create, the first value
    #[arg(long, requires = "create", default_value_t = 1)]
    pub start: u64,
}

#[derive(Args)]
pub struct LayoutArgs {
    /// A preset's name or a layout's text; see `rimeid layout` [env: RIMEID_LAYOUT] [default: default]
    #[arg(long, global = true)]
    pub layout: Option<String>,
    /// Use this epoch instead: Unix ms, or a date in UTC
    #[arg(long, global = true, value_parser = time::epoch)]
    pub epoch: Option<u64>,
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
    /// file:PATH, postgres://, mysql:// or zk:// [env: RIMEID_STORE] [default: your state folder]
    #[arg(long, global = true, value_name = "URL")]
    pub store: Option<String>,
    /// Fail if the store's tables, folder or path are missing, instead of creating them
    #[arg(long, global = true)]
    pub no_setup: bool,
    /// Do not wait after the store has failed over. Only for replication that loses no write
    #[arg(long, global = true)]
    pub no_fence: bool,
}

impl LayoutArgs {
    pub fn get(&self) -> Result<Layout> {
        let text = flag_or_env(self.layout.as_ref(), "RIMEID_LAYOUT")?
            .unwrap_or_else(|| "default".to_owned());
        Ok(match self.epoch {
            Some(epoch) if text.contains("epoch") => Layout::parse(&text)?.with_epoch(epoch)?,
            Some(epoch) => Layout::parse(&format!("{text},epoch={epoch}"))?,
            None => Layout::parse(&text)?,
        })
    }
}

/// An empty variable counts as unset. clap's own look-up would show a password in `--help`.
pub fn flag_or_env(flag: Option<&String>, variable: &str) -> Result<Option<String>> {
    match (flag, env::var(variable)) {
        (Some(flag), _) => Ok(Some(flag.clone())),
        (None, Err(env::VarError::NotUnicode(_))) => {
            Err(format!("{variable} is not valid UTF-8").into())
        }
        (None, value) => Ok(value.ok().filter(|value| !value.is_empty())),
    }
}

pub fn named_value(text: &str) -> std::result::Result<(String, u64), String> {
    let parsed = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    parsed.ok_or_else(|| format!("{text:?} is not NAME=NUMBER"))
}

fn node_range(text: &str) -> std::result::Result<RangeInclusive<u64>, &'static str> {
    let range = text
        .split_once('-')
        .and_then(|(first, last)| Some(first.parse().ok()?..=last.parse().ok()?));
    range.ok_or("expected two numbers, as in 512-1023")
}
