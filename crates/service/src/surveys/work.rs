//! Runs a survey's steps, and stores each answer as it comes, so that little is lost if the survey stops.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use futures::StreamExt;
use hallmark_measure::Limits;
use hallmark_store::Transaction;
use hallmark_survey::{Phase, Record, Step, Survey};
use hallmark_warehouse::{Job, SourceSpec};
use serde_json::value::RawValue;

use super::Surveys;
use super::state::{Stored, SurveyStatus};
use crate::Result;
use crate::runtime::parallel_jobs;

impl Surveys {
    pub(super) async fn work(&self, source: SourceSpec, mut survey: Survey, mut stored: Stored) -> Result<()> {
        let (deadline, name) = (Instant::now() + stored.view.options.time_allowed(), stored.view.source.clone());
        survey = self.conclude(survey, &stored).await?;
        for phase in Phase::ALL {
            let steps = survey.steps(phase, self.moment().now);
            (stored.view.activity, stored.view.done, stored.view.steps) =
                (phase.activity().to_owned(), 0, steps.len() as u64);
            let is_wanted = AtomicBool::new(self.report(self.store.write().await?, &stored).await?);
            let goes_on = |_: &Step| std::future::ready(is_wanted.load(Ordering::Relaxed) && !self.is_stopping());
            let started = futures::stream::iter(steps)
                .take_while(goes_on)
                .map(|step| self.run_step(&name, &source, step, deadline));
            // One permit is left for the runs that keep badges true.
            let mut answers = started.buffer_unordered(parallel_jobs() - 1);
            while let Some(answer) = answers.next().await {
                let Some((step, answer)) = answer else { continue };
                let mut transaction = self.store.write().await?;
                if let Some(record) = survey.record(step, answer) {
                    save(&mut transaction, record).await?;
                }
                stored.view.done += 1;
                is_wanted.store(self.report(transaction, &stored).await?, Ordering::Relaxed);
            }
            survey = self.conclude(survey, &stored).await?;
            if stored.view.done < stored.view.steps {
                break;
            }
        }
        stored.view.status = match stored.view.done < stored.view.steps {
            true if self.is_stopping() => SurveyStatus::Interrupted,
            true => SurveyStatus::OutOfTime,
            false => SurveyStatus::Finished,
        };
        self.report(self.store.write().await?, &stored).await.map(drop)
    }

    /// Masks the surveyed columns that new lineage shows to be made from sensitive ones.
    pub async fn follow_lineage(&self) -> Result<()> {
        let (graph, mut transaction, mut records) =
            (self.tables.map.get().graph, self.store.write().await?, Vec::new());
        for source in &self.settings().sources {
            records.extend(transaction.survey_records::<Record>(&source.name).await?);
        }
        for record in tokio::task::spawn_blocking(move || hallmark_survey::follow_lineage(records, &graph)).await? {
            save(&mut transaction, &record).await?;
        }
        Ok(transaction.commit().await?)
    }

    /// `None` if the survey's time or its server ended first.
    async fn run_step(
        &self,
        name: &str,
        source: &SourceSpec,
        step: Step,
        deadline: Instant,
    ) -> Option<(Step, Result<String, String>)> {
        let anywhere = hallmark_governance::Fqn::new(name, "", "");
        let _permits = self.unless_abandoned(self.sources.run_permits(&anywhere)).await.ok()?;
        let left = deadline.checked_duration_since(Instant::now())?.as_secs() + 1;
        let limits = Limits { run_seconds: left.min(self.config.limits.run_seconds), ..self.config.limits };
        let job = self
            .sources
            .run_job_within::<Box<RawValue>>(Job::Survey { source: source.clone(), step: step.clone() }, limits);
        let answer = self.unless_abandoned(job).await.ok()?.map(|json| json.get().to_owned());
        (answer.is_ok() || (Instant::now() < deadline && !self.is_stopping())).then_some((step, answer))
    }

    /// Stores the survey's progress, and commits. Returns false if it has been stopped, or another has replaced it.
    async fn report(&self, mut transaction: Transaction, stored: &Stored) -> Result<bool> {
        let current = transaction.survey::<Stored>(&stored.view.source).await?;
        let is_wanted =
            current.is_some_and(|current| current.id == stored.id && current.view.status == SurveyStatus::Running);
        if is_wanted {
            transaction.save_survey(&stored.view.source, stored).await?;
        }
        transaction.commit().await?;
        Ok(is_wanted)
    }

    /// Adds the survey's lineage to the graph, and stores what the graph then says of each table.
    async fn conclude(&self, mut survey: Survey, stored: &Stored) -> Result<Survey> {
        let mut write = self.writes.begin().await?;
        for (subject, claim) in survey.claims(&write.map.graph) {
            write.assert(&subject, &stored.view.started_by, claim).await?;
        }
        write.commit().await?;
        let graph = self.tables.map.get().graph;
        let concluded = tokio::task::spawn_blocking(move || {
            survey.conclude(&graph);
            survey
        });
        let (survey, mut transaction) = (concluded.await?, self.store.write().await?);
        // A later survey may have newer records.
        if transaction.survey::<Stored>(&stored.view.source).await?.is_some_and(|current| current.id == stored.id) {
            for record in survey.records() {
                save(&mut transaction, record).await?;
            }
        }
        transaction.commit().await?;
        Ok(survey)
    }
}

async fn save(transaction: &mut Transaction, record: &Record) -> Result<()> {
    let masked: Vec<_> = record.finding.sensitive.iter().map(|sensitive| sensitive.column.as_str()).collect();
    Ok(transaction.save_surveyed(&record.finding.table_fqn, &masked, &record.finding, record).await?)
}
