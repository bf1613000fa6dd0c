//! `try_next_id` neither allocates nor calls the kernel, whatever the clock does.
//!
//! A seccomp filter turns each system call of the calling thread into a signal, which is counted.
#![cfg(target_os = "linux")]
#![allow(unsafe_code)]

use std::{
    hint::spin_loop,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering::SeqCst},
    },
    thread,
};

use crate::{
    allocation::allocated,
    one_host::process::Fast,
    support::{stores::Site, *},
};
use rimeid::{Builder, ErrorKind, Generator};

/// How many calls woke another thread, and how many did anything else.
static WAKE_UPS: AtomicU64 = AtomicU64::new(0);
static OTHER_CALLS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Costs {
    bytes: usize,
    wake_ups: u64,
    other_calls: u64,
}

extern "C" fn count(_: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid pointer. It has put the filter's data in this field.
    let is_wake_up = unsafe { (*info).si_errno } == 1;
    if is_wake_up { &WAKE_UPS } else { &OTHER_CALLS }.fetch_add(1, SeqCst);
}

/// From now on this thread can only read the clock, return from the handler and end. Reading the
/// clock is a system call on some virtual machines.
fn trap_system_calls() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};

    let op = |code: u32, k: u32, jt, jf| sock_filter { code: code.try_into().unwrap(), jt, jf, k };
    let load = |offset| op(BPF_LD | BPF_W | BPF_ABS, offset, 0, 0);
    let skip_unless =
        |value: i64, skip| op(BPF_JMP | BPF_JEQ | BPF_K, value.try_into().unwrap(), 0, skip);
    let end = |action| op(BPF_RET | BPF_K, action, 0, 0);
    let mut filter = vec![load(0)];
    for allowed in [libc::SYS_clock_gettime, libc::SYS_rt_sigreturn, libc::SYS_exit] {
        filter.extend([skip_unless(allowed, 1), end(libc::SECCOMP_RET_ALLOW)]);
    }
    // The call's second argument is at offset 24.
    let wake = i64::from(libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG);
    filter.extend([skip_unless(libc::SYS_futex, 3), load(24), skip_unless(wake, 1)]);
    filter.extend([end(libc::SECCOMP_RET_TRAP | 1), end(libc::SECCOMP_RET_TRAP)]);
    let filter = filter.leak();
    let program =
        libc::sock_fprog { len: filter.len().try_into().unwrap(), filter: filter.as_mut_ptr() };
    // SAFETY: the handler touches only atomics, and the pointers are valid during the calls.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = count as extern "C" fn(_, _, _) as libc::sighandler_t;
        action.sa_flags = libc::SA_SIGINFO;
        assert_eq!(libc::sigaction(libc::SIGSYS, &action, std::ptr::null_mut()), 0);
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program), 0);
    }
}

/// Runs `work` on a new thread, and gives what it cost there.
fn measure<T: Copy + Send + Sync + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> (T, Costs) {
    let result = Arc::new(OnceLock::new());
    let theirs = result.clone();
    thread::spawn(move || {
        trap_system_calls();
        let mut outcome = None;
        let bytes = allocated(|| outcome = Some(work()));
        let [wake_ups, other_calls] = [&WAKE_UPS, &OTHER_CALLS].map(|count| count.swap(0, SeqCst));
        theirs.get_or_init(|| (outcome, Costs { bytes, wake_ups, other_calls }));
        // SAFETY: nothing is left to do on this thread, and the usual way out makes other calls.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    });
    let (outcome, costs) = eventually("the thread", || result.get().copied());
    (outcome.unwrap(), costs)
}

/// Takes many ticks' worth of IDs, and spins while a tick is full. Any other refusal ends it.
fn fill_ticks(ids: &'static Generator) -> (Option<ErrorKind>, Costs) {
    let full_ticks = ids.status().full_ticks;
    let measured = measure(move || {
        for _ in 0..1000 {
            loop {
                match ids.try_next_id().map_err(|error| error.kind()) {
                    Ok(_) => break,
                    Err(ErrorKind::TickFull) => spin_loop(),
                    Err(kind) => return Some(kind),
                }
            }
        }
        None
    });
    assert!(measured.0.is_some() || ids.status().full_ticks > full_ticks);
    measured
}

#[test]
fn the_meter_sees_allocations_wake_ups_and_other_calls() {
    if is_alone() {
        let parked = thread::spawn(thread::park);
        let wakes = || {
            let parked = parked.thread().clone();
            measure(move || parked.unpark()).1.wake_ups
        };
        thread::sleep(ms(500));
        assert_eq!(wakes(), 1);
        let (_, costs) =
            measure(|| std::hint::black_box(Box::new(std::process::id())).count_ones());
        assert!(costs.bytes > 0 && costs.other_calls > 0, "{costs:?}");
    }
}

#[test]
fn a_call_stays_on_the_cpu_at_full_ticks_and_at_steps_of_the_clock() {
    if !is_alone() {
        return;
    }
    #[cfg(feature = "tracing")]
    let log = log::to_memory();
    let site = Site::file();
    let leased = |builder: Builder| builder.store(&site.url).horizon(ms(60_000));
    let kinds: [&dyn Fn(Builder) -> Builder; 3] = [&|it| it, &Builder::per_thread, &leased];
    for kind in kinds {
        let layout = OwnEpoch::new("time:41,node:1,seq:4");
        let build = |builder| &*Box::leak(Box::new(kind(builder).build().unwrap()));
        let ids = build(Generator::builder(*layout).node(0));
        assert_eq!(fill_ticks(ids), (None, Costs::default()), "the default clock");
        ids.close().unwrap();

        let clock = Fast::default();
        let ids = build(Generator::builder(*layout).node(1).clock(clock.clone()));
        for fast_ms in [0, 90, 0, 500, 492, -3000] {
            clock.0.store(fast_ms, SeqCst);
            assert_eq!(
                fill_ticks(ids),
                (None, Costs::default()),
                "a clock that is {fast_ms} ms fast"
            );
        }
        assert!(ids.status().rollbacks > 0);
        #[cfg(feature = "tracing")]
        eventually("the log", || (log.swap(0, SeqCst) > 0).then_some(()));

        // Beyond the grant, a refusal may wake the thread that extends it. That may come first.
        clock.0.store(3_600_000, SeqCst);
        let (refusal, costs) = fill_ticks(ids);
        assert!(matches!(refusal, None | Some(ErrorKind::LeaseExpired)), "{refusal:?}");
        assert_eq!((costs.bytes, costs.other_calls), (0, 0));
        assert!(costs.wake_ups <= refusal.is_some().into());
        ids.close().unwrap();
    }
}

/// A subscriber that allocates and calls the kernel, as real ones do.
#[cfg(feature = "tracing")]
mod log {
    use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

    use tracing::{Event, Level, Metadata, Subscriber, span};

    static WARNINGS: AtomicU64 = AtomicU64::new(0);

    struct Log;

    impl Subscriber for Log {
        fn enabled(&self, metadata: &Metadata<'_>) -> bool {
            *metadata.level() == Level::WARN
        }

        fn event(&self, event: &Event<'_>) {
            std::hint::black_box(format!("{} {event:?}", std::process::id()));
            WARNINGS.fetch_add(1, SeqCst);
        }

        fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
            span::Id::from_u64(1)
        }

        fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
        fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
        fn enter(&self, _: &span::Id) {}
        fn exit(&self, _: &span::Id) {}
    }

    /// Gives the count of warnings.
    pub(super) fn to_memory() -> &'static AtomicU64 {
        tracing::subscriber::set_global_default(Log).unwrap();
        &WARNINGS
    }
}
