//! What `kubectl apply` refuses, and what it must not.

use crate::support::*;

async fn try_apply(s: &Scenario, spec: &Value) -> Result<String, String> {
    let mut manifest = s.manifest("c", json!({}));
    manifest["spec"] = spec.clone();
    cluster::try_run("kubectl apply --validate=strict --dry-run=server -f -", &manifest.to_string()).await
}

#[tokio::test]
async fn bad_values_are_refused_by_the_name_of_their_field() {
    let s = Scenario::new("schema").await;
    let object = json!({"name": "a"});
    let key = json!({"name": "a", "key": "k"});
    let cases = [
        (json!({"checkInterval": "1 hour"}), "spec.checkInterval: Invalid value"),
        (json!({"checkInterval": "1s"}), "from 5s"),
        (json!({"checkInterval": 60}), "spec.checkInterval"),
        (json!({"timeout": "0s"}), "spec.timeout: Invalid value"),
        (json!({"timeout": "99999h999999m"}), "spec.timeout: Invalid value"),
        (json!({"requireApproval": "always"}), "spec.requireApproval: Unsupported value"),
        (json!({"drift": "Ignore"}), "spec.drift: Unsupported value"),
        (json!({"engine": "pulumi"}), "spec.engine: Unsupported value"),
        (
            json!({"variablesFrom": [{"secretRef": object, "configMapRef": object}]}),
            "spec.variablesFrom[0]: Invalid value",
        ),
        (json!({"variablesFrom": [{"name": "v"}]}), "exactly one of"),
        (json!({"variablesFrom": [{"secretKeyRef": key}]}), "name must be set"),
        (json!({"dependsOn": [{"name": "other/db"}]}), "spec.dependsOn[0].name"),
    ];
    for (spec, words) in cases {
        assert_contains(&try_apply(&s, &spec).await.unwrap_err(), words);
    }
    s.finish().await;
}

/// These specs get `InvalidSpec` instead. Refusing them would make such objects impossible to edit.
#[tokio::test]
async fn whatever_the_predecessors_schema_accepts_is_accepted() {
    let s = Scenario::new("lenient").await;
    let specs = [
        json!({}),
        json!({"hcl": "a", "remote": "b", "path": "../..", "gitRef": {"branch": "", "commit": "none"}}),
        json!({"backend": {"inline": "a", "backendType": "s3", "inClusterConfig": false, "secretSuffix": "A B"}}),
        json!({"providerRef": {"name": ""}, "writeConnectionSecretToRef": {"name": ""}, "terraformRCConfigMapReference": {}}),
    ];
    for spec in specs {
        try_apply(&s, &spec).await.unwrap();
    }
    s.finish().await;
}
