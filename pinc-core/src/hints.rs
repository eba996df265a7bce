//! Hints: `key=value` settings from the API and from `PINC_HINTS`. docs/hints.md lists them.

use crate::error::{Result, error};
use crate::format::{Compression, Format, Spacing};

/// The way that a collective call goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Strategy {
    /// Each rank moves exactly its own bytes.
    Direct,
    /// Aggregators own parts of the file, and swap pieces with the other ranks in rounds.
    TwoPhase,
    /// The fewest steps: rank 0 writes for all, and ranks read before they talk.
    Gather,
    /// Each rank reads whole spans, and picks out its own bytes.
    Sieve,
}

impl Strategy {
    pub(crate) const ALL: [Self; 4] = [Self::Direct, Self::TwoPhase, Self::Gather, Self::Sieve];

    pub(crate) fn name(self) -> &'static str {
        ["direct", "two_phase", "gather", "sieve"][self as usize]
    }
}

/// What bytes beyond the end of a short file read as.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Missing {
    #[default]
    Error,
    Fill,
    Zero,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hints {
    pub(crate) strategy: Option<Strategy>,
    pub(crate) aggregators: Option<u64>,
    pub(crate) round_size: Option<u64>,
    pub(crate) stripe_size: Option<u64>,
    pub(crate) stripe_count: Option<u64>,
    pub(crate) combine: Option<bool>,
    pub(crate) threads: Option<u64>,
    pub(crate) background: u64,
    pub(crate) spacing: Spacing,
    pub(crate) strict: bool,
    pub(crate) missing: Missing,
    pub(crate) keep_infinity: bool,
    pub(crate) publish_at_sync: bool,
    pub(crate) sync_on_close: Option<bool>,
    pub(crate) move_in_place: bool,
    pub(crate) atomic: bool,
    pub(crate) keep_previous: bool,
    pub(crate) coherent: Option<bool>,
    pub(crate) defers_flush: Option<bool>,
    pub(crate) replicas: bool,
    pub(crate) only_writer: bool,
    pub(crate) format: Option<Format>,
    pub(crate) compression: Option<Compression>,
    pub(crate) chunk_cache: Option<u64>,
    pub(crate) independent_buffer: Option<u64>,
}

/// Takes apart `key=value;key=value`.
pub(crate) fn split(text: &str) -> impl Iterator<Item = (String, String)> {
    text.split(';').filter(|hint| !hint.trim().is_empty()).map(|hint| {
        let (key, value) = hint.split_once('=').unwrap_or((hint, ""));
        (key.trim().into(), value.trim().into())
    })
}

/// Whether pinc has a hint with this key.
pub fn is_known_hint(key: &str) -> bool {
    Hints::default().set(key, "") != Ok(false)
}

/// Whether the key is known, and takes this value.
pub fn is_valid_hint(key: &str, value: &str) -> bool {
    Hints::default().set(key, value) == Ok(true)
}

struct Hint<'a> {
    key: &'a str,
    value: &'a str,
}

impl Hint<'_> {
    fn refuse(&self, wanted: &str) -> crate::Error {
        error!(InvalidArgument, "the hint {} is `{}`, but must be {wanted}", self.key, self.value)
    }

    fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let chosen = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(self.value));
        chosen.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.refuse(&format!("one of {}", names.join(", ")))
        })
    }

    fn flag(&self) -> Result<bool> {
        self.choice(&[("true", true), ("false", false), ("1", true), ("0", false)])
    }

    fn level(&self, most: i32, codec: fn(i32) -> Compression) -> Result<Compression> {
        let level = self.value.parse().ok().filter(|level| (1..=most).contains(level));
        level.map(codec).ok_or_else(|| self.refuse(&format!("a level from 1 to {most}")))
    }

    /// A number from `least` to `1 << most_bits`, perhaps in units of K, M or G (powers of 1024).
    fn number(&self, least: u64, most_bits: u32) -> Result<u64> {
        let unit = |(letters, bits)| Some((self.value.strip_suffix::<[char; 2]>(letters)?, bits));
        let units = [(['k', 'K'], 10), (['m', 'M'], 20), (['g', 'G'], 30)];
        let (digits, bits) = units.into_iter().find_map(unit).unwrap_or((self.value, 0));
        let most = 1_u64 << most_bits;
        let number = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1 << bits));
        let number = number.filter(|number| (least..=most).contains(number));
        number.ok_or_else(|| self.refuse(&format!("a number from {least} to {most}")))
    }
}

