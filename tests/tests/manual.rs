//! The manual: its code is that of programs which run, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use pinc_tests::{assert_valid, built, repository, scratch, succeed};

fn files(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let read = |path: PathBuf| (path.clone(), fs::read_to_string(path).unwrap());
    [files("", "md"), files("docs", "md")].concat().into_iter().map(read).collect()
}

fn unindented(code: &str) -> String {
    code.lines().flat_map(|line| [line.trim(), "\n"]).collect()
}

/// Those in C and Fortran run in the tests of their libraries and of the drop-in.
#[test]
fn all_code_in_rust_c_and_fortran_is_from_an_example() {
    let c = [files("pinc-ffi/examples", "c"), files("tests/mpi", "c")].concat();
    let (rust, fortran) = (files("pinc-core/examples", "rs"), files("fortran/examples", "f90"));
    for (language, examples) in [("rust", rust), ("c", c), ("fortran", fortran)] {
        let read = |path| unindented(&fs::read_to_string(path).unwrap());
        let (examples, mut blocks) = (Vec::from_iter(examples.iter().map(read)), 0);
        for (path, text) in pages() {
            for rest in text.split(&format!("```{language}\n")).skip(1) {
                let code = unindented(rest.split("```").next().unwrap());
                let is_there = |it: &String| code.split("\n\n").all(|part| it.contains(part));
                assert!(examples.iter().any(is_there), "{path:?}:\n{code}");
                blocks += 1;
            }
        }
        assert!(blocks > 0);
    }
}

fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        String::from_iter(words.chars().filter(kept)).replace(' ', "-")
    };
    let text = fs::read_to_string(page).unwrap();
    text.lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn all_links_lead_somewhere() {
    for (page, text) in pages() {
        for link in text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            assert!(target.exists(), "{page:?}: {link}");
            assert!(
                anchor.is_empty() || anchors(&target).contains(&anchor.into()),
                "{page:?}: {link}"
            );
        }
    }
}

#[test]
fn the_readmes_first_example_runs_on_any_number_of_ranks() {
    let (path, pinc, hello) = (scratch(), built("pinc"), built("examples/hello"));
    let folder = path.parent().unwrap();
    for size in [1, 3] {
        let mut command = Command::new(if size == 1 { &hello } else { &pinc });
        if size > 1 {
            command.args(["run", "-n", "3", "--"]).arg(&hello);
        }
        assert!(command.current_dir(folder).status().unwrap().success());
        let file = netcdf::open(folder.join("hello.nc")).unwrap();
        let last = file.variable("temp").unwrap().get_values::<f32, _>((2, .., 3)).unwrap();
        assert_eq!(last, [300.0, 300.0, 301.0, 301.0, 302.0, 302.0][..2 * size]);
    }
}

#[test]
fn the_tour_of_the_rust_guide_runs() {
    for size in ["1", "3"] {
        let (path, mut command) = (scratch(), Command::new(built("pinc")));
        command.args(["run", "-n", size, "--"]).arg(built("examples/tour"));
        succeed(command.current_dir(path.parent().unwrap()));
        let hours = netcdf::open(&path).unwrap().variable("hours").unwrap().get_values(..);
        assert_eq!(hours.ok(), Some(vec![0, 6, 12, 18, 24]));
        assert_valid(&path.with_file_name("restart.nc"));
    }
}

#[test]
fn the_demo_restarts_on_fewer_ranks() {
    let path = scratch();
    for (size, mode, words) in
        [("4", "start", "has 11 records"), ("3", "restart", "has 21 records")]
    {
        let mut command = Command::new(built("pinc"));
        command.args(["run", "-n", size, "--"]).arg(built("examples/heat")).arg(mode).arg(&*path);
        let output = command.output().unwrap();
        assert!(
            output.status.success() && String::from_utf8_lossy(&output.stdout).contains(words),
            "{output:?}"
        );
    }
    assert_valid(&path);
}
