use crate::{Desk, SAMPLE};

/// The sample, and as `b.nc` one in CDF-5 with these changes.
fn changed(changes: &[(&str, &str)]) -> Desk {
    let desk = Desk::with_sample();
    let cdl = changes.iter().fold(SAMPLE.to_owned(), |cdl, (old, new)| cdl.replace(old, new));
    desk.generate("b.nc", 5, &cdl);
    desk
}

#[test]
fn format_and_order_do_not_count() {
    let desk = changed(&[("byte flag(time);", ""), ("short x", "byte flag(time); short x")]);
    assert_eq!(desk.pinc("diff a.nc b.nc", 0), "");
    assert_eq!(
        desk.pinc("diff --json a.nc b.nc", 0),
        "{\"same\":true,\"header\":[],\"values\":[]}\n"
    );
}

#[test]
fn each_kind_of_difference_is_shown_and_can_be_left_out() {
    let desk = changed(&[
        ("float temp", "double temp"),
        ("-1.f", "-1."),
        ("\"m\"", "\"km\""),
        (":title", "int extra; :history"),
        ("7, 8, 10", "7.5, 8, NaN, 1, 1, 1"),
    ]);
    let expected = r#"dimension time: 3 (unlimited) != 4 (unlimited)
attribute x:units: "m" != "km"
variable temp: float(time, x) != double(time, x)
attribute temp:_FillValue: float -1.0 != double -1.0
variable extra: only in b.nc
attribute :title: only in a.nc
attribute :history: only in b.nc
variable temp: 2 of 9 values differ, by up to 0.5
  temp[2, 0]: 7.0 != 7.5
  temp[2, 2]: 10.0 != NaN
"#;
    assert_eq!(desk.pinc("diff a.nc b.nc", 1), expected);
    let lines = |options: &str| {
        let said = desk.pinc(&format!("diff {options} a.nc b.nc"), 1);
        let all = expected.lines().enumerate();
        Vec::from_iter(all.filter(|(_, line)| said.contains(line)).map(|(index, _)| index))
    };
    assert_eq!(lines("--header-only"), [0, 1, 2, 3, 4, 5, 6]);
    assert_eq!(lines("--values-only --show 1"), [4, 7, 8]);
    assert_eq!(lines("-v x,extra"), [1, 4]);
    assert_eq!(lines("-x temp -i units,history"), [0, 4, 5]);
    assert_eq!(desk.pinc("diff --values-only -v flag a.nc b.nc", 1), "shape flag: [3] != [4]\n");
    desk.pinc("diff -v x -i units a.nc b.nc", 0);
    desk.refuses("diff -v tmep a.nc b.nc", "there is no variable `tmep` in a.nc, b.nc");

    let json = desk.pinc("diff --json -x x a.nc b.nc", 1);
    assert!(json.contains(r#"{"kind":"variable","name":"extra","a":null,"b":"int()"}"#), "{json}");
    let values = concat!(
        r#"{"variable":"temp","compared":9,"different":2,"largest":0.5,"#,
        r#""first":[{"index":[2,0],"a":7.0,"b":7.5},{"index":[2,2],"a":10.0,"b":"NaN"}],"#,
        r#""missing_in_one":0}"#
    );
    assert!(json.contains(values), "{json}");
}

#[test]
fn values_that_cannot_be_compared_are_a_difference() {
    let desk = changed(&[("short x(x)", "char x(x)"), ("x = 1, 2, 3", "x = \"abc\"")]);
    let said = desk.pinc("diff --values-only a.nc b.nc", 1);
    assert_eq!(said, "variable x: short(x) != char(x)\n");
    let desk = changed(&[("x = 3", "x = 9"), ("-127, 0, 1", "-127")]);
    let said = desk.pinc("diff --values-only -x flag a.nc b.nc", 1);
    assert_eq!(said, "shape x: [3] != [9]\nshape temp: [3, 3] != [1, 9]\n");
}

#[test]
fn values_agree_within_the_tolerances_and_no_further() {
    let desk = Desk::new();
    for (a, b, options, status) in [
        ("double 100", "double 101", "--atol 1", 0),
        ("double 100", "double 101", "--atol 0.99", 1),
        ("double 100", "float 101", "--rtol 0.00995", 0),
        ("short 100", "ubyte 101", "--rtol 0.0099", 1),
        ("double 0.", "double -0.", "", 0),
        ("double NaN", "float NaN", "", 0),
        ("double NaN", "double 1", "--atol 1e300", 1),
        ("double Infinity", "float Infinity", "", 0),
        ("double Infinity", "double 1", "--rtol 1", 1),
        ("double Infinity", "double -Infinity", "--rtol 9", 1),
        ("double 0.1", "float 0.1", "", 1),
        ("uint64 9007199254740993ULL", "uint64 9007199254740992ULL", "", 1),
        ("uint64 9007199254740993ULL", "uint64 9007199254740992ULL", "--atol 1", 0),
        ("uint64 9007199254740993ULL", "double 9007199254740992.", "", 1),
        ("char \"a\"", "char \"b\"", "--atol 9", 1),
    ] {
        for (name, value) in [("a.nc", a), ("b.nc", b)] {
            let (data_type, value) = value.split_once(' ').unwrap();
            desk.generate(name, 5, &format!("variables: {data_type} v; data: v = {value};"));
        }
        println!("{a} and {b}");
        desk.pinc(&format!("diff --values-only {options} a.nc b.nc"), status);
        desk.pinc(&format!("diff --values-only {options} b.nc a.nc"), status);
    }
    desk.refuses("diff --atol -1 a.nc b.nc", "a tolerance is a number from 0 up");
}

#[test]
fn any_number_of_ranks_finds_the_same_first_differences() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 1000, &[]);
    desk.generate_large("b.nc", 1000, &[14_999, 4999, 1030, 100, 70]);
    let expected = "variable fixed: 4 of 5000 values differ, by up to 0.5
  fixed[0, 70]: 70.0 != 70.5
  fixed[0, 100]: 100.0 != 100.5
  fixed[1, 30]: 30.0 != 30.5
variable field: 5 of 15000 values differ, by up to 0.5
  field[0, 70]: 70.0 != 70.5
  field[0, 100]: 100.0 != 100.5
  field[1, 30]: 30.0 != 30.5
";
    for ranks in ["", "1", "2", "3", "7"] {
        assert_eq!(desk.pinc(format!("{ranks} diff --show 3 a.nc b.nc").trim(), 1), expected);
    }
}

