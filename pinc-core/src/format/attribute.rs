//! Attributes and their values.

use std::alloc::{Layout, handle_alloc_error};
use std::borrow::Cow;

use bytemuck::{cast_slice, cast_slice_mut};

use super::Var;
use super::bytes::Bytes;
use super::name::Name;
use crate::convert::Conversion;
use crate::error::{Result, ensure, error};
use crate::types::{Scalar, scalar};
use crate::{Char, DataType, Value, Values, memory};

pub(super) const FILL_VALUE: &str = "_FillValue";
/// Stands for a null pointer that C has written as a string. It reads as an empty one.
const NULL_STRING: &[u8] = b"\xff\xfe\xffnull\xff";

/// What an attribute is made from: text, a number, or a slice, array or vector of numbers.
/// It is stored in the type it is given in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeValue {
    pub(super) data_type: DataType,
    /// Big endian, as in a classic file. Each string ends in a NUL.
    pub(super) bytes: Bytes,
}

#[inline]
fn to_big_endian(native: &mut [u8], data_type: DataType) {
    if cfg!(target_endian = "little") {
        native.chunks_exact_mut(data_type.size()).for_each(<[u8]>::reverse);
    }
}

impl AttributeValue {
    fn new<T: Value>(values: &[T]) -> Self {
        Self::of_bytes(cast_slice(values), T::TYPE)
    }

    fn of_bytes(given: &[u8], data_type: DataType) -> Self {
        let store = |bytes: &mut [u8]| {
            bytes.copy_from_slice(given);
            to_big_endian(bytes, data_type);
        };
        // As any `From` does, this gives up if memory is short.
        let short = |_| handle_alloc_error(Layout::for_value(given));
        Self { data_type, bytes: Bytes::build(given.len(), store).unwrap_or_else(short).0 }
    }

    /// Native values of type `from`, to be stored as `to`. Those that do not fit become the
    /// default fill value; the index of the first is given too.
    pub(crate) fn converted(
        from: DataType,
        values: &[u8],
        to: DataType,
    ) -> Result<(Self, Option<usize>)> {
        let conversion = Conversion::encoding(from, to, to.default_fill())?;
        let len = values.len() / from.size() * to.size();
        let (bytes, misfit) = Bytes::build(len, |bytes| conversion.run(values, bytes))?;
        Ok((Self { data_type: to, bytes }, misfit))
    }

    /// A list of netCDF-4's type `string`. Each ends at its first NUL, if it has one.
    pub fn strings<S: AsRef<[u8]>>(strings: impl IntoIterator<Item = S>) -> Self {
        let mut bytes = Vec::new();
        for string in strings {
            bytes.extend(string.as_ref().iter().take_while(|&&byte| byte != 0).chain(&[0]));
        }
        Self { data_type: DataType::String, bytes: bytes.into() }
    }

    /// The type it is stored in.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The number of values, or of bytes of text.
    #[inline]
    pub fn len(&self) -> usize {
        match self.data_type {
            DataType::String => memchr::memchr_iter(0, &self.bytes).count(),
            other => self.bytes.len() / other.size(),
        }
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    /// The same values, to be stored as another type.
    ///
    /// # Errors
    /// If a value does not fit, or one of the two types is text.
    pub fn stored_as(&self, data_type: DataType) -> Result<Self> {
        let store =
            |bytes: &mut _| self.decode(data_type, bytes).map(|()| to_big_endian(bytes, data_type));
        let (bytes, stored) = Bytes::build(self.len() * data_type.size(), store)?;
        stored.map(|()| Self { data_type, bytes })
    }

    fn decode(&self, to: DataType, output: &mut [u8]) -> Result<()> {
        let misfit = Conversion::decoding(self.data_type, to)?.run(&self.bytes, output);
        misfit.map_or(Ok(()), |index| Err(error!(OutOfRange, "value {index} does not fit {to}")))
    }

    /// The one value as `data_type`, if that loses nothing.
    pub(super) fn exactly(&self, data_type: DataType) -> Option<Self> {
        if data_type == DataType::String {
            let is_text = matches!(self.data_type, DataType::Char | DataType::String);
            return is_text.then(|| Self::strings([&self.bytes[..]]));
        }
        let converted = (self.len() == 1).then(|| self.stored_as(data_type).ok())??;
        (converted.stored_as(self.data_type).ok()? == *self).then_some(converted)
    }
}

impl<T: Value> From<T> for AttributeValue {
    fn from(value: T) -> Self {
        Self::new(&[value])
    }
}

macro_rules! from_values {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Value, $($generics)*> From<$type> for AttributeValue {
            fn from(values: $type) -> Self {
                Self::new(&values[..])
            }
        }
    )*};
}

from_values!([] &[T], [] Vec<T>, [] &Vec<T>, [const N: usize] [T; N], [const N: usize] &[T; N]);

macro_rules! from_text {
    ($($type:ty),*) => {$(
        impl From<$type> for AttributeValue {
            fn from(text: $type) -> Self {
                Self::new(Char::from_bytes(text.as_bytes()))
            }
        }
    )*};
}

from_text!(&str, String, &String);

