//! IDs in `BIGINT` columns, through SeaORM and tokio-postgres.
#![cfg(feature = "heavy")]

use rimeid::Id;
use sea_orm::{
    ActiveValue::Set, ConnectOptions, Database, QueryOrder, Schema, entity::prelude::*,
    sea_query::Table,
};

use crate::{OrderId, PublicId, support::stores::Site};

const MAX: u64 = i64::MAX.unsigned_abs();

mod order {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "orm_orders")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: crate::PublicId,
        pub coupon: Option<rimeid::Id>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(has_many = "super::line::Entity")]
        Lines,
    }

    impl Related<super::line::Entity> for Entity {
        fn to() -> RelationDef {
            Relation::Lines.def()
        }
    }

    impl ActiveModelBehavior for ActiveModel {}
}

mod line {
    use sea_orm::entity::prelude::*;

    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "orm_lines")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: crate::OrderId,
        pub order_id: crate::PublicId,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(
            belongs_to = "super::order::Entity",
            from = "Column::OrderId",
            to = "super::order::Column::Id"
        )]
        Order,
    }

    impl Related<super::order::Entity> for Entity {
        fn to() -> RelationDef {
            Relation::Order.def()
        }
    }

    impl ActiveModelBehavior for ActiveModel {}
}

async fn ids_are_primary_and_foreign_keys(url: &str) {
    let db =
        Database::connect(ConnectOptions::new(url).max_connections(1).to_owned()).await.unwrap();
    let schema = Schema::new(db.get_database_backend());
    db.execute(&schema.create_table_from_entity(order::Entity)).await.unwrap();
    db.execute(&schema.create_table_from_entity(line::Entity)).await.unwrap();

    let new_order =
        |id, coupon| order::ActiveModel { id: Set(PublicId::new(id)), coupon: Set(coupon) };
    let new_line = |id, order| line::ActiveModel {
        id: Set(OrderId::new(id)),
        order_id: Set(PublicId::new(order)),
    };
    let small = new_order(1, None).insert(&db).await.unwrap();
    let big = new_order(MAX, Some(Id::new(738529527931269425))).insert(&db).await.unwrap();
    assert_eq!((big.id.get(), big.coupon), (MAX, Some(Id::new(738529527931269425))));
    let line = new_line(7, MAX).insert(&db).await.unwrap();
    assert!(new_line(8, 2).insert(&db).await.is_err(), "there is no such order");

    assert_eq!(line.find_related(order::Entity).one(&db).await, Ok(Some(big.clone())));
    let orders = order::Entity::find().filter(order::Column::Id.is_in([small.id, big.id]));
    let orders = orders.order_by_asc(order::Column::Id).all(&db).await.unwrap();
    assert_eq!(orders, [small, big]);
    assert_eq!(orders.load_many(line::Entity, &db).await, Ok(vec![vec![], vec![line]]));

    // Neither may panic, nor meet the row of another ID.
    assert!(new_order(MAX + 2, None).insert(&db).await.is_err());
    let found = order::Entity::find_by_id(PublicId::new(MAX + 1)).one(&db).await;
    assert!(!matches!(found, Ok(Some(_))), "{found:?}");

    db.execute_unprepared("INSERT INTO orm_orders (id) VALUES (-1)").await.unwrap();
    let error = order::Entity::find().all(&db).await.unwrap_err();
    assert!(error.to_string().contains("-1 is not an ID"), "{error}");
    db.execute(Table::drop().table(line::Entity)).await.unwrap();
    db.execute(Table::drop().table(order::Entity)).await.unwrap();
}

#[tokio::test]
#[ignore = "runs with the tests that need servers"]
async fn sea_orm_on_sqlite() {
    ids_are_primary_and_foreign_keys("sqlite::memory:").await;
}

#[tokio::test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
async fn sea_orm_on_mysql() {
    ids_are_primary_and_foreign_keys(&Site::server("mysql").url).await;
}

#[tokio::test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
async fn sea_orm_on_postgres() {
    let url = Site::server("postgres").url;
    ids_are_primary_and_foreign_keys(&url).await;

    let db = Database::connect(&url).await.unwrap();
    let ids = vec![OrderId::new(MAX)];
    let echo = sea_orm::Statement::from_sql_and_values(
        db.get_database_backend(),
        "SELECT $1",
        [ids.clone().into()],
    );
    assert_eq!(db.query_one_raw(echo).await.unwrap().unwrap().try_get_by_index(0), Ok(ids));
}

#[tokio::test]
#[ignore = "needs a server: scripts/servers run cargo test --workspace --all-features -- --ignored"]
async fn tokio_postgres_with_arrays() {
    let url = Site::server("postgres").url;
    let (client, connection) = tokio_postgres::connect(&url, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    let id = PublicId::new(MAX);
    let ids = vec![OrderId::new(0), OrderId::new(MAX)];
    let echo = "SELECT $1::BIGINT, $2::BIGINT[], $3::BIGINT, -1::BIGINT, 1::INTEGER";
    let row = client.query_one(echo, &[&id, &ids, &None::<Id>]).await.unwrap();
    assert_eq!((row.get(0), row.get(1), row.get(2)), (id, ids.clone(), None::<Id>));
    assert_eq!(row.get::<_, i64>(0), i64::MAX);
    assert!(format!("{:?}", row.try_get::<_, Id>(3)).contains("Negative"));
    assert!(row.try_get::<_, Id>(4).is_err());
    let error = client.query_one(echo, &[&Id::new(MAX + 1), &ids, &id]).await.unwrap_err();
    assert!(format!("{error:?}").contains("AboveI64"), "{error:?}");
}
