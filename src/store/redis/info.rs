//! What `INFO` says about a server: whether it may be used, and its incarnation.

use std::time::Duration;

use redis::InfoDict;

use crate::{
    store::{
        Finding, Incarnation,
        io::{CONNECTION_LIFE, problem},
    },
    value::error::Error,
};

pub(super) const UNFENCED: &str =
    "the fence is off, so IDs can repeat whenever this Redis server restarts or fails over";

/// After any of these commands a server may hold other data than it has acknowledged. The last two
/// reset the counts that would show the others, in version 7 and before it.
const DISTURBING: [&str; 8] = [
    "replicaof",
    "slaveof",
    "failover",
    "flushall",
    "flushdb",
    "swapdb",
    "config|resetstat",
    "config",
];

pub(super) struct Info(pub(super) InfoDict);

impl Info {
    fn field(&self, name: &str) -> Result<String, Error> {
        self.0.get(name).ok_or_else(|| {
            Error::config(format_args!(
                "the server's INFO has no {name}, so it cannot be shown to be safe"
            ))
        })
    }

    /// Refuses a Sentinel, and a member of a cluster.
    pub(super) fn check_mode(&self) -> Result<(), Error> {
        // Valkey has renamed this field.
        match self.field("server_mode").or_else(|_| self.field("redis_mode"))?.as_str() {
            "sentinel" => Err(Error::config(
                "this is a Sentinel, which is not supported; give an address that follows the primary",
            )),
            "cluster" => {
                Err(Error::config("Redis Cluster is not supported; use a server of its own"))
            }
            _ => Ok(()),
        }
    }

    /// A replica may yet be promoted, or the address may move, so this is a failure that can pass.
    pub(super) fn check_role(&self) -> Result<(), Error> {
        match self.field("role")?.as_str() {
            "master" => Ok(()),
            _ => Err(problem(
                "this is a replica, whose writes would be lost; connect to the primary",
            )),
        }
    }

    /// Our keys have no expiry, so the `volatile` policies leave them alone.
    pub(super) fn check_eviction(&self) -> Result<(), Error> {
        match self.field("maxmemory_policy")? {
            policy if policy == "noeviction" || policy.starts_with("volatile-") => Ok(()),
            policy => Err(Error::config(format_args!(
                "maxmemory-policy is {policy}, which can remove a lease that is in use; set it to \
                 noeviction, or to a volatile policy"
            ))),
        }
    }

    /// How often the server has run a command, if it ever has.
    fn calls(&self, command: &str) -> Option<String> {
        let counts: String = self.0.get(&format!("cmdstat_{command}"))?;
        Some(counts.split(',').next()?.strip_prefix("calls=")?.to_owned()).filter(|it| it != "0")
    }

    /// `run_id` changes at a restart. The replication ID changes at a promotion, also of a process
    /// that was the primary before and has since taken another's data.
    pub(super) fn incarnation(&self) -> Result<Incarnation, Error> {
        let process = format!("redis-{}-", self.field("run_id")?);
        // A server does not say when it was promoted or flushed, so that may have been just now. A
        // server that counts no commands, not even our own INFO, may have been too.
        let is_undisturbed = self.calls("info").is_some()
            && self.field("second_repl_offset").as_deref() == Ok("-1")
            && DISTURBING.iter().all(|command| self.calls(command).is_none());
        let uptime: u64 = self.field("uptime_in_seconds")?.parse().unwrap_or(0);
        // The uptime is the difference of two whole seconds, and so can be nearly one too many.
        let age = if is_undisturbed { uptime.saturating_sub(1) } else { 0 };
        let name = format!("{process}{}", self.field("master_replid")?);
        // Otherwise its data is from a snapshot, which can be of any age. Turning the log on after the
        // start counts as rewriting it.
        let number = |name| self.0.get::<u64>(name);
        let counts = ["aof_enabled", "aof_rewrites", "aof_rewrite_scheduled"].map(number);
        let has_recent_data =
            counts == [Some(1), Some(0), Some(0)] || number("total_net_repl_input_bytes") > Some(0);
        Ok(Incarnation {
            may_have_old_data: !has_recent_data,
            signs: format!("{},", self.calls("flushall").unwrap_or_default()),
            // The replication ID also changes when a backlog is made or expires, which loses nothing.
            earlier_names: is_undisturbed.then_some(process),
            overlap: CONNECTION_LIFE,
            ..Incarnation::new(name).maybe_empty(Duration::from_secs(age))
        })
    }

    pub(super) fn findings(&self, is_fenced: bool) -> Vec<Finding> {
        let eviction = match self.check_eviction() {
            Ok(()) => Finding::ok("durability", "the eviction policy leaves rimeid's keys alone"),
            Err(error) => Finding::danger("durability", error),
        };
        let fence = match self.check_role().and(self.check_eviction()) {
            // The caller reports a server that has no incarnation.
            Err(_) => None,
            Ok(()) if is_fenced => Some(Finding::ok(
                "replication",
                "the fence covers restarts and fail-overs, if a namespace's generators all have the \
                 same options; a first claim may wait for a quiet period, and there are no segments",
            )),
            Ok(()) => Some(Finding::danger("replication", UNFENCED)),
        };
        [eviction].into_iter().chain(fence).collect()
    }
}
