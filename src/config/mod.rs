//! A generator's and a store's options as text, from the environment or a file.
#![cfg(feature = "std")]

mod env;
mod settings;

use std::{collections::BTreeMap, fmt};

pub(crate) use self::env::isolated_by_env;
use self::settings::{Setting, plain_name};
use crate::{
    clock::SystemClock,
    error::Error,
    generator::{Builder, Generator},
    layout::Layout,
    store::{Store, StoreOptions},
};

/// The settings that need a store, even if code gives the builder that store.
const OF_A_LEASE: [&str; 5] = ["namespace", "nodes", "horizon", "claim_timeout", "max_skew"];
/// The settings that apply to the store at the URL in `store`, and to no other.
const OF_THE_URL: [&str; 3] = ["store_timeout", "no_setup", "no_fence"];

/// Every option of a generator and its store, read from the environment or, with the feature
/// `serde`, from a configuration file.
///
/// | Setting | Example | See |
/// |---|---|---|
/// | `layout` | `twitter` | [`Layout`] |
/// | `epoch` | `1704067200000` or `2024-01-01` | [`Layout::with_epoch`] |
/// | `node` | `7`, or `datacenter=1,worker=2` | [`Builder::node`] |
/// | `store` | `postgres://db.internal/shop` | [`Store`] |
/// | `namespace` | `orders` | [`Builder::namespace`] |
/// | `nodes` | `512-1023` | [`Builder::nodes`] |
/// | `horizon`, `claim_timeout`, `max_skew` | `90s` | [`Builder::horizon`] and the next two |
/// | `store_timeout` | `2s` | [`StoreOptions::timeout`] |
/// | `no_setup`, `no_fence` | `true` | [`StoreOptions::set_up`], [`StoreOptions::fence`] |
/// | `isolated` | `true` | [`Builder::isolated`] |
/// | `rollback` | `extend:10s`, `wait:5ms` or `reject` | [`Rollback`](crate::Rollback) |
/// | `borrow` | `20ms` | [`Builder::borrow`] |
/// | `spread`, `per_thread`, `ticker` | `true` | [`Builder::spread`] and the others |
/// | `spread_over` | `64` | [`Builder::spread_over`] |
/// | `system_clock` | `true` | [`SystemClock`] |
///
/// The variable for `max_skew` is `RIMEID_MAX_SKEW`. Errors and `Debug` never show the store's URL.
///
/// ```
/// let mut config = rimeid::Config::default();
/// config.set("layout", "twitter")?.set("node", "datacenter=1,worker=2")?;
/// assert_eq!(config.build()?.status().node, 34);
///
/// let error = config.set("horizon", "60").unwrap_err();
/// assert!(error.to_string().starts_with(r#"bad setting horizon="60": expected a duration"#));
/// # Ok::<(), rimeid::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Config(BTreeMap<&'static str, Setting>);

