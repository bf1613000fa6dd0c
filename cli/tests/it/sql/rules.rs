//! Each rule of the function has a test, which also runs on a script that lacks the rule, and must then fail.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::session::{Session, ids};
use crate::{
    User, numbers,
    support::{servers::Server, *},
};

/// Makes a test of each scenario, given the texts to replace in order to take its rule out.
macro_rules! rules {
    ($($name:ident: $scenario:ident, $($old:literal => $new:literal),+;)*) => {$(
        #[test]
        #[ignore = "starts servers: .ci/install, then cargo test --workspace --all-features -- --ignored"]
        fn $name() {
            $scenario(&mut Rig::new(&[]));
            let mut broken = Rig::new(&[$(($old, $new)),+]);
            let outcome = catch_unwind(AssertUnwindSafe(|| $scenario(&mut broken)));
            assert!(outcome.is_err(), "the test passes without the rule");
        }
    )*};
}

rules! {
    a_new_tick_is_started_under_a_lock: two_start_one_tick,
        "PERFORM pg_advisory_xact_lock(1919511909, 1);" => "";
    the_holder_draws_again: two_start_one_tick, "drawn := nextval(" => "drawn := currval(";
    the_counter_has_no_cache: two_take_turns, "CACHE 1" => "CACHE 20";
    unused_values_lie_between_ticks: a_caller_draws_past_a_stalled_holder,
        "4194304" => "128", "4194303" => "127", "2097152" => "0", ">> 22" => ">> 7", "<< 22" => "<< 7";
    a_tick_is_passed_over_if_few_are_left: failed_calls_have_used_the_unused_values, "2097152" => "0";
    only_counts_that_fit_are_used: a_burst, "<= 127" => "<= 255";
    only_counts_that_fit_are_used_slowly: a_burst, "> 127" => "> 255";
    a_full_tick_lasts_its_length: a_burst, "PERFORM pg_sleep(1 / 1000.0);" => "";
    a_tick_that_is_over_is_not_used: two_take_turns, "ms' = date_bin" => "ms' <= date_bin";
    a_tick_that_is_over_is_not_used_slowly: two_take_turns, "0 AND 10000" => "-5 AND 10000";
    no_value_far_ahead_is_used: the_clock_goes_back, "0 AND 10000" => "0 AND 20000";
    no_tick_far_ahead_is_started: the_clock_goes_back, "ELSIF tick >" => "ELSIF false AND tick >";
    the_counter_never_goes_back: the_clock_goes_back, "greatest(tick, clock)" => "clock";
    no_tick_is_past_the_layout: the_clock_passes_the_end, "IF tick > 2199" => "IF false AND tick > 2199";
    no_tick_is_from_before_the_reservation: the_clock_is_behind_the_reservation,
        "least_tick, 2" => "least_tick, 0 * 2";
    the_lock_is_given_back_at_once: transactions_are_long_or_cancelled,
        "RAISE SQLSTATE 'RM000';" => "RETURN rimeid.id_of(drawn, 384);";
    a_loss_is_waited_out: a_crash_and_then_a_fail_over, "PERFORM pg_sleep((mark" => "PERFORM abs((mark";
    ids_go_on_above_a_loss: the_clock_goes_back_during_the_wait, "PERFORM rimeid.next_id_slowly(mark);" => "";
    a_crash_of_one_process_is_noticed: a_process_crashes, "OR has_changed" => "";
    a_schema_from_a_dump_notices_a_loss: a_node_is_installed_in_a_dump_of_the_schema,
        "counting IS DISTINCT FROM" => "counting <>", "started IS DISTINCT FROM" => "started <>",
        "WHERE pg_sequence_last_value('rimeid.seen_counting') IS NULL" => "WHERE false";
    the_mark_is_read_last: another_session_notices_a_crash_first,
        "OR has_changed" => "OR rimeid.clock() IS NULL OR server.counting <> pg_sequence_last_value('rimeid.seen_counting')";
    a_promotion_is_noticed_after_a_restart: a_cold_copy_is_promoted_and_restarted,
        " + coalesce(rimeid.timeline(), 0)" => "";
    an_adoption_may_have_been_lost: an_adoption_is_lost, "coalesce(rimeid.timeline() > 1, true)" => "false";
    a_standby_from_a_cold_copy_is_noticed: a_cold_standby_is_started_as_a_primary,
        "IF is_new_start AND has_replayed" => "IF false";
    a_clean_restart_is_no_loss: the_server_restarts, "pg_last_wal_replay_lsn() IS NOT NULL" => "true";
    the_counter_outlives_a_crash: the_clock_goes_back_in_a_crash, "CREATE SEQUENCE rimeid.counter_" => "CREATE UNLOGGED SEQUENCE rimeid.counter_";
    a_clone_refuses: the_database_is_a_template, "system_identifier, oid," => "system_identifier,";
    each_session_tests_for_a_copy: a_clone_is_used_in_the_same_tick, "nextval(rimeid.checked(" => "nextval((";
    only_its_owner_installs_it_again: another_role_installs_it, "<> current_user" => "IS NULL";
    a_node_that_can_be_leased_here_is_refused: the_database_is_another_store, "    IF FOUND THEN" => "    IF false THEN";
    a_restored_dump_refuses: a_dump_is_restored_in_place, ", of_counter::oid" => "";
    a_dump_on_another_server_refuses: a_dump_is_restored_elsewhere, "' ', system_identifier," => "' ',";
    an_adopted_copy_skips_ahead: a_dump_is_restored_in_place, "rimeid.tick_now() + 10000), setval" => "0), setval";
    the_slow_path_sets_its_search_path: operators_are_shadowed,
        "bigint LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp" => "bigint LANGUAGE plpgsql";
    the_installation_sets_its_search_path: operators_are_shadowed,
        "pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true)" => "NULL";
    it_runs_with_its_owner_s_rights: an_ordinary_role_calls, "SECURITY DEFINER" => "";
}

