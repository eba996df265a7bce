//! pinc against libnetcdf, through the `netcdf` crate, and against PnetCDF's validator.

mod corpus;

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bytemuck::cast_slice;
use netcdf::types::{FloatType, IntType, NcVariableType};
use pinc_core::{Attribute, Char, DataType, Decomposition, ErrorKind, Format, Global, Options};
use pinc_tests::{FORMATS, STRATEGIES, assert_valid, ranks, scratch, with_type};

fn their_type(data_type: DataType) -> NcVariableType {
    use NcVariableType::{Float, Int};
    match data_type {
        DataType::Char => NcVariableType::Char,
        DataType::I8 => Int(IntType::I8),
        DataType::U8 => Int(IntType::U8),
        DataType::I16 => Int(IntType::I16),
        DataType::U16 => Int(IntType::U16),
        DataType::I32 => Int(IntType::I32),
        DataType::U32 => Int(IntType::U32),
        DataType::I64 => Int(IntType::I64),
        DataType::U64 => Int(IntType::U64),
        DataType::F32 => Float(FloatType::F32),
        DataType::F64 => Float(FloatType::F64),
        other => panic!("{other} is not classic"),
    }
}

fn types(format: Format) -> impl Iterator<Item = DataType> {
    DataType::ALL.into_iter().take(if format == Format::Cdf5 { 11 } else { 6 })
}

fn their_create(path: &Path, format: Format) -> netcdf::FileMut {
    let options = match format {
        Format::Cdf1 => netcdf::Options::empty(),
        Format::Cdf2 => netcdf::Options::_64BIT_OFFSET,
        _ => netcdf::Options::_64BIT_DATA,
    };
    netcdf::create_with(path, options).unwrap()
}

/// An attribute in the words that both libraries can give.
fn our_attribute(attribute: &Attribute) -> String {
    let value = if attribute.data_type() == DataType::Char {
        format!("{:?}", attribute.text().unwrap().split('\0').next().unwrap())
    } else {
        let values = with_type!(attribute.data_type(), T => format!("{:?}", attribute.values::<T>().unwrap()));
        format!("{} {}", attribute.data_type(), values.trim_matches(['[', ']']))
    };
    format!("{} = {value}", attribute.name())
}

fn their_attribute(attribute: netcdf::Attribute<'_>) -> String {
    let value = format!("{:?}", attribute.value().unwrap());
    let (kind, values) = value.strip_suffix(')').unwrap().split_once('(').unwrap();
    let kind = kind.trim_end_matches('s').to_lowercase();
    let kind = kind.replace("schar", "byte").replace("uchar", "ubyte").replace("longlong", "int64");
    let value = if kind == "str" {
        values.into()
    } else {
        format!("{kind} {}", values.trim_matches(['[', ']']))
    };
    format!("{} = {value}", attribute.name())
}

/// Reads a file on 3 ranks, whole and in interleaved shares, and compares it with libnetcdf.
fn assert_reads_alike(path: &Path) {
    let theirs = netcdf::open(path).unwrap();
    for strategy in STRATEGIES {
        ranks(3, |world| {
            let ours = Options::new().hint("strategy", strategy).open(world, path)?;
            let dims =
                ours.dimensions().map(|it| (it.name().to_owned(), it.len(), it.is_unlimited()));
            assert!(dims.eq(theirs.dimensions().map(|it| (
                it.name(),
                it.len(),
                it.is_unlimited()
            ))));
            assert_eq!(
                Vec::from_iter(ours.attributes(Global)?.iter().map(our_attribute)),
                Vec::from_iter(theirs.attributes().map(their_attribute))
            );
            assert_eq!(ours.variable_count(), theirs.variables().count());
            for (var, other) in ours.variables().zip(theirs.variables()) {
                assert_eq!(
                    (var.name(), their_type(var.data_type())),
                    (&*other.name(), other.vartype())
                );
                assert!(
                    var.dimensions()
                        .map(|it| it.name())
                        .eq(other.dimensions().iter().map(|it| it.name()))
                );
                assert_eq!(
                    Vec::from_iter(var.attributes().iter().map(our_attribute)),
                    Vec::from_iter(other.attributes().map(their_attribute))
                );
                let expected =
                    if var.is_empty() { Vec::new() } else { other.get_raw_values(..).unwrap() };
                let indices = || (world.rank()..var.len()).step_by(3);
                let (share, size) =
                    (Decomposition::from_indices(&var.shape(), indices())?, var.data_type().size());
                let own: Vec<_> =
                    indices().flat_map(|at| &expected[at * size..][..size]).copied().collect();
                with_type!(var.data_type(), T => {
                    assert!(cast_slice::<T, u8>(&ours.get_vec(var.id(), ..)?) == expected, "{var:?}");
                    assert!(cast_slice::<T, u8>(&ours.get_vec(var.id(), &share)?) == own, "{var:?}");
                });
            }
            ours.close()
        });
    }
}

