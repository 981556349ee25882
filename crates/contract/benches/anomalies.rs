//! The anomaly rule's error rates, on seeded series with a trend, weekly seasonality and noise.
//!
//! It fails unless under 1% of ordinary days raise an alarm and at least 95% of 40% drops do. `HALLMARK_SEED` chooses
//! other series.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Baseline, Observation, Scale};

const DAYS: usize = 120;
const SERIES_PER_NOISE: usize = 40;
/// The standard deviation of a day, as a share of its expected value.
const NOISES: [f64; 5] = [0.01, 0.03, 0.05, 0.08, 0.10];
/// The default of a rule's `minChange`.
const MIN_CHANGE: f64 = 10.0;

#[derive(Default, Clone, Copy)]
struct Score {
    days: u32,
    false_alarms: u32,
    drops_caught: u32,
}

fn main() {
    let mut rng = Rng(std::env::var("HALLMARK_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let mut all = Score::default();
    println!("| Noise | Days judged | False alarms | 40% drops caught |\n|---|---|---|---|");
    for noise in NOISES {
        let score =
            (0..SERIES_PER_NOISE).fold(Score::default(), |score, _| score.plus(judge(&series(&mut rng, noise))));
        score.print(&format!("{:.0}%", noise * 100.0));
        all = all.plus(score);
    }
    all.print("All");
    assert!(all.false_alarms * 100 < all.days, "1% or more of ordinary days raise an alarm");
    assert!(all.drops_caught * 100 >= all.days * 95, "under 95% of drops are caught");
}

fn series(rng: &mut Rng, noise: f64) -> Vec<Observation> {
    let (level, growth) = (10f64.powf(rng.between(2.5, 7.0)), rng.between(-0.003, 0.01));
    let (weekend, is_linear) = (rng.between(0.2, 1.3), rng.between(0.0, 1.0) < 0.5);
    let rhythm: Vec<_> = (0..7).map(|day| rng.between(0.85, 1.15) * if day > 4 { weekend } else { 1.0 }).collect();
    let observe = |day: usize| {
        let trend = if is_linear { 1.0 + growth * day as f64 } else { (1.0 + growth).powi(day as i32) };
        let value = (level * trend * rhythm[day % 7] * (1.0 + noise * rng.normal())).round();
        Observation { series: String::new(), at: DateTime::<Utc>::UNIX_EPOCH + TimeDelta::days(day as i64), value }
    };
    (0..DAYS).map(observe).collect()
}

/// Judges each day from the first that has enough history, once as it is and once 40% lower.
fn judge(series: &[Observation]) -> Score {
    (Baseline::DAYS_NEEDED..series.len()).fold(Score::default(), |score, day| {
        let baseline = Baseline::new(&series[..day], series[day].at);
        let [low, high] = baseline.range(Scale::Amount, Baseline::DEVIATIONS, MIN_CHANGE).unwrap();
        let alarms = |value| u32::from(!(low..=high).contains(&value));
        score.plus(Score {
            days: 1,
            false_alarms: alarms(series[day].value),
            drops_caught: alarms(series[day].value * 0.6),
        })
    })
}

impl Score {
    fn plus(self, other: Self) -> Self {
        Self {
            days: self.days + other.days,
            false_alarms: self.false_alarms + other.false_alarms,
            drops_caught: self.drops_caught + other.drops_caught,
        }
    }

    fn print(self, label: &str) {
        let percent = |count| f64::from(count) * 100.0 / f64::from(self.days);
        println!(
            "| {label} | {} | {:.2}% | {:.1}% |",
            self.days,
            percent(self.false_alarms),
            percent(self.drops_caught)
        );
    }
}

struct Rng(u64);

impl Rng {
    fn between(&mut self, low: f64, high: f64) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        low + (high - low) * ((self.0 >> 11) as f64 + 0.5) / (1u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * self.between(0.0, 1.0).ln()).sqrt() * self.between(0.0, std::f64::consts::TAU).cos()
    }
}
