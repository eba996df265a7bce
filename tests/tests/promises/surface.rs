//! The public names, against their records in `tests/surface`. `make surface` adds new ones.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use pinc_core::internal::is_known_hint;
use pinc_core::{
    Background, Decomposition, Error, File, Layout, Options, Schema, Selection, World,
};
use pinc_tests::{bare_gcc, built, installed, repository, scratch, succeed, words};

#[track_caller]
fn assert_recorded(name: &str, found: BTreeSet<String>) {
    let path = repository(&format!("tests/surface/{name}.txt"));
    let text = fs::read_to_string(&path).unwrap();
    let recorded = BTreeSet::from_iter(text.lines().map(String::from));
    let gone = Vec::from_iter(recorded.difference(&found));
    assert!(gone.is_empty(), "these are promised, and must stay: {gone:#?}");
    if env::var_os("PINC_WRITE_SURFACE").is_some() {
        return fs::write(path, String::from_iter(found.into_iter().map(|it| it + "\n"))).unwrap();
    }
    let new = Vec::from_iter(found.difference(&recorded));
    assert!(new.is_empty(), "hide these, or promise them with `make surface`: {new:#?}");
}

/// Each text from a `start` to the next `end`.
fn between<'a>(text: &'a str, start: &'a str, end: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(start).skip(1).filter_map(move |rest| Some(rest.split_once(end)?.0))
}

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

/// All symbols, types and enumerators, the prototypes of pinc's own functions, and the values of
/// macros. The prototypes of `ncmpix_*` are PnetCDF's, which the differential test checks.
#[test]
fn of_c() {
    let mut nm = Command::new("nm");
    let symbols = succeed(nm.args(words("-Dj --defined-only")).arg(installed("lib/libpinc.so")));

    // Without the system's headers, so that none of the macros are libnetcdf's.
    let prototypes = scratch();
    let gcc = || {
        let mut gcc = bare_gcc();
        gcc.arg("-xc").arg(installed("include/pnetcdf_comm.h"));
        gcc
    };
    succeed(gcc().args(words("-fsyntax-only -aux-info")).arg(&*prototypes));
    let prototypes = fs::read_to_string(&prototypes).unwrap();
    let macros = succeed(gcc().args(["-E", "-dM"]));
    let code = succeed(gcc().args(["-E", "-P"]));
    let prototypes = between(&prototypes, "extern ", ";").filter(|it| it.contains("pinc_"));

    let is_ours = |it: &&str| ["NC_", "PINC_", "PNETCDF_"].iter().any(|own| it.starts_with(own));
    let macros = between(&macros, "#define ", "\n").filter(is_ours);
    // Include guards are left out, and so are the values of versions.
    let macros = macros.filter(|it| !it.ends_with("_H "));
    let macros =
        macros.map(|it| if it.contains("_VERSION") { it.split(' ').next().unwrap() } else { it });
    let types = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    let types = types.filter(|it| is_ours(it) || *it == "nc_type");
    // Those of pinc/wire.h serve only the drop-in and the Python package.
    let symbols = symbols.lines().filter(|it| !it.starts_with("pinc_wire_"));
    let found = symbols.chain(prototypes).chain(macros).chain(types).map(String::from).collect();
    assert_recorded("c", found);
}

/// The procedures and constants of the module `pnetcdf_comm`. The manual does not show its
/// Fortran 77 names, `nfmpix_*` and `nf_*`.
#[test]
fn of_fortran() {
    let folder = scratch();
    succeed(Command::new(repository("api/generate")).arg("fortran").arg(&*folder).arg("plain"));
    let module = fs::read_to_string(folder.join("module.F90")).unwrap().to_lowercase();
    let names = between(&module, "public :: ", "\n").flat_map(|line| line.split([',', ' ']));
    let names = names.filter(|it| it.starts_with("nf90") || it.starts_with("pinc_"));
    let undocumented = words(
        "pinc_await_background pinc_drop_file pinc_no_tag pinc_rank_lost pinc_ranks_mismatch \
         pinc_timed_out",
    );
    let names = names.map(String::from).filter(|it| !undocumented.contains(it));
    assert_recorded("fortran", names.collect());
}

/// `make semver` checks the auto traits. No program names the other two.
const UNRECORDED_TRAITS: [&str; 6] =
    ["Send", "Sync", "UnwindSafe", "RefUnwindSafe", "Drop", "StructuralPartialEq"];

