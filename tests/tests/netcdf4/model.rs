//! Groups, strings, unlimited dimensions and encodings.

use std::fs;

use pinc_core::ErrorKind::*;
use pinc_core::{
    AttributeValue, DataType, Encoding, Format, Global, Options, Quantization, Selection,
};
use pinc_tests::{Operation, Spy, assert_fails, ranks, scratch};

use crate::{netcdf4, put_record, record, series, theirs};

const FILL: i32 = -2_147_483_647;

#[test]
fn groups_hold_what_is_named_by_their_paths() {
    let path = scratch();
    ranks(2, |world| {
        let mut schema = netcdf4().create(world, &path)?;
        let (x, depth) = (schema.add_dimension("x", 2)?, schema.add_dimension("sea/x", 3)?);
        schema.add_group("land")?;
        schema.add_variable::<i32>("sea/ice/h", &[x, depth])?;
        schema.put_attribute(Global, "sea/title", "wet")?;
        assert_fails(schema.add_variable::<i32>("land/h", &[depth]), NoSuchDimension, &["sea/x"]);
        assert_fails(schema.add_variable::<i32>("land", &[]), NameInUse, &["group"]);
        assert_fails(schema.add_variable::<i32>("x/y", &[]), NameInUse, &["dimension"]);
        assert_fails(schema.rename_variable("sea/ice/h", "h"), InvalidName, &["another group"]);
        assert_fails(schema.put_attribute(Global, "air/title", 1), InvalidName, &["slash"]);
        assert_fails(schema.put_attribute("sea/ice/h", "CLASS", 1), NameInUse, &["keeps"]);
        let mut file = schema.finish()?;
        file.put("sea/ice/h", (world.rank(), ..), &[1, 2, world.rank() as i32])?;
        file.close()?;

        let file = pinc_core::open(world, &path)?;
        assert_eq!(Vec::from_iter(file.groups()), ["sea", "sea/ice", "land"]);
        assert_eq!(file.attribute(Global, "sea/title")?.text()?, "wet");
        assert_eq!(file.get_vec::<i32>("sea/ice/h", (.., 2))?, [0, 1]);
        Ok(())
    });
    assert_eq!(theirs(&path, "sea/ice/h"), [1, 2, 0, 1, 2, 1]);
}

#[test]
fn strings_keep_their_order_on_any_number_of_ranks() {
    let [alone, together] = [1, 3].map(|size| {
        let path = scratch();
        ranks(size, |world| {
            let mut schema = netcdf4().create(world, &path)?;
            let time = schema.add_unlimited_dimension("time")?;
            let var = schema.add_variable_with_type("s", DataType::String, &[time])?;
            schema.add_variable_with_type("one", DataType::String, &[])?;
            schema.put_attribute(var, "_FillValue", "none")?;
            schema.put_attribute(Global, "list", AttributeValue::strings(["a", "", "ü"]))?;
            let mut file = schema.finish()?;
            let own = Vec::from_iter([4, 0, 1].into_iter().filter(|it| it % size == world.rank()));
            let texts = Vec::from_iter(own.iter().map(|&it| "é".repeat(2000 * it)));
            file.put_strings(var, Selection::list(own), &texts)?;
            assert_fails(file.put_strings("one", (), &["a\0b"]), InvalidArgument, &["NUL"]);
            file.put_strings("one", (), &["only"])?;
            assert_fails(file.get_vec::<u8>(var, ..), TypeMismatch, &["strings"]);
            let expected = ["é".repeat(8000), "none".into(), String::new(), "é".repeat(8000)];
            let wanted = Selection::list([4, 2, 0, 4]);
            assert_eq!(file.get_strings_independent(var, &wanted)?, expected);
            file.close()?;

            // A later writer must know which space the strings take.
            for _ in 0..3 {
                let mut file = pinc_core::append(world, &path)?;
                file.put_strings("s", 5, &["later"])?;
                assert_eq!(file.get_strings("s", &wanted)?, expected);
                assert_eq!(file.attribute(Global, "list")?.strings()?, ["a", "", "ü"]);
                file.close()?;
            }
            Ok(())
        });
        let file = pinc_tests::libnetcdf(&*path).unwrap();
        assert_eq!(file.variable("s").unwrap().get_string(5).unwrap(), "later");
        assert_eq!(file.variable("one").unwrap().get_string(()).unwrap(), "only");
        fs::read(&path).unwrap()
    });
    assert!(alone == together);
}

#[test]
fn any_axis_may_grow_and_ranks_agree_on_how_far() {
    let path = scratch();
    ranks(3, |world| {
        let mut schema = netcdf4().create(world, &path)?;
        let (a, b) = (schema.add_unlimited_dimension("a")?, schema.add_unlimited_dimension("b")?);
        let x = schema.add_dimension("x", 2)?;
        let var = schema.add_variable::<i32>("v", &[x, b, a])?;
        schema.set_encoding(var, Encoding::new().chunks(&[1, 2, 2]).deflate(1))?;
        schema.add_variable::<i32>("short", &[b])?;
        let (mut file, rank) = (schema.finish()?, world.rank());
        file.batch(|batch| {
            batch.put(var, (0, 0, rank), &1)?;
            batch.put(var, (1, rank, 0..2), &[2, 3])
        })?;
        assert_eq!(file.variable(var)?.shape(), [2, 3, 3]);
        if rank == 1 {
            file.put_independent(var, (0, 1, 3), &4)?;
        }
        file.close()
    });
    let f = FILL;
    let expected = [[1, 1, 1, f], [f, f, f, 4], [f; 4], [2, 3, f, f], [2, 3, f, f], [2, 3, f, f]];
    assert_eq!(theirs(&path, "v"), expected.concat());
    assert_eq!(theirs(&path, "short"), [f; 3]);
}

