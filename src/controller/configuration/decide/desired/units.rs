//! Giving a Terragrunt unit the outputs of the dependencies that `spec.dependsOn` names with `unit`.

use super::variables::Sources;
use crate::controller::configuration::decide::decision::halt::Step;
use crate::model::module::outputs::Outputs;
use crate::model::run::inputs::Recipe;
use crate::model::spec;

impl Sources<'_> {
    pub fn fill_units(&self, recipe: &mut Recipe) -> Step {
        let last = self.ledger.deployed.whole_work().filter(|_| self.has_unchanged_references());
        for (path, name) in spec::units(self.spec)? {
            let outputs = match (self.dependencies, last.and_then(|work| work.recipe.units.get(&path))) {
                (Ok(()), _) => Some(self.outputs_of(name).unwrap_or_default()),
                (Err(_), Some(last)) => last.clone(),
                // A pull request's plan may go on with mock outputs.
                (Err(_), None) if self.needs_some_value() => self.outputs_of(name),
                (Err(waiting), None) => return Err(waiting.clone().into()),
            };
            recipe.units.insert(path, outputs);
        }
        Ok(())
    }

    /// `None` if it has none. As with the engine's own `output`, an output that is null is left out.
    fn outputs_of(&self, name: &str) -> Option<Outputs> {
        let mut outputs = self.facts.observed.references.dependencies.get(name)?.outputs.clone();
        outputs.retain(|_, output| output.is_string || output.text != "null");
        (!outputs.is_empty()).then_some(outputs)
    }
}
