//! Imports run one way, as docs/architecture.md says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::Regex;

/// Each layer, with the earlier ones that it must not use either.
const LAYERS: [(&str, &[&str]); 14] = [
    ("text", &[]),
    ("ids", &[]),
    ("facts", &[]),
    ("assessment", &[]),
    ("collect", &["assessment"]),
    ("model", &["collect"]),
    ("scan", &[]),
    ("render", &["collect", "model", "scan"]),
    ("record", &[]),
    ("kill", &["model"]),
    ("tui", &["model"]),
    ("exit", &[]),
    ("cli", &[]),
    ("commands", &["model"]),
];

/// A module's path below the crate's root.
type Module = Vec<String>;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Each module, with the paths of this crate that it names outside its own tests.
fn imports() -> BTreeMap<Module, Vec<Module>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let path = Regex::new(r"\b((?:crate|super)(?:::\w+)*)(?:::\{([^;]*)\};)?").unwrap();
    let mut all = BTreeMap::new();
    for file in sources(&root) {
        let parts = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Module = parts.iter().map(|it| it.to_str().unwrap().to_owned()).filter(|it| it != "mod").collect();
        let text = std::fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod ").next().unwrap();
        let named = path.captures_iter(code).flat_map(|found| {
            let items = found.get(2).map_or("", |items| items.as_str()).split(',');
            items.map(|item| resolve(&module, &format!("{}::{}", &found[1], item.trim()))).collect::<Vec<_>>()
        });
        all.insert(module.clone(), named.collect());
    }
    all
}

fn resolve(from: &Module, path: &str) -> Module {
    let mut resolved = from.clone();
    for part in path.split("::").filter(|part| !part.is_empty()) {
        match part {
            "crate" => resolved.clear(),
            "super" => drop(resolved.pop()),
            _ => resolved.push(part.to_owned()),
        }
    }
    resolved
}

#[test]
fn a_layer_uses_only_earlier_layers() {
    let rank = |name: &str| LAYERS.iter().position(|layer| layer.0 == name).unwrap_or_else(|| panic!("{name}?"));
    let mut checked = 0;
    for (module, named) in imports().iter().filter(|(module, _)| !["lib", "main"].contains(&&*module[0])) {
        let own = rank(&module[0]);
        for layer in named.iter().filter_map(|path| path.first()) {
            assert!(rank(layer) <= own && !LAYERS[own].1.contains(&&**layer), "{module:?} uses {layer}");
            checked += 1;
        }
    }
    assert!(checked > 500, "only {checked} imports were found");
}

#[test]
fn the_modules_of_a_folder_form_no_circle() {
    let imports = imports();
    let mut edges: BTreeSet<(&[String], &[String])> = BTreeSet::new();
    for (module, path) in imports.iter().flat_map(|(module, named)| named.iter().map(move |path| (module, path))) {
        let depth = module.iter().zip(path).take_while(|(a, b)| a == b).count() + 1;
        if let (Some(from), Some(to)) = (module.get(..depth), path.get(..depth)) {
            edges.insert((from, to));
        }
    }
    // What is left after dropping, again and again, the imports of modules that import nothing, is a circle.
    while let Some(&edge) = edges.iter().find(|(_, to)| edges.iter().all(|(from, _)| from != to)) {
        edges.remove(&edge);
    }
    assert_eq!(edges, BTreeSet::new());
}
