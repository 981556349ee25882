//! What a survey is asked to do, and what it will read.

use hallmark_text::words;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SurveyOptions {
    /// Survey only this schema.
    pub schema: Option<String>,
    /// The survey stops after this many minutes, and can be resumed. 60 by default.
    pub minutes: f64,
    /// A table that its source says is larger than this is not read. 10 by default.
    pub max_gib: f64,
    /// Also read the tables that an earlier survey has read.
    pub again: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Plan {
    pub tables: u64,
    pub to_read: u64,
    /// The sum of the sizes that the source gives for the tables to read.
    pub bytes: u64,
    /// The tables to read whose size the source does not give, such as views.
    pub of_unknown_size: u64,
    pub too_large: u64,
    pub already_read: u64,
    /// All of this in sentences, with any notes on what the source does not give.
    pub summary: Vec<String>,
}

impl Default for SurveyOptions {
    fn default() -> Self {
        Self { schema: None, minutes: 60.0, max_gib: 10.0, again: false }
    }
}

impl SurveyOptions {
    /// The option that is invalid, and why.
    pub fn fault(&self) -> Option<(&'static str, &'static str)> {
        match () {
            () if !(self.minutes > 0.0 && self.minutes <= 10_080.0) => {
                Some(("minutes", "`minutes` is above 0, and at most a week"))
            }
            () if self.max_gib.is_nan() || self.max_gib <= 0.0 => Some(("max_gib", "`max_gib` is above 0")),
            () => None,
        }
    }

    pub fn time_allowed(&self) -> std::time::Duration {
        std::time::Duration::from_secs_f64(self.minutes * 60.0)
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        (self.max_gib * f64::from(1 << 30)) as u64
    }
}

impl Plan {
    pub(crate) fn summarized(self, options: &SurveyOptions, notes: &[String]) -> Self {
        let known = match self.of_unknown_size {
            0 => format!(", {} in all", size(self.bytes)),
            unknown if unknown == self.to_read => ", of unknown size".to_owned(),
            unknown => format!(": {} in all, and {} of unknown size", size(self.bytes), words::grouped(unknown)),
        };
        let (tables, time) =
            (words::counted(self.tables, "table"), words::duration((options.minutes * 60.0).ceil() as i64));
        let lines = [
            (self.to_read > 0).then(|| format!("It reads {} of {tables}{known}.", words::grouped(self.to_read))),
            (self.to_read > 0)
                .then(|| format!("Each is scanned in full, several times. It stops after {time}, and can be resumed.")),
            (self.already_read > 0)
                .then(|| format!("It keeps its earlier findings on {}.", words::counted(self.already_read, "table"))),
            (self.too_large > 0).then(|| {
                format!(
                    "It leaves out {} of over {}.",
                    words::counted(self.too_large, "table"),
                    size(options.max_bytes())
                )
            }),
        ];
        Self { summary: lines.into_iter().flatten().chain(notes.iter().cloned()).collect(), ..self }
    }
}

fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let unit = ["bytes", "KiB", "MiB", "GiB", "TiB"][power as usize];
    format!("{} {unit}", (bytes as f64 / 1024f64.powi(power as i32) * 10.0).round() / 10.0)
}
