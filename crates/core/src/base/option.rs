//! An option that users may give, or leave to the data.

use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrAuto<T> {
    Auto,
    #[serde(untagged)]
    Given(T),
}

impl<T> OrAuto<T> {
    pub fn given(self) -> Option<T> {
        if let Self::Given(value) = self { Some(value) } else { None }
    }

    pub fn map(self, change: impl FnOnce(T) -> T) -> Self {
        self.given().map(change).map_or(Self::Auto, Self::Given)
    }
}

/// Reads `auto` as `None`.
pub(crate) fn unless_auto<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    source: D,
) -> Result<Option<T>, D::Error> {
    OrAuto::deserialize(source).map(OrAuto::given)
}
