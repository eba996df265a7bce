//! Differences in words, and for scripts.

use pinc_core::AnyValue;
use serde_json::{Value as Json, json};

use super::Arguments;
use super::header::Difference;
use super::values::{Mismatch, Tally};
use crate::number;
use crate::output::counted;

pub(super) fn lines(
    arguments: &Arguments,
    header: &[Difference],
    values: &[Mismatch<'_>],
) -> Vec<String> {
    let mut lines = Vec::new();
    for Difference { kind, name, a, b } in header {
        let only_in = if a.is_some() { &arguments.a } else { &arguments.b };
        lines.push(match (a, b) {
            (Some(a), Some(b)) => format!("{kind} {name}: {a} != {b}"),
            _ => format!("{kind} {name}: only in {}", only_in.display()),
        });
    }
    for Mismatch { name, array, tally: Tally { count, largest, first, masked } } in values {
        if *masked > 0 {
            let all = counted(array.len(), "value");
            lines.push(format!("variable {name}: {masked} of {all} missing in one file only"));
        }
        if *count == 0 {
            continue;
        }
        let verb = if *count == 1 { "differs" } else { "differ" };
        let by = if *largest > 0.0 { format!(", by up to {}", brief(*largest)) } else { "".into() };
        lines.push(format!(
            "variable {name}: {count} of {} {verb}{by}",
            counted(array.len(), "value")
        ));
        for (flat, [a, b]) in first {
            lines.push(format!("  {name}{:?}: {a} != {b}", array.index(*flat)));
        }
    }
    lines
}

/// To six digits.
fn brief(value: f64) -> AnyValue {
    AnyValue::Double(format!("{value:.5e}").parse().unwrap_or(value))
}

pub(super) fn json(same: bool, header: &[Difference], values: &[Mismatch<'_>]) -> Json {
    let values = values.iter().map(|Mismatch { name, array, tally }| {
        let first = tally.first.iter().map(
            |(flat, [a, b])| json!({"index": array.index(*flat), "a": number::json(*a), "b": number::json(*b)}),
        );
        json!({
            "variable": name,
            "compared": array.len(),
            "different": tally.count,
            "largest": (tally.largest > 0.0).then(|| number::json(AnyValue::Double(tally.largest))),
            "first": Json::from_iter(first),
            "missing_in_one": tally.masked,
        })
    });
    json!({"same": same, "header": header, "values": Json::from_iter(values)})
}
