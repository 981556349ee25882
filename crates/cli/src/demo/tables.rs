//! Made-up tables, dated up to now.

use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};

use crate::output;

const DAYS: i64 = 60;
const CUSTOMERS: u64 = 800;
const SPEND: &str = "marketing/campaign_spend.csv";

pub fn write(lake: &Path, now: DateTime<Utc>) -> Result<()> {
    let mut dice = Dice(1);
    let mut customers = "customer_id,email,country,signed_up\n".to_owned();
    for id in 1..=CUSTOMERS {
        let (country, signed_up) =
            (dice.pick(&["DE", "FR", "GB", "NL", "US"]), now - TimeDelta::days(DAYS + dice.below(900) as i64));
        customers += &format!("{id},customer{id}@example.com,{country},{}\n", signed_up.date_naive());
    }
    let mut orders = "order_id,customer_id,status,total,ordered_at\n".to_owned();
    let mut revenue = "day,orders,revenue\n".to_owned();
    let mut spend = "day,channel,spend\n".to_owned();
    let mut id = 100_000;
    for day in (0..DAYS).rev().map(|ago| now - TimeDelta::days(ago)) {
        let (mut paid, mut cents) = (0, 0);
        for _ in 0..60 + dice.below(40) {
            let (status, total) =
                (dice.pick(&["paid", "paid", "paid", "paid", "refunded", "cancelled"]), 500 + dice.below(30_000));
            let at = day - TimeDelta::seconds(dice.below(1 + day.timestamp().unsigned_abs() % 86_400) as i64);
            id += 1;
            orders += &format!(
                "{id},{},{status},{},{}\n",
                1 + dice.below(CUSTOMERS),
                money(total),
                at.to_rfc3339_opts(SecondsFormat::Secs, true)
            );
            if status == "paid" {
                (paid, cents) = (paid + 1, cents + total);
            }
        }
        revenue += &format!("{},{paid},{}\n", day.date_naive(), money(cents));
        for channel in ["search", "social", "video"] {
            spend += &format!("{},{channel},{}\n", day.date_naive(), money(20_000 + dice.below(60_000)));
        }
    }
    for (name, text) in [
        ("sales/customers.csv", customers),
        ("sales/orders.csv", orders),
        ("finance/daily_revenue.csv", revenue),
        (SPEND, spend),
    ] {
        std::fs::create_dir_all(lake.join(name).parent().unwrap_or(lake))?;
        output::write_file(&lake.join(name), &text)?;
    }
    Ok(())
}

/// Loads the last day's spend a second time, as a retried job would.
pub fn spoil_spend(lake: &Path) -> Result<()> {
    let text = std::fs::read_to_string(lake.join(SPEND))?;
    let repeated: String = text.lines().rev().take(3).map(|line| format!("{line}\n")).collect();
    output::write_file(&lake.join(SPEND), &(text + &repeated))
}

fn money(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// The same numbers on every run.
struct Dice(u64);

impl Dice {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) % limit
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len() as u64) as usize]
    }
}
