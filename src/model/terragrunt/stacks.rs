//! What `terragrunt stack generate` would make of a `terragrunt.stack.hcl`.

use hcl::edit::Span;

use super::config::{GENERATED, STACK_FILE};
use super::environment::Environment;
use super::files::{BYTES_PER_FINDING, Files, Generated};
use super::paths::{self, Located};
use super::scope::{Evaluation, Scope};
use super::unit::{Findings, Place};
use super::value::Value;
use crate::model::tree;

const MAX_NESTING: usize = 8;
const MAX_GENERATED: usize = 20_000;

/// An outermost stack.
#[derive(Default)]
pub struct Stack {
    /// Those of the stacks within it too.
    pub findings: Findings,
    /// It uses `values`, and has none. So it is there for other stacks to copy.
    pub is_template: bool,
}

struct Part {
    directory: String,
    source: Option<String>,
    values: Value,
    is_stack: bool,
    /// What its `source` reads or downloads.
    findings: Findings,
    place: Place,
}

/// Adds to `files` all that the stack in `origin` generates.
pub fn generate(files: &mut Files, origin: &str, environment: &Environment) -> Stack {
    let mut stack = Stack::default();
    let mut pending = vec![(origin.to_owned(), Findings::default(), None, 0)];
    while let Some((directory, mut findings, from, nesting)) = pending.pop() {
        let file = tree::join(&directory, STACK_FILE);
        let from = from.unwrap_or(Place { file: file.clone(), line: 1 });
        let mut evaluation = Evaluation::new(files, environment, &directory);
        let mut parts = Vec::new();
        evaluation.in_file(&file, &file, from.clone(), |scope| {
            parts = scope.parts();
            Value::Null
        });
        if nesting > MAX_NESTING || files.generated.len() + parts.len() > MAX_GENERATED {
            evaluation.give_up(from);
            parts.clear();
        }
        stack.is_template |= evaluation.unit.is_template && nesting == 0;
        findings.add_stack(&evaluation.unit.findings);
        stack.findings.add_stack(&findings);
        for Part { directory, source, values, is_stack, findings: mut own, place } in parts {
            files.spend(BYTES_PER_FINDING * findings.count());
            if files.steps_left.get() == 0 {
                stack.findings.unknown_configs.insert(place);
                break;
            }
            own.add_stack(&findings);
            stack.findings.add_stack(&own);
            if is_stack {
                pending.push((directory.clone(), own.clone(), Some(place.clone()), nesting + 1));
            }
            files.generated.insert(
                directory,
                Generated { source, values, is_stack, origin: origin.into(), place, findings: own },
            );
        }
    }
    stack
}

impl Scope<'_, '_> {
    fn parts(&mut self) -> Vec<Part> {
        self.all_locals();
        let mut parts = Vec::new();
        for block in self.config.body.blocks().filter(|block| !block.has_ident("locals")) {
            let (place, attributes) = (self.place(block.span()), self.attributes(&block.body));
            let is_beside = attributes.get("no_dot_terragrunt_stack").known_bool() == Some(true);
            let parent =
                if is_beside { self.directory().into() } else { tree::join(self.directory(), GENERATED) };
            let is_understood =
                (block.has_ident("unit") || block.has_ident("stack")) && block.body.blocks().next().is_none();
            let directory = match paths::locate(&parent, &attributes.get("path").pattern()) {
                Located::At(directory) if is_understood && directory != self.directory() => directory,
                _ => {
                    self.evaluation.give_up(place);
                    continue;
                }
            };
            // One unit's source is nothing to the others.
            let of_the_stack = std::mem::take(&mut self.evaluation.unit.findings);
            let source = self.source_directory(&attributes.get("source"));
            let findings = std::mem::replace(&mut self.evaluation.unit.findings, of_the_stack);
            let values =
                if block.body.has_attribute("values") { attributes.get("values") } else { Value::Unknown };
            parts.push(Part {
                directory,
                source,
                values,
                is_stack: block.has_ident("stack"),
                findings,
                place,
            });
        }
        parts
    }
}