impl From<&Values> for AttributeValue {
    fn from(values: &Values) -> Self {
        Self::of_bytes(values.as_bytes(), values.data_type())
    }
}

impl From<&Attribute> for AttributeValue {
    fn from(attribute: &Attribute) -> Self {
        attribute.value.clone()
    }
}

/// A named text or list of numbers that describes a variable or the whole file.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub(crate) name: Name,
    pub(super) value: AttributeValue,
}

impl Attribute {
    /// One as it is found in a file.
    pub(crate) fn found(name: &str, data_type: DataType, bytes: Vec<u8>) -> Self {
        let value = AttributeValue { data_type, bytes: bytes.into() };
        Self { name: Name::stored(name.as_bytes()), value }
    }

    /// The same with strings, of which some may be null.
    pub(crate) fn of_strings(name: &str, strings: &[Option<Vec<u8>>]) -> Self {
        let value =
            AttributeValue::strings(strings.iter().map(|it| it.as_deref().unwrap_or(NULL_STRING)));
        Self { name: Name::stored(name.as_bytes()), value }
    }

    /// There are none unless it is of the type `string`.
    pub(crate) fn stored_strings(&self) -> impl Iterator<Item = Option<&[u8]>> {
        let bytes = if self.data_type() == DataType::String { self.stored() } else { &[] };
        let strings = bytes.split_inclusive(|&byte| byte == 0).map(|it| &it[..it.len() - 1]);
        strings.map(|string| Some(string).filter(|&it| it != NULL_STRING))
    }

    pub(crate) fn stored(&self) -> &[u8] {
        &self.value.bytes
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.name.as_str()
    }

    /// The type it is stored in.
    pub fn data_type(&self) -> DataType {
        self.value.data_type
    }

    /// The number of values, or of bytes of text.
    pub fn len(&self) -> usize {
        self.value.len()
    }

    /// Whether it has no values.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Its text, less any NULs at the end, with U+FFFD for what is not UTF-8.
    /// `values::<Char>()` gives the exact bytes.
    ///
    /// # Errors
    /// If it holds numbers, or several strings.
    pub fn text(&self) -> Result<Cow<'_, str>> {
        let (name, AttributeValue { data_type, bytes }) = (&self.name, &self.value);
        let is_text = matches!(data_type, DataType::Char | DataType::String);
        ensure!(is_text, TypeMismatch, "{name} is {data_type}, not text");
        let is_one = *data_type == DataType::Char || self.len() <= 1;
        ensure!(is_one, ShapeMismatch, "{name} has {} strings, not 1", self.len());
        let bytes = self.stored_strings().next().map_or(&bytes[..], Option::unwrap_or_default);
        let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        Ok(String::from_utf8_lossy(&bytes[..end]))
    }

    /// Its strings, or its [`text`](Self::text) as the only one.
    ///
    /// # Errors
    /// If it holds numbers.
    pub fn strings(&self) -> Result<Vec<Cow<'_, str>>> {
        if self.data_type() != DataType::String {
            return Ok(vec![self.text()?]);
        }
        Ok(self
            .stored_strings()
            .map(|it| String::from_utf8_lossy(it.unwrap_or_default()))
            .collect())
    }

    /// Its values, converted to `T`.
    ///
    /// # Errors
    /// If a value does not fit `T`, or only one of the two is text.
    pub fn values<T: Value>(&self) -> Result<Vec<T>> {
        let mut values = memory::zeroed(self.len(), "values of an attribute")?;
        let decoded = self.value.decode(T::TYPE, cast_slice_mut(&mut values));
        decoded.map_err(|error| error.during(format_args!("reading {}", self.name)))?;
        Ok(values)
    }

    /// Its values, in their own type.
    ///
    /// # Errors
    /// If it holds neither numbers nor characters.
    pub fn to_values(&self) -> Result<Values> {
        let mut values = Values::zeros(self.data_type(), self.len())?;
        self.value.decode(self.data_type(), values.as_bytes_mut()).map(|()| values)
    }

    /// Its only value, converted to `T`.
    ///
    /// # Errors
    /// As for [`values`](Self::values), or if there is not exactly one.
    pub fn value<T: Value>(&self) -> Result<T> {
        let values = self.values()?;
        ensure!(self.len() == 1, ShapeMismatch, "{} has {} values, not 1", self.name, self.len());
        Ok(values[0])
    }
}

impl Var {
    pub(crate) fn has_fill_value(&self) -> bool {
        self.attributes.named(FILL_VALUE).is_some()
    }

    /// Its `_FillValue`, if that converts exactly, or else the default of its type. Big endian.
    pub(crate) fn fill_value(&self) -> Scalar {
        let own = self.attributes.named(FILL_VALUE).map(|own| &own.value);
        match own {
            Some(_) if !self.data_type.is_value() => None,
            Some(own) if own.data_type == self.data_type && own.len() == 1 => {
                Some(scalar(&own.bytes))
            }
            _ => own.and_then(|own| own.exactly(self.data_type)).map(|it| scalar(&it.bytes)),
        }
        .unwrap_or_else(|| self.data_type.default_fill())
    }
}
