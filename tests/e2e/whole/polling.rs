//! Following the commits of a repository.

use crate::support::cluster::{self, metric, try_run};
use crate::support::git::Git;
use crate::support::gitea::Gitea;
use crate::support::plugin::Plugin;
use crate::support::*;

async fn polls() -> u64 {
    metric("terraform-controller-metrics", "git_polls_total{result=\"succeeded\"}").await
}

/// Waits until the Configuration has handled `commit`, and returns the number of its runs so far.
async fn runs_after(s: &Scenario, name: &str, commit: &str) -> u64 {
    let has_seen = |config: &Value| {
        config.reason() == "Applied" && config.condition("Polled")["message"].text().contains(commit)
    };
    s.until(name, &format!("applied, having seen {commit}"), has_seen).await.runs()
}

#[tokio::test]
async fn a_push_starts_a_run_of_just_those_that_it_touches_with_one_poll_for_all() {
    let git = Git::start().await;
    let gitea = Gitea::start().await;
    let s = Scenario::alone("polling").await;
    cluster::apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": HOME, "name": "hook"}, "stringData": {"token": "canary-hook\n"}})).await;
    cluster::helm_install_with(
        &json!({"git": {"allowedHosts": [gitea.host()], "webhook": {"secretName": "hook"}}}),
    )
    .await;
    let push = async |files: &[(&str, &str)]| {
        let commit = git.commit("a", files).await;
        git.run("a", &format!("push {} main", gitea.push_url("a"))).await;
        commit
    };
    let main = "variable \"v\" {}\nmodule \"m\" { source = \"../modules/m\" }\noutput \"v\" { value = \"${var.v} ${module.m.v}\" }";
    git.commit("a", &[("shared/versions.tf", ""), ("app/main.tf", main)]).await;
    std::os::unix::fs::symlink("../shared/versions.tf", git.path("a/app/versions.tf")).unwrap();
    let first = push(&[
        ("modules/m/main.tf", "output \"v\" { value = 1 }"),
        ("envs/prod.tfvars", "v = 1"),
        ("other/main.tf", ECHO),
    ])
    .await;
    let receiver = forge::receiver().await;
    gitea.add_webhook("a", &receiver, "canary-hook").await;

    let credentials = s.put("Secret", "gitea", gitea.credentials()).await;
    let spec = |path: &str| json!({"remote": gitea.url("a"), "path": path, "gitCredentialsSecretReference": credentials, "git": {"pollInterval": "24h"}});
    let mut app = spec("app");
    json_patch::merge(
        &mut app,
        &json!({"varFiles": ["envs/prod.tfvars"], "git": {"watchPaths": ["templates/**/*.json"]}}),
    );
    s.create("app", app).await;
    s.create("other", spec("other")).await;
    assert_eq!([runs_after(&s, "app", &first).await, runs_after(&s, "other", &first).await], [1, 1]);

    let mut runs = 1;
    let polls_before = polls().await;
    let pushes = [
        ("README.md", "a", false),
        ("application/main.tf", "", false),
        ("templates/a/b.yaml", "", false),
        ("modules/m/main.tf", "output \"v\" { value = 2 }", true),
        ("envs/prod.tfvars", "v = 2", true),
        ("templates/a/b.json", "", true),
        ("shared/versions.tf", "# edited", true),
        ("app/more.tf", "", true),
    ];
    for (file, text, touches) in pushes {
        let commit = push(&[(file, text)]).await;
        runs += u64::from(touches);
        assert_eq!(
            [runs_after(&s, "app", &commit).await, runs_after(&s, "other", &commit).await],
            [runs, 1],
            "{file}"
        );
    }
    // Gitea may report the very first push late, and a poll in the second in which an apply ended is repeated.
    // So there is at most one extra poll for each run. Polling for each Configuration would add one for each
    // push.
    let spare_polls = polls().await - polls_before - pushes.len() as u64;
    assert!(spare_polls <= runs, "{spare_polls} polls more than pushes");
    assert_eq!(s.ready("app").await.output("v"), "2 2");
    assert_contains(&Plugin::new("-n polling").ok("runs app").await, "new commit");
    let forged =
        try_run(&format!("curl -sSf -H X-Gitlab-Token:wrong --data-binary @- {receiver}"), "{}").await;
    assert_contains(&forged.unwrap_err(), "401");

    s.edit("app", json!({"requireApproval": "Always"})).await;
    let commit = push(&[("envs/prod.tfvars", "v = 3")]).await;
    assert_eq!(s.approve("app").await.plan()["revision"], commit);
    s.shows("app", "v", "3 2").await;

    // No webhook notifies a new leader of what was pushed while there was no leader.
    kubectl(&format!("scale -n {HOME} deployment/terraform-controller --replicas 0")).await;
    kubectl(&format!("wait -n {HOME} --for delete pod -l app=terraform-controller --timeout 2m")).await;
    let commit = push(&[("other/more.tf", "")]).await;
    kubectl(&format!("scale -n {HOME} deployment/terraform-controller --replicas 1")).await;
    assert_eq!(runs_after(&s, "other", &commit).await, 2);
    s.edit("app", json!({"requireApproval": null})).await;
    s.finish().await;
}

