//! The last run that a user asked for with the `reconcile` annotation.

use std::collections::BTreeMap;

use crate::model::run::author::Author;
use crate::model::run::options::Options;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunRequest {
    /// The value of the annotation, once it has been acted on.
    pub handled: Option<String>,
    /// Who has asked, if that is known.
    pub by: Option<Author>,
    /// The request asked for an apply, and no apply has begun since.
    pub is_pending: bool,
    /// The requested options, until a run has begun applying them.
    pub options: Options,
    /// The digest of the recipe that `options` are for.
    pub options_for: Option<String>,
    /// The digest of each option's annotation, by its key, once a request has used it.
    pub used_options: Option<BTreeMap<String, String>>,
}

impl RunRequest {
    /// A retry must not replace a resource a second time, nor reach further than was asked.
    pub fn keep_only_targets(&mut self) {
        self.options = Options { target: std::mem::take(&mut self.options.target), ..Options::default() };
    }

    /// Options are valid only for the inputs that they were requested with. Returns whether the options have
    /// expired because `recipe`, the digest of the inputs, has changed.
    pub fn tie_options_to(&mut self, recipe: &str) -> bool {
        let has_options = self.options != Options::default();
        let has_lapsed = has_options && self.options_for.get_or_insert_with(|| recipe.to_owned()) != recipe;
        if has_lapsed || !has_options {
            (self.options, self.options_for) = (Options::default(), None);
        }
        has_lapsed
    }
}
