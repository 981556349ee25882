//! An admin's statement that a source's account is exempt from row filters and masks, where the engine cannot show it.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hallmark_governance::{Actor, Event};
use hallmark_measure::names;
use hallmark_store::LogFilter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Error, Result, input, people};

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewAttestation {
    /// Why the account is exempt, such as the group that each filter lets through.
    pub statement: String,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Attestation {
    pub source: String,
    /// Null once it is withdrawn.
    pub statement: Option<String>,
    pub by: String,
    pub at: DateTime<Utc>,
}

impl App {
    /// Logs an attestation or, with none, withdraws it. A source whose runs a pipeline reports may have one too.
    pub async fn attest(&self, admin: &Actor, name: &str, body: Option<NewAttestation>) -> Result<Attestation> {
        people::must_administer(admin, "attest a source")?;
        let statement = body.map(|body| input::required("statement", &body.statement)).transpose()?;
        let (mut ledger, source) = (self.ledger().await?, names::fold(name));
        let url = self.settings().source(name).map(|known| known.url.clone());
        let tables: Vec<_> = ledger.map.in_source(name).map(|known| known.fqn.clone()).collect();
        if url.is_none() && tables.is_empty() {
            return Err(Error::not_found("there is no such source"));
        }
        ledger
            .note(&admin.email, Event::SourceAttested { source: source.clone(), url, statement: statement.clone() })
            .await?;
        tables.iter().for_each(|fqn| ledger.note_write(fqn));
        let attestation = Attestation { source, statement, by: admin.email.clone(), at: ledger.moment.now };
        ledger.commit().await.map(|()| attestation)
    }

    /// Those in force, by their sources' names in lower case. One ends when its source gets another URL.
    pub(crate) async fn attestations(&self) -> Result<BTreeMap<String, Attestation>> {
        let (mut prover, settings, mut in_force) = (self.prover()?, self.settings(), BTreeMap::new());
        for logged in prover.entries(&mut self.store.read().await?, &LogFilter::of_kinds(&["source_attested"])).await? {
            let Event::SourceAttested { source, url, statement } = logged.entry.event else { continue };
            in_force.remove(&source);
            if statement.is_some() && url.as_ref() == settings.source(&source).map(|known| &known.url) {
                in_force.insert(
                    source.clone(),
                    Attestation { source, statement, by: logged.entry.actor, at: logged.entry.at },
                );
            }
        }
        Ok(in_force)
    }
}
