//! The commands and their flags.

#[cfg(feature = "serve")]
pub mod serve;
mod shared;

use std::{env, ops::RangeInclusive};

use clap::{Args, Parser, Subcommand, error::ErrorKind};

pub use self::shared::{InputArgs, TextArgs, ZoneArgs};
use crate::{
    format::Format,
    secret,
    settings::{GeneratorArgs, LayoutArgs, ReserveArgs, StoreArgs},
};

/// Make and take apart Snowflake IDs: unique, time-ordered 64-bit numbers.
#[derive(Parser)]
#[command(name = "rimeid", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    /// The process's arguments. If they are wrong, this exits.
    pub fn read() -> Self {
        // Any other argument may come back in a message, or be written to a store.
        let args: Vec<_> = env::args_os().map(|arg| arg.to_string_lossy().into_owned()).collect();
        for (number, pair) in (1..).zip(args.windows(2)) {
            if pair[0] != "--store" && !pair[1].starts_with("--store=") && secret::is_in(&pair[1]) {
                let advice = "give it as RIMEID_STORE, or after --store";
                let message = format!("argument {number} {}; {advice}\n", secret::NOT_SHOWN);
                clap::Error::raw(ErrorKind::InvalidValue, message).exit();
            }
        }
        Self::try_parse().unwrap_or_else(|error| {
            // This is nearly always a file's name after --column or the like.
            let is_about_ids = error.context().any(|(_, value)| value.to_string() == "[ID]...");
            if error.kind() == ErrorKind::ArgumentConflict && is_about_ids {
                let message =
                    "with these flags, give the file as standard input, with <, and no arguments\n";
                clap::Error::raw(error.kind(), message).exit();
            }
            error.exit()
        })
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Make IDs, one a line
    ///
    /// With no --store, a node is leased from a file store in your state folder. Parallel runs then
    /// never collide, but that covers one machine (and one user) only. Across machines, share a
    /// --store or give each its own --node.
    ///
    /// The generator's flags can also be variables, such as RIMEID_MAX_SKEW for --max-skew.
    New(New),
    /// Show the time, node and seq of IDs
    ///
    /// An ID may also be a link or a mention of Twitter, X, Discord or Mastodon. With no IDs, reads
    /// standard input: one ID a line, a --column of a table, a --field of JSON, or any text with
    /// --find. A bad line is reported and skipped, and the exit status is then 1.
    Inspect(Inspect),
    /// Look for repeats in an export, and show its nodes, its rate and how it would shard
    ///
    /// It takes the same input as `inspect`. The exit status is 1 if an ID repeats or cannot be read.
    Audit(Audit),
    /// Give the first and the last ID of a time span, for a SQL BETWEEN
    Range(Range),
    /// Describe a layout, or list the presets
    Layout(Describe),
    /// List who holds which node, and until when
    Nodes(Nodes),
    /// Show what a store holds, check how it is set up, reserve a node in it, or repair it
    ///
    /// With no subcommand, lists the namespaces with their holders, and the counters. That and
    /// `check` create nothing, and look at your state folder by default. The others need a --store.
    Store(Admin),
    /// Print the SQL that installs rimeid.next_id() in PostgreSQL, for a column's default
    ///
    /// With a --store, a node is reserved there, in the namespace's own layout, and the file installs in one
    /// database only. With --own-node, it installs anywhere, and each database takes a node that its own
    /// generators have never used. With only a --node, you keep that node from everything else.
    Sql(Sql),
    /// Give old rows IDs that carry their times
    ///
    /// Reads a time on each line of standard input, and prints an ID for each. With a --column, it reads a CSV
    /// file, and adds a column of IDs. It stops at the first bad line. A node is reserved under the name, and no
    /// ID repeats, however often it is run.
    Backfill(Backfill),
    /// Take increasing numbers from a counter in a store, one a line
    Segment(Segment),
    /// Serve IDs and segment values over HTTP
    ///
    /// GET /v1/ids?count=N gives IDs, /v1/segments/KEY values of a counter, / a status page and
    /// /openapi.json the rest. Give all instances one --store.
    ///
    /// The generator's flags can also be variables, such as RIMEID_MAX_SKEW for --max-skew.
    #[cfg(feature = "serve")]
    Serve(Box<serve::Args>),
    /// Turn IDs or segment values into texts that show neither their time nor their count
    ///
    /// The key is 32 hex digits in RIMEID_OPAQUE_KEY; make one with `openssl rand -hex 16`.
    Hide(Opaque),
    /// The reverse of `hide`. A wrong key gives wrong numbers, and no error
    Reveal(Opaque),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// Whether a flag says which store to use, so that `RIMEID_STORE` does not count.
    pub fn names_its_store(&self) -> bool {
        match self {
            Self::New(args) => args.generator.has_store(),
            #[cfg(feature = "serve")]
            Self::Serve(args) => args.generator.has_store(),
            Self::Nodes(Nodes { store, .. })
            | Self::Store(Admin { store, .. })
            | Self::Sql(Sql { store, .. })
            | Self::Backfill(Backfill { store, .. })
            | Self::Segment(Segment { store, .. }) => store.has_store(),
            _ => false,
        }
    }
}

