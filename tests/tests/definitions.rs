//! Define mode: editing, comparing across ranks, and redefining a file that has data.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use pinc_core::ErrorKind::{self, DefinitionsDiffer};
use pinc_core::{Char, DataType, Format, Global, Options, Result, Schema};
use pinc_tests::{Operation, Spy, assert_fails, assert_valid, ranks, scratch, series};

#[test]
fn everything_can_be_renamed_deleted_and_copied() {
    let (first, second) = (scratch(), scratch());
    ranks(2, |world| {
        let (file, var) = series(world, &Options::new(), &first, 2)?;
        let mut schema = file.redefine()?;
        schema.put_attribute(var, "latin", Char::from_bytes(b"caf\xe9\0"))?;
        schema.put_attribute(var, "range", [1.5_f32, 2.5])?;
        schema.put_attribute(var, "gone", "")?;
        schema.put_attribute(var, "latin", Char::from_bytes(b"d\xe9j\xe0\0"))?;
        schema.rename_attribute(var, "range", "valid_range")?;
        schema.remove_attribute(var, "gone")?;
        schema.rename_variable("v", "w")?;
        schema.rename_dimension("x", "lon")?;
        schema.finish()?.close()?;

        let file = pinc_core::open(world, &first)?;
        let var = file.variable("w")?;
        assert_eq!(format!("{var:?}"), r#"int "w"["time" = 0, "lon" = 2]"#);
        let mut schema = pinc_core::create(world, &second)?;
        var.attributes().iter().try_for_each(|it| schema.copy_attribute(Global, it))?;
        let copy = schema.finish()?;
        let [latin, range] = copy.attributes(Global)? else { panic!() };
        assert_eq!(Char::as_bytes(&latin.values()?), b"d\xe9j\xe0\0");
        assert_eq!(latin.text()?, "d\u{fffd}j\u{fffd}");
        assert_eq!((range.name(), range.data_type()), ("valid_range", DataType::F32));
        assert_eq!(range.values::<i64>()?, [1, 2]);
        assert_fails(range.value::<f32>(), ErrorKind::ShapeMismatch, &["2 values"]);
        assert_fails(range.text(), ErrorKind::TypeMismatch, &["not text"]);
        assert_fails(copy.variable(var.id()), ErrorKind::NoSuchVariable, &["another open file"]);
        copy.close()
    });
}

#[test]
fn a_bad_definition_is_refused_by_name() {
    let path = scratch();
    ranks(1, |world| {
        let mut schema = Options::new().format(Format::Cdf2).create(world, &path)?;
        let (time, x) = (schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 2)?);
        let var = schema.add_variable::<i16>("v", &[x])?;
        assert_fails(schema.add_dimension("x", 3), ErrorKind::NameInUse, &["`x`", "out.nc"]);
        assert_fails(schema.add_dimension("y", 0), ErrorKind::InvalidArgument, &["length 0"]);
        assert_fails(schema.add_dimension("a\x1b[2J", 1), ErrorKind::InvalidName, &[r"a\u{1b}[2J"]);
        assert_fails(
            schema.add_unlimited_dimension("t"),
            ErrorKind::Unlimited,
            &["`time` is already"],
        );
        assert_fails(schema.add_variable::<f32>("w", &[x, time]), ErrorKind::Unlimited, &["first"]);
        assert_fails(
            schema.add_variable::<u8>("w", &[]),
            ErrorKind::UnsupportedType,
            &["CDF-2 has no ubyte"],
        );
        assert_fails(
            schema.put_attribute(var, "n", 1_u64),
            ErrorKind::UnsupportedType,
            &["uint64"],
        );
        assert_fails(
            schema.put_attribute(var, "_FillValue", 0.5),
            ErrorKind::TypeMismatch,
            &["short"],
        );
        assert_fails(
            schema.remove_attribute(var, "n"),
            ErrorKind::NoSuchAttribute,
            &["`v` has no"],
        );
        schema.put_attribute(var, "_FillValue", -9.0)?;
        assert_eq!(schema.attribute(var, "_FillValue")?.data_type(), DataType::I16);
        assert_eq!(schema.variable(var)?.fill_value::<f64>()?, -9.0);
        assert_eq!((schema.dimension_count(), schema.variable_count()), (2, 1));
        schema.finish()?.close()
    });
    assert_valid(&path);
}

