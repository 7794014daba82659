//! Values arrive and return exactly.

use crate::support::*;

/// Text that does not compress, from a fixed seed.
fn noise(length: usize) -> String {
    let states = std::iter::successors(Some(1_u64), |n| {
        Some(n.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    states.take(length).map(|n| char::from(b'!' + ((n >> 33) % 90) as u8)).collect()
}

#[tokio::test]
async fn every_type_and_character_makes_the_round_trip() {
    let s = Scenario::new("round-trip").await;
    let text = "${a} %{b} $${c} \"q\" \\n \r\n\t<é&日本語🙂> \0 trailing \n";
    let nested = json!({"list": [1, "${x}", null, true], "map": {"a b": {"c": 1.5}}});
    let cases = [
        ("text", "type = string", json!(text), text.to_owned()),
        ("empty", "type = string", json!(""), String::new()),
        ("integer", "type = number", json!(9_007_199_254_740_993_i64), "9007199254740993".into()),
        (
            "huge",
            "type = number",
            json!("123456789012345678901234567890"),
            "123456789012345678901234567890".into(),
        ),
        ("fraction", "type = number", json!(0.000_012_5), "0.0000125".into()),
        ("flag", "type = bool", json!(false), "false".into()),
        ("nested", "type = any", nested.clone(), nested.to_string()),
        ("million", "type = string", json!(1_000_000), "1000000".into()),
        ("list_as_text", "type = string", json!(["a", 1]), r#"["a",1]"#.into()),
        ("untyped", "", json!({"a": 1}), r#"{"a":1}"#.into()),
        ("json_text", "type = list(string)", json!(r#"["${a}"]"#), r#"["${a}"]"#.into()),
        ("hcl_text", "type = map(number)", json!("{ a = 1 }"), r#"{"a":1}"#.into()),
        ("large", "type = string", json!(noise(300_000)), noise(300_000)),
    ];
    let declare = |(name, type_, ..): &(_, _, _, _)| {
        format!("variable {name} {{ {type_} }}\noutput {name} {{ value = var.{name} }}\n")
    };
    let hcl = cases.iter().map(declare).collect::<String>() + "output \"größe\" { value = 7 }\n";
    let variables: Value = cases.iter().map(|(name, _, value, _)| (*name, value.clone())).collect();

    for engine in ENGINES {
        let spec = json!({"engine": engine, "hcl": hcl, "variable": variables, "writeConnectionSecretToRef": s.reference(engine)});
        let ready = s.create_ready(engine, spec).await;
        let secret = s.api(SECRETS).get(engine).await;
        for (name, _, _, expected) in &cases {
            assert!(secret.data(name) == *expected, "{engine}, {name}: {:.100}", secret.data(name));
            assert!(*name == "large" || ready.output(name) == expected, "{engine}, {name}");
        }
        assert_eq!(ready["status"]["apply"]["outputs"]["large"], json!({"omitted": true}));
        assert_eq!((ready.output("größe"), secret.data("gr.uf6..udf.e").as_str()), ("7", "7"));
    }
    s.finish().await;
}

#[tokio::test]
async fn a_module_in_json_syntax_runs_through_the_older_api() {
    let s = Scenario::new("json-syntax").await;
    let module =
        json!({"variable": {"v": {"type": "list(number)"}}, "output": {"v": {"value": "${sum(var.v)}"}}});
    let mut manifest = s.manifest("c", json!({"JSON": module.to_string(), "variable": {"v": [1, 2]}}));
    manifest["apiVersion"] = json!("terraform.core.oam.dev/v1beta1");
    cluster::apply(&manifest).await;
    assert_eq!(s.ready("c").await.output("v"), "3");
    s.finish().await;
}

#[tokio::test]
async fn a_missing_variable_and_an_oversized_one_are_named_without_a_run() {
    let s = Scenario::new("bad-values").await;
    s.create("c", json!({"hcl": "variable db_name {}", "variable": {"dbName": "x"}})).await;
    let invalid = s.reason("c", "InvalidSpec").await;
    assert_contains(invalid.message(), r#""db_name" (is "dbName" a misspelling"#);
    assert_eq!(invalid["status"]["apply"]["state"], "ConfigurationSpecNotValid");

    s.edit("c", json!({"variable": {"db_name": noise(1_200_000)}})).await;
    assert_contains(s.reason("c", "InvalidSpec").await.message(), "over the limit of 900 KiB");

    s.edit("c", json!({"variable": {"db_name": "x"}})).await;
    assert_eq!(s.ready("c").await.runs(), 1);
    s.finish().await;
}

#[tokio::test]
async fn a_sensitive_output_reaches_only_the_connection_secret() {
    let s = Scenario::new("sensitive").await;
    let hcl = r#"resource "random_password" "p" { length = 20 }
                 output "password" {
                   value     = "canary-${random_password.p.result}"
                   sensitive = true
                 }"#;
    let ready =
        s.create_ready("c", json!({"hcl": hcl, "writeConnectionSecretToRef": s.reference("out")})).await;
    assert_eq!(ready["status"]["apply"]["outputs"]["password"], json!({"sensitive": true}));
    let password = s.api(SECRETS).get("out").await.data("password");
    assert_eq!(password.len(), "canary-".len() + 20);

    // An error that quotes the value.
    let quoting = r#"resource "terraform_data" "t" {
                       provisioner "local-exec" {
                         command     = "echo \"$P\"; exit 1"
                         environment = { P = nonsensitive(random_password.p.result) }
                       }
                     }"#;
    s.edit("c", json!({"hcl": format!("{hcl}\n{quoting}")})).await;
    let failed = s.reason("c", "ApplyFailed").await;
    let log = s.report("c", "log").await;
    assert_contains(&log, "(hidden)");
    assert!(![log, failed.to_string()].concat().contains(&password["canary-".len()..]));
    s.finish().await;
}
