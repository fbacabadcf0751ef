//! The numerics of kernelts: kernel regression, bandwidth selection and kernel ridge.
//!
//! The crate knows arrays and numbers only. Paths, column names and options belong to its callers.

pub mod bands;
pub mod bandwidth;
pub mod context;
pub mod data;
pub mod dependence;
pub mod diagnostics;
pub mod error;
pub mod forecast;
pub mod inference;
pub mod krls;
mod memory;
mod minimize;
#[cfg(feature = "python")]
mod python;
mod random;
pub mod regression;
pub mod ridge;
pub mod semiparametric;
pub mod simd;
pub mod smooth;
