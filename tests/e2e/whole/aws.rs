//! The main job, with the real AWS provider: `examples/aws`, from its creation to its destruction.

use crate::support::cluster::helm_install_with;
use crate::support::gauge::Gauge;
use crate::support::moto::Moto;
use crate::support::*;

/// The name of the example's namespace, and of the example's Configuration.
const NAME: &str = "shop";
const REGION: &str = "eu-west-1";
const QUEUE: &str = "arn:aws:sqs:eu-west-1:123456789012:shop-orders";

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn the_aws_example_is_created_corrected_edited_and_destroyed() {
    let s = Scenario::alone(NAME).await;
    let moto = Moto::start().await;
    let account = moto.region(REGION);
    let gauge = Gauge::start(&s.witness);
    apply_the_example(&s, &moto).await;

    let created = after_run(&s, 1).await;
    let vpc = created.output("vpc");
    let bucket = created.output("bucket");
    assert_eq!(created.output("queue"), QUEUE);
    let subnets = json!({"eu-west-1a": "10.20.0.0/24", "eu-west-1b": "10.20.1.0/24"});
    let mut expected = json!({
        "vpcs": {vpc: {"tags": {"Name": "shop"}, "subnets": subnets}},
        "buckets": {bucket: {"region": REGION, "versioning": "Suspended"}},
        "roles": {"shop-worker": {"policies": ["work"]}},
        "queues": {QUEUE: {"visibilityTimeout": "120"}},
    });
    assert_eq!(account.inventory().await, expected);
    let elsewhere = moto.region("us-east-1").inventory().await;
    assert_eq!([&elsewhere["vpcs"], &elsewhere["queues"]], [&json!({}); 2]);

    account.call("ec2", &format!("CreateTags&ResourceId.1={vpc}&Tag.1.Key=Name&Tag.1.Value=renamed")).await;
    account.call("iam", "DeleteRolePolicy&RoleName=shop-worker&PolicyName=work").await;
    let tampered = account.inventory().await;
    assert_ne!(tampered, expected);
    // The interval is short only until a check has begun, so there is just one check.
    s.edit(NAME, json!({"checkInterval": "5s"})).await;
    s.until(NAME, "checking", |config| config.runs() == 2).await;
    s.edit(NAME, json!({"checkInterval": created["spec"]["checkInterval"]})).await;
    let checked = after_run(&s, 2).await;
    assert_eq!(checked.condition("Drifted")["reason"], "DriftDetected");
    // Only these two resources have drifted, so the others have no changes on a second plan.
    let mut drifted: Vec<_> = checked.plan()["addresses"].items().iter().map(Read::text).collect();
    drifted.sort_unstable();
    assert_eq!(drifted, ["aws_iam_role_policy.worker", "aws_vpc.main"]);
    assert_eq!(account.inventory().await, tampered);

    s.edit(NAME, json!({"drift": "Correct"})).await;
    assert_eq!(after_run(&s, 3).await.condition("Drifted")["reason"], "NoDrift");
    assert_eq!(account.inventory().await, expected);

    s.edit(NAME, json!({"variable": {"zones": ["a", "b", "c"], "keep_versions": true}})).await;
    after_run(&s, 4).await;
    expected["vpcs"][vpc]["subnets"]["eu-west-1c"] = json!("10.20.2.0/24");
    expected["buckets"][bucket]["versioning"] = json!("Enabled");
    assert_eq!(account.inventory().await, expected);

    // With cgroup v1 the kernel kills just one process, which a run may survive. With v2 all processes die.
    assert!(!json!(s.api(PODS).list().await).to_string().contains("OOMKilled"));
    s.check_for_leaks().await;
    kubectl(&format!("delete -n {NAME} configuration {NAME} --timeout=10m")).await;
    assert_eq!(account.inventory().await, json!({"vpcs": {}, "buckets": {}, "roles": {}, "queues": {}}));
    // A destroy that outgrew the chart's default limits would have been killed, and tried again.
    assert_eq!(s.witness.history().iter().map(Read::runs).max(), Some(5));
    println!("The most that a run used: {}", gauge.peaks());
    s.finish_and_delete_namespace().await;
}

/// Applies the example as its comments say, but with the provider from a mirror, and with moto's endpoints.
async fn apply_the_example(s: &Scenario, moto: &Moto) {
    let mirror = json!({"networkMirror": aws::mirror().await});
    helm_install_with(&json!({"providers": mirror, "caBundle": servers::certificate()})).await;
    let credentials = "awsAccessKeyID: AKIAEXAMPLE\nawsSecretAccessKey: canary-aws-key\n";
    s.put("Secret", "aws", json!({"credentials": credentials})).await;
    kubectl("apply -f examples/aws/provider.yaml").await;
    let text = std::fs::read_to_string("examples/aws/shop.yaml").unwrap();
    let mut example: Value = serde_saphyr::from_str(&text).unwrap();
    example["spec"]["JobEnv"] = moto.env();
    cluster::apply(&example).await;
}

/// Waits for a run, which must succeed and be the last. With a provider of this size, a run can take
/// longer than scenarios usually wait.
async fn after_run(s: &Scenario, number: u64) -> Value {
    s.until(NAME, "running", |config| config.runs() >= number).await;
    let result = format!("jsonpath={{.status.runs[?(@.number=={number})].result}}");
    kubectl(&format!("wait -n {NAME} configuration/{NAME} --for={result} --timeout=10m")).await;
    let configuration = s.until(NAME, "current", |_| true).await;
    let outcome =
        (configuration.reason(), configuration.runs(), configuration["status"]["runs"][0]["result"].text());
    assert_eq!(outcome, ("Applied", number, "Succeeded"), "{}", configuration["status"]);
    configuration
}

#[tokio::test]
#[ignore = "`make test-long` runs it"]
async fn checkov_finds_fault_with_the_aws_example() {
    let s = Scenario::alone(NAME).await;
    let moto = Moto::start().await;
    let mut policy = policy::example("checkov", "ConfigurationPolicy")["spec"].clone();
    policy["checks"][0]["image"] = json!(cluster::setting("TEST_IMAGE") + "-checkov");
    s.put_policy("checkov", policy).await;
    apply_the_example(&s, &moto).await;
    let result = "jsonpath={.status.runs[0].result}";
    kubectl(&format!("wait -n {NAME} configuration/{NAME} --for={result} --timeout=10m")).await;
    s.says(NAME, "AwaitingApproval", "shop-checkov/checkov: The check has failed, with exit code 1.").await;
    let plan = s.report(NAME, "plan").await;
    assert!(
        plan.contains("| Check: CKV_AWS_27") && plan.contains("FAILED for resource: aws_sqs_queue.orders"),
        "{plan}"
    );
    s.finish_and_delete_namespace().await;
}
