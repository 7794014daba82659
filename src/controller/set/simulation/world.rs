//! The repository, the stored objects, and one reconcile of the set.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::names::{PROMOTE, SET};
use crate::api::{ConfigurationSet, SetReason};
use crate::controller::set::decide::{Report, Write, decide};
use crate::controller::set::observed::{Hold, Observed, Other};
use crate::model::set::catalog::Catalog;
use crate::model::set::identity::Identity;
use crate::model::set::ledger::SetLedger;
use crate::model::set::member::Member;
use crate::model::set::template::Template;
use crate::model::tree::Tree;
use crate::store::members::Summary;

pub const REMOTE: &str = "https://git.test/a/b.git";
pub type Files = BTreeMap<String, String>;
type Summaries = BTreeMap<String, Arc<Member>>;

pub struct World {
    pub set: Arc<ConfigurationSet>,
    pub template: Arc<Template>,
    /// Oldest first. The index is the commit's hash.
    pub commits: Vec<(Files, Arc<Catalog>)>,
    /// The Configurations, by name.
    pub objects: BTreeMap<String, Value>,
    /// What a watch would have had after each write.
    history: Vec<Summaries>,
    pub ledger: Option<SetLedger>,
    pub now: Timestamp,
    /// The set's writes so far.
    pub writes: usize,
    /// The module and the commit of each apply.
    pub applies: Vec<(Identity, usize)>,
}

/// What goes wrong in one reconcile.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    /// By how many writes the watch is behind.
    pub lag: usize,
    pub crash_after: Option<usize>,
    /// The commit that cannot be listed, counted back from the newest.
    pub unlisted: Option<usize>,
}

pub fn hash(commit: usize) -> String {
    format!("{commit:040x}")
}

pub fn index(hash: &str) -> usize {
    usize::from_str_radix(hash, 16).unwrap()
}

impl World {
    pub fn new(spec: Value, files: &[(&str, &str)]) -> Self {
        let mut whole = json!({"template": {"spec": {"remote": REMOTE}}});
        json_patch::merge(&mut whole, &spec);
        let set = json!({"metadata": {"namespace": "n", "name": "s", "uid": "first"}, "spec": whole});
        let set: ConfigurationSet = serde_json::from_value(set).unwrap();
        let mut world = Self {
            template: Template::new(&set).unwrap().into(),
            set: set.into(),
            commits: Vec::new(),
            objects: BTreeMap::new(),
            history: vec![Summaries::new()],
            ledger: None,
            now: Timestamp::UNIX_EPOCH,
            writes: 0,
            applies: Vec::new(),
        };
        world.write_files(files);
        world
    }

    fn catalog(&self, files: &Files) -> Arc<Catalog> {
        let tree = Tree::of(files.iter().map(|(path, text)| (path.as_str(), text.as_str())));
        Catalog::new(&tree, &self.template).unwrap().into()
    }

    pub fn head(&self) -> usize {
        self.commits.len() - 1
    }

    pub fn commit(&mut self, change: impl FnOnce(&mut Files)) {
        let mut files = self.commits.last().map(|(files, _)| files.clone()).unwrap_or_default();
        change(&mut files);
        let catalog = self.catalog(&files);
        self.commits.push((files, catalog));
    }

    pub fn write_files(&mut self, written: &[(&str, &str)]) {
        self.commit(|files| {
            files.extend(written.iter().map(|(path, text)| ((*path).into(), (*text).into())))
        });
    }

    /// With no `to`, the directory is removed.
    pub fn move_directory(&mut self, from: &str, to: Option<&str>) {
        self.commit(|files| {
            let moved = Vec::from_iter(files.extract_if(.., |path, _| path.starts_with(&format!("{from}/"))));
            files.extend(
                moved.into_iter().filter_map(|(path, text)| Some((path.replacen(from, to?, 1), text))),
            );
        });
    }

    pub fn edit_set(&mut self, patch: Value) {
        let mut set = json!(*self.set);
        json_patch::merge(&mut set, &patch);
        self.set = Arc::new(serde_json::from_value(set).unwrap());
        self.template = Template::new(&self.set).unwrap().into();
        let catalogs = Vec::from_iter(self.commits.iter().map(|(files, _)| self.catalog(files)));
        self.commits.iter_mut().zip(catalogs).for_each(|(commit, catalog)| commit.1 = catalog);
    }

    pub fn promote(&mut self, stage: &str, commit: &str) {
        let annotations = [(PROMOTE.into(), format!("{stage} {commit}"))].into();
        Arc::make_mut(&mut self.set).metadata.annotations = Some(annotations);
    }

    pub fn member(&self, name: &str) -> &Arc<Member> {
        &self.history.last().unwrap()[name]
    }

    pub fn members(&self) -> Vec<Arc<Member>> {
        self.history.last().unwrap().values().cloned().collect()
    }

