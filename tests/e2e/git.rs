//! Modules in git repositories.

use crate::support::git::{Git, Silent, TOKEN};
use crate::support::*;

fn says(text: &str) -> String {
    format!("output \"v\" {{ value = {text:?} }}\n")
}

async fn spec_over_ssh(s: &Scenario, git: &Git, repository: &str) -> Value {
    let credentials = s.put("Secret", "ssh", git.ssh_credentials()).await;
    json!({"remote": git.ssh_url(repository), "gitCredentialsSecretReference": credentials})
}

#[tokio::test]
async fn private_modules_nest_over_ssh_and_https_for_apply_and_destroy() {
    let s = Scenario::new("git-nested").await;
    let git = Git::start().await;
    let transports = [
        ("ssh", "terraform", Git::ssh_url as fn(&Git, &str) -> String, git.ssh_credentials()),
        ("https", "opentofu", Git::https_url, git.https_credentials()),
    ];
    for (name, engine, url, credentials) in transports {
        let inner = format!("{name}-inner");
        git.commit(&inner, &[("main.tf", &s.cloud.mark(name))]).await;
        let main = format!(
            r#"module "inner" {{ source = "git::{}" }}
            module "sibling" {{ source = "../shared" }}
            output "v" {{ value = "${{module.sibling.v}}, shallow: ${{fileexists("../.git/shallow")}}" }}"#,
            url(&git, &inner)
        );
        git.commit(name, &[("shared/main.tf", &says("from a sibling"))]).await;
        let commit = git.commit(name, &[("app/main.tf", &main)]).await;

        let credentials = s.put("Secret", name, credentials).await;
        let spec = json!({"engine": engine, "remote": url(&git, name), "path": "app", "gitRef": {"branch": ""}, "gitCredentialsSecretReference": credentials});
        let ready = s.create_ready(name, spec).await;
        assert_eq!((ready.runs(), ready.output("v")), (1, "from a sibling, shallow: true"));
        assert_eq!(ready["status"]["revision"], commit);

        git.commit(name, &[("app/main.tf", "no longer a module")]).await;
        s.delete_and_wait(name).await;
        assert_eq!(s.cloud.life_of(name), (1, 1));
    }
    s.finish().await;
}

#[tokio::test]
async fn what_keeps_a_module_from_being_fetched_is_named() {
    let s = Scenario::new("git-refused").await;
    let git = Git::start().await;
    git.commit("a", &[("main.tf", &says("fine"))]).await;
    let good = spec_over_ssh(&s, &git, "a").await;
    let mut impostor = git.ssh_credentials();
    impostor["known_hosts"] = json!(git.known_host("user.pub"));
    let impostor = s.put("Secret", "impostor", impostor).await;
    let trusting =
        s.put("Secret", "wrong", json!({"token": "canary-wrong", "ca.crt": servers::certificate()})).await;
    let with_login = git.https_url("a").replace("://", "://user:");

    let cases = [
        (json!({"remote": "ext::sh -c id"}), "InvalidSpec", "spec.remote"),
        (json!({"remote": format!("file://{}", git.path("a"))}), "InvalidSpec", "spec.remote"),
        (json!({"remote": "--upload-pack=id:x"}), "InvalidSpec", "spec.remote"),
        (json!({"gitRef": {"branch": "--upload-pack=id"}}), "InvalidSpec", "spec.gitRef.branch"),
        (json!({"path": "../.."}), "InvalidSpec", "leads out of the repository"),
        (
            json!({"gitCredentialsSecretReference": s.reference("absent")}),
            "ReferenceNotFound",
            "git-refused/absent",
        ),
        (json!({"gitCredentialsSecretReference": impostor}), "SourceFailed", "Host key verification failed"),
        (
            json!({"remote": git.https_url("a"), "gitCredentialsSecretReference": trusting}),
            "SourceFailed",
            "Authentication failed",
        ),
        (json!({"remote": with_login}), "SourceFailed", "certificate"),
    ];
    for (index, (change, reason, words)) in cases.into_iter().enumerate() {
        let name = format!("c{index}");
        let mut spec = good.clone();
        json_patch::merge(&mut spec, &change);
        s.create(&name, spec).await;
        s.says(&name, reason, words).await;
        s.delete_and_wait(&name).await;
    }
    s.finish().await;
}

