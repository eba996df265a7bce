use std::process::Command;

use pinc_core::{AnyValue, Char, DataType, ErrorKind, Format, Global, Options, Values};
use pinc_tests::{assert_fails, ranks, scratch, succeed};

use crate::containers;

#[test]
fn values_are_masked_and_scaled_on_request() {
    for options in containers() {
        let path = scratch();
        ranks(2, |world| {
            let mut schema = options.create(world, &path)?;
            schema.add_dimension("x", 4)?;
            let var = schema.add_variable::<i8>("v", &["x"])?;
            schema.put_attribute(var, "_Unsigned", "true")?;
            schema.put_attribute(var, "_FillValue", -1)?;
            schema.put_attribute(var, "valid_min", 1_i8)?;
            schema.put_attribute(var, "scale_factor", 0.5_f32)?;
            schema.put_attribute(var, "add_offset", 10.0_f32)?;
            schema.put_attribute(var, "missing_value", "none")?;
            let mut file = schema.finish()?;
            file.put_packed(var, .., &[110.2, f64::NAN, 10.0, 11.0], f64::NAN)?;
            assert_eq!(file.get_vec::<i8>(var, ..)?, [-56, -1, 0, 2]);
            assert_eq!(file.get_unpacked(var, .., -9.0)?, [110.0, -9.0, -9.0, 11.0]);
            assert_eq!(file.get_unpacked(var, .., 0_u8)?, [110, 0, 0, 11]);
            let packing = file.variable(var)?.packing()?;
            assert_eq!(
                (packing.ignored(), packing.unpacked_type()),
                (&["missing_value"][..], DataType::F32)
            );

            let written =
                file.put_packed(var, world.rank(), &[[138.0, 12.0][world.rank()]], f32::NAN);
            if world.rank() == 0 {
                assert_fails(written, ErrorKind::OutOfRange, &["`v`", "ubyte"])
            } else {
                written?
            }
            assert_eq!(file.get_vec::<i8>(var, ..2)?, [-56, 4]);
            assert_fails(file.get_unpacked(var, .., Char(0)), ErrorKind::TypeMismatch, &[]);
            file.close()
        });
    }
}

#[test]
fn a_tool_copies_any_variable_with_no_macro() {
    let (from, to) = (scratch(), scratch());
    ranks(1, |world| {
        let mut schema = pinc_core::create(world, &from)?;
        schema.add_unlimited_dimension("time")?;
        schema.add_dimension("x", 2)?;
        for data_type in DataType::ALL {
            let var = schema.add_variable_with_type(
                &format!("a_{data_type}"),
                data_type,
                &["time", "x"],
            )?;
            schema.put_attribute(var, "zero", &Values::zeros(data_type, 1)?)?;
        }
        let mut input = schema.finish()?;
        input.put("a_char", .., "ab")?;
        input.put("a_uint64", .., &[u64::MAX, 1])?;

        let mut schema = Options::new().format(Format::Netcdf4).create(world, &to)?;
        input.variables().try_for_each(|var| schema.copy_variable(&var).map(drop))?;
        let mut output = schema.finish()?;
        for var in input.variables() {
            output.put(var.name(), .., &input.get_values(var.id(), ..)?)?;
        }
        assert_eq!(
            output.get_values("a_uint64", ..)?.get(0),
            Some(AnyValue::Integer(u64::MAX.into()))
        );
        output.close()?;

        let mut schema =
            Options::new().format(Format::Cdf2).create(world, to.with_extension("old"))?;
        assert_fails(
            schema.copy_variable(&input.variable("a_uint")?),
            ErrorKind::UnsupportedType,
            &[],
        );
        assert_eq!(schema.dimension_count(), 0);
        schema.add_dimension("x", 3)?;
        assert_fails(
            schema.copy_variable(&input.variable("a_int")?),
            ErrorKind::ShapeMismatch,
            &["`x`"],
        );
        assert_eq!((schema.dimension_count(), schema.variable_count()), (1, 0));
        schema.abort().and(input.close())
    });
    succeed(Command::new(pinc_tests::built("pinc")).arg("diff").args([&*from, &*to]));
}

#[test]
fn arrays_booleans_sizes_and_strings_are_data() {
    let path = scratch();
    ranks(1, |world| {
        let mut schema = Options::new().format(Format::Cdf1).create(world, &path)?;
        schema.add_unlimited_dimension("n")?;
        schema.add_dimension("three", 3)?;
        schema.add_variable::<f32>("position", &["n", "three"])?;
        schema.add_variable::<i8>("flag", &vec!["n".to_string()])?;
        schema.add_variable::<Char>("name", &["n", "three"])?;
        schema.add_variable::<i32>("count", &[])?;
        let mut file = schema.finish()?;
        file.put("position", .., &vec![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])?;
        file.put("flag", .., &[true, false])?;
        file.put("name", .., &["é", "abc"])?;
        file.put("count", .., &file.record_count())?;
        assert_eq!(file.get_vec::<[f64; 3]>("position", (1, ..))?, [[4.0, 5.0, 6.0]]);
        assert_eq!(file.get_vec::<bool>("flag", ..)?, [true, false]);
        assert_eq!(file.get_strings("name", ..)?, ["é", "abc"]);
        assert_eq!(file.get_vec::<usize>("count", ..)?, [2]);
        assert_fails(
            file.put("name", .., &vec!["long".to_string()]),
            ErrorKind::ShapeMismatch,
            &["3 bytes"],
        );
        assert_fails(
            file.get_vec::<[f32; 4]>("position", ..),
            ErrorKind::ShapeMismatch,
            &["element has 4"],
        );
        assert_fails(file.put("count", .., &usize::MAX), ErrorKind::OutOfRange, &[]);
        file.close()
    });
}

#[test]
fn a_header_displays_as_ncdump_prints_it_and_a_fill_value_takes_its_type() {
    let path = scratch();
    let shown = ranks(1, |world| {
        let mut schema = pinc_core::create(world, &path)?;
        schema.add_dimension("x", 2)?;
        let (real, whole) = (
            schema.add_variable::<f32>("real", &["x"])?,
            schema.add_variable::<i16>("whole", &[])?,
        );
        schema.put_attribute(real, "_FillValue", f64::NEG_INFINITY)?;
        schema.put_attribute(real, "_FillValue", -999.9)?;
        schema.put_attribute(Global, "title", "a \"test\"")?;
        assert_fails(schema.put_attribute(real, "_FillValue", 1e39), ErrorKind::TypeMismatch, &[]);
        assert_fails(schema.put_attribute(whole, "_FillValue", 0.5), ErrorKind::TypeMismatch, &[]);
        assert_eq!(schema.attribute(real, "_FillValue")?.to_string(), "_FillValue = -999.9f");
        let shown = format!("{schema}\n");
        schema.finish()?.close().map(|()| shown)
    });
    assert_eq!(shown[0], succeed(Command::new("ncdump").arg("-h").arg(&*path)));
}
