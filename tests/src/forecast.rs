//! Runs the Fortran example `weather`, and checks its history against the same model in Rust.

use std::path::Path;
use std::process::Command;

use crate::{assert_valid, libnetcdf, succeed};

const NX: usize = 48;
const NY: usize = 36;

fn advance(temp: &[f64]) -> Vec<f64> {
    let next = |cell: usize| {
        let at = |dx: usize, dy: usize| temp[(cell / NX + dy) % NY * NX + (cell + dx) % NX];
        0.4 * at(0, 0) + 0.3 * at(NX - 1, 0) + 0.1 * (at(1, 0) + at(0, NY - 1) + at(0, 1))
    };
    (0..NX * NY).map(next).collect()
}

/// Starts it in `folder` on 3 ranks, and restarts it on 2.
pub fn forecast(folder: &Path, on_ranks: impl Fn(usize) -> Command) {
    succeed(on_ranks(3).arg("start"));
    succeed(on_ranks(2).arg("restart"));
    let history = folder.join("history.nc");
    assert_valid(&history);
    let file = libnetcdf(&history).unwrap();
    let values = |name| file.variable(name).unwrap().get_values::<f64, _>(..).unwrap();
    assert_eq!(values("step"), [5.0, 10.0, 15.0, 20.0, 25.0, 30.0, 35.0, 40.0]);

    let distance = |cell: usize| (cell % NX).abs_diff(11).pow(2) + (cell / NX).abs_diff(17).pow(2);
    let warmth = |cell| 280.0 + 20.0 / (1.0 + distance(cell) as f64 / 25.0);
    let mut temp = Vec::from_iter((0..NX * NY).map(warmth));
    for record in values("temp").chunks(NX * NY) {
        (0..5).for_each(|_| temp = advance(&temp));
        assert!(record.iter().zip(&temp).all(|(stored, own)| (stored - own).abs() < 1e-4));
    }
}