#[test]
fn differing_structure_is_an_error_on_all_ranks() {
    type Change = fn(&mut Schema, bool) -> Result<()>;
    let changes: [(Change, &str); 4] = [
        (
            |schema, odd| schema.add_dimension("y", 5 + usize::from(odd)).map(drop),
            "dimension 0 is `y` (length 6), but `y` (length 5) on rank 0",
        ),
        (
            |schema, odd| schema.add_variable::<i32>(if odd { "b" } else { "a" }, &[]).map(drop),
            "variable 0 is int `b`(), but int `a`() on rank 0",
        ),
        (
            |schema, odd| if odd { Ok(()) } else { schema.add_variable::<f32>("a", &[]).map(drop) },
            "variable 0 is missing, but float `a`()",
        ),
        (
            |schema, odd| {
                let var = schema.add_variable::<f32>("a", &[])?;
                schema.set_variable_fill(var, odd)
            },
            "with fill",
        ),
    ];
    for (change, words) in changes {
        let path = scratch();
        ranks(4, |world| {
            let mut schema = pinc_core::create(world, &path)?;
            change(&mut schema, world.rank() >= 2)?;
            assert_fails(schema.finish(), DefinitionsDiffer, &["on rank 2", words]);
            Ok(())
        });
    }
}

#[test]
fn a_failed_finish_gives_the_schema_back() {
    let path = scratch();
    ranks(2, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        let var = schema.add_variable::<i32>(["a", "b"][world.rank()], &[])?;
        let mut schema = schema.finish().unwrap_err().into_schema();
        schema.rename_variable(var, "c")?;
        let mut file = schema.finish()?;
        file.put(var, .., &7)?;
        assert_eq!(file.get_vec::<i32>("c", ..)?, [7]);
        file.close()
    });
}

#[test]
fn differing_attributes_are_rank_0s_unless_strict() {
    let path = scratch();
    ranks(3, |world| {
        let stamp = "x".repeat(1 + 5000 * world.rank());
        let mut schema = pinc_core::create(world, &path)?;
        let x = schema.add_dimension("x", 3)?;
        let var = schema.add_variable::<u64>("v", &[x])?;
        schema.put_attribute(Global, "history", &stamp)?;
        let mut file = schema.finish()?;
        file.put(var, world.rank(), &(world.rank() as u64))?;
        file.put_attribute(var, "note", &stamp)?;
        assert_eq!(file.attribute(var, "note")?.text()?, "x");
        file.close()?;

        let mut file = Options::new().hint("strict", true).append(world, &path)?;
        assert_eq!(file.attribute(Global, "history")?.text()?, "x");
        let words = ["on rank 1", "`v`'s attribute `note` has another value"];
        assert_fails(file.put_attribute("v", "note", &stamp), DefinitionsDiffer, &words);
        assert_eq!(file.attribute("v", "note")?.text()?, "x");
        assert_eq!(file.get_vec::<u64>("v", ..)?, [0, 1, 2]);
        file.close()
    });
}

#[test]
fn abort_deletes_a_new_file_and_keeps_an_old_one() {
    let path = scratch();
    ranks(2, |world| pinc_core::create(world, &path)?.abort());
    assert!(!path.exists());

    ranks(2, |world| series(world, &Options::new(), &path, 2)?.0.close());
    let before = fs::read(&path).unwrap();
    ranks(2, |world| {
        let mut schema = pinc_core::append(world, &path)?.redefine()?;
        schema.add_variable::<f64>("never", &[])?;
        schema.abort()
    });
    assert_eq!(fs::read(&path).unwrap(), before);
}

#[test]
fn a_header_that_fits_is_rewritten_in_one_write() {
    let (path, spy) = (scratch(), Spy::default());
    ranks(3, |world| {
        let (mut file, var) = series(world, &spy.options(world.rank()), &path, 100)?;
        file.put(var, (world.rank(), ..), &[1; 100])?;
        spy.take();
        world.barrier()?;
        file.put_attribute(Global, "history", "h".repeat(900))
    });
    let calls = spy.take();
    let changes =
        calls.iter().filter(|it| !matches!(it.operation, Operation::Length | Operation::Read));
    let changes = Vec::from_iter(changes.map(|call| (call.operation, call.bytes.end < 4096)));
    assert_eq!(changes, [(Operation::Allocate, true), (Operation::Write, true)]);
}

/// Makes the header outgrow its room, and checks that the data is still there.
fn outgrow(path: &std::path::Path, options: impl Fn(usize) -> Options + Sync) -> Vec<Result<()>> {
    ranks(3, |world| {
        let mut file = options(world.rank()).hint("round_size", "4K").append(world, path)?;
        let len = fs::metadata(path)?.len() as usize;
        world.barrier()?;
        let result = file.put_attribute(Global, "history", "h".repeat(len));
        assert!(file.get_vec::<i32>("v", ..)?.into_iter().eq(0..3000));
        file.close().map(|()| result)
    })
}

fn file_with_data() -> pinc_tests::Scratch {
    let path = scratch();
    ranks(1, |world| {
        let (mut file, var) = series(world, &Options::new(), &path, 1000)?;
        file.put(var, .., &Vec::from_iter(0..3000))?;
        file.close()
    });
    path
}

