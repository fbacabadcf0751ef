//! Weighted least squares that drops a column if the earlier ones explain it.

/// A column is dependent if the earlier ones leave less than this share of its second moment.
const DEPENDENT_SHARE: f64 = 1e-12;

pub(crate) struct Orthogonal {
    weights: Vec<f64>,
    /// Each is orthogonal to the earlier ones. After the rows come the factors by which it is made
    /// from the original columns.
    columns: Vec<Vec<f64>>,
    /// Zero for a dropped column.
    norms: Vec<f64>,
}

impl Orthogonal {
    pub fn new(weights: Vec<f64>, mut columns: Vec<Vec<f64>>) -> Self {
        let (width, mut norms) = (columns.len(), Vec::<f64>::new());
        for index in 0..width {
            let (earlier, rest) = columns.split_at_mut(index);
            let column = &mut rest[0];
            column.extend((0..width).map(|original| f64::from(original == index)));
            let second_moment = dot(&weights, column, column).abs();
            let mut orthogonalize = || {
                for (basis, &norm) in earlier.iter().zip(&norms) {
                    project_out(&weights, basis, norm, column);
                }
                dot(&weights, column, column)
            };
            // If much was taken out, its rounding error in the heavy rows would swamp faint ones.
            let mut norm = orthogonalize();
            if norm.abs() < 0.5 * second_moment {
                norm = orthogonalize();
            }
            norms.push(if norm.abs() > DEPENDENT_SHARE * second_moment { norm } else { 0.0 });
        }
        Self { weights, columns, norms }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    /// The first set of columns of which one is a combination of the others. They must be of
    /// about equal size.
    pub fn collinear(&self) -> Option<Vec<usize>> {
        Some(self.involved_in(self.norms.iter().position(|&norm| norm == 0.0)?, 1e-5))
    }

    pub fn keeps(&self, index: usize) -> bool {
        self.norms[index] != 0.0
    }

    /// What the earlier columns leave of one.
    pub fn remainder(&self, index: usize) -> &[f64] {
        &self.columns[index][..self.weights.len()]
    }

    /// The columns that make up a remainder, with a factor of at least this size.
    pub fn involved_in(&self, index: usize, least: f64) -> Vec<usize> {
        (0..self.width()).filter(|&original| self.factors(index)[original].abs() > least).collect()
    }

    /// Whether a combination of the first coefficients rests on no dropped column.
    pub fn determines(&self, combination: &[f64]) -> bool {
        let size: f64 = combination.iter().map(|factor| factor.abs()).sum();
        let mut dropped = (0..self.width()).filter(|&index| self.norms[index] == 0.0);
        dropped.all(|index| self.share(index, combination).abs() <= 1e-6 * size)
    }

    /// The coefficients, with zero for a dropped column, and the residuals.
    pub fn solve(&self, mut y: Vec<f64>) -> (Vec<f64>, Vec<f64>) {
        y.extend(vec![0.0; self.width()]);
        for (column, &norm) in self.columns.iter().zip(&self.norms) {
            project_out(&self.weights, column, norm, &mut y);
        }
        (y.split_off(self.weights.len()).iter().map(|negated| -negated).collect(), y)
    }

    /// The weight of each row's response in one coefficient.
    pub fn weights(&self, coefficient: usize) -> Vec<f64> {
        self.weights_in(
            &(0..=coefficient).map(|index| f64::from(index == coefficient)).collect::<Vec<_>>(),
        )
    }

    /// The same for a combination of the first coefficients.
    pub fn weights_in(&self, combination: &[f64]) -> Vec<f64> {
        let mut totals = vec![0.0; self.weights.len()];
        for index in (0..self.width()).filter(|&index| self.norms[index] != 0.0) {
            let factor = self.share(index, combination) / self.norms[index];
            totals
                .iter_mut()
                .zip(&self.columns[index])
                .for_each(|(total, value)| *total += factor * value);
        }
        totals.iter().zip(&self.weights).map(|(total, weight)| total * weight).collect()
    }

    /// The weight in its own fit of a row of weight 1 that begins with these values.
    pub fn leverage(&self, row: &[f64]) -> f64 {
        let kept = (0..self.width()).filter(|&index| self.norms[index] != 0.0);
        kept.map(|index| self.share(index, row).powi(2) / self.norms[index]).sum()
    }

    fn factors(&self, index: usize) -> &[f64] {
        &self.columns[index][self.weights.len()..]
    }

    fn share(&self, index: usize, combination: &[f64]) -> f64 {
        self.factors(index).iter().zip(combination).map(|(a, b)| a * b).sum()
    }
}

pub(crate) fn dot(weights: &[f64], a: &[f64], b: &[f64]) -> f64 {
    // Several running sums, so that none waits for its own last addition.
    const SUMS: usize = 8;
    let (count, mut sums) = (weights.len().min(a.len()).min(b.len()), [0.0; SUMS]);
    let [weights, a, b] = [weights, a, b].map(|own| own[..count].as_chunks::<SUMS>());
    for ((weights, a), b) in weights.0.iter().zip(a.0).zip(b.0) {
        for lane in 0..SUMS {
            sums[lane] += weights[lane] * a[lane] * b[lane];
        }
    }
    let rest = weights.1.iter().zip(a.1).zip(b.1).map(|((weight, a), b)| weight * a * b);
    sums.into_iter().chain(rest).sum()
}

/// Removes from `column` its projection on `basis`, and returns the coefficient.
pub(crate) fn project_out(weights: &[f64], basis: &[f64], norm: f64, column: &mut [f64]) -> f64 {
    if norm == 0.0 {
        return 0.0;
    }
    let coefficient = dot(weights, basis, column) / norm;
    for (value, basis) in column.iter_mut().zip(basis) {
        *value -= coefficient * basis;
    }
    coefficient
}
