//! `kubectl tf`.

use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::laptop::Laptop;
use crate::support::plugin::{Plugin, as_tenant, squeezed};
use crate::support::*;

#[tokio::test]
async fn a_tenant_reviews_approves_runs_and_reads_with_rights_in_one_namespace() {
    let s = Scenario::new("cli").await;
    let tf = as_tenant(&s, "admin").await;
    let viewer = as_tenant(&s, "view").await;
    let spec = json!({"hcl": ([ID, ECHO].concat()), "variable": {"v": "\u{1b}]0;title\u{7}"}, "requireApproval": "Always", "writeConnectionSecretToRef": s.reference("out")});
    s.create("c", spec).await;
    let id = s.awaiting_approval("c").await.plan()["id"].text().to_owned();

    assert_contains(
        &squeezed(&tf.ok("status").await),
        "NAME STATUS DRIFT LAST RUN ATTENTION MESSAGE c AwaitingApproval -",
    );
    assert_contains(&tf.ok("status c").await, "Review the plan and approve it: kubectl tf approve c -n cli");
    assert_eq!(
        viewer.json("status configuration.terraform.core.oam.dev/c").await["status"]["plan"]["id"],
        id
    );
    assert_contains(&tf.ok("status -o yaml").await, "reason: AwaitingApproval");
    assert_eq!(tf.json("status -l team=other").await["items"], json!([]));
    tf.fails("status -A", 4, "cannot list resource \"configurations\"").await;
    tf.fails("status absent", 1, "there is no Configuration").await;
    tf.fails("status --no-such-flag", 2, "--no-such-flag").await;
    tf.fails("status --context absent", 4, "absent").await;
    viewer.fails("plan c", 4, "a right is missing: secrets \"c-tf-report\" is forbidden").await;

    assert_contains(&tf.ok("plan c").await, "+ resource \"random_id\" \"id\"");
    assert_contains(&tf.on_a_terminal("", "plan c").await, "\u{1b}[32m  + resource");
    assert!(
        !tf.ok("plan c").await.contains('\u{1b}')
            && !tf.on_a_terminal("NO_COLOR=1", "plan c").await.contains('\u{1b}')
    );
    tf.fails("approve c", 1, "pass --yes").await;
    tf.fails("approve c --yes --id other", 1, &format!("the plan that waits is {id}")).await;
    assert_eq!((tf.answering("approve c", "no\n").await.code, s.after_a_reconcile("c").await.runs()), (1, 1));
    let approved = tf.answering("approve c --wait", "yes\n").await;
    assert_eq!(approved.out.matches("random_id.id: create planned").count(), 1, "{approved:?}");
    assert!(
        approved.code == 0
            && approved.out.contains("will be created")
            && approved.out.contains("random_id.id: create done"),
        "{approved:?}"
    );

    let first = tf.ok("outputs c id").await;
    assert_eq!(first, s.ready("c").await.output("id"));
    let outputs = tf.ok("outputs c").await;
    assert!(
        outputs.contains("(sensitive)") && outputs.contains("\\u{1b}]0;title") && !outputs.contains("canary"),
        "{outputs}"
    );
    assert!(
        !tf.on_a_terminal("", "outputs c v").await.contains('\u{1b}')
            && !tf.ok("outputs c -o json").await.contains("canary")
    );
    tf.fails("outputs c planted_with_id", 1, "--show-sensitive").await;
    assert_eq!(tf.ok("outputs c planted_with_id --show-sensitive").await, "canary-in-output");
    viewer.fails("outputs c --show-sensitive", 4, "cannot get resource \"secrets\"").await;

    tf.fails("run c --replace random_id.id --wait", 3, "kubectl tf approve c").await;
    tf.ok("approve c --yes --wait").await;
    assert_ne!(tf.ok("outputs c id").await, first);
    assert!(!tf.ok("run c --wait").await.contains("random_id"));

    kubectl("label -n cli conf/c team=a").await;
    assert_eq!(tf.ok("suspend -l team=a").await, "cli/c suspended\n");
    tf.fails("run c", 1, "kubectl tf resume c").await;
    viewer.fails("resume c", 4, "cannot patch").await;
    tf.ok("resume c").await;

    let completions = async |words| tf.in_shell(&format!("kubectl __complete tf {words}"), "").await.out;
    assert_eq!(
        [completions("appr").await, completions("logs -n cli ''").await],
        ["approve\n:4\n", "c\n:4\n"]
    );
    assert_eq!(tf.in_shell("kubectl tf completion bash | bash -n", "").await.code, 0);

    s.delete("c").await;
    s.says("c", "AwaitingApproval", "destroy").await;
    assert_contains(&tf.ok("approve c --yes --wait").await, "destroyed and gone");
    s.finish().await;
}

