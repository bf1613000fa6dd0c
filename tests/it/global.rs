//! The global generator. A test that installs one runs in a process of its own.
#![allow(unsafe_code)]

use std::{env, process::Command, sync::atomic::Ordering::SeqCst};

use crate::support::{
    stores::{Site, switched},
    *,
};
use rimeid::{ErrorKind, Generator, Id, Layout, Store, global};

rimeid::define_id!(OrderId, prefix = "ord");
rimeid::define_id!(PlainId);
rimeid::define_id!(TweetId, layout = Layout::TWITTER);

/// Runs `work` in a new process, with a store, and gives that store once the process has ended. In
/// that process it gives `None`.
fn in_own_process(work: impl FnOnce(&str)) -> Option<(Site, Store)> {
    if let Ok(url) = env::var("RIMEID_TEST_STORE") {
        work(&url);
        return None;
    }
    let site = Site::file();
    let test = test_name();
    let mut child = Command::new(env::current_exe().unwrap());
    child.args(["--exact", &test]).env("RIMEID_ISOLATED", "true");
    let ran = child.env("RIMEID_TEST_STORE", &site.url).output().unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stdout));
    let store = site.open();
    Some((site, store))
}

fn install_leased(url: &str) {
    global::install(Generator::builder(Layout::DEFAULT).store(url).build().unwrap()).unwrap();
}

fn released(store: &Store) -> Vec<bool> {
    store.leases("default").unwrap().iter().map(|lease| lease.released).collect()
}

#[test]
fn it_is_installed_once_serves_every_thread_and_is_released_when_main_returns() {
    let ended = in_own_process(|url| {
        let error = OrderId::generate().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidConfig);
        assert!(error.to_string().contains("call rimeid::global::install"), "{error}");

        let build = || Generator::builder(Layout::DEFAULT).store(url).build().unwrap();
        let outcomes = on_threads(3, |_| global::install(build()));
        let errors: Vec<_> = outcomes.into_iter().filter_map(|outcome| outcome.err()).collect();
        assert_eq!(errors.len(), 2);
        assert_eq!(errors[0].to_string(), "a global generator is installed already");

        let three = |_| {
            [
                Id::from(OrderId::generate().unwrap()),
                PlainId::generate().unwrap().into(),
                Id::generate().unwrap(),
            ]
        };
        assert_distinct(on_threads(4, three).concat());
        assert!(released(&Store::open(url).unwrap()).contains(&false));
    });
    if let Some((_site, store)) = ended {
        assert!(released(&store).contains(&true) && !released(&store).contains(&false));
    }
}

#[test]
fn it_is_released_at_a_call_of_exit_while_other_threads_use_it() {
    let ended = in_own_process(|url| {
        install_leased(url);
        std::thread::spawn(|| while Id::generate().is_ok() {});
        std::process::exit(0);
    });
    if let Some((_site, store)) = ended {
        assert_eq!(released(&store), [true]);
    }
}

#[test]
fn a_hung_store_does_not_keep_the_process_from_exiting() {
    let ended = in_own_process(|url| {
        let mut site = Site::file();
        site.url = url.to_owned();
        let (store, switches) = switched(&site, ms(1000));
        let build = || Generator::builder(Layout::DEFAULT).store(&store).build().ok();
        global::install(eventually("a claim in time", build)).unwrap();
        switches.hung.store(true, SeqCst);
    });
    if let Some((_site, store)) = ended {
        assert!(released(&store).contains(&false));
    }
}

#[cfg(unix)]
#[test]
fn a_forked_child_releases_its_own_lease_and_never_its_parent_s() {
    fn in_child_that_exits(work: impl FnOnce() -> bool) {
        let mut status = 0;
        // SAFETY: the child runs `work` and exits, without returning into the test harness.
        unsafe {
            match libc::fork() {
                0 => libc::exit((!work()).into()),
                child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
            }
        }
        assert_eq!(status, 0, "the child failed");
    }

    in_own_process(|url| {
        install_leased(url);
        let store = Store::open(url).unwrap();
        let node = global::get().unwrap().status().node;
        in_child_that_exits(|| Id::generate().unwrap_err().kind() == ErrorKind::Forked);
        in_child_that_exits(|| {
            let builder = Generator::builder(Layout::DEFAULT).isolated();
            let install = |node| global::install(builder.clone().node(node).build().unwrap());
            install(node).is_err() && install(node ^ 1).is_ok()
        });
        assert_eq!(released(&store), [false]);
        in_child_that_exits(|| {
            install_leased(url);
            Id::generate().is_ok()
        });
        assert!(matches!(released(&store)[..], [false, true] | [true, false]));
        assert!(store.leases("default").unwrap().iter().any(|it| it.node == node && !it.released));
        assert!(Id::generate().is_ok());
    });
}

#[test]
fn an_override_is_repeatable_and_stays_on_its_thread() {
    let first = Layout::DEFAULT.compose(T0, 1, 0).unwrap().get();
    let repeatable = || global::override_on_thread(manual(Layout::DEFAULT, |builder| builder).0);
    in_own_process(|url| {
        install_leased(url);
        for ids in on_threads(8, |number| {
            let _ids = (number % 2 == 0).then(repeatable);
            (number, (0..1000).map(|_| OrderId::generate().unwrap().get()).collect::<Vec<_>>())
        }) {
            assert_eq!(ids.1.into_iter().eq(first..first + 1000), ids.0 % 2 == 0);
        }
    });

    // Guards may be dropped in any order.
    let outer = repeatable();
    assert_eq!(global::get().unwrap().next_id(), Ok(Id::new(first)));
    let inner = repeatable();
    drop(outer);
    assert_eq!(Id::generate(), Ok(Id::new(first)));
    drop(inner);
    assert_ne!(Id::generate(), Ok(Id::new(first + 1)));
}

#[test]
fn a_type_with_a_layout_takes_ids_of_that_layout_only() {
    let _other = global::override_on_thread(manual(Layout::DEFAULT, |ids| ids).0);
    assert!(TweetId::generate().unwrap_err().to_string().contains("has another layout"));
    let _its_own = global::override_on_thread(manual(Layout::TWITTER, |ids| ids).0);
    assert_eq!(TweetId::generate().unwrap().unix_ms(), Ok(T0));
}

#[cfg(feature = "tokio")]
#[test]
fn async_code_builds_from_a_config_and_waits_for_the_global_generator() {
    in_own_process(|url| {
        let mut config = rimeid::Config::default();
        config.set("store", url).unwrap().set("layout", "js").unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        runtime.block_on(async {
            global::install(config.build_async().await.unwrap()).unwrap();
            let mut ids = vec![Id::generate_async().await.unwrap()];
            for _ in 0..1000 {
                ids.push(OrderId::generate_async().await.unwrap().into());
            }
            assert_increasing(&ids);
            assert_eq!(
                TweetId::generate_async().await.unwrap_err().kind(),
                ErrorKind::InvalidConfig
            );
        });
    });
}