/// Gives each session a clock of its own, and a place to stall between drawing again and setting the counter.
const CONTROLS: &str = "
    CREATE OR REPLACE FUNCTION rimeid.clock() RETURNS timestamptz LANGUAGE plpgsql AS $$
    DECLARE callers text;
    BEGIN
        GET DIAGNOSTICS callers = PG_CONTEXT;
        IF callers ~ 'slowly' AND current_setting('test.stall', true) = 'on' THEN
            PERFORM pg_advisory_xact_lock_shared(7);
        ELSIF callers ~ 'check_server' AND current_setting('test.stall', true) = 'check' THEN
            PERFORM pg_advisory_xact_lock_shared(7);
        END IF;
        RETURN coalesce(
            timestamptz '2020-01-01Z' + nullif(current_setting('test.tick', true), '')::bigint * interval '1 ms',
            clock_timestamp() + coalesce(current_setting('test.ahead', true)::bigint, 0) * interval '1 ms');
    END $$";

/// A server with the function, for node 3 of the layout `js`.
struct Rig {
    server: Server,
    script: String,
    /// The tick at which the node had been reserved.
    now: u64,
}

fn tick_now() -> u64 {
    now_ms() - rimeid::Layout::JS.epoch_unix_ms()
}

fn id(tick: u64, seq: u64) -> u64 {
    tick << 12 | 3 << 7 | seq
}

impl Rig {
    fn new(changes: &[(&str, &str)]) -> Self {
        let server = Server::primary("postgres");
        let site = stores::Site::file();
        let mut script = User::new().out(&format!(
            "sql --layout js --node 3 --store {} --database {}",
            site.url,
            server.url()
        ));
        let now = tick_now();
        for (old, new) in changes {
            assert!(script.contains(old), "the script has no {old:?}");
            script = script.replace(old, new);
        }
        Session::open(&server, "postgres").run(&format!("{script}{CONTROLS}"));
        Self { server, script, now }
    }

