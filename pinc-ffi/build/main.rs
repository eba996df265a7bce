//! Makes libpinc's exported names, and no logic.
//!
//! The C headers are the one description of the interface. Each prototype in them becomes an
//! export that forwards to the plain function of the same name, so the compiler checks that the
//! two agree. The hundreds of typed names come from a table, which also gives `pinc/data.h`.

mod c;
mod table;

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

use crate::c::Function;

const HEADERS: [&str; 5] =
    ["pnetcdf_commux.h", "pinc/objects.h", "pinc/transport.h", "pnetcdf_comm.h", "pinc/netcdf4.h"];

fn main() {
    println!("cargo::rerun-if-changed=include/");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libpinc.so.0");
    // Threads and exit handlers point into the library, so it must outlive a `dlclose`.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");

    let read = |name: &str| fs::read_to_string(format!("include/{name}")).expect(name);
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let write = |name: &str, text: String| fs::write(out.join(name), text).expect(name);

    let typed = table::functions();
    let declared = HEADERS.iter().flat_map(|name| c::functions(&read(name))).collect::<Vec<_>>();
    write("exports.rs", declared.iter().chain(&typed).map(Function::export).collect());
    write("constants.rs", c::constants(&(read("pinc/constants.h") + &HEADERS.map(read).concat())));

    let mut header = String::from(table::PREFACE);
    typed.iter().for_each(|function| _ = writeln!(header, "{}", function.prototype()));
    write("data.h", header);
}
