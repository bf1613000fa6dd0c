//! Ties a reserved name to one database, so that no second one gets its node by accident.

use crate::{
    node::lease::terms::Terms,
    store::{
        Store,
        database::Database,
        records::{DatabaseRecord, NameRecord},
    },
    value::error::{Error, ErrorKind},
};

const TRIES: u32 = 8;

/// Gives the identity that the name is tied to, which is this database's or that of one whose place it has taken.
///
/// This comes before the reservation. So a name that has a node and no database was reserved in another way,
/// and anything may be using its node.
pub(crate) fn tie(terms: &Terms, name: &str, database: &Store) -> Result<String, Error> {
    let found = database.with_timeout(4, Store::as_database)?;
    let found = found.ok_or_else(|| {
        Error::config("the function is for PostgreSQL, and that database is not one")
    })?;
    let terms = terms.clone();
    let name = name.to_owned();
    terms.store.clone().with_timeout(TRIES, move |store| {
        let at = DatabaseRecord::at(&terms.namespace, &name);
        for _ in 0..TRIES {
            // The name's record is read first, since another caller writes it last.
            let node = store.read(&NameRecord::at(&terms.namespace, &name))?.map(|it| it.value.node);
            if let Some(tied) = store.read(&at)? {
                return check_tied(&name, tied.value.identity, &found);
            }
            let has_it = |node| found.function == Some((terms.layout.canonical(), node)) && found.is_copy != Some(true);
            if let Some(node) = node.filter(|&node| !has_it(node) && terms.pinned != Some(node)) {
                return Err(Error::config(format_args!(
                    "the name {name:?} has node {node} already, and this database does not use that; give it \
                     a --name of its own. If nothing else uses that node, add --node {node}"
                )));
            }
            // The next read shows whose record has won.
            let _ = store.write(&at, None, &DatabaseRecord { identity: found.identity.clone() })?;
        }
        Err(Error::new(ErrorKind::Store, format_args!("the record of the name {name:?} stays locked")))
    })
}

fn check_tied(name: &str, identity: String, found: &Database) -> Result<String, Error> {
    let is_heir = found.printed_for == identity;
    let advice = match found.is_copy {
        _ if found.identity == identity => return Ok(identity),
        Some(false) if is_heir => return Ok(identity),
        _ if is_heir => ". If it has taken that one's place, run SELECT rimeid.adopt() in it first",
        _ => "",
    };
    Err(Error::config(format_args!(
        "the name {name:?} belongs to another database, whose IDs this one would repeat; give it a --name of \
         its own{advice}"
    )))
}
