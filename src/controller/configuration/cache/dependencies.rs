//! Shares what one reconcile has read of an indirect dependency with the many others that would read it too.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::rc::Rc;

use crate::controller::kernel::watch::key::ObjectKey;

/// A cell is listed under each object that its value is made from, and is valid while all those objects list it.
pub struct SharedReads<T>(HashMap<ObjectKey, Rc<OnceCell<T>>>);

impl<T> Default for SharedReads<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> SharedReads<T> {
    /// The cell is listed before it is filled, so a change during the read invalidates the cell.
    pub fn cell(&mut self, keys: [ObjectKey; 2]) -> Rc<OnceCell<T>> {
        match keys.map(|key| self.0.get(&key)) {
            [Some(first), Some(second)] if Rc::ptr_eq(first, second) => first.clone(),
            _ => {
                let cell = Rc::new(OnceCell::new());
                self.0.extend(keys.map(|key| (key, cell.clone())));
                cell
            }
        }
    }

    pub fn on_change(&mut self, key: ObjectKey) {
        self.0.remove(&key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ResourceKind;
    use crate::api::names::ObjectName;

    #[test]
    fn a_value_serves_until_either_object_changes_even_during_the_read() {
        let keys = [ResourceKind::Configuration, ResourceKind::Secret]
            .map(|kind| ObjectKey::new(kind, &ObjectName::new("n", "c")));
        for key in keys {
            let mut shared = SharedReads::default();
            shared.cell(keys).set(1).unwrap();
            assert_eq!(shared.cell(keys).get(), Some(&1));
            shared.on_change(key);

            let being_read = shared.cell(keys);
            assert_eq!(being_read.get(), None);
            shared.on_change(key);
            being_read.set(2).unwrap();
            assert_eq!(shared.cell(keys).get(), None);
        }
    }
}
