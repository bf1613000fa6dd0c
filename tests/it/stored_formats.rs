//! What earlier versions stored still opens. `system-tests` does the same on the servers.

use std::fs;

use crate::support::{
    T0,
    stores::{Site, assert_opens_format_1, overwrite},
};
use rimeid::{Generator, Id, Layout};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1");

#[test]
fn a_file_store_of_format_1_opens() {
    let site = Site::file();
    for namespace in fs::read_dir(format!("{FORMAT_1}/store")).unwrap().map(Result::unwrap) {
        let copy = site.folder.path().join("store").join(namespace.file_name());
        fs::create_dir_all(&copy).unwrap();
        for record in fs::read_dir(namespace.path()).unwrap().map(Result::unwrap) {
            fs::copy(record.path(), copy.join(record.file_name())).unwrap();
        }
    }
    assert_opens_format_1(&site.open());
}

#[test]
fn stored_ids_and_texts_keep_their_meaning() {
    let table = fs::read_to_string(format!("{FORMAT_1}/ids.tsv")).unwrap();
    let rows: Vec<Vec<_>> = table.lines().skip(1).map(|row| row.split('\t').collect()).collect();
    assert_eq!(rows.len(), 3);
    for row in rows {
        let (layout, id): (Layout, Id) = (row[0].parse().unwrap(), row[1].parse().unwrap());
        assert_eq!(layout.decode(id).unwrap().unix_ms().to_string(), row[2]);
        assert_eq!([id.to_base32(), id.to_base62(), id.to_hex()], row[3..6]);
        assert_eq!(
            [Id::from_base32(row[3]), Id::from_base62(row[4]), Id::from_hex(row[5])],
            [Ok(id); 3]
        );
        #[cfg(feature = "jiff")]
        {
            let dated = rimeid::Dated::new(layout, jiff::tz::offset(8));
            assert_eq!((&*dated.format(id).unwrap(), dated.parse(row[6])), (row[6], Ok(id)));
        }
    }
}

#[test]
fn a_fence_record_of_format_1_opens() {
    let site = Site::file();
    let store = site.open();
    Generator::builder(Layout::DEFAULT).store(&store).build().unwrap();
    overwrite(
        &store,
        "_fence",
        "default",
        include_str!("../fixtures/fence-1/default.txt").trim_end(),
    );
    let found = store.namespace("default").unwrap().unwrap();
    assert_eq!(
        (found.quiet_until_unix_ms, found.reach),
        (Some(T0 + 100_001), Some(crate::support::ms(85_001)))
    );
}
