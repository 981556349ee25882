//! Starts a survey on the server, follows it, and prints its ranked tables.

use std::time::Duration;

use anyhow::Result;
use hallmark_service::{SurveyStatus, SurveyView};
use hallmark_survey::SurveyOptions;
use reqwest::Method;
use serde_json::{Value, json};

use super::{Onboard, announce, drafts, progress_bar};
use crate::client::{Call, Client};
use crate::exit::Exit;
use crate::render::remote::onboarding as view;
use crate::{lineage_files, output};

pub(super) fn run(command: &Onboard, options: SurveyOptions) -> Result<Exit> {
    let (client, path) = (Client::from_environment()?, ["sources", &command.source, "survey"]);
    if command.stop {
        let stopped: Value = client.send(&Call::new(Method::DELETE, &path))?;
        return command
            .out
            .print("The survey is stopped, and keeps what it has found.\n", &stopped)
            .map(|()| Exit::Passed);
    }
    let start = Call::post(&path, &options);
    if command.dry_run {
        let planned: SurveyView = client.send(&start.with("dry_run", Some(true)))?;
        return command.out.show(&json!({"plan": planned.plan}), view::plan).map(|()| Exit::Passed);
    }
    let mut survey = match client.send::<SurveyView>(&Call::get(&path)) {
        Ok(running) if running.status == SurveyStatus::Running => {
            output::note(&format!("following the survey that {} started", running.started_by));
            running
        }
        _ => {
            send_lineage(&client, command)?;
            client.send(&start)?
        }
    };
    announce(&survey.plan);
    let bar = progress_bar();
    while survey.status == SurveyStatus::Running {
        bar.set_message(output::printable(&survey.activity));
        bar.set_length(survey.steps);
        bar.set_position(survey.done);
        std::thread::sleep(Duration::from_millis(250));
        survey = client.send(&Call::get(&path))?;
    }
    bar.finish_and_clear();

    let ranked = Call::get(&["board", "tables"]).with("source", Some(&command.source)).with("schema", options.schema);
    let tables = client.list(&ranked, usize::MAX)?["items"].take();
    if let Some(folder) = &command.folder {
        let surveyed = tables.as_array().into_iter().flatten().filter(|row| row["survey"]["state"] == "drafted");
        let (drafted, accepted): (Vec<_>, Vec<_>) = surveyed.partition(|row| row["next_step"] == "contract");
        if !accepted.is_empty() {
            let count = hallmark_text::words::counted(accepted.len() as u64, "table");
            output::note(&format!(
                "no draft is written for {count} with a contract; `hallmark contract show` prints one"
            ));
        }
        let mut all = Vec::new();
        for name in drafted.into_iter().filter_map(|row| row["table_fqn"].as_str()) {
            match client.send::<Value>(&Call::get(&["datasets", name, "draft"])) {
                Ok(draft) => all.push((
                    name.parse().map_err(anyhow::Error::msg)?,
                    draft["text"].as_str().unwrap_or_default().to_owned(),
                )),
                Err(refusal) => output::note(&format!("{name}: {refusal}")),
            }
        }
        drafts::write(folder, all)?;
    }
    command.out.show(&json!({"status": survey.status, "plan": survey.plan, "items": tables}), view::surveyed)?;
    Ok(Exit::of(survey.status == SurveyStatus::Finished))
}

fn send_lineage(client: &Client, Onboard { source, dbt, sql, .. }: &Onboard) -> Result<()> {
    let of_dbt = dbt.as_deref().map(lineage_files::dbt_artifacts).transpose()?.map(|dbt| {
        Call::post(&["lineage", "dbt"], json!({"manifest": dbt.manifest, "catalog": dbt.catalog, "source": source}))
    });
    for call in of_dbt
        .into_iter()
        .chain(sql.as_deref().map(|folder| lineage_files::sql_call(folder, source.clone(), None)).transpose()?)
    {
        let answer: Value = client.send(&call)?;
        answer["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(output::note);
    }
    Ok(())
}
