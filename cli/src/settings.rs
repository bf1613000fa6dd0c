//! The library's settings as flags. A flag wins over its `RIMEID_*` variable, and the library reads
//! the values of both.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, error::ErrorKind};
use rimeid::{BareGenerator, Config, Layout};

use crate::output::{Result, say};

/// The groups of settings, as bits. A command reads its own groups alone, so that a bad variable which
/// it does not use cannot stop it.
const LAYOUT: u8 = 1;
const STORE: u8 = 2;
const LEASE: u8 = 4;
const GENERATOR: u8 = 8;
/// Some flags are in this group as well as another. They say which node to reserve.
const RESERVE: u8 = 16;

/// Each flag's group, name, kind of value and help. A switch has no value.
#[rustfmt::skip]
const FLAGS: [(u8, &str, &str, &str); 18] = [
    (GENERATOR | RESERVE, "node", "NODE", "Use this node: a number, or fields such as datacenter=1,worker=2"),
    (LAYOUT, "layout", "LAYOUT", "A preset's name or a layout's text; see `rimeid layout` [env: RIMEID_LAYOUT] [default: default]"),
    (LAYOUT, "epoch", "EPOCH", "Use this epoch instead: Unix ms, or a date in UTC"),
    (STORE, "store", "URL", "file:/PATH, postgres://, mysql://, zk://, k8s:// or redis:// [env: RIMEID_STORE] [default: your state folder, for `new` and for looking only]"),
    (STORE, "store-timeout", "DURATION", "How long one call to the store may take [default: 5s]"),
    (STORE, "no-setup", "", "Fail if the store's tables, folder or path are missing, instead of creating them"),
    (STORE, "no-fence", "", "Do not wait after the store has failed over. Only for replication that loses no write"),
    (STORE, "segment-table", "NAME", "The table of the segments' counters on a SQL store [default: leaf_alloc]"),
    (LEASE, "namespace", "NAME", "Lease in this namespace [default: \"default\", or one for each layout if `new` is given no store]"),
    (LEASE | RESERVE, "nodes", "FIRST-LAST", "The namespace's leasable nodes, if not all"),
    (LEASE, "claim-timeout", "DURATION", "How long to wait for a free node or for the store, such as 10s [default: long enough to outwait a crash or a fail-over]"),
    (LEASE, "horizon", "DURATION", "How far ahead the lease reaches [default: 60s, or 5s on a file]"),
    (LEASE, "max-skew", "DURATION", "How far this host's clock may be from the store's [default: 15s]"),
    (GENERATOR, "isolated", "", "These IDs need not differ from other generators' on this host, or from other namespaces'"),
    (GENERATOR, "rollback", "POLICY", "What to do if the clock goes back: extend:DURATION, wait:DURATION or reject [default: extend:10s]"),
    (GENERATOR, "borrow", "DURATION", "Let a burst run ahead of the clock by up to this"),
    (GENERATOR, "spread", "", "Start each tick at a varying seq, so that `id % n` shards evenly"),
    (GENERATOR, "spread-over", "SHARDS", "The same, with a check that it works for this many shards"),
];