    /// Writes as the API server does. Null deletes the object.
    pub fn store(&mut self, name: &str, mut object: Value) {
        let mut summaries = self.history.last().unwrap().clone();
        let version = self.history.len();
        let before =
            self.objects.get(name).cloned().unwrap_or(json!({"metadata": {"uid": version.to_string()}}));
        if object == before {
            return;
        } else if object.is_null() {
            self.objects.remove(name);
            summaries.remove(name);
        } else {
            let generation = before["metadata"]["generation"].as_u64().unwrap_or(0)
                + u64::from(before["spec"] != object["spec"]);
            let own = json!({"name": name, "uid": before["metadata"]["uid"], "resourceVersion": version.to_string(), "generation": generation});
            json_patch::merge(&mut object["metadata"], &own);
            summaries
                .insert(name.into(), serde_json::from_str::<Summary>(&object.to_string()).unwrap().member);
            self.objects.insert(name.into(), object);
        }
        self.history.push(summaries);
    }

    pub fn patch(&mut self, name: &str, patch: Value) {
        let mut object = self.objects.get(name).cloned().unwrap_or(json!({"metadata": {}}));
        json_patch::merge(&mut object, &patch);
        self.store(name, object);
    }

    fn observe(&self, faults: Faults, summaries: &Summaries) -> Observed {
        let catalog = |(commit, (_, catalog)): (usize, &(Files, Arc<Catalog>))| {
            let is_listed = faults.unlisted != Some(self.head() - commit);
            (
                hash(commit),
                if is_listed { Ok(catalog.clone()) } else { Err(Hold::new(SetReason::ListingFailed, "No.")) },
            )
        };
        let (members, others): (_, Vec<_>) =
            summaries.values().cloned().partition(|found| found.set.as_deref() == Some("s"));
        let other = |configuration: Arc<Member>| Other {
            is_in_another_set: configuration.set.is_some(),
            configuration,
        };
        Observed {
            set: self.set.clone(),
            template: self.template.clone(),
            ledger: SetLedger::for_set(&self.set, self.ledger.as_ref()),
            head: Ok(hash(self.head())),
            catalogs: self.commits.iter().enumerate().map(catalog).collect(),
            members,
            others: others.into_iter().map(other).collect(),
            proposals: None,
            refusals: BTreeMap::new(),
        }
    }

    /// The steps of `reconcile.rs`. `after_write` may do anything that can happen between two writes.
    pub fn reconcile(&mut self, faults: Faults, mut after_write: impl FnMut(&mut Self)) -> Report {
        let watched = &self.history[(self.history.len() - 1).saturating_sub(faults.lag)];
        let mut decision =
            decide(&Observed { others: Vec::new(), ..self.observe(faults, watched) }, self.now);
        if decision.schedule.adds_members("s") {
            decision = decide(&self.observe(faults, self.history.last().unwrap()), self.now);
        }
        let mut allowed = 0..faults.crash_after.unwrap_or(usize::MAX);
        if allowed.next().is_some() {
            self.writes += usize::from(self.ledger.replace(decision.ledger.clone()) != Some(decision.ledger));
        }
        while let Some(wave) = decision.schedule.next_wave() {
            for write in wave.iter().rev().zip(&mut allowed).map(|(write, _)| write) {
                if !self.perform(write) {
                    decision.schedule.record_failure(write);
                }
                after_write(self);
            }
        }
        decision.report
    }

    /// Returns whether the API server accepts the write.
    fn perform(&mut self, write: &Write) -> bool {
        self.writes += 1;
        let name = write.name();
        let before = self.objects.get(name).cloned().unwrap_or_default();
        let after = match write {
            Write::Create { .. } if !before.is_null() => return false,
            Write::Create { object, .. } => object.to_tree(),
            Write::Update { member, .. } | Write::Delete(member)
                if before["metadata"]["resourceVersion"] != member.resource_version =>
            {
                return false;
            }
            Write::Update { operations, .. } => {
                let mut object = before.clone();
                json_patch::patch(
                    &mut object,
                    &serde_json::from_value::<json_patch::Patch>(json!(operations)).unwrap(),
                )
                .unwrap();
                object
            }
            Write::Delete(_) => Value::Null,
        };
        assert!(after.is_null() || after["metadata"]["labels"][SET] == "s");
        self.check_write(&before, &after);
        self.store(name, after);
        true
    }

    /// Goes on with no faults until nothing changes any more.
    pub fn settle(&mut self) -> Report {
        for _ in 0..50 {
            let before = (self.history.len(), self.writes);
            let report = self.reconcile(Faults::default(), |_| {});
            self.members().iter().for_each(|member| self.step_member(&member.name));
            if (self.history.len(), self.writes) == before {
                return report;
            }
        }
        panic!("the set never comes to rest: {:#?}", self.objects);
    }
}
