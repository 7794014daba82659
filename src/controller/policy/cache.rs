//! The ConfigurationPolicies, validated and kept in memory.
//!
//! Each reconcile of a Configuration needs all policies to determine which apply, and a Configuration that no
//! policy selects must not pay a read for each policy.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use kube::ResourceExt;
use kube::runtime::reflector::Store;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use crate::api::{ConfigurationPolicy, ResourceKind};
use crate::controller::kernel::metrics;
use crate::controller::kernel::watch::Watch;
use crate::model::policy::Policy;

pub struct PolicyMetrics {
    invalid: Gauge,
}

impl PolicyMetrics {
    pub fn register(registry: &mut Registry) -> Self {
        let help = "ConfigurationPolicies that are not valid";
        Self { invalid: metrics::register(registry, "invalid_policies", help, Gauge::default()) }
    }
}

pub struct PolicyCache {
    objects: OnceCell<Store<ConfigurationPolicy>>,
    by_name: RefCell<BTreeMap<String, Arc<Policy>>>,
    invalid: Gauge,
}

impl PolicyCache {
    pub fn new(metrics: &PolicyMetrics) -> Self {
        Self { objects: OnceCell::new(), by_name: RefCell::default(), invalid: metrics.invalid.clone() }
    }

    pub fn watch(self: &Rc<Self>) -> Watch {
        let cache = self.clone();
        Watch::reflected(ResourceKind::Policy, move |store| _ = cache.objects.set(store))
    }

    pub fn all(&self) -> Vec<Arc<Policy>> {
        self.by_name.borrow().values().cloned().collect()
    }

    /// Catches up with the watch. Returns whether a policy was added or removed, or has another spec.
    pub fn refresh(&self) -> bool {
        let before = self.by_name.take();
        let validate = |object: Arc<ConfigurationPolicy>| {
            let unchanged =
                before.get(&object.name_any()).filter(|policy| policy.spec == object.spec).cloned();
            (object.name_any(), unchanged.unwrap_or_else(|| Policy::new(&object).into()))
        };
        let after: BTreeMap<_, _> =
            self.objects.get().into_iter().flat_map(Store::state).map(validate).collect();
        let has_changed = !after.values().map(Arc::as_ptr).eq(before.values().map(Arc::as_ptr));
        let invalid = after.values().filter(|policy| policy.problem.is_some()).count();
        self.invalid.set(invalid.try_into().unwrap_or_default());
        self.by_name.replace(after);
        has_changed
    }
}

impl Drop for PolicyCache {
    fn drop(&mut self) {
        self.invalid.set(0);
    }
}
