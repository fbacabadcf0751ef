//! The models that users fit. Each takes its options by name, and answers with named columns.

mod arranged;
mod data;
mod discontinuity;
pub mod forecast;
mod index;
mod krls;
mod linear;
mod partial_linear;
mod protocol;
mod response;
pub mod ridge;
mod seasonal;
pub mod smooth;
mod varying;

use arranged::Arranged;
pub use arranged::is_series;
pub use data::{Data, Variable};
pub use protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use response::OfResponse;
use serde_json::Value;

use crate::base::error::{Error, Result};

/// The estimator that a command fits, with these options.
pub fn estimator(name: &str, options: Value) -> Result<Box<dyn Estimator>> {
    let estimator: Box<dyn Estimator> = match name {
        "smooth" => Box::new(parse::<smooth::Smooth>(&options)?),
        "ridge" => Box::new(parse::<ridge::KernelRidge>(&options)?),
        "krls" => Box::new(parse::<krls::Krls>(&options)?),
        "partial-linear" => Box::new(parse::<partial_linear::PartialLinear>(&options)?),
        "varying-coef" => Box::new(parse::<varying::VaryingCoefficients>(&options)?),
        "single-index" => Box::new(parse::<index::SingleIndex>(&options)?),
        // These have no family, and a file's order is no evidence to them.
        "rd" => return Ok(Box::new(parse::<discontinuity::Discontinuity>(&options)?)),
        "rd-density" => return Ok(Box::new(parse::<discontinuity::DensityTest>(&options)?)),
        _ => return Err(Error::InvalidArgument("unknown model")),
    };
    let family = parse(&options["family"])?;
    Ok(Box::new(Arranged(Box::new(OfResponse { family, estimator }))))
}
