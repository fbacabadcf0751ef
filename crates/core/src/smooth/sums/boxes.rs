//! Cuts a sorted axis into short boxes, each centred on its own points.

use std::ops::Range;

/// In bandwidths.
const MAX_WIDTH: f64 = 0.5;
/// The rows of a smaller box can afford to be refitted one by one.
const CROWDED: usize = 32;

#[derive(Clone)]
pub(super) struct AxisBox {
    pub points: Range<usize>,
    pub centre: f64,
    /// In bandwidths.
    pub radius: f64,
}

/// The boxes of `x`, or `None` if there would be more than `limit`.
pub(super) fn cut(x: &[f64], inverse_bandwidth: f64, limit: usize) -> Option<Vec<AxisBox>> {
    let mut boxes = Vec::new();
    let mut start = 0;
    while start < x.len() {
        if boxes.len() >= limit {
            return None;
        }
        let rest = &x[start..];
        let mut count =
            rest.partition_point(|value| (value - rest[0]) * inverse_bandwidth <= MAX_WIDTH);
        let centre = loop {
            let inside = &rest[..count];
            let centre = inside[0].midpoint(inside[count - 1]);
            let lower_half = inside.partition_point(|&value| value < centre);
            if lower_half == 0 || !is_lopsided(inside, centre) {
                break centre;
            }
            count = lower_half;
        };
        let radius = (centre - rest[0]).max(rest[count - 1] - centre) * inverse_bandwidth;
        boxes.push(AxisBox { points: start..start + count, centre, radius });
        start += count;
    }
    Some(boxes)
}

/// Whether the bulk of the points sits so far from the centre that its variance would cancel.
fn is_lopsided(x: &[f64], centre: f64) -> bool {
    let quartile = |which: usize| x[x.len() * which / 4];
    x.len() > CROWDED && (quartile(2) - centre).abs() > 4.0 * (quartile(3) - quartile(1))
}
