//! One reply to a list.

use serde::Deserialize;

use super::{client::Cluster, request::Request};
use crate::object::{Failure, ListItem};

#[derive(Debug, Deserialize)]
pub(super) struct ListPage {
    pub metadata: PageMetadata,
    pub items: Option<Vec<ListItem>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PageMetadata {
    pub resource_version: String,
    pub r#continue: String,
}

impl ListPage {
    pub async fn read(cluster: &Cluster, request: &Request) -> Result<Self, Failure> {
        Ok(serde_json::from_slice(&cluster.send(request).await?.body)?)
    }
}
