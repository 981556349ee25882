//! The database engines. Each is a folder here, and a line in [`ENGINES`].

mod databricks;
mod postgres;
mod spark;
mod sqlite;
mod trino;

use crate::engine::Engine;

pub(crate) const ENGINES: &[&dyn Engine] =
    &[&postgres::Postgres, &spark::Spark, &databricks::Databricks, &trino::Trino, &sqlite::Sqlite];
