//! LEB128 numbers and counted bytes, for long lists that are encoded and decoded as they are walked.

/// Builds a message.
#[derive(Debug, Default)]
pub struct Writer(pub Vec<u8>);

impl Writer {
    /// Appends a number, seven bits to a byte.
    #[inline]
    pub fn number(&mut self, mut value: u64) -> &mut Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }

    /// Appends a rank, a count or an index.
    pub fn index(&mut self, value: usize) -> &mut Self {
        self.number(value as u64)
    }

    /// Appends bytes after their length.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.index(bytes.len()).0.extend_from_slice(bytes);
        self
    }

    /// Appends text after its length.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.bytes(text.as_bytes())
    }
}

/// Takes a [`Writer`]'s message apart. Each method gives `None` on malformed input.
#[derive(Debug)]
pub struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// The next number.
    #[inline]
    pub fn number(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.0.split_off_first()?;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some(value);
            }
        }
        None
    }

    /// The next rank, count or index.
    pub fn index(&mut self) -> Option<usize> {
        self.number()?.try_into().ok()
    }

    /// The next counted bytes.
    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let len = self.index()?;
        self.0.split_off(..len)
    }

    /// The next counted text.
    pub fn text(&mut self) -> Option<&'a str> {
        std::str::from_utf8(self.bytes()?).ok()
    }

    /// A count, then that many items. Memory grows only as items are really found.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.number()?).map(|_| item(self)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn round_trips_and_refuses_cut_input() {
        let mut out = Writer::default();
        out.number(0).number(128).number(u64::MAX).text("héllo");
        let read = |bytes| {
            let mut input = Reader(bytes);
            Some((input.number()?, input.number()?, input.number()?, input.text()?))
        };
        assert_eq!(read(&out.0), Some((0, 128, u64::MAX, "héllo")));
        assert!((0..out.0.len()).all(|len| read(&out.0[..len]).is_none()));
    }
}
