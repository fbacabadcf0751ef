//! A density estimate at settled bandwidths, and its bands.

use std::f64::consts::SQRT_2;

use rayon::prelude::*;

use super::debiased::polynomial;
use super::dependence::{Dependence, point_of};
use super::sums::{KernelSums, peak};
use super::support::{Bounds, REACH, mirrored};
use crate::base::data::{Columns, Observations};
use crate::base::diagnostics::NamedColumns;
use crate::base::error::{Result, is_positive, require};
use crate::estimators::protocol::{Answer, Model, Question};
use crate::inference::Level;

const BAND_COLUMNS: [&str; 5] = ["se", "debiased", "debiased_se", "lower", "upper"];
/// About the integral of the debiased kernel's square over its peak, for each variable.
const ROUGHNESS_PER_PEAK: f64 = 0.8;

pub(super) struct Estimate {
    pub rows: KernelSums,
    /// The rows with their images in the ends of the support, if any is near one.
    reflected: Option<KernelSums>,
    bandwidth: Vec<f64>,
    support: Vec<Bounds>,
    pub bands: Option<(Level, Dependence)>,
}

impl Estimate {
    pub fn new(data: &Observations, bandwidth: Vec<f64>, support: Vec<Bounds>) -> Result<Self> {
        let is_valid = bandwidth.len() == data.x.width()
            && bandwidth.iter().all(|&h| is_positive(h))
            && (1e-290..1e290).contains(&bandwidth.iter().product::<f64>());
        require(is_valid, "the bandwidths are too large or too small to compute with")?;
        let fits = bandwidth.iter().zip(&support).all(|(&h, own)| h <= own.width());
        require(fits, "a bandwidth must not exceed the width of its variable's support")?;
        let weights_of = |rows: &[usize]| {
            data.weights.as_ref().map(|own| rows.iter().map(|&row| own[row]).collect())
        };
        let reflected = mirrored(&data.x, &support, &bandwidth, REACH)?
            .map(|(x, owners)| KernelSums::new(&x, weights_of(&owners)))
            .transpose()?;
        let rows = KernelSums::new(&data.x, data.weights.as_deref().cloned())?;
        Ok(Self { rows, reflected, bandwidth, support, bands: None })
    }

    /// At these points, or else at the rows.
    pub fn columns(&self, at: Option<&Columns>, with_bands: bool) -> Result<NamedColumns> {
        let x = at.unwrap_or(self.rows.x());
        let sums = self.reflected_sums((&self.rows, self.reflected.as_ref()), at, 1.0)?;
        let mut columns = vec![("density".to_owned(), sums)];
        if let Some((level, dependence)) = self.bands.as_ref().filter(|_| with_bands) {
            let bands = self.bands_at(at, &columns[0].1, *level, dependence)?;
            let column = |place: usize| bands.iter().map(|own| own[place]).collect();
            columns.extend((0..).zip(BAND_COLUMNS).map(|(at, name)| (name.to_owned(), column(at))));
        }
        let volume = self.rows.x().rows() as f64 * self.bandwidth.iter().product::<f64>();
        for (_, column) in &mut columns {
            for (row, value) in column.iter_mut().enumerate() {
                *value = if self.holds(x, row) { value.max(0.0) / volume } else { 0.0 };
            }
        }
        Ok(columns)
    }

    fn holds(&self, x: &Columns, row: usize) -> bool {
        x.iter().zip(&self.support).all(|(x, own)| own.holds(x[row]))
    }

    fn narrowed(&self, by: f64) -> Vec<f64> {
        self.bandwidth.iter().map(|h| h / by).collect()
    }

    /// Over the second of the sets, which has the images, if there is one.
    fn reflected_sums(
        &self,
        sets: (&KernelSums, Option<&KernelSums>),
        at: Option<&Columns>,
        narrower: f64,
    ) -> Result<Vec<f64>> {
        let (sums, at) = match sets {
            (_, Some(all)) => (all, at.or(Some(self.rows.x()))),
            (own, None) => (own, at),
        };
        Ok(sums.moments(&self.narrowed(narrower), at, 0)?.swap_remove(0))
    }

