//! Dependencies point one way: no two modules of a crate import each other, directly or not.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use pinc_tests::repository;

/// Each file below `folder`, as its module's path and its code.
fn sources(folder: &Path, module: &[String]) -> Vec<(Vec<String>, String)> {
    let each = fs::read_dir(folder).unwrap().flat_map(|entry| {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = if ["mod", "lib"].contains(&&*name) {
            module.into()
        } else {
            [module, &[name]].concat()
        };
        if path.is_dir() {
            return sources(&path, &own);
        }
        let text = fs::read_to_string(path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
        vec![(own, code.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join(" "))]
    });
    each.collect()
}

/// The paths that `text` begins with, as in `a::{b, c::d}`.
fn paths(text: &str) -> Vec<Vec<String>> {
    let text = text.trim_start();
    if let Some(list) = text.strip_prefix('{') {
        let (mut depth, mut starts) = (1, vec![0]);
        for (at, letter) in list.char_indices() {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            match (depth, letter) {
                (0, _) => break,
                (1, ',') => starts.push(at + 1),
                _ => {}
            }
        }
        return starts.into_iter().flat_map(|start| paths(&list[start..])).collect();
    }
    let (word, rest) =
        text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(0));
    let tails = rest.strip_prefix("::").map_or(vec![Vec::new()], paths);
    tails.into_iter().map(|tail| [vec![word.into()], tail].concat()).collect()
}

/// What each module uses of its siblings. A module may use its parent's own items, and the reverse.
fn imports(name: &str) -> BTreeMap<String, BTreeSet<String>> {
    let files = sources(&repository(&format!("{name}/src")), &[]);
    let is_module = |path: &[String]| files.iter().any(|(module, _)| module == path);
    let mut exports = BTreeMap::new();
    for (module, code) in &files {
        for statement in
            code.split(';').filter_map(|it| it.split_once("pub")?.1.split_once(" use "))
        {
            for path in
                paths(statement.1.trim_start_matches("self::").trim_start_matches("crate::"))
            {
                let within = [&module[..], &path].concat();
                if path.len() > 1 && is_module(&within[..module.len() + 1]) {
                    exports.insert([&module[..], &path[path.len() - 1..]].concat(), within);
                }
            }
        }
    }
    let mut graph = BTreeMap::<_, BTreeSet<_>>::new();
    for (module, code) in &files {
        for (root, base) in
            [("crate::", &[][..]), ("super::", module.split_last().map_or(&[][..], |it| it.1))]
        {
            for path in code.split(root).skip(1).flat_map(paths) {
                let mut target = [base, &path].concat();
                if let Some(real) = (1..=target.len()).find_map(|len| exports.get(&target[..len])) {
                    target = real.clone();
                }
                let shared = module.iter().zip(&target).take_while(|(a, b)| a == b).count();
                if shared < module.len().min(target.len()) && is_module(&target[..=shared]) {
                    let [from, to] = [module, &target].map(|it| it[..=shared].join("::"));
                    graph.entry(from).or_default().insert(to);
                }
            }
        }
    }
    graph
}

#[test]
fn no_crate_has_an_import_cycle() {
    for name in ["pinc-comm", "pinc-hdf5", "pinc-core", "pinc-ffi", "pinc-cli"] {
        let mut graph = imports(name);
        assert!(graph.len() > 5, "{graph:?}");
        // What is left, once those are gone that use nothing or that nothing uses, is in a cycle.
        for _ in 0..graph.len() {
            let all = graph.clone();
            graph.retain(|module, _| all.values().any(|uses| uses.contains(module)));
            graph.values_mut().for_each(|uses| uses.retain(|it| all.contains_key(it)));
            graph.retain(|_, uses| !uses.is_empty());
        }
        assert!(graph.is_empty(), "{name}: {graph:#?}");
    }
}

#[test]
fn the_manuals_table_of_crates_is_that_of_the_manifests() {
    let read = |path: &str| fs::read_to_string(repository(path)).unwrap();
    let manual = read("docs/architecture.md");
    let rows = manual.split_once("| Crate | Job | Depends on |").unwrap().1.lines().skip(2);
    let names = |cell: &str| Vec::from_iter(cell.split('`').skip(1).step_by(2).map(String::from));
    let shown = BTreeMap::from_iter(rows.take_while(|it| it.starts_with('|')).map(|row| {
        let cells = Vec::from_iter(row.split('|'));
        (names(cells[1]).remove(0), BTreeSet::from_iter(names(cells[3])))
    }));

    let folders = fs::read_dir(repository("")).unwrap().map(|it| it.unwrap().file_name());
    let crates = folders.map(|it| it.into_string().unwrap()).filter(|it| it.starts_with("pinc-"));
    let real = BTreeMap::from_iter(crates.map(|name| {
        let manifest = read(&format!("{name}/Cargo.toml"));
        let section = manifest.split("\n[").find(|it| it.starts_with("dependencies]")).unwrap();
        let keys = section.lines().filter_map(|line| line.split([' ', '.']).next());
        (name, BTreeSet::from_iter(keys.filter(|it| it.starts_with("pinc-")).map(String::from)))
    }));
    assert_eq!(shown, real);
}
