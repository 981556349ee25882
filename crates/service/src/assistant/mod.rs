//! Answers questions about tables, as MCP tools and through a language model.

pub(crate) mod answers;
pub(crate) mod conversation;
pub(crate) mod mention;
pub(crate) mod model;
pub(crate) mod questions;
pub(crate) mod tools;

use crate::lineage::LineageService;
use crate::queries::Queries;
use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;

feature! {
    pub struct AssistantService uses (tables: Tables, sources: Sources, search: Search, lineage: LineageService, queries: Queries) {}
}
