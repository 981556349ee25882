//! The rows that a metric counted.

use hallmark_measure::{Measured, Metric, Request, SAMPLE_LIMIT, Sample, Value};

use crate::lower::{Class, Lowering};
use crate::{Database, Result};

/// A table's rows have no order, so only their cells tell them apart.
const PLACE: &str = "a row";
/// The counts whose samples share a statement.
const AT_ONCE: usize = 16;

/// How to get one count's samples.
struct Sampling {
    position: usize,
    cells: Vec<(String, Class)>,
    clauses: String,
}

impl Database {
    /// A count stands without its samples, if they cannot be had.
    pub(crate) fn add_samples(&mut self, requests: &[Request], answers: &mut [Result<Measured>]) {
        let wanted = requests.iter().zip(&*answers).enumerate().filter(|(_, (request, answer))| {
            !request.show.is_empty() && answer.as_ref().is_ok_and(|own| own.value != Value::count(0))
        });
        let all: Vec<_> =
            wanted.filter_map(|(position, (request, _))| self.sampling(position, request).ok()?).collect();
        for some in all.chunks(AT_ONCE) {
            let width = some.iter().map(|own| own.cells.len()).max().unwrap_or_default();
            let select = |(slot, own): (usize, &Sampling)| {
                let cell = |position: usize| {
                    let text =
                        own.cells.get(position).map_or(self.dialect.cast_to_text("NULL"), |(text, _)| text.clone());
                    format!(", substr({text}, 1, 1000) AS v{position}")
                };
                format!(
                    "SELECT * FROM (SELECT {slot} AS slot{} {} LIMIT {SAMPLE_LIMIT}) s",
                    (0..width).map(cell).collect::<String>(),
                    own.clauses
                )
            };
            let sql = some.iter().enumerate().map(select).collect::<Vec<_>>().join(" UNION ALL ");
            for row in self.ask(&sql).unwrap_or_default().rows {
                let Some(own) = row[0].as_ref().and_then(|slot| some.get(slot.parse::<usize>().ok()?)) else {
                    continue;
                };
                answers[own.position].iter_mut().for_each(|answer| answer.samples.push(sample(&own.cells, &row[1..])));
            }
        }
    }

    pub(crate) fn each_row(&mut self, request: &Request, each: &mut dyn FnMut(Sample)) -> Result<()> {
        let cells = self.shown(request)?;
        let named: Vec<_> =
            cells.iter().enumerate().map(|(position, (text, _))| format!("{text} AS v{position}")).collect();
        let names = (0..cells.len()).map(|position| format!("c.v{position}")).collect::<Vec<_>>().join(", ");
        let sql = match (self.sampling(0, request)?, &request.metric) {
            (Some(own), _) => format!("SELECT {} {}", named.join(", "), own.clauses),
            (_, Metric::DuplicateCount(_)) => {
                let faults = self.faults(request, &named)?;
                let turn = format!("row_number() OVER (PARTITION BY {0} ORDER BY {0})", faults.key_names());
                format!("SELECT {names} FROM (SELECT {names}, {turn} AS turn {}) c WHERE turn > 1", faults.clauses)
            }
            _ => format!("SELECT {names} {}", self.faults(request, &named)?.clauses),
        };
        self.session.run(&sql, self.deadline(), &mut |row| {
            each(sample(&cells, &row));
            Ok(())
        })?;
        Ok(())
    }

    /// `None` for what is not a count.
    fn sampling(&self, position: usize, request: &Request) -> Result<Option<Sampling>> {
        let Metric::Count(predicate) = &request.metric else { return Ok(None) };
        let mut lowering = Lowering::new(self.dialect, &self.tables[request.table.0]);
        let clauses = format!("FROM {} WHERE {}", lowering.from(), lowering.condition(predicate)?);
        Ok(Some(Sampling { position, cells: self.shown(request)?, clauses }))
    }

    fn shown(&self, request: &Request) -> Result<Vec<(String, Class)>> {
        let mut lowering = Lowering::new(self.dialect, &self.tables[request.table.0]);
        request.show.iter().map(|field| lowering.shown(field)).collect()
    }
}

fn sample(cells: &[(String, Class)], row: &[Option<String>]) -> Sample {
    let values = cells.iter().zip(row).map(|((_, class), cell)| class.read(cell.as_deref())).collect();
    Sample { place: PLACE.to_owned(), values }
}
