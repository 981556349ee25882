//! Generates the demo's CSV tables for each day.

use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};

use crate::output;

const CUSTOMERS: u64 = 200;
/// The days of orders that the first load has.
const BACKLOG: i64 = 30;

/// Tables of a key, a number and a time: (path, first two columns, days with a duplicate key, days with no load).
/// Days count back from the last load.
const PLAIN: [(&str, &str, &[i64], &[i64]); 10] = [
    ("sales/products", "product_id,price", &[28], &[]),
    ("finance/refunds", "refund_id,amount", &[], &[]),
    ("finance/revenue_legacy", "week,revenue", &[], &[]),
    ("operations/inventory", "product_id,units", &[29], &[17, 16, 15, 2, 1, 0]),
    ("operations/shipments", "shipment_id,weight", &[27, 24], &[6, 5, 4, 3, 2, 1, 0]),
    ("marketing/attribution", "campaign_id,credited", &[23], &[]),
    ("marketing/channel_roi", "channel_id,target_ratio", &[19, 13], &[]),
    ("reference/regions", "region_id,tax_rate", &[], &[]),
    ("support/tickets", "ticket_id,hours_open", &[], &[]),
    ("raw/web_events", "event_id,duration", &[], &[]),
];
/// The days on which a retried job loads the last day's spend twice.
const SPEND_REPEATED: [i64; 3] = [26, 21, 0];
/// The day on which a refund comes through as a negative order.
const ORDER_NEGATIVE: i64 = 9;

/// Writes the tables as they are at `now`, which is `ago` days before the last load and `age` days after the first.
pub fn load(lake: &Path, now: DateTime<Utc>, age: i64, ago: i64) -> Result<()> {
    let (first, mut rng) = (now - TimeDelta::days(age + BACKLOG), Rng(1));
    let mut customers = "customer_id,email,country,signed_up\n".to_owned();
    for id in 1..=CUSTOMERS {
        let (country, signed_up) =
            (rng.pick(&["DE", "FR", "GB", "NL", "US"]), first - TimeDelta::days(rng.below(900) as i64));
        let signed_up = if id == CUSTOMERS { now } else { signed_up };
        customers += &format!("{id},customer{id}@example.com,{country},{}\n", signed_up.date_naive());
    }
    let mut orders = "order_id,customer_id,status,total,ordered_at\n".to_owned();
    let (mut revenue, mut spend, mut id) =
        ("day,orders,revenue\n".to_owned(), "day,channel,spend\n".to_owned(), 100_000);
    for day in (0..=age + BACKLOG).map(|days| first + TimeDelta::days(days)) {
        let (mut paid, mut cents) = (0, 0);
        for _ in 0..10 + rng.below(8) {
            let (status, total) =
                (rng.pick(&["paid", "paid", "paid", "paid", "refunded", "cancelled"]), 500 + rng.below(30_000));
            let at = day - TimeDelta::seconds(rng.below(1 + day.timestamp().unsigned_abs() % 86_400) as i64);
            id += 1;
            orders += &format!("{id},{},{status},{},{}\n", 1 + rng.below(CUSTOMERS), money(total), time(at));
            if status == "paid" {
                (paid, cents) = (paid + 1, cents + total);
            }
        }
        revenue += &format!("{},{paid},{}\n", day.date_naive(), money(cents));
        for channel in ["search", "social", "video"] {
            spend += &format!("{},{channel},{}\n", day.date_naive(), money(20_000 + rng.below(60_000)));
        }
    }
    orders.extend((ago == ORDER_NEGATIVE).then(|| format!("{},1,refunded,-19.99,{}\n", id + 1, time(now))));
    if SPEND_REPEATED.contains(&ago) {
        spend += &spend.lines().rev().take(3).map(|line| format!("{line}\n")).collect::<String>();
    }
    let plain = PLAIN.into_iter().filter(|(.., missed)| !missed.contains(&ago)).map(|(name, columns, repeated, _)| {
        let (keys, read_at) = (
            (1..=40 + age as u64).chain(repeated.contains(&ago).then_some(7)),
            now - TimeDelta::minutes(20 + rng.below(200) as i64),
        );
        let rows = keys.map(|key| format!("{key},{},{}\n", money(100 + key * 7919 % 9000), time(read_at)));
        (name, rows.fold(format!("{columns},loaded_at\n"), |text, row| text + &row))
    });
    let made = [
        ("sales/customers", customers),
        ("sales/orders", orders),
        ("finance/daily_revenue", revenue),
        ("marketing/campaign_spend", spend),
    ];
    for (name, text) in made.into_iter().chain(plain) {
        let path = lake.join(name).with_extension("csv");
        std::fs::create_dir_all(path.parent().unwrap_or(lake))?;
        output::write_file(&path, &text)?;
    }
    Ok(())
}

fn time(at: DateTime<Utc>) -> String {
    at.to_rfc3339_opts(SecondsFormat::Secs, true)
}

fn money(cents: u64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}

/// A deterministic random number generator.
struct Rng(u64);

impl Rng {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) % limit
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.below(choices.len() as u64) as usize]
    }
}