#[tokio::test]
async fn a_token_saved_with_a_line_break_works_and_a_modules_backend_is_overridden_only_if_asked() {
    let s = Scenario::new("git-files").await;
    let git = Git::start().await;
    git.commit("a", &[("main.tf", &format!("terraform {{\nbackend \"local\" {{}}\n}}\n{ECHO}"))]).await;
    let mut credentials = git.https_credentials();
    credentials["token"] = json!(format!("{TOKEN}\r\n"));
    let credentials = s.put("Secret", "https", credentials).await;
    s.create("c", json!({"remote": git.https_url("a"), "gitCredentialsSecretReference": credentials})).await;
    s.says("c", "InvalidSpec", "set spec.backend.fromModule to false").await;
    s.edit("c", json!({"backend": {"fromModule": false}})).await;
    let ready = s.ready("c").await;
    assert_eq!(s.state("c").await["outputs"]["v"]["value"], ready.output("v"));
    s.finish().await;
}

#[tokio::test]
async fn a_destroy_whose_commit_is_gone_fails_visibly_and_can_be_given_another() {
    let s = Scenario::new("git-rewritten").await;
    let git = Git::start().await;
    let module = s.cloud.mark("db");
    git.commit("a", &[("main.tf", &module)]).await;
    s.create_ready("c", spec_over_ssh(&s, &git, "a").await).await;

    std::fs::remove_dir_all(git.path("a")).unwrap();
    let rewritten = git.commit("a", &[("other.tf", &module)]).await;
    s.delete("c").await;
    assert_contains(s.says("c", "SourceFailed", "has no commit").await.message(), "set spec.gitRef.commit");
    s.edit("c", json!({"gitRef": {"commit": rewritten}})).await;
    s.gone("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn an_image_with_an_old_terraform_and_none_of_our_users_does_everything() {
    let s = Scenario::new("old-engine").await;
    let git = Git::start().await;
    let mark = s.cloud.mark("db").replace("terraform_data", "null_resource");
    git.commit("a", &[("main.tf", &[ID, ECHO, &mark].concat()), ("broken/main.tf", "\nmodule {")]).await;
    let mut spec = spec_over_ssh(&s, &git, "a").await;
    let image = cluster::setting("TEST_IMAGE") + "-old";
    json_patch::merge(
        &mut spec,
        &json!({"runner": {"image": image}, "requireApproval": "Always", "variable": {"v": "given"}}),
    );
    s.create("c", spec).await;

    assert_eq!(s.approve("c").await.plan()["add"], 2);
    assert_eq!(s.ready("c").await.output("v"), "given");
    assert_contains(s.state("c").await["terraform_version"].text(), "1.3.");
    s.edit("c", json!({"path": "broken"})).await;
    s.says("c", "InitFailed", "main.tf:2").await;
    s.edit("c", json!({"requireApproval": null})).await;
    s.delete_and_wait("c").await;
    assert_eq!(s.cloud.life_of("db"), (1, 1));
    s.finish().await;
}

#[tokio::test]
async fn over_gits_own_protocol_a_server_that_never_answers_is_given_up_and_one_that_does_works() {
    let s = Scenario::new("git-daemon").await;
    let git = Git::start().await;
    let silent = Silent::start().await;
    let (_daemon, url) = git.daemon().await;
    git.commit("inner", &[("main.tf", &says("from a called module"))]).await;
    let main =
        format!("module \"m\" {{ source = \"git::{url}/inner\" }}\noutput \"v\" {{ value = module.m.v }}");
    git.commit("a", &[("main.tf", &main)]).await;
    s.create("silent", json!({"remote": format!("git://{}/a", silent.host)})).await;
    s.create("fine", json!({"remote": format!("{url}/a")})).await;

    s.shows("fine", "v", "from a called module").await;
    let has_failed = |config: &Value| config.message().contains("timed out: it has sent nothing for 30s");
    s.until("silent", "given up", has_failed).await;
    drop(silent);
    s.finish().await;
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn a_server_that_never_answers_is_waited_for_only_once() {
    let s = Scenario::new("git-silent").await;
    let (listener, address) = servers::listen().await;
    s.create("c", json!({"remote": format!("https://{address}/module.git")})).await;
    let (mut connection, _) = listener.accept().await.unwrap();
    // Until git hangs up.
    tokio::io::copy(&mut connection, &mut tokio::io::sink()).await.unwrap();

    // A second attempt within the run would take longer than `says` waits.
    s.says("c", "SourceFailed", "timeout").await;
    drop(listener);
    s.finish().await;
}
