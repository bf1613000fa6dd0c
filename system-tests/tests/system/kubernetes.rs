//! What is particular to the Kubernetes store. `cli/tests/it/serve/kubernetes.rs` runs the manifest.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use rimeid::{
    ErrorKind, Generator, Layout, Segment, Store,
    store::{Backend, Severity},
};

use crate::support::{
    stores::{Site, assert_opens_format_1, kubectl},
    *,
};

crate::on_servers!([k8s]
    kubectl_shows_who_holds_what,
    any_name_works_and_a_list_has_every_page,
    a_deleted_object_is_an_alarm_and_is_not_brought_back,
    a_missing_permission_is_named_by_its_verb,
    throttling_is_waited_out_and_an_unknown_outcome_is_not_sent_again,
    a_bad_url_or_kubeconfig_is_refused_without_its_secrets,
    the_stored_format_opens,
);

fn run(args: &str) -> String {
    kubectl(&Vec::from_iter(args.split(' ')))
}

/// The store in a new Kubernetes namespace, in which our service account has these verbs.
fn with_verbs(site: &Site, home: &str, verbs: &str) -> Store {
    run(&format!("create namespace {home}"));
    run(&format!("-n {home} create role ids --resource=leases --verb={verbs}"));
    run(&format!("-n {home} create rolebinding ids --role=ids --serviceaccount=ids:rimeid"));
    let store = Store::open(&site.url.replace("//ids", &format!("//{home}"))).unwrap();
    eventually("the Role", || {
        store.get("n", "k").ok().map(drop).or(store.list("n").ok().map(drop))
    });
    store
}

fn kubectl_shows_who_holds_what(site: &Site) {
    let layout = OwnEpoch::like(Layout::JS);
    let ids =
        Generator::builder(*layout).store(&site.url).namespace(&site.name).node(7).build().unwrap();
    let name = format!("rimeid.{}.7", site.name);
    let holder = format!(
        "{} (pid {}) until 20",
        site.open().leases(&site.name).unwrap()[0].host,
        std::process::id()
    );
    assert!(run(&format!("get leases {name}")).contains(&holder));

    run(&format!("label lease {name} team=orders"));
    ids.close().unwrap();
    let released = run(&format!("get leases {name} --show-labels"));
    assert!(!released.contains("pid") && released.contains("team=orders"), "{released}");
}

fn any_name_works_and_a_list_has_every_page(site: &Site) {
    let store = site.open();
    let odd = [
        "a-b",
        "a.b",
        "a_b",
        "-a",
        "a-",
        "-",
        "x",
        &"😀".repeat(128),
        &"k".repeat(60),
        &"k".repeat(61),
        &"k".repeat(128),
    ];
    let mut keys: Vec<_> =
        (0..1100).map(|key| key.to_string()).chain(odd.map(str::to_owned)).collect();
    let namespace = format!("{}{}", site.name, "订".repeat(100));
    on_threads(4, |part| {
        for key in keys.iter().skip(part).step_by(4) {
            assert!(store.compare_and_set(&namespace, key, None, key).unwrap().is_some(), "{key}");
        }
    });
    let mut listed: Vec<_> =
        store.list(&namespace).unwrap().into_iter().map(|(_, record)| record.value).collect();
    listed.sort_unstable();
    keys.sort_unstable();
    assert_eq!(listed, keys);
}

fn a_deleted_object_is_an_alarm_and_is_not_brought_back(site: &Site) {
    let store = with_verbs(site, &site.name, "get,list,create,update");
    let events = Events::default();
    let layout = OwnEpoch::like(Layout::JS);
    let builder = Generator::builder(*layout).store(&store).horizon(ms(6000));
    let ids = builder.on_event(events.handler()).build().unwrap();
    let segment =
        Segment::builder(&store, "key").create(1).on_event(events.handler()).build().unwrap();
    store.compare_and_set("n", "k", None, "old").unwrap();
    let old = store.get("n", "k").unwrap();
    run(&format!("-n {} delete leases --all", site.name));

    assert_eq!(
        (store.compare_and_set("n", "k", old.as_ref(), "back"), store.get("n", "k")),
        (Ok(None), Ok(None))
    );
    store.compare_and_set("n", "k", None, "new").unwrap().unwrap();
    assert_eq!(store.compare_and_set("n", "k", old.as_ref(), "stale"), Ok(None));
    assert_eq!(segment.fill(&mut [0; 2000]).unwrap_err().kind(), ErrorKind::UnknownKey);
    let alarms = || events.texts().concat().matches("has lost a write").count();
    eventually("both alarms", || (alarms() == 2).then_some(()));
    eventually("a new claim", || ids.next_id().ok());

    run(&format!("-n {} annotate lease rimeid.n.k rimeid/value-", site.name));
    assert_eq!(store.get("n", "k").unwrap_err().kind(), ErrorKind::BadRecord);
}

