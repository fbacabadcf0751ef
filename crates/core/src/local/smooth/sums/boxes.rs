//! Cuts a sorted axis into short boxes, each centred on its own points.

use std::ops::Range;

use super::{BLOCK, Row, chunks};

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
        let fits = |value: &f64| (value - rest[0]) * inverse_bandwidth <= MAX_WIDTH;
        // Bisecting all the rest would miss the cache at every step.
        let mut bound = 2 * boxes.last().map_or(1, |last: &AxisBox| last.points.len());
        while rest.get(bound).is_some_and(fits) {
            bound *= 2;
        }
        let mut count = rest[..bound.min(rest.len())].partition_point(fits);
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

/// Each task is a few small boxes, or a part of a large one with at least `least` targets.
pub(super) fn into_tasks(
    boxes: &[AxisBox],
    least: impl Fn(&AxisBox) -> usize,
) -> Vec<Vec<AxisBox>> {
    const TARGETS_PER_TASK: usize = 4096;
    // Setting up a box takes about as long as this many targets.
    const SET_UP: usize = 150;
    let (mut tasks, mut load) = (Vec::new(), TARGETS_PER_TASK);
    for whole in boxes {
        let is_large = whole.points.len() > TARGETS_PER_TASK;
        let size = TARGETS_PER_TASK.max(if is_large { least(whole) } else { 0 });
        for points in chunks(whole.points.clone(), size) {
            if load >= TARGETS_PER_TASK {
                tasks.push(Vec::new());
                load = 0;
            }
            load += points.len() + SET_UP;
            let last = tasks.len() - 1;
            tasks[last].push(AxisBox { points, ..*whole });
        }
    }
    tasks
}

/// Turns sums of each power of `s` into those of `s - t`, in the first `count` columns.
#[inline(always)]
pub(super) fn shift_origin(powers: &mut [Row], t: &Row, count: usize) {
    for done in 1..powers.len() {
        for order in (done..powers.len()).rev() {
            let (lower, higher) = powers.split_at_mut(order);
            let (lower, row) = (&lower[order - 1], &mut higher[0]);
            (0..count.min(BLOCK)).for_each(|i| row[i] -= t[i] * lower[i]);
        }
    }
}