#[test]
fn moved_data_goes_to_a_copy_beside_the_links_target() {
    let (path, link) = (file_with_data(), scratch());
    symlink(&path, &link).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    let before = fs::metadata(&path).unwrap();
    assert!(outgrow(&link, |_| Options::new()).iter().all(Result::is_ok));
    let after = fs::metadata(&path).unwrap();
    assert!(after.ino() != before.ino() && after.mode() == before.mode() && link.is_symlink());
    assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    assert_valid(&path);

    // A second name would be left with the old file, so now the data moves in place.
    fs::hard_link(&path, path.with_extension("twin")).unwrap();
    assert!(outgrow(&link, |_| Options::new()).iter().all(Result::is_ok));
    assert_eq!(fs::metadata(&path).unwrap().ino(), after.ino());
}

#[test]
fn a_copy_that_fails_at_any_call_leaves_the_old_file() {
    for failing in 0.. {
        let (path, spy, mut calls) = (file_with_data(), Spy::default(), 0..);
        let before = fs::read(&path).unwrap();
        spy.set_rule(move |call| {
            use Operation::{Rename, SetLength, Sync, Write};
            let counts = matches!(call.operation, Write | SetLength | Sync | Rename);
            let fails = counts && calls.next() == Some(failing);
            if fails { Err(std::io::Error::from_raw_os_error(libc::EIO)) } else { Ok(usize::MAX) }
        });
        let results = outgrow(&path, |rank| spy.options(rank));
        if results.iter().all(Result::is_ok) {
            return assert!(failing > 5, "the copy took only {failing} calls");
        }
        results
            .into_iter()
            .for_each(|result| assert_fails(result, ErrorKind::Io, &["Input/output"]));
        assert!(fs::read(&path).unwrap() == before);
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
    }
}

#[test]
fn a_file_that_has_taken_the_name_is_left_alone() {
    let path = file_with_data();
    let rotated = path.with_extension("old");
    ranks(1, |world| {
        let mut file = pinc_core::append(world, &path)?;
        let schema = pinc_core::create(world, path.with_extension("new"))?;
        fs::rename(&path, &rotated)?;
        fs::write(&path, "another")?;
        fs::rename(&path, path.with_extension("new"))?;
        fs::write(&path, "another")?;
        file.put_attribute(Global, "history", "h".repeat(9000))?;
        file.close().and(schema.abort())?;
        assert!(pinc_core::open(world, &rotated)?.get_vec::<i32>("v", ..)?.into_iter().eq(0..3000));
        Ok(())
    });
    assert_eq!(
        [&*path, &path.with_extension("new")].map(|it| fs::read(it).unwrap()),
        [b"another"; 2]
    );
}

#[test]
fn a_reader_hears_that_the_layout_has_changed() {
    for how in ["copy", "in_place"] {
        let path = file_with_data();
        ranks(2, |world| {
            let mut reader = pinc_core::open(world, &path)?;
            let mut writer = Options::new().hint("move_data", how).append(world, &path)?;
            writer.put_attribute(Global, "note", "moves nothing")?;
            reader.sync()?;
            let mut schema = writer.redefine()?;
            let time = schema.dimension("time")?.id();
            schema.add_variable::<f32>("w", &[time])?;
            schema.finish()?.close()?;
            assert_fails(reader.sync(), ErrorKind::Stale, &["open it again"]);
            Ok(())
        });
    }
}

#[test]
fn data_is_not_laid_out_within_a_header_that_shrinks() {
    let path = scratch();
    ranks(1, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        schema.put_attribute(Global, "long", "l".repeat(9000))?;
        let mut schema = schema.finish()?.redefine()?;
        schema.remove_attribute(Global, "long")?;
        schema.set_fill(true);
        let var = schema.add_variable::<i16>("v", &[])?;
        assert_eq!(schema.finish()?.get_vec::<i16>(var, ())?, [-32_767]);
        Ok(())
    });
}

#[test]
fn a_move_in_place_leaves_new_variables_as_holes() {
    let path = file_with_data();
    ranks(2, |world| {
        let mut schema =
            Options::new().hint("move_data", "in_place").append(world, &path)?.redefine()?;
        let long = schema.add_dimension("long", 32 << 20)?;
        schema.add_variable::<i8>("unwritten", &[long])?;
        schema.finish()?.close()
    });
    assert!(fs::metadata(&path).unwrap().blocks() * 512 < 4 << 20);
}

#[test]
fn an_attribute_that_rank_0_cannot_put_fails_on_all() {
    let path = file_with_data();
    ranks(2, |world| {
        let mut file = pinc_core::append(world, &path)?;
        assert_fails(
            file.put_attribute(Global, ["a/b", "a"][world.rank()], 1),
            ErrorKind::InvalidName,
            &["a/b"],
        );
        file.close()
    });
}
