//! A moto server in place of AWS, and a way to list the server's resources without an engine.

use super::cluster::run;
use super::servers::{self, Daemon, HIDDEN_NAME, NODE};
use super::{Value, aws, json};

/// One account, which is empty at first.
pub struct Moto(Daemon);

impl Moto {
    pub async fn start() -> Self {
        let program = format!("env AWS_EC2_METADATA_DISABLED=true {}/bin/moto_server", aws::tools());
        Self(Daemon::start(|port| servers::command(&format!("{program} -H {NODE} -p {port}"))).await)
    }

    fn url(&self) -> String {
        format!("http://{NODE}:{}", self.0.port)
    }

    /// A `JobEnv` that sends all requests here. S3 Control puts the account's number before its host
    /// name. With no DNS, that host is reached by using the server as a proxy.
    pub fn env(&self) -> Value {
        json!({
            "AWS_ENDPOINT_URL": self.url(), "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL_S3_CONTROL": format!("http://{HIDDEN_NAME}"), "HTTP_PROXY": self.url(), "NO_PROXY": NODE,
        })
    }

    pub fn region(&self, name: &'static str) -> Region {
        Region { url: self.url(), name }
    }
}

/// The account, as a client in one region sees it. Buckets and roles are the same in all regions.
pub struct Region {
    url: String,
    name: &'static str,
}

impl Region {
    /// Calls an action of EC2, IAM or SQS, and returns the XML. `action` ends with its parameters, as in a form.
    pub async fn call(&self, service: &str, action: &str) -> String {
        self.request(service, "", &format!("--data Action={action}")).await
    }

    /// The server reads the service and the region from the signature.
    async fn request(&self, service: &str, path: &str, more: &str) -> String {
        let Self { url, name } = self;
        run(&format!(
            "curl -sSf --aws-sigv4 aws:amz:{name}:{service} -u observer:observer {more} {url}/{path}"
        ))
        .await
    }

    pub async fn inventory(&self) -> Value {
        json!({
            "vpcs": self.vpcs().await, "buckets": self.buckets().await,
            "roles": self.roles().await, "queues": self.queues().await,
        })
    }

    /// All VPCs but the default one.
    async fn vpcs(&self) -> Value {
        let only = |name: &str, value: &str| format!("Filter.1.Name={name}&Filter.1.Value.1={value}");
        let mut vpcs = json!({});
        let list = self.call("ec2", &format!("DescribeVpcs&{}", only("is-default", "false"))).await;
        for id in texts(&list, "vpcId") {
            let tags = self.call("ec2", &format!("DescribeTags&{}", only("resource-id", id))).await;
            let subnets = self.call("ec2", &format!("DescribeSubnets&{}", only("vpc-id", id))).await;
            vpcs[id] = json!({
                "tags": pairs(&tags, "key", "value"), "subnets": pairs(&subnets, "availabilityZone", "cidrBlock"),
            });
        }
        vpcs
    }

    async fn buckets(&self) -> Value {
        let mut buckets = json!({});
        for name in texts(&self.request("s3", "", "").await, "Name") {
            let location = self.request("s3", &format!("{name}?location"), "").await;
            let versioning = self.request("s3", &format!("{name}?versioning"), "").await;
            buckets[name] = json!({
                "region": texts(&location, "LocationConstraint").first(),
                "versioning": texts(&versioning, "Status").first(),
            });
        }
        buckets
    }

    async fn roles(&self) -> Value {
        let mut roles = json!({});
        for name in texts(&self.call("iam", "ListRoles").await, "RoleName") {
            let policies = self.call("iam", &format!("ListRolePolicies&RoleName={name}")).await;
            roles[name] = json!({"policies": texts(&policies, "member")});
        }
        roles
    }

    async fn queues(&self) -> Value {
        let mut queues = json!({});
        for url in texts(&self.call("sqs", "ListQueues").await, "QueueUrl") {
            let all =
                self.call("sqs", &format!("GetQueueAttributes&AttributeName.1=All&QueueUrl={url}")).await;
            let all = pairs(&all, "Name", "Value");
            queues[all["QueueArn"].as_str().unwrap()] =
                json!({"visibilityTimeout": all["VisibilityTimeout"]});
        }
        queues
    }
}

/// The text of each element of this name, in order.
fn texts<'a>(xml: &'a str, name: &str) -> Vec<&'a str> {
    let elements = xml.split('<').filter_map(|piece| piece.split_once('>'));
    elements.filter(|(tag, _)| tag.split([' ', '/']).next() == Some(name)).map(|(_, text)| text).collect()
}

/// An object, from two elements that each entry of a list has once.
fn pairs(xml: &str, key: &str, value: &str) -> Value {
    let keys = texts(xml, key);
    let values = texts(xml, value);
    assert_eq!(keys.len(), values.len(), "{xml}");
    keys.into_iter().zip(values).collect()
}
