//! `define_id!`, in a crate that may have none of the integrations.

use rimeid::Id;

/// Names that the macro must not pick up.
#[allow(dead_code)]
type Result<T> = std::result::Result<T, ()>;

rimeid::define_id!(pub(crate) OrderId);

#[test]
fn a_typed_id_converts_like_a_plain_one() {
    let order = OrderId::new(48_879);
    let id = Id::new(48_879);
    assert_eq!(format!("{order} {order:?}"), "48879 OrderId(48879)");
    assert_eq!(format!("{id:x} {id:#08X} {order:x} {order:X}"), "beef 0x00BEEF beef BEEF");
    assert_eq!((Id::from(order), u64::from(order), i64::try_from(order)), (id, 48_879, Ok(48_879)));
    assert_eq!(
        (order.to_base32(), order.to_base62(), order.to_hex()),
        (id.to_base32(), id.to_base62(), id.to_hex())
    );
    let all = [
        "48879".parse(),
        OrderId::try_from(48_879_i64),
        OrderId::from_base32(&id.to_base32()),
        OrderId::from_base62(&id.to_base62()),
        OrderId::from_hex("000000000000beef"),
        Ok(OrderId::from_be_bytes(order.to_be_bytes())),
        Ok(id.into()),
        Ok(48_879_u64.into()),
    ];
    assert_eq!(all, [Ok(order); 8]);
    assert!(OrderId::try_from(-1_i64).is_err() && order < OrderId::new(48_880));
}

rimeid::define_id!(PublicId, prefix = "ord");
rimeid::define_id!(LiveKey, form = base62, prefix = "key_live",);
rimeid::define_id!(Longest, prefix = "abcdefghijklmnopqrstuvw", form = decimal);
rimeid::define_id!(Bare, form = hex);

#[test]
fn a_public_text_round_trips_in_each_form() {
    let id = 175928847299117063;
    assert_eq!(format!("{:>18}", PublicId::new(id)), " ord_04W86BB0G4007");
    assert_eq!(String::from(LiveKey::new(id).to_text()), "key_live_0Czks0tP37X");
    assert_eq!(Bare::new(id).to_string(), "0271065ac1020007");
    assert_eq!("ord_o4w86bb0g4007".parse(), Ok(PublicId::new(id)));

    let mut random = fastrand::Rng::with_seed(1);
    for id in (0..1000).map(|_| random.u64(..) >> random.u32(..64)).chain([0, u64::MAX]) {
        assert_eq!(PublicId::new(id).to_text().parse(), Ok(PublicId::new(id)));
        assert_eq!(LiveKey::new(id).to_text().parse(), Ok(LiveKey::new(id)));
        assert_eq!(Longest::new(id).to_text().parse(), Ok(Longest::new(id)));
        assert_eq!(Bare::new(id).to_text().parse(), Ok(Bare::new(id)));
    }
}

#[test]
fn another_prefix_is_refused_by_name_and_positions_count_the_prefix() {
    for (text, message) in [
        ("usr_04W86BB0G4007", r#"expected an ID with the prefix "ord", but this has "usr""#),
        ("ord_x_04W86BB0G4007", r#"expected an ID with the prefix "ord", but this has "ord_x""#),
        ("04W86BB0G4007", r#"expected an ID with the prefix "ord", but this has none"#),
        ("_04W86BB0G4007", r#"expected an ID with the prefix "ord", but this has none"#),
        ("ord_04U86BB0G4007", "'U' at position 7 is not a base32 digit"),
        ("ord_04", "a base32 ID has 17 characters, but this ends at position 6"),
    ] {
        assert_eq!(text.parse::<PublicId>().unwrap_err().to_string(), message);
    }
    assert_eq!("ord_0271065ac1020007".parse::<Bare>().unwrap_err().position(), Some(0));
}

rimeid::define_id!(TweetId, layout = rimeid::Layout::TWITTER);
rimeid::define_id!(PostId, prefix = "post", layout = rimeid::Layout::TWITTER, form = hex);

#[test]
fn a_layout_gives_a_type_its_time_and_leaves_its_text() {
    let tweet = TweetId::new(1161933043923300353);
    let post = PostId::new(1161933043923300353);
    assert_eq!(format!("{tweet} {post}"), format!("1161933043923300353 post_{}", tweet.to_hex()));
    assert_eq!(
        (tweet.unix_ms(), post.parts()),
        (Ok(1_565_861_400_000), rimeid::Layout::TWITTER.decode(tweet))
    );
    assert!(TweetId::new(u64::MAX).unix_ms().is_err());
    #[cfg(feature = "jiff")]
    assert_eq!(tweet.timestamp().unwrap().to_string(), "2019-08-15T09:30:00Z");
}

#[test]
fn the_calls_that_take_an_id_take_every_type() {
    let layout = rimeid::layout!("time:41,node:6,seq:12,line:4:tag,epoch=0");
    let ids = crate::support::manual(layout, |ids| ids).0;
    let mut orders = [OrderId::default(); 4];
    ids.fill(&mut orders[..2]).unwrap();
    assert_eq!(ids.try_fill(&mut orders[2..]), Ok(2));
    let tagged: OrderId =
        layout.apply_tags(layout.tags(&[("line", 2)]).unwrap(), orders[3]).unwrap();
    let parts = layout.decode(tagged).unwrap();
    assert_eq!((parts.seq(), parts.field("line")), (3, Some(2)));
}

#[cfg(feature = "opaque")]
mod opaque {
    use std::sync::LazyLock;

    use rimeid::OpaqueKey;

    /// The key of the test vector in "The SIMON and SPECK Families of Lightweight Block Ciphers".
    const HEX: &str = "1b1a1918131211100b0a090803020100";
    static KEY: LazyLock<OpaqueKey> = LazyLock::new(|| HEX.parse().unwrap());

    rimeid::define_id!(Hidden, prefix = "ord", form = hex, opaque = KEY);

    #[test]
    fn the_public_text_is_the_published_cipher_s() {
        let id = Hidden::new(0x3b72_6574_7475_432d);
        assert_eq!(id.to_string(), "ord_8c6fa548454e028b");
        assert_eq!("ord_8c6fa548454e028b".parse(), Ok(id));
        assert!((0..1000).chain([u64::MAX]).all(|value| KEY.reveal(KEY.hide(value)) == value));
    }

    #[test]
    fn debug_and_errors_do_not_show_the_number() {
        assert_eq!(
            format!("{:?}", Hidden::new(0x3b72_6574_7475_432d)),
            "Hidden(ord_8c6fa548454e028b)"
        );
        let error = i64::try_from(Hidden::new(u64::MAX - 1)).unwrap_err();
        assert!(!format!("{error} {error:?}").contains(&(u64::MAX - 1).to_string()));
    }

    #[test]
    fn a_bad_key_is_never_shown() {
        let expected = "expected a key of 32 hex digits, as from `openssl rand -hex 16`";
        for bad in [&HEX[1..], &format!("{HEX}0"), &HEX.replace('a', "z"), &"é".repeat(16), ""] {
            let error = bad.parse::<OpaqueKey>().unwrap_err();
            assert_eq!(
                (error, &*error.to_string()),
                ("".parse::<OpaqueKey>().unwrap_err(), expected)
            );
        }
        assert!(format!(" {HEX}\r\n").parse::<OpaqueKey>().is_ok());
        let error = OpaqueKey::from_env("PATH").unwrap_err().to_string();
        assert_eq!(error, format!("PATH is unset or bad: {expected}"));
    }
}
