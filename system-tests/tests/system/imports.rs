//! The source keeps to the table in docs/design.md, and no files import each other in a circle.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use syn::{UseTree, visit::Visit};

/// Each of the library's folders, with the others that it may use.
const FOLDERS: [(&str, &[&str]); 8] = [
    ("value", &[]),
    ("sys", &["value"]),
    ("generator", &["value", "sys"]),
    ("store", &["value", "sys"]),
    ("node", &["value", "sys", "generator", "store"]),
    ("segment", &["value", "sys", "generator", "store"]),
    ("setup", &["value", "sys", "generator", "store", "node", "segment", "external"]),
    ("external", &["value", "sys", "generator", "store", "node", "segment", "setup"]),
];

/// A path from the top of a package.
type Name = Vec<String>;
/// The files that each file imports, by their modules.
type Graph = BTreeMap<Name, BTreeSet<Name>>;

/// What one file names.
#[derive(Default)]
struct Imports {
    /// The module that is being read, which may be one within the file.
    within: Name,
    paths: Vec<Name>,
    /// What each name that the file imports stands for. Others can import it from here.
    bindings: BTreeMap<String, Name>,
}

impl Imports {
    fn add(&mut self, written: &[String]) -> Name {
        let mut path = self.within.clone();
        for part in written {
            match &**part {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                _ => path.push(part.clone()),
            }
        }
        self.paths.push(path.clone());
        path
    }

    fn add_tree(&mut self, before: &[String], tree: &UseTree) {
        let with = |last: &syn::Ident| [before, &[last.to_string()]].concat();
        match tree {
            UseTree::Path(path) => self.add_tree(&with(&path.ident), &path.tree),
            UseTree::Group(group) => group.items.iter().for_each(|it| self.add_tree(before, it)),
            UseTree::Glob(_) => drop(self.add(before)),
            UseTree::Name(syn::UseName { ident: name @ ident })
            | UseTree::Rename(syn::UseRename { ident, rename: name, .. }) => {
                let path = self.add(&with(ident));
                self.bindings.insert(name.to_string(), path);
            }
        }
    }
}

impl Visit<'_> for Imports {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_tree(&[], &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.add(&Vec::from_iter(path.segments.iter().map(|part| part.ident.to_string())));
        syn::visit::visit_path(self, path);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        self.within.push(module.ident.to_string());
        syn::visit::visit_item_mod(self, module);
        self.within.pop();
    }

    // Neither `pub(super)` nor a macro's name imports a file.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
    fn visit_macro(&mut self, _: &syn::Macro) {}
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The text of each file below `root` that has this extension, by its module.
fn sources(root: &Path, extension: &str) -> BTreeMap<Name, String> {
    let mut found = BTreeMap::new();
    for path in fs::read_dir(root).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap().to_owned();
        if path.is_dir() {
            let below = sources(&path, extension).into_iter();
            found.extend(below.map(|(name, text)| ([vec![stem.clone()], name].concat(), text)));
        } else if path.extension().is_some_and(|it| it == extension) {
            let is_top = ["mod", "lib", "__init__"].contains(&&*stem);
            found.insert(
                if is_top { vec![] } else { vec![stem] },
                fs::read_to_string(path).unwrap(),
            );
        }
    }
    found
}

/// An import leads to the file that defines the item, however many others pass it on.
fn rust_graph(sources: &BTreeMap<Name, String>) -> Graph {
    let read = |(module, text): (&Name, &String)| {
        let mut imports = Imports { within: module.clone(), ..Imports::default() };
        imports.visit_file(&syn::parse_file(text).unwrap());
        (module.clone(), imports)
    };
    let files: BTreeMap<_, _> = sources.iter().map(read).collect();
    let file_of = |path: &Name| {
        let mut path = path.clone();
        loop {
            let len = (0..=path.len()).rfind(|&len| files.contains_key(&path[..len])).unwrap();
            match path.get(len).map(|item| (item, files[&path[..len]].bindings.get(item))) {
                // Exported macros are at the top, wherever they are written.
                Some((item, _)) if item.starts_with("__") => return None,
                Some((_, Some(bound))) if !bound.starts_with(&path[..=len]) => {
                    path = [bound, &path[len + 1..]].concat();
                }
                _ => return Some(path[..len].to_vec()),
            }
        }
    };
    let edges = |(module, imports): (&Name, &Imports)| {
        let others = imports.paths.iter().filter_map(file_of).filter(|file| file != module);
        (module.clone(), others.collect())
    };
    files.iter().map(edges).collect()
}

