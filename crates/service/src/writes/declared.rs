//! The lineage that a contract declares in `transformSourceObjects`.

use std::collections::BTreeMap;

use hallmark_governance::{Dataset, Fqn};
use hallmark_lineage::{ALL_COLUMNS, Claim, Job, Name, Output, version_of_sql};
use hallmark_text::names;

use crate::Result;
use crate::writes::transaction::WriteTransaction;

impl WriteTransaction<'_> {
    /// Replaces the edges declared by a table's previous contract with those of its current contract.
    pub(crate) async fn declare(&mut self, dataset: &Dataset, by: &str) -> Result<()> {
        let (outline, fqn) =
            (self.writes.tables.outline(&mut self.transaction, dataset).await?.unwrap_or_default(), &dataset.fqn);
        let mut job = Job { name: format!("contract/{fqn}"), is_declared: true, is_documented: true, ..Job::default() };
        let (mut output, mut columns, mut logic) =
            (Output { name: Name::of_table(fqn), ..Output::default() }, BTreeMap::new(), BTreeMap::new());
        for column in outline.columns.iter().filter(|column| !column.sources.is_empty()) {
            let (name, mut fields) = (names::fold(&column.stored), Vec::new());
            for source in &column.sources {
                let (table, column) = self.source_object(fqn, source).await;
                fields.push(job.field(table, column.unwrap_or(ALL_COLUMNS)));
            }
            output.unexplained.extend(column.logic.is_none().then(|| name.clone()));
            logic.insert(name.clone(), column.logic.as_deref().map(version_of_sql));
            columns.insert(name, fields);
        }
        job.version = Some(hallmark_proof::sha256(serde_json::to_string(&logic)?)[..16].to_owned());
        job.outputs.push(Output { columns: Some(columns), ..output });
        let claim = Claim { job: Some(job).filter(|job| !job.inputs.is_empty()), ..Claim::default() };
        self.assert(&format!("contract {}", fqn.key()), by, claim).await.map(drop)
    }

    /// Resolves a name to a table and an optional column. A missing source or schema is taken from `base`.
    async fn source_object<'a>(&self, base: &Fqn, text: &'a str) -> (Name, Option<&'a str>) {
        let text = text.trim();
        if text.contains("://") {
            return text
                .split_once('#')
                .map_or((Name::parse(text), None), |(url, column)| (Name::parse(url), Some(column)));
        }
        let table = |text: &str| {
            let [source, schema] = [&base.source, &base.schema].map(|part| names::quote(part));
            [text.to_owned(), format!("{source}.{text}"), format!("{source}.{schema}.{text}")]
                .into_iter()
                .find_map(|name| name.parse::<Fqn>().ok())
        };
        let with_column =
            text.rsplit_once('.').and_then(|(name, column)| Some((table(name)?, Some(column.trim_matches('"')))));
        let readings: Vec<_> = table(text).map(|fqn| (fqn, None)).into_iter().chain(with_column).collect();
        for (fqn, column) in &readings {
            let is_in_source = async || {
                self.writes.settings().source(&fqn.source).is_some() && self.writes.sources.look_up(fqn).await.is_ok()
            };
            if self.map.table(&fqn.key()).is_some() || self.map.graph.has(&fqn.key()) || is_in_source().await {
                return (Name::of_table(fqn), *column);
            }
        }
        readings
            .first()
            .map_or_else(|| (Name::new("unknown", text), None), |(fqn, column)| (Name::of_table(fqn), *column))
    }
}