#[tokio::test]
async fn polls_go_by_ssh_or_as_a_github_app_to_allowed_hosts_and_say_what_stops_them() {
    let git = Git::start().await;
    let app = github::app().await;
    let mut hosts = git.hosts().to_vec();
    hosts.push(app["githubAppBaseURL"].text().replace("https://", ""));
    let ids = json!({"runAsUser": 1234, "runAsGroup": 1234});
    let s = Scenario::alone_with_values(
        "polling-logins",
        &json!({"git": {"allowedHosts": hosts}, "podSecurityContext": ids}),
    )
    .await;
    let says = |text: &str| format!("output \"v\" {{ value = {text:?} }}");
    git.commit("a", &[("main.tf", &says("one"))]).await;
    git.run("a", "tag -a -m release stable").await;
    for (name, url, credentials, reference) in [
        ("ssh", git.ssh_url("a"), git.ssh_credentials(), json!({"tag": "stable"})),
        ("app", git.https_url("a"), app, json!({"branch": "main"})),
    ] {
        let credentials = s.put("Secret", name, credentials).await;
        s.create(name, json!({"remote": url, "gitRef": reference, "gitCredentialsSecretReference": credentials, "git": {"pollInterval": "5s"}})).await;
    }
    for name in ["ssh", "app"] {
        s.shows(name, "v", "one").await;
    }
    git.commit("a", &[("main.tf", &says("two"))]).await;
    git.run("a", "commit --amend -m rewritten").await;
    git.run("a", "tag -f -a -m release stable").await;
    let commit = git.run("a", "rev-parse HEAD").await;
    for name in ["ssh", "app"] {
        assert_eq!(s.shows(name, "v", "two").await["status"]["revision"], commit.trim());
    }

    let fails = async |name: &str, reason: &str, words: &str| {
        let is_reported = |config: &Value| {
            config.condition("Polled")["reason"] == reason
                && config.condition("Polled")["message"].text().contains(words)
        };
        s.until(name, words, is_reported).await
    };
    s.put("Secret", "app", json!({"githubAppID": "8"})).await;
    assert_eq!(fails("app", "PollFailed", "The GitHub App gets no token").await.reason(), "Applied");
    s.put("Secret", "app", json!({"githubAppID": "7"})).await;
    fails("app", "Succeeded", commit.trim()).await;
    git.run("a", "tag -d stable").await;
    fails("ssh", "PollFailed", "has no refs/tags/stable").await;

    let unlisted = &s.cloud.url;
    s.create(
        "elsewhere",
        json!({"remote": format!("{unlisted}/a"), "suspend": true, "git": {"pollInterval": "5s"}}),
    )
    .await;
    fails("elsewhere", "HostNotAllowed", "git.allowedHosts does not list").await;
    assert_eq!(s.cloud.count("a/info/refs"), 0);
    s.finish().await;
}
