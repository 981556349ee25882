//! Shows each table's badge in data catalogs and dashboard tools, and reads what those know about the tables.
//!
//! Each is a folder here. One with an API of its own is a [`Catalog`], and a line in [`CATALOGS`]. A database's own is
//! a [`SqlCatalog`], and a line in [`SQL_CATALOGS`].

mod api;
mod asset;
mod bigquery;
mod catalog;
mod datahub;
mod listing;
mod mark;
mod metabase;
mod note;
mod openmetadata;
mod plan;
mod postgres;
mod power_bi;
mod snowflake;
mod sql;
mod superset;
mod tableau;
mod tags;
mod unity;

pub use api::{Api, Fault, Login};
pub use asset::{Asset, AssetKind, ColumnFacts, Reference};
pub use catalog::{Catalog, Session};
pub use listing::Listing;
pub use mark::{Mark, severity};
pub use plan::Plan;
use sql::is_among;
pub use sql::{ImportedTags, Importer, SqlCatalog, SqlSession, for_scheme};
pub use tags::{Relation, Retagged, Retagging, TagSet, Tagged, Tags};

pub const CATALOGS: &[&dyn Catalog] = &[
    &datahub::DataHub,
    &openmetadata::OpenMetadata,
    &superset::Superset,
    &metabase::Metabase,
    &tableau::Tableau,
    &power_bi::PowerBi,
];

pub const SQL_CATALOGS: &[&dyn SqlCatalog] =
    &[&unity::Unity, &postgres::PostgresComments, &snowflake::SnowflakeTags, &bigquery::BigQueryLabels];
