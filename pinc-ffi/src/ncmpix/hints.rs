//! From the hints of PnetCDF and MPI-IO to pinc's.

use pinc_core::Options;
use pinc_core::internal::{Raw, is_valid_hint};

use crate::pinc::Hints;

/// The keys of PnetCDF and ROMIO that mean something here, and pinc's for the same. The later wins.
const SYNONYMS: [(&str, &str); 7] = [
    ("striping_factor", "stripe_count"),
    ("cb_nodes", "aggregators"),
    ("cb_buffer_size", "round_size"),
    ("striping_unit", "stripe_size"),
    ("nc_header_align_size", "data_alignment"),
    ("nc_var_align_size", "data_alignment"),
    ("nc_record_align_size", "record_alignment"),
];
/// Their other keys start like this, and are ignored without a word.
const FOREIGN: [&str; 7] =
    ["nc_", "pnetcdf_", "romio_", "cb_", "ind_", "striping_", "start_iodevice"];

/// What `pnetcdf_rules` starts from.
const RULES: [(&str, &str); 2] = [("missing", "zero"), ("move_data", "in_place")];

fn value_of<'a>(hints: &'a Hints, key: &str) -> Option<&'a str> {
    hints.iter().find(|(given, _)| given == key).map(|(_, value)| &**value)
}

pub(super) fn follows_pnetcdf(hints: &Hints) -> bool {
    value_of(hints, "pnetcdf_rules").is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true"))
}

/// As in MPI, a foreign key with a value that makes no sense is ignored. pinc's own keys win.
pub(super) fn options(hints: &Hints) -> Options {
    let as_pnetcdf = follows_pnetcdf(hints);
    let strategy = match value_of(hints, "romio_cb_write") {
        Some("enable") => Some(("strategy", "two_phase")),
        Some("disable") => Some(("strategy", "direct")),
        _ => None,
    };
    let translated = SYNONYMS.into_iter().filter_map(|(foreign, own)| {
        Some((own, value_of(hints, foreign).filter(|value| is_valid_hint(own, value))?))
    });
    // An `MPI_Info` may hold any key at all.
    let is_own = |key: &str| match as_pnetcdf {
        true => Raw::knows_hint(key),
        false => !FOREIGN.iter().any(|start| key.starts_with(start)),
    };
    let own = hints.iter().map(|(key, value)| (&**key, &**value)).filter(|(key, _)| is_own(key));
    let all = RULES.into_iter().filter(|_| as_pnetcdf).chain(strategy).chain(translated).chain(own);
    all.fold(Options::new(), |options, (key, value)| options.hint(key, value))
}
