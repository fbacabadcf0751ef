//! What rounding has done to a variable. A selector would take its ties for sharp peaks.

use std::f64::consts::PI;

use crate::base::data::{Columns, Observations};
use crate::base::error::Result;
use crate::base::sort::ascending;
use crate::inference::effective_count;

/// A value is set against so many distinct values on each side.
const NEIGHBOURS: usize = 3;
/// Heaps have a step if they hold this share of the rows, at a distance from one another.
const SHARE_IN_STEPS: f64 = 0.05;
/// Off any grid, so many rows at each value are copies, as of a group's mean.
const COPIES: f64 = 5.0;

struct Value {
    at: f64,
    count: f64,
    weight: f64,
    /// Its count, or that of its neighbours if it is a heap.
    usual: f64,
}

pub(super) struct Heaps(Vec<Value>);

impl Heaps {
    pub fn of(data: &Observations, column: usize) -> Self {
        let x = data.x.column(column);
        let value = |rows: &[usize]| {
            let (count, weight) = (rows.len() as f64, rows.iter().map(|&row| data.weight(row)));
            Value { at: x[rows[0]], count, weight: weight.sum(), usual: count }
        };
        let order = ascending(x, |a, b| a.cmp(&b));
        let mut values: Vec<Value> = order.chunk_by(|&a, &b| x[a] == x[b]).map(value).collect();
        for place in 0..values.len() {
            if values[place].count == 1.0 {
                continue;
            }
            let near = place.saturating_sub(NEIGHBOURS)..values.len().min(place + NEIGHBOURS + 1);
            let usual = median(near.filter(|&at| at != place).map(|at| (values[at].count, 1.0)));
            if usual > 0.0 && values[place].count > 1.5 * usual + 3.0 * usual.sqrt() {
                values[place].usual = usual;
            }
        }
        Self(values)
    }

    pub fn distinct(&self) -> usize {
        self.0.len()
    }

    /// The commonest value, and its share of the weight.
    pub fn largest(&self) -> (f64, f64) {
        let total: f64 = self.0.iter().map(|own| own.weight).sum();
        let largest = self.0.iter().max_by(|a, b| a.weight.total_cmp(&b.weight));
        largest.map_or((0.0, 0.0), |own| (own.at, own.weight / total))
    }

    pub fn has_any(&self) -> bool {
        self.0.iter().any(|own| own.usual < own.count)
    }

    /// What cuts the weight of a row at this value, so that its heap is no higher than its neighbours.
    pub fn thinning(&self, at: f64) -> f64 {
        let own = &self.0[self.0.partition_point(|own| own.at < at)];
        own.usual / own.count
    }

    /// The distinct values with their weights. Those within `width` of one another become their mean.
    pub fn merged(&self, width: f64, is_thinned: bool) -> Result<Observations> {
        let (mut x, mut weights, mut rest) = (Vec::new(), Vec::new(), self.0.as_slice());
        while let Some(&Value { at: first, .. }) = rest.first() {
            let near = rest.iter().take_while(|own| own.at - first <= width).count().max(1);
            let weight =
                |own: &Value| own.weight * if is_thinned { own.usual / own.count } else { 1.0 };
            let total: f64 = rest[..near].iter().map(weight).sum();
            let moment: f64 = rest[..near].iter().map(|own| weight(own) * (own.at - first)).sum();
            x.push(first + moment / total);
            weights.push(total);
            rest = &rest[near..];
        }
        Observations::new(Columns::new(vec![x])?, vec![0.0; weights.len()])?.with_weights(weights)
    }

    fn gaps(&self, place: usize) -> [f64; 2] {
        let to = |other: usize| self.0.get(other).map(|own| (own.at - self.0[place].at).abs());
        [place.wrapping_sub(1), place + 1].map(|other| to(other).unwrap_or(f64::INFINITY))
    }

    /// The median over the rows, with heaps thinned.
    fn typical(&self, of: impl Fn(usize, &Value) -> f64) -> f64 {
        let (tied, all) = self.0.iter().fold((0.0, 0.0), |(tied, all), own| {
            (tied + own.usual * f64::from(own.usual > 1.0), all + own.usual)
        });
        if 2.0 * tied < all {
            return 0.0;
        }
        let tied_only = |(place, own): (usize, &Value)| {
            (if own.usual > 1.0 { of(place, own) } else { 0.0 }, own.usual)
        };
        median(self.0.iter().enumerate().map(tied_only))
    }

    /// The least bandwidth that hides the grid to which most rows are rounded.
    pub fn floor_of_grid(&self) -> f64 {
        let step = |place: usize, _: &Value| {
            self.gaps(place).into_iter().filter(|gap| gap.is_finite()).fold(0.0, f64::max)
        };
        per_step(1.0) * self.typical(step)
    }

    /// The same for heaps at round numbers. One with no like within `spread` stands alone.
    pub fn floor_of_heaps(&self, spread: f64) -> f64 {
        let excess = |own: &Value| own.count - own.usual;
        let heaps: Vec<&Value> = self.0.iter().filter(|own| excess(own) > 0.0).collect();
        let step = |(place, own): (usize, &&Value)| {
            let to_like = |others: &mut dyn Iterator<Item = &&Value>| {
                let near = others.take(64).take_while(|other| (other.at - own.at).abs() <= spread);
                let mut like = near.filter(|other| 2.0 * excess(other) >= excess(own));
                like.next().map(|other| (other.at - own.at).abs())
            };
            let sides = [
                to_like(&mut heaps[..place].iter().rev()),
                to_like(&mut heaps[place + 1..].iter()),
            ];
            Some((sides.into_iter().flatten().reduce(f64::min)?, excess(own)))
        };
        let steps: Vec<(f64, f64)> = heaps.iter().enumerate().filter_map(step).collect();
        let rows: f64 = self.0.iter().map(|own| own.count).sum();
        let share = steps.iter().map(|own| own.1).sum::<f64>() / rows;
        // A ripple's energy goes with the square of its heap.
        let by_energy = steps.into_iter().map(|(step, excess)| (step, excess * excess));
        if share >= SHARE_IN_STEPS { per_step(share) * median(by_energy) } else { 0.0 }
    }

    /// If the rows are copies of irregular values, the number of draws that they are worth.
    pub fn draws_behind_copies(&self) -> Option<f64> {
        let unevenness = |place: usize, _: &Value| {
            let [below, above] = self.gaps(place);
            if (below + above).is_finite() { below.max(above) / below.min(above) } else { 1.0 }
        };
        let are_copies =
            self.typical(|_, own| own.usual) >= COPIES && self.typical(unevenness) > 1.5;
        are_copies
            .then(|| effective_count(self.0.iter().map(|own| own.weight * own.usual / own.count)))
    }
}

/// The bandwidth, in steps, that leaves ripples of 1.4% when this share of the rows is on a grid.
/// For all the rows it is a half.
fn per_step(share: f64) -> f64 {
    (0.25 + share.ln() / (2.0 * PI * PI)).sqrt()
}

/// Of values with weights. It is 0 if there are none.
fn median(values: impl Iterator<Item = (f64, f64)>) -> f64 {
    let mut values: Vec<(f64, f64)> = values.collect();
    values.sort_by(|a, b| a.0.total_cmp(&b.0));
    let mut left = values.iter().map(|own| own.1).sum::<f64>() / 2.0;
    let passes = |own: &&(f64, f64)| {
        left -= own.1;
        left < 0.0
    };
    values.iter().find(passes).map_or(0.0, |own| own.0)
}
