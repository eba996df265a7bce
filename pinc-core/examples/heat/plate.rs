//! Heat spreading on a plate with insulated edges. Each rank holds one tile, with ghost cells.

use std::f64::consts::PI;
use std::ops::Range;

use pinc_core::{Layout, Result, World};

pub(crate) const NY: usize = 240;
pub(crate) const NX: usize = 320;
/// Diffusivity times the time step, over the square of the spacing. It is stable up to 0.25.
const RATE: f64 = 0.2;
const AMBIENT: f64 = 290.0;
/// The first state is a sum of waves: half periods along y and along x, and kelvins.
const WAVES: [(usize, usize, f64); 4] = [(1, 2, 12.0), (4, 3, 9.0), (7, 11, 14.0), (19, 16, 8.0)];

/// The exact solution of the scheme: each wave keeps its shape, and decays by a factor per step.
pub(crate) fn exact(step: usize, y: usize, x: usize) -> f64 {
    let wave = |&(ky, kx, height): &(usize, usize, f64)| {
        let (wy, wx) = (PI * ky as f64 / NY as f64, PI * kx as f64 / NX as f64);
        let decay = 1.0 - RATE * (4.0 - 2.0 * wy.cos() - 2.0 * wx.cos());
        height
            * decay.powi(step as i32)
            * (wy * (y as f64 + 0.5)).cos()
            * (wx * (x as f64 + 0.5)).cos()
    };
    AMBIENT + WAVES.iter().map(wave).sum::<f64>()
}

pub(crate) struct Tile {
    pub(crate) rows: Range<usize>,
    pub(crate) columns: Range<usize>,
    pub(crate) cells: Vec<f64>,
    /// The ranks above, below, to the left and to the right.
    neighbours: [Option<usize>; 4],
}

impl Tile {
    /// This rank's part of a grid of ranks that is as square as can be.
    pub(crate) fn new(world: &World) -> Self {
        let (rank, ranks) = (world.rank(), world.size());
        let down = (1..=ranks.isqrt()).rfind(|down| ranks % down == 0).unwrap_or(1);
        let (across, row, column) = (ranks / down, rank / (ranks / down), rank % (ranks / down));
        let share =
            |len: usize, part: usize, parts: usize| len * part / parts..len * (part + 1) / parts;
        let (rows, columns) = (share(NY, row, down), share(NX, column, across));
        let neighbours = [
            (row > 0).then(|| rank - across),
            (row + 1 < down).then(|| rank + across),
            (column > 0).then(|| rank - 1),
            (column + 1 < across).then(|| rank + 1),
        ];
        Self { cells: vec![0.0; (rows.len() + 2) * (columns.len() + 2)], rows, columns, neighbours }
    }

    /// The cells without the ghosts.
    pub(crate) fn interior(&self) -> Layout {
        let (ny, nx) = (self.rows.len(), self.columns.len());
        Layout::new(&[ny + 2, nx + 2]).select((1..=ny, 1..=nx))
    }

    /// Each cell's place on the plate, and in `cells`.
    pub(crate) fn places(&self) -> impl Iterator<Item = (usize, usize, usize)> + use<> {
        let (columns, width) = (self.columns.clone(), self.columns.len() + 2);
        self.rows.clone().zip(1..).flat_map(move |(y, row)| {
            columns.clone().zip(1..).map(move |(x, column)| (y, x, row * width + column))
        })
    }

    /// Fills the ghost cells from the neighbours, or at an edge with the edge's own values.
    fn exchange_halos(&mut self, world: &World) -> Result<()> {
        let (ny, nx) = (self.rows.len(), self.columns.len());
        let row = |row: usize| Vec::from_iter((1..=nx).map(|column| row * (nx + 2) + column));
        let column = |column: usize| Vec::from_iter((1..=ny).map(|row| row * (nx + 2) + column));
        let edges = [row(1), row(ny), column(1), column(nx)];
        let ghosts = [row(0), row(ny + 1), column(0), column(nx + 1)];
        for ((edge, ghosts), neighbour) in edges.iter().zip(ghosts).zip(self.neighbours) {
            let outgoing: Vec<f64> = edge.iter().map(|&at| self.cells[at]).collect();
            let mut incoming = outgoing.clone();
            if let Some(peer) = neighbour {
                world.send_receive(0, (peer, &outgoing), (peer, &mut incoming))?;
            }
            ghosts.into_iter().zip(incoming).for_each(|(at, value)| self.cells[at] = value);
        }
        Ok(())
    }

    pub(crate) fn step(&mut self, world: &World) -> Result<()> {
        self.exchange_halos(world)?;
        let (old, width) = (self.cells.clone(), self.columns.len() + 2);
        for (.., at) in self.places() {
            let around = old[at - width] + old[at + width] + old[at - 1] + old[at + 1];
            self.cells[at] += RATE * (around - 4.0 * old[at]);
        }
        Ok(())
    }
}
