//! Plans on the pull requests of a real Gitea.

use crate::support::forge::{Forge, REPOSITORY};
use crate::support::gitea::USER;
use crate::support::plugin::Plugin;
use crate::support::tenant::{PODS_TOKEN, Tenant, call};
use crate::support::{cluster, *};

fn resource(name: &str, input: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{ input = {input} }}\n")
}

async fn start_with_forge(namespace: &str, files: &[(&str, &str)], values: Value) -> (Scenario, Forge) {
    let forge = Forge::start(files).await;
    (forge.scenario(namespace, values).await, forge)
}

async fn until_pull_requests_condition(s: &Scenario, name: &str, reason: &str, words: &str) -> Value {
    let condition = |config: &Value| config.condition("PullRequests").clone();
    s.until(name, words, |config| {
        condition(config)["reason"] == reason && condition(config)["message"].text().contains(words)
    })
    .await
}

#[tokio::test]
async fn one_comment_has_the_plan_of_the_merge_and_merging_approves_just_that_plan() {
    let first = resource("a", "1");
    let (s, forge) = start_with_forge(
        "pulls",
        &[("app/main.tf", &first), ("public/main.tf", &first)],
        json!({"replicaCount": 2}),
    )
    .await;
    let tf = Plugin::new("-n pulls");
    let mut public = forge.spec("public", "24h");
    public["git"]["pullRequests"]["comment"] = json!("Summary");
    s.create("public", public).await;
    s.create_ready("app", forge.spec("app", "24h")).await;
    s.edit("app", json!({"requireApproval": "Always", "git": {"pullRequests": {"approveOnMerge": true}}}))
        .await;

    // The branch falls behind `main`, and another user posts a comment with our marker.
    let hostile = resource("b", r#""```\n/close\n@ann""#)
        + &resource("c", r#"{ password = sensitive("canary-sensitive") }"#);
    let head = forge.push("one", &[("app/b.tf", &hostile), ("public/b.tf", &resource("unseen", "1"))]).await;
    let main = forge.push("main", &[("app/later.tf", &resource("later", "1"))]).await;
    assert_eq!(s.approve("app").await.plan()["revision"], main);
    let before = s.ready("app").await;
    let one = forge.open("ann", "one").await;
    let marker = json!({"body": "<!-- terraform-controller -->"});
    forge.api("ann", "POST", &format!("/issues/{one}/comments"), marker).await;
    let rows = [
        "`pulls/app` | 2 to add, 0 to change, 0 to destroy",
        "`pulls/public` | 1 to add, 0 to change, 0 to destroy",
    ];
    let comment = forge.says(one, &rows).await;
    assert!(comment.contains("terraform_data.b will be created") && !comment.contains("unseen"), "{comment}");
    let html = forge.gitea.render(&comment).await;
    assert!(html.contains("@ann") && !html.contains("href") && html.matches("<pre").count() == 1, "{html}");
    forge
        .has_statuses(
            &head,
            &["terraform (bot) success", "terraform/pulls/app success", "terraform/pulls/public success"],
        )
        .await;
    let after =
        s.until("app", "planned", |config| config["status"]["pullRequests"][0]["result"] == "Planned").await;
    assert_eq!((after.condition("Ready"), after.plan()), (before.condition("Ready"), before.plan()));
    assert_contains(&tf.ok("previews app").await, "2 to add");
    assert_contains(
        &tf.ok(&format!("plan public --pr {one}")).await,
        "terraform_data.unseen will be created",
    );
    assert_contains(&tf.ok(&format!("logs app --pr {one}")).await, "== plan");

    // A new leader finds the comment again.
    kubectl(&format!("delete -n {HOME} pod -l app=terraform-controller")).await;
    forge::receiver().await;
    let head = forge.push("one", &[("app/d.tf", &resource("d", "1"))]).await;
    forge.says(one, &[&head[..12], "`pulls/app` | 3 to add", rows[1]]).await;
    s.after_a_reconcile("app").await;
    forge.merge(one).await;
    let comment = until("both to be applied", async || {
        Some(forge.says(one, &[]).await)
            .filter(|text| text.matches("Applied by run").count() == 2)
            .ok_or(String::new())
    })
    .await;
    assert_contains(&comment, "terraform_data.d will be created");
    assert_contains(&tf.ok("runs app").await, &format!("ann (merged pull request {one})"));

    // The state changes between the plan and the merge.
    forge.push("two", &[("app/e.tf", &resource("e", "1"))]).await;
    let two = forge.open("ann", "two").await;
    forge.says(two, &["`pulls/app` | 1 to add"]).await;
    forge.push("main", &[("app/sneaked.tf", &resource("sneaked", "1"))]).await;
    s.awaiting_approval("app").await;
    forge.merge(two).await;
    forge
        .says(
            two,
            &["has another plan, which awaits approval", "+ |   # terraform_data.sneaked will be created"],
        )
        .await;
    s.says("app", "AwaitingApproval", "2 to add").await;
    s.approve("app").await;
    forge.says(two, &["Applied by run"]).await;

    let rules = json!([{"name": "look", "effect": "Warn"}]);
    s.put_policy("dba", json!({"approvers": {"groups": ["dba"]}, "rules": rules})).await;
    forge.push("three", &[("app/f.tf", &resource("f", "1"))]).await;
    let three = forge.open("ann", "three").await;
    forge.says(three, &["`pulls/app` | 1 to add", "Warn `pulls-dba/look`"]).await;
    forge.merge(three).await;
    forge.says(three, &["The plan of run", "awaits approval"]).await;
    assert_contains(s.after_a_reconcile("app").await.message(), "0 of 1 approvals from group dba");
    s.edit("app", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn a_plan_cannot_write_gives_way_leaves_nothing_and_is_not_made_for_strangers() {
    let (s, forge) = start_with_forge(
        "pulls-limits",
        &[("main.tf", &resource("a", "1"))],
        json!({"console": cluster::idle_console()}),
    )
    .await;
    for name in ["writer", "reader"] {
        s.put_credentials(name, &format!("WHO: canary-{name}")).await;
        s.create_provider(name, "custom").await;
    }
    let mut spec = forge.spec("", "5s");
    spec["providerRef"] = s.reference("writer");
    spec["git"]["pullRequests"]["providerRef"] = s.reference("reader");
    let applied = s.create_ready("c", spec.clone()).await;
    let mut elsewhere = s.manifest("other", spec);
    elsewhere["spec"]["git"]["pullRequests"]["providerRef"]["namespace"] = json!("kube-system");
    let refusal = Tenant::new(&s, "edit").await.try_out(&elsewhere).await.unwrap_err();
    assert_contains(&refusal, "spec.git.pullRequests.providerRef needs the right to use providers/reader");

    let hanging = format!(
        "data \"terraform_remote_state\" \"slow\" {{\nbackend = \"http\"\nconfig = {{ address = \"{}/gate/slow\" }}\n}}",
        s.cloud.url
    );
    let head = forge.push("slow", &[("slow.tf", &hanging)]).await;
    let slow = forge.open("ann", "slow").await;
    s.cloud.until_held(1).await;
    forge.has_statuses(&head, &["terraform (bot) pending", "terraform/pulls-limits/c pending"]).await;
    let pod = s.running_pod().await;
    let state = format!(
        "/api/v1/namespaces/{}/secrets/{}",
        applied["status"]["backend"]["namespace"].text(),
        s.state_of(&applied).1
    );
    let inputs = s
        .secrets_named("tf-inputs-")
        .await
        .into_iter()
        .find(|secret| secret.name().ends_with("-pr"))
        .unwrap();
    let usual_inputs = format!("/api/v1/namespaces/{HOME}/secrets/{}", inputs.name().trim_end_matches("-pr"));
    for (method, path, expected) in
        [("GET", &state, "200"), ("PATCH", &state, "403"), ("GET", &usual_inputs, "403")]
    {
        assert_eq!(call(&pod, PODS_TOKEN, method, path, &json!({})).await, expected, "{method} {path}");
    }
    let record =
        format!("/api/v1/namespaces/{HOME}/secrets/{}", s.secrets_named("tf-record-").await[0].name());
    assert_eq!(call(&pod, PODS_TOKEN, "PATCH", &record, &json!({"immutable": true})).await, "403");
    let given = std::io::read_to_string(flate2::read::GzDecoder::new(&decode(&inputs["data"]["inputs"])[..]))
        .unwrap();
    assert!(given.contains("canary-reader") && !given.contains("canary-writer"));
    assert!(!given.contains(&forge.token) && !pod.to_string().contains(&forge.token));

    // An apply takes priority over the pull request's plan, and so does a new push.
    let main = forge.push("main", &[("main.tf", &resource("a", "2"))]).await;
    s.until("c", "applied", |config| config.reason() == "Applied" && config["status"]["revision"] == main)
        .await;
    s.cloud.until_held(2).await;
    let head = forge.push("slow", &[("slow.tf", ""), ("main.tf", &resource("a", "3"))]).await;
    let link = format!("https://terraform.example.com/configurations/pulls-limits/c/plan?pr={slow}");
    forge.says(slow, &["Conflicts with the branch", "main.tf", &link]).await;
    forge.has_statuses(&head, &["terraform (bot) failure", "terraform/pulls-limits/c failure"]).await;
    forge.api("ann", "PATCH", &format!("/pulls/{slow}"), json!({"state": "closed"})).await;
    let runs = s.until("c", "rid of it", |config| config["status"]["pullRequests"].is_null()).await.runs();
    let report = s.api(SECRETS).get("c-tf-report").await;
    assert!(report["data"].as_object().unwrap().keys().all(|key| !key.starts_with("pr-")));
    until_true("its objects to go", async || {
        !s.leftovers().await.iter().any(|name| name.ends_with("-pr") || name.contains("-plan-"))
    })
    .await;

    forge.gitea.add_collaborator(REPOSITORY, "eve", "read").await;
    forge.push("theirs", &[("theirs.tf", &hanging)]).await;
    let by_a_reader = forge.open("eve", "theirs").await;
    forge.api("ann", "POST", "/forks", json!({})).await;
    let from_a_fork = forge.open("ann", "ann:theirs").await;
    forge.commit("no-branch", &[("theirs.tf", &hanging)]).await;
    forge.git.run(REPOSITORY, "push origin HEAD:refs/for/main/no-branch").await;
    let words = format!(
        "{} (from a fork), {from_a_fork} (from a fork), {by_a_reader} (by someone who may not write)",
        from_a_fork + 1
    );
    assert_eq!(until_pull_requests_condition(&s, "c", "Succeeded", &words).await.runs(), runs);
    assert_eq!((forge.comments(by_a_reader).await.len(), forge.comments(from_a_fork).await.len()), (0, 0));

    forge.gitea.api("bot", "DELETE", "/users/bot/tokens/first", Value::Null).await;
    until_pull_requests_condition(&s, "c", "Unauthorized", "has expired").await;
    let main = forge.push("main", &[("main.tf", &resource("a", "4"))]).await;
    s.until("c", "applied", |config| config.reason() == "Applied" && config["status"]["revision"] == main)
        .await;
    s.put("Secret", "forge", json!({"token": forge.gitea.token("bot", "second").await + "\n"})).await;
    until_pull_requests_condition(&s, "c", "Succeeded", "The forge answers").await;
    s.edit("c", json!({"git": {"pullRequests": {"apiUrl": format!("{}/api/v1", s.cloud.url)}}})).await;
    assert_eq!(
        until_pull_requests_condition(&s, "c", "HostNotAllowed", "git.allowedHosts").await.reason(),
        "Applied"
    );
    assert_eq!(s.cloud.count("api/v1/user"), 0);
    s.finish().await;
}

#[tokio::test]
async fn a_public_repository_gets_only_the_summary_unless_the_spec_asks_for_the_plan() {
    let first = resource("a", "1");
    let (s, forge) =
        start_with_forge("public", &[("unset/main.tf", &first), ("asked/main.tf", &first)], json!({})).await;
    let repository = format!("/repos/{}/{REPOSITORY}", USER);
    forge.gitea.api(USER, "PATCH", &repository, json!({"private": false})).await;
    let mut asked = forge.spec("asked", "24h");
    asked["git"]["pullRequests"]["comment"] = json!("Plan");
    s.create("asked", asked).await;
    s.create_ready("unset", forge.spec("unset", "24h")).await;

    forge
        .push("one", &[("unset/b.tf", &resource("unseen", "1")), ("asked/b.tf", &resource("shown", "1"))])
        .await;
    let number = forge.open("ann", "one").await;
    let comment =
        forge.says(number, &["`public/unset` | 1 to add", "terraform_data.shown will be created"]).await;
    assert!(!comment.contains("unseen"), "{comment}");
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_commit_goes_in_the_order_of_dependencies_and_the_fix_for_one_can_be_planned() {
    let module = |command: &str| {
        format!(
            "resource \"terraform_data\" \"t\" {{\ntriggers_replace = {command:?}\nprovisioner \"local-exec\" {{ command = {command:?} }}\n}}\n\
             output \"command\" {{ value = {command:?} }}"
        )
    };
    let root = "variable \"v\" { default = \"\" }\nmodule \"m\" { source = \"../shared\" }\noutput \"command\" { value = module.m.command }";
    let files = [("shared/main.tf", &*module("true")), ("dev/main.tf", root), ("prod/main.tf", root)];
    let (s, forge) = start_with_forge("in-order", &files, json!({})).await;
    let mut prod = forge.spec("prod", "24h");
    prod["variablesFrom"] = json!([{"name": "v", "outputRef": {"name": "dev", "output": "command"}}]);
    // `prod` names the branch that `dev` follows by default.
    prod["gitRef"] = json!({"branch": "main"});
    s.create("dev", forge.spec("dev", "24h")).await;
    let new = prod.clone();
    s.create_ready("prod", prod).await;

    forge.push("main", &[("shared/main.tf", &module("false"))]).await;
    s.reason("dev", "ApplyFailed").await;
    assert_eq!(s.says("prod", "DependencyNotReady", "dev").await.runs(), 1);

    s.create("new", new).await;
    s.reason("new", "DependencyNotReady").await;

    // Until its first run, a Configuration's called modules are unknown, so its own directory must change too.
    forge.push("fix", &[("shared/main.tf", &module("true fixed")), ("prod/notes.tf", "# Fixed.")]).await;
    let fix = forge.open("ann", "fix").await;
    forge.says(fix, &["`in-order/prod` | 1 to add, 0 to change, 1 to destroy, with the last outputs"]).await;
    forge.says(fix, &["`in-order/new` | 1 to add, 0 to change, 0 to destroy, with the last outputs"]).await;
    forge.merge(fix).await;
    let prod = s.shows("prod", "command", "true fixed").await;
    assert!(prod["status"]["runs"].items().iter().all(|run| run["result"] != "ApplyFailed"), "{prod}");
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_comment_follows_a_change_that_is_taken_back_outdated_or_fails_after_its_merge() {
    let (s, forge) =
        start_with_forge("pulls-later", &[("app/main.tf", &resource("a", "1"))], json!({})).await;
    let tf = Plugin::new("-n pulls-later");
    s.create_ready("app", forge.spec("app", "24h")).await;
    let has_statuses = async |commit: &str, state: &str| {
        let all = format!("terraform (bot) {state}");
        let own = format!("terraform/pulls-later/app {state}");
        forge.has_statuses(commit, &[&all, &own]).await;
    };

    forge.push("back", &[("app/main.tf", &resource("a", "2"))]).await;
    let back = forge.open("ann", "back").await;
    forge.says(back, &["1 to change"]).await;
    kubectl(&format!("delete -n {HOME} pod -l app=terraform-controller")).await;
    forge::receiver().await;
    forge
        .push("back", &[("app/main.tf", &resource("a", "1")), ("manifest.yaml", "kind: Configuration")])
        .await;
    forge.says(back, &["changes no module. Edits of manifests are not planned here"]).await;

    let failing =
        "resource \"terraform_data\" \"b\" {\nprovisioner \"local-exec\" { command = \"false\" }\n}";
    let head = forge.push("fails", &[("app/b.tf", failing)]).await;
    let fails = forge.open("ann", "fails").await;
    has_statuses(&head, "success").await;
    let main = forge.push("main", &[("app/c.tf", &resource("c", "1"))]).await;
    s.until("app", "applied", |config| config.reason() == "Applied" && config["status"]["revision"] == main)
        .await;
    forge.says(fails, &["Outdated"]).await;
    has_statuses(&head, "failure").await;
    let history = tf.answering("runs app", "").await;
    assert_contains(&history.out, "committed by test");
    assert_contains(&history.err, "Those were plans of pull requests");

    s.edit("app", json!({"requireApproval": "Always"})).await;
    let head = forge.push("fails", &[("app/note.tf", "")]).await;
    has_statuses(&head, "success").await;
    forge.merge(fails).await;
    s.approve("app").await;
    let is_planned_again =
        |config: &Value| config.reason() == "AwaitingApproval" && config["status"]["attention"] == "Failed";
    s.until("app", "planned again", is_planned_again).await;
    forge.says(fails, &["ApplyFailed", "awaits approval"]).await;
    has_statuses(&head, "failure").await;
    s.edit("app", json!({"requireApproval": null})).await;
    s.finish().await;
}
