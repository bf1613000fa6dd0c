//! `inspect` on arguments and plain lines.

use std::io::{BufRead, BufReader, Read, Write};

use crate::{User, feed, inspect};

pub const ID: &str = "175928847299117063";
pub const JSON: &str = r#"{"id":"175928847299117063","unix_ms":1462015105796,"time":"2016-04-30T11:18:25.796Z","seq":7,"fields":{"worker":1,"process":0}}
"#;

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[test]
fn json_and_the_table_never_change() {
    assert_eq!(inspect(&format!("--json {ID}"), "").quiet(), JSON);
    assert_eq!(inspect(&format!("--json --tz +05:30:29 {ID}"), "").quiet(), JSON);
    assert_eq!(
        inspect(&format!("--tz Asia/Shanghai {ID}"), "").quiet(),
        "layout: discord (time:42,worker:5,process:5,seq:12,epoch=1420070400000)
                  id        unix_ms                           time  worker  process   seq
  175928847299117063  1462015105796  2016-04-30T19:18:25.796+08:00       1        0     7
"
    );
    assert_eq!(
        inspect(&format!("--csv {ID}"), "").quiet(),
        "id,unix_ms,time,worker,process,seq\n175928847299117063,1462015105796,2016-04-30T11:18:25.796Z,1,0,7\n"
    );
}

#[test]
fn the_layout_comes_from_the_flag_then_the_environment() {
    let run = |args| {
        feed(User::new().command(args).env("RIMEID_LAYOUT", "discord"), ID.as_bytes()).quiet()
    };
    assert_eq!(run("inspect --json"), JSON);
    assert!(run("inspect --layout twitter").starts_with("layout: twitter"));
}

#[test]
fn an_epoch_as_a_date_is_the_same_in_every_zone() {
    for zone in ["UTC", "Asia/Shanghai", "America/Los_Angeles"] {
        let mut command = User::new().command("inspect --json --epoch 2016-11-01 --tz +09:00");
        command.arg((3_600_000_u64 << 22).to_string());
        assert!(feed(command.env("TZ", zone), b"").quiet().contains(r#""unix_ms":1477962000000,"#));
    }
}

#[test]
fn lines_as_people_save_them_give_the_same_result() {
    let plain = format!("{ID}\n{ID}\n");
    for input in [
        format!("\u{feff}{ID}\r\n\u{feff}{ID}\r\n\x1a").into_bytes(),
        format!("{ID}\r{ID}").into_bytes(),
        format!("\n \n\t{ID} \n\n\u{a0}{ID}\u{200e}\n\n").into_bytes(),
        format!("\"{ID}\"\n'{ID}'\n").into_bytes(),
        format!("'{ID}\n=\"{ID}\"\n").into_bytes(),
        [ID.as_bytes(), b"\xa0\n", ID.as_bytes()].concat(),
        utf16(&format!("\u{feff}{plain}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{plain}"), u16::to_be_bytes),
    ] {
        assert_eq!(inspect("--json", &input).quiet(), JSON.repeat(2), "{input:?}");
    }
    for (name, bytes) in
        [("utf-16le", u16::to_le_bytes as fn(_) -> _), ("utf-16be", u16::to_be_bytes)]
    {
        let unmarked = utf16(&plain, bytes);
        assert!(inspect("--json", &unmarked).err.contains("name its --encoding"));
        assert_eq!(
            inspect(&format!("--json --encoding {name}"), &unmarked).quiet(),
            JSON.repeat(2)
        );
    }
    assert_eq!(inspect("--json", "").quiet(), "");
}

#[test]
fn a_bad_line_is_reported_with_its_number_and_the_rest_come_out() {
    let ran = inspect(
        "--json",
        format!("{ID}\r\n\r\n1.23457E+18\r\n1,23457E+18\r\n12x\r\n1,2\r\n{ID}\r\n"),
    );
    assert_eq!((ran.status, ran.out), (1, JSON.repeat(2)));
    let errors: Vec<_> = ran.err.lines().collect();
    assert!(errors[0].starts_with("error: line 3: \"1.23457E+18\": a spreadsheet has rounded"));
    assert!(errors[1].starts_with("error: line 4: \"1,23457E+18\": a spreadsheet has rounded"));
    assert_eq!(errors[2], "error: line 5: \"12x\": 'x' at position 3 is not a decimal digit");
    assert!(errors[3].ends_with("use --column NAME"));
    assert_eq!(errors[4..], ["error: 4 of 6 could not be read"]);

    let user = User::new();
    user.fails(
        "inspect --layout js 1 9007199254740992",
        "argument 2: \"9007199254740992\": ID 9007199254740992 has bits outside",
    );
    user.fails("inspect -5", "'-' at position 1");
}

#[test]
fn a_line_over_a_mebibyte_is_refused_without_waiting_for_its_end() {
    for (args, start) in
        [("inspect", "1\n"), ("inspect --column id", "id\n"), ("inspect --column id", "id\n\"\n")]
    {
        let mut child = User::new().command(args).spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(start.as_bytes()).unwrap();
        let filler = if start.contains('"') { "77777777\n" } else { "777777777" }.repeat(1000);
        assert!((0..300).any(|_| stdin.write_all(filler.as_bytes()).is_err()));
        let error = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
        assert!(error.contains("line 2 is longer than 1 MiB"), "{error}");
    }
    assert_eq!(inspect("--json", ID.to_owned() + &" ".repeat((1 << 20) - ID.len())).quiet(), JSON);
}

#[test]
fn each_line_is_answered_before_the_next_comes() {
    let mut child = User::new().command("inspect --layout discord --json").spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for _ in 0..3 {
        writeln!(child.stdin.as_ref().unwrap(), "{ID}").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), JSON.trim_end());
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_every_output_quietly() {
    for output in ["", "--json", "--csv"] {
        let mut child = User::new()
            .command(&format!("inspect {output} {}", "1 ".repeat(20_000)))
            .spawn()
            .unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 100]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
    }
}

#[test]
fn a_time_in_the_future_names_the_presets_under_which_it_is_not() {
    let tomorrow =
        rimeid::Layout::DEFAULT.first_id_at(crate::support::now_ms() + 86_400_000).unwrap().get()
            + 1;
    let ran = User::new().run(&format!("inspect --layout default 1 {tomorrow} {tomorrow}"));
    assert_eq!((ran.status, ran.err.lines().count(), ran.out.lines().count()), (0, 1, 5));
    assert!(
        ran.err.starts_with("warning: argument 2: ")
            && ran.err.contains("twitter (")
            && ran.err.contains("discord (")
    );
    assert!(!ran.err.contains("default") && !ran.err.contains("js"), "{}", ran.err);
    assert!(
        User::new()
            .run("inspect --json --layout mastodon 18446744073709551615")
            .out
            .contains(r#""time":null"#)
    );
}

#[test]
fn ids_cut_to_15_digits_get_a_warning_and_round_ones_by_chance_do_not() {
    let ran = inspect("--json", format!("{ID}\n175928847299117000\n"));
    assert_eq!(ran.status, 0);
    assert!(
        ran.err.contains("1 of 2 IDs look cut to 15 digits") && ran.err.contains("line 2"),
        "{}",
        ran.err
    );
    let honest: String =
        (0..5000_u64).map(|tick| format!("{}\n", (41_944_705_796 + tick) << 22)).collect();
    assert!(honest.contains("000\n"));
    inspect("--json", honest).quiet();
}
