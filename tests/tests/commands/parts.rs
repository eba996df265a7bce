//! `copy --slice` and `--coordinates` beside ncks, and `info --values` beside ncdump.

use crate::{Desk, SAMPLE};

const GRID: &str = r#"
    dimensions: time = unlimited; lev = 2; x = 5; two = 2; unused = 3; len = 4;
    variables:
        double time(time); time:bounds = "time_bounds"; double time_bounds(time, two);
        float lev(lev); lev:formula_terms = "a: hyam ps: ps"; float hyam(lev); float ps(time, x);
        float lon(x); float area(x); int crs; char name(x, len); int other(unused);
        short temp(time, lev, x); temp:coordinates = "lon name"; temp:grid_mapping = "crs";
            temp:cell_measures = "area: area"; :Conventions = "CF-1.8";
    data: time = 1, 2, 3; time_bounds = 0, 1, 1, 2, 2, 3; lev = 1e-9, 3e20; hyam = 7, 8; crs = 1;
        ps = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15; lon = .1, .2, .3, .4, .5;
        area = 5, 4, 3, 2, 1; name = "a", "b\nc", "", "dddd", "e\""; other = 1, _, 3;
        temp = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23;"#;

#[test]
fn slices_and_coordinates_agree_with_ncks() {
    let desk = Desk::new();
    desk.generate("a.nc", 2, GRID);
    desk.tool("nccopy -k nc4 -d 1 -c time/2,x/4 a.nc b.nc");
    for (ours, theirs) in [
        ("--slice x=1:5:2 --slice time=-2:", "-d x,1,4,2 -d time,1,2"),
        ("-s lev=1 -s len=:2 -r ::2", "-d lev,1 -d len,0,1 -d time,,,2"),
        ("-v temp --coordinates --slice x=3:", "-v temp -d x,3,"),
        ("-c -v lon", "-v lon"),
    ] {
        for (ranks, input) in [("", "a.nc"), ("3 ", "a.nc"), ("2 ", "b.nc")] {
            desk.pinc(&format!("{ranks}copy -f {ours} {input} ours.nc"), 0);
            desk.tool(&format!("ncks -h -O {theirs} {input} theirs.nc"));
            assert_eq!(desk.pinc("diff ours.nc theirs.nc", 0), "");
        }
    }
    desk.refuses("copy -s y=1 a.nc c.nc", "there is no dimension `y`");
    desk.refuses("copy -s x=2:6 a.nc c.nc", "outside `x`, which has the length 5");
    desk.refuses("copy -s x=2:2 a.nc c.nc", "selects nothing");
    desk.refuses("copy -s time=0 -r 1 a.nc c.nc", "`time` is sliced twice");
}

#[test]
fn a_dimension_of_cdf_2_may_use_all_32_bits() {
    let desk = Desk::new();
    desk.generate(
        "a.nc",
        2,
        "dimensions: huge = 123456789; x = 2; variables: int x(x); data: x = 1, 2;",
    );
    desk.patch("a.nc", "a.nc", &123_456_789_u32.to_be_bytes(), &(u32::MAX - 3).to_be_bytes());
    desk.pinc("copy a.nc b.nc", 0);
    assert!(String::from_utf8(desk.tool("ncdump b.nc")).unwrap().contains("huge = 4294967292"));
    assert!(desk.pinc("diff a.nc b.nc", 0).is_empty());
}

fn assert_dumps_alike(desk: &Desk) {
    let (ours, theirs) =
        (desk.command("info --values a.nc").output().unwrap().stdout, desk.tool("ncdump a.nc"));
    let lines = |text| String::from_utf8_lossy(text).into_owned();
    let (ours, theirs) = (lines(&ours), lines(&theirs));
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
    assert_eq!(ours.len(), theirs.len());
}

#[test]
fn values_are_printed_as_by_ncdump() {
    let desk = Desk::new();
    let long = Vec::from_iter((0..120).map(|it| format!("{:e}", 1.7_f64.powi(it - 40)))).join(", ");
    let wide = format!(
        "dimensions: y = 2; x = 60; variables: double d(y, x); float f(x); data: d = {long}; f = NaN, Infinity, 1e6;"
    );
    for cdl in [SAMPLE, GRID, &wide] {
        desk.generate("a.nc", 2, cdl);
        assert_dumps_alike(&desk);
    }
}

#[test]
fn corpus_values_are_printed_as_by_ncdump() {
    Desk::each_of_the_corpus(assert_dumps_alike);
}

#[test]
fn values_that_are_missing_in_one_file_only_differ() {
    let desk = Desk::with_sample();
    for (attribute, status) in
        [("valid_max = 7.f", 1), ("missing_value = 2", 1), ("valid_max = 10.f", 0)]
    {
        desk.generate("b.nc", 1, &SAMPLE.replace("-1.f;", &format!("-1.f; temp:{attribute};")));
        let said = desk.pinc("2 diff --values-only a.nc b.nc", status);
        assert_eq!(said.contains("of 9 values missing in one file only"), status == 1, "{said}");
        desk.pinc("diff --values-only -i valid_max,missing_value a.nc b.nc", 0);
    }
}
