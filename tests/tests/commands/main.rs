//! The commands for files, run as a user does, beside the tools of libnetcdf and NCO.

mod cat;
mod check;
mod copy;
mod diff;
mod info;
mod netcdf4;
mod parts;
mod profile;

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use pinc_core::World;
use pinc_tests::{Process, built, repository, words};
use tempfile::TempDir;

/// Fixed and record variables, of which some need padding.
const SAMPLE: &str = r#"
    dimensions: time = unlimited; x = 3;
    variables:
        short x(x); x:units = "m";
        float temp(time, x); temp:_FillValue = -1.f;
        byte flag(time);
        :title = "test";
    data: x = 1, 2, 3; temp = 1, 2, 3, 4, _, NaN, 7, 8, 10; flag = -127, 0, 1;"#;

/// A folder that commands run in.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `a.nc`, the sample in CDF-1.
    fn with_sample() -> Self {
        let desk = Self::new();
        desk.generate("a.nc", 1, SAMPLE);
        desk
    }

    /// With a link to each real classic file in turn, as `a.nc`.
    fn each_of_the_corpus(test: impl Fn(&Self)) {
        Self::each_of("", test);
    }

    /// The same for the folder whose name has this `ending` after the corpus's.
    fn each_of(ending: &str, test: impl Fn(&Self)) {
        let mut folder = std::env::var_os("PINC_CORPUS").expect("PINC_CORPUS names the real files");
        folder.push(ending);
        let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let files = Vec::from_iter(paths.filter(|it| it.extension().is_some_and(|it| it == "nc")));
        assert!(!files.is_empty());
        for path in files {
            println!("{path:?}");
            let desk = Self::new();
            std::os::unix::fs::symlink(path.canonicalize().unwrap(), desk.path("a.nc")).unwrap();
            test(&desk);
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    /// Has ncgen write a file of this CDF version.
    fn generate(&self, name: &str, version: u8, cdl: &str) {
        let cdl_file = Desk::new();
        cdl_file.write("in.cdl", format!("netcdf it {{ {cdl} }}"));
        let kind = if version == 5 {
            "cdf5"
        } else if version == 2 {
            "nc6"
        } else {
            "nc3"
        };
        self.tool(&format!("ncgen -k {kind} -o {name} {}", cdl_file.path("in.cdl").display()));
    }

    /// Variables of about `scale` times 100 bytes. Those with these indices get other values.
    fn generate_large(&self, name: &str, scale: usize, changed: &[usize]) {
        let write = || {
            let mut schema = pinc_core::create(&World::single()?, self.path(name))?;
            let time = schema.add_unlimited_dimension("time")?;
            let (y, x) = (schema.add_dimension("y", 5)?, schema.add_dimension("x", scale)?);
            schema.add_variable::<f64>("fixed", &[y, x])?;
            schema.add_variable::<f32>("field", &[time, x])?;
            schema.add_variable::<i16>("step", &[time])?;
            let mut file = schema.finish()?;
            let values = |len| {
                let mut values = Vec::from_iter((0..len).map(|at| (at % 1000) as f64));
                changed.iter().filter(|&&at| at < len).for_each(|&at| values[at] += 0.5);
                values
            };
            file.put("fixed", .., &values(5 * scale))?;
            file.put("field", .., &values(15 * scale))?;
            file.put("step", .., &values(15))?;
            file.close()
        };
        write().unwrap();
    }

    /// Makes `to` of `from`, with bytes that are found once replaced. Gives their offset.
    fn patch(&self, from: &str, to: &str, old: &[u8], new: &[u8]) -> usize {
        let mut bytes = self.read(from);
        let found = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(old)));
        assert_eq!(found.len(), 1, "{old:?}");
        bytes[found[0]..][..new.len()].copy_from_slice(new);
        self.write(to, bytes);
        found[0]
    }

    /// The output of another project's program, which must succeed.
    fn tool(&self, line: &str) -> Vec<u8> {
        let (program, arguments) = line.split_once(' ').unwrap();
        let output = Command::new(program).args(words(arguments)).current_dir(&self.0).output();
        let output = output.expect("a program of netcdf-bin, pnetcdf-bin or nco");
        assert!(output.status.success(), "{line}: {output:?}");
        output.stdout
    }

    /// A line that starts with a number runs on that many ranks, in tiny steps.
    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(built("pinc"));
        command.current_dir(&self.0).env("PINC_TIMEOUT", "60").env("PINC_BACKEND", "auto");
        match line.split_once(' ').filter(|(first, _)| first.parse::<u8>().is_ok()) {
            Some((ranks, rest)) => {
                command.args(["run", "--backend", "tcp", "-n", ranks, "--"]).arg(built("pinc"));
                command.env("PINC_HINTS", "round_size=256;stripe_size=8").args(words(rest))
            }
            None => command.args(words(line)),
        };
        command
    }

    /// What pinc prints, when it must end with this status.
    #[track_caller]
    fn pinc(&self, line: &str, status: i32) -> String {
        let done = Process::from(self.command(line).output().unwrap());
        assert_eq!(done.status.code(), Some(status), "{line}: {done:?}");
        assert!(status != 0 || done.errors.is_empty(), "{line}: {done:?}");
        done.output
    }

    /// pinc must fail, and say this once.
    #[track_caller]
    fn refuses(&self, line: &str, cause: &str) {
        let done = Process::from(self.command(line).output().unwrap());
        let said = done.errors.matches(cause).count();
        assert!(done.status.code() == Some(2) && said == 1, "{line}: {done:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let desk = Desk::with_sample();
    desk.generate("b.nc", 1, "");
    for (line, status) in
        [("info a.nc", 0), ("check a.nc", 0), ("diff a.nc b.nc", 1), ("completions zsh", 0)]
    {
        let (_, closed) = std::io::pipe().unwrap();
        let done = Process::from(desk.command(line).stdout(closed).output().unwrap());
        assert_eq!((done.status.code(), &*done.errors), (Some(status), ""), "{line}");

        let full = fs::File::options().write(true).open("/dev/full").unwrap();
        let done = Process::from(desk.command(line).stdout(full).output().unwrap());
        assert!(done.status.code() == Some(2) && done.errors.contains("No space"), "{done:?}");
    }
}

#[test]
fn control_characters_from_files_are_escaped() {
    let desk = Desk::with_sample();
    desk.patch("a.nc", "b.nc", b"temp", b"\x1b[J\x7f");
    desk.patch("b.nc", "b.nc", b"test", "\x1b\u{202e}".as_bytes());
    desk.patch("b.nc", "b.nc", b"flag", "\u{9b}2J".as_bytes());
    desk.patch("b.nc", "b.nc", b"units", b"\x9b\x1b\r\x07c");
    for line in ["info -ls b.nc", "check b.nc", "diff a.nc b.nc"] {
        for json in ["", " --json"] {
            let text = desk.command(&format!("{line}{json}")).output().unwrap().stdout;
            let text = String::from_utf8(text).unwrap();
            let is_raw = |c: char| c.is_control() && !"\t\n".contains(c) || c == '\u{202e}';
            assert!(text.contains("1b") && !text.contains(is_raw), "{line}{json}: {text:?}");
        }
    }
}

#[test]
fn what_is_no_netcdf_file_is_named() {
    let desk = Desk::with_sample();
    desk.write("page.nc", "<html>404");
    for command in ["info", "check", "diff a.nc", "3 diff a.nc", "3 info --stats"] {
        if command == "check" {
            assert!(desk.pinc("check page.nc", 1).contains("HTML"));
        } else {
            desk.refuses(&format!("{command} page.nc"), "HTML");
        }
        desk.refuses(&format!("{command} absent.nc"), "absent.nc: No such file");
        desk.refuses(&format!("{command} ."), "Is a directory");
    }
}

#[test]
fn completions_complete() {
    let desk = Desk::new();
    desk.write("pinc.bash", desk.pinc("completions bash", 0));
    let ask = "COMP_WORDS=(pinc copy --format c) COMP_CWORD=3; _pinc pinc c --format";
    desk.write("try", format!(". ./pinc.bash; {ask}; echo ${{COMPREPLY[@]}}"));
    assert_eq!(desk.tool("bash try"), b"cdf1 cdf2 cdf5\n");
}

#[test]
fn a_terminal_gets_a_progress_bar() {
    let desk = Desk::new();
    desk.generate_large("a.nc", 1000, &[]);
    for (line, doing) in [
        ("copy a.nc b.nc", "copying"),
        ("diff a.nc b.nc", "comparing"),
        ("info -s a.nc", "reading"),
    ] {
        let mut script = Command::new("script");
        script.args(["-qec", &format!("'{}' {line}", built("pinc").display()), "/dev/null"]);
        script.env("TERM", "xterm").env("PINC_HINTS", "round_size=256;stripe_size=8");
        let done =
            Process::from(script.current_dir(&desk.0).stdin(Stdio::null()).output().unwrap());
        assert!(done.status.success(), "{done:?}");
        assert!(done.output.contains(doing) && done.output.contains("of 97.69 KiB"), "{done:?}");
    }
}

#[test]
fn the_manual_shows_what_is_printed() {
    let desk = Desk::with_sample();
    desk.generate("b.nc", 2, &SAMPLE.replace("\"m\"", "\"km\"").replace("7, 8", "7.5, 8"));
    desk.write("cut.nc", &desk.read("a.nc")[..290]);
    let manual = fs::read_to_string(repository("docs/commands.md")).unwrap();
    let blocks = manual.split("```").filter(|block| block.starts_with("console"));
    let examples = Vec::from_iter(blocks.flat_map(|block| block.split("$ pinc ").skip(1)));
    assert!(examples.len() >= 4);
    for (line, shown) in examples.into_iter().map(|it| it.split_once('\n').unwrap()) {
        let done = Process::from(desk.command(line).output().unwrap());
        assert_eq!(done.output + &done.errors, shown);
    }
}
