//! The contracts on arguments, definitions and defaults, kept by real processes.

use std::fs;

use pinc_core::ErrorKind::{DefinitionsDiffer, Mismatch, OutOfBounds, OutOfRange, Truncated};
use pinc_core::{Format, Global, Options};
use pinc_tests::{assert_fails, on_each_wire, series};

#[test]
fn bad_arguments_and_values_fail_one_rank_alone() {
    on_each_wire(3, |world, path| {
        let (mut file, var) = series(&world, &Options::new(), path, 3)?;
        let (column, value) = [(0, 1.0), (70, 2.0), (2, 1e99)][world.rank()];
        let put = file.put(var, (1, column), &value);
        match world.rank() {
            0 => put?,
            1 => assert_fails(put, OutOfBounds, &["`v`", "70"]),
            _ => assert_fails(put, OutOfRange, &["`v`", "[1, 2]"]),
        }
        assert_eq!(file.get_vec::<i32>(var, (1, ..))?, [1, 0, -2_147_483_647]);
        file.close()
    });
}

#[test]
fn definitions_are_compared_and_rank_0s_attributes_count() {
    on_each_wire(3, |world, path| {
        let mut schema = pinc_core::create(&world, path)?;
        schema.put_attribute(Global, "stamp", "#".repeat(1 + 3000 * world.rank()))?;
        let x = schema.add_dimension(["x", "x", "y"][world.rank()], 3)?;
        let var = schema.add_variable::<i8>("v", &[x])?;
        let failure = schema.finish().unwrap_err();
        assert_fails::<()>(Err(failure.error().clone()), DefinitionsDiffer, &["rank 2", "`y`"]);

        let mut schema = failure.into_schema();
        (world.rank() == 2).then(|| schema.rename_dimension(x, "x")).transpose()?;
        let mut file = schema.finish()?;
        file.put(var, world.rank(), &(1 + world.rank() as i8))?;
        file.close()?;
        let theirs = netcdf::open(path).unwrap();
        assert_eq!(theirs.attribute("stamp").unwrap().value().unwrap(), "#".into());
        assert_eq!(theirs.variable("v").unwrap().get_values::<i8, _>(..).unwrap(), [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn ranks_on_different_files_hear_of_both() {
    on_each_wire(3, |world, path| {
        let paths = ["a.nc", "b.nc"].map(|name| path.with_file_name(name));
        let own = world.rank() / 2;
        assert_fails(pinc_core::create(&world, &paths[own]), Mismatch, &["a.nc", "rank 2", "b.nc"]);
        let mut files =
            paths.each_ref().map(|path| series(&world, &Options::new(), path, 1).unwrap().0);
        let words = ["`write` on", "a.nc", "b.nc", "rank 2 waits"];
        assert_fails(files[own].put("v", (0, 0), &1), Mismatch, &words);
        Ok(world.barrier()?)
    });
}

#[test]
fn a_file_has_its_full_length_and_one_that_is_cut_says_so() {
    on_each_wire(2, |world, path| {
        let (mut file, var) = series(&world, &Options::new(), path, 1000)?;
        file.put(var, (0, world.rank()), &1)?;
        file.close()?;
        assert_eq!(path.metadata()?.len(), 4096 + 4000);
        world.barrier()?;
        fs::File::options().write(true).open(path)?.set_len(8000)?;
        let file = pinc_core::open(&world, path)?;
        assert_eq!(file.format(), Format::Cdf5);
        assert_fails(file.get_vec::<i32>("v", ..), Truncated, &["96 bytes short"]);
        file.close()
    });
}
