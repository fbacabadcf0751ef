//! The ways to choose a bandwidth, and the options that name them.

use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::option::OrAuto;

#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Options")]
pub enum Method {
    Fixed(Vec<f64>),
    Auto,
    LeaveOneOut,
    Blocks(Block),
    Generalized,
    CorrectedAic,
    Plugin,
    Silverman,
    Scott,
    /// So many effective degrees of freedom.
    Df(f64),
}

#[derive(Debug, Clone, Copy)]
pub enum Block {
    CubeRoot,
    Given(usize),
    /// As long as the errors stay correlated.
    Auto,
}

#[derive(Deserialize)]
struct Options {
    bandwidth_method: String,
    bandwidth: Option<Vec<f64>>,
    block: Option<OrAuto<usize>>,
    df: Option<f64>,
}

impl TryFrom<Options> for Method {
    type Error = Error;

    fn try_from(options: Options) -> Result<Self> {
        Ok(match (options.bandwidth_method.as_str(), options.bandwidth) {
            ("fixed", Some(bandwidth)) => Self::Fixed(bandwidth),
            ("block_cv", _) => Self::Blocks(match options.block {
                None => Block::CubeRoot,
                Some(block) => block.given().map_or(Block::Auto, Block::Given),
            }),
            ("df", _) => Self::Df(options.df.ok_or(Error::InvalidArgument("df is missing"))?),
            ("auto", _) => Self::Auto,
            ("loo_cv", _) => Self::LeaveOneOut,
            ("gcv", _) => Self::Generalized,
            ("aicc", _) => Self::CorrectedAic,
            ("plugin", _) => Self::Plugin,
            ("silverman", _) => Self::Silverman,
            ("scott", _) => Self::Scott,
            _ => return Err(Error::InvalidArgument("unknown method")),
        })
    }
}
