//! The demo's story, told through the same use cases that the API calls.

mod tables;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hallmark_contract::Outcome;
use hallmark_governance::{Actor, Role};
use hallmark_service::{App, Decision, NewCertification};

use crate::output;

pub const ORDERS: &str = "prod_warehouse.sales.orders";
const CUSTOMERS: &str = "prod_warehouse.sales.customers";
const REVENUE: &str = "prod_warehouse.finance.daily_revenue";
const SPEND: &str = "prod_warehouse.marketing.campaign_spend";

const CONTRACTS: [(&str, &str); 4] = [
    (ORDERS, include_str!("orders.odcs.yaml")),
    (CUSTOMERS, include_str!("customers.odcs.yaml")),
    (REVENUE, include_str!("daily_revenue.odcs.yaml")),
    (SPEND, include_str!("campaign_spend.odcs.yaml")),
];

/// The sample accounts' secrets.
pub struct Cast {
    /// The engineer's token.
    pub engineer: String,
    /// The steward's token.
    pub steward: String,
    /// Every account's.
    pub password: String,
}

pub async fn stage(app: &App, home: &Path) -> Result<Cast> {
    let (lake, contracts) = (home.join("lake"), home.join("contracts"));
    tables::write(&lake, app.moment().now)?;
    std::fs::create_dir_all(&contracts)?;

    let (mut tokens, mut password) = (Vec::new(), None);
    for role in [Role::Engineer, Role::Steward, Role::Owner] {
        let invitation =
            app.add_account(&format!("{}@example.com", role.name()), &[role], &[], false, App::TOKEN_DAYS).await?;
        let code = invitation.link.context("a person has a link")?;
        // The link is random, and spent by this very call.
        app.join(&code, "", password.get_or_insert_with(|| format!("demo-{}", &code[..10]))).await?;
        tokens.push(invitation.token);
    }
    let (engineer, owner) = (app.actor_of_token(&tokens[0]).await?, app.actor_of_token(&tokens[2]).await?);

    for (fqn, text) in CONTRACTS {
        output::write_file(&contracts.join(format!("{}.odcs.yaml", fqn.rsplit('.').next().unwrap_or(fqn))), text)?;
        app.put_contract(&engineer, fqn, text.as_bytes()).await?;
        measure(app, &engineer, fqn, Outcome::Passed).await?;
    }
    let requests = [
        (REVENUE, "quarterly", "The revenue figure in the board pack.", Some("Agrees with the orders, to the cent.")),
        (SPEND, "monthly", "Daily spend by channel, for attribution.", Some("Checked against the invoices.")),
        (CUSTOMERS, "semiannual", "One row for each customer. Wanted as the source of the churn model.", None),
    ];
    for (fqn, frequency, notes, approval) in requests {
        let request = NewCertification {
            table_fqn: fqn.to_owned(),
            status: Some("pending_review".to_owned()),
            review_frequency: Some(frequency.to_owned()),
            notes: Some(Some(notes.to_owned())),
            expiry_date: (fqn == REVENUE).then(|| Some((app.moment().today() + chrono::Months::new(12)).to_string())),
            ..NewCertification::default()
        };
        let cert_id = app.request_certification(&engineer, request).await?.certification.cert_id;
        if let Some(notes) = approval {
            let reviewer_notes = Some(notes.to_owned());
            app.decide(
                &owner,
                Decision { cert_id, action: "approve".to_owned(), reviewer_notes, ..Decision::default() },
            )
            .await?;
        }
    }
    tables::spoil_spend(&lake)?;
    measure(app, &engineer, SPEND, Outcome::Failed).await?;
    Ok(Cast { engineer: tokens[0].clone(), steward: tokens[1].clone(), password: password.unwrap_or_default() })
}

async fn measure(app: &App, actor: &Actor, fqn: &str, expected: Outcome) -> Result<()> {
    let report = app.run_and_wait(actor, fqn).await?.report.context("a finished run has a report")?;
    let cause = report.checks.iter().find(|check| !check.outcome.is_passing()).map_or("", |check| &check.message);
    ensure!(report.outcome == expected, "the sample table {fqn} should have {}: {cause}", expected.name());
    Ok(())
}
