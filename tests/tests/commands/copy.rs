use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use pinc_tests::{Process, assert_valid, built, succeed};

use crate::Desk;

/// All that libnetcdf finds in a file, after the line with its name.
fn dump(desk: &Desk, name: &str) -> Vec<u8> {
    let text = desk.tool(&format!("ncdump -p 9,17 {name}"));
    text.into_iter().skip_while(|&byte| byte != b'\n').collect()
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_copies_read_as_their_originals() {
    Desk::each_of_the_corpus(|desk| {
        desk.pinc("copy --format cdf5 a.nc b.nc", 0);
        desk.pinc("3 copy --format cdf5 a.nc c.nc", 0);
        assert!(dump(desk, "a.nc") == dump(desk, "b.nc") && desk.read("b.nc") == desk.read("c.nc"));
        desk.pinc("diff a.nc b.nc", 0);
    });
}

#[test]
fn formats_convert_and_the_default_is_that_of_the_input() {
    let desk = Desk::with_sample();
    for (line, name, version) in [
        ("--format cdf5 a.nc", "b.nc", 5),
        ("--format cdf2 b.nc", "c.nc", 2),
        ("c.nc", "d.nc", 2),
        ("--format cdf1 --sync d.nc", "e.nc", 1),
    ] {
        assert_eq!(desk.pinc(&format!("copy {line} {name}"), 0), "");
        assert_eq!((desk.read(name)[3], dump(&desk, name)), (version, dump(&desk, "a.nc")));
        assert_valid(&desk.path(name));
    }
}

#[test]
fn ranks_and_threads_write_the_same_bytes() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 999, &[]);
    desk.pinc("copy a.nc b.nc", 0);
    for ranks in [1, 2, 5] {
        desk.pinc(&format!("{ranks} copy -f a.nc b.nc"), 0);
        assert!(desk.read("a.nc") == desk.read("b.nc"));
    }
    // This is enough for two threads.
    desk.generate_large("a.nc", 350_001, &[]);
    desk.pinc("copy a.nc c.nc", 0);
    assert!(desk.read("a.nc") == desk.read("c.nc"));
    desk.generate_large("a.nc", 350_001, &[5_000_000]);
    assert!(desk.pinc("diff a.nc c.nc", 1).ends_with("\n  field[14, 99986]: 0.5 != 0.0\n"));
}

#[test]
fn variables_and_records_are_selected() {
    let (desk, world) = (Desk::new(), pinc_core::World::single().unwrap());
    desk.generate_large("a.nc", 130, &[]);
    let cases: [(&str, &[usize]); 7] = [
        ("3", &[3]),
        ("-1", &[14]),
        (":2", &[0, 1]),
        ("-3:-1", &[12, 13]),
        ("1::6", &[1, 7, 13]),
        ("2:3:9223372036854775807", &[2]),
        ("15:", &[]),
    ];
    for (slice, records) in cases {
        for ranks in ["", "3"] {
            desk.pinc(format!("{ranks} copy -f -x fixed -r {slice} a.nc b.nc").trim(), 0);
            let file = pinc_core::open(&world, desk.path("b.nc")).unwrap();
            let field = records.iter().flat_map(|r| (r * 130..(r + 1) * 130).map(|it| it % 1000));
            let read =
                |name| file.get_vec::<u64>(name, ..).unwrap().into_iter().map(|it| it as usize);
            assert!(read("field").eq(field) && read("step").eq(records.iter().copied()));
            assert_eq!(file.variable_count(), 2);
        }
    }
    desk.pinc("copy -v fixed a.nc c.nc", 0);
    let said = desk.pinc("diff a.nc c.nc", 1);
    assert_eq!(said, "variable field: only in a.nc\nvariable step: only in a.nc\n");
    assert_valid(&desk.path("c.nc"));
}

#[test]
fn a_record_variable_that_is_left_alone_loses_its_padding() {
    let desk = Desk::with_sample();
    desk.pinc("copy -v flag a.nc b.nc", 0);
    assert!(desk.read("b.nc").ends_with(&[0x81, 0, 1]));
    assert!(String::from_utf8(dump(&desk, "b.nc")).unwrap().contains("flag = -127, 0, 1 ;"));
    assert_eq!(desk.pinc("check b.nc", 0), "b.nc: a sound CDF-1 file\n");
    desk.pinc("diff -v flag a.nc b.nc", 0);
}

