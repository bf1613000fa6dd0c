//! The container of examples/kubernetes.yaml, run as a process with what a kubelet would give it.

use std::{fs, process::Command};

use serde_json::Value;

use super::server::Server;
use crate::support::{
    stores::{Site, kubectl},
    *,
};

crate::on_servers!([k8s] the_manifest_s_container_serves_and_follows_its_token_as_root);

/// Mounts the folder in `$0` where a pod has its service account, for this process alone.
const MOUNT: &str = "d=/var/run/secrets/kubernetes.io/serviceaccount; mount -t tmpfs none /var/run && \
                     mkdir -p $d && mount --bind \"$0\" $d && exec \"$@\"";

fn the_manifest_s_container_serves_and_follows_its_token_as_root(site: &Site) {
    // In a namespace of its own, this test can replace the service account.
    let home = &*site.name;
    let run =
        |args: &str| kubectl(&Vec::from_iter(["-n", home].into_iter().chain(args.split(' '))));
    let apply = || {
        kubectl(&[
            "-n",
            home,
            "apply",
            "-f",
            concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/kubernetes.yaml"),
        ])
    };
    run(&format!("create namespace {home}"));
    apply();
    let deployment: Value = serde_json::from_str(&run("get deployment rimeid -o json")).unwrap();
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];

    let account = site.folder.path();
    let write_token =
        || fs::write(account.join("token"), run("create token rimeid").trim()).unwrap();
    write_token();
    fs::write(account.join("namespace"), home).unwrap();
    let servers = std::env::var("RIMEID_TEST_SERVERS").unwrap();
    fs::copy(format!("{servers}/cert.pem"), account.join("ca.crt")).unwrap();
    let port = fs::read_to_string(format!("{servers}/k8s/port")).unwrap();

    let store = container["env"][1]["value"].as_str().unwrap().replace("$(NAMESPACE)", home);
    let variables = [
        (container["env"][1]["name"].as_str().unwrap(), &*store),
        (container["env"][2]["name"].as_str().unwrap(), "s3cret"),
        ("KUBERNETES_SERVICE_HOST", "127.0.0.1"),
        ("KUBERNETES_SERVICE_PORT", port.trim()),
        ("RIMEID_PORT", "tcp://127.0.0.1:8080"),
        ("PATH", "/usr/bin:/bin"),
    ];
    assert_eq!(container["args"], serde_json::json!(["serve", "--listen", "0.0.0.0:8080"]));
    let mut pods = [(); 2].map(|()| {
        let mut command = Command::new("unshare");
        command.args(["--mount", "sh", "-c", MOUNT]).arg(account).arg(env!("CARGO_BIN_EXE_rimeid"));
        Server::try_run(command, "--create-keys --horizon 3s", &variables)
            .unwrap_or_else(|log| panic!("{log}"))
    });
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(pods[0].get(container[probe]["httpGet"]["path"].as_str().unwrap()).status, 200);
    }
    let take = |pod: &Server, path| {
        pod.ask(&format!("GET {path}?count=1000"), "authorization: Bearer s3cret\r\n")
    };
    for path in ["/v1/ids", "/v1/segments/Orders"] {
        assert_distinct(pods.iter().flat_map(|pod| take(pod, path).ids()).collect());
    }
    assert_eq!(run("get leases").matches("(pid ").count(), 2);

    // The old token dies with its account, once the API server's cache has let go of it.
    run("delete serviceaccount rimeid");
    let have_logged =
        |pods: &[Server], text| pods.iter().all(|pod| pod.log().contains(text)).then_some(());
    eventually("the old token to fail", || have_logged(&pods, "does not accept the credentials"));
    apply();
    write_token();
    eventually("the new token to be used", || have_logged(&pods, "recovered"));
    for pod in &mut pods {
        assert_eq!(take(pod, "/v1/ids").status, 200);
        pod.terminate();
        assert!(pod.child.wait().unwrap().success());
    }
    assert!(!run("get leases").contains("(pid "));
}
