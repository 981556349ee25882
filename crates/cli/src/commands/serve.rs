use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hallmark_service::{Config, Home, SourceConfig};

use super::HomeArg;
use crate::folders::{database_url, root};
use crate::{Exit, output, server};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    home: HomeArg,
    /// Port 0 takes any free port
    #[arg(long, value_name = "ADDR", default_value = server::DEFAULT_ADDRESS)]
    listen: String,
    /// A folder of tables to add as the source `local`
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
}

impl Serve {
    pub fn run(self) -> Result<Exit> {
        let home = &self.home.folder;
        let mut config = Config::load(home).map_err(|cause| anyhow!(cause))?;
        config.check_secrets().map_err(|cause| anyhow!(cause))?;
        if let Some(data) = &self.data {
            ensure!(
                data.is_dir() && !hallmark_scan::is_delta(data),
                "--data takes a folder that holds tables, and {} is not one",
                data.display()
            );
            let folder = data.canonicalize()?;
            let source = SourceConfig {
                name: "local".to_owned(),
                url: format!("file://{}", folder.display()),
                folder,
                is_from_command: true,
                ..SourceConfig::default()
            };
            config.add_source(source).map_err(|cause| anyhow!(cause))?;
        }
        for source in config.sources.iter().filter(|source| source.is_remote()) {
            let is_sound = match database_url(&source.folder) {
                Some(url) => [url]
                    .into_iter()
                    .chain(source.writer.as_deref().and_then(database_url))
                    .try_for_each(|url| hallmark_pushdown::Address::parse(url)?.has_secret()),
                None => root(&source.folder).map(drop),
            };
            is_sound.with_context(|| format!("in the source `{}`", source.name))?;
        }
        for source in config.sources.iter().filter(|source| !source.is_remote() && !source.folder.is_dir()) {
            output::note(&format!(
                "the source `{}` is at {}, which is not a folder now",
                source.name,
                source.folder.display()
            ));
        }
        let _claim = Home::claim_to_serve(home, &config)?;
        server::block_on(async {
            let app = server::open(home, config).await?;
            app.recover().await?;
            let (listener, url) = server::listen(&self.listen).await?;
            let mut greeting = format!("Hallmark is listening on {url}\n");
            if let Some(code) = app.setup_link().await? {
                greeting += &format!(
                    "There are no accounts yet. This link makes the first, and works once:\n{url}/join/{code}\n"
                );
            }
            output::document(&greeting)?;
            server::serve(app, listener).await?;
            Ok(Exit::Passed)
        })
    }
}
