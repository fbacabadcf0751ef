//! What the choice of a bandwidth and that of a penalty share.

pub mod likelihood;
pub(crate) mod repeats;
pub mod scoring;
pub mod sharing;

/// ⌈n^(1/3)⌉, in whole numbers so that a perfect cube is not rounded up.
pub fn default_block(rows: usize) -> usize {
    (1usize..).find(|block| block.pow(3) >= rows).unwrap_or(rows)
}
