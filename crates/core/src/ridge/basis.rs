//! The functions that a fit is a weighted sum of, and products with their values that never hold
//! more than a tile.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::Arc;

use faer::{Mat, MatMut, MatRef};

use super::kernel::Kernel;
use super::points::Points;
use super::tile::{Shape, Tile};
use crate::base::error::Result;
use crate::base::job;
use crate::base::random::Random;
use crate::linalg::matrix::{Dense, entries, in_order, pieces};
use crate::linalg::thin::{add_product, add_transposed};

/// A tile stays in the second-level cache between being filled and being multiplied.
const TILE_ROWS: usize = 256;
const TILE_COLUMNS: usize = 96;
/// The rows of a product are shared among this many tasks, or among all threads if they are more.
const TASKS: usize = 16;
pub(super) const MOST_MONOMIALS: usize = 4000;

#[derive(Debug, Clone)]
pub(crate) enum Basis {
    /// The kernel about each centre: the training rows, or landmarks among them.
    Kernel { kernel: Kernel, centres: Arc<Points> },
    /// `√(2/D) cos 2π(⟨frequency, x⟩ + phase)`
    Waves { frequencies: Arc<Points>, phases: Vec<f64> },
    /// Each is a coefficient, and the axes that it multiplies.
    Monomials(Vec<(f64, Vec<usize>)>),
}

impl Basis {
    /// Random Fourier features for the rbf kernel (Rahimi and Recht, 2007).
    pub fn waves(count: usize, axes: usize, gamma: f64, seed: u64) -> Self {
        let mut random = Random::new(seed);
        let (mut frequencies, mut phases) = (vec![Vec::new(); axes], Vec::new());
        for _ in 0..count {
            for axis in &mut frequencies {
                axis.push((2.0 * gamma).sqrt() * random.normal() / TAU);
            }
            phases.push(random.uniform());
        }
        Self::Waves { frequencies: Arc::new(Points(frequencies)), phases }
    }

    /// The terms of a linear or polynomial kernel's multinomial expansion, if at most `most`.
    pub fn monomials(kernel: Kernel, axes: usize, most: usize) -> Option<Self> {
        let (gamma, degree, coef0) = match kernel {
            Kernel::Linear => (1.0, 1, 0.0),
            Kernel::Polynomial { gamma, degree, coef0 } if degree <= 10 && coef0 >= 0.0 => {
                (gamma, degree, coef0)
            }
            _ => return None,
        };
        // Factors ascend, and the one after the last axis stands for the constant.
        let symbols = axes + usize::from(coef0 > 0.0);
        let mut terms = vec![(1.0, Vec::new())];
        for power in 1..=degree {
            let longer = terms.iter().flat_map(|(square, factors): &(f64, Vec<usize>)| {
                (factors.last().copied().unwrap_or(0)..symbols).map(move |symbol| {
                    let factors = [factors, &[symbol][..]].concat();
                    let repeats = factors.iter().filter(|&&factor| factor == symbol).count();
                    let scale = if symbol < axes { gamma } else { coef0 };
                    (square * scale * f64::from(power) / repeats as f64, factors)
                })
            });
            terms = longer.take(most + 1).collect();
        }
        let finish = |(square, factors): (f64, Vec<usize>)| {
            (square.sqrt(), factors.into_iter().filter(|&symbol| symbol < axes).collect())
        };
        (terms.len() <= most).then(|| Self::Monomials(terms.into_iter().map(finish).collect()))
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Kernel { centres, .. } => centres.rows(),
            Self::Waves { phases, .. } => phases.len(),
            Self::Monomials(terms) => terms.len(),
        }
    }

    /// Fills `out` with the values at `rows`, a column for each function from `first` on.
    pub fn fill(&self, x: &Points, rows: Range<usize>, first: usize, out: MatMut<f64>) {
        let (shape, centres) = match self {
            Self::Kernel { kernel, centres } => (Shape::Kernel(*kernel), centres),
            Self::Waves { frequencies, phases } => {
                (Shape::Wave { phases, amplitude: (2.0 / phases.len() as f64).sqrt() }, frequencies)
            }
            Self::Monomials(terms) => {
                for (column, (coefficient, factors)) in out.col_iter_mut().zip(&terms[first..]) {
                    let column = entries(column);
                    column.fill(*coefficient);
                    for &axis in factors {
                        column.iter_mut().zip(&x.0[axis][rows.clone()]).for_each(|(a, b)| *a *= b);
                    }
                }
                return;
            }
        };
        let mut out = out;
        job::width().run(Tile { shape, x, rows, centres, first, out: out.as_mut() });
    }

    /// A row for each of `rows`, and a column for each function.
    pub fn values(&self, x: &Points, rows: Range<usize>) -> Mat<f64> {
        let mut values = Mat::zeros(rows.len(), self.len());
        self.fill(x, rows, 0, values.as_mut());
        values
    }

    /// `B right`, where `B` has the values at the rows of `x`.
    pub fn times(&self, x: &Points, right: MatRef<f64>) -> Result<Mat<f64>> {
        Ok(self.sweep(x, right, Mat::zeros(x.rows(), 0).as_ref())?.0)
    }

    /// `B right` and `Bᵀ left`, from one pass.
    pub fn sweep(
        &self,
        x: &Points,
        right: MatRef<f64>,
        left: MatRef<f64>,
    ) -> Result<(Mat<f64>, Mat<f64>)> {
        Sweep { basis: self, x, right, left, is_symmetric: false }.run()
    }

    /// `B vectors` for a kernel whose centres are `x` itself, from one triangle of `B`.
    pub fn symmetric_times(&self, x: &Points, vectors: MatRef<f64>) -> Result<Mat<f64>> {
        let sweep = Sweep { basis: self, x, right: vectors, left: vectors, is_symmetric: true };
        sweep.run().map(|(lower, upper)| lower + upper)
    }
}

