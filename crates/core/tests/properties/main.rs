//! Seeded property tests. Expected values come from `plain`, or from identities.

mod crowded;
mod dependent;
mod designs;
mod engines;
mod inference;
mod layers;
mod left_out;
mod plain;
mod ridge;
mod search;
mod smoother;

use tsecon_core::base::job::Job;
use tsecon_core::base::simd::Width;

fn at_width<T: Send>(width: Width, work: impl FnOnce() -> T + Send) -> T {
    Job::new(width).threads(2).unwrap().install(work)
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    for (index, (a, b)) in actual.iter().zip(expected).enumerate() {
        let close = (a - b).abs() <= tolerance * b.abs().max(1.0) || (a.is_nan() && b.is_nan());
        assert!(close, "{what}, entry {index}: {a:e} against {b:e}");
    }
}
