//! From the hints of PnetCDF and MPI-IO to pinc's, and back.

use crate::Options;
use crate::dataset::Facts;
use crate::hints::{self, is_known_hint, is_valid_hint};

/// The keys of PnetCDF and ROMIO that mean something here, each with pinc's key. If two set the
/// same hint, the later entry wins.
const SYNONYMS: [(&str, &str); 7] = [
    ("striping_factor", "stripe_count"),
    ("cb_nodes", "aggregators"),
    ("cb_buffer_size", "round_size"),
    ("striping_unit", "stripe_size"),
    ("nc_header_align_size", "data_alignment"),
    ("nc_var_align_size", "data_alignment"),
    ("nc_record_align_size", "record_alignment"),
];
/// Their other keys start like this, and are silently ignored.
const FOREIGN: [&str; 7] =
    ["nc_", "pnetcdf_", "romio_", "cb_", "ind_", "striping_", "start_iodevice"];

/// The defaults under `pnetcdf_rules`.
const RULES: [(&str, &str); 2] = [("missing", "zero"), ("move_data", "in_place")];

/// What PnetCDF reports of keys that were not given.
const REPORTED: [(&str, &str); 3] = [
    ("nc_header_read_chunk_size", "262144"),
    ("nc_in_place_swap", "auto"),
    ("nc_ibuf_size", "16777216"),
];

/// Hints as an `MPI_Info` has them: each key once, in the order in which they were first set.
#[derive(Clone, Debug, Default)]
pub struct Info(Vec<(String, String)>);

impl Info {
    /// Takes apart `key=value;key=value`. A key without a value is left out.
    pub fn parse(text: &str) -> impl Iterator<Item = (String, String)> {
        hints::split(text).filter(|(_, value)| !value.is_empty())
    }

    /// The keys and their values.
    pub fn entries(&self) -> &[(String, String)] {
        &self.0
    }

    /// The value of a key.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|(given, _)| given == key).map(|(_, value)| &**value)
    }

    /// Adds a key, or replaces its value.
    pub fn set(&mut self, key: &str, value: String) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value,
            None => self.0.push((key.into(), value)),
        }
    }

    /// Tells whether the key was there.
    pub fn remove(&mut self, key: &str) -> bool {
        self.0.extract_if(.., |(known, _)| known == key).count() > 0
    }

    /// Whether `pnetcdf_rules` is on.
    pub fn follows_pnetcdf(&self) -> bool {
        self.get("pnetcdf_rules").is_some_and(|it| it == "1" || it.eq_ignore_ascii_case("true"))
    }

    /// As in MPI, a foreign key with a value that makes no sense is ignored. pinc's own keys win.
    pub fn options(&self) -> Options {
        let as_pnetcdf = self.follows_pnetcdf();
        let strategy = match self.get("romio_cb_write") {
            Some("enable") => Some(("strategy", "two_phase")),
            Some("disable") => Some(("strategy", "direct")),
            _ => None,
        };
        let translated = SYNONYMS.into_iter().filter_map(|(foreign, own)| {
            Some((own, self.get(foreign).filter(|value| is_valid_hint(own, value))?))
        });
        // An `MPI_Info` may hold any key at all.
        let is_own = |key: &str| match as_pnetcdf {
            true => is_known_hint(key),
            false => !FOREIGN.iter().any(|start| key.starts_with(start)),
        };
        let own =
            self.0.iter().map(|(key, value)| (&**key, &**value)).filter(|(key, _)| is_own(key));
        let all =
            RULES.into_iter().filter(|_| as_pnetcdf).chain(strategy).chain(translated).chain(own);
        // PnetCDF fills no record unasked.
        let options = if as_pnetcdf { Options::new().fill(false) } else { Options::new() };
        all.fold(options, |options, (key, value)| options.hint(key, value))
    }

    /// These hints, and those that a file with these `facts` has settled on.
    #[must_use]
    pub fn in_use(&self, facts: &Facts) -> Self {
        let mut all = self.clone();
        for (own, value) in [
            ("aggregators", facts.aggregators as u64),
            ("round_size", facts.round_size),
            ("stripe_size", facts.stripe_size),
        ] {
            // A program for PnetCDF may change these and use them again, and `own` would win.
            if !self.follows_pnetcdf() || self.get(own).is_some() {
                all.set(own, value.to_string());
            }
            let synonyms = SYNONYMS.iter().filter(|(_, known)| *known == own);
            synonyms.for_each(|(foreign, _)| all.set(foreign, value.to_string()));
        }
        if self.follows_pnetcdf() {
            for (key, default) in REPORTED {
                all.set(key, self.get(key).unwrap_or(default).into());
            }
            let given = |key| self.get(key)?.parse::<u32>().ok().filter(|&it| it > 0);
            let of_header = given("nc_header_align_size").unwrap_or(512);
            for (key, default) in [("nc_var_align_size", of_header), ("nc_record_align_size", 4)] {
                let bytes = u64::from(given(key).unwrap_or(default));
                all.set(key, bytes.next_multiple_of(4).to_string());
            }
            all.set("pnetcdf_subfiling", "disable".into());
        }
        if facts.is_atomic || self.get("atomic").is_some() {
            all.set("atomic", facts.is_atomic.to_string());
        }
        all
    }
}
