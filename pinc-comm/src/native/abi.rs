//! Checks pinc's declarations against a library's real header, by having g++ assert them.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// A path in the environments from conda-forge.
pub(crate) fn peer(path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("PINC_PEERS").expect("PINC_PEERS")).join(path)
}

/// For each field of a struct, asserts its offset and size. The C struct may go on after them.
macro_rules! fields {
    ($rust:ty => $c:literal: $($field:ident $(= $c_field:literal)?),*) => {{
        fn size<T, F>(_: fn(&T) -> &F) -> usize {
            size_of::<F>()
        }
        [$(format!(
            "offsetof({0}, {1}) == {2} && sizeof((({0} *)0)->{1}) == {3}",
            $c,
            [$($c_field,)? stringify!($field)][0],
            std::mem::offset_of!($rust, $field),
            size(|it: &$rust| &it.$field),
        )),*].to_vec()
    }};
}

/// Asserts that each constant has the value of the header's of that name.
macro_rules! constants {
    ($($name:ident),*) => { [$(format!("{} == {}", stringify!($name), $name)),*].to_vec() };
}
pub(crate) use {constants, fields};

pub(crate) fn check(
    preamble: &str,
    folders: &[PathBuf],
    signatures: &[(&str, &[usize])],
    facts: &[Vec<String>],
) {
    let mut source = format!(
        "#include <array>\n#include <cstddef>\n{preamble}\n\
         template <class T> constexpr size_t size = sizeof(T);\n\
         template <> constexpr size_t size<void> = 0;\n\
         template <class R, class... A> constexpr auto sizes(R (*)(A...)) {{\n\
             return std::array{{size<R>, size<A>...}};\n\
         }}\n"
    );
    for (name, sizes) in signatures {
        let sizes: String = sizes.iter().map(|size| format!("{size}ul, ")).collect();
        writeln!(source, "static_assert(sizes({name}) == std::array{{{sizes}}});").unwrap();
    }
    facts.concat().iter().for_each(|fact| writeln!(source, "static_assert({fact});").unwrap());

    let mut command = Command::new("g++");
    command.args(["-std=c++20", "-fsyntax-only", "-xc++", "-"]);
    command.args(folders.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
    let mut compiler = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let output = compiler.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
