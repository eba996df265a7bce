use super::*;
use crate::{ErrorKind, Result};

fn decoded(bytes: &[u8], file_len: u64) -> Result<Header> {
    decode(&mut bytes.to_vec(), file_len, &mut |bytes, len| {
        bytes.resize(len.min(1 << 20), 0);
        if bytes.len() < len { Err(std::io::Error::other("too long").into()) } else { Ok(()) }
    })
}

/// Fixed variables of these many bytes, each over two dimensions.
fn of_sizes(format: Format, sizes: &[u64]) -> Result<Header> {
    let mut header = Header { format, ..Header::default() };
    let four = header.add_dim("four", Some(4))?;
    for (index, size) in sizes.iter().enumerate() {
        let dim = header.add_dim(&format!("d{index}"), Some(size / 4))?;
        header.add_var(&format!("v{index}"), DataType::I8, [dim, four].into())?;
    }
    header.lay_out(&Header::default(), &Spacing::default())?;
    Ok(header)
}

fn sample(format: Format) -> Header {
    let mut header = Header { format, ..Header::default() };
    let time = header.add_dim("time", None).unwrap();
    let x = header.add_dim("x", Some(3)).unwrap();
    header.add_var("fixed", DataType::I16, vec![x].into()).unwrap();
    header.add_var("a", DataType::F64, [time, x].into()).unwrap();
    header.add_var("b", DataType::Char, vec![time].into()).unwrap();
    header.put_attribute(Some(1), "units", "K".into()).unwrap();
    header.put_attribute(None, "range", [1_i16, 2, 3].into()).unwrap();
    header.lay_out(&Header::default(), &Spacing::default()).unwrap();
    header
}

#[test]
fn headers_round_trip() {
    for format in Format::CLASSIC {
        let header = sample(format);
        let bytes = header.encode(7);
        let back = decoded(&bytes, 1 << 20).unwrap();
        assert_eq!((back.records, &back.sections, back.encode(7)), (7, &header.sections, bytes));
        assert_eq!((back.sections.fixed, back.sections.record_size), (4096..4104, 28));
    }
}

#[test]
fn no_damage_to_a_header_panics() {
    for format in Format::CLASSIC {
        let bytes = sample(format).encode(2);
        for at in 0..bytes.len() {
            assert!(decoded(&bytes[..at], at as u64).is_err(), "cut at {at}");
            for value in [0, 1, 0x7f, 0x80, 0xff] {
                let mut damaged = bytes.clone();
                damaged[at] = value;
                if let Ok(header) = decoded(&damaged, 5000) {
                    assert!(header.sections.file_len(header.records) <= LARGEST_OFFSET);
                }
            }
        }
    }
}

#[test]
fn other_files_are_told_apart() {
    for (start, words) in [
        (&b""[..], "the file is empty"),
        (b"CDF\x07", "unknown CDF version 7"),
        (b"\x89HDF\r\n\x1a\n", "netCDF-4"),
        (b"\x0e\x03\x13\x01", "HDF4"),
        (b"\x1f\x8b\x08", "gzip"),
        (b"\n<!DOCTYPE html>", "HTML"),
        (b"hello", "not a NetCDF file"),
    ] {
        let error = decoded(start, start.len() as u64).unwrap_err();
        assert!(
            error.kind() == ErrorKind::NotNetcdf && error.to_string().contains(words),
            "{error}"
        );
    }
}

#[test]
fn misplaced_variables_are_named() {
    let message = |var: usize, begin| {
        let mut header = sample(Format::Cdf2);
        header.vars[var].begin = begin;
        decoded(&header.encode(1), 1 << 20).map(drop).map_err(|error| error.to_string())
    };
    let overlap = "`fixed` (bytes 4100 to 4106) overlaps `a` (bytes 4104 to 4128)";
    assert_eq!(message(0, 4100), Err(overlap.into()));
    assert!(message(0, 5000).unwrap_err().contains("`fixed` (bytes 5000 to 5006) lies among"));
    assert!(message(0, 8).unwrap_err().contains("header"));
    assert_eq!(message(0, 4098), Ok(()), "an unaligned offset is no overlap");
}

