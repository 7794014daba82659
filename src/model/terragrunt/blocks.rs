//! Taking from a file's attributes and blocks what they say of the unit.

use hcl::edit::Span;
use hcl::edit::structure::Block;

use super::paths::{self, Located};
use super::scope::{Role, Scope};
use super::unit::{Exclusion, Place, RemoteState, Source};
use super::value::{GAP, Value};
use crate::api::Engine;
use crate::model::module::outline::Outline;

impl Scope<'_, '_> {
    pub fn take_attributes(&mut self, attributes: &Value) {
        self.evaluation.read_paths_in(&attributes.get("inputs"), &[]);
        let text = |name: &str| attributes.get(name).known_text();
        let unit = &mut self.evaluation.unit;
        unit.engine_constraint = text("terraform_version_constraint").or(unit.engine_constraint.take());
        unit.terragrunt_constraint =
            text("terragrunt_version_constraint").or(unit.terragrunt_constraint.take());
        let engine =
            |program: String| if program.contains("tofu") { Engine::OpenTofu } else { Engine::Terraform };
        unit.engine = text("terraform_binary").map(engine).or(unit.engine);
        unit.generates_files |= self.config.body.has_attribute("generate");
        if let Some(span) = self.config.body.get_attribute("download_dir").and_then(Span::span) {
            unit.findings.download_directories.entry(self.file.into()).or_default().push((span, ""));
        }
        if self.config.body.has_attribute("remote_state") {
            self.take_remote_state(&attributes.get("remote_state"));
        }
    }

    pub fn take_block(&mut self, block: &Block, role: Role) {
        let kind = block.ident.as_str();
        if ["locals", "include", "feature"].contains(&kind) {
            return;
        }
        let (place, attributes) = (self.place(block.span()), self.attributes(&block.body));
        match (kind, role) {
            ("dependency", _) => self.take_dependency(block, &attributes, place),
            (_, Role::Data) => {}
            ("dependencies", _) => self.take_dependencies(&attributes, &place),
            ("terraform", _) if block.body.has_attribute("source") => {
                self.take_source(&attributes.get("source"))
            }
            ("before_hook" | "after_hook" | "error_hook" | "engine", _) => {
                self.take_hook(block, &attributes, place)
            }
            ("extra_arguments", _) => self.take_extra_arguments(block, &attributes, &place),
            ("generate", _) => {
                self.evaluation.unit.generates_files = true;
                let contents = attributes.get("contents");
                self.evaluation.read_paths_in(&contents, &[]);
                let is_written = !block.body.has_attribute("disable")
                    || attributes.get("disable").known_bool() == Some(false);
                let outline = Outline::read(&attributes.get("path").pattern(), &contents.pattern());
                if let Some(backend) =
                    outline.backend.filter(|backend| is_written && !backend.type_.contains(GAP))
                {
                    self.evaluation.unit.generated_backend = Some(backend.type_);
                }
            }
            ("remote_state", _) => self.take_remote_state(&attributes),
            ("exclude", _) => {
                let unit = &mut self.evaluation.unit;
                unit.excludes_dependencies =
                    attributes.get("exclude_dependencies").known_bool() == Some(true);
                unit.exclusion = exclusion(&attributes, place);
            }
            _ => {}
        }
        self.blame_unknown_path(block.span());
        block.body.blocks().for_each(|inner| self.take_block(inner, role));
    }

    fn take_source(&mut self, source: &Value) {
        self.evaluation.unit.source = match self.source_directory(source) {
            Some(directory) => Source::Local(directory),
            None => Source::Elsewhere,
        };
    }

    /// `None` unless the source is a known directory of the repository.
    pub fn source_directory(&mut self, source: &Value) -> Option<String> {
        let written = source.pattern();
        let address = written.trim_start_matches("file://").split('?').next().unwrap_or_default();
        let located = paths::locate(self.directory(), address);
        let is_here = matches!(&located, Located::At(path) if self.evaluation.files.is_directory(path));
        if !is_here && (paths::is_remote(address) || address.starts_with(GAP)) {
            // Only the address says who serves the code, so a part of the query may be unknown.
            self.evaluation.unit.findings.downloads.insert((!address.contains(GAP)).then(|| address.into()));
        }
        if is_here || !paths::is_remote(address) {
            self.evaluation.read(&located);
        }
        match located {
            Located::At(path) if is_here || !paths::is_remote(address) => {
                self.evaluation.files.original(&path)
            }
            _ => None,
        }
    }

    fn take_remote_state(&mut self, attributes: &Value) {
        let path = attributes.get("config").get("path");
        let file = match self.locate(&path) {
            Located::At(file) if path.pattern().starts_with('/') => Some(file),
            _ => None,
        };
        self.evaluation.unit.remote_state =
            Some(RemoteState { backend: attributes.get("backend").known_text(), file });
    }
}

fn exclusion(attributes: &Value, place: Place) -> Exclusion {
    let actions = attributes.get("actions");
    let actions =
        actions.items().and_then(|actions| actions.iter().map(Value::known_text).collect::<Option<Vec<_>>>());
    let covers_apply =
        |action: &String| ["all", "all_except_output", "apply"].contains(&&*action.to_lowercase());
    match (attributes.get("if").known_bool(), actions.map(|actions| actions.iter().any(covers_apply))) {
        (Some(false), _) | (_, Some(false)) => Exclusion::No,
        (Some(true), Some(true)) => Exclusion::Yes,
        _ if attributes.get("no_run").known_bool() == Some(true) => Exclusion::No,
        _ => Exclusion::Unknown(place),
    }
}