/// An item's own members, and the traits that it implements, from its page of rustdoc.
fn members(item: &str, html: &str) -> Vec<String> {
    let before = |text, id| str::split(text, &format!("<h2 id=\"{id}")).next().unwrap();
    let declared = ["synthetic", "foreign", "implementors", "aliased"].iter().fold(html, before);
    let traits = between(declared, "<section id=\"impl-", "-for-").filter(|it| !it.contains('"'));
    let traits = traits.map(|it| it.split('%').next().unwrap());
    let traits = traits.filter(|it| !UNRECORDED_TRAITS.contains(it));
    let mut found = Vec::from_iter(traits.map(|it| format!("{item}: {it}")));
    let own = ["deref-methods", "trait-implementations"].iter().fold(declared, before);
    for kind in ["method", "tymethod", "variant", "structfield", "associatedconstant"] {
        let start = format!(" id=\"{kind}.");
        found.extend(between(own, &start, "\"").map(|member| format!("{item}::{member}")));
    }
    found
}

#[test]
fn of_rust() {
    let mut cargo = Command::new(env!("CARGO"));
    succeed(cargo.args(words("doc --locked --no-deps --all-features")).current_dir(repository("")));
    let mut found = BTreeSet::new();
    for name in ["pinc_comm", "pinc_core"] {
        let docs = built("pinc").parent().unwrap().with_file_name("doc").join(name);
        let all = fs::read_to_string(docs.join("all.html")).unwrap();
        let index = fs::read_to_string(docs.join("index.html")).unwrap();
        found.extend(between(&index, "id=\"reexport.", "\"").map(|it| format!("{name}::{it}")));
        // Each is such as `conformance/fn.run.html`.
        for page in between(&all, "<li><a href=\"", "\"").filter(|it| it.ends_with(".html")) {
            let mut path = Vec::from_iter([name].into_iter().chain(page.split('/')));
            let last = path.last_mut().unwrap();
            *last = last.split('.').nth(1).unwrap();
            let item = path.join("::");
            found.extend(members(&item, &fs::read_to_string(docs.join(page)).unwrap()));
            found.insert(item);
        }
    }
    assert_recorded("rust", found);
}

/// What threads may do with these is promised too.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    const fn sent<T: Send>() {}
    shared::<(World, File, Schema, Options, Error, Selection, Decomposition, Layout)>();
    sent::<Background>();
};

/// The options in the `help` of a `command`.
fn flags(command: &str, help: &str) -> Vec<String> {
    let flags = |line| words(line).into_iter().take_while(|word| word.starts_with('-'));
    help.lines()
        .flat_map(flags)
        .map(|it| format!("{command} {}", it.trim_end_matches(',')))
        .collect()
}

#[test]
fn of_the_command() {
    let help = |words: &[&str]| succeed(Command::new(built("pinc")).args(words).arg("-h"));
    let overview = help(&[]);
    let mut found = BTreeSet::from_iter(flags("pinc", &overview));
    let commands = between(&overview, "Commands:\n", "\n\n").next().unwrap().lines();
    for command in commands.map(|line| words(line).remove(0)).filter(|it| it != "help") {
        found.extend(flags(&format!("pinc {command}"), &help(&[command.as_str()])));
    }
    assert_recorded("command", found);
}

/// The hints of the manual, which must be known, and the variables of the code, which must be in
/// the manual.
#[test]
fn of_hints_and_variables() {
    let read = |path: &PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let hints = read(&repository("docs/hints.md"));
    let keys = between(&hints, "\n| `", "` |").flat_map(|cell| cell.split("`, `"));
    let mut found = BTreeSet::from_iter(keys.map(String::from));
    found.iter().for_each(|key| assert!(is_known_hint(key), "{key}"));
    // Only libpinc takes this one, so it is in no table.
    assert!(hints.contains("`pnetcdf_rules`"));
    found.insert("pnetcdf_rules".into());

    let manual = String::from_iter(files_below(&repository("docs")).iter().map(read));
    let crates = ["pinc-comm/src", "pinc-core/src"].map(|it| files_below(&repository(it)));
    for source in crates.concat().into_iter().chain([repository("python/hatch_build.py")]) {
        let code = read(&source);
        let names = between(&code, "\"PINC_", "\"").map(|it| format!("PINC_{it}"));
        for name in names
            .filter(|it| !it.contains([' ', '=', ':']) && it != "PINC_PEERS" && it != "PINC_RANKS")
        {
            assert!(manual.contains(&name), "{name} is not in the manual");
            found.insert(name);
        }
    }
    assert_recorded("settings", found);
}
