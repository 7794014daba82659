//! A plan. [`PlanJson`] reads the engine's `show -json`, and everything else is derived from that JSON: the
//! counts in status, the [`Diff`] that people review, the [`covered::CoveredChanges`] behind a plan's id, and
//! what policies evaluate.

pub mod approval_rule;
mod attributes;
pub mod covered;
mod describe;
mod diff;
pub mod json;

pub use self::diff::{Diff, DiffAction, DiffEntry};
pub use self::json::PlanJson;

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::Plan;
    use crate::model::gzip::gunzip;
    use crate::model::key::Key;

    fn read(plan: &Value) -> (Plan, Diff) {
        let text = plan.to_string();
        let plan = PlanJson::parse(text.as_bytes()).unwrap();
        (plan.summary(false), plan.diff(&str::to_owned))
    }

    fn resource(address: &str, actions: &[&str], after: Value) -> Value {
        json!({"address": address, "mode": "managed", "change": {"actions": actions, "after": after}})
    }

    /// OpenTofu 1.12 forgets first, and Terraform 1.16 creates first. Their event streams say `noop` and `replace`.
    #[test]
    fn a_resource_that_is_forgotten_and_made_again_is_added_and_not_destroyed() {
        for actions in [["forget", "create"], ["create", "forget"]] {
            let (summary, diff) = read(&json!({"resource_changes": [resource("a.b", &actions, json!({}))]}));
            assert_eq!(summary.to_string(), "1 to add, 0 to change, 0 to destroy, 1 to forget");
            assert_eq!(diff.changes[0].action, DiffAction::ForgetAndCreate);
        }
    }

    #[test]
    fn a_plan_that_is_too_large_keeps_what_it_destroys() {
        let noise = |number: u32| json!({"value": Key::default().digest(&number)});
        let mut changes: Vec<_> =
            (0..500).map(|n| resource(&format!("a.b[{n}]"), &["create"], noise(n))).collect();
        changes.push(json!({"address": "a.old", "change": {"actions": ["delete"], "before": {"id": "1"}}}));
        let packed = read(&json!({"resource_changes": changes})).1.pack(8000).unwrap();
        let diff: Diff = serde_json::from_slice(&gunzip(&packed, u64::MAX)).unwrap();
        assert!(packed.len() <= 8000 && diff.is_cut);
        assert_eq!(
            (diff.changes.len(), &*diff.changes[0].address, diff.changes[0].attributes.len()),
            (501, "a.old", 1)
        );
    }

    #[test]
    fn a_target_is_known_by_an_instance_a_resource_or_a_module() {
        let data = json!({"values": {"root_module": {"child_modules": [{"resources": [{"address": "module.d.data.a.b"}]}]}}});
        let plan = json!({"resource_changes": [resource("module.m[0].a.b[1]", &["no-op"], json!({}))], "prior_state": data});
        let text = plan.to_string();
        let plan = PlanJson::parse(text.as_bytes()).unwrap();
        let targets = [
            "module.m",
            "module.m[0].a.b",
            "module.m[0].a.b[1]",
            "module.d.data.a.b",
            "module.m[0].a.bc",
            "a.b",
        ];
        assert_eq!(plan.unknown_targets(&targets.map(String::from)), ["module.m[0].a.bc", "a.b"]);
    }
}