#[test]
fn what_does_not_suit_is_refused_when_it_is_chosen() {
    ranks(1, |world| {
        let path = scratch();
        let mut schema = series(world, Options::new(), &path, 5, &Encoding::new())?.redefine()?;
        let x = schema.dimension("x")?.id();
        let var = schema.add_variable::<i32>("new", &[x])?;
        let plain = Encoding::new;
        assert_fails(schema.set_encoding("v", plain()), InvalidArgument, &["first stored"]);
        assert_fails(schema.set_encoding(var, plain().chunks(&[6])), OutOfBounds, &["6", "`x`"]);
        assert_fails(schema.set_encoding(var, plain().chunks(&[1, 1])), ShapeMismatch, &["2"]);
        assert_fails(schema.set_encoding(var, plain().deflate(10)), InvalidArgument, &["1 to 9"]);
        let rounded = plain().quantize(Quantization::BitRound(3));
        assert_fails(schema.set_encoding(var, rounded), InvalidArgument, &["floats"]);
        schema.abort()?;

        let mut schema = Options::new().format(Format::Netcdf4Classic).create(world, &path)?;
        schema.add_unlimited_dimension("time")?;
        assert_fails(schema.add_unlimited_dimension("more"), Unlimited, &["`time`"]);
        assert_fails(schema.add_variable::<u8>("v", &[]), UnsupportedType, &["classic model"]);
        assert_fails(schema.add_group("g"), Unsupported, &["groups"]);
        schema.abort()
    });
}

#[test]
fn ranks_that_choose_other_chunks_are_told() {
    let path = scratch();
    ranks(2, |world| {
        let encoding = Encoding::new().chunks(&[1, 1 + world.rank()]);
        let created = series(world, Options::new(), &path, 5, &encoding);
        assert_fails(created, DefinitionsDiffer, &["rank 1", "`v`", "[1, 2]"]);
        Ok(())
    });
}

#[test]
fn hints_give_a_classic_program_compressed_output() {
    let path = scratch();
    ranks(2, |world| {
        let options = Options::new().hint("format", "netcdf4").hint("deflate", 1);
        let (mut file, var) = pinc_tests::series(world, &options, &path, 100_000)?;
        file.put(var, (world.rank(), ..), &vec![7; 100_000])?;
        file.close()
    });
    assert!(path.metadata().unwrap().len() < 20_000);
    assert_eq!(theirs(&path, "v"), vec![7; 200_000]);
}

#[test]
fn independent_writes_wait_within_a_bound() {
    let path = scratch();
    ranks(2, |world| {
        let options = Options::new().hint("independent_buffer", "1K");
        let mut file = series(world, options, &path, 200, &Encoding::new().deflate(1))?;
        let (rank, own) = (world.rank(), record(world.rank(), 200));
        file.put_independent("v", (rank, ..), &own)?;
        assert_fails(file.put_independent("v", (2, ..), &own), TooLarge, &["write collectively"]);
        let mut back = vec![0; 200];
        file.get_independent("v", (rank, ..), &mut back)?;
        assert_eq!(back, own);
        file.close()
    });
    assert_eq!(theirs(&path, "v"), [record(0, 200), record(1, 200)].concat());
}

#[test]
fn each_chunk_is_written_once_and_read_once() {
    let (path, spy, width) = (scratch(), Spy::default(), 30_000);
    let large = |operation| {
        let calls = spy.take().into_iter();
        calls
            .filter(|it| it.operation == operation && it.bytes.end - it.bytes.start > 20_000)
            .count()
    };
    ranks(3, |world| {
        let encoding = Encoding::new().chunks(&[4, width]).deflate(1);
        let mut file = series(world, spy.options(world.rank()), &path, width, &encoding)?;
        (0..8).try_for_each(|index| put_record(world, &mut file, index))?;
        file.close()
    });
    assert_eq!(large(Operation::Write), 2);
    ranks(3, |world| {
        let file = spy.options(world.rank()).open(world, &path)?;
        for index in 0..8 {
            assert!(file.get_vec::<i32>("v", (index, ..))? == record(index, width));
        }
        Ok(())
    });
    assert_eq!(large(Operation::Read), 2);
}

/// Large calls are reordered, go in several rounds, and use threads.
#[test]
fn large_calls_make_the_same_bytes_on_any_number_of_ranks() {
    let (rows, width) = (12, 300_000);
    let all = Vec::from_iter((0..rows).flat_map(|row| record(row, width)).map(|it| it >> 20));
    let [alone, together] = [1, 3].map(|size| {
        let path = scratch();
        ranks(size, |world| {
            let (options, encoding) =
                (Options::new().hint("threads", 2), Encoding::new().chunks(&[5, 70_000]));
            let mut file = series(world, options, &path, width, &encoding.zstandard(1))?;
            let own = rows / size * world.rank()..rows / size * (world.rank() + 1);
            file.put("v", (own.clone(), ..), &all[own.start * width..own.end * width])?;
            assert!(file.get_vec::<i32>("v", ..)? == all);
            file.close()
        });
        fs::read(&path).unwrap()
    });
    assert!(alone == together);
}
