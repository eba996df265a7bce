//! What a variable's attributes say about its values: which are missing, and what the others stand
//! for. The rules are those of the NetCDF User Guide and of CF, as netCDF4-python applies them.

mod mask;
mod numbers;
mod scale;

use self::numbers::{ends, exactly, holding, promoted, range};
pub use self::scale::misfit_error;
use crate::format::{Attribute, Var};
use crate::{AnyValue, DataType, Result, Values};

/// How the stored values of one variable are masked and scaled, by `_FillValue`, `missing_value`,
/// `valid_min`, `valid_max`, `valid_range`, `scale_factor`, `add_offset` and `_Unsigned`.
///
/// [`File::get_unpacked`](crate::File::get_unpacked) and [`put_packed`](crate::File::put_packed)
/// apply it. For a batch or an independent call, get it from
/// [`Variable::packing`](crate::Variable::packing), and move [`Values`].
#[derive(Clone, Debug, PartialEq)]
pub struct Packing {
    stored: DataType,
    /// The stored type, or its unsigned twin under `_Unsigned`.
    meant: DataType,
    /// All of `missing_value`, and then the fill value. They are of the stored type.
    markers: Vec<AnyValue>,
    /// Whether the fill value means "missing". Without a `_FillValue`, any byte is likely data.
    masks_fill: bool,
    limits: [Option<Limit>; 2],
    /// `scale_factor` and `add_offset`, with their types.
    scaling: [Option<(AnyValue, DataType)>; 2],
    ignored: Vec<&'static str>,
}

/// An end of the valid range.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Limit {
    value: AnyValue,
    /// Whether it is of the stored type, and so is unsigned if the values are.
    is_stored: bool,
}

fn unsigned(data_type: DataType) -> DataType {
    use DataType::*;
    let twins = [(I8, U8), (I16, U16), (I32, U32), (I64, U64)];
    twins.into_iter().find(|twin| twin.0 == data_type).map_or(data_type, |twin| twin.1)
}

/// An attribute's values. A text counts only if it is one character.
fn values_of(attribute: &Attribute) -> Option<Vec<AnyValue>> {
    if attribute.data_type() == DataType::Char {
        let text = attribute.stored();
        let is_one = text.iter().skip(1).all(|&byte| byte == 0);
        return is_one.then(|| vec![AnyValue::Char(text.first().copied().unwrap_or(0))]);
    }
    Some(attribute.to_values().ok()?.iter().collect())
}

impl Packing {
    /// The attributes that mask values, and those that scale them.
    #[doc(hidden)]
    pub const ATTRIBUTES: [&str; 7] = [
        "_FillValue",
        "missing_value",
        "valid_min",
        "valid_max",
        "valid_range",
        "scale_factor",
        "add_offset",
    ];

    pub(crate) fn of(var: &Var) -> Result<Self> {
        let (stored, attribute) = (var.data_type, |name| var.attributes.named(name));
        let mut default = Values::zeros(stored, 1)?;
        let bytes = default.as_bytes_mut();
        bytes.copy_from_slice(&stored.default_fill()[..stored.size()]);
        cfg!(target_endian = "little").then(|| bytes.reverse());
        let is_true = |it: &Attribute| it.text().is_ok_and(|it| it.eq_ignore_ascii_case("true"));
        let is_unsigned = attribute("_Unsigned").is_some_and(is_true);
        let mut this = Self {
            stored,
            meant: if is_unsigned { unsigned(stored) } else { stored },
            markers: Vec::new(),
            masks_fill: true,
            limits: [None; 2],
            scaling: [None; 2],
            ignored: Vec::new(),
        };
        let is_packed = attribute("scale_factor").or(attribute("add_offset")).is_some();
        let [fill, missing, least, greatest, both, factor, offset] = Self::ATTRIBUTES.map(|name| {
            let given = attribute(name)?;
            let usable = values_of(given).and_then(|values| match name {
                "_FillValue" | "missing_value" => this.as_stored(&values),
                "scale_factor" | "add_offset" => {
                    let is_number = ![stored, given.data_type()].contains(&DataType::Char);
                    (is_number && values.len() == 1).then(|| Limit::all(values, false))
                }
                _ => this.as_limits(name, (values, given.data_type()), is_packed),
            });
            this.ignored.extend(usable.is_none().then_some(name));
            usable.map(|values| (values, given.data_type()))
        });

        let fill = fill.filter(|(values, _)| !values.is_empty());
        this.masks_fill = fill.is_some() || !matches!(stored, DataType::I8 | DataType::U8);
        let given = missing.iter().chain(&fill).flat_map(|(values, _)| values).map(|it| it.value);
        this.markers = given.chain(default.iter().filter(|_| fill.is_none())).collect();
        let one = |it: Option<(Vec<Limit>, DataType)>| {
            it.and_then(|(values, data_type)| (values.len() == 1).then(|| (values[0], data_type)))
        };
        this.limits = match both.as_ref().map(|(values, _)| &values[..]) {
            _ if stored == DataType::Char => [None; 2],
            Some(&[least, greatest]) => [Some(least), Some(greatest)],
            _ => [least, greatest].map(|it| one(it).map(|(limit, _)| limit)),
        };
        this.scaling = [factor, offset].map(|it| one(it).map(|(it, of)| (it.value, of)));
        Ok(this)
    }

