//! C, C++ and Fortran programs, built outside the checkout against an installed pinc.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use crate::{Scratch, built, scratch};

/// A file or folder of the checkout.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(path)
}

/// Runs a command that must succeed, and gives its output.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [out, errors] =
        [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
    assert!(output.status.success(), "{command:?}: {}\n{out}\n{errors}", output.status);
    out
}

/// The arguments in a line that has no quotes.
pub fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(Into::into).collect()
}

/// gcc with only its own headers, as on a system that lacks libnetcdf's.
pub fn bare_gcc() -> Command {
    let own = succeed(Command::new("gcc").arg("-print-file-name=include"));
    let mut gcc = Command::new("gcc");
    gcc.args(["-ffreestanding", "-nostdinc", "-isystem", own.trim()]);
    gcc.env_remove("C_INCLUDE_PATH").env_remove("CPLUS_INCLUDE_PATH");
    gcc
}

/// A path within pinc as it is installed for this test program.
pub fn installed(path: &str) -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let (library, program) = (built("libpinc.so"), env::current_exe().unwrap());
        let test = program.file_name().unwrap().to_str().unwrap().split('-').next().unwrap();
        let prefix = library.with_file_name("installed").join(test);
        let _ = fs::remove_dir_all(&prefix);
        succeed(
            Command::new(repository("pinc-ffi/package/install"))
                .arg(library.parent().unwrap())
                .arg(&prefix),
        );
        prefix
    });
    PREFIX.join(path)
}

/// A program in a folder of its own.
#[derive(Debug)]
pub struct Program(Scratch);

impl Program {
    /// Compiles with warnings as errors.
    pub fn compile(
        compiler: &mut Command,
        sources: &[PathBuf],
        flags: &[impl AsRef<OsStr>],
    ) -> Self {
        let program = Self(scratch());
        compiler.args(words("-g -Wall -Wextra -Werror -o")).arg(program.path());
        succeed(compiler.args(sources).args(flags).current_dir(program.folder()));
        program
    }

    /// What pkg-config says of the installed pinc.
    pub fn flags(question: &str) -> Vec<String> {
        let mut command = Command::new("pkg-config");
        words(&succeed(
            command
                .env("PKG_CONFIG_PATH", installed("lib/pkgconfig"))
                .args(words(question))
                .arg("pinc"),
        ))
    }

    /// Compiles one C99 or C++17 source of the checkout against pinc.
    pub fn build(source: &str, flags: &str) -> Self {
        let (compiler, standard) =
            if source.ends_with(".c") { ("gcc", "-std=c99") } else { ("g++", "-std=c++17") };
        let flags = [words(flags), Self::flags("--cflags --libs")].concat();
        Self::compile(Command::new(compiler).arg(standard), &[repository(source)], &flags)
    }

    /// The executable.
    pub fn path(&self) -> PathBuf {
        self.0.with_file_name("program")
    }

    /// The folder that it runs in.
    pub fn folder(&self) -> &Path {
        self.0.parent().unwrap()
    }

    /// A command that runs it on this many ranks, each behind the words of `wrapper`.
    pub fn on(&self, ranks: usize, wrapper: &str) -> Command {
        let mut command = Command::new(installed("bin/pinc"));
        command.args(["run", "-n", &ranks.to_string(), "--"]).args(words(wrapper)).arg(self.path());
        command.current_dir(self.folder()).env("PINC_TIMEOUT", "60");
        command
    }
}
