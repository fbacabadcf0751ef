//! Sums with a compact kernel in one regressor in linear time, from running sums of powers.
//!
//! The kernel is a polynomial on each side of zero. The powers start afresh about the centre of
//! each box of targets, so that no more than a window's worth of rows is ever taken off again.

use std::ops::Range;

use super::boxes::{AxisBox, cut, into_tasks, shift_origin};
use super::powers::power_sums;
use super::{BLOCK, Channel, EMPTY_ROW, MomentSums, Moments, Row, Sink};
use crate::base::error::Result;
use crate::base::job;
use crate::base::simd::{Simd, WithSimd};
use crate::local::smooth::kernel::Piece;
use crate::local::smooth::query::Query;

/// Measured costs, in kernel weights of the direct engine.
const COST_PER_BOX: f64 = 300.0;
const COST_PER_POINT: f64 = 30.0;
/// More rows than this are worth vectors.
const FEW: usize = 16;

struct Sliding<'a, const POWERS: usize> {
    query: &'a Query<'a>,
    pieces: Vec<Piece>,
    tasks: Vec<Vec<AxisBox>>,
}

/// The engine, unless it does not apply or would cost more than `budget` kernel weights.
pub(super) fn within_budget<'a>(
    query: &'a Query<'a>,
    budget: f64,
) -> Option<Box<dyn MomentSums + 'a>> {
    let window = query.window;
    if !window.kernel.is_compact() || !window.penalties.is_empty() {
        return None;
    }
    let (x, pieces) = (&query.targets.x[0], window.kernel.pieces(window.squared));
    let per_point = COST_PER_POINT * (x.len() + query.sources().len() / 4) as f64;
    let boxes =
        cut(x, window.inverse_bandwidth[0], ((budget - per_point) / COST_PER_BOX) as usize)?;
    // Each part of a box sums its first window anew, so a part must not be much smaller.
    let window_rows = |whole: &AxisBox| query.sources_near(whole.centre, whole.centre, 1.0).len();
    let tasks = into_tasks(&boxes, |whole| window_rows(whole) / 4);
    Some(match query.highest_order() + pieces[0].coefficients.len() {
        ..=6 => Box::new(Sliding::<6> { query, pieces, tasks }),
        7..=9 => Box::new(Sliding::<9> { query, pieces, tasks }),
        _ => Box::new(Sliding::<18> { query, pieces, tasks }),
    })
}

impl<const POWERS: usize> MomentSums for Sliding<'_, POWERS> {
    fn tasks(&self) -> usize {
        self.tasks.len()
    }

    fn run(&self, task: usize, moments: &mut Moments, sink: Sink) -> Result<()> {
        let (query, channels) = (self.query, self.query.channels());
        let mut powers = vec![[EMPTY_ROW; POWERS]; self.pieces.len() * channels.len()];
        let (boxes, mut t) = (&self.tasks[task], EMPTY_ROW);
        moments.targets.clear();
        for (index, part) in boxes.iter().enumerate() {
            let scales = self.error_scales(part);
            let each =
                self.pieces.iter().flat_map(|piece| channels.iter().map(move |c| (piece, c)));
            let mut windows: Vec<_> = each
                .map(|(piece, channel)| Window::<POWERS>::new(self, part, piece, channel))
                .collect();
            let mut rest = part.points.clone();
            while !rest.is_empty() {
                let filled = moments.targets.len();
                let taken = rest.start..rest.end.min(rest.start + BLOCK - filled);
                rest.start = taken.end;
                let x = &query.targets.x[0][taken.clone()];
                for (window, rows) in windows.iter_mut().zip(&mut powers) {
                    window.slide(x, rows, filled);
                }
                for (t, x) in t[filled..].iter_mut().zip(x) {
                    *t = (x - part.centre) * query.window.inverse_bandwidth[0];
                }
                for (row, &scale) in moments.error_scale.iter_mut().zip(&scales) {
                    row[filled..filled + x.len()].fill(scale);
                }
                moments.targets.extend(taken);
                if moments.targets.len() == BLOCK || (rest.is_empty() && index + 1 == boxes.len()) {
                    let (pieces, channels, powers) = (&self.pieces, &channels, &mut powers);
                    job::width().run(Weigh { pieces, channels, t: &t, powers, moments });
                    sink(moments)?;
                    moments.targets.clear();
                }
            }
        }
        Ok(())
    }
}