    /// The same values in the stored type. Under `_Unsigned`, large ones become negative.
    fn as_stored(&self, values: &[AnyValue]) -> Option<Vec<Limit>> {
        let all = |to| values.iter().map(|&it| exactly(it, to)).collect::<Option<Vec<_>>>();
        let signed = |value| match (value, ends(self.stored).last()) {
            (AnyValue::Integer(it), Some(most)) if it > most => {
                AnyValue::Integer(it - 2 * (most + 1))
            }
            _ => value,
        };
        let values = all(self.stored).or_else(|| all(self.meant))?;
        Some(Limit::all(values.into_iter().map(signed), true))
    }

    /// A limit may have a wider type than the variable.
    fn as_limits(
        &self,
        name: &str,
        (values, given): (Vec<AnyValue>, DataType),
        is_packed: bool,
    ) -> Option<Vec<Limit>> {
        // Only a limit of the stored type gives large unsigned numbers as negative ones.
        let is_plain = self.meant != self.stored
            && given.size() > self.stored.size()
            && (name == "valid_min" || values.last().is_some_and(|it| it.to_f64() >= 0.0));
        let exact = self.as_stored(&values).filter(|_| !is_plain);
        if exact.is_some() || [self.stored, given].contains(&DataType::Char) {
            return exact;
        }
        // Some writers give the range of packed integers unpacked.
        let is_unpacked = is_packed && range(self.stored).is_some() && range(given).is_none();
        (!is_unpacked).then(|| Limit::all(values, false))
    }

    /// The same masks, for values that stay as they are stored.
    #[must_use]
    pub fn without_scaling(mut self) -> Self {
        (self.meant, self.scaling) = (self.stored, [None; 2]);
        self
    }

    /// The attributes that do not suit the variable's type, and so have no effect.
    pub fn ignored(&self) -> &[&'static str] {
        &self.ignored
    }

    /// Whether the variable has a `scale_factor` or an `add_offset`.
    pub fn is_scaled(&self) -> bool {
        self.scaling.iter().any(Option::is_some)
    }

    /// The type in the file, and the one that its bits stand for: the same, or unsigned.
    #[doc(hidden)]
    pub fn types(&self) -> [DataType; 2] {
        [self.stored, self.meant]
    }

    /// Whether unpacking computes anything. One attribute that changes no value does not change the
    /// type either.
    #[doc(hidden)]
    pub fn computes(&self) -> bool {
        self.factor_and_offset() != [1.0, 0.0] || self.scaling.iter().all(Option::is_some)
    }

    fn factor_and_offset(&self) -> [f64; 2] {
        let [factor, offset] = self.scaling.map(|it| it.map(|(value, _)| value.to_f64()));
        [factor.unwrap_or(1.0), offset.unwrap_or(0.0)]
    }

    /// The same, where both are integers.
    fn whole_factor_and_offset(&self) -> [i128; 2] {
        [0, 1].map(|which| match self.scaling[which] {
            Some((AnyValue::Integer(value), _)) => value,
            _ => self.factor_and_offset()[which] as i128,
        })
    }

    /// The type that values are unpacked in. Integers get one that holds every result, if any does.
    pub fn unpacked_type(&self) -> DataType {
        let types = self.scaling.iter().flatten().map(|(_, data_type)| *data_type);
        if !self.computes() {
            return self.meant;
        }
        if types.clone().chain([self.meant]).all(|it| range(it).is_some()) {
            let [factor, offset] = self.whole_factor_and_offset();
            let products = ends(self.meant).map(|end| end.saturating_mul(factor));
            let results = products.flat_map(|it| [it, it.saturating_add(offset)]);
            let all = types.chain([self.meant]).flat_map(ends).chain(results);
            let widest = if self.meant == DataType::U64 { self.meant } else { DataType::I64 };
            return holding(all).unwrap_or(widest);
        }
        match self.scaling[0] {
            Some((_, of))
                if self.factor_and_offset() == [1.0, 0.0] && promoted(self.meant, of) == of =>
            {
                of
            }
            _ => types.fold(self.meant, promoted),
        }
    }
}

impl Limit {
    fn all(values: impl IntoIterator<Item = AnyValue>, is_stored: bool) -> Vec<Self> {
        values.into_iter().map(|value| Self { value, is_stored }).collect()
    }
}
