//! Changes the sources and the policies while the server runs. They are stored only in `hallmark.toml`.

use hallmark_governance::ErrorCode;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use chrono::NaiveDate;
use hallmark_governance::{Actor, Event, Policy, Right, authorize};
use hallmark_text::names;
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use crate::admin::Admin;
use crate::config::{Config, Document, amended};
use crate::identity::people;
use crate::sources::attestations::Attestation;
use crate::writes::transaction::WriteTransaction;
use crate::{Error, NewAttestation, Page, Result, input, locked};

#[derive(Debug, Clone, Default)]
pub struct SourceChange {
    pub name: String,
    /// Whether this adds a source, so that the name must not be in use.
    pub is_new: bool,
    pub url: String,
    /// The emails and groups that may see the source's rows; everyone, if empty.
    pub readers: Vec<String>,
    /// The readers of each `schema` or `schema.table` that has its own.
    pub readers_of: BTreeMap<String, Vec<String>>,
    pub aliases: Vec<String>,
    pub is_origin: bool,
}

#[derive(Debug, Clone, Default)]
pub struct PolicyChange {
    pub name: String,
    /// For a new policy, the built-in one that it starts from.
    pub based_on: Option<String>,
    /// The terms to replace, as in `hallmark.toml`.
    pub terms: Map<String, Value>,
    /// The day on which the terms take effect; today, if blank.
    pub from: String,
    pub owner: String,
    pub review_date: String,
    pub domains: Vec<String>,
    pub is_default: bool,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct SourceView {
    pub name: String,
    pub url: String,
    /// The emails and groups that may see the source's rows; everyone, if null.
    pub readers: Option<Vec<String>>,
    /// The readers of each `schema` or `schema.table` that has its own.
    pub readers_of: BTreeMap<String, Vec<String>>,
    /// Whether badges are written to the source's catalog.
    pub write_back: bool,
    /// An admin's statement that the account which reads the source is exempt from row filters and masks.
    pub attestation: Option<Attestation>,
    /// Why the last attempt to list the source's tables failed.
    pub error: Option<String>,
}

impl Admin {
    pub async fn sources(&self, admin: &Actor) -> Result<Page<SourceView>> {
        authorize(admin, Right::Administer, "list the sources")?;
        self.sources.listed().await?;
        let attestations = self.sources.attestations().await?;
        Ok(Page::whole(self.settings().sources.iter().map(|source| SourceView {
            name: source.name.clone(),
            url: source.url.clone(),
            readers: source.readers.clone(),
            readers_of: source.readers_of.clone(),
            write_back: source.writer.is_some(),
            attestation: attestations.get(&names::fold(&source.name)).cloned(),
            error: self.sources.source_fault(source),
        })))
    }

    pub async fn save_source(&self, admin: &Actor, change: SourceChange) -> Result<()> {
        authorize(admin, Right::Administer, "change the sources")?;
        let (mut write, name) = (self.writes.begin().await?, change.name.trim());
        input::name("name", name)?;
        must_be_in_file(&["sources", name])?;
        let before = self.settings().source(name).cloned();
        match &before {
            Some(_) if change.is_new => {
                return Err(Error::invalid("name", format!("there is already a source `{name}`")));
            }
            Some(source) if source.is_from_command => return Err(from_command(name)),
            _ => {}
        }
        let list = |items: &[String]| Some(json!(items)).filter(|_| !items.is_empty());
        // An empty list in the file lets nobody in, and must not turn into everyone because another field was changed.
        let nobody = before.as_ref().filter(|source| source.readers == Some(Vec::new())).map(|_| json!([]));
        let values = json!({"url": change.url.trim(), "readers": list(&change.readers).or(nobody), "readers_of": Some(&change.readers_of).filter(|all| !all.is_empty()), "aliases": list(&change.aliases), "origin": change.is_origin.then_some(true)});
        let edited = self.edited("url", |file| file.set("sources", name, &members(values)))?;
        let source = edited.1.source(name).cloned().ok_or_else(|| Error::internal("the source was not kept"))?;
        let has_moved = before.is_none_or(|before| before.spec != source.spec);
        if has_moved && source.has_credentials() {
            let message = "this source would be sent the server's credentials, so its address is set in hallmark.toml; a public bucket has `anonymous=true`";
            return Err(Error::invalid("url", message));
        }
        if let Some(path) = source.spec.local_path().filter(|_| has_moved) {
            self.must_be_servable(path)?;
        }
        if has_moved {
            self.sources.ping(&source.spec).await.map_err(|cause| Error::invalid("url", cause))?;
        }
        write
            .note(
                &admin.email,
                Event::SourceSet {
                    source: source.name,
                    url: Some(source.url),
                    readers: source.readers,
                    readers_of: source.readers_of,
                },
            )
            .await?;
        self.put_in_force(write, edited, has_moved.then_some(name)).await
    }

