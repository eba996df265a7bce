//! The commands on netCDF-4.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use pinc_tests::built;

use crate::Desk;

const SAMPLE: &str = r#"netcdf a {
    dimensions: time = unlimited; x = 3; more = unlimited;
    variables:
        float temp(time, x); temp:_ChunkSizes = 2, 2; temp:_DeflateLevel = 2;
        string name(x); string name:aliases = "a", "b\n";
        short wide(x, more);
        :history = "one\ntwo";
    data: temp = 1, 2, 3, 4, _, NaN, 7, 8, 10; name = "p", "", "r"; wide = {1, 2}, {3, 4}, {5, 6};
    group: sea {
        dimensions: x = 2;
        variables: uint64 h(/x, x); :title = "wet";
        data: h = 1, 2, 3, 4, 5, 6;
        group: ice { }
    }
}"#;

impl Desk {
    /// The status and all output of a line of the shell, in which `pinc` is the built one.
    fn shell(&self, line: &str) -> (i32, String) {
        let script = format!("pinc() {{ \"$0\" \"$@\"; }}; {{ {line}; }} 2>&1");
        let mut command = std::process::Command::new("sh");
        let output =
            command.args(["-c", &script]).arg(built("pinc")).current_dir(self.path("")).output();
        let output = output.unwrap();
        (output.status.code().unwrap(), String::from_utf8_lossy(&output.stdout).into())
    }

    #[track_caller]
    fn expect(&self, line: &str, status: i32, words: &[&str]) {
        let found = self.shell(line);
        assert!(
            found.0 == status && words.iter().all(|it| found.1.contains(it)),
            "{line}: {found:?}"
        );
    }

    fn with_netcdf4() -> Self {
        let desk = Self::new();
        desk.write("a.cdl", SAMPLE);
        desk.expect("ncgen -k nc4 -o a.nc a.cdl && mkdir new", 0, &[]);
        desk
    }
}

#[test]
fn info_and_copy_keep_groups_strings_and_unlimited_dimensions() {
    let desk = Desk::with_netcdf4();
    assert_eq!(desk.shell("pinc info a.nc"), desk.shell("ncdump -h a.nc"));
    desk.expect("pinc info -l -s a.nc", 0, &["chunks of [2, 2], deflate 2", "max 10.0"]);
    desk.expect("pinc copy a.nc new/a.nc && pinc diff a.nc new/a.nc", 0, &[]);
    assert_eq!(desk.shell("ncdump new/a.nc"), desk.shell("ncdump a.nc"));
    desk.expect("pinc copy --format cdf5 a.nc b.nc", 2, &["`sea`", "no groups"]);
    desk.expect("sed 's/\"r\"/\"s\"/; s/7, 8/7, 9/' a.cdl | ncgen -k nc4 -o b.nc", 0, &[]);
    desk.expect("pinc diff a.nc b.nc", 1, &["name[2]", "\"s\"", "[2, 1]"]);
}

#[test]
fn copy_compresses_alike_on_any_number_of_ranks() {
    let desk = Desk::with_sample();
    let options = "copy --deflate 3 --chunks time=2 --quantize bitround=2 --checksum a.nc";
    desk.expect(&format!("pinc {options} b.nc && pinc run -n 3 -- \"$0\" {options} c.nc"), 0, &[]);
    assert!(desk.read("b.nc") == desk.read("c.nc"));
    let chosen = ["temp:_DeflateLevel = 3", "temp:_ChunkSizes = 2, 3", "SignificantBits = 2"];
    desk.expect("ncdump -s b.nc", 0, &chosen);
    desk.expect("pinc copy --format cdf1 b.nc d.nc && pinc diff --values-only a.nc d.nc", 0, &[]);
}

#[test]
fn check_inflates_every_chunk() {
    let desk = Desk::with_sample();
    desk.expect("pinc copy --checksum a.nc b.nc && pinc check b.nc", 0, &["a sound netCDF-4 file"]);
    let mut bytes = desk.read("b.nc");
    let at = bytes.windows(4).position(|it| it == 10_f32.to_le_bytes()).unwrap();
    bytes[at] ^= 1;
    desk.write("b.nc", &bytes);
    desk.expect("pinc check b.nc", 1, &["`temp`", "the chunk at byte", "Fletcher-32"]);
    desk.write("b.nc", &bytes[..at]);
    desk.expect("pinc check b.nc", 1, &["cut short"]);
}

#[test]
#[ignore = "needs PINC_CORPUS"]
fn corpus_netcdf4_files_are_shown_as_by_ncdump_and_copied_whole() {
    let classic = std::env::var("PINC_CORPUS").expect("PINC_CORPUS names the real files");
    let paths = fs::read_dir(format!("{classic}-netcdf4")).unwrap().map(|it| it.unwrap().path());
    let mut count = 0;
    for path in paths.filter(|it| it.extension().is_some_and(|it| it == "nc")) {
        let desk = Desk::new();
        symlink(Path::new(&path).canonicalize().unwrap(), desk.path("a.nc")).unwrap();
        desk.expect("pinc check a.nc", 0, &["sound"]);
        let theirs = desk.shell("ncdump -h a.nc");
        // pinc does not spell user-defined types out.
        if theirs.1.contains("types:\n") {
            continue;
        }
        assert_eq!(desk.shell("pinc info a.nc"), theirs, "{path:?}");
        desk.expect(
            "mkdir new && pinc copy --deflate 1 a.nc new/a.nc && pinc diff a.nc new/a.nc",
            0,
            &[],
        );
        assert!(desk.shell("ncdump new/a.nc") == desk.shell("ncdump a.nc"), "{path:?}");
        count += 1;
    }
    assert!(count > 20);
}