#[derive(Args)]
pub struct New {
    /// How many
    #[arg(short = 'n', long, default_value_t = 1)]
    pub count: u64,
    /// Set a tag field
    #[arg(long, value_name = "NAME=VALUE", value_delimiter = ',', value_parser = named_value)]
    pub tag: Vec<(String, u64)>,
    #[command(flatten)]
    pub text: TextArgs,
    #[command(flatten)]
    pub generator: GeneratorArgs,
}

#[derive(Args)]
pub struct Inspect {
    #[command(flatten)]
    pub input: InputArgs,
    /// Show each ID under every preset, for when its layout is not known
    #[arg(long, requires = "ids", conflicts_with_all = ["layout", "epoch", "csv"])]
    pub all_layouts: bool,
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
pub struct Audit {
    #[command(flatten)]
    pub input: InputArgs,
    /// Write one JSON object
    #[arg(long)]
    pub json: bool,
    /// Test `id % N` for this N, in place of the usual ones
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20))]
    pub shards: Option<u32>,
    /// Refuse more IDs than this. Each takes 8 bytes of memory
    #[arg(long, value_name = "COUNT", default_value_t = 500_000_000)]
    pub max_ids: u64,
}

#[derive(Args)]
pub struct Range {
    /// 2024-05, 2024-05-01, 2024-05-01T12:00, the same with Z or an offset, Unix ms, or "now"
    pub from: String,
    /// The same, and included: a date counts as its whole day or month [default: FROM]
    pub to: Option<String>,
    #[command(flatten)]
    pub layout: LayoutArgs,
    #[command(flatten)]
    pub text: TextArgs,
    /// Leave TO out, and give the first ID after the span in place of the last one, as the bounds of a partition
    #[arg(long)]
    pub half_open: bool,
    /// Write a JSON object with "first" and "last", or with --half-open "first" and "end"
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Describe {
    /// A preset's name or a layout's text
    pub layout: Option<String>,
    /// Use this epoch instead: Unix ms, or a date in UTC
    #[arg(long, requires = "layout")]
    pub epoch: Option<String>,
}

#[derive(Args)]
pub struct Nodes {
    #[command(flatten)]
    pub store: StoreArgs,
    /// The namespace [default: "default", or the layout's own if no store is given]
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
    /// Show or repair this namespace [default: show all; repair "default"]
    #[arg(long, global = true)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub zone: ZoneArgs,
    /// Write JSON
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Subcommand)]
pub enum AdminCommand {
    /// Test what uniqueness needs from the store, and say what to change. Exits with 1 on a danger
    Check {
        /// Also test the function in this database, if that is not the store's own
        #[arg(long, value_name = "URL")]
        database: Vec<String>,
    },
    /// Take a node out of leasing for good, and print it. The same name gives the same node
    ///
    /// The layout and the range of nodes are the namespace's own, unless you give them.
    Reserve {
        /// Up to 40 letters, digits, _, . and -
        name: String,
        #[command(flatten)]
        node: ReserveArgs,
    },
    /// Raise a segment's counter. It is never lowered
    RaiseCounter {
        /// The counter's name
        key: String,
        /// The least value that it may give next
        next: u64,
    },
    /// Let segments go on after a restore from a dump
    #[command(group = clap::ArgGroup::new("loss").required(true))]
    ResumeCounters {
        /// Only this counter, with --nothing-lost. For its next value, use raise-counter
        #[arg(conflicts_with = "next")]
        key: Option<String>,
        /// Raise every counter to this first. It must be above any value that any key has given out
        #[arg(long, value_name = "VALUE", group = "loss")]
        next: Option<u64>,
        /// Confirm that no key has been used since the dump was made
        #[arg(long, group = "loss")]
        nothing_lost: bool,
    },
    /// Limit a namespace's spare nodes, and make the rest ordinary nodes again
    ///
    /// New generators use spares in the 100 s after a fail-over. There are never more than an eighth of the range.
    SetSpares {
        /// The most that it may have
        most: u64,
        #[command(flatten)]
        layout: LayoutArgs,
    },
    /// Change which nodes a namespace can lease. Refused if a node outside them is in use
    SetNodes {
        #[arg(value_name = "FIRST-LAST", value_parser = rimeid::Config::parse_nodes)]
        nodes: RangeInclusive<u64>,
        #[command(flatten)]
        layout: LayoutArgs,
    },
    /// Free a node that a wrong clock leased far into the future
    ///
    /// IDs that were made with that clock can be made again when their time comes.
    FreeNode {
        node: u64,
        /// Confirm that the process which held the node has stopped
        #[arg(long)]
        holder_stopped: bool,
        #[command(flatten)]
        layout: LayoutArgs,
    },
    /// Cut a quiet period that a long horizon or a wrong clock has lengthened, in every namespace
    ResetFence {
        /// Confirm that no generator with more than the default horizon, skew or borrowing is running
        #[arg(long)]
        holders_stopped: bool,
    },
}

