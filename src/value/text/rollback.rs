use core::{fmt, str::FromStr};

use super::duration;
use crate::value::{
    error::{Invalid, ValueError},
    rollback::Rollback,
};

/// Writes `extend:10s`, `wait:5ms` or `reject`.
impl fmt::Display for Rollback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Extend(max) => write!(f, "extend:{max:?}"),
            Self::Wait(max) => write!(f, "wait:{max:?}"),
            Self::Reject => f.write_str("reject"),
        }
    }
}

/// Reads `extend:DURATION`, `wait:DURATION` or `reject`.
///
/// ```
/// use rimeid::Rollback;
/// use std::time::Duration;
///
/// assert_eq!("wait:5ms".parse(), Ok(Rollback::Wait(Duration::from_millis(5))));
/// assert_eq!(Rollback::default().to_string(), "extend:10s");
/// ```
impl FromStr for Rollback {
    type Err = ValueError;

    fn from_str(text: &str) -> Result<Self, ValueError> {
        match text.split_once(':') {
            Some(("extend", max)) => duration::parse(max).map(Self::Extend),
            Some(("wait", max)) => duration::parse(max).map(Self::Wait),
            None if text == "reject" => Ok(Self::Reject),
            _ => {
                let expected = "a rollback policy, such as extend:10s, wait:5ms or reject";
                Err(ValueError::new(Invalid::Option { expected }))
            }
        }
    }
}
