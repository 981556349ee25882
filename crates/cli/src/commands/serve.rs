//! `hallmark serve`: starts the portal and the API.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hallmark_service::{Home, SourceConfig};

use crate::args::HomeArg;
use crate::exit::Exit;
use crate::{output, server};

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    home: HomeArg,
    /// The address to listen on; port 0 takes any free port
    #[arg(long, value_name = "ADDR", env = "HALLMARK_LISTEN", default_value = server::DEFAULT_ADDRESS)]
    listen: String,
    /// A folder of tables, or a database file, to add as the source `local`
    #[arg(long, value_name = "PATH")]
    data: Option<PathBuf>,
}

impl Serve {
    pub fn run(self) -> Result<Exit> {
        let home = &self.home.folder;
        let mut config = server::load_config(home)?;
        config.check_secrets().map_err(|cause| anyhow!(cause))?;
        if let Some(data) = &self.data {
            let unfit = || format!("--data takes a folder that holds tables, and {} is not one", data.display());
            let path = data.canonicalize().with_context(unfit)?;
            let spec = hallmark_sources::parse(&path.to_string_lossy(), &path)?;
            ensure!(hallmark_sources::holds_tables(&spec), unfit());
            let source = SourceConfig::from_command("local".to_owned(), format!("file://{}", path.display()), spec);
            config.add_source(source).map_err(|cause| anyhow!(cause))?;
        }
        for source in &config.sources {
            let mut connections = [&source.spec].into_iter().chain(&source.writer);
            connections
                .try_for_each(hallmark_sources::check_credentials)
                .with_context(|| format!("in the source `{}`", source.name))?;
            if let Some(fault) = source.local_fault() {
                output::note(&format!("the source `{}` is at {}, which is {fault} now", source.name, source.spec));
            }
        }
        let tls = config.tls.as_ref().map(|(certificate, key)| hallmark_net::server_tls::load(certificate, key));
        let tls = tls.transpose().map_err(|cause| anyhow!(cause))?;
        let _claim = Home::claim_to_serve(home, &config)?;
        server::block_on(async {
            let app = server::open(home, config).await?;
            app.scheduler.recover().await?;
            let (listener, url) = server::listen(&self.listen).await?;
            let url = if tls.is_some() { url.replacen("http", "https", 1) } else { url };
            let mut greeting = format!("Hallmark is listening on {url}\n");
            if let Some(code) = app.identity.setup_link().await? {
                greeting += &format!(
                    "There are no accounts yet. This link makes the first, and works once:\n{url}/join/{code}\n"
                );
            }
            output::document(&greeting)?;
            server::serve(app, listener, tls.map(Into::into)).await?;
            Ok(Exit::Passed)
        })
    }
}
