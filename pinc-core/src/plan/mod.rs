//! Who moves which bytes in which round. All of it is pure.
//!
//! A file is cut into *windows* of equal size. A rank handles one window at a time, so memory
//! does not grow with the data.

mod coverage;
mod distribution;
mod domains;
mod footprint;
mod moves;
#[cfg(test)]
mod scale;
mod share;
mod strategy;
mod sweep;
mod tuning;

pub(crate) use self::coverage::Coverage;
pub(crate) use self::distribution::{Description, Distribution, Leg, Round};
pub(crate) use self::domains::{Activity, Domain, Domains};
pub(crate) use self::footprint::{Direction, Footprint};
pub(crate) use self::moves::{Moves, within};
pub(crate) use self::share::{decode_shares, encode_shares, merge};
pub(crate) use self::strategy::Summary;
pub(crate) use self::sweep::{Cursor, Piece, Sweep, overlap};
pub(crate) use self::tuning::{Site, Tuning};
