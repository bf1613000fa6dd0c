//! Settings from code and from the environment.

use std::{process::Command, time::Duration};

use crate::support::{stores::Site, *};
use rimeid::{Builder, Config, ErrorKind, Generator, Layout, Rollback, SystemClock};

const URL: &str = "postgres://ids:hunter2@db.internal/shop";

fn config(settings: &[(&str, &str)]) -> Result<Config, rimeid::Error> {
    let mut config = Config::default();
    for (name, value) in settings {
        config.set(name, value)?;
    }
    Ok(config)
}

#[track_caller]
fn refusal(settings: &[(&str, &str)]) -> String {
    let error = config(settings).and_then(|config| config.build()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidConfig, "{error}");
    error.to_string()
}

#[test]
fn each_setting_does_what_the_builder_s_option_does() {
    type Option = fn(Builder) -> Builder;
    let options: [(&str, &str, Option); 15] = [
        ("node", "7", |builder| builder.node(7)),
        ("store", "file:/ids", |builder| builder.store("file:/ids")),
        ("namespace", "orders", |builder| builder.namespace("orders")),
        ("nodes", "512-1023", |builder| builder.nodes(512..=1023)),
        ("horizon", "1m30s", |builder| builder.horizon(ms(90_000))),
        ("--claim-timeout", "1.5 s", |builder| builder.claim_timeout(ms(1500))),
        ("RIMEID_MAX_SKEW", "2 minutes", |builder| builder.max_skew(ms(120_000))),
        ("rollback", "wait:5ms", |builder| builder.rollback(Rollback::Wait(ms(5)))),
        ("borrow", "20ms\r", |builder| builder.borrow(ms(20))),
        ("spread", "TRUE", Builder::spread),
        ("spread_over", "64", Builder::spread),
        ("per_thread", "1", Builder::per_thread),
        ("ticker", "yes", Builder::ticker),
        ("isolated", "true", Builder::isolated),
        ("system_clock", "on", |builder| builder.clock(SystemClock)),
    ];
    let shown = |settings| format!("{:?}", config(&[settings]).unwrap().builder().unwrap());
    let plain = Generator::builder(Layout::DEFAULT);
    for (name, value, option) in options {
        assert_eq!(shown((name, value)), format!("{:?}", option(plain.clone())), "{name}");
        assert_ne!(shown((name, value)), format!("{plain:?}"), "{name}");
    }
    assert_eq!(shown(("ticker", "false")), format!("{plain:?}"));
    assert!(refusal(&[("node", "1"), ("spread_over", "2048")]).contains("2048 shards"));
}

#[test]
fn a_layout_takes_its_epoch_and_names_the_node_s_fields() {
    let settings = [("node", "a=1, b=2"), ("epoch", "1000"), ("layout", "time:41,a:5,b:5,seq:12")];
    let ids = config(&settings).unwrap().builder().unwrap().isolated().build().unwrap();
    assert_eq!((ids.layout().epoch_unix_ms(), ids.status().node), (1000, 34));
    let moved = config(&[("layout", "twitter,epoch=5"), ("epoch", "9")]).unwrap().layout();
    assert_eq!(moved, Ok(Layout::TWITTER.with_epoch(9).unwrap()));
}

#[test]
fn the_store_s_settings_reach_the_store() {
    let site = Site::file();
    let missing = format!("{}/missing", site.url);
    let error = config(&[("store", &missing), ("no_setup", "true")]).unwrap().build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Store);

    let config = config(&[("store", &missing), ("store_timeout", "20s")]).unwrap();
    let ids = config.builder().unwrap().isolated().build().unwrap();
    assert_eq!(config.store().unwrap().leases("default").unwrap()[0].node, ids.status().node);
}

#[test]
fn a_bad_setting_is_named_with_its_value() {
    for (name, value, cause) in [
        ("horizon", "60", "expected a duration with its unit"),
        ("RIMEID_BORROW", "-1s", "expected a duration"),
        ("epoch", "2021", "could be a date or Unix ms"),
        ("nodes", "5", "expected two numbers"),
        ("node", "pod-3", "is not a number from 0 to 1023"),
        ("node", "1024", "does not fit in 10 bits"),
        ("layout", "twiter", "bad layout"),
        ("ticker", "maybe", "expected true or false"),
        ("rollback", "extend", "such as extend:10s"),
        ("namespace", "orders\r", "control character"),
        ("horizon", "5s", "no store is set"),
        ("no_setup", "true", "no store is set"),
    ] {
        let error = refusal(&[("node", "1"), (name, value)]);
        assert!(error.starts_with(&format!("bad setting {name}={value:?}: ")), "{error}");
        assert!(error.contains(cause), "{error}");
    }
    assert_eq!(
        refusal(&[("RIMEID_HORIZEN", "5s")]),
        "unknown setting RIMEID_HORIZEN=\"5s\"; did you mean RIMEID_HORIZON?"
    );
    assert!(refusal(&[("store", "file:/ids\r")]).contains("the path has a line end"));
    assert!(refusal(&[("layout", "twitter")]).starts_with("a generator needs a node"));
}