#[test]
fn a_streaming_count_comes_from_the_length() {
    for format in Format::CLASSIC {
        let bytes = sample(format).encode(u64::MAX);
        let records = |len: u64| decoded(&bytes, 4104 + len).unwrap().records;
        assert_eq!([0, 24, 25, 28, 56].map(records), [0, 0, 1, 1, 2]);
    }
}

#[test]
fn each_format_has_its_limits() {
    const GIB: u64 = 1 << 30;
    let message = |format, sizes: &[u64]| of_sizes(format, sizes).unwrap_err().to_string();
    assert_eq!(
        message(Format::Cdf2, &[4 * GIB, 4]),
        "`v0` has 4294967296 bytes, but CDF-2 allows 4294967292 for any variable but the last; \
         CDF-5 holds it"
    );
    assert!(message(Format::Cdf1, &[2 * GIB, 4]).ends_with("CDF-2 holds it"));
    assert!(message(Format::Cdf1, &[GIB, GIB, 4]).starts_with("`v2` would begin at byte"));
    assert!(message(Format::Cdf2, &[8 * GIB]).contains("above the 2147483647 of CDF-2"));
    assert!(message(Format::Cdf5, &[1 << 62, 1 << 62, 1 << 62, 1 << 62]).contains("2^63"));
    of_sizes(Format::Cdf2, &[4 * GIB - 4, 4]).unwrap();
    of_sizes(Format::Cdf5, &[4 * GIB, 4]).unwrap();

    // The last variable may be larger than its size field can say.
    let header = decoded(&of_sizes(Format::Cdf1, &[4, 6 * GIB]).unwrap().encode(0), 4096).unwrap();
    assert_eq!(header.vars[1].size(), 6 * GIB);
}

#[test]
fn a_header_ends_at_its_limit() {
    let mut header = sample(Format::Cdf5);
    header.sections.header_len = limits::LONGEST_HEADER;
    header.check_size().unwrap();
    header.sections.header_len += 4;
    assert_eq!(header.check_size().unwrap_err().kind(), ErrorKind::TooLarge);
}

#[test]
fn names_follow_the_rules() {
    let mut header = Header::default();
    for good in ["a", "_a", "9 lives", "a.b-c+d@e", "é", &"x".repeat(256)] {
        header.add_dim(good, Some(1)).unwrap();
    }
    for bad in ["", " a", "a ", "-a", "a/b", "a\n", "a\0b", "a\x7f", &"x".repeat(257)] {
        assert_eq!(
            header.add_dim(bad, Some(1)).unwrap_err().kind(),
            ErrorKind::InvalidName,
            "{bad}"
        );
    }
    assert_eq!(header.add_dim("e\u{301}", Some(1)).unwrap_err().kind(), ErrorKind::NameInUse);
    assert_eq!(header.dims.find("e\u{301}"), Some(4));
}

#[test]
fn names_of_other_writers_are_found_and_kept() {
    let mut header = Header::default();
    for stored in [&b"e\xcc\x81"[..], b"caf\xe9", b"old\0\0"] {
        header.dims.push(Dim { name: Name::stored(stored), len: 1 });
    }
    let found = ["é", "e\u{301}", "café", "old"].map(|name| header.dims.find(name));
    assert_eq!(found, [Some(0), Some(0), Some(1), Some(2)]);
    assert!(header.encode(0).windows(4).any(|bytes| bytes == b"caf\xe9"));
}

#[test]
fn a_long_list_keeps_its_index() {
    let mut header = Header::default();
    (0..40).for_each(|n| header.put_attribute(None, &format!("a{n}"), n.into()).unwrap());
    header.remove_attribute(None, "a3").unwrap();
    header.rename_attribute(None, ["a30", "a3"], 30.into()).unwrap();
    let found = ["a2", "a3", "a30", "a39"].map(|name| header.attributes.position(name));
    assert_eq!(found, [Some(2), Some(29), None, Some(38)]);
}
