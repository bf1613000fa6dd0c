use core::fmt;

use super::{Field, Layout, Role, Tags};
use crate::value::{
    error::{Invalid, ValueError},
    id::Id,
};

/// The end of Windows's `SystemTime`, in the year 30828. Elsewhere any `u64` of milliseconds fits.
const WINDOWS_END_MS: u64 = 910_692_730_085_477;

/// An ID taken apart by [`Layout::decode`].
///
/// ```
/// use rimeid::{Id, Layout};
///
/// let parts = Layout::DISCORD.decode(Id::new(175928847299117063))?;
/// assert_eq!((parts.unix_ms(), parts.node(), parts.seq()), (1_462_015_105_796, 32, 7));
/// assert_eq!(parts.field("worker"), Some(1));
/// assert!(parts.fields().eq([("worker", 1), ("process", 0)]));
/// # Ok::<(), rimeid::ValueError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Parts {
    layout: Layout,
    id: u64,
}

impl Layout {
    /// Takes apart an [`Id`], an ID of your own type or a `u64`. See [`Parts`] for an example.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) if the ID has bits set above the layout's, or,
    /// on Windows, a time after the year 30828.
    #[inline]
    pub fn decode(&self, id: impl Into<Id>) -> Result<Parts, ValueError> {
        let parts = Parts { layout: *self, id: id.into().get() };
        if parts.id > self.shape.mask() {
            return Err(ValueError::new(Invalid::StrayBits { id: parts.id, bits: self.bits() }));
        }
        if cfg!(windows) && parts.unix_ms() >= WINDOWS_END_MS {
            let unix_ms = parts.unix_ms();
            return Err(ValueError::new(Invalid::PastEnd { unix_ms, end_ms: WINDOWS_END_MS }));
        }
        Ok(parts)
    }
}

impl Parts {
    /// When the ID's tick started.
    #[inline]
    pub const fn unix_ms(&self) -> u64 {
        self.layout.shape.start_ms(self.layout.shape.tick(self.id))
    }

    /// [`unix_ms`](Self::unix_ms) as a `SystemTime`.
    #[cfg(feature = "std")]
    pub fn system_time(&self) -> std::time::SystemTime {
        std::time::UNIX_EPOCH + core::time::Duration::from_millis(self.unix_ms())
    }

    /// [`unix_ms`](Self::unix_ms) as a timestamp of `jiff`.
    ///
    /// # Errors
    ///
    /// [`OutOfRange`](crate::ErrorKind::OutOfRange) after the year 9999.
    #[cfg(feature = "jiff")]
    pub fn timestamp(&self) -> Result<jiff::Timestamp, ValueError> {
        let unix_ms = self.unix_ms();
        let end_ms = jiff::Timestamp::MAX.as_millisecond().unsigned_abs();
        let time =
            i64::try_from(unix_ms).ok().and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
        time.ok_or(ValueError::new(Invalid::PastEnd { unix_ms, end_ms }))
    }

    /// The count within the tick.
    #[inline]
    pub const fn seq(&self) -> u64 {
        self.layout.shape.seq(self.id)
    }

    /// The node number: the node's fields joined, high to low.
    #[inline]
    pub const fn node(&self) -> u64 {
        self.layout.shape.node(self.id)
    }

    /// The value of the field with this name, if the layout has one. `"time"` is in ticks.
    pub fn field(&self, name: &str) -> Option<u64> {
        self.layout.field(name).map(|field| field.read(self.id))
    }

    /// The name and value of each node field and tag, from high bit to low.
    pub fn fields(&self) -> impl Iterator<Item = (&str, u64)> {
        let named = |field: &&Field| matches!(field.role, Role::Node | Role::Tag);
        self.layout.fields().iter().filter(named).map(|field| (field.name(), field.read(self.id)))
    }

    /// All of the ID's tags, to give to another ID.
    pub const fn tags(&self) -> Tags {
        let mask = self.layout.shape.tag_mask;
        Tags { bits: self.id & mask, mask }
    }
}

impl fmt::Debug for Parts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = f.debug_struct("Parts");
        parts.field("unix_ms", &self.unix_ms());
        for (name, value) in self.fields() {
            parts.field(name, &value);
        }
        parts.field("seq", &self.seq()).finish()
    }
}
