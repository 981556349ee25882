//! The expected range of a value, given its history.
//!
//! The model is a level, a straight trend and an effect for each weekday, all fitted by medians, so that one bad
//! day does not move the next day's expectation and a lasting change becomes the new level within a week.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

/// The most days that are fitted.
const WINDOW: usize = 84;
/// The latest days, which set the level.
const LEVEL_DAYS: usize = 11;
/// Makes a median absolute deviation estimate a standard deviation.
const MAD_TO_SIGMA: f64 = 1.4826;

/// One earlier value of something that an anomaly rule measures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Observation {
    pub series: String,
    pub at: DateTime<Utc>,
    pub value: f64,
}

/// How a quantity's noise grows with its size.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    /// A count or a sum, whose noise is a share of it.
    Amount,
    /// A percentage of rows.
    Percent,
}

/// The values of earlier days: for each day, the last one.
#[derive(Debug, Clone)]
pub struct Baseline {
    /// Days before the one being judged, and values, oldest first.
    days: Vec<(i64, f64)>,
}

impl Baseline {
    /// The days of history that a judgement needs.
    pub const DAYS_NEEDED: usize = 14;
    /// The width of the range, in standard deviations, unless a rule sets its own.
    pub const DEVIATIONS: f64 = 3.0;

    pub fn new<'a>(history: impl IntoIterator<Item = &'a Observation>, now: DateTime<Utc>) -> Self {
        let mut sorted: Vec<_> = history.into_iter().filter(|observation| observation.value.is_finite()).collect();
        sorted.sort_by_key(|observation| observation.at);
        let day = |observation: &Observation| (observation.at.date_naive() - now.date_naive()).num_days();
        let by_day: BTreeMap<_, _> =
            sorted.into_iter().map(|observation| (day(observation), observation.value)).collect();
        let days: Vec<_> = by_day.range(..0).map(|(day, value)| (*day, *value)).collect();
        Self { days: days[days.len().saturating_sub(WINDOW)..].to_vec() }
    }

    pub fn values(&self) -> Vec<f64> {
        self.days.iter().map(|(_, value)| *value).collect()
    }

    /// The least and the greatest value to expect today; `None` with too little history.
    ///
    /// A change of less than `min_change` is always inside: percent of an amount, or points of a percentage.
    pub fn range(&self, scale: Scale, deviations: f64, min_change: f64) -> Option<[f64; 2]> {
        let curve = Curve::fitting(scale, &self.values());
        let points: Vec<_> = self.days.iter().map(|(day, value)| (*day, curve.apply(*value))).collect();
        let weekdays: Vec<Vec<_>> = (0..7)
            .map(|weekday| points.iter().copied().filter(|(day, _)| day.rem_euclid(7) == weekday).collect())
            .collect();
        if points.len() < Self::DAYS_NEEDED || weekdays[0].len() < 2 {
            return None;
        }

        // A weekday on which nothing ever happens follows neither the trend nor the level, and shows no noise.
        let is_idle = |days: &[(i64, f64)]| median(days.iter().map(|(_, value)| value.abs())) == 0.0;
        let active: Vec<_> = weekdays.iter().filter(|days| !is_idle(days) || scale == Scale::Percent).collect();
        let pairs = active
            .iter()
            .flat_map(|days| (0..days.len()).flat_map(|i| (0..i).map(|j| (days[j], days[i])).collect::<Vec<_>>()));
        let slope = median(pairs.map(|(early, late)| (late.1 - early.1) / (late.0 - early.0) as f64));
        let flat = |(day, value): &(i64, f64)| value - slope * *day as f64;
        let effect = |days: &[(i64, f64)]| median(days.iter().map(flat));
        let mut residuals: Vec<_> =
            active.iter().flat_map(|days| days.iter().map(|point| (point.0, flat(point) - effect(days)))).collect();
        residuals.sort_by_key(|(day, _)| -day);
        let level = median(residuals.iter().take(LEVEL_DAYS).map(|(_, residual)| *residual));
        let centre = if is_idle(&weekdays[0]) { 0.0 } else { effect(&weekdays[0]) + level };

        let steps: Vec<_> =
            active.iter().flat_map(|days| days.windows(2).map(|pair| flat(&pair[1]) - flat(&pair[0]))).collect();
        let noise = trimmed_spread(&steps) / 2f64.sqrt();
        // The centre and the noise are themselves estimates, and the less history the rougher they are.
        let roughness = (1.0 + 2.5 / weekdays[0].len() as f64).sqrt() * (1.0 + 3.0 / steps.len().max(1) as f64);
        let margin = deviations * noise * roughness;
        let [low, likeliest, high] = [centre - margin, centre, centre + margin].map(|value| curve.undo(value));
        let slack = if scale == Scale::Percent { min_change } else { likeliest.abs() * min_change / 100.0 };
        Some([low.min(likeliest - slack), high.max(likeliest + slack)])
    }
}

/// A transform under which the noise has roughly constant size.
#[derive(Clone, Copy)]
enum Curve {
    /// Logarithmic well above this size, and defined at zero.
    Log(f64),
    Root,
    Straight,
}

impl Curve {
    fn fitting(scale: Scale, values: &[f64]) -> Self {
        let typical = median(values.iter().map(|value| value.abs()).filter(|size| *size > 0.0));
        let changes_sign = values.iter().any(|value| *value < 0.0) && values.iter().any(|value| *value > 0.0);
        match scale {
            Scale::Percent => Self::Root,
            Scale::Amount if changes_sign || typical == 0.0 => Self::Straight,
            Scale::Amount => Self::Log(typical / 100.0),
        }
    }

    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Log(size) => (value / size).asinh(),
            Self::Root => value.max(0.0).sqrt(),
            Self::Straight => value,
        }
    }

    fn undo(self, value: f64) -> f64 {
        match self {
            Self::Log(size) => value.sinh() * size,
            Self::Root => value.max(0.0).powi(2),
            Self::Straight => value,
        }
    }
}

/// The root mean square of the values that are not outliers.
fn trimmed_spread(values: &[f64]) -> f64 {
    let limit = 4.0 * MAD_TO_SIGMA * median(values.iter().map(|value| value.abs()));
    let squares: Vec<_> = values.iter().filter(|value| value.abs() <= limit).map(|value| value * value).collect();
    (squares.iter().sum::<f64>() / squares.len().max(1) as f64).sqrt()
}

/// The median, or 0 if there are no values.
fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    match values.len() {
        0 => 0.0,
        count => values[count / 2].midpoint(values[(count - 1) / 2]),
    }
}
