//! How one rank's definitions differ from rank 0's.

use std::hash::{BuildHasher, Hash, Hasher};

use super::{Attribute, Dim, Header, Spacing, Var};

/// The first difference, in words that end in "on rank 0".
#[derive(Debug, PartialEq)]
pub(crate) enum Difference {
    /// In a dimension or a variable.
    Structure(String),
    /// In attributes alone.
    Attribute(String),
}

/// The first item that is not the same in both lists.
fn first<T>(
    what: &str,
    (own, root): (&[T], &[T]),
    same: impl Fn(&T, &T) -> bool,
    describe: impl Fn(&T, bool) -> String,
) -> Option<String> {
    let index = own.iter().zip(root).take_while(|(own, root)| same(own, root)).count();
    let [own, root] = [(own, true), (root, false)]
        .map(|(list, is_own)| list.get(index).map(|item| describe(item, is_own)));
    (own.is_some() || root.is_some()).then(|| {
        let [own, root] = [own, root].map(|side| side.unwrap_or_else(|| "missing".into()));
        if own == root {
            format!("{what} {own} has another value than on rank 0")
        } else {
            format!("{what} {index} is {own}, but {root} on rank 0")
        }
    })
}

impl Header {
    /// Equal for equal definitions that are to be laid out alike.
    pub(crate) fn digest(&self, spacing: &Spacing) -> u64 {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        spacing.hash(&mut hasher);
        self.emit(0, |part| hasher.write(part));
        hasher.write(&Vec::from_iter(self.fill_modes()));
        hasher.finish()
    }

    /// The definitions, fill modes included, for [`from_description`](Self::from_description).
    pub(crate) fn describe(&self) -> Vec<u8> {
        let mut bytes = self.encode(0);
        bytes.extend(self.fill_modes());
        bytes
    }

    fn fill_modes(&self) -> impl Iterator<Item = u8> {
        self.vars.iter().map(|var| var.fill).chain([self.fill]).map(u8::from)
    }

    /// Another rank's definitions, whose offsets mean nothing yet.
    pub(crate) fn from_description(mut bytes: Vec<u8>) -> Option<Self> {
        let (mut header, len) = super::decode::definitions(&mut bytes).ok()?;
        let mut fills = bytes[len..].iter().map(|&fill| fill != 0);
        for var in header.vars.iter_mut() {
            var.fill = fills.next()?;
        }
        header.fill = fills.next()?;
        Some(header)
    }

    pub(crate) fn difference(&self, root: &Self) -> Option<Difference> {
        let dim = |Dim { name, len }: &Dim, _| match len {
            0 => format!("{name} (unlimited)"),
            _ => format!("{name} (length {len})"),
        };
        let var = |var: &Var, is_own| {
            let header = if is_own { self } else { root };
            let dims: Vec<_> = var.dims.iter().map(|&dim| header.dims[dim].name.as_str()).collect();
            let fill = if var.fill { " with fill" } else { "" };
            format!("{} {}({}){fill}", var.data_type, var.name, dims.join(", "))
        };
        let same = |a: &Var, b: &Var| {
            (&a.name, a.data_type, &a.dims, a.fill) == (&b.name, b.data_type, &b.dims, b.fill)
        };
        let attributes = |what: &str, own: &[Attribute], root: &[Attribute]| {
            first(what, (own, root), PartialEq::eq, |it, _| it.name.to_string())
        };
        let of_var = |(own, root): (&Var, &Var)| {
            let differ = *own.attributes != *root.attributes;
            let what = differ.then(|| format!("{}'s attribute", own.name))?;
            attributes(&what, &own.attributes, &root.attributes)
        };
        let structure = first("dimension", (&self.dims, &root.dims), PartialEq::eq, dim)
            .or_else(|| first("variable", (&self.vars, &root.vars), same, var));
        structure.map(Difference::Structure).or_else(|| {
            attributes("global attribute", &self.attributes, &root.attributes)
                .or_else(|| self.vars.iter().zip(root.vars.iter()).find_map(of_var))
                .map(Difference::Attribute)
        })
    }
}
