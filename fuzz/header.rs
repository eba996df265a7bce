//! Any bytes as a file: all that its header offers is asked for and read, and then it is redefined.

#![no_main]

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs, process};

use pinc_core::{Attribute, Global, Options, Result, Selection, World};

static WORLD: LazyLock<World> = LazyLock::new(|| World::single().unwrap());
static PATH: LazyLock<PathBuf> =
    LazyLock::new(|| env::temp_dir().join(format!("pinc-fuzz-{}.nc", process::id())));

fn ask(attribute: &Attribute) {
    let _ = (attribute.text(), attribute.values::<f64>(), attribute.value::<i8>());
}

fn exercise(options: &Options) -> Result<()> {
    let file = options.open(&WORLD, &*PATH)?;
    file.attributes(Global)?.iter().for_each(ask);
    for var in file.variables() {
        var.attributes().iter().for_each(ask);
        let _ = (var.len(), var.fill_value::<f64>(), file.variable(var.name()));
        let _ = file.get_vec::<f32>(var.id(), ..);
        let last = Vec::from_iter(var.shape().iter().map(|len| len.saturating_sub(1)));
        let _ = file.get_vec::<u8>(var.id(), Selection::from(&last[..]));
    }

    let mut schema = options.append(&WORLD, &*PATH)?.redefine()?;
    schema.put_attribute(Global, "fuzz", "more than there is room for")?;
    schema.add_variable::<i16>("fuzz", &[])?;
    let mut file = schema.finish()?;
    file.put("fuzz", .., &7)?;
    file.close()?;
    let found = pinc_core::open(&WORLD, &*PATH).and_then(|file| file.get_vec::<i16>("fuzz", ..));
    assert_eq!(found, Ok(vec![7]), "a file that pinc has changed must read");
    Ok(())
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    fs::write(&*PATH, bytes).unwrap();
    let _ = pinc_core::internal::tools::examine(&PATH);
    let way = if bytes.len().is_multiple_of(2) { "copy" } else { "in_place" };
    let _ = exercise(&Options::new().hint("move_data", way).hint("threads", 1));
    fs::remove_file(&*PATH).unwrap();
});
