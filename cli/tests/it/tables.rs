//! `inspect --column`, on CSV and TSV exports.

use crate::{
    inspect,
    inspect::{ID, JSON, utf16},
    pipe,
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
        inspect(
            "--json --column schlüssel --encoding windows-1252",
            [b"SCHL\xdcSSEL;a\n", ID.as_bytes()].concat()
        )
        .quiet(),
        JSON
    );
}

#[test]
fn the_tables_that_psql_and_mysql_print_are_read_without_their_frames() {
    let rule = "+---+--------------------+";
    for input in [
        format!(" n | id\n---+-----\n 1 | {ID}\n 2 | {ID}\n(2 rows)\n\n"),
        format!(" id\n-----\n {ID}\n {ID}\n(2 rows)\n"),
        format!("n|id\n1|{ID}\n2|{ID}\n(2 rows)\n"),
        format!("n,id\n1,{ID}\n2,{ID}\n(2 rows)\n"),
        format!("id\n{ID}\n{ID}\n(2 rows)\n"),
        format!(
            "{rule}\n| n | id |\n{rule}\n| 1 | {ID} |\n| 2 | {ID} |\n{rule}\n2 rows in set (0.00 sec)\n"
        ),
    ] {
        assert_eq!(inspect("--json --column id", &input).quiet(), JSON.repeat(2), "{input}");
    }
    // Among the rows of a table with no frame, dashes are a bad cell.
    for input in [
        format!("id\n{ID}\n---\n"),
        format!("id,n\n---\n{ID},1\n"),
        format!("id|n\n---|---\n{ID}|1"),
    ] {
        let ran = inspect("--json --column id", &input);
        assert_eq!((ran.status, &*ran.out), (1, JSON), "{input}");
    }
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

#[test]
fn a_table_with_no_header_is_read_by_the_column_s_number() {
    for input in [
        format!("a,{ID}\nb,{ID}\n"),
        format!("\u{feff}\r\n1,5;\"{ID}\";2,5,6\r\n;{ID}"),
        format!("a b\t{ID}\r\t{ID}\t\r"),
    ] {
        assert_eq!(
            inspect("--json --column-number 2", &input).quiet(),
            JSON.repeat(2),
            "{input:?}"
        );
    }
    assert_eq!(
        inspect("--csv --column-number 1", format!("{ID},0.5\n")).quiet(),
        format!("{ID},0.5,{ADDED}\n")
    );
    let titled = inspect("--json --column-number 2", format!("Orders, by day\n\"a\nb\";{ID};1\n"));
    assert_eq!((&*titled.out, titled.status), (JSON, 1));
    assert_eq!(inspect("--csv --column-number 1", "").quiet(), "");
    assert!(
        inspect("--column-number 3", format!("{ID},0.5\n")).err.contains("there is no column 3")
    );
}

#[test]
fn an_optional_column_keeps_its_empty_rows() {
    let input = format!("a,reply_to\n1,\n2,{ID}\n3\n");
    let out = inspect("--csv --column reply_to --allow-empty", &input).quiet();
    assert!(out.ends_with(&format!("\n1,,,,,,\n2,{ID},{ADDED}\n3,,,,,,\n")), "{out}");
    assert_eq!(inspect("--json --column reply_to --allow-empty", &input).quiet(), JSON);
}

#[test]
fn a_column_s_name_in_another_encoding_needs_the_flag() {
    use encoding_rs::{BIG5, GBK, SHIFT_JIS, WINDOWS_1251};

    for (encoding, head, name, cell) in [
        (GBK, "用户", "订单号", "张三"),
        (BIG5, "客戶名稱", "訂單編號", "臺北市"),
        (SHIFT_JIS, "お客様", "注文番号", "やまだ"),
        (WINDOWS_1251, "Клиент", "Заказ", "Иванов"),
    ] {
        let input = encoding.encode(&format!("{head},{name}\r\n{cell},{ID}\r\n")).0.into_owned();
        let ran = inspect(&format!("--json --column {name}"), &input);
        assert!(ran.status == 1 && ran.err.contains("name its --encoding"), "{ran:?}");
        let flags = format!("--column {name} --encoding {}", encoding.name());
        assert_eq!(inspect(&format!("--json {flags}"), &input).quiet(), JSON, "{name}");
        let out = inspect(&format!("--csv {flags}"), &input).quiet();
        let out = String::from_utf8(out.chars().map(|c| c.try_into().unwrap()).collect()).unwrap();
        assert!(out.starts_with(&format!("{head},{name},{name}_unix_ms,")), "{out}");
        assert!(out.ends_with(&format!("\n{cell},{ID},{ADDED}\n")), "{out}");
    }
    let mixed = ["número,b\n".as_bytes(), ID.as_bytes(), b",\xff\xfe\n"].concat();
    assert_eq!(inspect("--json --column número", mixed).quiet(), JSON);
    assert!(
        inspect("--column 号 --encoding koi8-r", GBK.encode("号\n1\n").0)
            .err
            .contains("--encoding")
    );
    assert_eq!(inspect("--encoding klingon", "").status, 2);
}

#[test]
fn a_stray_quote_that_takes_in_other_rows_is_an_error() {
    let link = format!("https://x.com/a/status/{ID}");
    for (args, input) in [
        ("--column id", format!("id\tnote\n{ID}\t\"3 inch\n{ID}\tplain\n{ID}\tof 9\"\n")),
        ("--column id", format!("id,note\r\n{ID},\"3 inch\r\n{ID},\"plain\"\r\n")),
        ("--column id", format!("note;id\n\"3 inch;{ID}\nof 9\";{ID}\n")),
        ("--column id", format!("a,id,b\n\"x,y\",{ID},\"3 inch\nz,{ID},of 9\"\n")),
        ("--column id", format!("id,note\n{link},\"3 inch\n{link},of 9\"\n")),
        ("--column id", "id,note\n1,\"3 inch\n1,of 9\"\n".to_owned()),
        ("--column id", format!("id,\"note\n{ID},of 9\"\n{ID},plain\n")),
        ("--column id", format!("a\tb\tid\tparent\n\"3 inch\tof 9\"\t{ID}\t{ID}1\n")),
        ("--column id --allow-empty", format!("id,note\n,\"3 inch\n{ID},of 9\"\n{ID},a\n")),
        ("--column id --format base62", "id,a\n0Czks0tP37X,\"3\n0Czks0tP37X,9\"\n".to_owned()),
        ("--column-number 1", format!("{ID}\t\"3 inch\n{ID}\tof 9\"\n")),
    ] {
        for command in ["inspect", "audit"] {
            let ran = pipe(&format!("{command} --layout discord {args}"), &input);
            assert!(
                ran.status == 1 && ran.err.starts_with("error: line ") && ran.err.contains("quote"),
                "{input:?}: {ran:?}"
            );
        }
    }
    for input in [
        format!("id,note\n{ID},\"see\n{ID}\nor\n{ID}\"\n"),
        format!(
            "id,note\n{ID},\"it was\n2024, a good year\nhttps://a.example/123456789012, too\"\n"
        ),
        format!("note\tid\n\"a\tb\nc\td\"\t{ID}\n"),
        format!("note,id,more\n\"a,b\",{ID}\n"),
    ] {
        assert_eq!(inspect("--json --column id", &input).quiet(), JSON, "{input:?}");
    }
}

#[test]
fn a_workbook_or_an_archive_gets_one_line_that_says_what_to_do() {
    let zip = |name: &str| [b"PK\x03\x04\x14\0\0\0\n\xff\n", name.as_bytes()].concat();
    for (input, kind, advice) in [
        (zip("[Content_Types].xml\n\0xl/workbook.xml"), "an Excel workbook", "CSV"),
        (zip("mimetypeapplication/vnd.oasis.opendocument.spreadsheet"), "an OpenDocument", "CSV"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\n\0\n".to_vec(), "an Excel workbook", "CSV"),
        (zip("orders.csv"), "a zip archive", "unzip -p"),
        (b"\x1f\x8b\x08\0\n\x01\n".to_vec(), "gzip", "gzip -dc"),
        (b"PAR1\x15\x04\n\x15\n".to_vec(), "a Parquet file", "CSV"),
        (b"ARROW1\0\0\xff\n".to_vec(), "an Arrow or Feather file", "CSV"),
        (b"\x93NUMPY\x01\0\n".to_vec(), "a NumPy file", "CSV"),
    ] {
        for args in ["inspect", "inspect --find", "inspect --csv --column id", "audit --field id"] {
            let ran = pipe(args, &input);
            assert_eq!((ran.status, &*ran.out, ran.err.lines().count()), (1, "", 1), "{ran:?}");
            assert!(ran.err.contains(kind) && ran.err.contains(advice), "{ran:?}");
        }
    }
}

#[test]
fn what_python_and_editors_add_to_json_is_named_once() {
    let nan = r#"{"a": NaN, "id": "838860800000012289"}"#;
    for (input, cause) in [
        (nan.to_owned(), "line 1: JSON has no NaN"),
        (nan.replace("NaN", "-Infinity"), "line 1: JSON has no Infinity"),
        (format!("[\n{nan}\n]"), "NaN"),
        ("// exported\n{\n \"id\": 838860800000012289\n}\n".to_owned(), "starts with a comment"),
    ] {
        let ran = pipe("inspect --field id", &input);
        assert!(ran.status == 1 && ran.err.lines().next().unwrap().contains(cause), "{ran:?}");
        assert!(ran.err.lines().count() <= 2, "{ran:?}");
    }
}
