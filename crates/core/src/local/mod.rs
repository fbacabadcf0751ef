//! Local polynomial regression: its sums and fits, its bandwidths, and its intervals.

pub mod bands;
pub mod bandwidth;
pub mod regression;
pub mod smooth;
