//! Tests of the imports between this crate's modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

type Module = Vec<String>;
type Graph = BTreeMap<Module, BTreeSet<Module>>;

/// The paths that one file names, outside its tests.
#[derive(Default)]
struct Paths {
    found: Vec<Vec<String>>,
    prefix: Vec<String>,
    /// Those that it declares with `mod`.
    children: Vec<String>,
}

impl<'a> Visit<'a> for Paths {
    fn visit_item_mod(&mut self, module: &'a syn::ItemMod) {
        if !module.attrs.iter().any(|attribute| attribute.path().is_ident("cfg")) {
            self.children.push(module.ident.to_string());
        }
    }

    fn visit_visibility(&mut self, _: &'a syn::Visibility) {}

    fn visit_use_path(&mut self, path: &'a syn::UsePath) {
        self.prefix.push(path.ident.to_string());
        visit::visit_use_path(self, path);
        self.prefix.pop();
    }

    fn visit_use_tree(&mut self, tree: &'a syn::UseTree) {
        match tree {
            syn::UseTree::Name(syn::UseName { ident })
            | syn::UseTree::Rename(syn::UseRename { ident, .. }) => {
                self.found.push([&self.prefix[..], &[ident.to_string()]].concat());
            }
            syn::UseTree::Glob(_) => self.found.push(self.prefix.clone()),
            _ => visit::visit_use_tree(self, tree),
        }
    }

    fn visit_path(&mut self, path: &'a syn::Path) {
        if path.segments.len() > 1 {
            self.found.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

/// Every module from `module` down, with the paths that it names, each from the crate's root or another crate's.
fn read(module: Module, all: &mut BTreeMap<Module, Vec<Vec<String>>>) {
    let base = Path::new("src").join(module[1..].join("/"));
    let candidates = [base.with_extension("rs"), base.join("mod.rs"), base.join("lib.rs")];
    let text = candidates.iter().find_map(|path| std::fs::read_to_string(path).ok()).unwrap();
    let mut paths = Paths::default();
    paths.visit_file(&syn::parse_file(&text).unwrap());
    let from_the_root = |path: &Vec<String>| {
        let up = path.iter().take_while(|segment| *segment == "super").count();
        match path[0].as_str() {
            "self" => [&module, &path[1..]].concat(),
            _ if up > 0 || paths.children.contains(&path[0]) => {
                [&module[..module.len() - up], &path[up..]].concat()
            }
            _ => path.clone(),
        }
    };
    all.insert(module.clone(), paths.found.iter().map(from_the_root).collect());
    paths.children.iter().for_each(|child| read([&module[..], std::slice::from_ref(child)].concat(), all));
}

fn modules() -> BTreeMap<Module, Vec<Vec<String>>> {
    let mut all = BTreeMap::new();
    read(vec!["crate".into()], &mut all);
    all
}

/// Which files each file imports.
fn files() -> Graph {
    let all = modules();
    let file_of = |path: &Vec<String>| {
        (1..=path.len()).rev().map(|end| path[..end].to_vec()).find(|prefix| all.contains_key(prefix))
    };
    let imports = |(module, paths): (&Module, &Vec<_>)| {
        (module.clone(), paths.iter().filter_map(file_of).filter(|file| file != module).collect())
    };
    all.iter().map(imports).collect()
}

/// The same imports, each as one between the two entries of the folder where their paths part.
fn folders(files: &Graph) -> Graph {
    let mut folders = Graph::new();
    for (from, to) in files.iter().flat_map(|(from, imports)| imports.iter().map(move |to| (from, to))) {
        if let Some(depth) = from.iter().zip(to).position(|(a, b)| a != b) {
            folders.entry(from[..=depth].to_vec()).or_default().insert(to[..=depth].to_vec());
        }
    }
    folders
}

/// The imports that lie on a circle.
fn circles(graph: &Graph) -> Vec<String> {
    let reaches = |from: &Module, goal: &Module| {
        let mut seen = BTreeSet::new();
        let mut next = vec![from];
        while let Some(module) = next.pop() {
            next.extend(graph.get(module).into_iter().flatten().filter(|imported| seen.insert(*imported)));
        }
        seen.contains(goal)
    };
    let imports = graph.iter().flat_map(|(from, imports)| imports.iter().map(move |to| (from, to)));
    imports
        .filter(|(from, to)| reaches(to, from))
        .map(|(from, to)| format!("{} imports {}", from[1..].join("::"), to[1..].join("::")))
        .collect()
}

#[test]
fn no_files_and_no_folders_import_each_other_in_a_circle() {
    let files = files();
    let found = [circles(&files), circles(&folders(&files))].concat();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_circle_between_folders_is_found_although_their_files_form_none() {
    let module = |path: &str| path.split("::").map(String::from).collect::<Module>();
    let imports = [("crate::a::x", "crate::b::x"), ("crate::b::y", "crate::a::y")];
    let files: Graph = imports.map(|(from, to)| (module(from), [module(to)].into())).into();
    assert_eq!(
        (circles(&files).len(), circles(&folders(&files))),
        (0, vec!["a imports b".into(), "b imports a".into()])
    );
}

#[test]
fn each_layer_keeps_to_its_job() {
    let io = [
        "crate::store",
        "crate::remote",
        "kube::Api",
        "kube::Client",
        "tokio",
        "std::fs",
        "jiff::Timestamp::now",
    ];
    let all = modules();
    let beside_the_kernel: Vec<_> = all
        .keys()
        .filter(
            |module| matches!(&module[..], [_, parent, name] if parent == "controller" && name != "kernel"),
        )
        .map(|module| module.join("::"))
        .collect();
    assert!(beside_the_kernel.contains(&"crate::controller::git".into()));
    let features: Vec<_> =
        beside_the_kernel.iter().map(String::as_str).chain(["crate::model", "crate::remote"]).collect();
    let forbidden: [(&str, &[&str]); 10] = [
        ("crate::controller::kernel", &features),
        ("crate::view", &["crate::controller", "crate::runner", "crate::cli", "crate::console"]),
        ("crate::console", &["crate::controller", "crate::runner", "crate::cli"]),
        ("crate::cache", &["crate::controller", "crate::runner", "crate::cli", "kube"]),
        ("crate::model", &io),
        ("crate::controller::configuration::decide", &io),
        ("crate::controller::configuration::observe", &["crate::controller::configuration::decide"]),
        ("crate::controller", &["crate::runner", "crate::cli", "crate::evaluator"]),
        ("crate::runner", &["crate::controller", "crate::cli"]),
        ("crate::cli", &["crate::controller", "crate::runner"]),
    ];
    let is_within =
        |path: &[String], prefix: &str| format!("{}::", path.join("::")).starts_with(&format!("{prefix}::"));
    let mut found = Vec::new();
    for (layer, banned) in forbidden {
        let inside: Vec<_> = all.iter().filter(|(module, _)| is_within(module, layer)).collect();
        assert!(!inside.is_empty(), "there is no {layer}");
        for (module, paths) in inside {
            let imports = paths.iter().filter(|path| banned.iter().any(|layer| is_within(path, layer)));
            found.extend(imports.map(|path| format!("{} imports {}", module.join("::"), path.join("::"))));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}
