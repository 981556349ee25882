//! Conditions on a row, written as in SQL's `WHERE`, for row filters and consistency rules.

use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::{DateTime, NaiveTime, TimeDelta, Utc};
use hallmark_measure::{Comparison, Field, Kind, Limits, Operation, Pattern, Predicate, Term, Value, spelling};
use sqlparser::ast::{self, BinaryOperator as Op, Expr, UnaryOperator};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::Parser;
use sqlparser::tokenizer::Token;

use crate::run::{BoundColumn, EarlyVerdict, Plan};
use crate::yaml::Node;
use crate::{ColumnSpec, Problem, duration};

/// These two limits keep recursion over a condition from overflowing the stack.
const MAX_BYTES: usize = 10_000;
const MAX_DEPTH: usize = 100;

#[derive(Debug, Clone)]
pub(crate) struct Condition {
    pub text: String,
    expression: Arc<Expr>,
    limits: Limits,
}

/// SQL's three-valued logic as two predicates. Where the condition is unknown, neither holds.
pub(crate) struct Logic {
    pub holds: Predicate,
    pub fails: Predicate,
    pub columns: Vec<BoundColumn>,
}

impl Condition {
    pub fn read(node: &Node, limits: &Limits) -> Result<Self, Problem> {
        let text = node.text()?.trim();
        if text.len() > MAX_BYTES {
            return Err(node.problem("this condition is over 10,000 bytes", "write it as a `sql` rule"));
        }
        let parse = || {
            let mut parser = Parser::new(&GenericDialect).try_with_sql(text)?;
            let expression = parser.parse_expr()?;
            parser.expect_token(&Token::EOF).map(|_| expression)
        };
        let hint = "write it as after WHERE, with text in single quotes: status = 'paid' AND total > 0";
        let expression = parse().map_err(|error| node.problem(format!("this is not a condition: {error}"), hint))?;
        Ok(Self { text: text.to_owned(), expression: Arc::new(expression), limits: *limits })
    }

