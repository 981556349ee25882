//! The measured values of a run, as rules read them.

use hallmark_measure::{Mask, Measured, Request, SAMPLE_LIMIT, SourceError, Value};

use super::{EarlyVerdict, MetricHandle};
use crate::{CheckSample, Contract};

/// The most characters of a cell that a sample shows.
const CELL_CHARACTERS: usize = 200;

pub(crate) struct Answers {
    pub(super) questions: Vec<Question>,
    pub(super) values: Vec<Result<Measured, SourceError>>,
}

pub(super) struct Question {
    pub table: usize,
    pub request: Request,
    /// The name of each value in a sample, and whether it is masked.
    pub labels: Vec<(String, bool)>,
    /// The name of its table, if that is not the requesting rule's table.
    pub other_table: Option<String>,
}

impl Answers {
    pub fn measured(&self, ask: MetricHandle) -> Result<&Measured, EarlyVerdict> {
        self.values[ask.0].as_ref().map_err(|error| EarlyVerdict::error(error.to_string()))
    }

    pub fn value(&self, ask: MetricHandle) -> Result<&Value, EarlyVerdict> {
        Ok(&self.measured(ask)?.value)
    }

    pub fn count(&self, ask: MetricHandle) -> Result<u64, EarlyVerdict> {
        self.value(ask)?.as_count().ok_or_else(|| EarlyVerdict::error("the source gave no count"))
    }

    pub(super) fn table(&self, ask: MetricHandle) -> usize {
        self.questions[ask.0].table
    }

    pub(super) fn request(&self, ask: MetricHandle) -> Request {
        self.questions[ask.0].request.clone()
    }

    pub(super) fn samples(&self, evidence: &[MetricHandle], contract: &Contract) -> Vec<CheckSample> {
        let of = |ask: &MetricHandle| {
            let Question { labels, other_table, .. } = &self.questions[ask.0];
            self.values[ask.0].iter().flat_map(|measured| &measured.samples).map(move |sample| {
                let values = labels
                    .iter()
                    .zip(&sample.values)
                    .map(|((label, is_masked), value)| (label.clone(), cell(value, *is_masked).map(shortened)));
                CheckSample {
                    at: masked_path(&sample.place, contract),
                    values: values.collect(),
                    table: other_table.clone(),
                }
            })
        };
        evidence.iter().flat_map(of).take(SAMPLE_LIMIT).collect()
    }
}

/// A text that may quote a file's path, whose partition folders hold the values of columns.
pub(super) fn masked_path(text: &str, contract: &Contract) -> String {
    Mask::in_path(text, |column| contract.tables.iter().any(|table| table.hides(column)))
}

/// A cell as a report shows it.
pub(super) fn cell(value: &Value, is_masked: bool) -> Option<String> {
    match value {
        Value::Null => None,
        _ if is_masked => Some(Mask::TEXT.to_owned()),
        _ => Some(value.to_string()),
    }
}

pub(super) fn shortened(text: String) -> String {
    text.char_indices().nth(CELL_CHARACTERS).map_or_else(|| text.clone(), |(end, _)| format!("{}…", &text[..end]))
}
