//! Files as other writers really leave them: some must read right, and some get a message.

use std::fs;
use std::path::Path;

use pinc_core::ErrorKind::{Damaged, NotNetcdf, Truncated};
use pinc_core::{File, Global, Options, Result, World};
use pinc_tests::{Scratch, assert_fails, ranks};

use crate::forge::{BYTE, CHAR, DOUBLE, Forge, INT, SHORT, Var, var};

const DIMS: [(&str, u64); 2] = [("time", 0), ("x", 3)];

fn plain(version: u8, records: u64, vars: &[Var<'_>]) -> Forge {
    Forge::new(version, records).dims(&DIMS).attributes(&[]).vars(vars)
}

fn open(path: &Path) -> Result<File> {
    pinc_core::open(&World::single()?, path)
}

/// On two ranks, and again after the data has had to move.
#[track_caller]
fn assert_reads(path: Scratch, expected: &[(&str, &[i32])]) {
    ranks(2, |world| {
        for _ in 0..2 {
            let file = pinc_core::append(world, &path)?;
            for (name, values) in expected {
                assert_eq!(file.get_vec::<i32>(*name, ..)?, *values, "{name}");
            }
            let mut schema = file.redefine()?;
            schema.put_attribute(Global, "long", "-".repeat(500))?;
            schema.finish()?.close()?;
        }
        Ok(())
    });
}

#[test]
fn junk_in_padding_gaps_and_after_the_end_and_wrong_size_fields() {
    for version in [1, 2, 5] {
        let fixed = Var { size: u32::MAX.into(), ..var("f", BYTE, &[1], 300) };
        let vars =
            [fixed, var("a", BYTE, &[0, 1], 400), Var { size: 99, ..var("b", BYTE, &[0], 404) }];
        let file = plain(version, 2, &vars).at(300, &[1, 2, 3]).at(400, &[4, 5, 6]).at(404, &[7]);
        let file = file.at(408, &[8, 9, 10]).at(412, &[11]).at(500, b"more");
        assert_reads(
            file.save(),
            &[("f", &[1, 2, 3]), ("a", &[4, 5, 6, 8, 9, 10]), ("b", &[7, 11])],
        );
    }
}

#[test]
fn a_size_field_that_is_clamped_for_a_variable_over_4_gib() {
    let vars = [Var { size: u32::MAX.into(), ..var("v", DOUBLE, &[0], 100) }];
    let path = Forge::new(2, 0).dims(&[("n", 1 << 30)]).attributes(&[]).vars(&vars).save();
    let file = fs::File::options().write(true).open(&path).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&file, &2.5_f64.to_be_bytes(), 92 + (8 << 30))
        .unwrap();
    assert_eq!(open(&path).unwrap().get_vec::<f64>("v", (1 << 30) - 1).unwrap(), [2.5]);
}

#[test]
fn no_last_padding_and_a_variable_that_was_never_written() {
    let first = var("f", BYTE, &[1], 200);
    assert_reads(plain(1, 0, &[first]).at(200, &[1, 2, 3]).save(), &[("f", &[1, 2, 3])]);

    let path = plain(1, 0, &[first, var("never", INT, &[1], 204)]).at(200, &[1, 2, 3, 0]).save();
    let file = open(&path).unwrap();
    assert_eq!(file.get_vec::<i8>("f", ..).unwrap(), [1, 2, 3]);
    assert_eq!(file.get_vec::<i32>("never", ..).unwrap(), [-2_147_483_647; 3]);

    let path = plain(1, 0, &[first, var("cut", INT, &[1], 204)]).at(200, &[1; 8]).save();
    let cut = open(&path).unwrap().get_vec::<i32>("cut", ..);
    assert_fails(cut, Truncated, &["8 bytes short", "missing=fill"]);
}

#[test]
fn a_streaming_count_and_the_unpadded_records_of_a_lone_variable() {
    for version in [1, 5] {
        let file = plain(version, u64::MAX, &[var("v", SHORT, &[0], 200)]);
        assert_reads(file.at(200, &[0, 1, 0, 2, 0, 3]).save(), &[("v", &[1, 2, 3])]);
    }
}

#[test]
fn offsets_that_are_no_multiple_of_four() {
    let file = plain(1, 0, &[var("a", BYTE, &[1], 201), var("b", SHORT, &[], 204)]);
    assert_reads(file.at(201, &[1, 2, 3, 0, 4]).save(), &[("a", &[1, 2, 3]), ("b", &[4])]);
}

