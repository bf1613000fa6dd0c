//! How a try at changing a store has ended.

/// The outcome of work that rests on a compare-and-set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "another writer may have come first"]
pub(crate) enum Tried<T = ()> {
    Done(T),
    /// Another writer, or a fail-over, came first. Read again, and try again.
    Again,
}

impl<T> Tried<T> {
    pub(crate) fn is_again(&self) -> bool {
        matches!(self, Self::Again)
    }

    pub(crate) fn map<U>(self, change: impl FnOnce(T) -> U) -> Tried<U> {
        match self {
            Self::Done(value) => Tried::Done(change(value)),
            Self::Again => Tried::Again,
        }
    }
}