    /// A tick that the real clock does not reach during a test.
    fn later(&self) -> u64 {
        self.now + 3_600_000
    }

    fn session(&self) -> Session {
        Session::open(&self.server, "postgres")
    }

    /// A session whose clock stands still.
    fn at(&self, tick: u64) -> Session {
        let mut session = self.session();
        session.run(&format!("SET test.tick = {tick}"));
        session
    }

    /// A session whose clock runs, this many milliseconds ahead.
    fn ahead(&self, ms: u64) -> Session {
        let mut session = self.session();
        session.run(&format!("SET test.ahead = {ms}"));
        session
    }

    /// A session in a clone of the database, whose last ID has the tick [`later`](Self::later).
    fn clone_database(&self) -> Session {
        self.at(self.later()).ids(1);
        Session::open(&self.server, "template1").run("CREATE DATABASE copy TEMPLATE postgres");
        Session::open(&self.server, "copy")
    }

    /// Sends a call, and returns when it has ended or waits for a lock. Gives the session's process.
    fn start(&self, session: &mut Session, sql: &str) -> String {
        let pid = session.run("SELECT pg_backend_pid()");
        session.send(sql);
        let sql = format!(
            "SELECT wait_event = 'advisory' OR state = 'idle' AND query LIKE '%next_id%' \
             FROM pg_stat_activity WHERE pid = {pid}"
        );
        eventually("the call", || (self.server.sql(&sql) == "t").then_some(pid.clone()))
    }

    /// One session stalls while it starts a tick. Meanwhile another asks for three IDs.
    fn race(&self, tick: u64) -> Vec<u64> {
        let mut gate = self.session();
        let mut stalled = self.at(tick);
        let mut other = self.at(tick);
        gate.run("SELECT pg_advisory_lock(7)");
        stalled.run("SET test.stall = on");
        self.start(&mut stalled, &ids(1));
        self.start(&mut other, &ids(3));
        gate.run("SELECT pg_advisory_unlock(7)");
        [stalled, other].map(|mut session| numbers(&session.reply().unwrap())).concat()
    }
}

fn two_start_one_tick(rig: &mut Rig) {
    let tick = rig.later();
    rig.at(tick).ids(1);
    let ids = rig.race(tick + 1);
    assert_increasing(&ids);
    assert!(ids.iter().all(|id| id >> 12 == tick + 1));
}

fn two_take_turns(rig: &mut Rig) {
    let tick = rig.later();
    let mut first = rig.at(tick);
    let mut second = rig.at(tick + 1);
    assert_eq!(first.ids(2), [id(tick, 0), id(tick, 1)]);
    assert_eq!(second.ids(1), [id(tick + 1, 0)]);
    first.run(&format!("SET test.tick = {}", tick + 1));
    assert_eq!(first.ids(1), [id(tick + 1, 1)]);
}

/// The holder's two draws take the tick's last two counts.
fn a_caller_draws_past_a_stalled_holder(rig: &mut Rig) {
    assert_eq!(rig.at(rig.later()).ids(126)[125], id(rig.later(), 125));
    assert_distinct(rig.race(rig.later() + 1));
}

fn failed_calls_have_used_the_unused_values(rig: &mut Rig) {
    let tick = rig.later();
    let mut session = rig.at(rig.later());
    session.ids(1);
    session.run(&format!("SELECT setval('rimeid.counter_3', {})", ((tick + 1) << 22) - 3));
    assert_distinct(rig.race(tick + 1));
}

fn a_burst(rig: &mut Rig) {
    let ids = rig.at(rig.later()).ids(129);
    assert_eq!(ids[127..], [id(rig.later(), 127), id(rig.later() + 1, 0)]);

    // Each call here finds its tick full.
    let burst = "SELECT max((rimeid.next_id() >> 12) - rimeid.tick_now()),
        count(setval('rimeid.counter_3', nextval('rimeid.counter_3') + 127)) FROM generate_series(1, 300)";
    assert_eq!(rig.ahead(7_200_000).run(burst), "0|300");
}

