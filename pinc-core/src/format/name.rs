//! The names of dimensions, variables and attributes.

use std::borrow::Cow;
use std::fmt;

use smol_str::SmolStr;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use crate::error::{Result, ensure, error};

/// libnetcdf's `NC_MAX_NAME`.
const LONGEST: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Name {
    text: SmolStr,
    /// The bytes in the file, where they are not UTF-8. The outer box keeps a name small.
    stored: Option<Box<Box<[u8]>>>,
}

/// `str::from_utf8`, but quicker for the short ASCII that nearly all names are. That function would
/// add 7% to the instructions that write and read a large header.
#[inline]
pub fn utf8(bytes: &[u8]) -> Option<&str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        Some(unsafe { str::from_utf8_unchecked(bytes) })
    } else {
        str::from_utf8(bytes).ok()
    }
}

#[inline]
fn small(text: &str) -> SmolStr {
    if text.len() <= 23 { SmolStr::new_inline(text) } else { text.into() }
}

/// A name as it is stored: in Unicode's form NFC.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { Cow::Owned(text.nfc().collect()) }
}

/// NetCDF's rules for a new name.
#[inline]
pub fn check_name(text: &str) -> Result<()> {
    static IS_OF_WORDS: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_';
            byte += 1;
        }
        table
    };
    let is_word = text.bytes().all(|byte| IS_OF_WORDS[usize::from(byte)]);
    if is_word && (1..=LONGEST).contains(&text.len()) { Ok(()) } else { check_rules(text) }
}

fn check_rules(text: &str) -> Result<()> {
    let first = text.chars().next().ok_or_else(|| error!(InvalidName, "the name is empty"))?;
    ensure!(text.len() <= LONGEST, InvalidName, "a name has at most {LONGEST} bytes");
    ensure!(
        first.is_ascii_alphanumeric() || first == '_' || !first.is_ascii(),
        InvalidName,
        "a name starts with a letter, a digit or an underscore"
    );
    ensure!(
        !text.bytes().any(|byte| byte.is_ascii_control() || byte == b'/'),
        InvalidName,
        "a name has no slash and no control character"
    );
    ensure!(!text.ends_with(' '), InvalidName, "a name does not end in a space");
    Ok(())
}

impl Name {
    /// A new name, checked and in Unicode's form NFC.
    pub(super) fn new(text: &str) -> Result<Self> {
        let text = normalize(text);
        check_name(&text)?;
        Ok(Self { text: small(&text), stored: None })
    }

    /// The same for a path, of which each part is a name.
    pub(super) fn of_path(path: &str) -> Result<Self> {
        let path = normalize(path);
        path.split('/').try_for_each(check_name)?;
        Ok(Self { text: small(&path), stored: None })
    }

    /// A name as found in a file. Some old writers count trailing NULs as part of it. One that is
    /// not UTF-8 is taken for Latin-1, which keeps different names apart.
    pub(crate) fn stored(bytes: &[u8]) -> Self {
        let bytes = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        match utf8(bytes) {
            Some(text) => Self { text: small(text), stored: None },
            None => Self {
                text: bytes.iter().copied().map(char::from).collect(),
                stored: Some(Box::new(bytes.into())),
            },
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn as_bytes(&self) -> &[u8] {
        self.stored.as_deref().map_or(self.text.as_bytes(), |bytes| bytes)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.text)
    }
}