#[test]
fn names_with_nuls_or_decomposed_accents() {
    let file = plain(1, 0, &[var("old\0\0", BYTE, &[], 200), var("e\u{301}", BYTE, &[], 204)]);
    let path = file.at(200, &[1]).at(204, &[2]).save();
    assert_reads(path, &[("old", &[1]), ("\u{e9}", &[2]), ("e\u{301}", &[2])]);

    let path = plain(1, 0, &[]).save();
    ranks(1, |world| {
        let mut schema = pinc_core::append(world, &path)?.redefine()?;
        schema.add_variable::<i8>("a\u{301}", &[])?;
        schema.rename_dimension("x", "o\u{308}")?;
        schema.finish()?.close()
    });
    let theirs = netcdf::open(&path).unwrap();
    assert_eq!(theirs.variables().next().unwrap().name(), "\u{e1}");
    assert_eq!(theirs.dimensions().nth(1).unwrap().name(), "\u{f6}");
}

#[test]
fn text_in_latin_1_with_a_nul_or_empty_is_kept() {
    let texts = [(&b"latin"[..], &b"caf\xe9"[..]), (b"nul", b"K\0"), (b"empty", b"")];
    let attributes = texts.map(|(name, text)| (name, CHAR, text.len() as u64, text));
    let path = Forge::new(1, 0).dims(&[]).attributes(&attributes).vars(&[]).save();
    ranks(1, |world| pinc_core::append(world, &path)?.put_attribute(Global, "more", 1));
    let file = open(&path).unwrap();
    for ((attribute, (_, text)), lossy) in
        file.attributes(Global).unwrap().iter().zip(texts).zip(["caf\u{fffd}", "K", ""])
    {
        let bytes = attribute.values::<pinc_core::Char>().unwrap();
        assert!(bytes.iter().map(|it| it.0).eq(text.iter().copied()));
        assert_eq!(attribute.text().unwrap(), lossy);
    }
}

#[test]
fn a_fill_value_of_another_type_is_used_if_it_is_exact() {
    for (given, used) in [(-9.0_f64, -9), (-9.5, -32767)] {
        let attributes = [(&b"_FillValue"[..], DOUBLE, 1, &given.to_be_bytes()[..])];
        let path =
            plain(1, 0, &[Var { attributes: &attributes, ..var("v", SHORT, &[0, 1], 200) }]).save();
        ranks(1, |world| {
            let mut file = Options::new().fill(true).append(world, &path)?;
            assert_eq!(file.attribute("v", "_FillValue")?.value::<f64>()?, given);
            file.put("v", (0, 1), &5)?;
            assert_eq!(file.get_vec::<i16>("v", ..)?, [used, 5, used]);
            file.close()
        });
    }
}

#[test]
fn no_records_and_no_variables() {
    let path = plain(1, 0, &[var("v", INT, &[0, 1], 200)]).save();
    assert_eq!(open(&path).unwrap().variable("v").unwrap().shape(), [0, 3]);
    assert_reads(path, &[("v", &[])]);
    assert_eq!(open(&plain(5, 0, &[]).save()).unwrap().variable_count(), 0);
}

#[test]
fn what_cannot_be_read_is_named_on_all_ranks() {
    let among = plain(1, 2, &[var("a", INT, &[0], 200), var("f", INT, &[], 204)]).at(300, &[]);
    let both = plain(1, 0, &[var("a", INT, &[1], 200), var("b", INT, &[1], 208)]).at(300, &[]);
    for (file, kind, words) in [
        (Forge(b"\x89HDF\r\n\x1a\n".into()), Damaged, &["the superblock at byte 0"][..]),
        (Forge(b"\x0e\x03\x13\x01".into()), NotNetcdf, &["HDF4"]),
        (Forge(b"\x1f\x8b\x08".into()), NotNetcdf, &["gzip"]),
        (Forge(b"<html>404".into()), NotNetcdf, &["HTML"]),
        (Forge(Vec::new()), NotNetcdf, &["empty"]),
        (among, Damaged, &["`f` (bytes 204 to 208)", "`a` (bytes 200 to 204)"]),
        (both, Damaged, &["`a` (bytes 200 to 212) overlaps `b` (bytes 208 to 220)"]),
    ] {
        let path = file.save();
        ranks(2, |world| {
            assert_fails(pinc_core::open(world, &path), kind, words);
            Ok(())
        });
    }
}
