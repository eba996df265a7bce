//! The differences between the variables of two files that hold no numbers or text.

use pinc_core::{DataType, Variable};

use super::header::Difference;
use crate::Result;
use crate::input::Input;
use crate::stream::{NO_OFFSETS, strings};

/// The first `show` differing strings of each pair, and at least one. Local.
pub(super) fn compare(
    inputs: [&Input; 2],
    pairs: &[[Variable<'_>; 2]],
    show: usize,
) -> Result<Vec<Difference>> {
    let mut all = Vec::new();
    for pair in pairs.iter().filter(|pair| !pair[0].data_type().is_value()) {
        let (name, data_type, most) =
            (pair[0].name(), pair[0].data_type(), all.len() + show.max(1));
        if data_type != DataType::String {
            return Err(format!(
                "pinc does not read {data_type} values; leave `{name}` out with -x"
            )
            .into());
        }
        let rows = pair.iter().filter_map(|var| var.shape().first().copied()).min();
        let shape = rows.into_iter().chain(pair[0].shape().into_iter().skip(1)).collect();
        strings::each(shape, |array, piece| {
            let slab = array.slab(piece, NO_OFFSETS);
            let [a, b] =
                [0, 1].map(|it| inputs[it].file.get_strings_independent(pair[it].id(), &slab));
            let differing =
                a?.into_iter().zip(b?).zip(piece.values.clone()).filter(|((a, b), _)| a != b);
            all.extend(differing.take(most - all.len()).map(|((a, b), flat)| Difference {
                kind: "string",
                name: format!("{name}{:?}", array.index(flat)),
                a: Some(format!("{a:?}")),
                b: Some(format!("{b:?}")),
            }));
            Ok(())
        })?;
    }
    Ok(all)
}
