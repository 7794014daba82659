//! Metrics, logs, and moving to another cluster.

use crate::support::api::Objects;
use crate::support::cluster::{CHART, controller_log, run, try_run};
use crate::support::plugin::{Plugin, squeezed};
use crate::support::s3::S3;
use crate::support::*;

/// The `expr` of every rule and panel.
fn queries(value: &Value) -> Vec<String> {
    let below = value.as_object().into_iter().flat_map(|object| object.values()).chain(value.items());
    below.flat_map(queries).chain(value["expr"].as_str().map(str::to_owned)).collect()
}

#[tokio::test]
async fn metrics_and_logs_tell_what_happens_and_every_query_names_a_metric() {
    let s = Scenario::alone_with(
        "observed",
        "--set controller.logFormat=json,queue.maxRuns=1,metrics.dashboard=true",
    )
    .await;
    let service = s.api_in(api::Kind("api/v1", "services"), HOME).get("terraform-controller-metrics").await;
    let scrape = format!("curl -sf -m 2 http://{}:38080/metrics", service["spec"]["clusterIP"].text());
    let shows = async |lines: &[&str]| {
        until(&format!("{lines:?}"), async || {
            let page = try_run(&scrape, "").await?;
            let has = |line: &&str| page.contains(&format!("\nterraform_controller_{line}\n"));
            if lines.iter().all(has) { Ok(page) } else { Err(page) }
        })
        .await
    };
    s.create("slow", json!({"hcl": s.cloud.slow("")})).await;
    s.cloud.until_held(1).await;
    s.create("gated", json!({"hcl": ECHO, "requireApproval": "Always"})).await;
    shows(&[
        "leader 1",
        "active_runs 1",
        "queue_depth 1",
        r#"configurations{reason="Queued",kind="Working"} 1"#,
    ])
    .await;
    s.cloud.release();
    let page = shows(&[
        "queue_depth 0",
        "active_runs 0",
        "waiting_approvals 1",
        "queue_wait_seconds_count 2",
        r#"runs_total{operation="apply",result="Succeeded"} 1"#,
        r#"run_duration_seconds_count{operation="apply"} 2"#,
        r#"api_errors_total{kind="refused"} 0"#,
    ])
    .await;
    assert!(!page.contains("observed"));

    let log = controller_log().await;
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let story = lines
        .iter()
        .filter(|line| line["span"]["object"] == "observed/slow")
        .map(|line| format!("{} {}", line["run"], line["reason"].text()));
    assert_eq!(story.collect::<Vec<_>>(), ["1 Applying", "1 Applied"]);
    assert!(lines.len() <= 8 && lines.iter().all(|line| line["level"] == "INFO"), "{log}");

    let rules = run(&format!("helm template x {CHART} --set metrics.alerts=true,metrics.serviceMonitor=true -s templates/metrics.yaml")).await;
    let rules: Vec<Value> = serde_saphyr::from_multiple(&rules).unwrap();
    let of_kind = |kind| rules.iter().find(|rule| rule["kind"] == kind).unwrap();
    assert_eq!(
        of_kind("ServiceMonitor")["spec"]["endpoints"][0]["port"],
        service["spec"]["ports"][0]["name"]
    );
    let dashboard = s.api_in(CONFIG_MAPS, HOME).get("terraform-controller-dashboard").await;
    let panels =
        queries(&serde_json::from_str(dashboard["data"]["terraform-controller.json"].text()).unwrap());
    let alerts = queries(of_kind("PrometheusRule"));
    assert!(!panels.is_empty() && !alerts.is_empty());
    for query in panels.iter().chain(&alerts) {
        let words = query.split(|c: char| !c.is_alphanumeric() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("terraform_")).collect();
        let exists = |name: &&str| page.lines().any(|line| line.split([' ', '{']).next() == Some(name));
        assert!(!names.is_empty() && names.iter().all(exists), "{query}");
    }
    let as_rules: Vec<_> = panels
        .iter()
        .enumerate()
        .map(|(index, query)| json!({"record": format!("panel{index}"), "expr": query}))
        .collect();
    for file in
        [&of_kind("PrometheusRule")["spec"], &json!({"groups": [{"name": "panels", "rules": as_rules}]})]
    {
        try_run("promtool check rules /dev/stdin", &file.to_string()).await.unwrap();
    }
    s.finish().await;
}

