//! Checks, drafts and reports. Answers cross to Python as JSON.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, anyhow};
use chrono::{DateTime, SubsecRound, Utc};
use hallmark_cli::embedded::{failing_row, html, limits, plain_text, read_contract};
use hallmark_contract::{Checked, Context, Contract, Table};
use hallmark_measure::{At, Limits, ReadOptions};
use hallmark_sources::{Choice, Federation, Frame, Options};
use pyo3::prelude::*;

use crate::HallmarkError;
use crate::frames::{frame, retyped};
use crate::waiting::interruptibly;

/// A contract with its data, which can be measured more than once.
#[pyclass(frozen)]
pub struct Checking(Arc<Request>);

struct Request {
    path: PathBuf,
    text: String,
    place: Option<String>,
    /// By the names of their tables. The only table of a contract may have the name "".
    frames: BTreeMap<String, Frame>,
    server: Option<String>,
    now: DateTime<Utc>,
    limits: Limits,
}

#[pymethods]
impl Checking {
    /// Without `text`, the contract is read from `path`.
    #[new]
    fn new(
        path: PathBuf,
        text: Option<String>,
        place: Option<String>,
        tables: BTreeMap<String, Bound<PyAny>>,
        server: Option<String>,
        now: Option<String>,
        changes: Vec<String>,
    ) -> PyResult<Self> {
        let (limits, now) = (limits(changes).map_err(raised)?, time(now)?);
        let unreadable = |cause| raised(anyhow!("{} cannot be read: {cause}", path.display()));
        let text = text.map_or_else(|| read_contract(&path, &limits).map_err(unreadable), Ok)?;
        let frames = tables.into_iter().map(|(name, table)| Ok((name, frame(&table)?))).collect::<PyResult<_>>()?;
        Ok(Self(Arc::new(Request { path, text, place, frames, server, now, limits })))
    }

    fn report(&self, py: Python) -> PyResult<String> {
        let request = self.0.clone();
        interruptibly(py, move |stop| Ok(serde_json::to_string(&request.check(stop, true)?.0.report)?))
    }

    fn failing_rows(&self, py: Python, limit: Option<usize>) -> PyResult<Vec<String>> {
        let request = self.0.clone();
        interruptibly(py, move |stop| {
            let ((checked, contract, mut source), mut rows) = (request.check(stop.clone(), false)?, Vec::new());
            let listed = checked.failing_rows(&contract, &mut source, &mut |row| match Some(rows.len()) == limit {
                true => stop.store(true, Ordering::Relaxed),
                false => rows.push(failing_row(&row)),
            });
            if Some(rows.len()) != limit {
                listed?;
            }
            Ok(rows)
        })
    }
}

impl Request {
    fn check(&self, stop: Arc<AtomicBool>, explains: bool) -> anyhow::Result<(Checked, Contract, Federation)> {
        let (folder, limits) = (self.path.parent().unwrap_or(Path::new("")), self.limits);
        let contract =
            Contract::load_linked(&self.text, &limits, &mut |file| read_contract(&folder.join(file), &limits))
                .map_err(|problem| anyhow!(problem.render(&self.path.to_string_lossy(), &self.text, false)))?;
        let choice = Choice { data: self.place.as_deref(), server: self.server.as_deref(), at: At::Latest };
        let options = Options { limits, stop, ..Options::default() };
        let mut source = Federation::for_contract(&contract, folder, choice, options, self.now)?;
        if !self.frames.is_empty() {
            let outlines: Vec<_> = contract.described().map(|(position, _)| contract.outline(position)).collect();
            let fitted = |(name, frame): (&String, &Frame)| {
                let is_its = |table: &Table| {
                    name.is_empty()
                        || [&table.name, &table.physical_name].iter().any(|own| own.eq_ignore_ascii_case(name))
                };
                let outline =
                    contract.described().position(|(_, table)| is_its(table)).map(|position| &outlines[position]);
                Ok((name.clone(), retyped(frame, |column| outline?.column(column)?.logical)?))
            };
            source = source.with_frames(&contract, self.frames.iter().map(fitted).collect::<anyhow::Result<_>>()?)?;
        }
        let explain_seconds = if explains { limits.explain_seconds } else { 0 };
        let checked =
            hallmark_contract::check(&contract, &mut source, Context { explain_seconds, ..Context::at(self.now) });
        Ok((checked, contract, source))
    }
}

/// The contract, and why each table that is left out cannot be read.
#[pyfunction]
pub fn draft(
    py: Python,
    place: Option<String>,
    tables: BTreeMap<String, Bound<PyAny>>,
    now: Option<String>,
    changes: Vec<String>,
) -> PyResult<(String, Vec<String>)> {
    let (limits, now) = (limits(changes).map_err(raised)?, time(now)?);
    let frames = tables
        .into_iter()
        .map(|(name, table)| Ok((name, retyped(&frame(&table)?, |_| None).map_err(raised)?)))
        .collect::<PyResult<_>>()?;
    interruptibly(py, move |stop| {
        let options = Options { limits, stop, ..Options::default() };
        Ok(match place {
            Some(place) => hallmark_sources::draft(
                &hallmark_sources::parse_data(&place)?,
                &[],
                ReadOptions::default(),
                options,
                now,
            )?,
            None => (hallmark_sources::draft_frames(frames, options, now)?, Vec::new()),
        })
    })
}

/// A report as a page, or as the text that `hallmark check` prints.
#[pyfunction]
pub fn render(report: &str, contract: PathBuf, is_html: bool) -> PyResult<String> {
    let report = serde_json::from_str(report).context("this is not a report").map_err(raised)?;
    if is_html { html(&report).map_err(raised) } else { Ok(plain_text(&report, &contract)) }
}

fn time(text: Option<String>) -> PyResult<DateTime<Utc>> {
    let parsed = text.map(|text| text.parse().context("`now` needs a time zone").map_err(raised));
    parsed.unwrap_or_else(|| Ok(Utc::now().trunc_subsecs(3)))
}

fn raised(error: anyhow::Error) -> PyErr {
    HallmarkError::new_err(format!("{error:#}"))
}