#[test]
fn no_message_shows_a_password() {
    for (name, value) in [
        ("stor", URL),
        ("stor", "hunter2"),
        ("nod", URL),
        ("node", URL),
        ("layout", URL),
        ("horizon", URL),
        ("password", "hunter2"),
        ("node", "host=db password=hunter2"),
        ("namespace", "host=db password=hunter2"),
        ("namespace", "ids:hunter2@tcp(db)/shop"),
        ("store", "postgress://ids:hunter2@db.internal/shop"),
    ] {
        let error = refusal(&[("node", "1"), (name, value)]);
        assert!(error.contains(name) && !error.contains("hunter2"), "{error}");
    }
    let config = config(&[("store", URL), ("node", "1")]).unwrap();
    assert_eq!(format!("{config:?}"), r#"Config { node: "1", store: .. }"#);
}

#[test]
fn a_rollback_policy_round_trips_through_its_text() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let max = Duration::new(random.u64(..) >> random.u32(..64), random.u32(..1_000_000_000));
        for max in [max, Duration::from_nanos(random.u64(..) >> random.u32(30..64)), Duration::MAX]
        {
            for policy in [Rollback::Extend(max), Rollback::Wait(max), Rollback::Reject] {
                assert_eq!(policy.to_string().parse(), Ok(policy));
            }
        }
    }
    for bad in ["", "5", "s", "1.s", ".5s", "1..5s", "1s5", "1 parsec", "99999999999999999999d"] {
        assert!(format!("wait:{bad}").parse::<Rollback>().is_err(), "{bad}");
    }
}

/// The test runs itself again in a process with other variables, and there prints what it read.
#[test]
fn the_environment_overrides_and_is_checked() {
    if std::env::var_os("RIMEID_TEST_CHILD").is_some() {
        let read = config(&[("node", "1"), ("ticker", "true")]).unwrap().with_env();
        return println!(
            "\nread {}",
            read.map_or_else(|error| error.to_string(), |c| format!("{c:?}"))
        );
    }
    let read = |variables: &[(&str, &str)]| {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["the_environment", "--nocapture"]).env_clear().env("RIMEID_TEST_CHILD", "1");
        let out =
            String::from_utf8(child.envs(variables.to_vec()).output().unwrap().stdout).unwrap();
        out.lines().find_map(|line| line.strip_prefix("read ")).unwrap().to_owned()
    };
    let others = [
        ("RIMEID_NODE", "2"),
        ("RIMEID_NAMESPACE", ""),
        ("RIMEID_OPAQUE_KEY", "secret"),
        ("RIMEID_OPAQUE_KEY_ORDERS", "secret"),
        ("RIMEID_SERVE_TOKEN", "secret"),
        ("RIMEID_SERVICE_HOST", "10.0.0.1"),
        ("RIMEID_PORT", "tcp://10.0.0.1:8080"),
        ("RIMEID_API_PORT_8080_TCP_ADDR", "10.0.0.1"),
    ];
    assert_eq!(read(&others), r#"Config { node: "2", ticker: "true" }"#);
    assert!(read(&[("RIMEID_NODE", "5000")]).starts_with("bad setting RIMEID_NODE=\"5000\""));
    assert!(read(&[("RIMEID_STORE", "")]).starts_with("bad setting RIMEID_STORE"));
    for slip in ["RIMEID_STROE", "RIMID_STORE", "RIMEID_STORE_URL", "rimeid_store"] {
        assert!(read(&[(slip, URL)]).starts_with(&format!("unknown setting {slip}")), "{slip}");
    }
    assert!(read(&[("RIMEID_COLOUR", "red")]).starts_with("unknown setting RIMEID_COLOUR; the"));
}

#[test]
fn an_epoch_is_dropped_when_a_variable_names_another_layout() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.env("RIMEID_LAYOUT", "twitter");
    if crate::support::is_alone_in(command) {
        let epoch_after = |layout| {
            let file = config(&[("layout", layout), ("epoch", "2024-01-01")]).unwrap();
            file.with_env().unwrap().layout().unwrap().epoch_unix_ms()
        };
        assert_eq!(epoch_after("js"), Layout::TWITTER.epoch_unix_ms());
        assert_eq!(epoch_after("twitter"), 1_704_067_200_000);
    }
}
