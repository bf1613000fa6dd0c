//! Testing that the function in a PostgreSQL database has its node to itself.

use super::{common::both_clocks_ms, contents::Namespace};
use crate::{
    store::{Finding, Store, database::OWN_NODE},
    value::{error::Error, layout::Layout},
};

const TOPIC: &str = "function";
/// In a longer range of another layout, some node is taken to meet the function's.
const MAX_TESTED: usize = 1 << 16;

impl Store {
    /// Tests whether this store's generators can repeat the IDs of `rimeid.next_id()` in another database, and
    /// whether that refuses because it is a copy. [`check`](Self::check) does so for the store's own database.
    ///
    /// # Errors
    ///
    /// If either cannot be reached, or does not answer in time.
    ///
    /// ```no_run
    /// use rimeid::Store;
    ///
    /// let store = Store::open("zk://zk.internal/ids")?;
    /// let findings = store.check_database(&Store::open("postgres://db.internal/shop")?)?;
    /// assert!(findings.iter().all(|it| it.severity == rimeid::store::Severity::Ok));
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn check_database(&self, database: &Store) -> Result<Vec<Finding>, Error> {
        let found = self.check_function(database)?;
        let missing = || vec![Finding::warning(TOPIC, "that database has no rimeid.next_id()")];
        Ok(if found.is_empty() { missing() } else { found })
    }

    /// There are no findings if the database has no function.
    pub(super) fn check_function(&self, database: &Store) -> Result<Vec<Finding>, Error> {
        let Some(found) = database.with_timeout(4, Store::as_database)? else {
            return Ok(Vec::new());
        };
        let Some((layout, node)) = found.function else { return Ok(Vec::new()) };
        let own = self.with_timeout(4, Store::as_database)?;
        let is_own = own.is_some_and(|own| own.identity == found.identity);
        let [now_ms, _] = self.with_timeout(2, both_clocks_ms)?;
        let namespaces = self.namespaces()?;

        let mut findings = Vec::from_iter(match found.is_copy {
            Some(false) => None,
            Some(true) => Some(Finding::danger(
                TOPIC,
                "the database is a copy that is not adopted, so rimeid.next_id() refuses; run SELECT \
                 rimeid.adopt() if its IDs never meet the original's, or install another node",
            )),
            None => Some(Finding::warning(
                TOPIC,
                format_args!(
                    "whether the database is a copy is not checked; grant SELECT on rimeid.home_{node}"
                ),
            )),
        });
        let is_reserved = |it: &Namespace| {
            it.layout == layout
                && it.leases.iter().any(|it| it.node == node && it.reservation().is_some())
        };
        for namespace in namespaces.iter().filter(|_| !namespaces.iter().any(is_reserved)) {
            let Namespace { name, nodes, leases, .. } = namespace;
            let meets = |theirs| can_meet(&layout, node, &namespace.layout, theirs);
            let can_lease = match namespace.layout == layout {
                true => nodes.contains(&node),
                false => nodes
                    .clone()
                    .enumerate()
                    .any(|(at, it)| meets(if at < MAX_TESTED { Some(it) } else { None })),
            };
            let cure = "install a file from `rimeid sql --store URL --database URL`";
            findings.extend(if leases.iter().any(|it| it.is_held_at(now_ms) && meets(Some(it.node))) {
                let message = format_args!("{name:?} has a node in use that makes the IDs of the function's node {node}; {cure}");
                Some(Finding::danger(TOPIC, message))
            } else if can_lease && !is_own {
                Some(Finding::danger(TOPIC, format_args!("{name:?} can lease the function's node {node}; {cure}")))
            } else {
                (can_lease && found.printed_for != OWN_NODE).then(|| {
                    let message = format_args!(
                        "the function's node {node} is not reserved, so isolated generators of {name:?} can lease \
                         it; run `rimeid store reserve postgres --node {node}`"
                    );
                    Finding::warning(TOPIC, message)
                })
            });
        }
        if findings.is_empty() {
            findings.push(Finding::ok(
                TOPIC,
                format_args!(
                    "no generator of this store can take node {node} from rimeid.next_id()"
                ),
            ));
        }
        Ok(findings)
    }
}

/// Whether the function can make the same IDs as that node of another layout. `None` stands for any node.
fn can_meet(ours: &Layout, node: u64, theirs: &Layout, their_node: Option<u64>) -> bool {
    let Some(mask) = ours.shape.bits_that_separate(&theirs.shape) else { return false };
    their_node
        .is_none_or(|it| (ours.shape.node_bits(node) ^ theirs.shape.node_bits(it)) & mask == 0)
}
