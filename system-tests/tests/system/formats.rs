//! serde, JSON Schema and OpenAPI.

use std::{collections::BTreeMap, fmt::Debug};

use rimeid::{Id, Layout};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{from_str, json, to_value};

use crate::OrderId;

const BIG: u64 = 738529527931269425;

#[test]
fn json_gets_a_string_and_gives_strings_or_integers() {
    assert_eq!(
        to_value((Id::new(BIG), OrderId::new(BIG))).unwrap(),
        json!(["738529527931269425", "738529527931269425"])
    );
    for text in ["\"738529527931269425\"", "738529527931269425", "\"\\u003738529527931269425\""] {
        assert_eq!(
            (from_str(text).ok(), from_str(text).ok()),
            (Some(Id::new(BIG)), Some(OrderId::new(BIG)))
        );
    }
    for (text, message) in [
        ("7.3e17", "7.3e17 is a float"),
        ("5.0", "is a float"),
        ("18446744073709551616", "is a float"),
        ("-1", "-1 is not an ID"),
        ("\"12x\"", "position 3"),
        ("null", "expected an ID"),
    ] {
        let error = from_str::<Id>(text).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
    }
}

#[test]
fn binary_formats_get_a_u64() {
    let bytes = postcard::to_allocvec(&OrderId::new(BIG)).unwrap();
    assert_eq!(bytes, postcard::to_allocvec(&BIG).unwrap());
    assert_eq!(postcard::from_bytes(&bytes), Ok(Id::new(BIG)));
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Inner {
    id: OrderId,
    #[serde(with = "rimeid::as_number")]
    number: OrderId,
    #[serde(with = "rimeid::as_number::option")]
    none: Option<Id>,
    by_id: BTreeMap<Id, u8>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
enum Untagged {
    Id(Id),
    Flattened {
        #[serde(flatten)]
        inner: Inner,
    },
}

fn assert_round_trips<T: Debug + PartialEq + Serialize + DeserializeOwned>(value: &T) {
    assert_eq!(&from_str::<T>(&serde_json::to_string(value).unwrap()).unwrap(), value);
    let mut cbor = Vec::new();
    ciborium::into_writer(value, &mut cbor).unwrap();
    assert_eq!(&ciborium::from_reader::<T, _>(&cbor[..]).unwrap(), value);
}

#[test]
fn ids_work_as_map_keys_and_inside_flattened_and_untagged_types() {
    let inner = Inner {
        id: OrderId::new(BIG),
        number: OrderId::new(7),
        none: None,
        by_id: [(Id::new(u64::MAX), 1)].into(),
    };
    let expected = json!({"id": "738529527931269425", "number": 7, "none": null, "by_id": {"18446744073709551615": 1}});
    assert_eq!(to_value(&inner).unwrap(), expected);
    assert_round_trips(&inner);
    assert_round_trips(&[Untagged::Flattened { inner }, Untagged::Id(Id::new(BIG))]);
}

#[test]
fn a_layout_reads_from_a_configuration_file() {
    #[derive(Debug, Deserialize)]
    struct Config {
        layout: Layout,
        owner: Id,
    }

    let config: Config = toml::from_str("layout = 'twitter'\nowner = 5").unwrap();
    assert_eq!((config.layout, config.owner), (Layout::TWITTER, Id::new(5)));
    assert!(
        toml::from_str::<Config>("layout = 'time:41'")
            .unwrap_err()
            .to_string()
            .contains("seq:BITS")
    );
    assert_round_trips(&Layout::SONYFLAKE);
}

#[test]
fn schemas_describe_an_id_as_a_string() {
    #[derive(schemars::JsonSchema, utoipa::ToSchema)]
    #[allow(dead_code)]
    struct Order {
        id: OrderId,
        related: Vec<Id>,
    }

    #[derive(utoipa::OpenApi)]
    #[openapi(components(schemas(Order)))]
    struct Api;

    let schema = to_value(schemars::schema_for!(Order)).unwrap()["properties"].take();
    let api =
        to_value(<Api as utoipa::OpenApi>::openapi()).unwrap()["components"]["schemas"].take();
    for id in [&schema["id"], &schema["related"]["items"], &api["OrderId"], &api["Id"]] {
        assert_eq!(
            (&id["type"], &id["pattern"]),
            (&json!("string"), &json!("^[0-9]{1,20}$")),
            "{id}"
        );
    }
    assert_eq!(to_value(schemars::schema_for!(Layout)).unwrap()["type"], "string");
}