    /// In the units of `sums`, which are those of the kernel over the rows.
    fn bands_at(
        &self,
        at: Option<&Columns>,
        sums: &[f64],
        level: Level,
        dependence: &Dependence,
    ) -> Result<Vec<[f64; 5]>> {
        let (x, h, n) = (at.unwrap_or(self.rows.x()), &self.bandwidth, self.rows.x().rows() as f64);
        let squared = |own: &KernelSums| {
            let weights = (0..own.x().rows()).map(|row| own.weight(row).powi(2));
            KernelSums::new(own.x(), Some(weights.collect()))
        };
        let (of_rows, of_all) = (squared(&self.rows)?, self.reflected.as_ref().map(squared));
        let (of_all, peak) = (of_all.transpose()?, peak(h.len()));
        let sets = (&of_rows, of_all.as_ref());
        let square_weight = (0..n as usize).map(|row| of_rows.weight(row)).sum::<f64>() / n;
        // The square of a Gaussian kernel is a narrower one.
        let narrow = self.narrowed(SQRT_2);
        let (first, second) = (self.rows.moments(h, at, 1)?, of_rows.moments(&narrow, at, 2)?);
        let is_weighted = (square_weight - 1.0).abs() > 1e-14;
        let cross = is_weighted.then(|| of_rows.moments(h, at, 1)).transpose()?;
        let plain_cross = is_weighted.then(|| self.reflected_sums(sets, at, 1.0)).transpose()?;
        let plain_second = of_all.as_ref().map(|_| self.reflected_sums(sets, at, SQRT_2));
        let plain_second = plain_second.transpose()?;
        // `Σ w² (k - mean)²`, from `Σ w² k²`, `Σ w² k` and `Σ w k`.
        let about_mean = |square: f64, cross: f64, sum: f64| {
            (peak * square - 2.0 * cross * sum / n + square_weight * sum * sum / n).max(0.0)
        };
        let (terms, basis) = (self.rows.powers(2), self.rows.basis(2));
        let shrink = terms.iter().map(|own| SQRT_2.powi(-(own.iter().sum::<usize>() as i32)));
        let shrink = Vec::from_iter(shrink);
        let normal = level.critical_value(f64::INFINITY);
        let band = |row: usize| {
            if !self.holds(x, row) {
                return [0.0; 5];
            }
            let point = point_of(x, row);
            let inflation = dependence.at(&point, h);
            let kernel = polynomial(&point, h, &self.support, &terms);
            let apply = |sums: &[Vec<f64>]| kernel.iter().zip(sums).map(|(c, s)| c * s[row]).sum();
            let square = (0..terms.len().pow(2)).map(|pair| {
                let (a, b) = (pair / terms.len(), pair % terms.len());
                kernel[a] * shrink[a] * kernel[b] * shrink[b] * second[basis.product(a, b)][row]
            });
            let debiased: f64 = apply(&first);
            let variance = inflation.ratios[1]
                * about_mean(square.sum(), cross.as_deref().map_or(debiased, apply), debiased);
            let plain = about_mean(
                plain_second.as_ref().unwrap_or(&second[0])[row] * self.overlap(&point),
                plain_cross.as_deref().unwrap_or(sums)[row],
                sums[row],
            );
            let critical = level.critical_value((1.0 / inflation.doubt).max(1.0).min(n - 1.0));
            // As in Wilson's interval for a share, a higher density would have a larger variance.
            let roughness = peak * kernel[0] * ROUGHNESS_PER_PEAK.powi(h.len() as i32);
            let shift = normal * normal * roughness * square_weight * inflation.ratios[1] / 2.0;
            let margin = critical * variance.sqrt();
            let upper = debiased.max(0.0) + shift + shift.hypot(margin);
            let se = (plain * inflation.ratios[0]).sqrt();
            [se, debiased, variance.sqrt(), debiased - margin, upper]
        };
        Ok((0..x.rows()).into_par_iter().map(band).collect())
    }

    /// What a row's overlap with its own image multiplies the variance by, where the density is flat.
    fn overlap(&self, point: &[f64]) -> f64 {
        let of_axis = |((at, h), own): ((&f64, &f64), &Bounds)| {
            let to = |end: f64| (-((at - end) / h).powi(2)).exp();
            1.0 + to(own.low) + to(own.high)
        };
        point.iter().zip(&self.bandwidth).zip(&self.support).map(of_axis).product()
    }
}

impl Model for Estimate {
    fn at(&self, question: &Question) -> Result<Answer> {
        self.rows.x().check_width(&question.x)?;
        self.columns(Some(&question.x), true).map(Answer::from)
    }
}
