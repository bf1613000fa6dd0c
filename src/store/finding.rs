use std::fmt;

/// One result of [`Store::check`](super::Store::check), which has an example.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// How bad it is.
    pub severity: Severity,
    /// What was tested: `durability`, `replication`, `clock`, `privileges`, `tables`, `namespaces`
    /// or `setup`.
    pub topic: &'static str,
    /// What was found and, unless it is fine, what to change.
    pub message: String,
}

/// How bad a [`Finding`] is. They sort from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Nothing needs to change.
    Ok,
    /// It may be meant, or could not be tested. A person should decide.
    Warning,
    /// IDs or segment values can repeat, or cannot be made at all.
    Danger,
}

impl Finding {
    /// A finding of [`Severity::Ok`], for a back end's [`check_server`](super::Backend::check_server).
    pub fn ok(topic: &'static str, message: impl fmt::Display) -> Self {
        Self { severity: Severity::Ok, topic, message: message.to_string() }
    }

    /// A finding of [`Severity::Warning`].
    pub fn warning(topic: &'static str, message: impl fmt::Display) -> Self {
        Self { severity: Severity::Warning, ..Self::ok(topic, message) }
    }

    /// A finding of [`Severity::Danger`].
    pub fn danger(topic: &'static str, message: impl fmt::Display) -> Self {
        Self { severity: Severity::Danger, ..Self::ok(topic, message) }
    }
}

/// `ok`, `warning` or `danger`.
impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "ok",
            Self::Warning => "warning",
            Self::Danger => "danger",
        })
    }
}