/// For each type: a scalar, a fixed and a record variable, an attribute, and a variable that is
/// only filled. Values are 1, 2, 3, ...; a length of 5 makes most types need padding.
fn write_every_type(path: &Path, format: Format, options: Options) {
    ranks(3, |world| {
        let mut schema = options.clone().format(format).fill(true).create(world, path)?;
        let (time, x) = (schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 5)?);
        schema.put_attribute(Global, "título", "every type")?;
        for data_type in types(format) {
            for (kind, dims) in
                [("scalar", &[][..]), ("fixed", &[x]), ("record", &[time, x]), ("empty", &[time])]
            {
                schema.add_variable_with_type(&format!("{kind}_{data_type}"), data_type, dims)?;
            }
            if data_type != DataType::Char {
                let values = pinc_core::AttributeValue::from([1, 2, 3]).stored_as(data_type)?;
                schema.put_attribute(format!("fixed_{data_type}"), "three", values)?;
            }
        }
        let mut file = schema.finish()?;
        for data_type in types(format) {
            let mut put = |kind: &str, selection: pinc_core::Selection, values: &[u8]| {
                let name = format!("{kind}_{data_type}");
                match data_type {
                    DataType::Char => file.put(name, selection, Char::from_bytes(values)),
                    _ => file.put(name, selection, values),
                }
            };
            let own = || (world.rank()..5).step_by(3);
            put("scalar", (..).into(), &[1])?;
            put("fixed", own().into(), &Vec::from_iter(own().map(|at| at as u8 + 1)))?;
            put(
                "record",
                (world.rank(), ..).into(),
                &[1, 2, 3, 4, 5].map(|it| it + 5 * world.rank() as u8),
            )?;
        }
        file.close()
    });
}

/// The same file, by libnetcdf.
fn have_libnetcdf_write_every_type(path: &Path, format: Format) {
    #[derive(Clone, Copy)]
    #[repr(transparent)]
    struct Text(u8);
    // SAFETY: it is one byte, as NC_CHAR is.
    unsafe impl netcdf::NcTypeDescriptor for Text {
        fn type_descriptor() -> NcVariableType {
            NcVariableType::Char
        }
    }

    let mut file = their_create(path, format);
    file.add_unlimited_dimension("time").unwrap();
    file.add_dimension("x", 5).unwrap();
    file.add_attribute("título", "every type").unwrap();
    for data_type in types(format) {
        for (kind, dims) in [
            ("scalar", &[][..]),
            ("fixed", &["x"]),
            ("record", &["time", "x"]),
            ("empty", &["time"]),
        ] {
            file.add_variable_with_type(
                &format!("{kind}_{data_type}"),
                dims,
                &their_type(data_type),
            )
            .unwrap();
        }
        let mut fixed = file.variable_mut(&format!("fixed_{data_type}")).unwrap();
        macro_rules! three {
            ($($name:ident $type:ty),*) => {
                match data_type {
                    $(DataType::$name => _ = fixed.put_attribute("three", vec![1 as $type, 2 as $type, 3 as $type]).unwrap(),)*
                    _ => {}
                }
            };
        }
        three!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64);
    }
    file.enddef().unwrap();
    for data_type in types(format) {
        for (kind, len) in [("scalar", 1), ("fixed", 5), ("record", 15)] {
            let mut var = file.variable_mut(&format!("{kind}_{data_type}")).unwrap();
            let extents: netcdf::Extents =
                if kind == "record" { [0..3, 0..5].into() } else { (..).into() };
            match data_type {
                DataType::Char => var.put_values(&Vec::from_iter((1..=len).map(Text)), extents),
                _ => var.put_values(&Vec::from_iter((1..=len).map(i32::from)), extents),
            }
            .unwrap();
        }
    }
}

#[test]
fn each_reads_what_the_other_writes_in_every_format() {
    for format in FORMATS {
        let (ours, theirs) = (scratch(), scratch());
        write_every_type(&ours, format, Options::new());
        assert_valid(&ours);
        assert_reads_alike(&ours);
        let read =
            netcdf::open(&ours).unwrap().variable("record_short").unwrap().get_values::<u8, _>(..);
        assert_eq!(read.unwrap(), Vec::from_iter(1..=15));

        have_libnetcdf_write_every_type(&theirs, format);
        assert_reads_alike(&theirs);
    }
}

#[test]
fn without_header_room_the_bytes_are_libnetcdfs() {
    for format in FORMATS {
        let (ours, theirs) = (scratch(), scratch());
        write_every_type(
            &ours,
            format,
            Options::new().hint("header_room", 0).hint("data_alignment", 4),
        );
        have_libnetcdf_write_every_type(&theirs, format);
        assert!(fs::read(&ours).unwrap() == fs::read(&theirs).unwrap(), "{format}");
    }
}

