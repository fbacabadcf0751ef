//! Local polynomial regression: its sums and fits, its bandwidths, and its intervals.

pub mod bands;
pub mod bandwidth;
pub mod further;
pub(crate) mod quantile;
pub mod regression;
pub mod smooth;
pub(crate) mod tuning;
