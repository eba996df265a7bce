//! How work and memory grow with the number of calls. Work is counted in instructions, not timed.

use pinc_core::{ErrorKind, Global, Options};
use pinc_tests::{Program, assert_fails, ranks, scratch, series, succeed};

fn growth() -> Program {
    Program::build("tests/c/growth.c", "")
}

fn instructions(program: &Program, what: &str, count: usize) -> u64 {
    let counter = "valgrind -q --tool=cachegrind --cache-sim=no --cachegrind-out-file=counts";
    succeed(program.on(1, counter).args([what, &count.to_string()]));
    let counts = std::fs::read_to_string(program.folder().join("counts")).unwrap();
    counts.rsplit_once("summary:").unwrap().1.trim().parse().unwrap()
}

#[track_caller]
fn assert_linear(what: &str, count: usize) {
    let program = growth();
    let [few, many] = [count, 10 * count].map(|count| instructions(&program, what, count));
    assert!(many < 14 * few, "{what}: {few} instructions, and {many} for ten times as many");
}

/// The bytes by which rank 0 grows.
fn memory(program: &Program, (ranks, hints): (usize, &str), what: &str, count: usize) -> usize {
    let said =
        succeed(program.on(ranks, "").args([what, &count.to_string()]).env("PINC_HINTS", hints));
    said.trim().parse::<usize>().unwrap() << 10
}

#[test]
fn deleting_attributes_is_linear() {
    assert_linear("delete", 1000);
}

#[test]
fn changes_of_the_header_in_data_mode_are_linear() {
    assert_linear("change", 200);
}

#[test]
fn a_change_of_the_same_size_stores_the_value_of_rank_0() {
    for strict in [false, true] {
        let path = scratch();
        ranks(3, |world| {
            let (mut file, _) = series(world, &Options::new().hint("strict", strict), &path, 1)?;
            // The long one lies across pages.
            for len in [3, 9000] {
                file.put_attribute(Global, "a", "-".repeat(len))?;
                let put = file.put_attribute(Global, "a", world.rank().to_string().repeat(len));
                match strict {
                    true => assert_fails(put, ErrorKind::DefinitionsDiffer, &["`a`"]),
                    false => put?,
                }
                let expected = if strict { "-" } else { "0" }.repeat(len);
                assert_eq!(file.attribute(Global, "a")?.text()?, expected);
                assert_eq!(
                    pinc_core::open(world, &path)?.attribute(Global, "a")?.text()?,
                    expected
                );
            }
            file.close()
        });
    }
}

#[test]
fn a_queued_value_takes_under_200_bytes() {
    let program = growth();
    for what in ["iput", "iget"] {
        let each = memory(&program, (1, ""), what, 200_000) / 200_000;
        assert!(each < 200, "{what}: {each} bytes");
    }
}

#[test]
fn lists_that_never_return_are_not_kept() {
    let program = growth();
    let [one, ten] = [1, 10].map(|steps| memory(&program, (1, ""), "varn", steps));
    assert!(ten < 2 * one, "{one} bytes for one list, {ten} for ten");
}

#[test]
fn lists_count_against_the_bound_of_the_background() {
    let program = growth();
    let alone = memory(&program, (2, ""), "decomp", 2);
    let behind = memory(&program, (2, "background=8M"), "decomp", 60);
    assert!(behind < alone + (16 << 20), "{alone} bytes in the call, {behind} in the background");
}
