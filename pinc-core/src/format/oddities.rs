//! What other writers put into headers, against the rules but without harm.

use std::fmt::Display;

use super::attribute::FILL_VALUE;
use super::decode::Trace;
use super::named::HasName;
use super::{Finding, Header, Named, Var, check_name, normalize};

/// The first oddity of each kind, and how many more there are.
#[derive(Default)]
struct Notes(Vec<(&'static str, Finding, usize)>);

impl Notes {
    fn add(&mut self, kind: &'static str, offset: u64, message: impl Display) {
        match self.0.iter_mut().find(|(known, ..)| *known == kind) {
            Some((.., more)) => *more += 1,
            None => self.0.push((kind, Finding::new(offset, message), 0)),
        }
    }

    /// The name of one item, which has `len` bytes in the file.
    fn name<T: HasName>(&mut self, list: &Named<T>, index: usize, (at, len): (u64, u64)) {
        let name = list[index].name();
        let mut note = |is_odd: bool, what: &'static str| {
            if is_odd {
                self.add(what, at, format_args!("the name {name} {what}"));
            }
        };
        let (text, bytes) = (name.as_str(), name.as_bytes());
        note(len != bytes.len() as u64, "has a NUL within its length");
        note(str::from_utf8(bytes).is_err(), "is not UTF-8");
        note(normalize(text) != text, "is not in Unicode's form NFC");
        note(list.find(text) != Some(index), "is used again, and finds only the first");
        if let Err(rule) = check_name(text) {
            self.add("rules", at, format_args!("the name {name} breaks a rule: {rule}"));
        }
    }

    fn place(&mut self, header: &Header, var: &Var, (at, vsize): (u64, u64)) {
        let (name, begin, width) = (&var.name, var.begin, header.format.count_size());
        let size = var.padded_size().min(u64::MAX >> (64 - 8 * width));
        // Writers differ on the size of a lone record variable, which is not padded.
        if vsize != size && !(var.is_record && vsize == header.sections.record_size) {
            self.add("vsize", at, format_args!("the size field of {name} is {vsize}, not {size}"));
        }
        if begin % 4 != 0 {
            let what = format_args!("{name} begins at {begin}, which is no multiple of 4");
            self.add("begin", at + width as u64, what);
        }
    }

    fn fill_value(&mut self, var: &Var, index: usize, at: u64) {
        let (attribute, name, wanted) = (&var.attributes[index], &var.name, var.data_type);
        let (len, given) = (attribute.len(), attribute.data_type());
        if attribute.name() == FILL_VALUE && (len, given) != (1, wanted) {
            let what = format_args!("the fill value of {name} is {len} {given}, not 1 {wanted}");
            self.add("fill", at, what);
        }
    }
}

impl Header {
    pub(super) fn oddities(&self, trace: &Trace) -> Vec<Finding> {
        let (mut notes, mut names) = (Notes::default(), trace.names.iter().copied());
        let mut next = || names.next().unwrap_or_default();
        (0..self.dims.len()).for_each(|dim| notes.name(&self.dims, dim, next()));
        (0..self.attributes.len())
            .for_each(|it| notes.name(self.attributes.as_decoded(), it, next()));
        for (index, (var, &vsize)) in self.vars.iter().zip(&trace.vsizes).enumerate() {
            notes.name(&self.vars, index, next());
            for attribute in 0..var.attributes.len() {
                let name = next();
                notes.name(var.attributes.as_decoded(), attribute, name);
                notes.fill_value(var, attribute, name.0);
            }
            notes.place(self, var, vsize);
        }
        trace.bad_padding.iter().for_each(|&at| notes.add("padding", at, "padding is not NUL"));
        let fold = |(_, first, more): (_, Finding, _)| match more {
            0 => first,
            _ => Finding { message: format!("{} (and {more} more)", first.message), ..first },
        };
        notes.0.into_iter().map(fold).collect()
    }
}
