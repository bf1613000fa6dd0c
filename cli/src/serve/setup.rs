//! From the flags, the variables and Leaf's file to a running [`Service`].

use std::sync::Arc;

use jiff::tz::TimeZone;
use rimeid::{Config, Store, SystemClock, store::Backend};

use super::{
    auth::Token, ids::Ids, metrics::Metrics, properties::Properties, segments::Segments,
    service::Service,
};
use crate::{args::serve::Args, output::Result, store};

/// Settings that have been checked. Nothing has been written to a store yet.
pub struct Setup {
    config: Config,
    is_layout_given: bool,
    store: Option<Store>,
    /// Which modes are on. Without Leaf's file, both are.
    modes: Properties,
    has_leaf_routes: bool,
    create_keys: bool,
    zone: TimeZone,
    token: Option<Token>,
}

impl Setup {
    pub fn new(args: &Args) -> Result<Self> {
        let mut config = args.generator.config()?;
        let is_layout_given = crate::input::is_layout_given(&config);
        let token = Token::read(args)?;
        let has_leaf_routes = args.leaf || args.leaf_properties.is_some();
        let modes = args.leaf_properties.as_deref().map(Properties::read).transpose()?;
        if let Some(properties) = &modes {
            use_leaf_database(&mut config, properties, args)?;
        }
        let modes = modes.unwrap_or_default();
        if has_leaf_routes {
            keep_apart_from_leaf(&mut config, &modes, args)?;
        }

        let layout = config.layout()?;
        if !args.generator.no_store
            && store::default_to_state_folder(&mut config, Some(&layout))?
            && !args.listen.ip().to_canonical().is_loopback()
        {
            return Err(format!(
                "{} is beyond loopback, and no store is given, so an instance on another machine \
                 could make the same IDs; give them all one --store or RIMEID_STORE, which can be \
                 file:/PATH if there will only ever be this machine",
                args.listen
            )
            .into());
        }
        let store = (!args.generator.no_store).then(|| config.store()).transpose()?;
        let usual_zone = if has_leaf_routes { TimeZone::system } else { || TimeZone::UTC };
        let (zone, create_keys) = (args.tz.clone().unwrap_or_else(usual_zone), args.create_keys);
        Ok(Self {
            config,
            is_layout_given,
            store,
            modes,
            has_leaf_routes,
            create_keys,
            zone,
            token,
        })
    }

    /// Waits for a node, or, without a generator, for an answer from the store.
    pub async fn start(self) -> Result<Service> {
        let Self { config, store, modes, create_keys, .. } = self;
        let metrics = Arc::new(Metrics::default());
        let mut ids = None;
        if modes.snowflake {
            // The builder opens the store again, so stuck keys cannot take the lease's connections.
            // Beside a request the system's clock costs nothing, and it needs no calibration.
            let builder = config.builder()?.clock(SystemClock).on_event(metrics.on_event());
            ids = Some(Ids::new(builder.build_async().await?));
        }
        let segments = store.filter(|store| modes.segment && !store.loses_writes());
        let segments = segments.map(|store| Segments::new(store, create_keys, metrics.clone()));
        match (&ids, &segments) {
            (None, Some(segments)) => segments.keys.refresh().await?,
            (None, None) => {
                return Err(
                    "Snowflake IDs are switched off, and there is no store for segments".into()
                );
            }
            _ => {}
        }
        Ok(Service {
            layout: config.layout()?,
            is_layout_given: self.is_layout_given,
            zone: self.zone,
            ids,
            segments,
            has_leaf_routes: self.has_leaf_routes,
            token: self.token,
            metrics,
        })
    }
}

fn use_leaf_database(config: &mut Config, properties: &Properties, args: &Args) -> Result {
    let has_store = config.get("store").is_some();
    match &properties.store_url {
        // Two copies of `leaf_alloc` would give the same values, so neither may win in silence.
        Some(_) if has_store || args.generator.no_store => Err(
            "Leaf's file has a leaf.jdbc.url, and --store, --no-store or RIMEID_STORE is given too; remove one".into(),
        ),
        Some(url) => Ok(config.set("store", url).map(drop)?),
        None if has_store || args.generator.no_store => Ok(()),
        None => Err("Leaf's file has no leaf.jdbc.url, so give a --store, such as zk://HOST:2181/rimeid".into()),
    }
}

fn keep_apart_from_leaf(config: &mut Config, modes: &Properties, args: &Args) -> Result {
    if modes.snowflake && config.get("nodes").or(config.get("node")).is_none() {
        return Err("Leaf numbers its workers from 0 upwards, and one of them may still run; give \
                    --nodes above the highest, such as 512-1023, or 0-1023 if no Leaf worker ever will"
            .into());
    }
    if config.get("layout").is_none() {
        config.set("layout", "twitter")?;
    }
    // In the state folder, the layout's own namespace is `rimeid new`'s, which has all the nodes.
    if !args.generator.no_store && config.get("store").or(config.get("namespace")).is_none() {
        config.set("namespace", "leaf")?;
    }
    Ok(())
}