#[test]
fn late_differences_are_counted_and_can_be_the_largest() {
    let desk = Desk::new();
    for (name, rest, late) in [("a.nc", "0,", 0), ("b.nc", "1,", 7)] {
        let values = format!("{}{late},{}0", rest.repeat(3000), rest.repeat(2000));
        let cdl = format!("dimensions: x = 5002; variables: int v(x); data: v = {values};");
        desk.generate(name, 1, &cdl);
    }
    let said = desk.pinc("diff --show 1 a.nc b.nc", 1);
    assert_eq!(said, "variable v: 5001 of 5002 values differ, by up to 7.0\n  v[0]: 0 != 1\n");
}

#[test]
fn missing_values_are_an_error_and_never_agree() {
    let desk = Desk::with_sample();
    desk.write("b.nc", &desk.read("a.nc")[..280]);
    for line in ["diff b.nc b.nc", "3 diff a.nc b.nc", "info -s b.nc"] {
        desk.refuses(line, "b.nc is cut short: it ends at byte 280, 16 bytes before `temp` does");
    }
    desk.pinc("diff -v x a.nc b.nc", 0);
    desk.pinc("diff --header-only a.nc b.nc", 0);
}

#[test]
fn values_that_are_packed_otherwise_differ() {
    let desk = Desk::new();
    let file = |name, attributes| {
        desk.generate(name, 1, &format!("variables: short v; {attributes} data: v = 100;"));
    };
    file("a.nc", "v:scale_factor = 0.1f; v:units = \"m\";");
    file("b.nc", "v:scale_factor = 0.1; v:add_offset = 0; v:_Unsigned = \"false\";");
    assert_eq!(desk.pinc("diff --values-only a.nc b.nc", 0), "");
    file("b.nc", "v:scale_factor = 0.01f; v:add_offset = 5;");
    let said =
        "attribute v:scale_factor: float 0.1 != float 0.01\nattribute v:add_offset: only in b.nc\n";
    assert_eq!(desk.pinc("diff --values-only a.nc b.nc", 1), said);
    desk.pinc("diff --values-only -i scale_factor,add_offset a.nc b.nc", 0);
}