/// The flags of these groups that were given, with their values.
pub struct Flags<const GROUPS: u8>(Vec<(&'static str, String)>);

pub type LayoutArgs = Flags<LAYOUT>;
pub type StoreArgs = Flags<STORE>;
pub type ReserveArgs = Flags<{ LAYOUT | RESERVE }>;

#[derive(Args)]
pub struct GeneratorArgs {
    #[command(flatten)]
    flags: Flags<{ LAYOUT | STORE | LEASE | GENERATOR }>,
    /// Use the --node as a fixed one, with no lease. No other machine may use it
    #[arg(long, conflicts_with_all = names(STORE | LEASE))]
    pub no_store: bool,
}

fn names(groups: u8) -> impl Iterator<Item = &'static str> {
    FLAGS.into_iter().filter(move |(group, ..)| group & groups != 0).map(|(_, name, ..)| name)
}

impl<const GROUPS: u8> Flags<GROUPS> {
    pub fn config(&self) -> Result<Config> {
        self.add_to(Config::default())
    }

    pub fn add_to(&self, config: Config) -> Result<Config> {
        self.read(config, GROUPS)
    }

    pub fn has_store(&self) -> bool {
        self.value("store").is_some()
    }

    fn value(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(flag, _)| *flag == name).map(|(_, value)| value.as_str())
    }

    /// clap's own look-up of variables would show a password in `--help`, so the library does that.
    fn read(&self, config: Config, groups: u8) -> Result<Config> {
        let mut variables = Config::default();
        let mut flags = Config::default();
        for name in names(groups) {
            let value = self.value(name);
            // RIMEID_NODE names a generator's own node, which is not one to give away.
            let is_hidden = value.is_some() || name == "node" && groups & RESERVE != 0;
            // The variable's layout shows whether the variable's epoch still applies.
            if !is_hidden || name == "layout" {
                variables.set_from_env(name)?;
            }
            if let Some(value) = value {
                flags.set(&format!("--{name}"), value)?;
            }
        }
        Ok(config.merge(variables).merge(flags))
    }
}

impl LayoutArgs {
    pub fn new(layout: Option<String>, epoch: Option<String>) -> Self {
        Self(
            names(LAYOUT)
                .zip([layout, epoch])
                .filter_map(|(name, value)| Some((name, value?)))
                .collect(),
        )
    }

    pub fn get(&self) -> Result<Layout> {
        layout(&self.config()?)
    }
}

impl StoreArgs {
    /// The store's settings and the namespace, for a command that looks into one.
    pub fn config_with(&self, namespace: Option<&String>) -> Result<Config> {
        let mut config = self.config()?;
        match namespace {
            Some(name) => config.set("--namespace", name)?,
            None => config.set_from_env("namespace")?,
        };
        Ok(config)
    }
}

impl GeneratorArgs {
    pub fn config(&self) -> Result<Config> {
        let mut config = if self.no_store {
            self.flags.read(Config::default(), LAYOUT | GENERATOR)
        } else {
            self.flags.config()
        }?;
        // These two matter in a hot path only, so they have no flags.
        config.set_from_env("per_thread")?.set_from_env("ticker")?;
        if self.no_store && config.get("node").is_none() {
            let message = "--no-store needs a --node, or RIMEID_NODE\n";
            clap::Error::raw(ErrorKind::MissingRequiredArgument, message).exit();
        }
        Ok(config)
    }

    /// Whether a flag says which store to use, if any.
    pub fn has_store(&self) -> bool {
        self.no_store || self.flags.has_store()
    }
}

/// The layout, for reading IDs. If a generator would refuse its epoch, this warns: the IDs may have
/// been made with that very epoch.
pub fn layout(config: &Config) -> Result<Layout> {
    let layout = config.layout()?;
    if let Err(doubt) = BareGenerator::new(layout, 0) {
        say("warning", doubt);
    }
    Ok(layout)
}

impl<const GROUPS: u8> Args for Flags<GROUPS> {
    fn augment_args(command: Command) -> Command {
        let flags = FLAGS.into_iter().filter(|(group, ..)| group & GROUPS != 0);
        command.args(flags.map(|(group, name, value, help)| {
            // The subcommands of `store` take the store's flags too.
            let flag = Arg::new(name).long(name).help(help).global(group == STORE);
            match value {
                "" => flag.action(ArgAction::Set).num_args(0).default_missing_value("true"),
                _ => flag.value_name(value),
            }
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const GROUPS: u8> FromArgMatches for Flags<GROUPS> {
    fn from_arg_matches(matches: &ArgMatches) -> clap::error::Result<Self> {
        let given = |name| Some((name, matches.get_one::<String>(name)?.clone()));
        Ok(Self(names(GROUPS).filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> clap::error::Result<()> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}
