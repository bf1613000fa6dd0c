//! One generator for the whole program.
//!
//! ```
//! rimeid::define_id!(pub OrderId, prefix = "ord");
//!
//! // An application would use `rimeid::Config::from_env()?.build()?`.
//! rimeid::global::install(rimeid::Generator::new(rimeid::Layout::DEFAULT, 7)?)?;
//!
//! let order = OrderId::generate()?;
//! assert!(order.to_string().starts_with("ord_"));
//! # Ok::<(), rimeid::Error>(())
//! ```
#![cfg(feature = "std")]

use std::{
    cell::RefCell,
    marker::PhantomData,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use crate::{
    generator::Generator,
    sys::{exit::on_exit, fork::PerProcess},
    value::{
        error::{Error, GenerateError, Refusal},
        id::Id,
        layout::Layout,
    },
};

static INSTALLED: PerProcess<Generator> = PerProcess::new();

/// How many [`Override`]s exist. While there are none, no call looks at its thread's. A thread needs
/// to see only its own changes to this count, so it is `Relaxed`.
static OVERRIDES: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    /// This thread's overrides, the newest last, each with the number of its guard.
    static ON_THIS_THREAD: RefCell<Vec<(u64, Generator)>> = const { RefCell::new(Vec::new()) };
}

/// Makes `ids` the program's generator.
///
/// Its lease is released when `main` returns or `exit` is called, which waits for at most the
/// store's time-out. Threads that still ask for IDs then get an error. A process that is ended by
/// a signal or an abort releases nothing, and its lease runs out by itself. On Windows,
/// `exit` may skip the release too.
///
/// A forked child can neither use nor release its parent's generator. It may install its own, with a
/// lease or on another node.
///
/// # Errors
///
/// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if this process has installed one already.
/// That one stays, and `ids` is dropped. The same if `ids` is fixed on the node of a parent's.
pub fn install(ids: Generator) -> Result<(), Error> {
    if ids.is_leased() {
        on_exit(release)?;
    } else if let Some(parent) = INSTALLED.latest().filter(|it| it.engine.source().is_inherited())
        && (parent.layout(), parent.engine.node()) == (ids.layout(), ids.engine.node())
    {
        return Err(Error::config(format_args!(
            "the process that this one was forked from uses node {}; lease a node, or give another",
            ids.engine.node()
        )));
    }
    INSTALLED.set(ids).map_err(|_| Error::config("a global generator is installed already"))
}

extern "C" fn release() {
    // In a forked child, `close` refuses to touch the parent's lease.
    if let Some(ids) = INSTALLED.latest().filter(|ids| ids.is_leased()) {
        let _ = ids.close();
    }
}

/// A handle to the generator that this thread uses, for its status or `fill`.
///
/// # Errors
///
/// [`InvalidConfig`](crate::ErrorKind::InvalidConfig) if none is installed.
pub fn get() -> Result<Generator, GenerateError> {
    let newest = |overrides: &RefCell<Vec<(u64, Generator)>>| {
        overrides.borrow().last().map(|(_, ids)| ids.clone())
    };
    let overriding = ON_THIS_THREAD.try_with(newest).ok().flatten();
    let ids = overriding.or_else(|| INSTALLED.latest().cloned());
    ids.ok_or_else(|| GenerateError::new(Refusal::NotInstalled))
}

impl Id {
    /// The next ID of the [global generator](crate::global).
    ///
    /// # Errors
    ///
    /// Those of [`global::get`](get) and of [`Generator::next_id`].
    #[inline]
    pub fn generate() -> Result<Self, GenerateError> {
        generate(None)
    }

    /// [`generate`](Self::generate), waiting on tokio's timer. It is safe to cancel.
    ///
    /// # Errors
    ///
    /// As for `generate`.
    #[cfg(feature = "tokio")]
    pub async fn generate_async() -> Result<Self, GenerateError> {
        generate_async(None).await
    }
}

