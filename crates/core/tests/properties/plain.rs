//! The slow, obvious smoother: every row in every fit, and normal equations in 32-digit arithmetic.

use qd::Quad;
use tsecon_core::smooth::Kind;

use crate::designs::Design;

pub struct Plain<'a> {
    pub design: &'a Design,
    pub kind: Kind,
    pub bandwidth: &'a [f64],
}

impl Plain<'_> {
    /// The fit at `point` from the rows that `keep` accepts, and the leverage of a row at `point`.
    pub fn fit_at(&self, point: &[f64], keep: impl Fn(usize) -> bool) -> (f64, f64) {
        let rows: Vec<usize> = (0..self.design.y.len()).filter(|&row| keep(row)).collect();
        let offsets: Vec<Vec<Quad>> = rows.iter().map(|&row| self.offset(row, point)).collect();
        let distances: Vec<Quad> =
            offsets.iter().map(|u| u.iter().fold(Quad::ZERO, |sum, &u| sum + u * u)).collect();
        let nearest =
            distances.iter().copied().fold(distances[0], |a, b| if b < a { b } else { a });

        // Bordered by the response and by the target's own terms.
        let terms = if self.kind == Kind::LocalLinear { point.len() + 1 } else { 1 };
        let mut matrix = vec![vec![Quad::ZERO; terms + 2]; terms];
        for ((&row, u), &distance) in rows.iter().zip(&offsets).zip(&distances) {
            let weight = Quad::from_f64((-0.5 * (distance - nearest).0).exp());
            let mut values = vec![Quad::ONE];
            values.extend(&u[..terms - 1]);
            values.push(Quad::from_f64(self.design.y[row]));
            for a in 0..terms {
                for b in 0..=terms {
                    matrix[a][b] += weight * values[a] * values[b];
                }
            }
        }
        matrix[0][terms + 1] = Quad::ONE;

        let second_moments: Vec<f64> = (0..terms).map(|term| matrix[term][term].0).collect();
        let constant = ((matrix[0][terms] / matrix[0][0]).0, 1.0 / second_moments[0]);
        let (mut value, mut leverage) = (Quad::ZERO, Quad::ZERO);
        for term in 0..terms {
            let pivot_row = matrix[term].clone();
            let (pivot, target) = (pivot_row[term], pivot_row[terms + 1]);
            let tie =
                if term == 0 { 0.0 } else { second_moments[0] * self.tied_variance(term - 1) };
            let singular_below = (1e-12 * second_moments[term]).max(tie);
            if pivot.0 <= singular_below {
                if target.0.powi(2) > singular_below {
                    return constant;
                }
                continue;
            }
            value += target * pivot_row[terms] / pivot;
            leverage += target * target / pivot;
            for row in &mut matrix[term + 1..] {
                let factor = row[term] / pivot;
                row.iter_mut().zip(&pivot_row).for_each(|(entry, &above)| *entry -= factor * above);
            }
        }
        (value.0, leverage.0)
    }

    /// The fitted values and the trace of the smoother matrix.
    pub fn fit(&self) -> (Vec<f64>, f64) {
        let fits: Vec<_> = (0..self.design.y.len())
            .map(|row| self.fit_at(&self.design.point(row), |_| true))
            .collect();
        (fits.iter().map(|fit| fit.0).collect(), fits.iter().map(|fit| fit.1).sum())
    }

    pub fn predict(&self, point: &[f64]) -> f64 {
        let weight =
            |row| (-0.5 * self.offset(row, point).iter().map(|u| u.0 * u.0).sum::<f64>()).exp();
        if (0..self.design.y.len()).all(|row| weight(row) == 0.0) {
            f64::NAN
        } else {
            self.fit_at(point, |_| true).0
        }
    }

    /// The mean squared error of predicting row `i` from the rows `j` that `keep(i, j)` accepts.
    pub fn criterion(&self, keep: impl Fn(usize, usize) -> bool) -> f64 {
        let error = |row: usize| {
            self.design.y[row] - self.fit_at(&self.design.point(row), |other| keep(row, other)).0
        };
        (0..self.design.y.len()).map(|row| error(row).powi(2)).sum::<f64>()
            / self.design.y.len() as f64
    }

    fn offset(&self, row: usize, point: &[f64]) -> Vec<Quad> {
        let along = |axis: usize| {
            (Quad::from_f64(self.design.x[axis][row]) - Quad::from_f64(point[axis]))
                / Quad::from_f64(self.bandwidth[axis])
        };
        (0..point.len()).map(along).collect()
    }

    fn tied_variance(&self, axis: usize) -> f64 {
        let values = self.design.x[axis].iter().copied();
        let range = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
        (1e-12 * (range / self.bandwidth[axis]).min(1.0)).powi(2)
    }
}
