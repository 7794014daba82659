//! Which objects each reconciled object was last seen to depend on, and at which versions.
//!
//! An interest is noted before the object is read, so a change is either read or reported.

mod shared;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use kube::Resource;

use self::shared::SharedReads;
use super::copies::Copies;
use super::mutex::lock;
use super::subject::{Kind, Subject, Version};
use crate::api::names::ObjectName;
use crate::store::Result;

/// `None` is a version that is not known, so that any news of the subject counts.
type Versions = BTreeMap<Subject, Option<Version>>;

#[derive(Default)]
pub struct Interests(Mutex<Index>);

#[derive(Default)]
struct Index {
    by_subject: BTreeMap<(Subject, Option<Arc<ObjectName>>), Option<Version>>,
    by_dependant: HashMap<Arc<ObjectName>, Vec<Subject>>,
    copies: HashMap<Arc<ObjectName>, Copies>,
    shared: SharedReads,
    /// The news of subjects that are being written, in order.
    held: HashMap<Subject, Vec<Option<Version>>>,
}

impl Index {
    fn hear(&mut self, subject: Subject, version: Option<Version>) -> Vec<ObjectName> {
        self.shared.forget(subject);
        if let Some(held) = self.held.get_mut(&subject) {
            held.push(version);
            return Vec::new();
        }
        let interested = self.by_subject.range((subject, None)..).take_while(|((it, _), _)| *it == subject);
        let mut behind = Vec::new();
        for (name, read) in interested.filter_map(|((_, name), read)| Some((name.as_ref()?, *read))) {
            self.copies.get_mut(name).into_iter().for_each(|copies| copies.hear(subject, version));
            behind.extend((read.is_none() || read != version).then(|| ObjectName::clone(name)));
        }
        behind
    }
}

/// The subjects that one reconcile has read.
pub struct Interest<'a> {
    interests: &'a Interests,
    dependant: Arc<ObjectName>,
    read: Mutex<Versions>,
    others_ledgers: Mutex<BTreeSet<Subject>>,
    /// If the last reconcile has left none, any copy is this one's own.
    has_inherited_copies: bool,
    has_used_copies: AtomicBool,
}

impl Interests {
    pub fn renew(&self, dependant: &ObjectName) -> Interest<'_> {
        let mut index = lock(&self.0);
        let entry = index.by_dependant.entry(Arc::new(dependant.clone()));
        let dependant = entry.key().clone();
        entry.or_default();
        Interest {
            interests: self,
            has_inherited_copies: index.copies.contains_key(&dependant),
            dependant,
            read: Mutex::default(),
            others_ledgers: Mutex::default(),
            has_used_copies: AtomicBool::default(),
        }
    }

    pub fn knows(&self, dependant: &ObjectName) -> bool {
        lock(&self.0).by_dependant.contains_key(dependant)
    }

    /// Takes news of `subject`, and returns those who have not read it at `version`.
    pub fn hear(&self, subject: Subject, version: Option<Version>) -> Vec<ObjectName> {
        lock(&self.0).hear(subject, version)
    }

    /// Nobody hears of `subject` until [`Self::release`].
    pub(super) fn hold(&self, subject: Subject) {
        lock(&self.0).held.entry(subject).or_default();
    }

    /// As [`Self::hear`], for all the news that was held.
    pub(super) fn release(&self, subject: Subject) -> Vec<ObjectName> {
        let mut index = lock(&self.0);
        let held = index.held.remove(&subject).unwrap_or_default();
        held.into_iter().flat_map(|version| index.hear(subject, version)).collect()
    }

    /// Those who may have missed a change, given all objects of a kind as they are now.
    pub fn behind_list(&self, kind: Kind, listed: &HashMap<Subject, Version>) -> Vec<ObjectName> {
        let mut index = lock(&self.0);
        index.copies.clear();
        index.shared = SharedReads::default();
        let behind = index.by_subject.iter().filter(|((subject, _), read)| {
            subject.is(kind) && **read != Some(listed.get(subject).copied().unwrap_or(Version::ABSENT))
        });
        behind.filter_map(|((_, name), _)| name.as_deref().cloned()).collect()
    }
}