fn a_missing_permission_is_named_by_its_verb(site: &Site) {
    let verbs = ["get", "list", "create", "update"];
    for missing in verbs {
        let others =
            verbs.into_iter().filter(|&verb| verb != missing).collect::<Vec<_>>().join(",");
        let store = with_verbs(site, &format!("{}-{missing}", site.name), &others);
        let error = Generator::builder(Layout::JS)
            .isolated()
            .store(&store)
            .build()
            .and_then(|ids| ids.close())
            .unwrap_err();
        assert!(
            error.to_string().contains(&format!("the verb `{missing}` on leases is forbidden")),
            "{error}"
        );
        let findings = store.check().unwrap();
        let danger = findings.iter().find(|finding| finding.severity == Severity::Danger).unwrap();
        assert!(danger.message.ends_with(&format!("on leases: {missing}")), "{danger:?}");
    }
}

/// A real server cannot be made to give these replies on demand, so a script stands in for it.
fn throttling_is_waited_out_and_an_unknown_outcome_is_not_sent_again(site: &Site) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let path = site.folder.path().join("kubeconfig");
    let address = listener.local_addr().unwrap();
    let kubeconfig = format!(
        "contexts: [{{ name: a, context: {{ cluster: a }} }}]\nclusters: [{{ name: a, cluster: {{ server: 'http://{address}' }} }}]"
    );
    fs::write(&path, kubeconfig).unwrap();
    let replies =
        ["429 x\r\nretry-after: 0", "429 x", "201 x", "429 x\r\nretry-after: 60", "504 x", "409 x"];
    let server = std::thread::spawn(move || {
        for (reply, stream) in replies.into_iter().zip(listener.incoming()) {
            let mut stream = BufReader::new(stream.unwrap());
            stream.read_until(b'}', &mut Vec::new()).unwrap();
            let reply =
                format!("HTTP/1.1 {reply}\r\nconnection: close\r\ncontent-length: 2\r\n\r\n{{}}");
            stream.get_mut().write_all(reply.as_bytes()).unwrap();
            let _ = std::io::copy(&mut stream, &mut std::io::sink());
        }
    });
    let store = Store::open(&format!("k8s://ids?context=a&kubeconfig={}", path.display())).unwrap();
    let create = || store.compare_and_set("n", "k", None, "");
    assert!(create().unwrap().is_some());
    assert_eq!(
        create().unwrap_err().to_string(),
        "k8s://ids: the API server is throttling our requests"
    );
    assert!(create().unwrap_err().to_string().contains("status 504"));
    assert_eq!(create(), Ok(None));
    server.join().unwrap();
}

fn a_bad_url_or_kubeconfig_is_refused_without_its_secrets(site: &Site) {
    for bad in
        ["k8s://", "k8s://Ids", "k8s://ids/more", "k8s://u:s3cret@ids", "k8s://ids?token=s3cret"]
    {
        assert!(Store::open(bad).unwrap_err().to_string().starts_with("expected k8s://NAMESPACE"));
    }
    let path = site.folder.path().join("kubeconfig");
    let good = fs::read_to_string(site.url.split_once("kubeconfig=").unwrap().1).unwrap();
    let with_user = |user| {
        format!("{}users: [{{ name: test, user: {user} }}]", good.split("users:").next().unwrap())
    };
    for (text, message) in [
        (with_user("{ token: s3cret"), "the kubeconfig is not valid"),
        (with_user("{ token: s3cret }"), "does not accept the credentials"),
        (with_user("{ exec: { command: sh, args: [-c, 'echo s3cret; false'] } }"), "log-in failed"),
        (with_user("{ exec: { command: echo, args: ['{s3cret'] } }"), "log-in failed"),
        (
            good.replace("server:", "proxy-url: 'socks5://a:s3cret@127.0.0.1:1', server:"),
            "must be an http://",
        ),
    ] {
        fs::write(&path, text).unwrap();
        let store = Store::open(&format!("k8s://ids?kubeconfig={}", path.display())).unwrap();
        let error = store.get("n", "k").unwrap_err().to_string();
        assert!(error.contains(message) && !error.contains("s3cret"), "{error}");
    }
}

fn the_stored_format_opens(site: &Site) {
    let store = with_verbs(site, &site.name, "get,list,create,update");
    kubectl(&[
        "-n",
        &site.name,
        "create",
        "-f",
        concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/k8s-1/leases.yaml"),
    ]);
    assert_opens_format_1(&store);
}
