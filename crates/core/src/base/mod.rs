//! What every other module stands on: data, errors, and the machine.

pub mod data;
pub mod diagnostics;
pub mod error;
pub mod job;
pub(crate) mod memory;
pub mod option;
pub(crate) mod random;
pub mod simd;
pub(crate) mod sort;
pub mod support;
