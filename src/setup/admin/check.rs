//! Testing what the promise of uniqueness needs from a store.

use std::{collections::BTreeMap, time::SystemTime};

use super::{common::both_clocks_ms, contents::Namespace};
use crate::{
    node::{
        lease::{skew, terms::MAX_SKEW},
        ledger::{HOW_TO_RESET, LONG_QUIET, Ledger, Now, Standing},
    },
    segment::restore::{HOW_TO_RESUME, Restores},
    store::{
        Backend, Finding, Store,
        records::{CeilingRecord, Era, Lease, Losses},
    },
    value::{
        error::{Error, ErrorKind},
        layout::Layout,
        time::{millis, unix_ms},
    },
};

impl Store {
    /// Tests the store's durability settings, replication, clock, privileges, tables and
    /// namespaces. It changes nothing.
    ///
    /// # Errors
    ///
    /// If the store cannot be reached, or does not answer in time.
    ///
    /// ```
    /// use rimeid::{Generator, Layout, Store, store::Severity};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let store = Store::open(&format!("file:{}", folder.path().display()))?;
    /// let _ids = Generator::builder(Layout::DEFAULT).store(&store).build()?;
    ///
    /// let findings = store.check()?;
    /// assert!(findings.iter().any(|it| it.topic == "namespaces" && it.severity == Severity::Ok));
    /// # Ok::<(), rimeid::Error>(())
    /// ```
    pub fn check(&self) -> Result<Vec<Finding>, Error> {
        let (mut findings, now_ms) = self.with_timeout(6, |store| {
            let incarnation = store.incarnation();
            let mut findings = store.check_server(matches!(incarnation, Ok(Some(_))))?;
            // This comes first, since a server that is no primary fails other tests for that reason.
            findings
                .splice(..0, incarnation.err().map(|error| Finding::danger("replication", error)));
            findings.extend(check_clock(store)?);
            Ok((findings, both_clocks_ms(store)?[1]))
        })?;
        // What was damaged before may have been repaired since.
        self.take_damage();
        let namespaces = self.namespaces().and_then(|namespaces| {
            // Reading the records that belong to no namespace shows any of them that are damaged.
            let read_the_rest = |store: &Store| {
                store.unless_damaged(store.read(&Losses::at()))?;
                Ledger::read(store, "default", Layout::DEFAULT.shape, false).map(drop)
            };
            self.with_timeout(6, read_the_rest).map(|()| namespaces)
        });
        let damage = self.take_damage();
        findings.extend(damage.iter().map(|message| Finding::danger("namespaces", message)));
        match namespaces {
            Ok(namespaces) => findings.extend(check_namespaces(&namespaces, now_ms)),
            Err(error) if error.kind() == ErrorKind::BadRecord => {
                findings.push(Finding::danger("namespaces", error))
            }
            Err(error) => {
                findings.push(Finding::warning("namespaces", format_args!("not checked: {error}")))
            }
        }
        if self.with_timeout(4, awaits_word_on_counters).is_ok_and(|it| it) {
            let message = format_args!(
                "the tables have been restored or created anew, so segments refuse; {HOW_TO_RESUME}"
            );
            let has_counters = self.counters().is_ok_and(|all| !all.is_empty());
            let finding = if has_counters { Finding::danger } else { Finding::warning };
            findings.push(finding("tables", message));
        }
        if self.counters().is_ok() && self.with_timeout(2, note_damaged_ceilings).is_ok() {
            findings.extend(self.take_damage().iter().map(|it| Finding::danger("tables", it)));
        }
        findings.extend(self.check_function(self).unwrap_or_else(|error| {
            vec![Finding::warning("function", format_args!("not checked: {error}"))]
        }));
        findings.extend(self.warnings().iter().map(|message| Finding::warning("setup", message)));
        Ok(findings)
    }
}

fn awaits_word_on_counters(store: &Store) -> Result<bool, Error> {
    let Some(now) = store.incarnation()? else { return Ok(false) };
    Ok(Era::has_unseen_restore(store, &now)? || Restores::read_to_repair(store)?.is_pending())
}

fn note_damaged_ceilings(store: &Store) -> Result<(), Error> {
    for (key, record) in store.list(&CeilingRecord::namespace(store.segment_table()))? {
        store.unless_damaged(CeilingRecord::at(store.segment_table(), &key).open(&record))?;
    }
    Ok(())
}

fn check_clock(store: &Store) -> Result<Option<Finding>, Error> {
    let before_ms = unix_ms(SystemTime::now());
    let Some(store_ms) = store.peek_now()?.map(unix_ms) else { return Ok(None) };
    let after_ms = unix_ms(SystemTime::now());
    let within = |allowed_ms| skew::check(before_ms, store_ms, after_ms, allowed_ms);
    Ok(Some(match (within(millis(MAX_SKEW)), within(1000)) {
        (Err(error), _) => Finding::danger("clock", format_args!("{error}; run NTP on both")),
        (_, Err(error)) => Finding::warning("clock", format_args!("{error}; run NTP on both")),
        _ => Finding::ok("clock", "this host's clock is within a second of the store's"),
    }))
}

fn check_namespaces(namespaces: &[Namespace], now_ms: u64) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (at, one) in namespaces.iter().enumerate() {
        for other in &namespaces[at + 1..] {
            findings.extend(shared_node(one, other, now_ms).map(|node| {
                let message = format_args!(
                    "node {node} of {:?} is held in {:?} too, and they make the same IDs; upgrade and \
                     restart both holders, which then take nodes of their own",
                    one.name, other.name
                );
                Finding::danger("namespaces", message)
            }));
        }
        let name = &one.name;
        let is_blocked =
            |it: &&Lease| Standing::of(it, &one.layout.shape, Now::of_host(now_ms)).is_blocked();
        for lease in one.leases.iter().filter(is_blocked) {
            let message = format_args!(
                "node {} of {name:?} was leased by a clock that was far ahead, and is blocked; see `rimeid store free-node --namespace {name:?}`",
                lease.node
            );
            findings.push(Finding::warning("namespaces", message));
        }
        if one.unseen_fail_over || one.quiet_until_unix_ms >= Some(now_ms) {
            let message = format_args!(
                "the store has failed over or may have lost its data, so new generators in {name:?} take a spare node if one is safe, or else wait out a quiet period"
            );
            findings.push(Finding::warning("namespaces", message));
        }
        let left_ms = one.quiet_until_unix_ms.unwrap_or(0).saturating_sub(now_ms);
        let longest_ms = one.reach.map_or(0, millis).max(left_ms);
        if longest_ms > millis(LONG_QUIET) {
            let message = format_args!(
                "a quiet period in {name:?} lasts for over {} s, because {HOW_TO_RESET}",
                longest_ms / 1000
            );
            findings.push(Finding::warning("namespaces", message));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::ok("namespaces", "no node is held in two of them, or blocked"));
    }
    findings
}

/// A node that `one` holds now, on which a holder in `other` can make the same IDs.
fn shared_node(one: &Namespace, other: &Namespace, now_ms: u64) -> Option<u64> {
    let mask = one.layout.shape.bits_that_separate(&other.layout.shape)?;
    let held = |it: &Namespace| -> BTreeMap<u64, u64> {
        let is_live = |it: &&Lease| it.is_held_at(now_ms) && !it.is_isolated;
        let live = it.leases.iter().filter(is_live);
        live.map(|lease| (it.layout.shape.node_bits(lease.node) & mask, lease.node)).collect()
    };
    let theirs = held(other);
    held(one).into_iter().find(|(bits, _)| theirs.contains_key(bits)).map(|(_, node)| node)
}
