//! From the flags, the variables and Leaf's file to a [`Service`].

use std::sync::Arc;

use jiff::tz::TimeZone;
use rimeid::{Config, store::Backend};
use tokio::sync::SetOnce;

use super::{
    auth::Token, metrics::Metrics, properties::Properties, segments::Segments, service::Service,
};
use crate::{args::serve::Args, output::Result, store};

/// A service that has no node yet, and the settings to get one with. This calls no store.
pub fn service(args: &Args, metrics: Arc<Metrics>) -> Result<(Service, Config)> {
    let mut config = args.generator.config()?;
    let is_layout_given = crate::input::is_layout_given(&config);
    let token = Token::read(args)?;
    let has_leaf_routes = args.has_leaf_routes();
    let modes = args.leaf_properties.as_deref().map(Properties::read).transpose()?;
    if let Some(properties) = &modes {
        use_leaf_database(&mut config, properties, args)?;
    }
    // Without Leaf's file, both modes are on.
    let modes = modes.unwrap_or_default();
    if has_leaf_routes {
        keep_apart_from_leaf(&mut config, &modes)?;
    }

    let layout = config.layout()?;
    if !args.generator.no_store {
        let of_layout = store::state_folder_namespace(&layout);
        // The layout's own namespace is `rimeid new`'s, which has all the nodes.
        store::require(&config, Some(if has_leaf_routes { "leaf" } else { &of_layout }))?;
    }
    let store = (!args.generator.no_store).then(|| config.store()).transpose()?;
    let store = store.filter(|store| modes.segment && !store.loses_writes());
    if store.is_none() && !modes.snowflake {
        return Err("Snowflake IDs are switched off, and there is no store for segments".into());
    }
    let usual_zone = if has_leaf_routes { TimeZone::system } else { || TimeZone::UTC };
    let service = Service {
        layout,
        is_layout_given,
        zone: args.tz.clone().unwrap_or_else(usual_zone),
        ids: modes.snowflake.then(SetOnce::new),
        segments: store.map(|store| Segments::new(store, args, metrics.clone())),
        waiting: Default::default(),
        formatting: Default::default(),
        has_leaf_routes,
        token,
        metrics,
    };
    Ok((service, config))
}

fn use_leaf_database(config: &mut Config, properties: &Properties, args: &Args) -> Result {
    let has_store = config.get("store").is_some();
    match &properties.store_url {
        // Two copies of Leaf's table would give the same values, so neither may win in silence.
        Some(_) if has_store || args.generator.no_store => Err(
            "Leaf's file has a database's URL, and --store, --no-store or RIMEID_STORE is given too; remove one".into(),
        ),
        Some(url) => Ok(config.set("store", url).map(drop)?),
        None if has_store || args.generator.no_store => Ok(()),
        None if properties.segment => Err(
            "Leaf's file has no leaf.jdbc.url or leaf.segment.url, so give a --store: the database that has \
             Leaf's table, since in any other the keys would start again. If Leaf serves no segments, set \
             leaf.segment.enable=false"
                .into(),
        ),
        None => Err("Leaf's file names no database, so give a --store, such as zk://HOST:2181/rimeid".into()),
    }
}

fn keep_apart_from_leaf(config: &mut Config, modes: &Properties) -> Result {
    if modes.snowflake && config.get("nodes").or(config.get("node")).is_none() {
        return Err("Leaf numbers its workers from 0 upwards, and one of them may still run; give \
                    --nodes above the highest, such as 512-1023, or 0-1023 if no Leaf worker ever will"
            .into());
    }
    if config.get("layout").is_none() {
        config.set("layout", "twitter")?;
    }
    Ok(())
}
