//! Derives lineage from a folder of SQL files.

use hallmark_governance::{Actor, Right, authorize};
use hallmark_lineage::derived::{Deriver, TextFile};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::LineageService;
use crate::{Result, input};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SqlFolder {
    /// The source whose tables the SQL names.
    pub source: String,
    /// The schema of the names that have none. Without it, such a name must fit only one table.
    pub schema: Option<String>,
    /// The folder's name. Its files replace those that were last sent under this name.
    pub name: String,
    pub files: Vec<TextFile>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct SqlView {
    /// The FQNs of the tables that the files write.
    pub tables: Vec<String>,
    pub warnings: Vec<String>,
}

impl LineageService {
    pub async fn take_sql(&self, actor: &Actor, folder: SqlFolder) -> Result<SqlView> {
        authorize(actor, Right::BuildAny, "send lineage")?;
        let (source, name) = (self.sources.named(&folder.source)?, input::name("name", &folder.name)?);
        let dialect = source.spec.database().map(|spec| spec.sql_dialect.as_str());
        let deriver = Deriver::new(
            &source.name,
            &source.spec.to_string(),
            dialect,
            self.sources.listed_now(Some(&source.name)).await?,
        );
        let graph = self.tables.map.get().graph;
        let derive = move || deriver.files(&graph, &name, &folder.files, folder.schema.as_deref());
        let (claims, warnings) = tokio::task::spawn_blocking(derive).await?;
        let (mut write, mut tables) = (self.writes.begin().await?, std::collections::BTreeSet::new());
        for (subject, claim) in claims {
            tables.extend(
                claim.job.iter().flat_map(|job| &job.outputs).map(|output| write.map.graph.label(&output.name)),
            );
            write.assert(&subject, &actor.email, claim).await?;
        }
        write.commit().await?;
        let graph = self.tables.map.get().graph;
        self.read_columns(tables.iter().flat_map(|label| graph.schemas_wanted_for(label)).collect::<Vec<_>>()).await?;
        Ok(SqlView { tables: tables.into_iter().collect(), warnings })
    }
}