impl Config {
    /// Changes one setting. Its name may be spelt `max_skew`, `--max-skew` or `RIMEID_MAX_SKEW`.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for an unknown name or a bad value. The
    /// layout, the node and the store's URL are checked when they are used.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self, Error> {
        let setting = Setting { spelling: name.to_owned(), value: value.to_owned() };
        self.0.insert(setting.check()?, setting);
        Ok(self)
    }

    /// A setting's value as it was given, if it was.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(plain_name(name).as_str()).map(|setting| setting.value.as_str())
    }

    /// The layout, which is [`Layout::DEFAULT`] unless one is set.
    ///
    /// # Errors
    ///
    /// If its text, or the epoch, is bad.
    pub fn layout(&self) -> Result<Layout, Error> {
        let (given, epoch) = (self.0.get("layout"), self.0.get("epoch"));
        let layout = match given {
            None => Layout::DEFAULT,
            // A layout's text needs an epoch. This one is replaced below.
            Some(given) if epoch.is_some() && !given.value.contains("epoch") => {
                given.explain(Layout::parse(&format!("{},epoch=0", given.value)))?
            }
            Some(given) => given.explain(Layout::parse(&given.value))?,
        };
        epoch.map_or(Ok(layout), |epoch| epoch.explain(layout.with_epoch_text(&epoch.value)))
    }

    /// Opens the store, for segments or to look into it.
    ///
    /// # Errors
    ///
    /// If none is set, and as for [`StoreOptions::open`].
    pub fn store(&self) -> Result<Store, Error> {
        let missing = || Error::config("no store is set; give its URL as RIMEID_STORE or `store`");
        let url = self.0.get("store").ok_or_else(missing)?;
        let mut options =
            StoreOptions::new().set_up(!self.is_on("no_setup")?).fence(!self.is_on("no_fence")?);
        if let Some(timeout) = self.0.get("store_timeout") {
            options = options.timeout(timeout.duration()?);
        }
        url.explain(options.open(url.url()?))
    }

    /// A builder with these settings, to which code can add an event handler, a clock or a pool.
    ///
    /// # Errors
    ///
    /// If the layout, the node or the store's URL is bad, or a store's option is set without a URL.
    pub fn builder(&self) -> Result<Builder, Error> {
        self.refuse_without_store(&OF_THE_URL)?;
        let layout = self.layout()?;
        self.0.iter().try_fold(Generator::builder(layout), |builder, (&name, given)| {
            Ok(match name {
                "node" => builder.node(given.node(&layout)?),
                "store" => builder.store(self.store()?),
                "namespace" => builder.namespace(&given.value),
                "nodes" => builder.nodes(given.range()?),
                "horizon" => builder.horizon(given.duration()?),
                "claim_timeout" => builder.claim_timeout(given.duration()?),
                "max_skew" => builder.max_skew(given.duration()?),
                "isolated" if given.switch()? => builder.isolated(),
                "rollback" => builder.rollback(given.rollback()?),
                "borrow" => builder.borrow(given.duration()?),
                "spread" if given.switch()? => builder.spread(),
                "spread_over" => builder.spread_over(given.number()?),
                "per_thread" if given.switch()? => builder.per_thread(),
                "ticker" if given.switch()? => builder.ticker(),
                "system_clock" if given.switch()? => builder.clock(SystemClock),
                _ => builder,
            })
        })
    }

    /// Builds the generator. This blocks while a node is leased.
    ///
    /// # Errors
    ///
    /// If neither a node nor a store is set, since a node is never guessed. Otherwise as for
    /// [`builder`](Self::builder) and [`Builder::build`].
    pub fn build(&self) -> Result<Generator, Error> {
        if !self.0.contains_key("store") && !self.0.contains_key("node") {
            return Err(Error::config(
                "a generator needs a node: set RIMEID_STORE or `store` to lease one, or \
                 RIMEID_NODE or `node` to one that no other process uses",
            ));
        }
        self.refuse_without_store(&OF_A_LEASE)?;
        self.builder()?.build()
    }

    fn refuse_without_store(&self, names: &[&str]) -> Result<(), Error> {
        match names.iter().find_map(|name| self.0.get(name)) {
            Some(given) if !self.0.contains_key("store") => {
                given.explain(Err("it needs a store, and no store is set"))
            }
            _ => Ok(()),
        }
    }

    /// Checks that there is a setting with this name.
    #[cfg(feature = "serde")]
    pub(crate) fn check_name(name: &str) -> Result<(), Error> {
        Setting { spelling: name.to_owned(), value: String::new() }.find().map(drop)
    }

    /// Checks the settings that depend on each other.
    pub(crate) fn check(&self) -> Result<(), Error> {
        let layout = self.layout()?;
        self.0.get("node").map_or(Ok(()), |given| given.node(&layout).map(drop))
    }

    fn is_on(&self, name: &str) -> Result<bool, Error> {
        self.0.get(name).map_or(Ok(false), Setting::switch)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Config");
        for (name, setting) in &self.0 {
            fields.field(name, if setting.may_hold_password() { &.. } else { &setting.value });
        }
        fields.finish()
    }
}
