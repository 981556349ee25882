//! The contract editor.

use askama::Template;
use axum::http::StatusCode;
use hallmark_contract::{Contract, LogicalType, Outcome, Report};
use hallmark_governance::ErrorCode;
use hallmark_governance::{Right, authorize};
use hallmark_service::{Detail, Error, Result};

use crate::portal::PageResult;
use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, checks, contract_path, diff, icon, sentence, table_link, table_path, terms};
use crate::portal::viewer::{Submitter, Viewer};
use crate::problem::Problem;

const MAX_CHECKS: usize = 2000;

#[derive(Template)]
#[template(path = "pages/editor.html")]
struct Editor<'a> {
    viewer: &'a Viewer,
    table: Detail,
    text: String,
    /// The digest of the version being edited, to detect a concurrent save.
    seen: String,
    /// Where the text came from.
    origin: &'static str,
    problem: Option<Problem>,
    trial: Option<Report>,
    /// A diff against the version that someone else saved meanwhile.
    clash: Option<Markup>,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, table) = (&viewer.app, viewer.app.datasets.detail(&viewer.actor, &viewer.name, true).await?);
    authorize(&viewer.actor, Right::WriteRules(&table.facts), "write a contract").map_err(Error::from)?;
    let ((seen, saved), mut problem) = (newest(&viewer, &table).await?, None);
    let (text, origin) = match saved.filter(|_| !viewer.address.query.is_on("profile")) {
        Some(text) if table.view.proposal.is_some() => {
            (text, "This is the change that waits for the table's owner. Saving replaces it.")
        }
        Some(text) => (text, "This is the contract in force."),
        None if !viewer.address.query.is_on("profile")
            && let Ok(text) = app.surveys.surveyed_draft(&viewer.actor, &viewer.name).await =>
        {
            (text, "Drafted by a survey of its source, and not saved yet. Read each rule before you rely on it.")
        }
        None => match app.contracts.draft_contract(&viewer.actor, &viewer.name).await {
            Ok(text) => (
                text,
                "Drafted from the table's data as it is now, and not saved yet. Read each rule before you rely on it.",
            ),
            Err(error) => {
                problem = Some(Problem::from(error));
                (outline(&table), "The table could not be profiled, so this is a bare outline.")
            }
        },
    };
    viewer.page(
        "Contract editor",
        &Editor { viewer: &viewer, table, text, seen, origin, problem, trial: None, clash: None },
    )
}

pub(super) async fn submit(Submitter(viewer): Submitter) -> PageResult {
    let (app, actor, name, text) = (&viewer.app, &viewer.actor, &viewer.name, viewer.input.text("text"));
    let (mut seen, mut clash) = (viewer.input.text("seen"), None);
    let tried = match viewer.input.get("action") {
        "save" => match app.contracts.replace_contract(actor, name, text.as_bytes(), Some(&seen)).await {
            Ok(view) => {
                return Ok(Notice::done("The contract is saved.")
                    .with_warnings(view.warnings)
                    .then(&table_path(view.table_fqn)));
            }
            Err(error) => Err(error),
        },
        _ => app.contracts.try_contract(actor, name, &text).await,
    };
    let (table, tried) = (app.datasets.detail(actor, name, true).await?, tried.map_err(Problem::from));
    if tried.as_ref().is_err_and(|problem| problem.code == ErrorCode::StaleRevision) {
        let (digest, saved) = newest(&viewer, &table).await?;
        (seen, clash) = (digest, Some(diff::between(&saved.unwrap_or_default(), &text)));
    }
    let (trial, problem) = tried.map_or_else(|problem| (None, Some(problem)), |report| (Some(report), None));
    let status = problem.as_ref().map_or(StatusCode::OK, Problem::status);
    let editor = Editor { viewer: &viewer, table, text, seen, origin: "This is not saved yet.", problem, trial, clash };
    viewer.page_as(status, "Contract editor", &editor, None)
}

/// The digest and the text of the table's proposal, or else of its contract.
async fn newest(viewer: &Viewer, table: &Detail) -> Result<(String, Option<String>)> {
    if table.view.contract.is_none() {
        return Ok((String::new(), None));
    }
    let view = viewer.app.contracts.contract(&viewer.actor, &table.view.fqn).await?;
    Ok(view
        .proposal
        .map_or((view.version.digest, Some(view.text)), |proposal| (proposal.version.digest, Some(proposal.text))))
}

fn outline(table: &Detail) -> String {
    let name = serde_json::Value::from(table.facts.dataset.fqn.table.as_str());
    format!(
        "apiVersion: v3.2.0\nkind: DataContract\nid: {name}\nversion: 0.1.0\nstatus: draft\nschema:\n  - name: {name}\n    quality:\n      - {{metric: rowCount, mustBeGreaterThan: 0}}\n"
    )
}

impl Editor<'_> {
    fn faulty_line(&self) -> Option<usize> {
        Some(self.problem.as_ref()?.position()?.0.clamp(1, self.text.split('\n').count()))
    }

    /// Lines for a column that the text has nowhere yet, indented as its columns are.
    fn column_lines(&self) -> String {
        let typed = self.text.lines().find(|line| line.trim_start().starts_with("logicalType:"));
        let Some(indent) = typed.map(|line| &line[..line.len() - line.trim_start().len()]) else {
            return String::new();
        };
        self.new_lines(
            ["description: What it means", "classification: internal", "required: true", "unique: true"]
                .map(|line| format!("{indent}{line}\n")),
        )
    }

    /// Lines for the whole table that the text does not have yet.
    fn table_lines(&self) -> String {
        let contract = Contract::load(&self.text, &self.viewer.app.config.limits)
            .ok()
            .filter(|contract| !contract.tables.is_empty());
        let latency = contract.and_then(|contract| {
            let dated = contract
                .outline(0)
                .columns
                .into_iter()
                .find(|column| matches!(column.logical, Some(LogicalType::Timestamp | LogicalType::Date)))?;
            let element = serde_json::Value::from(format!("{}.{}", contract.tables[0].name, dated.label));
            Some(format!("slaProperties:\n  - {{property: latency, element: {element}, value: 26, unit: h}}\n"))
        });
        let usual =
            ["description:\n  purpose: What it is for\n  limitations: What it leaves out\n", "tags: [finance]\n"];
        self.new_lines(usual.map(str::to_owned).into_iter().chain(latency))
    }

    /// A key may be there only once.
    fn new_lines(&self, samples: impl IntoIterator<Item = String>) -> String {
        let is_new = |sample: &String| {
            sample.split_inclusive(':').next().is_some_and(|key| !self.text.lines().any(|line| line.starts_with(key)))
        };
        samples.into_iter().filter(is_new).collect()
    }

    /// For each line of the text, what is wrong on it.
    fn marks(&self) -> Vec<Option<&str>> {
        let mut marks = vec![None; self.text.split('\n').count()];
        let unsound = self
            .trial
            .iter()
            .flat_map(|report| &report.checks)
            .filter(|check| matches!(check.outcome, Outcome::Failed | Outcome::Error));
        let fault = self.problem.as_ref().and_then(|problem| Some((problem.position()?.0, problem.detail.as_str())));
        for (line, words) in unsound.map(|check| (check.line, check.message.as_str())).chain(fault) {
            let last = marks.len();
            marks[line.clamp(1, last) - 1].get_or_insert(words);
        }
        marks
    }
}
