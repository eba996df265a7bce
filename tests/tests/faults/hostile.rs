//! Headers that promise more than any machine has, met under a cap on memory and on time.

use std::fs;

use pinc_core::ErrorKind::{Damaged, TooLarge, Truncated};
use pinc_core::{Global, Options, Result, World};
use pinc_tests::{assert_fails, own_processes, scratch};

use crate::forge::{BYTE, CHAR, Forge, INT, var};

/// Runs `body` in a process with 64 MiB for its data, and 2 seconds on a core.
fn capped(body: impl FnOnce(&World) -> Result<()>) {
    let (ended, _) = own_processes(1, |world, _| {
        for (resource, most) in [(libc::RLIMIT_DATA, 64 << 20), (libc::RLIMIT_CPU, 2)] {
            let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
            // SAFETY: `limit` is valid for the call.
            assert_eq!(unsafe { libc::setrlimit(resource, &raw const limit) }, 0);
        }
        body(&world)
    });
    assert!(ended[0].status.success(), "{ended:?}");
}

#[test]
fn each_limit_refuses_at_once() {
    capped(|world| {
        let dims = || Forge::new(5, 0).word(10);
        let attribute = || Forge::new(5, 0).dims(&[]).word(12).count(1).name(b"a").word(CHAR);
        let variable = Forge::new(5, 0).dims(&[]).attributes(&[]).word(11).count(1).name(b"v");
        for (file, kind, words) in [
            (dims().count(1).count(4097), TooLarge, "name is above pinc's limit of 4096"),
            (dims().count((1 << 24) + 1), TooLarge, "list is above pinc's limit of 16777216"),
            (
                attribute().count((1 << 28) + 1),
                TooLarge,
                "`a` in bytes is above pinc's limit of 268435456",
            ),
            (variable.count(1025), Damaged, "`v` has 1025 dimensions"),
            (dims().count(1 << 24), Damaged, "more than one dimension is unlimited"),
            (attribute().count(1 << 62), Truncated, "more bytes"),
        ] {
            // Sparse, so that the length of the file is no bound.
            let path = file.save();
            fs::File::options().write(true).open(&path)?.set_len(1 << 40)?;
            assert_fails(pinc_core::open(world, &path), kind, &[words]);
        }
        Ok(())
    });
}

#[test]
fn a_small_file_costs_little_whatever_it_promises() {
    capped(|world| {
        let lists = Forge::new(1, 0).word(10).count(1 << 24).save();
        assert_fails(pinc_core::open(world, &lists), Truncated, &["has 16 in all"]);

        for way in ["copy", "in_place"] {
            let file = Forge::new(5, 0).dims(&[("n", 1 << 40)]).attributes(&[]);
            let path = file.vars(&[var("v", BYTE, &[0], 200)]).at(200, &[1, 2, 3]).save();
            let file = Options::new().hint("move_data", way).append(world, &path)?;
            assert_fails(file.get_vec::<f64>("v", ..), Truncated, &["bytes short"]);
            let mut schema = file.redefine()?;
            schema.put_attribute(Global, "moves", "-".repeat(500))?;
            assert_eq!(schema.finish()?.get_vec::<i8>("v", ..4)?, [1, 2, 3, 0]);
        }

        let records = Forge::new(5, 1 << 55).dims(&[("time", 0)]).attributes(&[]);
        let path = records.vars(&[var("v", INT, &[0], 200)]).save();
        let values = pinc_core::open(world, &path)?.get_vec::<i32>("v", ..);
        assert_fails(values, Truncated, &["short"]);
        Ok(())
    });
}

#[test]
fn what_could_not_be_read_is_not_written() {
    let (path, world) = (scratch(), World::single().unwrap());
    let mut schema = pinc_core::create(&world, &path).unwrap();
    let put = schema.put_attribute(Global, "a", &vec![0_u8; (1 << 28) + 1][..]);
    assert_fails(put, TooLarge, &["above pinc's 268435456"]);
}
