//! Any bytes as a netCDF-4 file: all that it offers is read, and then it is written to.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use pinc_core::{Global, Options, Result, Selection, World};
use rust_hdf5::format::checksum::checksum_metadata;

static WORLD: LazyLock<World> = LazyLock::new(|| World::single().unwrap());
static PATH: LazyLock<PathBuf> =
    LazyLock::new(|| env::temp_dir().join(format!("pinc-fuzz-{}.nc", process::id())));

/// Mends the checksum of each object header, so that changes get past it.
fn reseal(bytes: &mut [u8]) -> Option<()> {
    let starts = Vec::from_iter((0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"OHDR")));
    for start in starts {
        let flags = usize::from(*bytes.get(start + 5)?);
        let (at, width) = (start + 6 + (flags & 32) / 2 + (flags & 16) / 4, 1 << (flags & 3));
        let len =
            bytes.get(at..at + width)?.iter().rev().fold(0, |len, &it| len << 8 | it as usize);
        let (header, rest) =
            bytes[start..].split_at_mut_checked(len.checked_add(at + width - start)?)?;
        rest.get_mut(..4)?.copy_from_slice(&checksum_metadata(header).to_le_bytes());
    }
    Some(())
}

fn exercise(options: &Options) -> Result<()> {
    let file = options.open(&WORLD, &*PATH)?;
    let attributes = file.variables().flat_map(|var| var.attributes());
    for attribute in attributes.chain(file.attributes(Global)?) {
        let _ = (attribute.strings(), attribute.values::<f64>());
    }
    for var in file.variables() {
        let _ = (var.len(), var.encoding(), var.fill_value::<f64>());
        let first = Selection::from_iter(var.shape().iter().take(3).map(|&len| 0..len.min(20)));
        let last = Selection::from_iter(var.shape().iter().map(|len| len.saturating_sub(1)));
        for selection in [first, last] {
            let _ = file.get_vec::<f32>(var.id(), &selection);
            let _ = file.get_strings(var.id(), &selection);
        }
    }

    let mut schema = options.append(&WORLD, &*PATH)?.redefine()?;
    schema.add_variable::<i16>("fuzz", &[])?;
    let mut file = schema.finish()?;
    file.put("fuzz", .., &7)?;
    file.close()?;
    let found = pinc_core::open(&WORLD, &*PATH).and_then(|file| file.get_vec::<i16>("fuzz", ..));
    assert_eq!(found, Ok(vec![7]), "a file that pinc has changed must read");
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut bytes = bytes.to_vec();
    reseal(&mut bytes);
    fs::write(&*PATH, bytes).unwrap();
    let _ = exercise(&Options::new().hint("threads", 1));
    fs::remove_file(&*PATH).unwrap();
});
