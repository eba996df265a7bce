//! The shuffle: first byte of all values, then the second, and so on. Bytes after the last whole
//! value stay where they are.

use multiversion::multiversion;

pub(super) fn apply(size: usize, values: &[u8], planes: &mut [u8]) {
    let (size, whole) = keep_rest(size, values, planes);
    let (values, planes) = (&values[..whole], &mut planes[..whole]);
    match size {
        _ if whole == 0 => {}
        2 => split::<2>(values, planes),
        4 => split::<4>(values, planes),
        8 => split::<8>(values, planes),
        _ => transpose(size, values, planes),
    }
}

pub(super) fn undo(size: usize, planes: &[u8], values: &mut [u8]) {
    let (size, whole) = keep_rest(size, planes, values);
    let (planes, values) = (&planes[..whole], &mut values[..whole]);
    match size {
        _ if whole == 0 => {}
        2 => join::<2>(planes, values),
        4 => join::<4>(planes, values),
        8 => join::<8>(planes, values),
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

#[multiversion(targets("x86_64+avx2"))]
fn split<const SIZE: usize>(values: &[u8], planes: &mut [u8]) {
    let values = values.as_chunks::<SIZE>().0;
    let mut rest = planes.chunks_exact_mut(values.len());
    let mut planes: [&mut [u8]; SIZE] =
        std::array::from_fn(|_| &mut rest.next().unwrap_or_default()[..values.len()]);
    for (index, value) in values.iter().enumerate() {
        planes.iter_mut().zip(value).for_each(|(plane, &byte)| plane[index] = byte);
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn join<const SIZE: usize>(planes: &[u8], values: &mut [u8]) {
    let values = values.as_chunks_mut::<SIZE>().0;
    let len = values.len();
    let planes: [&[u8]; SIZE] = std::array::from_fn(|plane| &planes[plane * len..][..len]);
    for (index, value) in values.iter_mut().enumerate() {
        *value = planes.map(|plane| plane[index]);
    }
}
