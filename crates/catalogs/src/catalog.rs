//! What a catalog or a dashboard tool with an API of its own must do, and a session with one.

use async_trait::async_trait;
use serde_json::Value;

use crate::api::Result;
use crate::{Api, Asset, AssetKind, Fault, Login, Mark};

/// Hallmark keeps no record of what it wrote. It knows its own marks by their content.
#[async_trait]
pub trait Catalog: Sync {
    /// Its name in the settings.
    fn kind(&self) -> &'static str;

    /// The settings that it needs beside its URL and its secret.
    fn needs(&self) -> &'static [&'static str] {
        &[]
    }

    /// Fails if the credentials are refused.
    async fn sign_in(&self, api: &mut Api, login: &Login) -> Result<()>;

    async fn assets(&self, api: &Api) -> Result<Vec<Asset>>;

    /// Reads an asset's [`fields`](Asset::fields) again.
    async fn fields(&self, api: &Api, asset: &Asset) -> Result<Value>;

    /// The fields as they should be: with this mark, or none, and with all that other people wrote.
    fn marked(&self, kind: AssetKind, fields: &Value, mark: Option<&Mark>) -> Value;

    /// Runs before a session's first write.
    async fn prepare(&self, _: &Api) -> Result<()> {
        Ok(())
    }

    async fn write(&self, api: &Api, asset: &Asset, before: &Value, after: &Value) -> Result<()>;
}

pub struct Session {
    catalog: &'static dyn Catalog,
    login: Login,
    api: Api,
    is_prepared: bool,
}

impl Session {
    pub async fn open(catalog: &'static dyn Catalog, login: &Login) -> Result<Self> {
        let mut api = Api::new(login)?;
        catalog.sign_in(&mut api, login).await?;
        Ok(Self { catalog, login: login.clone(), api, is_prepared: false })
    }

    pub async fn assets(&mut self) -> Result<Vec<Asset>> {
        match self.catalog.assets(&self.api).await {
            Err(fault) if fault.status == Some(401) => self.renew().await?,
            listed => return listed,
        }
        self.catalog.assets(&self.api).await
    }

    /// Whether an asset, as it was listed, shows this mark.
    pub fn shows(&self, asset: &Asset, mark: Option<&Mark>) -> bool {
        self.catalog.marked(asset.kind, &asset.fields, mark) == asset.fields
    }

    pub async fn show(&mut self, asset: &Asset, mark: Option<&Mark>) -> Result<()> {
        match self.write(asset, mark).await {
            Err(fault) if fault.status == Some(401) => self.renew().await?,
            written => return written,
        }
        // The credentials are good, so a second refusal is about this asset alone.
        self.write(asset, mark)
            .await
            .map_err(|fault| if fault.status == Some(401) { "the account may not change it".into() } else { fault })
    }

    /// A token expires, and in Tableau another sign-in ends it.
    async fn renew(&mut self) -> Result<()> {
        let renewed = Self::open(self.catalog, &self.login).await;
        self.api = renewed.map_err(|fault| Fault { ends_session: true, ..fault })?.api;
        Ok(())
    }

    /// Reads the asset again first, so that an edit since its listing is not lost.
    async fn write(&mut self, asset: &Asset, mark: Option<&Mark>) -> Result<()> {
        let before = match self.catalog.fields(&self.api, asset).await {
            Err(fault) if fault.status == Some(404) => return Ok(()),
            read => read?,
        };
        let after = self.catalog.marked(asset.kind, &before, mark);
        if after == before {
            return Ok(());
        }
        if !self.is_prepared {
            self.catalog.prepare(&self.api).await?;
            self.is_prepared = true;
        }
        self.catalog.write(&self.api, asset, &before, &after).await
    }
}
