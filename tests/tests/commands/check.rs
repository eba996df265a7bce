use pinc_tests::{Process, with_type};

use crate::{Desk, SAMPLE};

// In the sample, `x` begins at byte 244, and three records of 16 bytes at byte 252.
const X_BEGIN: &[u8] = b"\0\0\0\x08\0\0\0\xf4";
const TEMP_BEGIN: &[u8] = b"\0\0\0\x0c\0\0\0\xfc";

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_files_are_sound() {
    Desk::each_of_the_corpus(|desk| assert!(desk.pinc("check a.nc", 0).contains("a sound CDF-")));
}

#[test]
fn damage_is_given_with_its_offset() {
    let desk = Desk::with_sample();
    let cases: [(&[u8], &[u8], usize, &str); 8] = [
        (b"CDF\x01", b"CDF\x07", 3, "unknown CDF version 7"),
        (b"CDF\x01", b"<htm", 0, "this is an HTML or XML page"),
        (b"\0\0\0\x0b", b"\0\0\0\x0d", 0, "a list has the tag 13, not 11"),
        (b"title\0\0\0\0\0\0\x02", b"title\0\0\0\0\0\0\x0a", 8, "CDF-1 has no type 10"),
        (b"flag\0\0\0\x01", b"flag\0\0\0\x01\0\0\0\x09", 8, "`flag` uses the unknown dimension 9"),
        (X_BEGIN, b"\0\0\0\x08\0\0\0\x10", 4, "`x` (bytes 16 to 22) lies in the 244-byte header"),
        (
            X_BEGIN,
            b"\0\0\0\x08\0\0\x01\x20",
            4,
            "the fixed variable `x` (bytes 288 to 294) lies among",
        ),
        (
            TEMP_BEGIN,
            b"\0\0\0\x0c\0\0\0\xf8",
            4,
            "`x` (bytes 244 to 250) overlaps `temp` (bytes 248 to",
        ),
    ];
    for (old, new, within, cause) in cases {
        let at = desk.patch("a.nc", "b.nc", old, new) + within;
        let before = desk.read("b.nc");
        let said = desk.pinc("check --repair b.nc", 1);
        assert!(said.contains(&format!("b.nc: damage at byte {at}: {cause}")), "{said}");
        assert!(said.contains("left as it is") && desk.read("b.nc") == before);
    }
}

#[test]
fn oddities_are_notes_and_survive_a_copy() {
    let desk = Desk::with_sample();
    let cases: [(&[u8], &[u8], usize, &str); 10] = [
        (b"units\0", b"units0", 5, "padding is not NUL"),
        (b"title", b"tit\0\0", 0, "the name `tit` has a NUL within its length"),
        (b"title", b"titl\xe9", 0, "the name `titlé` is not UTF-8"),
        (b"title", b"tie\xcc\x81", 0, "the name `tie\u{301}` is not in Unicode's form NFC"),
        (b"flag", b"fl/g", 0, "the name `fl/g` breaks a rule: a name has no slash"),
        (b"flag", b"temp", 0, "the name `temp` is used again"),
        (
            b"_FillValue\0\0\0\0\0\x05",
            b"_FillValue\0\0\0\0\0\x04",
            0,
            "the fill value of `temp` is 1 int",
        ),
        (X_BEGIN, b"\xff\xff\xff\xff", 0, "the size field of `x` is 4294967295, not 8"),
        (X_BEGIN, b"\0\0\0\x08\0\0\0\xf6", 4, "`x` begins at 246, which is no multiple of 4"),
        (b"CDF\x01", b"CDF\x01\xff\xff\xff\xff", 4, "the record count is all ones"),
    ];
    for (old, new, within, note) in cases {
        let at = desk.patch("a.nc", "b.nc", old, new) + within;
        let said = desk.pinc("check b.nc", 0);
        assert!(said.starts_with(&format!("b.nc: note at byte {at}: {note}")), "{said}");
        assert_eq!(said.lines().nth(1), Some("b.nc: a sound CDF-1 file"));
        desk.pinc("copy --force --format cdf5 b.nc c.nc", 0);
        desk.pinc("diff b.nc c.nc", 0);
        let [b, c] =
            ["b", "c"].map(|it| desk.command(&format!("info -s {it}.nc")).output().unwrap());
        assert_eq!(b.stdout["netcdf b".len()..], c.stdout["netcdf c".len()..]);
    }
}