#[derive(Args)]
#[command(mut_arg("store", |arg| arg.help("The store that your generators use [env: RIMEID_STORE]")))]
pub struct Backfill {
    /// The name to reserve a node under: up to 40 letters, digits, _, . and -
    pub name: String,
    /// Read the times from this column of a CSV or TSV file, and add the column id, or new_id if it has an id
    #[arg(long, value_name = "NAME", conflicts_with = "column_number")]
    pub column: Option<String>,
    /// The same for a file with no header; the first column is 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    pub column_number: Option<u16>,
    /// The zone of times that have none: an offset such as +08:00, a name such as Asia/Shanghai, UTC or "local"
    #[arg(long, allow_hyphen_values = true, value_parser = crate::time::zone)]
    pub tz: Option<jiff::tz::TimeZone>,
    /// The input's encoding, such as gbk or shift_jis, if the output is to be UTF-8
    #[arg(long, value_name = "LABEL", value_parser = shared::encoding)]
    pub encoding: Option<&'static encoding_rs::Encoding>,
    /// Your generators' namespace [default: "default"]
    #[arg(long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub node: ReserveArgs,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args)]
pub struct Sql {
    /// The database that the file is for [default: the store's own]
    #[arg(long, value_name = "URL")]
    pub database: Option<String>,
    /// Print a file with no node, for a migration that runs in every environment
    #[arg(long, conflicts_with_all = ["database", "name", "namespace"])]
    pub own_node: bool,
    /// The name to reserve the node under. The same name gives the same node [default: postgres]
    #[arg(long)]
    pub name: Option<String>,
    /// Your generators' namespace [default: "default"]
    #[arg(long)]
    pub namespace: Option<String>,
    #[command(flatten)]
    pub node: ReserveArgs,
    #[command(flatten)]
    pub store: StoreArgs,
}

#[derive(Args)]
pub struct Segment {
    /// The counter's name; on SQL stores, a biz_tag in the segment table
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
pub struct Opaque {
    /// What to convert [default: standard input, one a line]
    pub values: Vec<String>,
    /// The hidden text starts with this and an underscore. Without it, `reveal` skips any prefix
    #[arg(long)]
    pub prefix: Option<String>,
    /// How the hidden text is written
    #[arg(long, value_enum, default_value_t = Format::Base32)]
    pub format: Format,
}

pub fn named_value(text: &str) -> Result<(String, u64), String> {
    let parsed = text
        .split_once('=')
        .and_then(|(name, value)| Some((name.trim().to_owned(), value.trim().parse().ok()?)));
    parsed.ok_or_else(|| format!("{text:?} is not NAME=NUMBER"))
}
