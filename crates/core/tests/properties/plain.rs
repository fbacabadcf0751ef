//! The slow, obvious smoother: every row in every fit, in 32-digit arithmetic.

use qd::Quad;
use tsecon_core::local::smooth::Kernel;

use crate::designs::Design;

#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub design: &'a Design,
    pub degree: usize,
    pub kernel: Kernel,
    pub bandwidth: &'a [f64],
    /// Empty for equal weights.
    pub weights: &'a [f64],
}

fn profile(kernel: Kernel, u: f64) -> f64 {
    match kernel {
        Kernel::Uniform => f64::from(u.abs() <= 1.0),
        _ if u.abs() >= 1.0 => 0.0,
        Kernel::Epanechnikov => 1.0 - u * u,
        Kernel::Triangular => 1.0 - u.abs(),
        Kernel::Quartic => (1.0 - u * u).powi(2),
        _ => (3.0 - 10.0 * u * u + 7.0 * u.powi(4)) / 3.0,
    }
}

/// The axes that each monomial of this degree multiplies together.
fn monomials(axes: usize, degree: usize) -> Vec<Vec<usize>> {
    if degree == 0 {
        return vec![Vec::new()];
    }
    let extended = |lower: Vec<usize>| {
        (lower.last().copied().unwrap_or(0)..axes).map(move |axis| [&lower[..], &[axis]].concat())
    };
    monomials(axes, degree - 1).into_iter().flat_map(extended).collect()
}

/// The order in which the regressors' terms enter a fit.
fn by_kurtosis(x: &[Vec<f64>]) -> Vec<usize> {
    let kurtosis = |column: &Vec<f64>| {
        let mean = column.iter().sum::<f64>() / column.len() as f64;
        let moment = |power| column.iter().map(|value| (value - mean).powi(power)).sum::<f64>();
        moment(4) / moment(2).powi(2)
    };
    let (kurtoses, mut order) =
        (Vec::from_iter(x.iter().map(kurtosis)), Vec::from_iter(0..x.len()));
    order.sort_by(|&a, &b| kurtoses[a].total_cmp(&kurtoses[b]));
    order
}

impl<'a> Plain<'a> {
    pub fn new(design: &'a Design, degree: usize, bandwidth: &'a [f64]) -> Self {
        Self { design, degree, kernel: Kernel::Gaussian, bandwidth, weights: &[] }
    }

    /// The fit at `point` from the rows that `keep` accepts, and the weight in it of a row there.
    pub fn fit_at(&self, point: &[f64], keep: impl Fn(usize) -> bool) -> (f64, f64) {
        let (rows, weights) = self.neighbours(point, keep);
        let distance = |row: usize| self.offset(row, point).iter().map(|u| u.0 * u.0).sum::<f64>();
        let nearest = rows.iter().copied().min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        let Some(nearest) = nearest else { return (f64::NAN, 0.0) };
        // Terms are measured from the nearest row. The last entry of each is the target's.
        let origin = self.design.point(nearest);
        let mut offsets: Vec<Vec<Quad>> =
            rows.iter().map(|&row| self.offset(row, &origin)).collect();
        offsets.push(self.offset(nearest, point).iter().map(|&u| -u).collect());
        let y: Vec<Quad> = rows.iter().map(|&row| Quad::from_f64(self.design.y[row])).collect();
        let dot = |a: &[Quad], b: &[Quad]| {
            (0..rows.len())
                .fold(Quad::ZERO, |sum, i| sum + a[i] * b[i] * Quad::from_f64(weights[i]))
        };
        let mass = weights.iter().sum::<f64>().abs();

        let order = by_kurtosis(&self.design.x);
        let (mut value, mut leverage) = (Quad::ZERO, Quad::ZERO);
        let mut earlier: Vec<(Vec<Quad>, Quad)> = Vec::new();
        for degree in 0..=self.degree {
            let lower_degree = (value.0, leverage.0);
            for term in monomials(point.len(), degree) {
                let term: Vec<usize> = term.iter().map(|&place| order[place]).collect();
                let of =
                    |u: &Vec<Quad>| term.iter().fold(Quad::ONE, |product, &axis| product * u[axis]);
                let raw: Vec<Quad> = offsets.iter().map(of).collect();
                let mut column = raw.clone();
                for (basis, norm) in &earlier {
                    let coefficient = dot(basis, &column) / *norm;
                    column.iter_mut().zip(basis).for_each(|(entry, &b)| *entry -= coefficient * b);
                }
                let (norm, target) = (dot(&column, &column), column[rows.len()]);
                let second_moment: f64 =
                    weights.iter().zip(&raw).map(|(w, u)| w.abs() * u.0 * u.0).sum();
                let unit: f64 = term.iter().map(|&axis| self.unit(axis)).product();
                let threshold = (1e-12 * second_moment).max(mass * (1e-12 * unit).powi(2));
                if norm.0.abs() <= threshold {
                    if target.0.powi(2) > threshold.max(1e-12 * raw[rows.len()].0.powi(2)) {
                        return lower_degree;
                    }
                    continue;
                }
                let share = |(w, u): (&f64, &Quad)| (w * u.0 * target.0 / norm.0).powi(2);
                if weights.iter().zip(&column).map(share).sum::<f64>() > 1e12 {
                    return lower_degree;
                }
                value += target * dot(&column, &y) / norm;
                leverage += target * target / norm;
                earlier.push((column, norm));
            }
        }
        (value.0, leverage.0)
    }

