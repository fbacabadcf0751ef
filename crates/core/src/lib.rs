//! The numerics of kernelts: kernel regression, bandwidth selection and kernel ridge.
//!
//! Each module uses only those declared above it. Paths and files belong to the crate's callers.

pub mod base;

mod linalg;
mod optimize;

pub mod inference;

pub mod selection;

pub mod local;
pub mod ridge;

pub mod estimators;

#[cfg(feature = "python")]
mod python;