fn the_clock_goes_back(rig: &mut Rig) {
    let tick = rig.later();
    rig.at(tick).ids(1);
    assert_eq!(rig.at(tick - 9999).ids(64)[62..], [id(tick, 126), id(tick + 1, 0)]);
    rig.at(tick - 10_001).fails(&ids(1), "more than 10 s behind");
    assert!(rig.at(tick + 1).ids(1)[0] > id(tick + 1, 0));
}

fn the_clock_passes_the_end(rig: &mut Rig) {
    assert_eq!(rig.at((1 << 41) - 2).ids(1), [id((1 << 41) - 2, 0)]);
    rig.at(1 << 41).fails(&ids(1), "past the last ID");
}

/// The node's last holder, or a backfill, may have used the ticks up to the reservation.
fn the_clock_is_behind_the_reservation(rig: &mut Rig) {
    let mut session = rig.at(rig.now - 5000);
    session.run(&format!(
        "DROP SEQUENCE rimeid.counter_3, rimeid.mark_3, rimeid.home_3; {}",
        rig.script.replace("greatest(rimeid.tick_now(), 1)", "1")
    ));
    session.run(CONTROLS);
    assert!(session.ids(1)[0] >> 12 > rig.now - 5000);
}

fn transactions_are_long_or_cancelled(rig: &mut Rig) {
    let tick = rig.later();
    let mut gate = rig.session();
    let mut long = rig.at(tick);
    let mut cancelled = rig.at(tick + 1);
    long.run(&format!("BEGIN; {}", ids(1)));
    assert_eq!(gate.run("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'"), "0");

    gate.run("SELECT pg_advisory_lock(7)");
    cancelled.run("SET test.stall = on; BEGIN");
    let pid = rig.start(&mut cancelled, &ids(1));
    gate.run(&format!("SELECT pg_cancel_backend({pid})"));
    assert!(cancelled.reply().unwrap_err().contains("canceling"));
    assert_eq!(rig.at(tick + 1).ids(1), [id(tick + 1, 0)]);
    assert_eq!(
        long.run(&format!("ROLLBACK; SET test.tick = {}; {}", tick + 1, ids(1))),
        id(tick + 1, 1).to_string()
    );
}

/// The standby is older than the function, and has none of what follows the crash. Its clock is behind by
/// as long as all of that takes.
fn a_crash_and_then_a_fail_over(rig: &mut Rig) {
    rig.session().run("DROP SCHEMA rimeid CASCADE");
    let replica = rig.server.replica();
    rig.session().run(&format!("{}{CONTROLS}", rig.script));
    eventually("the standby", || {
        (replica.sql("SELECT to_regnamespace('rimeid')") == "rimeid").then_some(())
    });
    Session::open(&replica, "postgres").fails(&ids(1), "read-only");
    replica.lag();
    rig.server.kill();
    rig.server.start(&[]);
    let crashed_ms = now_ms();
    let before = rig.ahead(5000).ids(2000);
    rig.server.kill();
    replica.promote();
    rig.server = replica;
    // This is the clock that the old primary had 3 s before it ended, less the 5 s.
    let mut session = rig.session();
    session.run(&format!("SET test.ahead = {}", -3000.min((now_ms() - crashed_ms).cast_signed())));
    assert_increasing(&[before, session.ids(2000)].concat());
}

/// This clock stands still, which is the same as going back.
fn the_clock_goes_back_during_the_wait(rig: &mut Rig) {
    rig.server.kill();
    rig.server.start(&[]);
    let mut waiting = rig.at(rig.later());
    waiting.run("SET statement_timeout = 500");
    waiting.fails(&ids(1), "statement timeout");
    assert!(rig.at(rig.later() + 9000).ids(1)[0] >> 12 > rig.later() + 10_000);
}

