//! Casts timestamps to microseconds. DataFusion's nanoseconds end in 2262, and tables use 9999-12-31 for "no end".

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::error::Result;
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::{Cast, Expr, LogicalPlan, TryCast};

/// Changes each cast to nanoseconds in an analysed plan into a cast to microseconds, and casts `now()` too.
pub(crate) fn narrow(plan: LogicalPlan) -> Result<LogicalPlan> {
    let narrowed = plan.transform_up_with_subqueries(|node| {
        let names = NamePreserver::new(&node);
        let node = node.map_expressions(|expression| {
            let name = names.save(&expression);
            Ok(expression
                .transform_up(|part| Ok(narrow_cast(part)))?
                .update_data(|expression| name.restore(expression)))
        })?;
        node.map_data(LogicalPlan::recompute_schema)
    });
    Ok(narrowed?.data)
}

fn narrow_cast(expression: Expr) -> Transformed<Expr> {
    let in_microseconds = |zone| DataType::Timestamp(TimeUnit::Microsecond, zone);
    match expression {
        Expr::Cast(Cast { expr, field })
            if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type().clone() =>
        {
            Transformed::yes(Expr::Cast(Cast::new(expr, in_microseconds(zone))))
        }
        Expr::TryCast(TryCast { expr, field })
            if let DataType::Timestamp(TimeUnit::Nanosecond, zone) = field.data_type().clone() =>
        {
            Transformed::yes(Expr::TryCast(TryCast::new(expr, in_microseconds(zone))))
        }
        Expr::ScalarFunction(call) if call.name() == "now" => Transformed::yes(Expr::Cast(Cast::new(
            Expr::ScalarFunction(call).into(),
            in_microseconds(Some("UTC".into())),
        ))),
        other => Transformed::no(other),
    }
}
