//! A regressor that groups of rows share, such as a school's mean. If the groups have effects of
//! their own, they are clusters, whether or not a column names them.

use std::ops::Range;

use crate::base::data::{Arrangement, Observations, mean, variation};
use crate::base::sort::ascending;

/// With fewer values a regressor is a scale, such as years of schooling, and its steps are the mean.
pub const FEWEST_VALUES: usize = 30;
/// So is a value that holds more than this share of the rows, as zero often does.
const LARGEST_GROUP: f64 = 0.1;
/// The normal distribution's 99th percentile.
const CLEARLY: f64 = 2.33;
/// Successive second differences overlap, which raises the variance of their squares' sum by this.
const OVERLAP: f64 = 35.0 / 18.0;

/// The rows in the order of one column, and the places there of each of its values.
fn groups(data: &Observations, column: usize) -> (Vec<usize>, Vec<Range<usize>>) {
    let (x, mut end) = (data.x.column(column), 0);
    let rows = ascending(x, |a, b| a.cmp(&b));
    let runs = rows.chunk_by(|&a, &b| x[a] == x[b]);
    let places = runs.map(|run| end..(end += run.len(), end).1).collect();
    (rows, places)
}

/// Among the first `count` regressors, that whose groups most clearly have effects.
pub fn shared_column(data: &Observations, count: usize) -> Option<usize> {
    let columns = data.continuous_columns().into_iter().filter(|&column| column < count);
    let evidence = columns.map(|column| (evidence(data, column), column));
    evidence.filter(|own| own.0 > CLEARLY).max_by(|a, b| a.0.total_cmp(&b.0)).map(|own| own.1)
}

/// In standard errors: how much farther the groups' means are from the line through the means
/// beside them than the variation within the groups explains.
fn evidence(data: &Observations, column: usize) -> f64 {
    struct Group {
        x: f64,
        rows: f64,
        mean: f64,
        squares: f64,
    }
    let (rows, places) = groups(data, column);
    if places.len() < FEWEST_VALUES || data.rows() < places.len() + FEWEST_VALUES {
        return 0.0;
    }
    let y: Vec<f64> = rows.iter().map(|&row| data.y[row]).collect();
    let unit = (variation(&y) / y.len() as f64).max(f64::MIN_POSITIVE);
    let group = |own: Range<usize>| Group {
        x: data.x.column(column)[rows[own.start]],
        rows: own.len() as f64,
        mean: mean(&y[own.clone()]),
        squares: variation(&y[own]),
    };
    let groups: Vec<Group> = places.into_iter().map(group).collect();
    let (mut excess, mut variance) = (0.0, 0.0);
    for three in groups.windows(3).filter(|three| three[1].rows > 1.0) {
        let along = (three[1].x - three[0].x) / (three[2].x - three[0].x);
        let parts = three.iter().zip([along - 1.0, 1.0, -along]);
        let distance: f64 = parts.clone().map(|(own, factor)| factor * own.mean).sum();
        let spread: f64 = parts.map(|(own, factor)| factor * factor / own.rows).sum();
        let freedom = three.iter().map(|own| own.rows - 1.0).sum::<f64>();
        let within = three.iter().map(|own| own.squares).sum::<f64>() / freedom / unit;
        excess += distance * distance / spread / unit - within;
        variance += 2.0 * within * within * (OVERLAP + 1.0 / freedom);
    }
    // Groups without variation are copies of a row.
    if variance > 1e-20 { excess / variance.sqrt() } else { 0.0 }
}

/// With the groups as clusters, and the place that each row came from.
pub fn clustered_by(data: &Observations, column: usize) -> (Observations, Vec<usize>) {
    let ((rows, places), most) = (groups(data, column), LARGEST_GROUP * data.rows() as f64);
    let sizes = places.iter().flat_map(|own| match own.len() {
        size if size as f64 > most => vec![1; size],
        size => vec![size],
    });
    let sorted = data.as_one_unit().select(&rows).in_units(sizes);
    (sorted.with_arrangement(Arrangement::Clustered), rows)
}

/// Whether the file lists most rows beside the others of their group.
pub fn is_listed_by(data: &Observations, column: usize) -> bool {
    let runs = data.x.column(column).chunk_by(|a, b| a == b).count();
    2 * (data.rows() - runs) > data.rows() - groups(data, column).1.len()
}

/// Whether any regressor repeats from row to row, as it must for that. This needs no sort.
pub fn has_runs(data: &Observations) -> bool {
    data.x.iter().any(|x| x.windows(2).any(|pair| pair[0] == pair[1]))
}
