//! The settings that change while a replica runs, and the task that follows the `--config` file for them.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Result, bail, ensure};
use tokio::sync::{Notify, watch};

use super::file;
use crate::domain::{
    access::{Policy, Token},
    event::Webhook,
};

/// The file is read, not watched: that also sees a swapped symlink, as Kubernetes makes, and a network file system.
const READ_EVERY: Duration = Duration::from_millis(500);
/// A new text counts once this many further reads have found the same. The first half of a file can be valid by
/// itself, and would drop tokens, or free one from its prefixes.
const STEADY_READS: u32 = 3;

/// What the config file says now. With no file to follow, `changed` fails at once.
#[derive(Clone)]
pub struct Live {
    pub path: Option<PathBuf>,
    pub policy: watch::Receiver<Policy>,
    pub webhooks: watch::Receiver<Vec<Webhook>>,
    fault: watch::Receiver<Option<String>>,
}

impl Live {
    /// Why the file, as it stands, is not in force.
    pub fn fault(&self) -> Option<String> {
        self.fault.borrow().clone()
    }
}

/// The flags that say, together with the file, who may call.
pub(super) struct Sources {
    pub path: Option<PathBuf>,
    pub token: Option<Token>,
    pub no_auth: bool,
}

impl Sources {
    fn combine(&self, text: &str) -> Result<(Policy, Vec<Webhook>)> {
        let (mut tokens, webhooks) =
            self.path.as_ref().map(|path| file::parse(path, text)).transpose()?.unwrap_or_default();
        if let Some(given) = &self.token {
            ensure!(!tokens.iter().any(|token| token.has_secret_of(given)), "--token is also in the config file");
            tokens.push(given.clone());
        }
        // A failed export leaves an empty file, which must not pass for a choice to have no tokens.
        if let Some(path) = self.path.as_ref().filter(|_| tokens.is_empty() && webhooks.is_empty() && !self.no_auth) {
            bail!("{} has no [[tokens]] and no [[webhooks]]; add some, or leave out --config", path.display());
        }
        let policy = match (tokens.is_empty(), self.no_auth) {
            (false, true) => bail!("--no-auth contradicts --token and the config file's tokens; give one or the other"),
            (false, false) => Policy::Tokens(tokens),
            (true, true) => Policy::Anyone,
            (true, false) => Policy::Local,
        };
        Ok((policy, webhooks))
    }
}

/// The file's text, or why it cannot be read.
type Contents = Result<String, String>;

pub struct Reloader {
    sources: Sources,
    /// What was last put in force or refused.
    judged: Contents,
    policy: watch::Sender<Policy>,
    webhooks: watch::Sender<Vec<Webhook>>,
    fault: watch::Sender<Option<String>>,
}

impl Reloader {
    /// Reads the file for the first time.
    pub(super) fn new(sources: Sources) -> Result<Self> {
        let text = sources.path.as_deref().map(file::read).transpose()?.unwrap_or_default();
        let (policy, webhooks) = sources.combine(&text)?;
        Ok(Self {
            sources,
            judged: Ok(text),
            policy: watch::Sender::new(policy),
            webhooks: watch::Sender::new(webhooks),
            fault: watch::Sender::new(None),
        })
    }

    pub(super) fn live(&self) -> Live {
        Live {
            path: self.sources.path.clone(),
            policy: self.policy.subscribe(),
            webhooks: self.webhooks.subscribe(),
            fault: self.fault.subscribe(),
        }
    }

    /// Puts each change of the file in force. When `asked`, it does so without waiting for the file to be steady.
    pub async fn follow(mut self, asked: Arc<Notify>) {
        // A pipe, as in `--config <(…)`, can be read only once.
        let Some(path) = self.sources.path.clone().filter(|path| path.is_file()) else { return };
        let (mut last, mut repeats) = (self.judged.clone(), 0);
        loop {
            let at_once = tokio::time::timeout(READ_EVERY, asked.notified()).await.is_ok();
            let path = path.clone();
            let Ok(read) = tokio::task::spawn_blocking(move || file::read(&path)).await else { return };
            let contents = read.map_err(|error| format!("{error:#}"));
            repeats = if contents == last { STEADY_READS.min(repeats + 1) } else { 0 };
            if at_once || (repeats == STEADY_READS && contents != self.judged) {
                self.judge(contents.clone());
            }
            last = contents;
        }
    }

    fn judge(&mut self, contents: Contents) {
        self.judged = contents.clone();
        let fault = contents.and_then(|text| self.apply(&text).map_err(|error| format!("{error:#}"))).err();
        if let Some(why) = &fault {
            tracing::error!("the config file is refused, and the settings stay as they were: {why}");
        }
        self.fault.send_replace(fault);
    }

    fn apply(&self, text: &str) -> Result<()> {
        let (policy, webhooks) = self.sources.combine(text)?;
        let tokens = policy.tokens().len();
        ensure!(
            tokens > 0 || self.policy.borrow().tokens().is_empty(),
            "it would leave no token; keep one, or restart to do without"
        );
        tracing::info!(tokens, webhooks = webhooks.len(), "read the config file again");
        self.policy.send_replace(policy);
        self.webhooks.send_replace(webhooks);
        Ok(())
    }
}