    /// Whether it has only the operators and functions that a condition may have. If not, it needs a `sql` rule.
    pub fn is_supported(&self) -> bool {
        let found = ast::visit_expressions(&*self.expression, |part| {
            let is_known = match part {
                Expr::BinaryOp { op, .. } => {
                    ["AND", "OR", "~", "!~", "<", "<=", "=", "<>", ">=", ">", "+", "-", "*"].contains(&&*op.to_string())
                }
                Expr::Function(function) => {
                    let name = function.name.to_string().to_lowercase();
                    ["now", "current_timestamp", "current_date", "abs", "length", "char_length"].contains(&&*name)
                }
                Expr::Nested(_) | Expr::UnaryOp { .. } | Expr::Between { .. } | Expr::InList { .. } => true,
                Expr::Like { .. } | Expr::ILike { .. } | Expr::IsNull(_) | Expr::IsNotNull(_) => true,
                Expr::IsTrue(_) | Expr::IsNotTrue(_) | Expr::IsFalse(_) | Expr::IsNotFalse(_) => true,
                Expr::Identifier(_) | Expr::Value(_) | Expr::TypedString(_) | Expr::Interval(_) => true,
                _ => false,
            };
            if is_known { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        found.is_continue()
    }

    pub fn lower(&self, plan: &mut Plan, table: usize) -> Result<Logic, EarlyVerdict> {
        let mut lowering = Lowering { plan, table, limits: &self.limits, columns: Vec::new() };
        let (holds, fails) = lowering.logic(&self.expression, 0)?;
        Ok(Logic { holds, fails, columns: lowering.columns })
    }
}

struct Lowering<'p, 'a> {
    plan: &'p mut Plan<'a>,
    table: usize,
    limits: &'p Limits,
    columns: Vec<BoundColumn>,
}

/// Where a condition holds, and where it fails.
type Pair = (Predicate, Predicate);

enum Operand {
    Column(Arc<ColumnSpec>),
    /// The literal's text, and its kind before any conversion.
    Literal(String, Kind),
    Instant(DateTime<Utc>),
    /// `current_date` plus an interval. Today's date is taken in the zone of the column that it is compared with.
    Today(TimeDelta),
    Length(Arc<ColumnSpec>),
    Number(Term),
}

impl Lowering<'_, '_> {
    fn logic(&mut self, expression: &Expr, depth: usize) -> Result<Pair, EarlyVerdict> {
        let depth = deeper(depth)?;
        let negated = |negate: bool, (holds, fails): Pair| if negate { (fails, holds) } else { (holds, fails) };
        let all = |pairs: Vec<Pair>| {
            let (holds, fails) = pairs.into_iter().unzip();
            (Predicate::And(holds), Predicate::Or(fails))
        };
        Ok(match expression {
            Expr::Nested(inner) => self.logic(inner, depth)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => negated(true, self.logic(expr, depth)?),
            Expr::BinaryOp { left, op: op @ (Op::And | Op::Or), right } => {
                let is_or = *op == Op::Or;
                let sides = [self.logic(left, depth)?, self.logic(right, depth)?];
                negated(is_or, all(sides.map(|side| negated(is_or, side)).into()))
            }
            Expr::BinaryOp { left, op: op @ (Op::PGRegexMatch | Op::PGRegexNotMatch), right } => {
                negated(*op == Op::PGRegexNotMatch, self.matches(left, right, str::to_owned)?)
            }
            Expr::BinaryOp { left, op, right } => {
                let comparison = match op {
                    Op::Lt => Comparison::Less,
                    Op::LtEq => Comparison::AtMost,
                    Op::Eq | Op::NotEq => Comparison::Equal,
                    Op::GtEq => Comparison::AtLeast,
                    Op::Gt => Comparison::Greater,
                    _ => return Err(unsupported(expression)),
                };
                negated(*op == Op::NotEq, self.compare(left, comparison, right, depth)?)
            }
            Expr::Between { expr, negated: not, low, high } => {
                let above = self.compare(expr, Comparison::AtLeast, low, depth)?;
                negated(*not, all(vec![above, self.compare(expr, Comparison::AtMost, high, depth)?]))
            }
            Expr::InList { expr, list, negated: not } => {
                let unequal =
                    list.iter().map(|item| Ok(negated(true, self.compare(expr, Comparison::Equal, item, depth)?)));
                negated(!*not, all(unequal.collect::<Result<_, EarlyVerdict>>()?))
            }
            Expr::Like { negated: not, any: false, expr, pattern, escape_char: None } => {
                negated(*not, self.matches(expr, pattern, |like| Pattern::of_like(like, false))?)
            }
            Expr::ILike { negated: not, any: false, expr, pattern, escape_char: None } => {
                negated(*not, self.matches(expr, pattern, |like| Pattern::of_like(like, true))?)
            }
            Expr::IsNull(inner) | Expr::IsNotNull(inner) => {
                let Operand::Column(spec) = self.operand(inner, depth)? else { return Err(unsupported(expression)) };
                let field = self.bind(&spec, Kind::Text)?.field;
                let pair = (Predicate::IsNull(field.clone()), Predicate::HasValue(field));
                negated(matches!(expression, Expr::IsNotNull(_)), pair)
            }
            Expr::IsTrue(inner) | Expr::IsNotTrue(inner) | Expr::IsFalse(inner) | Expr::IsNotFalse(inner) => {
                let is_of_false = matches!(expression, Expr::IsFalse(_) | Expr::IsNotFalse(_));
                let (holds, _) = negated(is_of_false, self.logic(inner, depth)?);
                negated(matches!(expression, Expr::IsNotTrue(_) | Expr::IsNotFalse(_)), (holds.clone(), !holds))
            }
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) => {
                self.compare(expression, Comparison::Equal, &Expr::value(ast::Value::Boolean(true)), depth)?
            }
            _ => return Err(unsupported(expression)),
        })
    }

    fn compare(
        &mut self,
        left: &Expr,
        comparison: Comparison,
        right: &Expr,
        depth: usize,
    ) -> Result<Pair, EarlyVerdict> {
        let sides = (self.operand(left, depth)?, self.operand(right, depth)?);
        let (comparison, sides) = match sides {
            (first @ (Operand::Literal(..) | Operand::Instant(_) | Operand::Today(_)), second) => {
                (comparison.mirrored(), (second, first))
            }
            sides => (comparison, sides),
        };
        let holds = match sides {
            (Operand::Column(spec), Operand::Literal(text, kind)) => {
                let bound = self.bind(&spec, kind)?;
                let mismatch = || {
                    EarlyVerdict::error(format!("`{text}` is not {}, as `{}` is", bound.field.kind.noun(), spec.label))
                };
                let is_ordered_as_text = bound.field.kind == Kind::Text && kind != Kind::Text;
                let value = bound.literal(&text).filter(|_| !is_ordered_as_text).ok_or_else(mismatch)?;
                Predicate::Compare(bound.scalar()?, comparison, value)
            }
            (Operand::Column(spec), Operand::Instant(instant)) => {
                Predicate::Compare(self.instants(&spec)?, comparison, instant.into())
            }
            (Operand::Column(spec), Operand::Today(shift)) => {
                let field = self.instants(&spec)?;
                let midnight = self.plan.now().with_timezone(&field.zone).date_naive().and_time(NaiveTime::MIN);
                let instant =
                    midnight.checked_add_signed(shift).and_then(|local| spelling::instant_in(field.zone, local));
                Predicate::Compare(field, comparison, instant.ok_or_else(|| unsupported(right))?.into())
            }
            (Operand::Length(spec), Operand::Literal(text, Kind::Number)) => {
                let length = text.parse().map_err(|_| EarlyVerdict::error(format!("`{text}` is not a length")))?;
                let bound = self.bind(&spec, Kind::Text)?;
                bound.must_be(matches!(bound.field.kind, Kind::Text | Kind::List), "a string or an array")?;
                Predicate::Length(bound.field, comparison, length)
            }
            (Operand::Column(left), Operand::Column(right)) => {
                let (left, right) = self.comparable(&left, &right, comparison)?;
                Predicate::Relate(Term::Field(left), comparison, Term::Field(right))
            }
            (left_side, right_side) => {
                Predicate::Relate(self.term(left_side, left)?, comparison, self.term(right_side, right)?)
            }
        };
        Ok(holds.with_failure())
    }

    /// Binds two columns as the same kind. Ordering needs a type, since 9 comes after 10 as text.
    fn comparable(
        &mut self,
        left: &Arc<ColumnSpec>,
        right: &Arc<ColumnSpec>,
        comparison: Comparison,
    ) -> Result<(Field, Field), EarlyVerdict> {
        let mut known = |spec: &Arc<ColumnSpec>| {
            let bound = self.plan.find(self.table, spec, Kind::Opaque)??;
            Ok::<_, EarlyVerdict>(Some(bound.field.kind).filter(|kind| *kind != Kind::Opaque))
        };
        let kind = known(left)?.or(known(right)?).or((comparison == Comparison::Equal).then_some(Kind::Text));
        let kind = kind.ok_or_else(|| {
            EarlyVerdict::error(format!("neither `{}` nor `{}` has a type to order them by", left.label, right.label))
                .remedy("give them a `logicalType`")
        })?;
        let (first, second) = (self.bind(left, kind)?, self.bind(right, kind)?);
        match (first.field.kind, second.field.kind) {
            (Kind::Date, Kind::Timestamp) | (Kind::Timestamp, Kind::Date) => {
                Ok((self.instants(left)?, self.instants(right)?))
            }
            (kind, other) => {
                second.must_be(kind.is_comparable_with(other), kind.noun())?;
                Ok((first.scalar()?, second.scalar()?))
            }
        }
    }

    fn matches(
        &mut self,
        subject: &Expr,
        pattern: &Expr,
        translate: impl Fn(&str) -> String,
    ) -> Result<Pair, EarlyVerdict> {
        let (Operand::Column(spec), Operand::Literal(text, Kind::Text)) =
            (self.operand(subject, 0)?, self.operand(pattern, 0)?)
        else {
            return Err(unsupported(pattern));
        };
        let unusable = |error| EarlyVerdict::error(format!("the pattern `{text}` cannot be used: {error}"));
        let pattern = self.plan.patterns.compile(&translate(&text), self.limits).map_err(unusable)?;
        Ok(Predicate::Matches(self.bind(&spec, Kind::Text)?.scalar()?.read_as(Kind::Text), pattern).with_failure())
    }

    fn operand(&mut self, expression: &Expr, depth: usize) -> Result<Operand, EarlyVerdict> {
        let depth = deeper(depth)?;
        let table = &self.plan.contract.tables[self.table];
        Ok(match expression {
            Expr::Nested(inner) => self.operand(inner, depth)?,
            Expr::Identifier(name) => Operand::Column(table.column(&name.value)),
            Expr::CompoundIdentifier(parts) => Operand::Column(
                table.column(&parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")),
            ),
            Expr::Value(literal) | Expr::TypedString(ast::TypedString { value: literal, .. }) => match &literal.value {
                ast::Value::Number(digits, _) => Operand::Literal(digits.clone(), Kind::Number),
                ast::Value::Boolean(flag) => Operand::Literal(flag.to_string(), Kind::Boolean),
                ast::Value::SingleQuotedString(text) => Operand::Literal(text.clone(), Kind::Text),
                ast::Value::Null => return Err(EarlyVerdict::error("nothing equals NULL").remedy("write IS NULL")),
                _ => return Err(unsupported(expression)),
            },
            Expr::UnaryOp { op: UnaryOperator::Minus, expr } => match self.operand(expr, depth)? {
                Operand::Literal(digits, Kind::Number) if !digits.starts_with('-') => {
                    Operand::Literal(format!("-{digits}"), Kind::Number)
                }
                inner => arithmetic(Term::Literal(Value::count(0)), Operation::Subtract, self.term(inner, expr)?),
            },
            Expr::BinaryOp { left, op: op @ (Op::Plus | Op::Minus | Op::Multiply), right } => {
                match (self.operand(left, depth)?, op, &**right) {
                    (Operand::Instant(instant), Op::Plus | Op::Minus, Expr::Interval(interval)) => {
                        let moved = instant.checked_add_signed(shift(op, interval).ok_or_else(|| unsupported(right))?);
                        Operand::Instant(moved.ok_or_else(|| unsupported(right))?)
                    }
                    (Operand::Today(earlier), Op::Plus | Op::Minus, Expr::Interval(interval)) => {
                        let moved = shift(op, interval).and_then(|shift| earlier.checked_add(&shift));
                        Operand::Today(moved.ok_or_else(|| unsupported(right))?)
                    }
                    (first, ..) => {
                        let operation = match op {
                            Op::Plus => Operation::Add,
                            Op::Minus => Operation::Subtract,
                            _ => Operation::Multiply,
                        };
                        let second = self.operand(right, depth)?;
                        arithmetic(self.term(first, left)?, operation, self.term(second, right)?)
                    }
                }
            }
            Expr::Function(function) => {
                match (function.name.to_string().to_lowercase().as_str(), &arguments(function)[..]) {
                    ("now" | "current_timestamp", []) => Operand::Instant(self.plan.now()),
                    ("current_date", []) => Operand::Today(TimeDelta::zero()),
                    ("abs", [Some(inner)]) => {
                        let operand = self.operand(inner, depth)?;
                        Operand::Number(Term::Abs(Box::new(self.term(operand, inner)?)))
                    }
                    ("length" | "char_length", [Some(inner)]) => match self.operand(inner, depth)? {
                        Operand::Column(spec) => Operand::Length(spec),
                        _ => return Err(unsupported(expression)),
                    },
                    _ => return Err(unsupported(expression)),
                }
            }
            _ => return Err(unsupported(expression)),
        })
    }

    fn term(&mut self, operand: Operand, written: &Expr) -> Result<Term, EarlyVerdict> {
        match operand {
            Operand::Number(term) => Ok(term),
            Operand::Literal(digits, Kind::Number) => spelling::number(&digits)
                .map(|number| Term::Literal(Value::Number(number)))
                .ok_or_else(|| unsupported(written)),
            Operand::Column(spec) => {
                let bound = self.bind(&spec, Kind::Number)?;
                bound.must_be(bound.field.kind.is_numeric(), "numbers")?;
                Ok(Term::Field(bound.scalar()?))
            }
            _ => Err(unsupported(written)),
        }
    }

    fn bind(&mut self, spec: &Arc<ColumnSpec>, fallback: Kind) -> Result<BoundColumn, EarlyVerdict> {
        let bound = self.plan.column_of(self.table, spec, fallback)?;
        if bound.field.enclosing_list().is_some() {
            bound.scalar()?;
        }
        Ok(self.noted(bound))
    }

    fn instants(&mut self, spec: &Arc<ColumnSpec>) -> Result<Field, EarlyVerdict> {
        let bound = self.plan.instants(self.table, spec)?;
        Ok(self.noted(bound).field)
    }

    fn noted(&mut self, bound: BoundColumn) -> BoundColumn {
        if self.columns.iter().all(|seen| seen.label() != bound.label()) {
            self.columns.push(bound.clone());
        }
        bound
    }
}

/// The signed length of `+ interval` or `- interval`.
fn shift(operator: &Op, interval: &ast::Interval) -> Option<TimeDelta> {
    let length = duration::parse(&interval.to_string().replace("INTERVAL", "").replace('\'', ""))?;
    Some(if *operator == Op::Plus { length } else { -length })
}

fn arithmetic(left: Term, operation: Operation, right: Term) -> Operand {
    Operand::Number(Term::Arithmetic(Box::new(left), operation, Box::new(right)))
}

fn arguments(function: &ast::Function) -> Vec<Option<&Expr>> {
    let ast::FunctionArguments::List(list) = &function.args else { return Vec::new() };
    let plain = list.args.iter().map(|argument| match argument {
        ast::FunctionArg::Unnamed(ast::FunctionArgExpr::Expr(expression)) => Some(expression),
        _ => None,
    });
    plain.collect()
}

fn deeper(depth: usize) -> Result<usize, EarlyVerdict> {
    let too_deep =
        || EarlyVerdict::error("this condition has too many terms in a row").remedy("use IN, or a `sql` rule");
    (depth < MAX_DEPTH).then_some(depth + 1).ok_or_else(too_deep)
}

fn unsupported(expression: &Expr) -> EarlyVerdict {
    EarlyVerdict::error(format!("`{expression}` is not supported here in a condition"))
        .remedy("use comparisons, AND, OR, NOT, IN, BETWEEN, LIKE, IS NULL, +, -, *, abs and length, or a `sql` rule")
}
