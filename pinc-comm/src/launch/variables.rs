//! Environment variables, with errors that name them.

use std::str::FromStr;
use std::time::Duration;

use crate::text::Escaped;
use crate::{Error, Result};

pub(crate) struct Variables<'a>(pub(super) &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    pub(crate) const PROCESS: Self =
        Self(&|name| std::env::var_os(name).map(|value| value.to_string_lossy().into_owned()));

    /// An empty variable counts as unset.
    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn number<T: FromStr>(
        &self,
        name: &str,
        wanted: &str,
        valid: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let parse = |text: String| {
            text.trim().parse().ok().filter(&valid).ok_or_else(|| {
                Error::invalid(format!("{name} is `{}`, but must be {wanted}", Escaped(&text)))
            })
        };
        self.text(name).map(parse).transpose()
    }

    pub(crate) fn index(&self, name: &str) -> Result<Option<usize>> {
        self.number(name, "a number from 0", |_| true)
    }

    pub(super) fn parsed<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.text(name).map(|text| text.parse()).transpose();
        parsed.map_err(|error| Error::invalid(format!("{name}: {error}")))
    }

    pub(super) fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = self.number("PINC_TIMEOUT", "seconds above 0", |s: &f64| *s > 0.0)?;
        Ok(seconds.map(|seconds| Duration::from_secs_f64(seconds.min(1e9))))
    }
}