/// An API server with no node. `run-tests` stops the server.
async fn second_cluster() -> (String, kube::Client) {
    let directory = cluster::setting("CLUSTER_DIR") + "-second";
    let port = cluster::setting("CLUSTER_PORT").parse::<u16>().unwrap() + 1;
    run(&format!("env CLUSTER_DIR={directory} CLUSTER_PORT={port} tests/cluster/cluster up --no-node")).await;
    let file = format!("{directory}/admin.kubeconfig");
    let config = kube::config::Kubeconfig::read_from(&file).unwrap();
    (file, config.try_into().unwrap())
}

#[tokio::test]
async fn a_backup_carries_on_in_another_cluster_with_no_run() {
    let s = Scenario::alone("moving").await;
    let s3 = S3::start().await;
    s.create_provider("p", "custom").await;
    s.put_credentials("p", "TOKEN: canary-token").await;
    s.put("ConfigMap", "settings", json!({"v": "set"})).await;
    let first = json!({"hcl": ([ID, ECHO].concat()), "providerRef": s.reference("p"), "variablesFrom": [{"configMapRef": {"name": "settings"}}], "writeConnectionSecretToRef": s.reference("out")});
    s.create("first", first).await;
    s.create("external", json!({"hcl": ([ID, ECHO].concat()), "backend": {"inline": s3.block("c")}, "variablesFrom": [{"name": "v", "outputRef": {"name": "first", "output": "id"}}]})).await;
    let before = [s.ready("first").await, s.ready("external").await];

    s.put_policy("a", json!({"rules": [{"name": "r", "effect": "Warn"}]})).await;

    let tf = Plugin::new("-n moving");
    let doctor = squeezed(&tf.ok("doctor").await);
    for line in
        ["ok controller 1 of 1 replicas", "ok leader terraform-controller-", "ok admission", "ok policies"]
    {
        assert_contains(&doctor, line);
    }
    s.create("busy", json!({"hcl": s.cloud.slow("")})).await;
    s.cloud.until_held(1).await;
    tf.fails("backup all.json", 1, "moving/busy").await;
    s.cloud.release();
    s.delete_and_wait("busy").await;
    tf.ok("backup all.json").await;
    tf.fails("backup all.json", 1, "exists").await;

    let (kubeconfig, client) = second_cluster().await;
    let there = Plugin::new(&format!("--kubeconfig {kubeconfig} --home elsewhere -n moving"));
    there.fails("doctor", 1, "problems found: 1").await;
    kubectl(&format!("--kubeconfig {kubeconfig} create namespace elsewhere")).await;
    kubectl(&format!("--kubeconfig {kubeconfig} apply --server-side -f crds")).await;
    kubectl(&format!("--kubeconfig {kubeconfig} wait --for=condition=Established -f crds")).await;
    let program = env!("CARGO_BIN_EXE_terraform-controller");
    let mut controller = servers::command(&format!(
        "{program} --home elsewhere --image none --health-addr 127.0.0.1:0 --metrics-addr 0"
    ));
    let _controller =
        controller.env("KUBECONFIG", &kubeconfig).env("RUST_LOG", "off").kill_on_drop(true).spawn().unwrap();

    let restore = format!("restore {}", tf.file("all.json").display());
    there.fails(&restore, 1, "pass --yes").await;
    there.ok(&format!("{restore} --yes")).await;
    for before in before {
        // A Configuration may be Ready before its dependency has a status, and its message then says so.
        let is_as_before =
            |config: &Value| config.reason() == "Applied" && config.message() == before.message();
        let after = Objects::new(&client, CONFIGURATIONS, "moving")
            .until(before.name(), "settled", is_as_before)
            .await;
        assert_eq!(
            [&after["status"]["apply"], &after["status"]["runs"]],
            [&before["status"]["apply"], &before["status"]["runs"]]
        );
    }
    let jobs = Objects::new(&client, JOBS, "moving").list().await;
    assert_eq!((jobs.len(), there.ok("state pull first").await), (0, tf.ok("state pull first").await));
    assert_eq!(there.json("state history first").await["items"].items().len(), 1);
    assert_contains(&squeezed(&there.ok(&format!("{restore} --yes")).await), "Provider 0");
    assert!(!Objects::new(&client, api::POLICIES, "").get("moving-a").await.is_null());
    s.finish().await;
}