impl Interest<'_> {
    /// For a subject that is waited for rather than read.
    pub fn watch(&self, kind: Kind, name: &ObjectName) {
        self.note(Subject::new(kind, name), None);
    }

    pub async fn read<K: Resource>(
        &self,
        kind: Kind,
        name: &ObjectName,
        get: impl Future<Output = Result<Option<K>>>,
    ) -> Result<Option<K>> {
        let subject = Subject::new(kind, name);
        self.publish(subject, None);
        let object = get.await?;
        self.note(subject, Some(Version::of(kind, object.as_ref().map(K::meta))));
        Ok(object)
    }

    /// As [`Self::read`], but takes the last reconcile's [copy](Copies) if there is one that `serves`.
    pub async fn read_or_copy<K: Resource + Clone + Send + 'static>(
        &self,
        kind: Kind,
        name: &ObjectName,
        serves: impl FnOnce(Option<&K>) -> bool,
        get: impl Future<Output = Result<Option<K>>>,
    ) -> Result<Option<K>> {
        let subject = Subject::new(kind, name);
        let copy_or_get = async {
            let copy = self.with_copies(|copies| copies.get::<Option<K>>(subject));
            if let Some(copy) = copy.filter(|it| serves(it.as_ref())) {
                self.has_used_copies.store(self.has_inherited_copies, Ordering::Relaxed);
                return Ok(copy);
            }
            get.await.inspect(|object| self.keep_copy(kind, name, object.clone()))
        };
        self.read(kind, name, copy_or_get).await
    }

    /// What `read` makes of `subjects`, or has made of them for any reconcile since their watches last reported. It
    /// notes no interest in them.
    pub async fn read_shared<T: Clone + Send + Sync + 'static>(
        &self,
        subjects: [Subject; 2],
        read: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let slot = lock(&self.interests.0).shared.slot(subjects);
        match slot.get() {
            Some(value) => Ok(value),
            None => read.await.inspect(|value| slot.fill(value.clone())),
        }
    }

    pub fn note_others_ledger(&self, ledger: &ObjectName) {
        lock(&self.others_ledgers).insert(Subject::new(Kind::Secret, ledger));
    }

    pub fn is_others_ledger(&self, subject: Subject) -> bool {
        lock(&self.others_ledgers).contains(&subject)
    }

    /// For an object that [`Self::read_or_copy`] has read, and that the reconcile has written since.
    pub fn keep_copy<K: Resource + Send + 'static>(&self, kind: Kind, name: &ObjectName, object: Option<K>) {
        let version = Version::of(kind, object.as_ref().map(K::meta));
        self.with_copies(|copies| copies.put(Subject::new(kind, name), version, object));
    }

    /// For an object that the reconcile has written without reading it, and that never changes.
    pub fn keep_new_copy<K: Resource + Send + 'static>(&self, kind: Kind, name: &ObjectName, object: K) {
        self.forget_copy(kind, name);
        self.keep_copy(kind, name, Some(object));
    }

    /// For a write whose answer is not the whole object.
    pub fn forget_copy(&self, kind: Kind, name: &ObjectName) {
        self.with_copies(|copies| copies.start(Subject::new(kind, name)));
    }

    pub fn forget_copies(&self) {
        lock(&self.interests.0).copies.remove(&self.dependant);
    }

    /// Whether it may have gone by what an earlier reconcile has read.
    pub fn has_used_copies(&self) -> bool {
        self.has_used_copies.load(Ordering::Relaxed)
    }

    fn with_copies<T>(&self, visit: impl FnOnce(&mut Copies) -> T) -> T {
        visit(lock(&self.interests.0).copies.entry(self.dependant.clone()).or_default())
    }

    /// A subject that one reconcile has read at two versions is at neither.
    pub fn note(&self, subject: Subject, version: Option<Version>) {
        let mut read = lock(&self.read);
        let noted = read.entry(subject).or_insert(version);
        *noted = noted.filter(|_| *noted == version);
        self.publish(subject, *noted);
    }

    /// For a write of the reconcile's own that calls for no other reconcile; see `Subscribers::hold_news`.
    pub fn publish(&self, subject: Subject, version: Option<Version>) {
        let mut index = lock(&self.interests.0);
        if index.by_subject.insert((subject, Some(self.dependant.clone())), version).is_none() {
            index.by_dependant.entry(self.dependant.clone()).or_default().push(subject);
        }
    }

    /// `None` unless every version is known.
    pub fn versions(&self) -> Option<Vec<(Subject, Version)>> {
        lock(&self.read).iter().map(|(subject, version)| Some((*subject, (*version)?))).collect()
    }

    /// For subjects that it has read, and whose change would make no difference after all.
    pub fn disregard(&self, subjects: impl IntoIterator<Item = Subject>) {
        let mut read = lock(&self.read);
        let forgotten = subjects.into_iter().filter_map(|subject| read.remove(&subject)).count();
        drop(read);
        if forgotten > 0 {
            self.settle(true);
        }
    }

    /// Forgets what earlier reconciles read and this one did not; or everything, if the object is gone.
    pub fn settle(&self, exists: bool) {
        let read = lock(&self.read);
        let mut index = lock(&self.interests.0);
        let subjects = index.by_dependant.remove(&self.dependant).unwrap_or_default();
        let (kept, forgotten) = subjects.into_iter().partition(|it| exists && read.contains_key(it));
        for subject in Vec::into_iter(forgotten) {
            index.by_subject.remove(&(subject, Some(self.dependant.clone())));
        }
        if exists {
            index.by_dependant.insert(self.dependant.clone(), kept);
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Secret;
    use kube::api::ObjectMeta;

    use super::*;

    fn version(number: u8) -> Version {
        Version::of(
            Kind::Secret,
            Some(&ObjectMeta { resource_version: Some(number.to_string()), ..ObjectMeta::default() }),
        )
    }

    fn subjects() -> [Subject; 2] {
        ["a", "b"].map(|name| Subject::new(Kind::Secret, &ObjectName::new("n", name)))
    }

    #[test]
    fn an_interest_lasts_until_a_reconcile_completes_without_it() {
        let (interests, name, [old, new]) = (Interests::default(), ObjectName::new("n", "c"), subjects());
        interests.renew(&name).note(old, None);

        let reconcile = interests.renew(&name);
        reconcile.note(new, None);
        assert_eq!(interests.hear(old, None).len(), 1);
        reconcile.settle(true);
        assert_eq!((interests.hear(old, None).len(), interests.hear(new, None).len()), (0, 1));

        interests.renew(&name).settle(false);
        assert!(!interests.knows(&name) && lock(&interests.0).by_subject.is_empty());
    }

    #[tokio::test]
    async fn a_reconcile_that_reads_an_object_twice_has_not_gone_by_an_earlier_ones_copy() {
        let (interests, name) = (Interests::default(), ObjectName::new("n", "c"));
        for expected in [false, true] {
            let reconcile = interests.renew(&name);
            for _ in 0..2 {
                let get = async { Ok(Some(Secret::default())) };
                reconcile.read_or_copy(Kind::Secret, &name, |_| true, get).await.unwrap();
            }
            assert_eq!(reconcile.has_used_copies(), expected);
        }
    }

    #[test]
    fn news_that_overtakes_the_answer_to_a_write_counts_only_if_it_is_of_another_version() {
        for (heard, expected) in [(&[][..], 0), (&[2], 0), (&[2, 3], 1)] {
            let (interests, [subject, _]) = (Interests::default(), subjects());
            let reconcile = interests.renew(&ObjectName::new("n", "c"));
            reconcile.note(subject, Some(version(1)));
            interests.hold(subject);
            assert!(heard.iter().all(|it| interests.hear(subject, Some(version(*it))).is_empty()));
            reconcile.publish(subject, Some(version(2)));
            assert_eq!(interests.release(subject).len(), expected, "{heard:?}");
            assert_eq!(interests.hear(subject, Some(version(4))).len(), 1);
        }
    }

    #[test]
    fn only_the_version_that_a_whole_reconcile_has_read_is_no_news() {
        let (interests, [once, twice]) = (Interests::default(), subjects());
        let reconcile = interests.renew(&ObjectName::new("n", "c"));
        reconcile.note(once, Some(version(1)));
        let behind = |subject, number| interests.hear(subject, Some(version(number))).len();
        let behind_list =
            |listed: &[_]| interests.behind_list(Kind::Secret, &listed.iter().copied().collect()).len();
        assert_eq!(
            [behind(once, 1), behind(once, 2), behind_list(&[(once, version(1))]), behind_list(&[])],
            [0, 1, 0, 1]
        );

        reconcile.note(twice, Some(version(1)));
        reconcile.note(twice, Some(version(2)));
        assert_eq!((behind(twice, 1), behind(twice, 2), reconcile.versions()), (1, 1, None));
    }
}
