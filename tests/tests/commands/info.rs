use pinc_core::{Global, World};

use crate::Desk;

#[track_caller]
fn assert_as_ncdump(desk: &Desk, name: &str) {
    let ours = desk.command(&format!("info {name}")).output().unwrap().stdout;
    let theirs = desk.tool(&format!("ncdump -h {name}"));
    let [ours, theirs] = [&ours, &theirs].map(|text| text.split(|&byte| byte == b'\n'));
    for (ours, theirs) in ours.clone().zip(theirs.clone()) {
        assert_eq!(ours.escape_ascii().to_string(), theirs.escape_ascii().to_string());
    }
    assert_eq!(ours.count(), theirs.count());
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_headers_are_those_of_ncdump() {
    Desk::each_of_the_corpus(|desk| assert_as_ncdump(desk, "a.nc"));
    Desk::each_of("-netcdf4", |desk| {
        // pinc does not spell out user-defined types.
        if String::from_utf8_lossy(&desk.tool("ncdump -h a.nc")).contains("types:\n") {
            assert!(desk.pinc("info a.nc", 0).contains("\tcompound "));
        } else {
            assert_as_ncdump(desk, "a.nc");
        }
    });
}

#[test]
fn every_type_name_and_text_is_spelled_as_by_ncdump() -> pinc_core::Result<()> {
    let (desk, mut random) = (Desk::new(), fastrand::Rng::with_seed(9));
    let mut schema = pinc_core::create(&World::single()?, desk.path("1-odd,name.x.nc"))?;
    let punctuation = String::from_iter((' '..='~').filter(|&c| c != '/'));
    let dims = [schema.add_unlimited_dimension("2é")?, schema.add_dimension("data", 2)?];
    for (index, data_type) in pinc_core::DataType::ALL.into_iter().enumerate() {
        let name = format!("{index}{punctuation}");
        let var = schema.add_variable_with_type(&name, data_type, &dims[..index % 3])?;
        pinc_tests::with_type!(data_type, T => {
            let repeated = |byte| bytemuck::pod_read_unaligned::<T>(&vec![byte; size_of::<T>()]);
            let values = [0, 1, 0x7f, 0xff].map(repeated);
            schema.put_attribute(var, &name, values)?;
            schema.put_attribute(var, "empty", &values[..0])?;
        });
    }
    for keyword in ["data", "dimensions", "variables", "group", "types", "netcdf", "int"] {
        let var = schema.add_variable::<i32>(keyword, &[])?;
        schema.put_attribute(var, keyword, 1)?;
    }
    schema.put_attribute(Global, "ascii", String::from_iter('\0'..='\x7f'))?;
    schema.put_attribute(Global, "lines", "é\n\nü\n\0\0")?;
    schema.put_attribute(Global, "latin", pinc_core::Char::from_bytes(b"\xb0C"))?;
    let edges = [0.0, -0.0, f64::NAN, f64::INFINITY, -f64::INFINITY, 0.999_999_999, 9_999_999.6];
    let powers =
        (-8..18).flat_map(|it| [1.0, -1.5, 9.999_999_999_999_999].map(|x| x * 10_f64.powi(it)));
    let scattered = (0..300).map(|_| random.f64() * 10_f64.powi(random.i32(-45..38)));
    for (index, value) in edges.into_iter().chain(powers).chain(scattered).enumerate() {
        schema.put_attribute(Global, &format!("d{index}"), value)?;
        schema.put_attribute(Global, &format!("f{index}"), value as f32)?;
    }
    schema.finish()?.close()?;
    assert_as_ncdump(&desk, "1-odd,name.x.nc");
    Ok(())
}

#[test]
fn layout_and_statistics_are_comments() {
    let desk = Desk::with_sample();
    let text = desk.pinc("info --layout --stats a.nc", 0);
    let comments = Vec::from_iter(text.lines().filter_map(|it| it.trim().strip_prefix("// ")));
    assert_eq!(
        comments,
        [
            "CDF-1, 300 bytes",
            "header: 244 bytes, and 0 spare",
            "records: 3 of 16 bytes",
            "at byte 244, 6 bytes",
            "3 values: min 1, max 3, mean 2.0, 0 fill, 0 NaN",
            "at byte 252, 12 bytes a record",
            "9 values: min 1.0, max 10.0, mean 5.0, 1 fill, 1 NaN",
            "at byte 264, 1 byte a record",
            "3 values: min -127, max 1, mean -42.0, 0 fill, 0 NaN",
            "global attributes:",
        ]
    );
    desk.write("a.cdl", text);
    desk.tool("ncgen -o b.nc a.cdl");
    assert_eq!(desk.pinc("diff --header-only -v x a.nc b.nc", 0), "");
}

#[test]
fn a_chosen_name_may_have_commas() {
    let desk = Desk::new();
    desk.generate("a.nc", 1, r"variables: int a\,b; int a; int b; int c;");
    let shown = |choice| desk.pinc(&format!("info {choice} a.nc"), 0).replace(['\n', '\t'], "");
    assert_eq!(shown("-v a,b"), r"netcdf a {variables:int a\,b ;}");
    assert_eq!(shown("-x b,a -x c"), shown("-v a,b"));
}

#[test]
fn json_has_it_all() {
    let expected = r#"{"path":"a.nc","format":"CDF-1",
        "layout":{"file_size":300,"header_size":244,"header_room":0,"record_size":16},
        "dimensions":{"time":{"length":3,"unlimited":true},"x":{"length":3,"unlimited":false}},
        "variables":{"temp":{"type":"float","dimensions":["time","x"],"shape":[3,3],
            "attributes":{"_FillValue":{"type":"float","value":[-1.0]}},
            "layout":{"offset":252,"size":12},
            "stats":{"count":9,"min":1.0,"max":10.0,"mean":5.0,"fill":1,"nan":1}}},
        "attributes":{"title":{"type":"char","value":"test"}}}"#;
    let found = Desk::with_sample().pinc("info --json -ls -v temp a.nc", 0);
    assert_eq!(found, String::from_iter(expected.split_whitespace()) + "\n");
}