fn python_graph(sources: &BTreeMap<Name, String>) -> Graph {
    let edges = |(module, text): (&Name, &String)| {
        let is_package = sources.keys().any(|it| it.len() > module.len() && it.starts_with(module));
        let mut others = BTreeSet::new();
        for line in text.lines().filter_map(|line| line.trim().strip_prefix("from .")) {
            let (from, names) = line.split_once(" import ").unwrap();
            let up = from.len() - from.trim_start_matches('.').len() + usize::from(!is_package);
            let mut base = module[..module.len() - up].to_vec();
            base.extend(from.split('.').filter(|part| !part.is_empty()).map(str::to_owned));
            // `_core` is the native module, which has no file here.
            for name in names.split(", ").filter(|name| *name != "_core") {
                let inner = [base.clone(), vec![name.to_owned()]].concat();
                others.insert(if sources.contains_key(&inner) { inner } else { base.clone() });
            }
        }
        others.retain(|other| sources.contains_key(other));
        (module.clone(), others)
    };
    sources.iter().map(edges).collect()
}

/// The imports that lie on a circle.
fn circles(graph: &Graph) -> Vec<String> {
    let leads_to = |from: &Name, to: &Name| {
        let mut seen = BTreeSet::from([from]);
        let mut next = vec![from];
        while let Some(file) = next.pop() {
            next.extend(graph[file].iter().filter(|other| seen.insert(other)));
        }
        seen.contains(to)
    };
    list(graph, |file, other| leads_to(other, file))
}

fn against_the_table(graph: &Graph) -> Vec<String> {
    list(graph, |file, other| {
        let Some((folder, allowed)) =
            FOLDERS.iter().find(|it| file.first().is_some_and(|top| top == it.0))
        else {
            return false;
        };
        // The conformance tests have a public path below `store`, which names them for that alone.
        if (&*file.join("/"), &*other.join("/")) == ("store", "setup/conformance") {
            return false;
        }
        other.first().is_none_or(|top| top != folder && !allowed.contains(&&**top))
    })
}

fn list(graph: &Graph, is_listed: impl Fn(&Name, &Name) -> bool) -> Vec<String> {
    let all = graph.iter().flat_map(|(file, others)| others.iter().map(move |other| (file, other)));
    let listed = all.filter(|(file, other)| is_listed(file, other));
    listed.map(|(file, other)| format!("{} -> {}", file.join("/"), other.join("/"))).collect()
}

#[track_caller]
fn assert_none(imports: &[String]) {
    assert!(imports.is_empty(), "\n{}", imports.join("\n"));
}

#[test]
fn the_library_has_its_eight_folders_and_keeps_to_the_table() {
    let entries = fs::read_dir(checkout().join("src")).unwrap();
    let found: BTreeSet<_> = entries.map(|it| it.unwrap().file_name()).collect();
    assert_eq!(found, FOLDERS.iter().map(|it| it.0).chain(["lib.rs"]).map(Into::into).collect());
    assert_none(&against_the_table(&rust_graph(&sources(&checkout().join("src"), "rs"))));
}

#[test]
fn no_files_import_each_other() {
    let rust = ["src", "cli/src", "python/src"].map(|it| sources(&checkout().join(it), "rs"));
    let python = python_graph(&sources(&checkout().join("python/rimeid"), "py"));
    let graphs: Vec<_> = rust.iter().map(rust_graph).chain([python]).collect();
    assert!(graphs.iter().all(|graph| graph.values().flatten().count() > 10));
    assert_none(&Vec::from_iter(graphs.iter().flat_map(circles)));
}

#[test]
fn a_wrong_import_is_seen_however_it_is_written() {
    let package = |files: &[(&str, &str)]| -> BTreeMap<Name, String> {
        let name = |path: &str| path.split_terminator('/').map(str::to_owned).collect();
        files.iter().map(|(path, text)| (name(path), (*text).to_owned())).collect()
    };
    for wrong in [
        "use crate::{store::{handle::Store}};",
        "use crate::Store as Other;",
        "fn f() { super::store::Store::open(); }",
        "mod inner { type T = Vec<super::super::store::Store>; }",
    ] {
        let graph = rust_graph(&package(&[
            ("", "pub use store::Store;"),
            ("generator", wrong),
            ("store", "pub use self::handle::Store;"),
            ("store/handle", "use crate::generator::Generator;"),
        ]));
        let both = ["generator -> store/handle", "store/handle -> generator"];
        assert_eq!([circles(&graph), against_the_table(&graph)], [both; 2], "{wrong}");
    }
    let graph = python_graph(&package(&[("", "from ._a import x"), ("_a", "from . import y")]));
    assert_eq!(circles(&graph).len(), 2);
}
