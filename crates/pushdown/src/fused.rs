//! Counts, extremes and sums: all those of a table are aggregates of one statement.

use std::collections::HashMap;

use bigdecimal::BigDecimal;
use hallmark_measure::{Measured, Metric, Predicate, Request, SourceError, TableId, Value};

use crate::lower::{Class, Doubt, Lowering};
use crate::session::Fault;
use crate::tables::Table;
use crate::{Database, Result, failure};

type Cells = HashMap<String, Result<Option<String>>>;

/// How a request is answered. Each string is an aggregate.
struct Recipe {
    reading: Reading,
    doubts: Vec<(String, Doubt)>,
}

enum Reading {
    One(String, Class),
    Sum { parts: Vec<String>, terms: String, non_finite: Option<String>, is_tidied: bool },
}

impl Database {
    /// `None` for a request that needs a statement of its own.
    pub(crate) fn measure_together(&mut self, requests: &[Request]) -> Vec<Option<Result<Measured>>> {
        let recipes: Vec<_> = requests.iter().map(|request| self.recipe(request).transpose()).collect();
        let mut cells = vec![Cells::new(); self.tables.len()];
        for (position, cells) in cells.iter_mut().enumerate() {
            let own = recipes.iter().zip(requests).filter(|(_, request)| request.table.0 == position);
            let mut seen = std::collections::HashSet::new();
            let all = own.filter_map(|(recipe, _)| recipe.as_ref()?.as_ref().ok()).flat_map(Recipe::aggregates);
            let aggregates: Vec<_> = all.filter(|own| seen.insert(*own)).collect();
            self.aggregate(&self.table(TableId(position)), &aggregates, cells);
        }
        let answer = |(recipe, request): (&Option<Result<Recipe>>, &Request)| {
            let read = |recipe: &Recipe| recipe.read(&self.tables[request.table.0], &cells[request.table.0]);
            Some(recipe.as_ref()?.as_ref().map_err(Clone::clone).and_then(read))
        };
        recipes.iter().zip(requests).map(answer).collect()
    }

    /// Fails if the table has a row that is in doubt.
    pub(crate) fn clear(&mut self, table: &Table, from: &str, doubts: &[Doubt]) -> Result<()> {
        if doubts.is_empty() {
            return Ok(());
        }
        let counts: Vec<_> =
            doubts.iter().map(|doubt| self.dialect.aggregate("count", "*", &doubt.condition)).collect();
        let row = self.ask(&format!("SELECT {} FROM {from}", counts.join(", ")))?.rows.concat();
        doubts.iter().enumerate().try_for_each(|(own, doubt)| match count(row.get(own).unwrap_or(&None))? {
            0 => Ok(()),
            rows => Err(doubt.error(table, rows)),
        })
    }

    /// A statement that is too long is halved. So is one that is refused, until the aggregate at fault stands alone.
    fn aggregate(&mut self, table: &Table, aggregates: &[&str], cells: &mut Cells) {
        let (sql, (entries, bytes)) =
            (format!("SELECT {} FROM {} t", aggregates.join(", "), table.from), self.dialect.most());
        let is_too_long = aggregates.len() > entries || (sql.len() > bytes && aggregates.len() > 1);
        if aggregates.is_empty() {
            return;
        }
        match (!is_too_long).then(|| self.session.ask(&sql, self.deadline())) {
            Some(Ok(answer)) => {
                let confirmed = self.confirmed(Ok(()));
                let values = answer.rows.concat().into_iter().map(|cell| confirmed.clone().map(|()| cell));
                cells.extend(aggregates.iter().map(|own| (*own).to_owned()).zip(values));
            }
            Some(Err(fault))
                if aggregates.len() == 1
                    || !matches!(fault, Fault::Refused { .. })
                    || self.is_unreadable(table, cells) =>
            {
                let error = SourceError::from(fault);
                cells.extend(aggregates.iter().map(|own| ((*own).to_owned(), Err(error.clone()))));
            }
            _ => {
                let (first, second) =
                    aggregates.split_at(if aggregates.len() > entries { entries } else { aggregates.len() / 2 });
                self.aggregate(table, first, cells);
                self.aggregate(table, second, cells);
            }
        }
    }

    /// Whether even its rows cannot be counted, so that no part of a statement would fare better than the whole.
    fn is_unreadable(&mut self, table: &Table, cells: &mut Cells) -> bool {
        if !cells.contains_key("count(*)") {
            self.aggregate(table, &["count(*)"], cells);
        }
        cells.get("count(*)").is_none_or(Result::is_err)
    }

