//! What earlier versions stored on servers still opens.

use rimeid::{Store, store::StoreOptions};
use zookeeper_client::{Acls, Client, CreateMode};

use crate::{
    sql_stores::Database,
    support::stores::{Site, assert_opens_format_1},
};

crate::on_servers!([postgres mysql zookeeper] format_1_opens);

fn format_1_opens(site: &Site) {
    let fixture = |extension| {
        let path = format!(
            "{}/../tests/fixtures/format-1/{}.{extension}",
            env!("CARGO_MANIFEST_DIR"),
            site.kind
        );
        std::fs::read_to_string(path).unwrap()
    };
    if site.kind != "zookeeper" {
        let mut database = Database::new(site);
        database.run(&fixture("sql"));
        return assert_opens_format_1(
            &StoreOptions::new().set_up(false).fence(false).open(&database.url).unwrap(),
        );
    }
    let host = site.url.split('/').nth(2).unwrap();
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let client = Client::connect(host).await.unwrap();
        for (path, value) in fixture("tsv").lines().map(|line| line.split_once('\t').unwrap()) {
            let path = format!("/{}/{path}", site.name);
            client
                .mkdir(&path, &CreateMode::Persistent.with_acls(Acls::anyone_all()))
                .await
                .unwrap();
            client.set_data(&path, value.as_bytes(), None).await.unwrap();
        }
    });
    assert_opens_format_1(&Store::open(&format!("zk://{host}/{}", site.name)).unwrap());
}
