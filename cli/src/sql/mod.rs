//! `rimeid sql`: decides which node a file is for.

mod script;

use std::io::Write;

use rimeid::{BareGenerator, Config, Store};

use self::script::{Target, check, script};
use crate::{
    args::Sql,
    output::{Out, Result},
    reserve, store,
};

const HOW_TO_CHOOSE: &str = "give the --store that your generators use, for a file that is for one \
    database; or --own-node, for a migration that runs in every environment; or only a --node that \
    nothing else can have";

pub fn run(args: &Sql, out: &mut Out) -> Result {
    let config = args.node.add_to(args.store.config_with(args.namespace.as_ref())?)?;
    let name = args.name.as_deref().unwrap_or("postgres");
    let script = if args.own_node {
        // A store in the environment is the developer's own, and says nothing about the others.
        if args.store.has_store() || config.node()?.is_some() {
            return Err(
                "with --own-node each database chooses, so it takes no --store and no --node"
                    .into(),
            );
        }
        let layout = config.layout()?;
        check(&layout)?;
        let nodes = config.get("nodes").map_or(Ok(0..=layout.max_node()), Config::parse_nodes)?;
        // This refuses a node that does not fit, and an epoch in seconds.
        BareGenerator::new(layout, *nodes.end())?;
        script(&layout, &Target::Own(nodes), name)?
    } else if let Some(url) = config.get("store") {
        let is_postgres = |url: &str| url.starts_with("postgres");
        if !is_postgres(args.database.as_deref().unwrap_or(url)) {
            return Err("a file that is printed with --store is for one database, so give its URL, as in --database \
                 postgres://HOST/NAME. For a migration that runs in every environment, use --own-node".into());
        }
        let (layout, store, builder) = reserve::prepare(config, check)?;
        let other = args.database.as_deref().map(Store::open).transpose()?;
        let (reserved, database) =
            builder.reserve_for_database(name, other.as_ref().unwrap_or(&store))?;
        store::say_warnings(&store);
        script(&layout, &Target::Reserved(reserved, database), name)?
    } else {
        let (Some(node), None, None, None) =
            (config.node()?, &args.database, config.get("namespace"), config.get("nodes"))
        else {
            return Err(HOW_TO_CHOOSE.into());
        };
        let layout = config.layout()?;
        check(&layout)?;
        BareGenerator::new(layout, node)?;
        script(&layout, &Target::Given(node), name)?
    };
    Ok(out.write_all(script.as_bytes())?)
}
