//! What one reconcile has read and many others would read too, kept until a watch reports a change.

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use crate::controller::runtime::subject::Subject;

/// A slot is listed under each subject that its value is made from, and counts while all of them list it.
#[derive(Default)]
pub struct SharedReads(HashMap<Subject, Arc<Slot>>);

#[derive(Default)]
pub struct Slot(OnceLock<Box<dyn Any + Send + Sync>>);

impl SharedReads {
    /// It is listed before it is filled, so news that overtakes the read makes it stop counting.
    pub fn slot(&mut self, subjects: [Subject; 2]) -> Arc<Slot> {
        match subjects.map(|subject| self.0.get(&subject)) {
            [Some(first), Some(second)] if Arc::ptr_eq(first, second) => first.clone(),
            _ => {
                let slot = Arc::<Slot>::default();
                self.0.extend(subjects.map(|subject| (subject, slot.clone())));
                slot
            }
        }
    }

    pub fn forget(&mut self, subject: Subject) {
        self.0.remove(&subject);
    }
}

impl Slot {
    pub fn get<T: Clone + 'static>(&self) -> Option<T> {
        self.0.get()?.downcast_ref().cloned()
    }

    pub fn fill<T: Send + Sync + 'static>(&self, value: T) {
        self.0.get_or_init(|| Box::new(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::names::ObjectName;
    use crate::controller::runtime::subject::Kind;

    #[test]
    fn a_value_serves_until_there_is_news_of_either_subject_even_news_that_came_during_the_read() {
        let subjects =
            [Kind::Configuration, Kind::Secret].map(|kind| Subject::new(kind, &ObjectName::new("n", "c")));
        for subject in subjects {
            let mut shared = SharedReads::default();
            shared.slot(subjects).fill(1);
            assert_eq!(shared.slot(subjects).get(), Some(1));
            shared.forget(subject);

            let being_read = shared.slot(subjects);
            assert_eq!(being_read.get::<i32>(), None);
            shared.forget(subject);
            being_read.fill(2);
            assert_eq!(shared.slot(subjects).get::<i32>(), None);
        }
    }
}
