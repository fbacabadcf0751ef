//! Residuals from nearest neighbours in one regressor, which owe nothing to the bandwidth
//! (Abadie and Imbens, 2006).

use std::ops::Range;

/// A row is compared with the mean of this many others, and of any that are just as near.
const MATCHES: usize = 3;

/// The rows with one value of x.
struct Tie {
    x: f64,
    rows: Range<usize>,
    sum: f64,
}

pub(crate) struct Matching {
    ties: Vec<Tie>,
}

impl Matching {
    /// `x` ascends.
    pub fn new(x: &[f64], y: &[f64]) -> Self {
        let mut end = 0;
        let tie = |run: &[f64]| {
            let rows = end..end + run.len();
            end = rows.end;
            Tie { x: run[0], sum: y[rows.clone()].iter().sum(), rows }
        };
        Self { ties: x.chunk_by(|a, b| a == b).map(tie).collect() }
    }

    pub fn squared_residuals(&self, y: &[f64]) -> Vec<f64> {
        let all = 0..self.ties.len();
        all.clone()
            .flat_map(|tie| self.squares(tie, all.clone(), y))
            .map(|(_, square)| square)
            .collect()
    }

    /// The rows at the edges of a window, with their squared residuals from matches inside it.
    pub fn at_edges(&self, window: Range<usize>, y: &[f64]) -> Vec<(usize, f64)> {
        let first_from = |row: usize| self.ties.partition_point(|tie| tie.rows.start < row);
        let inside = first_from(window.start)..first_from(window.end);
        let low = inside.start..inside.end.min(inside.start + MATCHES);
        let high = low.end.max(inside.end.saturating_sub(MATCHES))..inside.end;
        let needs_others = |&tie: &usize| self.ties[tie].rows.len() <= MATCHES && window.len() > 1;
        low.chain(high)
            .filter(needs_others)
            .flat_map(|tie| self.squares(tie, inside.clone(), y))
            .collect()
    }

    fn squares<'y>(
        &self,
        tie: usize,
        among: Range<usize>,
        y: &'y [f64],
    ) -> impl Iterator<Item = (usize, f64)> + use<'y> {
        let own = &self.ties[tie];
        let (mut low, mut high, mut count, mut sum) = (tie, tie, own.rows.len(), own.sum);
        while count <= MATCHES && (low > among.start || high + 1 < among.end) {
            let below =
                if low > among.start { own.x - self.ties[low - 1].x } else { f64::INFINITY };
            let above =
                if high + 1 < among.end { self.ties[high + 1].x - own.x } else { f64::INFINITY };
            (low, high) = (low - usize::from(below <= above), high + usize::from(above <= below));
            for (taken, next) in
                [(below <= above, &self.ties[low]), (above <= below, &self.ties[high])]
            {
                if taken {
                    count += next.rows.len();
                    sum += next.sum;
                }
            }
        }
        let others = (count - 1) as f64;
        own.rows.clone().map(move |row| {
            (row, others / (others + 1.0) * (y[row] - (sum - y[row]) / others).powi(2))
        })
    }
}
