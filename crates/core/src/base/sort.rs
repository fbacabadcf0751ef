//! The order of many rows by their values.

use std::cmp::Ordering;

use rayon::prelude::*;

const WORTH_THREADS: usize = 1 << 15;

/// The places of the values in ascending order. `among_ties` orders the places of equal ones.
///
/// Whole numbers sort several times as fast as pairs, so each holds a value's leading bits and its
/// place. Only values that agree in those bits are then compared.
pub(crate) fn ascending(
    values: &[f64],
    among_ties: impl Fn(usize, usize) -> Ordering + Sync,
) -> Vec<usize> {
    let mask = (values.len() as u64).next_power_of_two() - 1;
    let key = |(place, value): (u64, &f64)| {
        let bits = value.to_bits();
        (if value.is_sign_negative() { !bits } else { bits | 1 << 63 }) & !mask | place
    };
    let mut keys: Vec<u64> = (0..).zip(values).map(key).collect();
    in_halves(&mut keys, rayon::current_num_threads());
    for run in keys.chunk_by_mut(|a, b| a ^ b <= mask).filter(|run| run.len() > 1) {
        run.par_sort_unstable_by(|a, b| {
            let (a, b) = ((a & mask) as usize, (b & mask) as usize);
            values[a].total_cmp(&values[b]).then_with(|| among_ties(a, b))
        });
    }
    keys.into_iter().map(|key| (key & mask) as usize).collect()
}

fn in_halves(keys: &mut [u64], threads: usize) {
    if threads < 2 || keys.len() < WORTH_THREADS || keys.is_sorted() {
        return keys.sort_unstable();
    }
    let (low, _, high) = keys.select_nth_unstable(keys.len() / 2);
    rayon::join(|| in_halves(low, threads.div_ceil(2)), || in_halves(high, threads.div_ceil(2)));
}

pub(crate) fn gather<T: Copy + Send + Sync>(values: &[T], rows: &[usize]) -> Vec<T> {
    if rows.len() < WORTH_THREADS {
        return rows.iter().map(|&row| values[row]).collect();
    }
    rows.par_iter().with_min_len(WORTH_THREADS / 2).map(|&row| values[row]).collect()
}

#[cfg(test)]
mod tests {
    use crate::base::random::Random;

    #[test]
    fn the_order_is_that_of_a_plain_sort() {
        let mut random = Random::new(1);
        for (rows, level, step) in
            [(0, 0.0, 1.0), (9, 0.0, 1.0), (5000, 1e9, 1e-3), (70_000, 0.0, 1e-4)]
        {
            let values: Vec<f64> =
                (0..rows).map(|_| level + (random.normal() / step).round() * step).collect();
            let mut expected = Vec::from_iter((0..rows).rev());
            expected.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
            assert_eq!(super::ascending(&values, |a, b| b.cmp(&a)), expected);
        }
    }
}
