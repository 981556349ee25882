//! The sample tables' lineage, as their jobs would report it.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::full_name;

/// The source systems. The targets workbook is left out, so that `channel_roi` has a lineage gap.
pub const ORIGINS: [&str; 3] = ["postgres://shop", "postgres://warehouse", "https://ads.example.com"];

/// (table, inputs, columns). `name=a+b` derives from `a` and `b`; `a@1` is a column of the second input.
const JOBS: [(&str, &[&str], &str); 10] = [
    ("sales.orders", &["postgres://shop/public.orders"], "order_id customer_id status total ordered_at"),
    ("sales.customers", &["postgres://shop/public.customers"], "customer_id email country signed_up"),
    ("sales.products", &["postgres://shop/public.products"], "product_id price loaded_at"),
    ("finance.daily_revenue", &["sales.orders"], "day=ordered_at orders=order_id revenue=total"),
    ("finance.refunds", &["sales.orders"], "refund_id=order_id amount=total loaded_at=ordered_at"),
    ("operations.inventory", &["postgres://warehouse/public.stock"], "product_id units loaded_at"),
    ("operations.shipments", &["postgres://warehouse/public.parcels"], "shipment_id weight loaded_at"),
    ("marketing.campaign_spend", &["https://ads.example.com/spend"], "day channel spend"),
    (
        "marketing.attribution",
        &["https://ads.example.com/clicks", "sales.orders"],
        "campaign_id credited=total@1 loaded_at",
    ),
    (
        "marketing.channel_roi",
        &["marketing.campaign_spend", "finance.daily_revenue", "s3://marketing-drafts/targets.xlsx"],
        "channel_id=channel target_ratio=spend+revenue@1+target@2 loaded_at=day",
    ),
];

pub fn events(at: DateTime<Utc>) -> impl Iterator<Item = Value> {
    JOBS.into_iter().map(move |(table, inputs, columns)| {
        let column = |text: &'static str| {
            let (name, sources) = text.split_once('=').unwrap_or((text, text));
            let field = |source: &str| {
                let (field, input) = source.split_once('@').unwrap_or((source, "0"));
                let mut input_field = dataset(inputs[input.parse().unwrap_or(0)]);
                input_field["field"] = field.into();
                input_field
            };
            (name, json!({"inputFields": sources.split('+').map(field).collect::<Vec<_>>()}))
        };
        let mut output = dataset(table);
        output["facets"] = json!({"columnLineage": {"fields": Value::from_iter(columns.split(' ').map(column))}});
        let facets = json!({"documentation": {"description": format!("Builds {table} each morning.")}, "sourceCodeLocation": {"type": "git", "version": "v1"}});
        json!({
            "eventType": "COMPLETE", "eventTime": at, "run": {"runId": format!("sample-{table}")},
            "job": {"namespace": "nightly", "name": table.replace('.', "_"), "facets": facets},
            "inputs": inputs.iter().map(|name| dataset(name)).collect::<Vec<_>>(), "outputs": [output],
        })
    })
}

fn dataset(name: &str) -> Value {
    let (namespace, name) =
        name.rsplit_once('/').map_or(("hallmark", full_name(name)), |(place, name)| (place, name.to_owned()));
    json!({"namespace": namespace, "name": name})
}