#[test]
fn header_room_is_reserved_even_in_place() {
    let desk = Desk::with_sample();
    let before = dump(&desk, "a.nc");
    let mut command = desk.command("copy --force --header-room 64K a.nc a.nc");
    succeed(command.env("PINC_HINTS", "atomic=false"));
    assert!(desk.pinc("info -l a.nc", 0).contains("header: 244 bytes, and 69388 spare"));
    assert_eq!((dump(&desk, "a.nc"), desk.names()), (before, vec!["a.nc".into()]));
}

#[test]
fn a_refusal_names_its_cause_and_leaves_all_as_it_was() {
    let desk = Desk::with_sample();
    desk.generate("new.nc", 5, "variables: uint u; int i; i:valid = 1UB;");
    desk.write("cut.nc", &desk.read("a.nc")[..290]);
    desk.write("old.nc", "precious");
    std::os::unix::fs::symlink("nowhere", desk.path("link.nc")).unwrap();
    let names = desk.names();
    for (line, cause) in [
        ("a.nc old.nc", "old.nc exists; --force replaces it"),
        ("a.nc link.nc", "link.nc exists"),
        ("-f a.nc .", "is a folder"),
        ("a.nc absent/b.nc", "absent/b.nc: No such file"),
        ("-f --format cdf2 new.nc old.nc", "the variable `u`: CDF-2 has no uint"),
        ("-f --format cdf1 -v i new.nc old.nc", "`i`: the attribute `valid`: CDF-1 has no ubyte"),
        ("-f cut.nc old.nc", "cut.nc is cut short"),
        ("-f -v tmep a.nc old.nc", "no variable `tmep`"),
        ("-f -r 3 a.nc old.nc", "reaches outside a.nc, which has 3 records"),
        ("-f -r 2:1 a.nc old.nc", "after its end"),
        ("-f -r 0 new.nc old.nc", "needs an unlimited dimension"),
    ] {
        desk.refuses(&format!("copy {line}"), cause);
        desk.refuses(&format!("3 copy {line}"), cause);
        assert_eq!((desk.names(), desk.read("old.nc")), (names.clone(), b"precious".into()));
    }
    desk.refuses("copy -r 1:2:0 a.nc b.nc", "the step must be at least 1");
    desk.refuses("copy -r last a.nc b.nc", "expected a slice");
    desk.refuses("copy --header-room lots a.nc b.nc", "a size is bytes");
}

#[test]
fn what_is_left_of_a_short_file_can_be_saved() {
    let desk = Desk::with_sample();
    desk.write("cut.nc", &desk.read("a.nc")[..290]);
    desk.pinc("copy -r :2 cut.nc b.nc", 0);
    assert_eq!(desk.pinc("diff a.nc b.nc", 1), "dimension time: 3 (unlimited) != 2 (unlimited)\n");
    desk.pinc("copy --fill-missing cut.nc c.nc", 0);
    let said = desk.pinc("diff -v temp a.nc c.nc", 1);
    assert!(said.ends_with("\n  temp[2, 1]: 8.0 != -1.0\n  temp[2, 2]: 10.0 != -1.0\n"), "{said}");
}

#[test]
fn a_write_that_fails_leaves_nothing() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 1000, &[]);
    let pinc = built("pinc").display().to_string();
    for launcher in [String::new(), format!("'{pinc}' run --backend tcp -n 3")] {
        let line = format!("trap '' XFSZ; ulimit -f 100; exec {launcher} '{pinc}' copy a.nc b.nc");
        let done = Command::new("sh").args(["-c", &line]).current_dir(&desk.0).output();
        let done = Process::from(done.unwrap());
        assert!(done.status.code() == Some(2) && done.errors.contains("too large"), "{done:?}");
        assert_eq!(desk.names(), ["a.nc"]);
    }
}

#[test]
fn an_interrupted_copy_leaves_nothing() {
    let desk = Desk::with_sample();
    // Its missing records keep the copy busy for as long as it takes.
    desk.patch("a.nc", "a.nc", b"CDF\x01", b"CDF\x01\x01");
    for line in ["copy --fill-missing a.nc b.nc", "2 copy --fill-missing a.nc b.nc"] {
        let mut command = desk.command(line);
        command.env("PINC_HINTS", "round_size=8;stripe_size=8").stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        while desk.names().len() == 1 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
        // SAFETY: it takes only numbers, and the child has not been waited for.
        unsafe { libc::kill(child.id() as i32, libc::SIGTERM) };
        let status = child.wait().unwrap();
        assert!(status.signal() == Some(15) || status.code() == Some(128 + 15), "{status}");
        assert_eq!(desk.names(), ["a.nc"]);
    }
}
