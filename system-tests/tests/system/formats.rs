//! serde, JSON Schema and OpenAPI.

use std::{collections::BTreeMap, fmt::Debug};

use rimeid::{Id, Layout};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{from_str, json, to_value};

use crate::{OrderId, PublicId};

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

#[test]
fn a_public_text_is_the_only_form_in_every_format_and_schema() {
    let id = PublicId::new(175928847299117063);
    assert_eq!(
        to_value((id, id.to_text())).unwrap(),
        json!(["ord_04W86BB0G4007", "ord_04W86BB0G4007"])
    );
    assert_eq!(rmp_serde::to_vec(&id).unwrap(), rmp_serde::to_vec("ord_04W86BB0G4007").unwrap());
    assert_eq!(postcard::from_bytes(&postcard::to_allocvec(&id).unwrap()), Ok(id));
    assert_round_trips(&BTreeMap::from([(id, Some(id))]));
    for (text, message) in
        [("7", "the text of a PublicId"), ("\"usr_04W86BB0G4007\"", "has \"usr\"")]
    {
        assert!(from_str::<PublicId>(text).unwrap_err().to_string().contains(message));
    }

    let open_api = to_value(<PublicId as utoipa::PartialSchema>::schema()).unwrap();
    for schema in [to_value(schemars::schema_for!(PublicId)).unwrap(), open_api] {
        assert_eq!(schema["pattern"], "^ord_[0-9A-TV-Za-tv-z]{13}$");
        assert_eq!(
            serde_json::from_value(schema["examples"][0].clone()).ok(),
            Some(PublicId::new(BIG))
        );
    }
}

#[test]
fn utoipa_composes_an_id_into_other_types() {
    #[derive(utoipa::ToSchema)]
    #[allow(dead_code)]
    struct Page<T: utoipa::ToSchema> {
        items: T,
    }

    #[derive(utoipa::OpenApi)]
    #[openapi(components(schemas(Page<Vec<OrderId>>)))]
    struct Api;

    let api = <Api as utoipa::OpenApi>::openapi().to_json().unwrap();
    assert!(api.contains("\"array\"") && api.contains("^[0-9]{1,20}$"), "{api}");
    let optional = to_value(<Option<OrderId> as utoipa::PartialSchema>::schema()).unwrap();
    assert!(optional["oneOf"].to_string().contains("^[0-9]{1,20}$"), "{optional}");
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Shared {
    #[serde(with = "rimeid::as_string")]
    id: OrderId,
    #[serde(with = "rimeid::as_string::option")]
    parent: Option<Id>,
}

#[test]
fn xml_reads_back_elements_attributes_and_lists() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct Order {
        #[serde(rename = "@owner")]
        owner: Id,
        id: OrderId,
        public: PublicId,
        parent: Option<Id>,
        line: Vec<Id>,
        shared: Shared,
    }

    let (id, shared) = (Id::new(7), Shared { id: OrderId::new(7), parent: Some(Id::new(BIG)) });
    let order = Order {
        owner: id,
        id: id.into(),
        public: id.into(),
        parent: Some(id),
        line: vec![id; 2],
        shared,
    };
    let xml = quick_xml::se::to_string(&order).unwrap();
    assert!(xml.contains("<id>7</id>"), "{xml}");
    for spelling in ["<id>7</id>", "<id type=\"long\">7</id>", "<id><![CDATA[7]]></id>"] {
        assert_eq!(
            quick_xml::de::from_str::<Order>(&xml.replace("<id>7</id>", spelling)).unwrap(),
            order
        );
    }
    for bad in ["<id/>", "<id>7x</id>", "<id><a>7</a></id>"] {
        assert!(
            quick_xml::de::from_str::<Order>(&xml.replace("<id>7</id>", bad)).is_err(),
            "{bad}"
        );
    }
    assert!(from_str::<Id>(r#"{"id": "7"}"#).unwrap_err().to_string().contains("expected an ID"));
}

#[test]
fn as_string_shares_binary_formats_with_programs_that_write_strings() {
    for (parent, text) in [(Some(Id::new(1)), json!("1")), (None, json!(null))] {
        let ours = Shared { id: OrderId::new(BIG), parent };
        let theirs = json!({ "id": "738529527931269425", "parent": text });
        let packed = rmp_serde::to_vec_named(&theirs).unwrap();
        assert_eq!(rmp_serde::from_slice::<Shared>(&packed).unwrap(), ours);
        assert_eq!(rmp_serde::to_vec_named(&ours).unwrap(), packed);
        let mut cbor = Vec::new();
        ciborium::into_writer(&theirs, &mut cbor).unwrap();
        assert_eq!(ciborium::from_reader::<Shared, _>(&cbor[..]).unwrap(), ours);
        assert_eq!(postcard::from_bytes(&postcard::to_allocvec(&ours).unwrap()), Ok(ours));
    }
}

#[test]
fn settings_read_from_a_configuration_file() {
    let text = "layout = 'twitter'\nnode = 7\nmax-skew = '1m'\nper_thread = true";
    let config: rimeid::Config = toml::from_str(text).unwrap();
    assert_eq!(
        format!("{config:?}"),
        r#"Config { layout: "twitter", max_skew: "1m", node: "7", per_thread: "true" }"#
    );
    assert_eq!(from_str::<rimeid::Config>(r#"{"node": null}"#).unwrap().get("node"), None);
    for (text, message) in [
        (r#"{"horizon": 60}"#, r#"bad setting horizon="60": expected a duration"#),
        (r#"{"node": 1024}"#, "does not fit in 10 bits"),
        (r#"{"node": 1.5}"#, r#"bad setting node="1.5""#),
        (r#"{"nodes": [1, 2]}"#, "for the setting nodes"),
        (r#"{"max_skew": "1s", "max-skew": "2s"}"#, "max-skew is given twice"),
        (r#"{"store:mysql://a:hunter2@b/c": null}"#, "unknown setting store;"),
        (r#"{"stor": "mysql://a:hunter2@b/c"}"#, "did you mean store?"),
        (r#""mysql://a:hunter2@b/c""#, "a table of rimeid's settings"),
    ] {
        let error = from_str::<rimeid::Config>(text).unwrap_err().to_string();
        assert!(error.contains(message) && !error.contains("hunter2"), "{error}");
    }
    assert_round_trips(&rimeid::Rollback::default());
}

#[test]
fn a_status_serialises() {
    let (ids, _) = crate::support::manual(Layout::DEFAULT, |builder| builder);
    let expected = json!({
        "node": 1, "ready": true, "lead_ms": 0, "rollbacks": 0, "full_ticks": 0, "refusals": 0,
        "lease_left_ms": null, "store_error": null,
    });
    assert_eq!(to_value(ids.status()).unwrap(), expected);
}