#[test]
fn statistics_at_the_edges() {
    let desk = Desk::new();
    let cdl = r#"
        dimensions: none = unlimited; x = 3;
        variables: double huge(x); double infinite(x); float nan_fill(x);
            nan_fill:_FillValue = NaNf;
            int unwritten(x); char text(x); int empty(none); double scalar; uint64 long_(x);
        data: huge = 1.5e308, 1.5e308, 1.5e308; infinite = Infinity, 1, NaN;
            nan_fill = NaN, 0.1, NaN;
            text = "ab"; scalar = 0.1234567890123456; long_ = 18446744073709551615ULL, 0, _;"#;
    desk.generate("a.nc", 5, cdl);
    let text = desk.pinc("info -s a.nc", 0);
    assert_eq!(
        Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix("\t\t// "))),
        [
            "3 values: min 1.5e308, max 1.5e308, mean 1.5e308, 0 fill, 0 NaN",
            "3 values: min 1.0, max Infinity, mean Infinity, 0 fill, 1 NaN",
            "3 values: min 0.1, max 0.1, mean 0.1, 2 fill, 0 NaN",
            "3 values: 3 fill, 0 NaN",
            "3 values: 1 fill, 0 NaN",
            "0 values: 0 fill, 0 NaN",
            "1 value: min 0.1234567890123456, max 0.1234567890123456, \
             mean 0.1234567890123456, 0 fill, 0 NaN",
            "3 values: min 0, max 18446744073709551615, mean 9.2233720368548e18, 1 fill, 0 NaN",
        ]
    );
}

#[test]
fn ranks_share_the_statistics() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 1000, &[4999]);
    let alone = desk.pinc("info -s a.nc", 0);
    assert!(alone.contains("5000 values: min 0.0, max 999.5, mean 499.5001,"), "{alone}");
    for ranks in [1, 2, 5] {
        assert_eq!(desk.pinc(&format!("{ranks} info -s a.nc"), 0), alone);
    }
}
