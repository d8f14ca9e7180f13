//! A request as a handler gets it, once the caller and the query have been checked.

use std::borrow::Cow;

use axum::http::{HeaderMap, Uri, header::AsHeaderName};
use bytes::Bytes;

use super::{auth::Caller, body::Upload};
use crate::{
    api::schema::{
        fields::{Fields, percent_decoded},
        param::{Kind, Param},
        problem::{Problem, Result},
    },
    domain::name::{Key, Name},
    store::Store,
};

pub const KEY: Param = Param::new("key", Kind::Text, "1 to 1,024 bytes of UTF-8. No character is special.")
    .example("swagger-demo:greeting");
pub const NAME: Param = Param::new("name", Kind::Text, "1 to 128 of `A-Z a-z 0-9 _ - . :`.");

/// For every JSON body but a batch and a list of members.
pub const SMALL_BODY_BYTES: usize = 64 << 10;
pub const LARGE_BODY_BYTES: usize = 32 << 20;

pub struct Call {
    pub caller: Caller,
    pub query: Fields<'static>,
    pub headers: HeaderMap,
    pub upload: Upload,
    pub uri: Uri,
    /// How many bytes of the path come before and after its parameter: (11, 8) for `/v1/groups/{name}/members`.
    pub around: (usize, usize),
}

impl Call {
    pub fn store(&self) -> &Store {
        &self.caller.app.store
    }

    /// The path's parameter, percent-decoded exactly once.
    pub fn path_parameter(&self, param: &Param) -> Result<Cow<'_, str>> {
        let path = self.uri.path();
        let decoded = percent_decoded(&path[self.around.0..path.len() - self.around.1]);
        decoded.ok_or_else(|| Problem::invalid(param.name, "it is not UTF-8 once percent-decoded"))
    }

    pub fn key(&self) -> Result<Key> {
        self.caller.key(KEY.name, &self.path_parameter(&KEY)?)
    }

    pub fn name(&self) -> Result<Name> {
        self.caller.name(&self.path_parameter(&NAME)?)
    }

    /// Repeated lines count as one list, as HTTP has it.
    pub fn header(&self, name: impl AsHeaderName) -> Option<String> {
        let lines =
            self.headers.get_all(name).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()).into_owned());
        lines.reduce(|list, line| format!("{list},{line}"))
    }

    pub async fn body(&mut self, limit: usize) -> Result<Bytes> {
        self.upload.read(limit, &self.caller.app.store.namespace.budget).await
    }
}
