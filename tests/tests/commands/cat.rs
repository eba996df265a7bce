use crate::{Desk, SAMPLE};

/// `a.nc`, and `b.nc` with other records and its variables in another order.
fn two_files() -> Desk {
    let desk = Desk::with_sample();
    let later =
        SAMPLE.replace("byte flag(time);", "").replace("variables:", "variables: byte flag(time);");
    desk.generate(
        "b.nc",
        2,
        &later.replace("4, _, NaN, 7, 8, 10", "40, 50, 60").replace("0, 1;", "5;"),
    );
    desk
}

#[test]
fn it_agrees_with_ncrcat() {
    let desk = two_files();
    desk.tool("ncrcat -h --no_cll_mth a.nc b.nc a.nc theirs.nc");
    desk.tool("nccopy -k nc4 -d 1 -c time/2,x/2 b.nc b4.nc");
    for line in [
        "cat a.nc b.nc a.nc",
        "3 cat a.nc b4.nc a.nc",
        "2 cat --deflate 1 --chunks time=2 a.nc b.nc a.nc",
    ] {
        desk.pinc(&format!("{line} -f ours.nc"), 0);
        assert_eq!(desk.pinc("diff ours.nc theirs.nc", 0), "");
    }
}

#[test]
fn large_files_have_the_same_bytes_on_any_number_of_ranks() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 700, &[]);
    desk.pinc("cat a.nc a.nc one.nc", 0);
    desk.pinc("3 cat a.nc a.nc three.nc", 0);
    assert!(desk.read("one.nc") == desk.read("three.nc"));
    desk.tool("ncrcat -h --no_cll_mth a.nc a.nc theirs.nc");
    desk.pinc("diff one.nc theirs.nc", 0);
}

#[test]
fn records_may_be_a_later_axis_and_hold_strings() {
    let desk = Desk::new();
    let cdl = "netcdf it { dimensions: t = unlimited; x = 2; variables: int v(x, t); string s(t);
        data: v = {1, 2}, {3, 4}; s = \"a\", \"b\"; }";
    desk.write("a.cdl", cdl);
    desk.tool("ncgen -k nc4 -o a.nc a.cdl");
    desk.pinc("2 cat a.nc a.nc b.nc", 0);
    let text = desk.pinc("info --values b.nc", 0);
    assert!(
        text.contains("{1, 2, 1, 2},\n  {3, 4, 3, 4}") && text.contains(r#""a", "b", "a", "b""#),
        "{text}"
    );
}

#[test]
fn files_that_mean_other_things_are_refused_with_the_reason() {
    let desk = Desk::with_sample();
    for (old, new, reason) in [
        ("x = 3;", "x = 4;", "`x` is short(x = 3) in a.nc, but short(x = 4) in b.nc"),
        ("float temp", "double temp", "but double(time = unlimited, x = 3) in b.nc"),
        ("\"m\"", "\"km\"", "x:units is \"m\" in a.nc, but \"km\" in b.nc"),
        ("-1.f;", "-1.f; temp:scale_factor = 2.f;", "temp:scale_factor is absent in a.nc"),
        ("-1.f;", "-2.f;", "temp:_FillValue is float -1.0 in a.nc, but float -2.0"),
        ("flag", "mark", "`flag` is in a.nc, but not in b.nc"),
        ("byte flag", "int more(time); byte flag", "`more` is in b.nc, but not in a.nc"),
        ("time", "step", "the unlimited dimension is `time` in a.nc"),
        ("unlimited", "3", "b.nc has no unlimited dimension"),
    ] {
        desk.generate("b.nc", 1, &SAMPLE.replace(old, new));
        desk.refuses("2 cat a.nc b.nc out.nc", reason);
    }
    desk.write("b.nc", &desk.read("a.nc")[..290]);
    desk.refuses("cat a.nc b.nc out.nc", "b.nc is cut short");
    desk.refuses("cat a.nc a.nc b.nc", "b.nc exists");
    assert_eq!(desk.names(), ["a.nc", "b.nc"]);
}

#[test]
fn fixed_values_that_differ_are_not_dropped_in_silence() {
    let desk = Desk::with_sample();
    desk.generate("b.nc", 1, &SAMPLE.replace("x = 1, 2, 3", "x = 1, 2, 4"));
    let done = desk.command("2 cat a.nc b.nc b.nc out.nc").output().unwrap();
    assert!(done.status.success());
    assert_eq!(done.stderr, b"pinc: b.nc has other values of x; those of a.nc are kept\n");
}