#[test]
fn a_lone_record_variable_is_unpadded_until_it_gets_company() {
    let path = scratch();
    let mut theirs = their_create(&path, Format::Cdf1);
    theirs.add_unlimited_dimension("time").unwrap();
    theirs.add_variable::<i16>("lone", &["time"]).unwrap();
    theirs.enddef().unwrap();
    theirs.variable_mut("lone").unwrap().put_values(&[1, 2, 3], 0..3).unwrap();
    drop(theirs);

    ranks(2, |world| {
        let mut file = pinc_core::append(world, &path)?;
        file.put("lone", 3 + world.rank(), &(4 + world.rank() as i32))?;
        let mut schema = file.redefine()?;
        let time = schema.dimension("time")?.id();
        schema.add_variable::<i8>("second", &[time])?;
        let mut file = schema.finish()?;
        file.put("second", .., &[5, 4, 3, 2, 1])?;
        file.close()
    });
    assert_valid(&path);
    let theirs = netcdf::open(&path).unwrap();
    let values = |name| theirs.variable(name).unwrap().get_values::<i32, _>(..).unwrap();
    assert_eq!([values("lone"), values("second")], [[1, 2, 3, 4, 5], [5, 4, 3, 2, 1]]);
}

#[test]
fn range_errors_are_libnetcdfs() {
    let limits = [7, 8, 15, 16, 31, 32].map(|bits| 2_f64.powi(bits));
    let near =
        limits.into_iter().flat_map(|limit| [-1.0, -0.5, 0.0, 0.5, 1.0].map(|step| limit + step));
    let values =
        near.chain([0.5, 1e19, 2e19, 3.4e38, 3.5e38, f64::INFINITY]).flat_map(|it| [it, -it]);
    let values: Vec<_> = values.collect();
    for data_type in DataType::ALL.into_iter().filter(|&it| it != DataType::Char) {
        let (ours, theirs) = (scratch(), scratch());
        let mut theirs = their_create(&theirs, Format::Cdf5);
        theirs.add_variable_with_type("v", &[], &their_type(data_type)).unwrap();
        theirs.enddef().unwrap();
        ranks(1, |world| {
            let mut schema = pinc_core::create(world, &ours)?;
            schema.add_variable_with_type("v", data_type, &[])?;
            let mut file = schema.finish()?;
            let misfit = |value| {
                file.put("v", .., value).is_err_and(|it| it.kind() == ErrorKind::OutOfRange)
            };
            Ok(Vec::from_iter(values.iter().map(misfit)))
        })[0]
            .iter()
            .zip(&values)
            .for_each(|(&misfit, &value)| {
                let result = theirs.variable_mut("v").unwrap().put_value(value, ..);
                assert_eq!(misfit, result.is_err(), "{value} as {data_type}");
            });
    }
}

#[test]
fn a_variable_over_4_gib_and_one_after_it() {
    const SIDE: usize = 70_000;
    let path = scratch();
    for strategy in STRATEGIES {
        ranks(3, |world| {
            let mut schema = Options::new().hint("strategy", strategy).create(world, &path)?;
            let (side, three) =
                (schema.add_dimension("side", SIDE)?, schema.add_dimension("three", 3)?);
            let huge = schema.add_variable::<i8>("huge", &[side, side])?;
            let after = schema.add_variable::<f64>("after", &[three])?;
            let (mut file, rank) = (schema.finish()?, world.rank());
            let ends = || ((0..SIDE).step_by(SIDE - 1), SIDE - 3 + rank);
            file.batch(|batch| {
                batch.put(huge, ends(), &[[1, 4], [2, 5], [3, 6]][rank])?;
                batch.put(after, rank, &[0.5, 1.5, 2.5][rank])
            })?;
            file.close()?;
            let file = pinc_core::open(world, &path)?;
            assert_eq!(file.get_vec::<i64>("huge", ends())?, [1 + rank as i64, 4 + rank as i64]);
            file.close()
        });
        let found = fs::metadata(&path).unwrap();
        assert!(
            found.len() > 4_900_000_000 && found.blocks() < 1000,
            "sparse and whole: {found:?}"
        );
        assert_valid(&path);
        let theirs = netcdf::open(&path).unwrap();
        let last = theirs.variable("huge").unwrap().get_values::<i8, _>((SIDE - 1, SIDE - 4..));
        assert_eq!(last.unwrap(), [0, 4, 5, 6]);
        assert_eq!(
            theirs.variable("after").unwrap().get_values::<f64, _>(..).unwrap(),
            [0.5, 1.5, 2.5]
        );
    }
}
