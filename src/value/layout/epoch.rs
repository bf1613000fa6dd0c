//! The checks that an epoch is not a number that was meant as something else.

use super::Layout;
use crate::value::{
    date::looks_like_seconds,
    error::{Invalid, ValueError},
};

impl Layout {
    /// Refuses to make IDs on an epoch that was meant as seconds.
    pub(crate) const fn check_epoch(&self) -> Result<(), ValueError> {
        if looks_like_seconds(self.shape.epoch_ms) && !self.has_dated_epoch {
            return Err(ValueError::new(Invalid::EpochInSeconds { epoch: self.shape.epoch_ms }));
        }
        Ok(())
    }

    /// [`with_epoch`](Self::with_epoch) for the text that follows `epoch=`.
    #[cfg(feature = "std")]
    pub(crate) fn with_epoch_text(self, text: &str) -> Result<Self, ValueError> {
        let refuse = |expected| Err(ValueError::new(Invalid::Option { expected }));
        let (unix_ms, has_dated_epoch) =
            match (text.trim().parse(), super::parse::epoch(text.trim().as_bytes())) {
                (Ok(1970..=2100 | 19_700_101..=21_001_231), _) => {
                    return refuse(
                        "a date such as 2024-01-01, since this could be a date or Unix ms",
                    );
                }
                (_, Some(epoch)) => epoch,
                _ => {
                    return refuse(
                        "a whole number of Unix milliseconds, or a date such as 2024-01-01",
                    );
                }
            };
        Ok(Self { has_dated_epoch, ..self.with_epoch(unix_ms)? })
    }
}