impl Hints {
    /// Applies one hint, and tells whether its key is known.
    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<bool> {
        let hint = Hint { key, value };
        match key {
            "strategy" => {
                let named = Strategy::ALL.map(|strategy| (strategy.name(), Some(strategy)));
                self.strategy = hint.choice(&[&[("auto", None)], &named[..]].concat())?;
            }
            "aggregators" => self.aggregators = Some(hint.number(1, 24)?),
            "round_size" => self.round_size = Some(hint.number(8, 30)?),
            "stripe_size" => self.stripe_size = Some(hint.number(1, 30)?),
            "stripe_count" => self.stripe_count = Some(hint.number(1, 11)?),
            "combine" => self.combine = Some(hint.flag()?),
            "background" => self.background = hint.number(0, 46)?,
            "threads" => self.threads = Some(hint.number(1, 10)?),
            "header_room" => self.spacing.header_room = Some(hint.number(0, 40)?),
            "data_alignment" => self.spacing.data_alignment = hint.number(1, 40)?,
            "record_room" => self.spacing.record_room = hint.number(0, 40)?,
            "record_alignment" => self.spacing.record_alignment = hint.number(1, 40)?,
            "strict" => self.strict = hint.flag()?,
            "missing" => {
                use Missing::{Error, Fill, Zero};
                self.missing = hint.choice(&[("error", Error), ("fill", Fill), ("zero", Zero)])?;
            }
            "infinity" => self.keep_infinity = hint.choice(&[("error", false), ("keep", true)])?,
            "publish" => self.publish_at_sync = hint.choice(&[("call", false), ("sync", true)])?,
            "sync_on_close" => self.sync_on_close = Some(hint.flag()?),
            "atomic" => self.atomic = hint.flag()?,
            "keep_previous" => self.keep_previous = hint.flag()?,
            "coherent" => self.coherent = Some(hint.flag()?),
            "flush" => self.defers_flush = Some(hint.choice(&[("call", false), ("needed", true)])?),
            "replicas" => self.replicas = hint.flag()?,
            "only_writer" => self.only_writer = hint.flag()?,
            "format" => {
                use Format::{Cdf1, Cdf2, Cdf5, Netcdf4, Netcdf4Classic};
                let classic = [("cdf1", Cdf1), ("cdf2", Cdf2), ("cdf5", Cdf5)];
                let enhanced = [("netcdf4", Netcdf4), ("netcdf4_classic", Netcdf4Classic)];
                self.format = Some(hint.choice(&[&classic[..], &enhanced].concat())?);
            }
            "deflate" => {
                self.compression = Some(hint.level(9, |it| Compression::Deflate(it as u32))?)
            }
            "zstandard" => self.compression = Some(hint.level(22, Compression::Zstandard)?),
            "chunk_cache" => self.chunk_cache = Some(hint.number(0, 46)?),
            "independent_buffer" => self.independent_buffer = Some(hint.number(0, 46)?),
            "move_data" => {
                self.move_in_place = hint.choice(&[("copy", false), ("in_place", true)])?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_units_and_names_what_is_wrong() {
        let mut hints = Hints::default();
        let text = " round_size = 4M;;strategy=two_phase; cb_nodes=2";
        let known: Vec<_> =
            split(text).map(|(key, value)| hints.set(&key, &value).unwrap()).collect();
        assert_eq!(known, [true, true, false]);
        assert_eq!((hints.round_size, hints.strategy), (Some(4 << 20), Some(Strategy::TwoPhase)));
        assert_eq!(
            hints.set("missing", "skip").unwrap_err().to_string(),
            "the hint missing is `skip`, but must be one of error, fill, zero"
        );
        assert!(hints.set("round_size", "99999999999999G").is_err());
    }
}
