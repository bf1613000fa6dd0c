//! How often a lease waits for a SQL server. These are counts, so they do not depend on the machine.

#[path = "../tests/support/mod.rs"]
mod support;

use rimeid_benches::report;
use support::{
    round_trips::{Counts, of_a_claim, of_a_renewal},
    stores::Site,
};

fn main() {
    let mut rows = Vec::new();
    for (name, kind, plain) in
        [("PostgreSQL", "postgres", "sslmode=disable"), ("MariaDB", "mysql", "ssl-mode=disabled")]
    {
        let url = &format!("{}?{plain}", Site::server(kind).url);
        let cell = |counts: Counts| format!("{} ({})", counts.open, counts.new);
        let cells = [of_a_renewal(url), of_a_claim(url, 0), of_a_claim(url, 100)].map(cell);
        rows.push([&[name.to_owned()][..], &cells].concat());
    }
    let head = ["Store", "A renewal", "A claim and its release", "The same beside 100 namespaces"];
    report::table("round-trips", &head, &rows);
}
