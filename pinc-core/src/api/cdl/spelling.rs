//! Names, text and numbers in CDL.
//!
//! ncdump passes on every byte above 127. Here, those that a terminal might obey are escaped too.

use std::io::{Result, Write};

use pinc_comm::internal::drives_terminals;

use crate::{AnyValue, Attribute, DataType, Values};

/// Each byte, and whether it is part of a control character, in UTF-8 or else in Latin-1.
fn classify(text: &[u8]) -> impl Iterator<Item = (u8, bool)> {
    text.utf8_chunks().flat_map(|chunk| {
        let valid = chunk.valid();
        let bytes = valid.char_indices().flat_map(move |(at, c)| {
            let is_control = drives_terminals(c);
            valid.as_bytes()[at..][..c.len_utf8()].iter().map(move |&byte| (byte, is_control))
        });
        bytes.chain(chunk.invalid().iter().map(|&byte| (byte, drives_terminals(byte.into()))))
    })
}

/// A name of a dimension, a variable or an attribute.
pub fn name(out: &mut dyn Write, name: &[u8]) -> Result<()> {
    const SPECIAL: &[u8] = b" !\"#$&'()*,:;<=>?[\\]^`{|}~";
    for (at, (byte, is_control)) in classify(name).enumerate() {
        if is_control {
            write!(out, "\\%{byte:02x}")?;
        } else if SPECIAL.contains(&byte) || at == 0 && byte.is_ascii_digit() {
            out.write_all(&[b'\\', byte])?;
        } else {
            out.write_all(&[byte])?;
        }
    }
    Ok(())
}

/// Text goes on in a new line after each of its own, if the format `breaks_lines`.
pub(super) fn values(out: &mut dyn Write, attribute: &Attribute, breaks_lines: bool) -> Result<()> {
    let suffix = match attribute.data_type() {
        _ if attribute.is_empty() => return text(out, b"", None),
        DataType::Char => {
            return text(out, trimmed(attribute.stored()), breaks_lines.then_some("\t\t\t"));
        }
        DataType::String => {
            return attribute.stored_strings().enumerate().try_for_each(|(index, string)| {
                out.write_all(if index == 0 { "" } else { ", " }.as_bytes())?;
                match string {
                    Some(string) => text(out, string, None),
                    None => write!(out, "NIL"),
                }
            });
        }
        DataType::I8 => "b",
        DataType::U8 => "UB",
        DataType::I16 => "s",
        DataType::U16 => "US",
        DataType::U32 => "U",
        DataType::I64 => "LL",
        DataType::U64 => "ULL",
        DataType::F32 => "f",
        _ => "",
    };
    let spell = |number| match number {
        AnyValue::Float(value) => real(value.into(), 7),
        AnyValue::Double(value) => real(value, 15),
        _ => number.to_string(),
    };
    let all = attribute.to_values().ok();
    let all = all.iter().flat_map(Values::iter).map(|it| spell(it) + suffix);
    write!(out, "{}", Vec::from_iter(all).join(", "))
}

/// Less any NULs at the end.
pub fn trimmed(text: &[u8]) -> &[u8] {
    &text[..text.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)]
}

/// In quotes. With an `indent`, it goes on in a new line after each of its own.
pub fn text(out: &mut dyn Write, text: &[u8], indent: Option<&str>) -> Result<()> {
    out.write_all(b"\"")?;
    for (byte, is_control) in classify(text) {
        match byte {
            b'\n' if indent.is_some() => write!(out, "\\n\",\n{}\"", indent.unwrap_or_default())?,
            b'\x08'..=b'\r' => out.write_all(&[b'\\', b"btnvfr"[usize::from(byte) - 8]])?,
            b'\\' | b'\'' | b'"' => out.write_all(&[b'\\', byte])?,
            _ if is_control => write!(out, "\\{byte:03o}")?,
            _ => out.write_all(&[byte])?,
        }
    }
    write!(out, "\"")
}

/// As C's `%#.*g`, with no zeros at the end of the fraction.
pub fn real(value: f64, digits: i32) -> String {
    let scientific = format!("{value:.*e}", digits as usize - 1);
    let parts = scientific.split_once('e').and_then(|(it, power)| Some((it, power.parse().ok()?)));
    match parts {
        None => AnyValue::Double(value).to_string(),
        Some((mantissa, power)) if !(-4..digits).contains(&power) => {
            format!("{}e{power:+03}", mantissa.trim_end_matches('0'))
        }
        Some((_, power)) if power == digits - 1 => format!("{value:.0}."),
        Some((_, power)) => {
            format!("{value:.*}", (digits - 1 - power) as usize).trim_end_matches('0').into()
        }
    }
}
