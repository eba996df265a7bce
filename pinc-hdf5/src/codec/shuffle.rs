//! The shuffle: first byte of all values, then the second, and so on. Bytes after the last whole
//! value stay where they are.

use multiversion::multiversion;

pub(super) fn apply(size: usize, values: &[u8], planes: &mut [u8]) {
    let (size, whole) = keep_rest(size, values, planes);
    let (values, planes) = (&values[..whole], &mut planes[..whole]);
    match size {
        _ if whole == 0 => {}
        2 => split_2(values, planes),
        4 => split_4(values, planes),
        8 => split_8(values, planes),
        _ => transpose(size, values, planes),
    }
}

pub(super) fn undo(size: usize, planes: &[u8], values: &mut [u8]) {
    let (size, whole) = keep_rest(size, planes, values);
    let (planes, values) = (&planes[..whole], &mut values[..whole]);
    match size {
        _ if whole == 0 => {}
        2 => join_2(planes, values),
        4 => join_4(planes, values),
        8 => join_8(planes, values),
        _ => transpose(whole / size, planes, values),
    }
}

/// Copies what is not shuffled, and gives the size of a value and the bytes that are.
fn keep_rest(size: usize, input: &[u8], output: &mut [u8]) -> (usize, usize) {
    let whole = if size > 1 { input.len() / size * size } else { 0 };
    output[whole..].copy_from_slice(&input[whole..]);
    (size, whole)
}

fn transpose(columns: usize, input: &[u8], output: &mut [u8]) {
    for (column, row) in output.chunks_exact_mut(input.len() / columns).enumerate() {
        row.iter_mut()
            .zip(input[column..].iter().step_by(columns))
            .for_each(|(to, from)| *to = *from);
    }
}

/// The loops for one size of value, in a form that the compiler turns into vector code.
macro_rules! planes {
    ($split:ident, $join:ident, $word:ty, $($plane:ident $index:literal),*) => {
        #[multiversion(targets("x86_64+avx2"))]
        fn $split(values: &[u8], mut planes: &mut [u8]) {
            let values = values.as_chunks().0;
            $(let $plane = &mut planes.split_off_mut(..values.len()).unwrap_or_default()[..values.len()];)*
            for at in 0..values.len() {
                let word = <$word>::from_le_bytes(values[at]);
                $($plane[at] = (word >> (8 * $index)) as u8;)*
            }
        }

        #[multiversion(targets("x86_64+avx2"))]
        fn $join(planes: &[u8], values: &mut [u8]) {
            let values = values.as_chunks_mut().0;
            $(let $plane = &planes[$index * values.len()..][..values.len()];)*
            for at in 0..values.len() {
                values[at] = ($(<$word>::from($plane[at]) << (8 * $index))|*).to_le_bytes();
            }
        }
    };
}

planes!(split_2, join_2, u16, a 0, b 1);
planes!(split_4, join_4, u32, a 0, b 1, c 2, d 3);
planes!(split_8, join_8, u64, a 0, b 1, c 2, d 3, e 4, f 5, g 6, h 7);
