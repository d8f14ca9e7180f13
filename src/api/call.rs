//! A request that has been admitted, as a handler gets it.

use axum::http::{HeaderMap, Uri, header::AsHeaderName};
use bytes::Bytes;

use super::{
    caller::Caller,
    fields::{Fields, percent_decoded},
    problem::{Problem, Result},
    upload::Upload,
};
use crate::{
    domain::name::{Key, Name},
    store::Store,
};

/// For every JSON body but a batch and a list of members.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
pub const LARGE_BODY_BYTES: usize = 32 << 20;

pub struct Call {
    pub caller: Caller,
    pub query: Fields<'static>,
    pub headers: HeaderMap,
    pub upload: Upload,
    pub uri: Uri,
    /// The lengths of the route's text before and after its parameter.
    pub around: (usize, usize),
}

impl Call {
    pub fn store(&self) -> &Store {
        &self.caller.app.store
    }

    /// The path's parameter, percent-decoded exactly once.
    pub fn path_parameter(&self, name: &str) -> Result<String> {
        let path = self.uri.path();
        let decoded = percent_decoded(&path[self.around.0..path.len() - self.around.1]);
        decoded.map(Into::into).ok_or_else(|| Problem::invalid(name, "it is not UTF-8 once percent-decoded"))
    }

    pub fn key(&self) -> Result<Key> {
        self.caller.key("key", self.path_parameter("key")?)
    }

    pub fn name(&self) -> Result<Name> {
        self.caller.name(&self.path_parameter("name")?)
    }

    /// Repeated lines count as one list, as HTTP has it.
    pub fn header(&self, name: impl AsHeaderName) -> Option<String> {
        let lines =
            self.headers.get_all(name).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        lines.reduce(|list, line| format!("{list},{line}"))
    }

    pub async fn body(&mut self, limit: usize) -> Result<Bytes> {
        self.upload.read(limit, &self.caller.app.store.budget).await
    }
}
