//! A store's URL: its parameters, and the password in it.

use crate::support::stores::Site;
use rimeid::{Generator, Layout, Segment};

#[test]
fn a_url_in_a_name_s_place_is_refused_and_not_shown() {
    const URL: &str = "postgres://a:s3cret@db/shop";
    let site = Site::file();
    let store = site.open();
    let builder = Generator::builder(Layout::JS).store(&site.url);
    for shown in [
        format!("{:?}", builder.namespace(URL).build().unwrap_err()),
        format!("{:?}", Segment::builder(&store, URL).create(1).build().unwrap_err()),
        format!("{:?}", store.raise_counter(URL, 5).unwrap_err()),
        format!("{:?}", store.leases(URL).unwrap_err()),
        format!("{:?}", store.set_nodes(URL, 0..=1).unwrap_err()),
        format!("{:?}", store.free_node(URL, 0).unwrap_err()),
        format!("{:?}", rimeid::Store::open(&format!("file:{URL}")).unwrap_err()),
        format!("{:?}", Layout::parse(URL).unwrap_err()),
        format!("{:?}", URL.parse::<rimeid::Id>().unwrap_err()),
    ] {
        assert!(!shown.contains("s3c"), "{shown}");
    }
}

#[test]
#[cfg(all(feature = "postgres-own-tls", feature = "mysql-own-tls"))]
fn a_url_s_parameters_are_honoured_refused_or_warned_of() {
    for scheme in ["postgres", "mysql"] {
        let open =
            |tail: &str| rimeid::Store::open(&format!("{scheme}://user@127.0.0.1:1/db{tail}"));
        for known in
            ["?sslMode=VERIFY_IDENTITY", "?ssl_mode=verify-full", "?useSSL=true", "?useSSL=false"]
        {
            assert_eq!(open(known).unwrap().warnings(), [""; 0], "{known}");
        }
        for (tail, message) in [
            ("?sslfactory=x", "the parameter sslfactory in the store's URL is not supported"),
            ("?trustCertificateKeyStoreUrl=x", "is not supported"),
            ("?channel_binding=require", "is not supported"),
            ("?sslMode=maybe", "must be one of"),
            ("?sslmode=require&sslrootcert=system", "anyone can get a certificate"),
            ("?tls=skip-verify", "must be true or false"),
            ("?sslmode=require;password=s3cret", "has a ;"),
            ("&password=s3cret", "has a = in its host or database"),
            (";password=s3cret", "has a = in its host or database"),
        ] {
            let error = open(tail).unwrap_err().to_string();
            assert!(error.contains(message) && !error.contains("s3cret"), "{tail}: {error}");
        }
        let warnings = open("?connectTimeout=5&password=ab&s3cret").unwrap().warnings().join("\n");
        assert!(warnings.contains("connectTimeout") && !warnings.contains("s3cret"), "{warnings}");
    }
}
