//! `hallmark doctor`: tests what a server's settings name, on its machine or through its API.

use std::sync::Arc;

use anyhow::Result;
use clap::Args;
use hallmark_service::{Diagnosis, Examined, TestMessage};
use hallmark_sources::Worker;
use serde_json::{Value, json};

use crate::args::{FormatArg, HomeArg};
use crate::client::{Call, Client};
use crate::exit::Exit;
use crate::server;

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    home: HomeArg,
    /// Have the running server at HALLMARK_URL make the tests, with an admin's token
    #[arg(long)]
    remote: bool,
    /// Also send a test message to this email address or webhook; may repeat
    #[arg(long, value_name = "EMAIL|WEBHOOK")]
    send_test: Vec<String>,
    #[command(flatten)]
    out: FormatArg,
}

impl Doctor {
    pub fn run(self) -> Result<Exit> {
        if self.remote {
            return self.on_server();
        }
        let folder = &self.home.folder;
        anyhow::ensure!(folder.is_dir(), "{} is not a folder; --home names the server's", folder.display());
        let steps = match server::load_config(folder) {
            Ok(config) => server::block_on(async {
                let doctor = hallmark_service::Doctor {
                    config: config.into(),
                    warehouse: Arc::new(Worker::in_child_process()?),
                };
                let mut steps = doctor.examine().await.steps;
                for to in self.send_test {
                    steps.push(doctor.send_test(TestMessage { to }).await?);
                }
                Ok(steps)
            })?,
            Err(fault) => vec![Examined {
                name: "settings".to_owned(),
                passed: false,
                message: fault.to_string(),
                takes_test: false,
            }],
        };
        let diagnosis = Diagnosis { passed: steps.iter().all(|step| step.passed), steps };
        self.out.show(&serde_json::to_value(&diagnosis)?, super::source::view)?;
        Ok(Exit::of(diagnosis.passed))
    }

    fn on_server(self) -> Result<Exit> {
        let client = Client::from_environment()?;
        let found: Value = client.send(&Call::get(&["doctor"]))?;
        let mut steps = found["steps"].as_array().cloned().unwrap_or_default();
        for to in self.send_test {
            steps.push(client.send(&Call::post(&["doctor", "messages"], TestMessage { to }))?);
        }
        let passed = found["passed"] == true && steps.iter().all(|step| step["passed"] == true);
        self.out.show(&json!({"passed": passed, "steps": steps}), super::source::view)?;
        Ok(Exit::of(passed))
    }
}
