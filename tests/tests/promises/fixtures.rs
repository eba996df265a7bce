//! The files in `tests/fixtures`, which the first release of each format has written with [`write`].
//! They never change.

use std::path::Path;

use pinc_core::{Char, DataType, Encoding, Format, Global, Options, Result, World};
use pinc_tests::{FORMATS, assert_valid, ranks, repository, scratch};

fn numeric_types(format: Format) -> impl Iterator<Item = DataType> {
    let types =
        &DataType::ALL[..if matches!(format, Format::Cdf1 | Format::Cdf2) { 6 } else { 11 }];
    types.iter().copied().filter(|&it| it != DataType::Char)
}

fn write(world: &World, format: Format, path: &Path) -> Result<()> {
    let mut schema = Options::new().format(format).fill(true).create(world, path)?;
    let (time, x) = (schema.add_unlimited_dimension("time")?, schema.add_dimension("x", 3)?);
    schema.put_attribute(Global, "title", "größer")?;
    schema.add_variable::<Char>("text", &[x])?;
    schema.add_variable::<f64>("scalar", &[])?;
    for data_type in numeric_types(format) {
        let var = schema.add_variable_with_type(&format!("{data_type}s"), data_type, &[time, x])?;
        let range = pinc_core::AttributeValue::from([1, 100]).stored_as(data_type)?;
        schema.put_attribute(var, "valid_range", range)?;
        schema.put_attribute(var, "_FillValue", 99)?;
    }
    if format.is_netcdf4() {
        schema.set_encoding("ints", Encoding::new().chunks(&[1, 2]).deflate(1).checksum(true))?;
        schema.set_encoding("floats", Encoding::new().zstandard(1))?;
        let more = schema.add_unlimited_dimension("group/more")?;
        schema.add_variable_with_type("group/names", DataType::String, &[x, more])?;
    }
    let mut file = schema.finish()?;
    if format.is_netcdf4() {
        file.put_strings("group/names", (1, 0..2), &["a", "größer"])?;
    }
    file.put("text", .., "abc")?;
    file.put("scalar", (), &0.1)?;
    for data_type in numeric_types(format) {
        file.put(format!("{data_type}s"), (0..2, 1..), &[1, 2, 3, data_type as i32])?;
    }
    file.close()
}

fn check(world: &World, format: Format, path: &Path) -> Result<()> {
    let file = pinc_core::open(world, path)?;
    assert_eq!(file.format(), format);
    let has_names = usize::from(format.is_netcdf4());
    assert_eq!(file.variable_count(), 2 + has_names + numeric_types(format).count());
    if format.is_netcdf4() {
        assert_eq!(file.get_strings("group/names", (.., 1))?, ["", "größer", ""]);
    }
    assert_eq!(file.unlimited_dimension().map(|it| (it.name(), it.len())), Some(("time", 2)));
    assert_eq!(file.attribute(Global, "title")?.text()?, "größer");
    assert_eq!(file.get_vec::<Char>("text", ..)?, Char::from_bytes(b"abc"));
    assert_eq!(file.get_vec::<f64>("scalar", ..)?, [0.1]);
    for data_type in numeric_types(format) {
        let var = file.variable(format!("{data_type}s"))?;
        let range = var.attribute("valid_range")?;
        assert_eq!([var.data_type(), range.data_type()], [data_type; 2]);
        assert_eq!((var.shape(), range.values::<i32>()?), (vec![2, 3], vec![1, 100]));
        assert_eq!(file.get_vec::<i32>(var.id(), ..)?, [99, 1, 2, 99, 3, data_type as i32]);
    }
    file.close()
}

#[test]
fn each_opens_whole_as_does_its_like_of_today() {
    let formats = FORMATS.into_iter().chain([Format::Netcdf4]);
    for (format, name) in formats.zip(["cdf1", "cdf2", "cdf5", "netcdf4"]) {
        let (old, new) = (repository(&format!("tests/fixtures/{name}.nc")), scratch());
        ranks(2, |world| write(world, format, &new));
        for path in [&*old, &*new] {
            ranks(2, |world| check(world, format, path));
            if format.is_netcdf4() {
                drop(pinc_tests::libnetcdf(path).unwrap())
            } else {
                assert_valid(path)
            }
        }
    }
}