struct Sweep<'a> {
    basis: &'a Basis,
    x: &'a Points,
    right: MatRef<'a, f64>,
    left: MatRef<'a, f64>,
    /// Stops each strip at its diagonal block, and leaves that block out of `Bᵀ left`.
    is_symmetric: bool,
}

/// Some strips of `B right`, and their share of `Bᵀ left`.
type Part = (Vec<(usize, Mat<f64>)>, Mat<f64>);

impl Sweep<'_> {
    fn run(&self) -> Result<(Mat<f64>, Mat<f64>)> {
        let strips: Vec<_> = pieces(0..self.x.rows(), TILE_ROWS).collect();
        let count = TASKS.max(rayon::current_num_threads()).min(strips.len());
        // Dealt back and forth from the end, since the strips of a triangle grow.
        let deal = |task: usize| {
            let is_own = |(turn, _): &(usize, _)| {
                [task, 2 * count - 1 - task].contains(&(turn % (2 * count)))
            };
            strips.iter().rev().cloned().enumerate().filter(is_own).map(|(_, rows)| rows).collect()
        };
        let tasks: Vec<Vec<Range<usize>>> = (0..count).map(deal).collect();
        let mut by_row = Mat::zeros(self.x.rows(), self.right.ncols());
        let mut by_function = Mat::zeros(self.basis.len(), self.left.ncols());
        let merge = |(strips, share): Part| {
            for (start, strip) in strips {
                by_row.subrows_mut(start, strip.nrows()).copy_from(strip);
            }
            by_function += share;
        };
        in_order(&tasks, |strips| self.task(strips), merge)?;
        Ok((by_row, by_function))
    }

    fn task(&self, strips: &[Range<usize>]) -> Result<Part> {
        let mut buffer = Dense::zeros(TILE_ROWS, TILE_COLUMNS);
        let mut share = Mat::zeros(self.basis.len(), self.left.ncols());
        let mut results = Vec::new();
        for rows in strips {
            job::checkpoint()?;
            let mut result = Mat::zeros(rows.len(), self.right.ncols());
            let (shared, end) =
                if self.is_symmetric { (rows.start, rows.end) } else { (share.nrows(), 0) };
            for columns in pieces(0..shared, TILE_COLUMNS).chain(pieces(shared..end, TILE_COLUMNS))
            {
                let mut tile = buffer.view_mut().get_mut(..rows.len(), ..columns.len());
                self.basis.fill(self.x, rows.clone(), columns.start, tile.as_mut());
                let tile = tile.as_ref();
                let right = self.right.get(columns.clone(), ..);
                add_product(result.as_mut(), tile, right);
                if columns.start < shared {
                    let (out, left) = (share.get_mut(columns, ..), self.left.get(rows.clone(), ..));
                    add_transposed(out, tile, left);
                }
            }
            results.push((rows.start, result));
        }
        Ok((results, share))
    }
}
