//! The typed Rust API.

mod background;
mod batch;
mod behind;
mod data;
mod file;
mod foreign;
mod ids;
mod inquire;
#[cfg(feature = "ndarray")]
mod ndarray;
mod options;
mod raw;
mod schema;
pub mod tools;

pub use self::background::Background;
pub use self::batch::Batch;
pub use self::behind::{Behind, Failure};
pub use self::data::{Sink, Source};
pub use self::file::File;
pub use self::foreign::{Foreign, Places};
pub use self::ids::{AttributeOwner, DimId, DimKey, Global, VarId, VarKey};
pub use self::inquire::{Dimension, Variable};
pub use self::options::{Options, append, create, open};
pub use self::raw::{Raw, Transfer};
pub use self::schema::{FinishError, Schema};