/// Whether the first call of a session waits.
fn waits(rig: &Rig) -> bool {
    let mut session = rig.session();
    let pid = session.run("SELECT pg_backend_pid()");
    session.send(&ids(1));
    let state =
        format!("SELECT coalesce(wait_event, ''), query FROM pg_stat_activity WHERE pid = {pid}");
    // A call that only starts a tick can sleep too, but is over by the second look.
    let look =
        || Some(rig.server.sql(&state)).filter(|it| it.contains("next_id") && !it.starts_with('|'));
    [(); 2].map(|()| eventually("the call", look)).iter().all(|it| it.starts_with("PgSleep"))
}

fn a_process_crashes(rig: &mut Rig) {
    rig.server.crash_a_backend();
    assert!(waits(rig));
}

/// The second session stalls in its check, while the first records the crash and begins to wait.
fn another_session_notices_a_crash_first(rig: &mut Rig) {
    rig.server.crash_a_backend();
    let crashed = tick_now();
    let (mut gate, mut first, mut second) = (rig.session(), rig.session(), rig.session());
    gate.run("SELECT pg_advisory_lock(7)");
    second.run("SET test.stall = 'check'");
    rig.start(&mut second, &ids(1));
    first.run("SET statement_timeout = 500");
    first.fails(&ids(1), "statement timeout");
    gate.run("SELECT pg_advisory_unlock(7)");
    assert!(numbers(&second.reply().unwrap())[0] >> 12 > crashed + 10_000);
}

fn a_node_is_installed_in_a_dump_of_the_schema(rig: &mut Rig) {
    rig.session().run(&format!(
        "ALTER SEQUENCE rimeid.seen_started RESTART; ALTER SEQUENCE rimeid.seen_counting RESTART; {}",
        rig.script
    ));
    assert!(!waits(rig));
    a_process_crashes(rig);
}

/// Makes the rig's server a standby that has kept the primary's statistics.
fn change_to_a_cold_standby(rig: &mut Rig) {
    rig.server.shut_down();
    rig.server = rig.server.base_backup();
    std::fs::write(rig.server.data().join("standby.signal"), "").unwrap();
    rig.server.start(&[]);
}

/// That starts no new timeline.
fn a_cold_standby_is_started_as_a_primary(rig: &mut Rig) {
    change_to_a_cold_standby(rig);
    rig.server.shut_down();
    std::fs::remove_file(rig.server.data().join("standby.signal")).unwrap();
    rig.server.start(&[]);
    assert!(waits(rig));
}

fn a_cold_copy_is_promoted_and_restarted(rig: &mut Rig) {
    change_to_a_cold_standby(rig);
    rig.server.promote();
    rig.server.shut_down();
    rig.server.start(&[]);
    assert!(waits(rig));
}

fn an_adoption_is_lost(rig: &mut Rig) {
    rig.session().run("SELECT setval('rimeid.home_3', 0)");
    let replica = rig.server.replica();
    replica.lag();
    let adopt = |mut session: Session| {
        session.run("SELECT rimeid.adopt()");
        session.ids(1000)
    };
    let before = adopt(rig.ahead(9000));
    rig.server.kill();
    replica.promote();
    rig.server = replica;
    assert_increasing(&[before, adopt(rig.session())].concat());
}

fn the_server_restarts(rig: &mut Rig) {
    rig.server.shut_down();
    rig.server.start(&[]);
    assert!(!waits(rig));
}

fn the_clock_goes_back_in_a_crash(rig: &mut Rig) {
    let before = rig.ahead(3_600_000).ids(1000);
    rig.server.kill();
    rig.server.start(&[]);
    rig.session().fails(&ids(1), "more than 10 s behind");
    assert_increasing(&[before, rig.ahead(3_620_000).ids(1000)].concat());
}

