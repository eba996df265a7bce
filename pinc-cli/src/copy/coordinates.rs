//! The variables that describe others, by the conventions of CF.

use std::iter::successors;

use pinc_core::{File, Variable};

/// The attributes that name variables. In some, a word that ends with a colon is only a key.
const REFERENCES: [&str; 7] = [
    "ancillary_variables",
    "bounds",
    "cell_measures",
    "climatology",
    "coordinates",
    "formula_terms",
    "grid_mapping",
];

/// The `chosen` variables, those that describe them, and so on, in the file's order.
pub(super) fn with_those_of<'a>(
    file: &'a File,
    mut chosen: Vec<Variable<'a>>,
) -> Vec<Variable<'a>> {
    let mut is_kept = vec![false; file.variable_count()];
    while let Some(var) = chosen.pop() {
        if std::mem::replace(&mut is_kept[var.id().index()], true) {
            continue;
        }
        chosen.extend(var.dimensions().filter_map(|dim| file.variable(dim.name()).ok()));
        for key in REFERENCES {
            let lists = var.attribute(key).and_then(|it| it.strings()).unwrap_or_default();
            let words = lists.iter().flat_map(|list| list.split_whitespace());
            // `grid_mapping = "crs: lat lon"` names a variable before the colon too.
            let names = words.filter(|word| !word.ends_with(':') || key == "grid_mapping");
            chosen.extend(names.filter_map(|name| find(file, &var, name.trim_end_matches(':'))));
        }
    }
    file.variables().filter(|var| is_kept[var.id().index()]).collect()
}

/// Looks in the group of `from`, and then in those around it. A path may start at the root, or with `..`.
fn find<'a>(file: &'a File, from: &Variable<'_>, name: &str) -> Option<Variable<'a>> {
    let (above, own) = (name.matches("../").count(), name.trim_start_matches("../"));
    let groups =
        successors(Some(from.name()), |path| Some(path.rsplit_once('/')?.0)).skip(1 + above);
    let paths =
        groups.map(|group| format!("{group}/{own}")).chain([own.trim_start_matches('/').into()]);
    paths.into_iter().find_map(|path| file.variable(path).ok())
}
