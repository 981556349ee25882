//! The `mustBe...` operators.

use hallmark_measure::{BigDecimal, Value};
use hallmark_text::words;

use crate::run::Verdict;
use crate::yaml::Node;
use crate::{Problem, duration, odcs};

/// What a value must be. With several operators, all must hold.
#[derive(Debug, Clone)]
pub(super) struct Threshold {
    operators: Vec<Operator>,
    unit: Unit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    Number,
    Percent,
    /// Written with a unit of time, and held in seconds.
    Duration,
}

#[derive(Debug, Clone)]
enum Operator {
    /// The operator's wording, its test of the value's order against the operand, and the operand.
    Compare(&'static str, fn(std::cmp::Ordering) -> bool, BigDecimal),
    Between {
        is_inside: bool,
        low: BigDecimal,
        high: BigDecimal,
    },
}

impl Threshold {
    /// Reads the operators among the keys of `node`; `None` if it has none.
    pub fn read(node: &Node, unit: Unit) -> Result<Option<Self>, Problem> {
        use std::cmp::Ordering as Order;
        let mut operators = Vec::new();
        for entry in
            node.entries().iter().filter(|entry| odcs::OPERATORS.split_whitespace().any(|key| key == entry.key))
        {
            let compare = |words, test| Ok::<_, Problem>(Operator::Compare(words, test, operand(&entry.value, unit)?));
            operators.push(match entry.key.as_str() {
                "mustBe" => compare("be", Order::is_eq)?,
                "mustNotBe" => compare("not be", Order::is_ne)?,
                "mustBeGreaterThan" => compare("be above", Order::is_gt)?,
                "mustBeGreaterOrEqualTo" => compare("be at least", Order::is_ge)?,
                "mustBeLessThan" => compare("be below", Order::is_lt)?,
                "mustBeLessOrEqualTo" => compare("be at most", Order::is_le)?,
                key => between(&entry.value, key == "mustBeBetween", unit)?,
            });
        }
        Ok((!operators.is_empty()).then_some(Self { operators, unit }))
    }

    /// Reads the operators of `node`, which must have one.
    pub fn need(node: &Node, unit: Unit) -> Result<Self, Problem> {
        let hint = "add an operator, such as `mustBe: 0` or `mustBeLessThan: 5`";
        Self::read(node, unit)?.ok_or_else(|| node.problem("this rule does not say what its value must be", hint))
    }

    /// Reads the operators of `node`; with none, the value must be 0.
    pub fn or_zero(node: &Node, unit: Unit) -> Result<Self, Problem> {
        let zero = || Self { operators: vec![Operator::Compare("be", std::cmp::Ordering::is_eq, 0.into())], unit };
        Ok(Self::read(node, unit)?.unwrap_or_else(zero))
    }

    /// Judges `count` rows out of `rows`, in the threshold's unit. `finding` states the count.
    pub fn judge_rows(&self, count: u64, rows: u64, finding: &str) -> Verdict {
        if self.unit != Unit::Percent {
            return self.judge(&count.into(), finding);
        }
        let percent = percent(count, rows);
        let shown = Value::Number(percent.clone()).approximate().map(Value::Float);
        let finding = format!("{finding} ({}%)", percent.with_prec(4).normalized().to_plain_string());
        Verdict { value: shown, ..self.judge(&percent, &finding) }
    }

    pub fn judge(&self, value: &BigDecimal, finding: &str) -> Verdict {
        let (mut passes, mut demands, mut warning) = (true, Vec::new(), None);
        for operator in &self.operators {
            match operator {
                Operator::Compare(words, test, operand) => {
                    passes &= test(value.cmp(operand));
                    demands.push(format!("{words} {}", self.show(operand)));
                }
                Operator::Between { is_inside, low, high } => {
                    let verb = if *is_inside { "be" } else { "not be" };
                    demands.push(format!("{verb} between {} and {}", self.show(low), self.show(high)));
                    if value == low || value == high {
                        warning = Some(on_a_bound(*is_inside, low, high));
                    } else {
                        passes &= (low < value && value < high) == *is_inside;
                    }
                }
            }
        }
        let verdict =
            Verdict::new(passes, Value::Number(value.clone()), format!("{finding}; it must {}", demands.join(" and ")));
        match warning {
            Some(warning) => {
                verdict.warn(&warning, "say whether the bound is allowed, with the operators in this message")
            }
            None => verdict,
        }
    }

    fn show(&self, operand: &BigDecimal) -> String {
        let text = operand.normalized().to_plain_string();
        match self.unit {
            Unit::Number => words::grouped(text),
            Unit::Percent => format!("{text}%"),
            Unit::Duration => text.parse().map_or(text, words::duration),
        }
    }
}

/// Returns 0 if there are no rows.
pub(super) fn percent(count: u64, rows: u64) -> BigDecimal {
    BigDecimal::from(count) * BigDecimal::from(100) / BigDecimal::from(rows.max(1))
}

fn operand(node: &Node, unit: Unit) -> Result<BigDecimal, Problem> {
    if unit == Unit::Duration {
        return Ok(duration::read(node)?.num_seconds().into());
    }
    node.number().or_else(|problem| node.flag().map(|flag| u8::from(flag).into()).map_err(|_| problem))
}

fn between(node: &Node, is_inside: bool, unit: Unit) -> Result<Operator, Problem> {
    let hint = "write the lower bound, then the higher: [1, 10]";
    let [low, high] = node.one_or_many() else { return Err(node.expected("two bounds", hint)) };
    let (low, high) = (operand(low, unit)?, operand(high, unit)?);
    if low > high {
        return Err(node.problem("these bounds are the wrong way round", hint));
    }
    Ok(Operator::Between { is_inside, low, high })
}

fn on_a_bound(is_inside: bool, low: &BigDecimal, high: &BigDecimal) -> String {
    let (low, high) = (low.to_plain_string(), high.to_plain_string());
    let clear = if is_inside {
        format!(
            "`mustBeGreaterOrEqualTo: {low}` and `mustBeLessOrEqualTo: {high}` allow the bounds, and \
             `mustBeGreaterThan: {low}` and `mustBeLessThan: {high}` do not"
        )
    } else {
        format!(
            "`mustBeLessOrEqualTo: {low}` or `mustBeGreaterOrEqualTo: {high}` allows the bound, and \
             `mustBeLessThan: {low}` or `mustBeGreaterThan: {high}` does not"
        )
    };
    format!("it is exactly on a bound, which tools read differently: {clear}")
}