    /// The fitted values and the trace of the smoother matrix, with row `j` in the fit of row `i`
    /// if `keep(i, j)`.
    pub fn fit(&self, keep: impl Fn(usize, usize) -> bool) -> (Vec<f64>, f64) {
        let fit = |row: usize| {
            let (value, leverage) = self.fit_at(&self.design.point(row), |other| keep(row, other));
            (value, leverage * self.weight(row))
        };
        let (values, leverages): (Vec<f64>, Vec<f64>) = (0..self.design.y.len()).map(fit).unzip();
        (values, leverages.iter().sum())
    }

    /// NaN if a compact window holds no row.
    pub fn predict(&self, point: &[f64]) -> f64 {
        let is_inside =
            |row| self.offset(row, point).iter().all(|u| profile(self.kernel, u.0) != 0.0);
        if self.kernel != Kernel::Gaussian && !(0..self.design.y.len()).any(is_inside) {
            return f64::NAN;
        }
        let weight =
            |row| (-0.5 * self.offset(row, point).iter().map(|u| u.0 * u.0).sum::<f64>()).exp();
        if self.kernel == Kernel::Gaussian && (0..self.design.y.len()).all(|row| weight(row) == 0.0)
        {
            f64::NAN
        } else {
            self.fit_at(point, |_| true).0
        }
    }

    /// The mean squared error of predicting row `i` from the rows `j` that `keep(i, j)` accepts.
    pub fn criterion(&self, keep: impl Fn(usize, usize) -> bool) -> f64 {
        let (y, fitted) = (&self.design.y, self.fit(keep).0);
        let total = |term: &dyn Fn(usize) -> f64| {
            (0..y.len()).map(|row| self.weight(row) * term(row)).sum::<f64>()
        };
        total(&|row| (y[row] - fitted[row]).powi(2)) / total(&|_| 1.0)
    }

    /// The rows with weight, and those weights: a Gaussian's relative to the nearest row's.
    fn neighbours(&self, point: &[f64], keep: impl Fn(usize) -> bool) -> (Vec<usize>, Vec<f64>) {
        let rows: Vec<usize> = (0..self.design.y.len()).filter(|&row| keep(row)).collect();
        let offsets: Vec<Vec<Quad>> = rows.iter().map(|&row| self.offset(row, point)).collect();
        let mut weights: Vec<f64>;
        if self.kernel == Kernel::Gaussian {
            let distances =
                offsets.iter().map(|u| u.iter().fold(Quad::ZERO, |sum, &u| sum + u * u));
            let nearest =
                distances.clone().reduce(|a, b| if b < a { b } else { a }).unwrap_or(Quad::ZERO);
            weights = distances.map(|distance| (-0.5 * (distance - nearest).0).exp()).collect();
        } else {
            weights = offsets
                .iter()
                .map(|u| u.iter().map(|u| profile(self.kernel, u.0)).product())
                .collect();
            let terms: usize = (0..=self.degree).map(|d| monomials(point.len(), d).len()).sum();
            if weights.iter().filter(|&&weight| weight != 0.0).count() < terms {
                let side = |u: &Vec<Quad>| u.iter().fold(0.0, |most, u| u.0.abs().max(most));
                let mut sides: Vec<f64> = offsets.iter().map(side).collect();
                sides.sort_by(f64::total_cmp);
                let edge =
                    sides.iter().take(terms).next_back().map_or(0.0, |edge| edge * (1.0 + 1e-12));
                weights = offsets.iter().map(|u| f64::from(side(u) <= edge)).collect();
            }
        }
        let weighted = rows.into_iter().zip(weights).filter(|&(_, weight)| weight != 0.0);
        weighted.map(|(row, weight)| (row, weight * self.weight(row))).unzip()
    }

    fn weight(&self, row: usize) -> f64 {
        self.weights.get(row).copied().unwrap_or(1.0)
    }

    fn offset(&self, row: usize, point: &[f64]) -> Vec<Quad> {
        let along = |axis: usize| {
            (Quad::from_f64(self.design.x[axis][row]) - Quad::from_f64(point[axis]))
                / Quad::from_f64(self.bandwidth[axis])
        };
        (0..point.len()).map(along).collect()
    }

    fn unit(&self, axis: usize) -> f64 {
        let values = self.design.x[axis].iter().copied();
        let range = values.clone().fold(f64::MIN, f64::max) - values.fold(f64::MAX, f64::min);
        (range / self.bandwidth[axis]).min(1.0)
    }
}
