//! Tables, printed and, if `RIMEID_TEST_PUBLISH` is set, written into `docs/benchmarks.md`.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// The folder to write into, if results are to be published.
pub fn docs() -> Option<PathBuf> {
    std::env::var_os("RIMEID_TEST_PUBLISH")
        .map(|_| Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs"))
}

/// Replaces what stands between `<!-- name -->` and `<!-- /name -->`.
pub fn table(name: &str, head: &[impl AsRef<str>], rows: &[Vec<String>]) {
    let head: Vec<_> = head.iter().map(AsRef::as_ref).collect();
    let mut table = format!("| {} |\n|{}\n", head.join(" | "), "---|".repeat(head.len()));
    for row in rows {
        table += &format!("| {} |\n", row.join(" | "));
    }
    println!("\n{table}");
    if let Some(path) = docs().map(|docs| docs.join("benchmarks.md")) {
        assert!(!table.contains("NaN"), "only a whole run can be published");
        let page = fs::read_to_string(&path).unwrap();
        let open = format!("<!-- {name} -->\n");
        let close = format!("<!-- /{name} -->");
        let (before, rest) = page.split_once(&open).expect("the table's opening mark");
        let (_, after) = rest.split_once(&close).expect("the table's closing mark");
        fs::write(path, format!("{before}{open}{table}{close}{after}")).unwrap();
    }
}
