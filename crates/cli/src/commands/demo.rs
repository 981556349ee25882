//! `hallmark demo`: fills a temporary server folder with sample data, and serves it.

use anyhow::{Context, Result};
use chrono::Datelike;
use clap::Args;
use hallmark_service::{App, Home};

use crate::demo::{self, Credentials, ORDERS};
use crate::exit::Exit;
use crate::output::{BOLD, DIM};
use crate::{output, server};

#[derive(Args)]
pub struct Demo {
    /// The address to listen on; by default, port 8080 on this machine or, if that is taken, any free port
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
}

impl Demo {
    pub fn run(self) -> Result<Exit> {
        server::block_on(async {
            let (listener, url) = match server::listen(self.listen.as_deref().unwrap_or(server::DEFAULT_ADDRESS)).await
            {
                Err(_) if self.listen.is_none() => server::listen("127.0.0.1:0").await?,
                listening => listening?,
            };
            // Not deleted on exit, so that `hallmark serve --home` can reuse it.
            let home = tempfile::Builder::new()
                .prefix("hallmark-demo-")
                .tempdir()
                .context("the demo's folder cannot be made")?
                .keep();
            let _claim = Home::claim(&home)?;
            output::note("measuring a month of sample loads");
            let logins = demo::populate(&home).await?;
            let app = server::open(&home, server::load_config(&home)?).await?;
            app.scheduler.recover().await?;
            output::styled(&greeting(&app, &logins, &url, &home.display().to_string()).await?)?;
            server::serve(app, listener, None).await?;
            Ok(Exit::Passed)
        })
    }
}

async fn greeting(app: &App, logins: &Credentials, url: &str, home: &str) -> Result<String> {
    let (cert_id, expiry) =
        (app.certification.next_certification_id().await?, format!("{}-12-31", app.moment().today().year() + 1));
    let request = format!(
        r#"{{"table_fqn": "{ORDERS}", "status": "pending_review", "review_frequency": "quarterly", "notes": "Revenue reporting", "expiry_date": "{expiry}"}}"#
    );
    let approval =
        format!(r#"{{"cert_id": "{cert_id}", "action": "approve", "reviewer_notes": "Matches the monthly close"}}"#);
    let Credentials { engineer, steward, password, .. } = logins;
    Ok(format!(
        "{BOLD}The portal is at {url}/governance{BOLD:#}

Sign in with one of the sample accounts and the password {BOLD}{password}{BOLD:#}
  steward@example.com    reviews requests
  owner@example.com      also revokes, and may certify alone
  engineer@example.com   writes contracts, runs checks and submits
  analyst@example.com    finds and queries tables
  admin@example.com      manages people, sources and policies
  auditor@example.com    reads the record

The tables and people are made up. Each of the past 30 days was loaded and really measured, on a clock set back to it.
{ORDERS} is measured and ready. Request it as the engineer, then approve it as the steward:

curl -sS {url}/governance/certifications -H 'Authorization: Bearer {engineer}' -d '{request}'

curl -sS {url}/governance/certifications/approve -H 'Authorization: Bearer {steward}' -d '{approval}'

{DIM}The tables, contracts and database are in {home}
Press Ctrl-C to stop.{DIM:#}
"
    ))
}
