//! The typed Rust API.

mod append;
mod background;
mod batch;
pub mod cdl;
pub mod conformance;
mod data;
mod file;
mod ids;
mod inquire;
mod merge;
#[cfg(feature = "ndarray")]
mod ndarray;
mod options;
mod output;
mod packed;
pub(crate) mod raw;
mod requests;
mod schema;
mod strings;
pub mod tools;

pub use self::append::Columns;
pub use self::background::Background;
pub use self::batch::Batch;
pub use self::data::{Sink, Source};
pub use self::file::File;
pub use self::ids::{AttributeOwner, DimId, DimKey, DimList, Global, VarId, VarKey};
pub use self::inquire::{Dimension, Variable};
pub use self::options::{Options, append, create, open};
pub use self::output::{await_background, worse};
pub use self::requests::{Failures, first_failure};
pub use self::schema::{FinishError, Schema};
