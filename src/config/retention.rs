//! The `[retention]` settings.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::values::optional_age;

/// How long what dropsolve has put in each folder stays there. `None` keeps it for ever.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct RetentionAges {
    #[serde(with = "optional_age", skip_serializing_if = "Option::is_none")]
    pub archive: Option<Duration>,
    #[serde(with = "optional_age", skip_serializing_if = "Option::is_none")]
    pub failed: Option<Duration>,
    #[serde(with = "optional_age", skip_serializing_if = "Option::is_none")]
    pub outbox: Option<Duration>,
}
