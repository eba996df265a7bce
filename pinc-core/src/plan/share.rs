//! How a rank describes its requests to one that will write or read for it.
//!
//! A regular pattern takes a few bytes, whatever its size. Of a list, only the runs that the
//! other rank needs are sent, and only once for all the variables that use it.

use std::ops::Range;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use pinc_comm::internal::{Reader, Writer};

use super::Footprint;
use crate::selection::Runs;

/// Each share is a footprint, and those of its values that concern the other rank.
pub(crate) fn encode_shares<'a>(
    shares: impl ExactSizeIterator<Item = (&'a Footprint, impl Iterator<Item = Range<u64>>)>,
) -> Vec<u8> {
    let mut footprints = Writer(Vec::with_capacity(128));
    let mut lists: Vec<(Arc<Runs>, Vec<Range<u64>>)> = Vec::new();
    let mut numbers = HashMap::new();
    footprints.index(shares.len());
    for (footprint, values) in shares {
        footprint.encode(&mut footprints, |runs| {
            let number = *numbers.entry(Arc::as_ptr(runs)).or_insert(lists.len());
            if number == lists.len() {
                lists.push((runs.clone(), Vec::new()));
            }
            lists[number].1.extend(values);
            number
        });
    }

    let mut out = Writer(Vec::with_capacity(256));
    out.index(lists.len());
    for (runs, mut parts) in lists {
        merge(&mut parts, 0);
        runs.encode(&parts, &mut out);
    }
    out.0.extend(footprints.0);
    out.0
}

/// The footprints are right for the bytes that concern this rank, though their values are numbered
/// differently from the sender's. Lists are expanded within the `budget`.
pub(crate) fn decode_shares(input: &mut Reader<'_>, budget: &mut usize) -> Option<Vec<Footprint>> {
    let lists = input.list(|input| Runs::decode(input).map(Arc::new))?;
    lists.iter().for_each(|runs| runs.limit_expansion(budget));
    input.list(|input| Footprint::decode(input, &lists))
}

/// Sorts ranges, and joins those that are at most `gap` apart.
pub(crate) fn merge(ranges: &mut Vec<Range<u64>>, gap: u64) {
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, last| {
        let joins = next.start <= last.end.saturating_add(gap);
        if joins {
            last.end = last.end.max(next.end);
        }
        joins
    });
}