    pub async fn remove_source(&self, admin: &Actor, name: &str) -> Result<()> {
        authorize(admin, Right::Administer, "change the sources")?;
        let mut write = self.writes.begin().await?;
        let source =
            self.settings().source(name).cloned().ok_or_else(|| Error::not_found("there is no such source"))?;
        if source.is_from_command {
            return Err(from_command(name));
        }
        must_be_in_file(&["sources", name])?;
        if let Some(known) = write.map.in_source(name).find(|known| known.is_certified) {
            return Err(Error::conflict(
                ErrorCode::SourceInUse,
                format!("{} is certified; deprecate the source's certified tables first", known.fqn),
            ));
        }
        let edited = self.edited("name", |file| file.remove("sources", name))?;
        write
            .note(
                &admin.email,
                Event::SourceSet { source: source.name, url: None, readers: None, readers_of: BTreeMap::new() },
            )
            .await?;
        self.put_in_force(write, edited, None).await
    }

    pub async fn save_policy(&self, admin: &Actor, change: PolicyChange) -> Result<()> {
        authorize(admin, Right::Administer, "change a policy")?;
        let (mut write, name, settings) =
            (self.writes.begin().await?, input::name("name", &change.name)?, self.settings());
        must_be_in_file(&["policies", &name])?;
        if change.is_default && settings.policies.default != name {
            must_be_in_file(&["default_policy"])?;
        }
        let (today, is_new) = (write.moment.today(), change.based_on.is_some());
        let from = input::date("from", Some(&change.from))?.unwrap_or(today);
        if from < today {
            return Err(Error::invalid("from", "a change holds from today or later"));
        }
        if is_new && (settings.policies.named(&name).is_ok() || name == Policy::IMPORTED) {
            return Err(Error::invalid("name", format!("there is already a policy `{name}`")));
        }
        let base = settings.policies.named(change.based_on.as_ref().unwrap_or(&name)).map_err(Error::not_found)?;
        amended(base.on(from), change.terms.clone()).map_err(|cause| Error::invalid("terms", cause))?;
        let owner = people::person(
            &mut write.transaction,
            "owner",
            Some(change.owner.trim()).filter(|owner| !owner.is_empty()),
        );
        let (owner, review_date) = (owner.await?, input::date("review_date", Some(&change.review_date))?);
        let mut values = members(
            json!({"owner": owner, "review_date": review_date, "domains": Some(&change.domains).filter(|all| !all.is_empty())}),
        );
        if is_new {
            values.insert("based_on".to_owned(), json!(change.based_on));
            values.extend(change.terms.clone());
        }
        let edited = self.edited("terms", |file| {
            file.set("policies", &name, &values)?;
            if change.is_default {
                file.set_top("default_policy", &json!(name));
            }
            if is_new || change.terms.is_empty() {
                Ok(())
            } else {
                file.change_policy(&name, from, Some(&change.terms))
            }
        })?;
        let (domains, is_default) =
            (change.domains.iter().map(|domain| names::fold(domain)).collect(), edited.1.policies.default == name);
        write.note(&admin.email, Event::PolicyEdited { policy: name, domains, is_default }).await?;
        self.put_in_force(write, edited, None).await
    }

    /// Cancels an announced change that has not taken effect yet.
    pub async fn cancel_policy_change(&self, admin: &Actor, name: &str, from: NaiveDate) -> Result<()> {
        authorize(admin, Right::Administer, "change a policy")?;
        let (mut write, settings) = (self.writes.begin().await?, self.settings());
        let defined = settings.policies.named(name).map_err(Error::not_found)?;
        must_be_in_file(&["policies", name])?;
        if from <= write.moment.today() || defined.changes.iter().all(|(day, _)| *day != from) {
            return Err(Error::not_found("no change to this policy is announced for that day"));
        }
        let (policy, edited) =
            (defined.first.name.clone(), self.edited("from", |file| file.change_policy(name, from, None))?);
        let is_default = settings.policies.default == policy;
        write.note(&admin.email, Event::PolicyEdited { policy, domains: defined.domains.clone(), is_default }).await?;
        self.put_in_force(write, edited, None).await
    }