impl<const POWERS: usize> Sliding<'_, POWERS> {
    /// From every row that the windows of these targets hold at some time.
    fn error_scales(&self, part: &AxisBox) -> Vec<f64> {
        let (query, x) = (self.query, &self.query.targets.x[0]);
        let rows =
            query.sources_near(x[part.points.start], x[part.points.end - 1], query.reach(0.0));
        let sums = power_sums::<POWERS>(query, None, rows, part.centre);
        let size =
            |power: usize| sums[power / 2 * 2] + sums[0] * (2.0 * part.radius).powi(power as i32);
        let coefficients = self.pieces[0].coefficients.iter().enumerate();
        let scale =
            |term: usize| coefficients.clone().map(|(j, c)| c.abs() * size(2 * term + j)).sum();
        (0..=query.basis.degree).map(scale).collect()
    }
}

/// The rows on one piece of the kernel, and one channel's power sums over them.
struct Window<'a, const POWERS: usize> {
    engine: &'a Sliding<'a, POWERS>,
    piece: &'a Piece,
    response: Option<&'a [f64]>,
    centre: f64,
    rows: Range<usize>,
    sums: [f64; POWERS],
}

impl<'a, const POWERS: usize> Window<'a, POWERS> {
    fn new(
        engine: &'a Sliding<'a, POWERS>,
        part: &AxisBox,
        piece: &'a Piece,
        channel: &Channel<'a>,
    ) -> Self {
        let (response, centre) = (channel.response, part.centre);
        let mut window = Self { engine, piece, response, centre, rows: 0..0, sums: [0.0; POWERS] };
        let start = window.end_below(engine.query.targets.x[0][part.points.start], piece.from, 0);
        window.rows = start..start;
        window
    }

    /// Writes the sums at each target in turn, from `column` on.
    fn slide(&mut self, targets: &[f64], powers: &mut [Row; POWERS], column: usize) {
        // Changes are summed apart, which keeps a long run of small ones from being rounded away.
        let mut change = [0.0; POWERS];
        for (&at, column) in targets.iter().zip(column..BLOCK) {
            let start = self.end_below(at, self.piece.from, self.rows.start);
            let end = self.end_below(at, self.piece.to, self.rows.end);
            self.add(self.rows.end..end, 1.0, &mut change);
            self.add(self.rows.start..start, -1.0, &mut change);
            self.rows = start..end;
            for l in 0..POWERS {
                powers[l][column] = self.sums[l] + change[l];
            }
        }
        (0..POWERS).for_each(|l| self.sums[l] += change[l]);
    }

    /// The first row from `start` on whose offset from `at` is at least `edge`.
    #[inline(always)]
    fn end_below(&self, at: f64, edge: f64, start: usize) -> usize {
        let query = self.engine.query;
        let rest = &query.sources().x[0][start..];
        let is_below = |x: &f64| (x - at) * query.window.inverse_bandwidth[0] < edge;
        match rest.iter().take(4).filter(|x| is_below(x)).count() {
            4 if rest.get(FEW).is_some_and(is_below) => start + rest.partition_point(is_below),
            4 => start + rest.iter().take_while(|x| is_below(x)).count(),
            few => start + few,
        }
    }

    #[inline(always)]
    fn add(&mut self, rows: Range<usize>, sign: f64, change: &mut [f64; POWERS]) {
        let Sliding { query, .. } = self.engine;
        if rows.len() > FEW {
            let sums = power_sums::<POWERS>(query, self.response, rows, self.centre);
            return (0..POWERS).for_each(|l| self.sums[l] += sign * sums[l]);
        }
        for row in rows {
            let r = (query.sources().x[0][row] - self.centre) * query.window.inverse_bandwidth[0];
            let mut power = sign * query.weight(row) * self.response.map_or(1.0, |y| y[row]);
            for sum in change.iter_mut() {
                *sum += power;
                power *= r;
            }
        }
    }
}

/// Turns the power sums about the centres of boxes into moments about the targets.
struct Weigh<'a, const POWERS: usize> {
    pieces: &'a [Piece],
    channels: &'a [Channel<'a>],
    t: &'a Row,
    powers: &'a mut [[Row; POWERS]],
    moments: &'a mut Moments,
}

impl<const POWERS: usize> WithSimd for Weigh<'_, POWERS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let count = self.moments.targets.len().min(BLOCK);
        self.moments.sums.iter_mut().for_each(|row| row[..count].fill(0.0));
        for (piece, powers) in self.pieces.iter().zip(self.powers.chunks_mut(self.channels.len())) {
            for (channel, powers) in self.channels.iter().zip(powers) {
                shift_origin(
                    &mut powers[..channel.order + piece.coefficients.len()],
                    self.t,
                    count,
                );
                for (order, row) in self.moments.sums[channel.sums.clone()].iter_mut().enumerate() {
                    for (coefficient, power) in piece.coefficients.iter().zip(&powers[order..]) {
                        (0..count).for_each(|i| row[i] += coefficient * power[i]);
                    }
                }
            }
        }
    }
}
