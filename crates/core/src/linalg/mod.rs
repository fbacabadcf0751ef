//! Dense linear algebra that knows no model.

pub(crate) mod columns;
pub(crate) mod decompose;
pub(crate) mod matrix;
pub(crate) mod orthogonal;
pub(crate) mod several;
pub(crate) mod shortest;
pub(crate) mod strips;
pub(crate) mod thin;
