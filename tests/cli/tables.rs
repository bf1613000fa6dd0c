//! `inspect --column`, on CSV and TSV exports.

use crate::{
    inspect,
    inspecting::{ID, JSON, utf16},
};

const ADDED: &str = "1462015105796,2016-04-30T11:18:25.796Z,1,0,7";

#[test]
fn exports_as_people_save_them_give_the_same_result() {
    for input in [
        format!("name,id\na,{ID}\nb,{ID}\n").into_bytes(),
        format!("\u{feff}\"id\",\"name\"\r\n\"{ID}\",\"a,\r\n\"\"b\"\"\"\r\n{ID},c").into_bytes(),
        format!("name;ID;price, net\ra;'{ID};1,5\r;;\rb;=\"{ID}\";2,5\r").into_bytes(),
        format!("sep=;\nOrders, by day\n\nname ; Id ;\n a ; \"{ID}\" ;\nb;\"=\"\"{ID}\"\"\";;\n")
            .into_bytes(),
        format!("ID,id\n1,{ID}\n2,{ID}\n").into_bytes(),
        format!("Report\nid\n{ID}\n\n{ID}\n").into_bytes(),
        [b"n\xe4me,id\n\xb6\xa9\xb5\xa5,", ID.as_bytes(), b"\n\x80,", ID.as_bytes()].concat(),
        utf16(&format!("\u{feff}名前\tid\r\n上\t{ID}\r\nb\t{ID}\r\n"), u16::to_le_bytes),
    ] {
        assert_eq!(inspect("--json --column id", &input).quiet(), JSON.repeat(2), "{input:?}");
    }
    assert_eq!(inspect("--json --column order_id", format!("Order Id,a\n{ID},b\n")).quiet(), JSON);
    assert_eq!(
        inspect("--json --column schlüssel", [b"SCHL\xdcSSEL;a\n", ID.as_bytes()].concat()).quiet(),
        JSON
    );
}

#[test]
fn rows_are_written_back_whole_with_the_new_columns_in_one_place() {
    let input = [
        b"name,id,note\n\xe4,",
        ID.as_bytes(),
        b",\"a,\nb\"\nshort,",
        ID.as_bytes(),
        b"\nbad,x,c\nlong,1,2,3\n",
    ];
    let ran = inspect("--csv --column id", input.concat());
    let header = "name,id,note,id_unix_ms,id_time,id_worker,id_process,id_seq";
    assert_eq!(
        ran.out,
        format!(
            "{header}\nä,{ID},\"a,\nb\",{ADDED}\nshort,{ID},,{ADDED}\nbad,x,c,,,,,\nlong,1,2,,,,,,3\n"
        )
    );
    assert!(
        ran.err.starts_with("error: line 5: \"x\"")
            && ran.err.contains("line 6: the row has 4 cells, and the header 3")
    );
    assert_eq!(ran.status, 1);
    assert!(
        inspect("--csv --column id", format!("a;id\n1,5;{ID}\n"))
            .quiet()
            .contains(&format!("\n1,5;{ID};14620"))
    );
}

#[test]
fn text_that_a_spreadsheet_would_run_stays_text() {
    let input = format!("id,a,b,c,d,e\n=\"{ID}\",=1+1,@SUM(A1),-2+cmd|x,-1.5,+86 10\n");
    let row = |args| inspect(args, &input).quiet().lines().nth(1).unwrap().to_owned();
    assert_eq!(
        row("--csv --column id"),
        format!("\"=\"\"{ID}\"\"\",'=1+1,'@SUM(A1),'-2+cmd|x,-1.5,+86 10,{ADDED}")
    );
    assert!(row("--csv --column id --verbatim").contains(",=1+1,@SUM(A1),-2+cmd|x,"));
}

#[test]
fn what_cannot_be_read_is_never_guessed() {
    for (input, message) in [
        (
            "title\nname,key\na,1\n",
            "no column is named \"id\" in the first 100 lines; found [\"name\", \"key\"]",
        ),
        ("", "no column is named"),
        ("id,id\n1,2\n", "more than one column"),
        ("id\n1,23457E+18\n", "line 2: \"1,23457E+18\": a spreadsheet has rounded"),
        ("a,id\r\n\r\n\r\nx,\r\n", "line 4: there is no ID"),
        (
            "id\n175928847299117056.0\n",
            "line 2: \"175928847299117056.0\": this ID was written as a float",
        ),
        ("a,id\nonly\n", "line 2: the row has 1 cells"),
        ("id,a\n1,\"open\n2,b\n", "line 2: a quote is never closed"),
        ("id,\"a\n1,b\n", "line 1: a quote in the header is never closed"),
    ] {
        let ran = inspect("--json --column id", input);
        assert!(
            ran.status == 1 && ran.out.is_empty() && ran.err.contains(message),
            "{input:?}: {ran:?}"
        );
    }
}
