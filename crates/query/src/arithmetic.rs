//! Rewrites expressions that DataFusion would evaluate in a surprising way, such as integer division.

use datafusion::sql::sqlparser::ast::{
    self, BinaryOperator, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, ObjectName, SelectItem,
    SetExpr, Value,
};

use crate::widening::Widening;

const AVERAGES: [&str; 5] = ["avg", "mean", "median", "percentile_cont", "quantile_cont"];

/// Aliases each computed column with its original SQL text, so that rewriting does not change its name.
pub(crate) fn name_columns(query: &mut ast::Query) {
    let SetExpr::Select(select) = &mut *query.body else { return };
    for item in &mut select.projection {
        if let SelectItem::UnnamedExpr(expr) = item
            && !matches!(expr, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
        {
            *item = SelectItem::ExprWithAlias { alias: Ident::with_quote('"', expr.to_string()), expr: expr.clone() };
        }
    }
}

pub(crate) fn rewrite(expression: &mut Expr) {
    match expression {
        // Dividing integers would drop the fraction, and turn a small share of bad rows into a passing 0.
        Expr::BinaryOp { left, op: BinaryOperator::Divide, .. } => as_double(left),
        Expr::BinaryOp { left, op: BinaryOperator::Multiply, right } => {
            widen(left, Widening::Factor);
            widen(right, Widening::Factor);
        }
        Expr::Value(literal) => {
            if let Value::Number(digits, _) = &literal.value
                && digits.contains(['e', 'E'])
            {
                literal.value = Value::SingleQuotedString(digits.clone());
                as_double(expression);
            }
        }
        Expr::Function(function) => {
            let name = function.name.to_string();
            let FunctionArguments::List(list) = &mut function.args else { return };
            let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) = list.args.first_mut() else { return };
            if AVERAGES.contains(&name.as_str()) {
                widen(function.within_group.first_mut().map_or(first, |order| &mut order.expr), Widening::Averaged);
            } else if name == "count_if" {
                *first = call("nullif", [take(first), Expr::value(Value::Boolean(false))]);
                function.name = ObjectName::from(vec![Ident::new("count")]);
            }
        }
        _ => {}
    }
}

fn take(expression: &mut Expr) -> Expr {
    std::mem::replace(expression, Expr::value(Value::Null))
}

fn as_double(expression: &mut Expr) {
    let data_type = ast::DataType::Double(ast::ExactNumberInfo::None);
    *expression = Expr::Cast { kind: ast::CastKind::Cast, expr: Box::new(take(expression)), data_type, format: None };
}

fn widen(expression: &mut Expr, widening: Widening) {
    *expression = call(widening.name(), [take(expression)]);
}

fn call<const N: usize>(name: &str, arguments: [Expr; N]) -> Expr {
    let args = arguments.map(|argument| FunctionArg::Unnamed(FunctionArgExpr::Expr(argument))).into();
    Expr::Function(ast::Function {
        name: ObjectName::from(vec![Ident::new(name)]),
        uses_odbc_syntax: false,
        parameters: FunctionArguments::None,
        args: FunctionArguments::List(ast::FunctionArgumentList {
            duplicate_treatment: None,
            args,
            clauses: Vec::new(),
        }),
        filter: None,
        null_treatment: None,
        over: None,
        within_group: Vec::new(),
    })
}
