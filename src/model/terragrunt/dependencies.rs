//! A unit's `dependency` and `dependencies` blocks, and their mock outputs.

use hcl::edit::Span;
use hcl::edit::structure::Block;

use super::config::{Config, UNIT_FILE, label};
use super::paths::Located;
use super::scope::{DependencyBlock, Evaluation, Scope};
use super::unit::{Dependency, Edit, Place};
use super::value::Value;
use crate::model::tree;

impl Scope<'_, '_> {
    /// A block replaces or completes the block of the same name in an included file.
    pub fn take_dependency(&mut self, block: &Block, attributes: &Value, place: Place) {
        let given = |name: &str| block.body.has_attribute(name).then(|| attributes.get(name));
        let key = (self.loaded.to_owned(), label(block).to_owned());
        let earlier = self.evaluation.dependency_blocks.remove(&key);
        let (directory, mut mocks, was_plain) =
            earlier.map_or((None, Vec::new(), true), |block| (block.directory, block.mocks, block.is_plain));
        mocks.extend(mocks_of(block).map(|edits| (self.file.to_owned(), edits)));
        let found = DependencyBlock {
            place,
            directory: given("config_path").map(|path| self.locate(&path)).or(directory),
            is_enabled: given("enabled").is_none_or(|enabled| enabled.known_bool() != Some(false)),
            gives_outputs: given("skip_outputs").is_none_or(|skips| skips.known_bool() != Some(true)),
            is_plain: was_plain && is_plain(block),
            mocks,
        };
        self.evaluation.dependency_blocks.insert(key, found);
    }

    pub fn take_dependencies(&mut self, attributes: &Value, place: &Place) {
        for (index, path) in attributes.get("paths").items().unwrap_or(&[Value::Unknown]).iter().enumerate() {
            let found = DependencyBlock {
                place: self.place_again(place),
                directory: Some(self.locate(path)),
                is_enabled: true,
                gives_outputs: false,
                is_plain: true,
                mocks: Vec::new(),
            };
            self.evaluation.dependency_blocks.insert((self.file.into(), format!("[{index}]")), found);
        }
    }
}

impl Evaluation<'_> {
    /// Call once the unit's file is loaded.
    pub fn conclude_dependencies(&mut self) {
        for block in
            std::mem::take(&mut self.dependency_blocks).into_values().filter(|block| block.is_enabled)
        {
            for (file, [emptying, removal]) in block.mocks {
                self.unit.findings.mocks.entry(file).or_default().push(if block.is_plain {
                    emptying
                } else {
                    removal
                });
            }
            let Some(Located::At(path)) = block.directory else {
                self.unit.findings.unknown_dependencies.insert(block.place);
                continue;
            };
            let directory = if tree::file_name(&path) == UNIT_FILE { tree::parent(&path) } else { &path };
            let found = Dependency { place: block.place, gives_outputs: false };
            self.unit.dependencies.entry(directory.into()).or_insert(found).gives_outputs |=
                block.gives_outputs;
        }
    }
}

/// The edits that leave a file with no mock output.
pub fn without_mocks(config: &Config) -> Vec<Edit> {
    let edit =
        |block| mocks_of(block).map(|[emptying, removal]| if is_plain(block) { emptying } else { removal });
    config.body.get_blocks("dependency").filter_map(edit).collect()
}

/// The edit that empties a block's `mock_outputs`, and the one that removes them. Merging even empty ones changes the
/// types of the real outputs, so they stay where Terragrunt is sure to ask for real outputs.
fn mocks_of(block: &Block) -> Option<[Edit; 2]> {
    let mocks = block.body.get_attribute("mock_outputs")?;
    Some([(mocks.value.span()?, "{}"), (mocks.span()?, "")])
}

fn is_plain(block: &Block) -> bool {
    !block.body.has_attribute("enabled") && !block.body.has_attribute("skip_outputs")
}
