//! Surveys a source from this process. Each table's record is a file beside the drafts, so the survey can resume.

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::mpsc::channel;
use std::time::Instant;

use anyhow::{Context, Result};
use hallmark_governance::Fqn;
use hallmark_lineage::dbt::Artifacts;
use hallmark_lineage::{Graph, Naming};
use hallmark_measure::{Limits, Mask};
use hallmark_proof::sha256;
use hallmark_service::SurveyStatus;
use hallmark_sources::SourceSpec;
use hallmark_survey::{Phase, Record, Step, Survey, SurveyOptions};
use serde_json::json;

use super::{Onboard, announce, drafts, progress_bar};
use crate::exit::Exit;
use crate::render::remote::onboarding as view;
use crate::{folders, lineage_files, output};

/// The most tables that are read at once.
const MAX_THREADS: usize = 4;

struct Driver {
    source: SourceSpec,
    limits: Limits,
    deadline: Instant,
    /// The folder of this source's records.
    records: PathBuf,
}

pub(super) fn run(command: &Onboard, options: SurveyOptions) -> Result<Exit> {
    let source = match hallmark_sources::parse_data(&command.source)? {
        SourceSpec::Files(path) => SourceSpec::Files(path.canonicalize()?),
        other => other,
    };
    let (folder, location) = (command.folder.clone().unwrap_or("contracts".into()), source.to_string());
    let name = Path::new(&location).file_stem().map_or("source".into(), |name| name.to_string_lossy()).into_owned();
    let records = folder.join(".survey").join(&sha256(&location)[..16]);
    let driver =
        Driver { limits: command.limits.limits()?, deadline: Instant::now() + options.time_allowed(), source, records };
    let inventory = hallmark_sources::survey::answer(
        &driver.source,
        Step::List { schema: options.schema.clone() },
        driver.limits,
        false,
    )?;
    let mut survey = Survey::new(&name, &location, serde_json::from_str(&inventory)?, driver.earlier()?, &options);
    if command.dry_run {
        return command.out.show(&json!({"plan": survey.plan}), view::plan).map(|()| Exit::Passed);
    }
    announce(&survey.plan);
    drafts::state_folder(&folder)?;
    let mut graph = given_lineage(command, &name, &survey)?;
    driver.conclude(&mut survey, &mut graph)?;
    let mut status = SurveyStatus::Finished;
    for phase in Phase::ALL {
        let steps = survey.steps(phase, command.now.unwrap_or_else(chrono::Utc::now));
        let is_complete = driver.run_steps(&mut survey, phase, steps)?;
        driver.conclude(&mut survey, &mut graph)?;
        if !is_complete {
            status = SurveyStatus::OutOfTime;
            break;
        }
    }
    drafts::write(&folder, survey.ranked().into_iter().filter_map(|record| driver.draft(record)).collect())?;
    let row = |record: &Record| json!({"table_fqn": record.finding.table_fqn, "survey": record.finding, "remarks": record.finding.remarks()});
    let tables: Vec<_> = survey.ranked().into_iter().map(row).collect();
    command.out.show(&json!({"status": status, "plan": survey.plan, "items": tables}), view::surveyed)?;
    Ok(Exit::of(status == SurveyStatus::Finished))
}

/// The lineage of the dbt project and the SQL files that the command names.
fn given_lineage(Onboard { dbt, sql, .. }: &Onboard, source: &str, survey: &Survey) -> Result<Graph> {
    let mut graph = Graph::new(Naming::default());
    if let Some(project) = dbt {
        let artifacts = Artifacts { source: Some(source.to_owned()), ..lineage_files::dbt_artifacts(project)? };
        graph = graph.with(artifacts.claims(&graph, "").map_err(anyhow::Error::msg)?);
    }
    if let Some(folder) = sql {
        let (claims, warnings) =
            survey.deriver().files(&graph, &folders::name_of(folder), &folders::read(folder, &["sql"])?, None);
        warnings.iter().for_each(|warning| output::note(warning));
        graph = graph.with(claims);
    }
    Ok(graph)
}

impl Driver {
    /// A record that cannot be parsed, as after a power cut, is left out, so that its table is read again.
    fn earlier(&self) -> Result<Vec<Record>> {
        let files =
            if self.records.is_dir() { self.records.read_dir()?.collect::<Result<Vec<_>, _>>()? } else { Vec::new() };
        Ok(files.iter().filter_map(|file| serde_json::from_slice(&std::fs::read(file.path()).ok()?).ok()).collect())
    }

    /// Returns false if the time ran out first.
    fn run_steps(&self, survey: &mut Survey, phase: Phase, steps: Vec<Step>) -> Result<bool> {
        let (count, bar) = (steps.len() as u64, progress_bar().with_message(phase.activity()));
        let (waiting, (sender, answers)) = (&Mutex::new(steps.into_iter()), channel());
        bar.set_length(count);
        std::thread::scope(|scope| {
            for sender in vec![sender; std::thread::available_parallelism().map_or(2, usize::from).min(MAX_THREADS)] {
                let next = || self.answer(waiting.lock().ok().and_then(|mut steps| steps.next())?);
                scope.spawn(move || std::iter::from_fn(next).try_for_each(|answered| sender.send(answered).ok()));
            }
            answers.into_iter().try_for_each(|(step, answer)| {
                bar.inc(1);
                survey.record(step, answer).map_or(Ok(()), |record| self.save(record))
            })
        })?;
        let is_complete = bar.position() == count;
        bar.finish_and_clear();
        Ok(is_complete)
    }

    /// `None` once the time has run out.
    fn answer(&self, step: Step) -> Option<(Step, Result<String, String>)> {
        let left = self.deadline.checked_duration_since(Instant::now())?.as_secs() + 1;
        let limits = Limits { run_seconds: left.min(self.limits.run_seconds), ..self.limits };
        let answer = hallmark_sources::survey::answer(&self.source, step.clone(), limits, false).map_err(String::from);
        (answer.is_ok() || Instant::now() < self.deadline).then_some((step, answer))
    }

    fn conclude(&self, survey: &mut Survey, graph: &mut Graph) -> Result<()> {
        *graph = graph.with(survey.claims(graph));
        survey.conclude(graph);
        survey.records().try_for_each(|record| self.save(record))
    }

    fn save(&self, record: &Record) -> Result<()> {
        let json = serde_json::to_vec(record).context("a record cannot be written")?;
        output::write_within(&self.records.join(sha256(record.finding.table_fqn.key()) + ".json"), json)
    }

    fn draft(&self, record: &Record) -> Option<(Fqn, String)> {
        let fqn = &record.finding.table_fqn;
        let (server, home) = hallmark_sources::survey::contract_server(&self.source, &fqn.schema);
        Some((
            fqn.clone(),
            record.draft(&format!("{}.{}", fqn.schema, fqn.table), Some(&server), &Mask::default(), &home)?,
        ))
    }
}