#[test]
fn every_length_of_a_file_is_judged() {
    let desk = Desk::with_sample();
    let mut whole = desk.read("a.nc");
    whole.resize(320, 0);
    let names = Vec::from_iter((0..=320).map(|len| format!("{len}.nc")));
    names.iter().enumerate().for_each(|(len, name)| desk.write(name, &whole[..len]));
    let said = desk.pinc(&format!("check --json {}", names.join(" ")), 1);
    assert_eq!(said.lines().count(), names.len());
    for (len, line) in said.lines().enumerate() {
        assert!(line.contains(&format!(r#""sound":{}"#, len >= 297)), "{line}");
        let expected = match len {
            0..244 => r#""format":null"#.into(),
            244..250 => format!("starting with {} of `x`", 250 - len),
            250..297 => format!(r#""repair":{{"from":3,"to":{},"done":false}}"#, (len - 249) / 16),
            297..300 => "the last padding is absent".into(),
            313..=316 => "record 3 was begun, but its `temp` was not written".into(),
            300 => r#""damage":[],"notes":[],"repair":null"#.into(),
            _ => format!(r#""offset":300,"message":"bytes after the data: {}"#, len - 300),
        };
        assert!(line.contains(&expected), "{line}");
    }
}

#[test]
fn a_last_variable_that_was_never_written_reads_as_fill_values() {
    let desk = Desk::new();
    desk.generate("a.nc", 1, "dimensions: x = 2; variables: int a(x); int b(x); data: a = 1, 2;");
    let whole = desk.read("a.nc");
    desk.write("b.nc", &whole[..whole.len() - 8]);
    assert!(desk.pinc("check b.nc", 0).contains("ends where `b` begins"));
    desk.pinc("copy b.nc c.nc", 0);
    desk.pinc("diff a.nc c.nc", 0);
    for lost in [4, 16] {
        desk.write("b.nc", &whole[..whole.len() - lost]);
        assert!(desk.pinc("check b.nc", 1).contains(&format!("are {lost} bytes short")));
    }
}

#[test]
fn repair_says_what_it_will_do_and_changes_only_the_count() {
    let desk = Desk::new();
    for (version, width) in [(1, 4), (2, 4), (5, 8)] {
        desk.generate("a.nc", version, SAMPLE);
        let mut bytes = desk.read("a.nc");
        bytes.truncate(bytes.len() - 6);
        desk.write("a.nc", &bytes);
        let plan = format!("lower the record count from 3 to 2: {width} bytes at byte 4\n");
        let said = desk.pinc("check a.nc", 1);
        assert!(said.contains("6 bytes short") && said.ends_with(&plan), "{said}");
        assert_eq!(desk.read("a.nc"), bytes);

        let said = desk.pinc("check --repair a.nc", 0);
        assert!(said.ends_with(&format!("a.nc: will {plan}a.nc: repaired\n")), "{said}");
        bytes[3 + width] = 2;
        assert_eq!(desk.read("a.nc"), bytes);
        desk.pinc("check a.nc", 0);
    }
}

#[test]
fn records_that_are_not_counted_are_reported_and_brought_back() {
    let desk = Desk::new();
    for (version, width) in [(1, 4), (2, 4), (5, 8)] {
        desk.generate("a.nc", version, SAMPLE);
        // A writer that was killed may have begun one more.
        for (counted, partial) in [(0, 0), (2, 0), (1, 7)] {
            let mut bytes = [desk.read("a.nc"), vec![9; partial]].concat();
            bytes[3 + width] = counted;
            desk.write("b.nc", &bytes);
            let said = desk.pinc("check b.nc", 1);
            let plan = format!("would raise the record count from {counted} to 3: {width} bytes");
            assert!(said.contains("may be incomplete") && said.contains(&plan), "{said}");
            desk.pinc("check --repair b.nc", 0);
            bytes[3 + width] = 3;
            assert_eq!(desk.read("b.nc"), bytes);
            desk.pinc("check b.nc", 0);
        }
    }
}

#[test]
fn a_huge_variable_that_was_never_written_costs_no_time() {
    let desk = Desk::new();
    let cdl = "dimensions: x = 77; variables: int v(x); v:_FillValue = 5; data: v = 1;";
    desk.generate("a.nc", 5, cdl);
    let whole = desk.read("a.nc");
    desk.write("a.nc", &whole[..whole.len() - 4 * 77]);
    desk.patch("a.nc", "a.nc", &77_u64.to_be_bytes(), &(1_u64 << 60).to_be_bytes());
    desk.patch("a.nc", "b.nc", b"\x01\0\0\0\x05", b"\x01\0\0\0\x07");
    assert!(desk.pinc("check a.nc", 0).contains("a sound CDF-5 file"));
    for ranks in ["", "2 "] {
        let all = 1_u64 << 60;
        assert!(
            desk.pinc(&format!("{ranks}info --stats a.nc"), 0).contains(&format!("{all} fill"))
        );
        desk.pinc(&format!("{ranks}diff a.nc a.nc"), 0);
        let said = desk.pinc(&format!("{ranks}diff --values-only --show 2 a.nc b.nc"), 1);
        let differ = format!("variable v: {all} of {all} values differ, by up to 2.0\n");
        assert_eq!(said, differ + "  v[0]: 5 != 7\n  v[1]: 5 != 7\n");
    }
    let file = pinc_core::open(&pinc_core::World::single().unwrap(), desk.path("a.nc")).unwrap();
    assert_eq!(file.get_vec::<i32>("v", 7..9).unwrap(), [5, 5]);
    assert!(file.get_vec::<i32>("v", ..1 << 30).unwrap_err().to_string().contains("never written"));
    desk.refuses("copy a.nc c.nc", "`v` was never written");
    desk.refuses("copy --fill-missing a.nc c.nc", "bytes are free");
    assert_eq!(desk.names(), ["a.nc", "b.nc"]);
}

#[test]
fn a_count_that_no_file_can_hold_is_repaired_too() {
    let desk = Desk::new();
    desk.generate("a.nc", 5, SAMPLE);
    desk.patch("a.nc", "b.nc", b"CDF\x05", b"CDF\x05\xf0");
    let done = desk.command("check --repair --json b.nc").output().unwrap();
    let done = Process::from(done);
    assert!(done.errors.contains("will lower") && done.output.contains(r#""to":3,"done":true"#));
    assert_eq!(desk.read("a.nc"), desk.read("b.nc"));
}

#[test]
fn check_finds_damage_in_just_the_files_that_do_not_read() {
    let (desk, world) = (Desk::new(), pinc_core::World::single().unwrap());
    let (mut random, mut names) = (fastrand::Rng::with_seed(9), Vec::new());
    for version in [1, 2, 5] {
        desk.generate("a.nc", version, SAMPLE);
        for _ in 0..700 {
            let mut bytes = desk.read("a.nc");
            for _ in 0..random.usize(1..3) {
                let at = random.usize(4..bytes.len());
                bytes[at] = [0, 1, 0x7f, 0xff, random.u8(..)][random.usize(..5)];
            }
            names.push(format!("{}.nc", names.len()));
            desk.write(&names[names.len() - 1], bytes);
        }
    }
    let said = desk.pinc(&format!("check --json {}", names.join(" ")), 1);
    assert_eq!(said.lines().count(), names.len());
    for (name, line) in names.iter().zip(said.lines()) {
        let reads = pinc_core::open(&world, desk.path(name)).is_ok_and(|file| {
            file.variables().filter(|var| !var.is_empty()).all(|var| {
                let last = Vec::from_iter(var.shape().iter().map(|len| len - 1));
                with_type!(var.data_type(), T => file.get_vec::<T>(var.id(), last).is_ok())
            })
        });
        let is_uncounted =
            line.contains("not counted may be") && !line.contains(r#""repair":null"#);
        assert_eq!(line.contains(r#""sound":true"#) || is_uncounted, reads, "{line}");
    }
}
