//! The models that users fit. Each takes its options by name, and answers with named columns.

mod additive;
mod arranged;
pub mod benchmarks;
mod data;
mod density;
mod discontinuity;
mod effects;
mod extended;
pub mod forecast;
mod hypotheses;
mod index;
mod joint;
mod krls;
mod linear;
mod partial_linear;
mod protocol;
mod quantiles;
mod ratio;
mod response;
pub mod ridge;
mod seasonal;
pub mod smooth;
mod varying;

use arranged::Arranged;
pub use arranged::is_series;
pub use data::{Data, Variable};
use extended::Extended;
use joint::local::LocalSmoothing;
use joint::penalized::PenalizedSmoothing;
use joint::smoothing::Smoothing;
pub use protocol::{Answer, Estimator, Fit, Model, Question, Saved, Wanted, parse};
use response::OfResponse;
use serde_json::Value;

use crate::base::error::{Error, Result};

/// The estimator that a command fits, with these options.
pub fn estimator(name: &str, options: Value) -> Result<Box<dyn Estimator>> {
    // These have no family, and a file's order is no evidence to them.
    match name {
        "rd" => return Ok(Box::new(parse::<discontinuity::Discontinuity>(&options)?)),
        "rd-density" => return Ok(Box::new(parse::<discontinuity::DensityTest>(&options)?)),
        "density" => return Ok(Box::new(density::InOwnOrder(parse(&options)?))),
        "density-ratio" => return Ok(Box::new(parse::<ratio::DensityRatio>(&options)?)),
        _ => {}
    }
    if options["quantile"].as_array().is_some_and(|levels| !levels.is_empty()) {
        return Ok(Box::new(Arranged(Box::new(parse::<quantiles::Quantiles>(&options)?))));
    }
    let family = parse(&options["family"])?;
    let estimator = Box::new(Extended::new(name, options)?);
    Ok(Box::new(Arranged(Box::new(OfResponse { family, estimator }))))
}

fn plain_estimator(name: &str, options: &Value) -> Result<Box<dyn Estimator>> {
    Ok(match name {
        "smooth" => Box::new(parse::<smooth::Smooth>(options)?),
        "ridge" if options["linear_part"] == true => Box::new(parse::<ridge::LinedRidge>(options)?),
        "ridge" => Box::new(parse::<ridge::KernelRidge>(options)?),
        "krls" => Box::new(parse::<krls::Krls>(options)?),
        "partial-linear" => Box::new(parse::<partial_linear::PartialLinear>(options)?),
        "varying-coef" => Box::new(parse::<varying::VaryingCoefficients>(options)?),
        "single-index" => Box::new(parse::<index::SingleIndex>(options)?),
        additive::NAME => Box::new(parse::<additive::Additive>(options)?),
        _ => return Err(Error::InvalidArgument("unknown model")),
    })
}

/// The same model, as fixed effects, controls and average effects need it.
fn smoothing(name: &str, options: &Value) -> Result<Box<dyn Smoothing>> {
    let local = |varying: usize| {
        let serves_slopes = options["serves_slopes"] == true;
        parse(options).map(|model| LocalSmoothing { model, varying, serves_slopes })
    };
    Ok(match name {
        "smooth" | "partial-linear" => Box::new(local(0)?),
        "varying-coef" => Box::new(local(parse(&options["n_linear"])?)?),
        "ridge" => Box::new(PenalizedSmoothing { model: parse(options)?, krls: None }),
        "krls" => {
            let model = parse::<krls::Krls>(options)?.as_ridge();
            Box::new(PenalizedSmoothing { model, krls: Some(options.clone()) })
        }
        additive::NAME => Box::new(parse::<additive::Tuned>(options)?),
        "single-index" => {
            let index = std::sync::Arc::new(parse(&options["combination"])?);
            Box::new(index::Linearized { link: local(0)?, index })
        }
        _ => return Err(Error::InvalidArgument("this model has no fixed effects or averages")),
    })
}