/// For `define_id!`: the next ID, unless the type has a layout and the generator has another.
#[doc(hidden)]
#[inline]
pub fn generate(layout: Option<&Layout>) -> Result<Id, GenerateError> {
    match installed() {
        Some(ids) => with_layout(ids, layout)?.next_id(),
        None => generate_slowly(layout),
    }
}

#[cold]
fn generate_slowly(layout: Option<&Layout>) -> Result<Id, GenerateError> {
    with_layout(&get()?, layout)?.next_id()
}

#[doc(hidden)]
#[cfg(feature = "tokio")]
pub async fn generate_async(layout: Option<&Layout>) -> Result<Id, GenerateError> {
    match installed() {
        Some(ids) => with_layout(ids, layout)?.next_id_async().await,
        None => with_layout(&get()?, layout)?.next_id_async().await,
    }
}

/// The installed generator, unless some thread has an override.
#[inline]
fn installed() -> Option<&'static Generator> {
    INSTALLED.latest().filter(|_| OVERRIDES.load(Relaxed) == 0)
}

#[inline]
fn with_layout<'a>(
    ids: &'a Generator,
    layout: Option<&Layout>,
) -> Result<&'a Generator, GenerateError> {
    match layout {
        Some(layout) if layout.shape != *ids.engine.shape() => {
            Err(GenerateError::new(Refusal::OtherLayout))
        }
        _ => Ok(ids),
    }
}

/// For tests: puts `ids` in the global generator's place on this thread, until the guard is dropped.
///
/// Other threads, and so other tests, are not affected. That includes threads that the test starts,
/// and the workers of a multi-threaded runtime. Nothing needs to be installed.
///
/// ```
/// use rimeid::{Generator, Layout, ManualClock, global};
///
/// let clock = ManualClock::new(1_700_000_000_000);
/// let _ids = global::override_on_thread(Generator::builder(Layout::DEFAULT).node(1).clock(clock).build()?);
/// assert_eq!(rimeid::Id::generate()?.get(), 512_389_598_412_804_096);
/// # Ok::<(), rimeid::Error>(())
/// ```
pub fn override_on_thread(ids: Generator) -> Override {
    OVERRIDES.fetch_add(1, Relaxed);
    ON_THIS_THREAD.with_borrow_mut(|overrides| {
        let number = overrides.last().map_or(0, |(newest, _)| newest + 1);
        overrides.push((number, ids));
        Override { number, not_send: PhantomData }
    })
}

/// The guard of [`override_on_thread`].
#[derive(Debug)]
#[must_use = "the override ends when this is dropped"]
pub struct Override {
    number: u64,
    not_send: PhantomData<*const ()>,
}

impl Drop for Override {
    fn drop(&mut self) {
        // The generator is dropped after the borrow has ended, since that may run the user's code.
        let _removed = ON_THIS_THREAD.try_with(|overrides| {
            let mut overrides = overrides.borrow_mut();
            let at = overrides.iter().position(|&(number, _)| number == self.number);
            at.map(|at| overrides.remove(at))
        });
        OVERRIDES.fetch_sub(1, Relaxed);
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __with_generate {
    ($name:ident, $layout:expr) => {
        #[allow(dead_code)]
        impl $name {
            /// The next ID of the global generator.
            ///
            /// # Errors
            ///
            /// As for `rimeid::Id::generate`, and if this type has a layout that the generator lacks.
            #[inline]
            pub fn generate() -> ::core::result::Result<Self, $crate::GenerateError> {
                $crate::global::generate($layout).map(Self)
            }

            $crate::__private::if_tokio! {
                /// `generate`, waiting on tokio's timer.
                ///
                /// # Errors
                ///
                /// As for `generate`.
                pub async fn generate_async() -> ::core::result::Result<Self, $crate::GenerateError> {
                    $crate::global::generate_async($layout).await.map(Self)
                }
            }
        }
    };
}