    /// A portal admin may not be an admin of the machine, so only the folders in `source_folders` can be served.
    fn must_be_servable(&self, folder: &Path) -> Result<()> {
        // A missing folder gets the same message, so that nothing is revealed about the machine's other folders.
        let real = folder.canonicalize().ok();
        let allowed = self.config.source_folders.iter().filter_map(|allowed| allowed.canonicalize().ok());
        let Some(real) = real.filter(|real| allowed.into_iter().any(|allowed| real.starts_with(allowed))) else {
            return Err(Error::invalid(
                "url",
                "this is not a folder within `source_folders`; list the folders that may be served in hallmark.toml",
            ));
        };
        let exposes = |home: &Path| home.starts_with(&real) || (real.is_file() && real.parent() == Some(home));
        match self.home.folder().canonicalize().is_ok_and(|home| !exposes(&home)) {
            true => Ok(()),
            false => Err(Error::invalid(
                "url",
                "this folder holds the server's own keys and database; name one that holds only tables",
            )),
        }
    }

    /// The file's text after an edit, and the settings that would then be in force. A validation error names `field`.
    pub(super) fn edited(
        &self,
        field: &'static str,
        edit: impl FnOnce(&mut Document) -> Result<(), String>,
    ) -> Result<(String, Config)> {
        let unfit = |cause| {
            Error::conflict(
                ErrorCode::SettingsUnreadable,
                format!("hallmark.toml must be fixed by hand first: {cause}"),
            )
        };
        let (folder, settings) = (self.home.folder(), self.settings());
        let text = Config::text(folder).map_err(unfit)?;
        let on_disk = settings.reread(&text, folder).map_err(unfit)?;
        // Otherwise this edit would also apply changes made on disk, unreviewed and unlogged.
        if on_disk.sources != settings.sources || on_disk.policies != settings.policies {
            let message =
                "the sources or policies in hallmark.toml have been edited since the server started; restart it first";
            return Err(Error::conflict(ErrorCode::SettingsChanged, message));
        }
        let mut file = Document::new(&text).map_err(unfit)?;
        edit(&mut file).map_err(unfit)?;
        Ok((file.text(), settings.reread(&file.text(), folder).map_err(|cause| Error::invalid(field, cause))?))
    }

    /// Saves and applies the settings. `moved` names a source whose address changed; its tables are checked at once.
    pub(super) async fn put_in_force(
        &self,
        mut write: WriteTransaction<'_>,
        (text, config): (String, Config),
        moved: Option<&str>,
    ) -> Result<()> {
        self.home.store_settings(&text)?;
        *locked(&self.in_force) = Arc::new(config);
        // If this write fails, the next write reloads the in-memory table map.
        self.tables.map.mark_stale();
        write.map = self.tables.read_map(&mut write.transaction).await?;
        let map = write.map.clone();
        moved.into_iter().flat_map(|source| map.in_source(source)).for_each(|known| write.note_write(&known.fqn));
        write.touched.extend(write.map.keys().map(str::to_owned));
        write.invalidate_all();
        write.commit().await?;
        self.sources.listing.forget().await;
        self.search.list_into_catalog().await?;
        self.sync_policies().await
    }

    /// Logs an attestation or, with none, withdraws it. A source whose runs a pipeline reports may have one too.
    pub async fn attest(&self, admin: &Actor, name: &str, body: Option<NewAttestation>) -> Result<Attestation> {
        authorize(admin, Right::Administer, "attest a source")?;
        let statement = body.map(|body| input::required("statement", &body.statement)).transpose()?;
        let (mut write, source) = (self.writes.begin().await?, names::fold(name));
        let url = self.settings().source(name).map(|known| known.url.clone());
        let tables: Vec<_> = write.map.in_source(name).map(|known| known.fqn.clone()).collect();
        if url.is_none() && tables.is_empty() {
            return Err(Error::not_found("there is no such source"));
        }
        write
            .note(&admin.email, Event::SourceAttested { source: source.clone(), url, statement: statement.clone() })
            .await?;
        tables.iter().for_each(|fqn| write.note_write(fqn));
        let attestation = Attestation { source, statement, by: admin.email.clone(), at: write.moment.now };
        write.commit().await.map(|()| attestation)
    }
}

/// An edit to the file would seem to succeed, and the variable would override it.
pub(super) fn must_be_in_file(setting: &[&str]) -> Result<()> {
    let refusal = |name| {
        Error::conflict(
            ErrorCode::SettingsReadOnly,
            format!("this is set by the environment variable {name}, and is changed there"),
        )
    };
    crate::config::variable_for(setting).map(refusal).map_or(Ok(()), Err)
}

fn from_command(name: &str) -> Error {
    Error::conflict(
        ErrorCode::SourceFromCommand,
        format!("`{name}` comes from `hallmark serve --data`, and is changed there"),
    )
}

fn members(object: Value) -> Map<String, Value> {
    if let Value::Object(members) = object { members } else { Map::new() }
}
