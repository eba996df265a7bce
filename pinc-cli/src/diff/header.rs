//! The differences between two headers.

use std::collections::{HashMap, HashSet, VecDeque};
use std::slice;

use pinc_core::internal::normalize;
use pinc_core::{Attribute, DataType, Dimension, Global, Variable};
use serde::Serialize;

use super::Arguments;
use crate::Result;
use crate::input::Input;
use crate::number;
use crate::output::listed;

/// The attributes that say how values are packed, each with the number that its absence means.
const PACKING: [(&str, Option<f64>); 3] =
    [("scale_factor", Some(1.0)), ("add_offset", Some(0.0)), ("_Unsigned", None)];

/// One item as each file has it, if it does.
#[derive(Debug, Serialize)]
pub(super) struct Difference {
    pub(super) kind: &'static str,
    pub(super) name: String,
    pub(super) a: Option<String>,
    pub(super) b: Option<String>,
}

#[derive(Debug, Default)]
pub(super) struct Headers<'a> {
    pub(super) differences: Vec<Difference>,
    /// The variables whose values can be compared, as far as both have records.
    pub(super) comparable: Vec<[Variable<'a>; 2]>,
}

impl<'a> Headers<'a> {
    pub(super) fn compare(inputs: [&'a Input; 2], arguments: &Arguments) -> Result<Self> {
        let (mut headers, vars) = (Self::default(), arguments.choice.of(inputs)?);
        let (is_by_name, all) = (arguments.choice.is_by_name(), !arguments.values_only);
        if all {
            // Variables that are chosen by name bring their own dimensions, and nothing else.
            let used = vars.iter().flatten().flat_map(Variable::dimensions);
            let used: HashSet<_> = used.map(|dim| normalize(dim.name())).collect();
            let counts = |dim: &Dimension<'_>| !is_by_name || used.contains(&normalize(dim.name()));
            let dims = inputs.map(|input| input.file.dimensions().filter(counts).collect());
            for (name, dims) in pair(dims, Dimension::name) {
                headers.note("dimension", name, dims.map(|dim| dim.map(length)));
            }
        }
        if all && !is_by_name {
            for (name, both) in pair(inputs.map(|it| it.file.groups().collect()), |&group| group) {
                headers.note("group", name, both.map(|it| it.map(|_| "there".into())));
            }
        }
        for (name, vars) in pair(vars, Variable::name) {
            match vars {
                [Some(a), Some(b)] => headers.variable(name, [a, b], arguments),
                _ => headers.note("variable", name, vars.map(|var| var.map(declaration))),
            }
        }
        if all && !is_by_name {
            let globals = inputs.map(|input| input.file.attributes(Global).unwrap_or_default());
            headers.attributes("", globals, arguments);
        }
        Ok(headers)
    }

    fn note(&mut self, kind: &'static str, name: &str, [a, b]: [Option<String>; 2]) {
        if a != b {
            self.differences.push(Difference { kind, name: name.into(), a, b });
        }
    }

    fn variable(&mut self, name: &str, vars: [Variable<'a>; 2], arguments: &Arguments) {
        let [a, b] = vars.map(|var| var.shape());
        let from = usize::from(vars.iter().any(Variable::is_record));
        let is_alike = a.len() == b.len() && a[from..] == b[from..];
        let [kind, other_kind] = vars
            .map(|var| Some(var.data_type()).filter(|&it| it == DataType::Char || !it.is_value()));
        if is_alike && kind == other_kind {
            self.comparable.push(vars);
        }
        if !arguments.values_only || kind != other_kind {
            self.note("variable", name, vars.map(|var| Some(declaration(var))));
        }
        // Different record counts are reported once, for the dimension.
        if !is_alike || arguments.values_only {
            self.note("shape", name, [a, b].map(|shape| Some(format!("{shape:?}"))));
        }
        if !arguments.values_only {
            return self.attributes(name, vars.map(|var| var.attributes()), arguments);
        }
        // Stored values that agree mean other values if they are packed otherwise.
        for key in meanings_differ(vars) {
            let both = vars.map(|var| var.attribute(key).map_or(&[][..], slice::from_ref));
            self.attributes(name, both, arguments);
        }
    }

    fn attributes(&mut self, owner: &str, lists: [&[Attribute]; 2], arguments: &Arguments) {
        for (name, both) in pair(lists.map(Vec::from_iter), |attribute| attribute.name()) {
            let is_ignored = |it: &String| normalize(it) == normalize(name);
            if both[0] != both[1] && !arguments.ignore_attribute.iter().any(is_ignored) {
                self.note("attribute", &format!("{owner}:{name}"), both.map(|it| it.map(value)));
            }
        }
    }
}

/// Matches items by name, and those of one name by their order. The order is that of `a`.
fn pair<'a, T: Copy>(
    [a, b]: [Vec<T>; 2],
    name: impl Fn(&T) -> &'a str,
) -> Vec<(&'a str, [Option<T>; 2])> {
    let mut pairs = Vec::from_iter(a.iter().map(|item| (name(item), [Some(*item), None])));
    let mut single = HashMap::<_, VecDeque<_>>::new();
    for (index, item) in a.iter().enumerate() {
        single.entry(normalize(name(item))).or_default().push_back(index);
    }
    for item in b {
        match single.get_mut(&normalize(name(&item))).and_then(VecDeque::pop_front) {
            Some(index) => pairs[index].1[1] = Some(item),
            None => pairs.push((name(&item), [None, Some(item)])),
        }
    }
    pairs
}

/// The attributes by which the same stored values unpack to different ones.
pub(crate) fn meanings_differ(vars: [Variable<'_>; 2]) -> impl Iterator<Item = &'static str> {
    let differs =
        move |&(key, neutral): &_| !packs_alike(vars.map(|var| var.attribute(key).ok()), neutral);
    PACKING.into_iter().filter(differs).map(|(key, _)| key)
}

/// Compares the values and ignores the types. If either is a float, both are rounded to floats.
fn packs_alike(both: [Option<&Attribute>; 2], neutral: Option<f64>) -> bool {
    let is_float = both.iter().flatten().any(|it| it.data_type() == DataType::F32);
    let rounded = |number: f64| if is_float { f64::from(number as f32) } else { number };
    let [a, b] = both.map(|it| it.map_or(neutral, |it| it.value().ok()).map(rounded));
    let is_true = |it: &Attribute| it.text().is_ok_and(|text| text.eq_ignore_ascii_case("true"));
    if neutral.is_some() {
        a.is_some() && a == b
    } else {
        both[0].is_some_and(is_true) == both[1].is_some_and(is_true)
    }
}

fn length(dim: Dimension<'_>) -> String {
    format!("{}{}", dim.len(), if dim.is_unlimited() { " (unlimited)" } else { "" })
}

fn declaration(var: Variable<'_>) -> String {
    format!("{}({})", var.data_type(), listed(var.dimensions().map(|dim| normalize(dim.name()))))
}

/// An attribute's value as text. Different values never give the same text.
pub(crate) fn value(attribute: &Attribute) -> String {
    // A single string prints like text, since a copy to a classic file turns it into text.
    if let (DataType::String, Ok(strings)) = (attribute.data_type(), attribute.strings()) {
        return listed(strings.iter().map(|string| format!("{string:?}")));
    }
    let Some(text) = number::text(attribute) else {
        return format!("{} {}", attribute.data_type(), listed(number::all(attribute)));
    };
    str::from_utf8(&text)
        .map_or_else(|_| format!("\"{}\"", text.escape_ascii()), |text| format!("{text:?}"))
}
