//! A generator's and a store's options as text, from the environment or a file.
#![cfg(feature = "std")]

mod env;
mod list;
mod value;

use std::{collections::BTreeMap, fmt, ops::RangeInclusive, time::Duration};

use self::{
    list::{Effect, find},
    value::{Given, plain_name},
};
use crate::{
    generator::Generator,
    setup::Builder,
    store::{Store, StoreOptions},
    value::{error::Error, layout::Layout, text::duration},
};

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
/// | `segment_table` | `t_leaf_alloc` | [`StoreOptions::segment_table`] |
/// | `isolated` | `true` | [`Builder::isolated`] |
/// | `rollback` | `extend:10s`, `wait:5ms` or `reject` | [`Rollback`](crate::Rollback) |
/// | `borrow` | `20ms` | [`Builder::borrow`] |
/// | `spread`, `per_thread`, `ticker` | `true` | [`Builder::spread`] and the others |
/// | `spread_over` | `64` | [`Builder::spread_over`] |
/// | `system_clock` | `true` | [`SystemClock`](crate::SystemClock) |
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
pub struct Config(BTreeMap<&'static str, (Given, Effect)>);

impl Config {
    /// Changes one setting. Its name may be spelt `max_skew`, `--max-skew` or `RIMEID_MAX_SKEW`.
    ///
    /// # Errors
    ///
    /// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) for an unknown name or a bad value. The
    /// layout, the node and the store's URL are checked when they are used.
    pub fn set(&mut self, name: &str, value: &str) -> Result<&mut Self, Error> {
        let given = Given { spelling: name.to_owned(), value: value.to_owned() };
        let (name, effect) = find(&given)?;
        effect.check(&given)?;
        self.0.insert(name, (given, effect));
        Ok(self)
    }

    /// These settings, with the `later` ones taking their place. An epoch belongs to its layout, so it
    /// is dropped if the later settings name another.
    ///
    /// ```
    /// use rimeid::{Config, Layout};
    ///
    /// let (mut file, mut flags) = (Config::default(), Config::default());
    /// file.set("epoch", "2024-01-01")?.set("node", "7")?;
    /// flags.set("layout", "twitter")?;
    /// let config = file.merge(flags);
    /// assert_eq!((config.layout()?, config.node()?), (Layout::TWITTER, Some(7)));
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    #[must_use]
    pub fn merge(mut self, later: Self) -> Self {
        if later.get("layout").is_some_and(|it| it != self.get("layout").unwrap_or("default")) {
            self.0.remove("epoch");
        }
        self.0.extend(later.0);
        self
    }

    /// A setting's value as it was given, if it was.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.given(&plain_name(name)).map(|given| given.value.as_str())
    }

    /// The layout, which is [`Layout::DEFAULT`] unless one is set.
    ///
    /// # Errors
    ///
    /// If its text, or the epoch, is bad.
    pub fn layout(&self) -> Result<Layout, Error> {
        let given = self.given("layout");
        let epoch = self.given("epoch");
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

    /// The node's number, if one is set.
    ///
    /// # Errors
    ///
    /// If it is bad, or the layout is.
    pub fn node(&self) -> Result<Option<u64>, Error> {
        let layout = self.layout()?;
        self.given("node").map(|node| node.node(&layout)).transpose()
    }

    /// Opens the store, for segments or to look into it.
    ///
    /// # Errors
    ///
    /// If none is set, and as for [`StoreOptions::open`].
    pub fn store(&self) -> Result<Store, Error> {
        let missing = || Error::config("no store is set; give its URL as RIMEID_STORE or `store`");
        let url = self.given("store").ok_or_else(missing)?;
        let apply = |options, (given, effect): &(Given, Effect)| match effect {
            Effect::Store(apply) => apply(options, given),
            _ => Ok(options),
        };
        let options = self.0.values().try_fold(StoreOptions::new(), apply)?;
        url.explain(options.open(url.url()?))
    }

    /// A builder with these settings, to which code can add an event handler, a clock or a pool.
    ///
    /// # Errors
    ///
    /// If the layout, the node or the store's URL is bad, or a store's option is set without a URL.
    pub fn builder(&self) -> Result<Builder, Error> {
        self.refuse_without_store(|effect| matches!(effect, Effect::Store(_)))?;
        let mut builder = Generator::builder(self.layout()?);
        if let Some(node) = self.node()? {
            builder = builder.node(node);
        }
        if self.given("store").is_some() {
            builder = builder.store(self.store()?);
        }
        self.0.values().try_fold(builder, |builder, (given, effect)| match effect {
            Effect::Generator(apply) | Effect::Lease(apply) => apply(builder, given),
            _ => Ok(builder),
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
        self.refuse_without_store(|effect| matches!(effect, Effect::Lease(_)))?;
        self.builder()?.build()
    }

    /// Reads a duration as the settings do, for a program's own options.
    ///
    /// # Errors
    ///
    /// Unless it is one or more numbers, each with its unit, such as `500ms` or `1m30s`.
    pub fn parse_duration(text: &str) -> Result<Duration, Error> {
        Ok(duration::parse(text)?)
    }

    /// Reads a range of nodes as the setting `nodes` does.
    ///
    /// # Errors
    ///
    /// Unless it is two numbers, as in `512-1023`.
    pub fn parse_nodes(text: &str) -> Result<RangeInclusive<u64>, Error> {
        Given { spelling: "nodes".to_owned(), value: text.to_owned() }.range()
    }

    fn given(&self, name: &str) -> Option<&Given> {
        self.0.get(name).map(|(given, _)| given)
    }

    fn refuse_without_store(&self, needs_one: fn(&Effect) -> bool) -> Result<(), Error> {
        match self.0.values().find(|(_, effect)| needs_one(effect)) {
            Some((given, _)) if !self.0.contains_key("store") => {
                given.explain(Err("it needs a store, and no store is set"))
            }
            _ => Ok(()),
        }
    }

    /// Checks that there is a setting with this name.
    #[cfg(feature = "serde")]
    pub(crate) fn check_name(name: &str) -> Result<(), Error> {
        find(&Given { spelling: name.to_owned(), value: String::new() }).map(drop)
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Config");
        for (name, (setting, _)) in &self.0 {
            fields.field(name, if setting.may_hold_password() { &.. } else { &setting.value });
        }
        fields.finish()
    }
}
