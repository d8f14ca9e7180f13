//! How a quota's windows look in JSON, in an answer and in a refusal alike.

use serde::Serialize;
use utoipa::ToSchema;

use crate::domain::{
    quota::Usage,
    time::{
        period::Unit,
        zone::{Shown, Zone},
    },
};

#[derive(Clone, Copy, Serialize, ToSchema)]
pub struct QuotaWindow {
    max: i64,
    value: i64,
    remaining: i64,
    #[schema(value_type = String, format = DateTime)]
    resets_at: Shown,
}

/// The windows that the call named.
#[derive(Clone, Default, Serialize, ToSchema)]
pub struct QuotaWindows {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    minute: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    hour: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    day: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    week: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    month: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    quarter: Option<QuotaWindow>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    year: Option<QuotaWindow>,
}

impl QuotaWindows {
    pub fn new(usage: &[Usage], zone: &Zone) -> Box<Self> {
        let mut windows = Box::<Self>::default();
        for used in usage {
            let field = match used.window {
                Unit::Minute => &mut windows.minute,
                Unit::Hour => &mut windows.hour,
                Unit::Day => &mut windows.day,
                Unit::Week => &mut windows.week,
                Unit::Month => &mut windows.month,
                Unit::Quarter => &mut windows.quarter,
                Unit::Year => &mut windows.year,
            };
            let resets_at = zone.show(used.resets_at.0);
            *field = Some(QuotaWindow { max: used.max, value: used.value, remaining: used.remaining(), resets_at });
        }
        windows
    }
}

impl std::fmt::Debug for QuotaWindows {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("QuotaWindows").finish_non_exhaustive()
    }
}
