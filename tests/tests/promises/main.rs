//! What a release has promised: its public names stay, and its files open.

mod fixtures;
mod surface;