    fn recipe(&self, request: &Request) -> Result<Option<Recipe>> {
        let (dialect, rows) = (self.dialect, Class::Exact(None));
        let mut lowering = Lowering::new(dialect, &self.tables[request.table.0]);
        let over = |function: &str, value: &str, condition: &str| match condition {
            "true" => format!("{function}({value})"),
            _ => dialect.aggregate(function, value, condition),
        };
        let mut extreme = |function, field, filter: &Predicate| {
            let (own, filter) = (lowering.scalar(field)?, lowering.condition(filter)?);
            let best = over(function, &own.sql, &lowering.without_nan(filter, &[&own]));
            Ok::<_, SourceError>(Reading::One(lowering.text(&best, own.class), own.class))
        };
        let reading = match &request.metric {
            Metric::Min(field, filter) => extreme("min", field, filter)?,
            Metric::Max(field, filter) => extreme("max", field, filter)?,
            Metric::Count(predicate) => Reading::One(over("count", "*", &lowering.condition(predicate)?), rows),
            Metric::Sum(field, filter) => {
                let (own, filter) = (lowering.scalar(field)?, lowering.condition(filter)?);
                let is_tidied = own.class.is_float() || !lowering.doubts.is_empty();
                let (parts, non_finite) = lowering.summands(own)?;
                Reading::Sum {
                    terms: over("count", &parts[parts.len() - 1], &filter),
                    parts: parts
                        .iter()
                        .map(|part| dialect.cast_to_text(&over(dialect.sum_function(), part, &filter)))
                        .collect(),
                    non_finite: non_finite.map(|own| over("count", "*", &format!("({filter} AND {own})"))),
                    is_tidied,
                }
            }
            Metric::Sql(sql) => match self.counted(sql, request.table) {
                Some((filter, own)) => {
                    Reading::One(over("count", "*", &format!("({} AND ({own}))", lowering.condition(filter)?)), rows)
                }
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        let doubts = lowering.doubts.into_iter().map(|doubt| (over("count", "*", &doubt.condition), doubt)).collect();
        Ok(Some(Recipe { reading, doubts }))
    }
}

impl Recipe {
    fn aggregates(&self) -> Vec<&str> {
        let own: Vec<_> = match &self.reading {
            Reading::One(own, _) => vec![own],
            Reading::Sum { parts, terms, non_finite, .. } => parts.iter().chain([terms]).chain(non_finite).collect(),
        };
        own.into_iter().chain(self.doubts.iter().map(|(own, _)| own)).map(String::as_str).collect()
    }

    fn read(&self, table: &Table, cells: &Cells) -> Result<Measured> {
        let cell = |aggregate: &String| {
            cells.get(aggregate).cloned().unwrap_or_else(|| Err(failure("the engine gave no value")))
        };
        for (aggregate, doubt) in &self.doubts {
            if let rows @ 1.. = count(&cell(aggregate)?)? {
                return Err(doubt.error(table, rows));
            }
        }
        let (parts, terms, non_finite, is_tidied) = match &self.reading {
            Reading::One(aggregate, class) => return Ok(class.read(cell(aggregate)?.as_deref()).into()),
            Reading::Sum { parts, terms, non_finite, is_tidied } => (parts, terms, non_finite, is_tidied),
        };
        let mut total = Some(BigDecimal::from(0));
        for (position, part) in parts.iter().enumerate() {
            match Class::Exact(None).read(cell(part)?.as_deref()) {
                // Outside its ANSI mode, Spark gives NULL for that.
                Value::Null if position + 1 == parts.len() && count(&cell(terms)?)? > 0 => {
                    return Err(failure("the sum has more digits than the engine's decimals have room for"));
                }
                Value::Null => {}
                own => total = total.zip(own.exact()).map(|(total, own)| total + own),
            }
        }
        let non_finite = non_finite.as_ref().map_or(Ok(0), |own| count(&cell(own)?))?;
        let tidy = |total: BigDecimal| Value::Number(if *is_tidied { total.normalized() } else { total });
        Ok(total.filter(|_| non_finite == 0).map_or(Value::Float(f64::NAN), tidy).into())
    }
}

pub(crate) fn count(cell: &Option<String>) -> Result<u64> {
    Class::Exact(None).read(cell.as_deref()).as_count().ok_or_else(|| failure("the engine gave no count"))
}