#[tokio::test]
async fn a_run_is_followed_live_and_its_log_outlasts_its_pod() {
    let s = Scenario::new("cli-logs").await;
    let tf = as_tenant(&s, "edit").await;
    s.create_ready("c", json!({"hcl": ID})).await;
    s.edit("c", json!({"hcl": s.cloud.slow_module()})).await;
    s.cloud.until_held(1).await;

    let mut follow = tf.shell(&tf.line("logs c -f")).spawn().unwrap();
    let mut lines = BufReader::new(follow.stdout.take().unwrap()).lines();
    let mut seen = Vec::new();
    while let Some(line) = lines.next_line().await.unwrap() {
        if line == "terraform_data.slow: create started" {
            s.cloud.release();
        }
        seen.push(line + "\n");
    }
    assert!(follow.wait().await.unwrap().success());
    kubectl("delete -n cli-logs jobs --all --cascade=foreground").await;
    assert_eq!(tf.ok("logs c").await, seen.concat());
    assert_contains(&seen.concat(), "Apply complete!");

    s.edit("c", json!({"hcl": "output o { value = var.none }"})).await;
    s.reason("c", "PlanFailed").await;
    tf.fails("run c --wait", 1, "PlanFailed").await;
    assert_contains(&tf.ok("logs c").await, "An input variable with the name \"none\" has not been declared");
    s.edit("c", json!({"dependsOn": [{"name": "absent"}]})).await;
    s.reason("c", "DependencyNotReady").await;
    tf.fails("run c --wait --timeout 2s", 1, "the time is up").await;

    s.create("top", json!({"hcl": ID, "dependsOn": [{"name": "c"}, {"name": "top"}]})).await;
    s.reason("top", "DependencyCycle").await;
    let tree = "NAME STATUS top DependencyCycle ├─ c DependencyNotReady │ └─ absent Missing └─ top (see above) DependencyCycle";
    assert_eq!(squeezed(&tf.ok("tree top").await), tree);
    s.finish().await;
}

#[tokio::test]
async fn an_administrator_reads_replaces_restores_and_unlocks_a_state() {
    let s = Scenario::new("cli-state").await;
    let tf = Plugin::new("-n cli-state");
    s.create_ready(
        "c",
        json!({"hcl": ([ID, ECHO].concat()), "variable": {"v": "first"}, "deleteResource": false}),
    )
    .await;
    let first = tf.ok("state pull c").await;
    s.edit("c", json!({"variable": {"v": "second"}})).await;
    let ready = s.shows("c", "v", "second").await;
    as_tenant(&s, "edit")
        .await
        .fails(&format!("state pull c --home {HOME}"), 4, "cannot get resource \"secrets\"")
        .await;
    assert_eq!(tf.ok("state list c").await, "random_id.id\n");

    std::fs::write(tf.file("first.json"), format!("\u{feff}{}", first.replace('\n', "\r\n"))).unwrap();
    std::fs::write(tf.file("half.json"), &first[..first.len() / 2]).unwrap();
    tf.fails("state push c half.json --yes", 1, "cut short").await;
    tf.fails("state push c first.json --yes", 1, "--force").await;
    tf.fails("state push c first.json --force", 1, "pass --yes").await;
    let laptop = Laptop::on(&ready, "").await;
    let leases = s.api_in(LEASES, HOME);
    let lease = format!("lock-{}", s.state_of(&ready).1);
    leases.patch(&lease, json!({"spec": {"holderIdentity": "dead"}})).await;
    tf.fails("state push c first.json --force --yes", 1, "lock ID dead").await;
    assert_eq!(tf.answering("state unlock c", "yes\n").await.code, 0);

    let pushed = tf.ok("state push c first.json --force --yes").await;
    let backup = pushed
        .split_whitespace()
        .find(|word| word.contains(".tfstate.backup"))
        .unwrap()
        .trim_end_matches('.');
    assert_contains(&std::fs::read_to_string(tf.file(backup)).unwrap(), "second");
    assert_eq!(
        (s.shows("c", "v", "first").await.runs(), laptop.pull().await["outputs"]["v"]["value"].text()),
        (2, "first")
    );

    let (secrets, name) = s.state_of(&ready);
    secrets.delete(&name).await;
    secrets.patch(&name, json!({"metadata": {"finalizers": null}})).await;
    s.reason("c", "StateMissing").await;
    let copies = tf.json("state history c").await;
    assert_eq!(
        copies["items"].items().iter().map(|item| item["copy"].to_string()).collect::<Vec<_>>(),
        ["3", "2", "1"]
    );
    tf.fails("state restore c 9 --yes", 1, "no copy 9").await;
    tf.ok("state restore c 2 --yes").await;
    assert_eq!(s.shows("c", "v", "second").await.output("id"), ready.output("id"));

    let is_kept = async || tf.ok("state kept").await.contains(&name);
    assert!(!is_kept().await);
    s.delete_and_wait("c").await;
    assert!(is_kept().await);
    assert_eq!(tf.ok("state list c").await, "random_id.id\n");
    s.finish_keeping(1).await;
}

#[tokio::test]
async fn lint_needs_no_cluster_and_passes_the_examples() {
    let tf = Plugin::new("--kubeconfig /nonexistent");
    let examples = format!("{}/examples", env!("CARGO_MANIFEST_DIR"));
    assert_eq!(tf.json(&format!("lint {examples}")).await, json!({"checked": 29, "units": 2, "items": []}));
    let broken = std::fs::read_to_string(format!("{examples}/hello.yaml"))
        .unwrap()
        .replace("    words: 2", "    wrods: 2");
    let line = broken.lines().position(|line| line.contains("wrods")).unwrap() + 1;
    let ran = tf.answering("lint -", &broken).await;
    assert_eq!(
        (ran.code, ran.out),
        (1, format!("-:{line}: error: The module has no variable \"wrods\". Is it \"words\"?\n"))
    );
}