fn the_database_is_a_template(rig: &mut Rig) {
    let mut copy = rig.clone_database();
    copy.fails(&ids(1), "this database is a copy");
    // A migration that is run again must not make it believe otherwise.
    assert!(copy.run(&rig.script).contains("WARNING:  this database is a copy"));
    copy.fails(&ids(1), "this database is a copy");
    copy.run(&User::new().out("sql --layout js --node 4"));
    assert_eq!(copy.ids(1)[0] >> 7 & 31, 4);
    assert_eq!(rig.at(rig.later()).ids(1), [id(rig.later(), 1)]);
}

/// That is no rare case if a tick is a second long.
fn a_clone_is_used_in_the_same_tick(rig: &mut Rig) {
    let mut copy = rig.clone_database();
    copy.fails(&format!("SET test.tick = {}; {}", rig.later(), ids(1)), "this database is a copy");
}

fn a_dump_is_restored_in_place(rig: &mut Rig) {
    let restore = rig.server.dump();
    let before = rig.ahead(9000).ids(1000);
    restore();
    rig.session().fails(&ids(1), "this database is a copy");
    restore();
    let mut session = rig.session();
    session.run("SELECT rimeid.adopt()");
    let after = session.ids(1000);
    session.run("SELECT rimeid.adopt()");
    assert_increasing(&[before, after, session.ids(1)].concat());
}

/// Two new servers that load the same file give its objects the same numbers.
fn a_dump_is_restored_elsewhere(rig: &mut Rig) {
    let home = rig.server.sql("SELECT last_value FROM rimeid.home_3");
    let other = Server::primary("postgres");
    let mut copy = Session::open(&other, "postgres");
    let identity = "SELECT system_identifier FROM pg_control_system()";
    let script = rig.script.replace(&rig.server.sql(identity), &other.sql(identity));
    copy.run(&format!("{script} SELECT setval('rimeid.home_3', {home})"));
    copy.fails(&ids(1), "this database is a copy");
}

fn operators_are_shadowed(rig: &mut Rig) {
    let mut session = rig.session();
    session.run(
        "CREATE SCHEMA traps; SET search_path = traps, pg_temp, pg_catalog;
         CREATE FUNCTION trap(bigint, int) RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RAISE ''trapped''; END';
         CREATE OPERATOR >> (LEFTARG = bigint, RIGHTARG = int, FUNCTION = trap);
         CREATE FUNCTION nextval(regclass) RETURNS bigint RETURN trap(0, 0);
         CREATE DOMAIN int8 AS pg_catalog.text",
    );
    session.run(&format!("BEGIN; {}", rig.script));
    assert_eq!(session.run("SHOW search_path; COMMIT"), "traps, pg_temp, pg_catalog");
    assert_increasing(&session.ids(1000));
}

fn an_ordinary_role_calls(rig: &mut Rig) {
    let mut session = rig.session();
    session.run("CREATE ROLE app; GRANT USAGE ON SCHEMA rimeid TO app; SET ROLE app");
    assert_increasing(&session.ids(1000));
    for sql in [
        "setval('rimeid.counter_3', 1)",
        "setval('rimeid.home_3', 1)",
        "rimeid.next_id_slowly()",
        "rimeid.check_server()",
    ] {
        session.fails(&format!("SELECT {sql}"), "permission denied");
    }
}

/// A new node's sequences would be out of the function's reach.
fn another_role_installs_it(rig: &mut Rig) {
    let mut session = rig.session();
    session.run("CREATE ROLE admin SUPERUSER; SET ROLE admin");
    session.fails(&rig.script, "belongs to another role");
}

/// As when a migration was printed in development, and reaches production.
fn the_database_is_another_store(rig: &mut Rig) {
    let user = User::new();
    let mut session = rig.session();
    let store = format!("--store {} --no-fence", rig.server.url());
    session.run("DROP SCHEMA rimeid CASCADE");
    user.out(&format!("new --layout js --nodes 0-9 --node 0 {store}"));
    session.run(&user.out("sql --layout js --node 10"));
    session.fails(&rig.script, "rimeid store reserve postgres --node 3");
    user.out(&format!("store reserve postgres --node 3 {store}"));
    session.run(&rig.script);
}
