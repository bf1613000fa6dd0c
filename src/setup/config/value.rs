//! Reading a setting's value, and reporting a bad one.

use std::{fmt, ops::RangeInclusive, time::Duration};

use crate::{
    store::names::holds_password,
    value::{
        error::Error,
        layout::Layout,
        rollback::Rollback,
        text::{duration, switch},
    },
};

pub(super) const VARIABLE_PREFIX: &str = "RIMEID_";

/// One setting as the user gave it.
#[derive(Clone)]
pub(super) struct Given {
    /// Its name as the user spelt it, for messages.
    pub(super) spelling: String,
    pub(super) value: String,
}

/// `claim_timeout` for any of `claim_timeout`, `--claim-timeout` and `RIMEID_CLAIM_TIMEOUT`.
pub(super) fn plain_name(spelling: &str) -> String {
    let name = spelling.strip_prefix(VARIABLE_PREFIX).or(spelling.strip_prefix("--"));
    name.unwrap_or(spelling).to_ascii_lowercase().replace('-', "_")
}

impl Given {
    pub(super) fn number(&self) -> Result<u64, Error> {
        self.explain(self.value.trim().parse().or(Err("expected a whole number")))
    }

    pub(super) fn duration(&self) -> Result<Duration, Error> {
        self.explain(duration::parse(&self.value))
    }

    pub(super) fn rollback(&self) -> Result<Rollback, Error> {
        self.explain(self.value.trim().parse())
    }

    pub(super) fn switch(&self) -> Result<bool, Error> {
        self.explain(switch::parse(&self.value))
    }

    pub(super) fn range(&self) -> Result<RangeInclusive<u64>, Error> {
        let range = self
            .value
            .split_once('-')
            .and_then(|(first, last)| Some(first.trim().parse().ok()?..=last.trim().parse().ok()?));
        self.explain(range.ok_or("expected two numbers, as in 512-1023"))
    }

    pub(super) fn url(&self) -> Result<&str, Error> {
        self.explain(match &*self.value {
            "" => Err(
                "it is empty, as when a secret is missing; give it the store's URL, or unset it",
            ),
            // A line end would become part of the folder's name, and so choose another store.
            url if url.starts_with("file:") && url.ends_with(['\r', '\n']) => {
                Err("the path has a line end")
            }
            url => Ok(url),
        })
    }

    /// A number, or fields such as `datacenter=1,worker=2`.
    pub(super) fn node(&self, layout: &Layout) -> Result<u64, Error> {
        if !self.value.contains('=') {
            let node = self.value.trim().parse().map_err(|_| {
                format!("node {:?} is not a number from 0 to {}", self.value, layout.max_node())
            });
            let node = self.explain(node)?;
            return self.explain(layout.node_bits(node).map(|_| node));
        }
        let fields = self.value.split(',').map(|field| {
            let pair = field.split_once('=');
            pair.and_then(|(name, value)| Some((name.trim(), value.trim().parse().ok()?)))
                .ok_or_else(|| format!("{field:?} is not NAME=NUMBER"))
        });
        self.explain(layout.node(&self.explain(fields.collect::<Result<Vec<_>, _>>())?))
    }

    /// Puts the setting's name and value in front of the cause of a failure.
    pub(super) fn explain<T>(&self, outcome: Result<T, impl fmt::Display>) -> Result<T, Error> {
        let Self { spelling, value } = self;
        outcome.map_err(|cause| {
            Error::config(if plain_name(spelling) == "store" {
                // A store's own messages never repeat its URL.
                format!("bad setting {spelling}: {cause}")
            } else if self.may_hold_password() {
                format!("bad setting {spelling}: its value, not shown here, looks like a URL")
            } else {
                format!("bad setting {spelling}={value:?}: {cause}")
            })
        })
    }

    pub(super) fn may_hold_password(&self) -> bool {
        plain_name(&self.spelling) == "store"
            || self.value.contains(['@', '/'])
            || holds_password(&self.value)
    }

    /// The value of a setting that we do not know could be any secret. So it is shown only if the
    /// name is a slip for one that holds none.
    pub(super) fn unknown(&self, known: &[&str]) -> Error {
        let Self { spelling, value } = self;
        let name = plain_name(&self.spelling);
        let as_spelt = |meant: &str| match spelling.starts_with(VARIABLE_PREFIX) {
            true => format!("{VARIABLE_PREFIX}{}", meant.to_uppercase()),
            false => meant.to_owned(),
        };
        // A slip in a file can make a URL part of a name.
        let spelling = spelling.split(['=', ':', '@', '/']).next().unwrap_or("").escape_debug();
        let nearest = known.iter().map(|known| (edit_distance(&name, known), *known)).min();
        Error::config(match nearest {
            Some((..=2, meant)) if meant == "store" || self.may_hold_password() => {
                format!("unknown setting {spelling}; did you mean {}?", as_spelt(meant))
            }
            Some((..=2, meant)) => {
                format!("unknown setting {spelling}={value:?}; did you mean {}?", as_spelt(meant))
            }
            _ => format!("unknown setting {spelling}; the settings are {}", known.join(", ")),
        })
    }
}

/// How many bytes must be added, removed or changed to turn one name into the other.
pub(super) fn edit_distance(from: &str, to: &str) -> usize {
    let mut row: Vec<_> = (0..=to.len()).collect();
    for from_byte in from.bytes() {
        let mut diagonal = row[0];
        row[0] += 1;
        for (at, to_byte) in to.bytes().enumerate() {
            let changed = diagonal + usize::from(from_byte != to_byte);
            diagonal = row[at + 1];
            row[at + 1] = changed.min(diagonal + 1).min(row[at] + 1);
        }
    }
    row[to.len()]
}
