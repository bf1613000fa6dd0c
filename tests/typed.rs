//! `define_id!`, in a crate that may have none of the integrations.

use rimeid::Id;

/// Names that the macro must not pick up.
#[allow(dead_code)]
type Result<T> = std::result::Result<T, ()>;

rimeid::define_id!(pub(crate) OrderId);

#[test]
fn a_typed_id_converts_like_a_plain_one() {
    let (order, id) = (OrderId::new(48_879), Id::new(48_879));
    assert_eq!(format!("{order} {order:?}"), "48879 OrderId(48879)");
    assert_eq!(
        (order.id(), Id::from(order), u64::from(order), i64::try_from(order)),
        (id, id, 48_879, Ok(48_879))
    );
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
