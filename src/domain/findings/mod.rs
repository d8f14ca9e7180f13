//! Findings: things that are wrong, or soon will be, each with a command to paste.

pub mod memory;
pub mod server;

use std::path::{Path, PathBuf};

use serde::Serialize;
use utoipa::ToSchema;

use super::Millis;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Critical,
    Warning,
    Info,
}

#[derive(Debug, Serialize, ToSchema)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    pub detail: String,
    /// A command to paste. Where no command can mend the cause, it shows where to look.
    pub fix: String,
}

/// Makes text one word of a shell command, whatever it holds.
pub fn shell_word(text: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-./:".contains(&byte);
    if !text.is_empty() && text.bytes().all(plain) { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// A path as a word that means the same in any working folder.
pub fn shell_path(path: &Path) -> String {
    shell_word(&std::path::absolute(path).as_deref().unwrap_or(path).to_string_lossy())
}

/// How much room the embedded Redis's disk has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DiskRoom {
    Ample,
    /// Each write waits for the disk.
    Tight,
    /// Writes are refused.
    None,
}

pub struct DiskReport {
    pub folder: PathBuf,
    pub room: DiskRoom,
}

impl DiskReport {
    pub fn finding(&self) -> Option<Finding> {
        let (code, severity, state) = match self.room {
            DiskRoom::Ample => return None,
            DiskRoom::Tight => ("disk_nearly_full", Severity::Warning, "has little room, so each write waits for it"),
            DiskRoom::None => ("disk_full", Severity::Critical, "is full, so writes are failing now"),
        };
        let detail = format!("The disk of {} {state}. Make room on it, or move the folder.", self.folder.display());
        Some(Finding { code, severity, detail, fix: format!("df -h {}", shell_path(&self.folder)) })
    }
}

pub fn clock_skew(severity: Severity, whose: &str, ahead: Millis, advice: &str) -> Finding {
    let seconds = ahead.abs() as f64 / 1000.0;
    let detail = format!("{whose}: its clock differs from this replica's by {seconds:.1} s. {advice}");
    Finding { code: "clock_skew", severity, detail, fix: "sudo timedatectl set-ntp true".into() }
}

pub fn config_invalid(path: &Path, why: &str) -> Finding {
    Finding {
        code: "config_invalid",
        severity: Severity::Warning,
        detail: format!(
            "The config file is not valid, so the old settings stay in force and a restart would fail: {why}"
        ),
        fix: format!("vi {}", shell_path(path)),
    }
}

/// How the reader of a report reaches Curfew.
pub struct AdminAccess {
    pub base_url: String,
    pub needs_token: bool,
}

pub struct WebhookBehind<'a> {
    pub name: &'a str,
    pub backlog: u64,
    pub last_error: Option<&'a str>,
    /// The id of the one event that the receiver refuses, if that is the cause.
    pub refused: Option<String>,
}

impl WebhookBehind<'_> {
    pub fn finding(&self, access: &AdminAccess) -> Finding {
        let Self { name, backlog, .. } = self;
        let cause = self.last_error.map(|error| format!(" Its last delivery failed: {error}.")).unwrap_or_default();
        let (after, skipped) = self.refused.as_deref().map_or(("now", "all of them"), |id| (id, "the refused one"));
        let token = r#" -H "Authorization: Bearer $(printf 'Admin token: ' >&2; head -n 1)""#;
        Finding {
            code: "webhook_behind",
            severity: Severity::Warning,
            detail: format!(
                "Webhook {name} is {backlog} events behind, and the log keeps them until it has them.{cause} Repair \
                 its receiver, and it catches up by itself. The command skips {skipped} instead."
            ),
            fix: format!(
                r#"curl -sS -X PUT {}{} -H 'Content-Type: application/json' -d '{{"after": "{after}"}}'"#,
                shell_word(&format!("{}/v1/admin/webhooks/{name}/cursor", access.base_url)),
                if access.needs_token { token } else { "" },
            ),
        }
    }
}
