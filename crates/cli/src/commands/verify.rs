use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, TimeDelta, Utc};
use clap::Args;
use hallmark_measure::{Source, Wanted, encoding};
use hallmark_proof::{Bundle, Verified, Verifier};
use hallmark_scan::{At, Files, Options, Place};

use super::time;
use crate::output::{self, GREEN, RED, printable};
use crate::{Exit, data};

/// How far a verifier's clock may be behind the server's.
const CLOCK_SKEW: TimeDelta = TimeDelta::minutes(5);

#[derive(Args)]
pub struct Verify {
    /// The JSON from /api/v1/datasets/{fqn}/certificate
    bundle: PathBuf,
    /// The key that you trust, from /api/v1/log/key, or a file that holds it
    #[arg(long, value_name = "VERIFIER_KEY")]
    key: String,
    /// Also check that this table is the snapshot which was certified
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    /// Judge the badge's statement as if this were the time
    #[arg(long, value_name = "TIME", value_parser = time)]
    now: Option<DateTime<Utc>>,
}

/// Whether something holds, and the words for it.
type Finding = (bool, String);

impl Verify {
    pub fn run(self) -> Result<Exit> {
        let key = if Path::new(&self.key).is_file() { read(Path::new(&self.key))? } else { self.key.clone() };
        let key: Verifier = key.parse().map_err(|flaw| {
            anyhow!("{flaw}: it is name+id+key, as /api/v1/log/key gives it, or a file that holds that")
        })?;
        let not_a_bundle = || format!("{} is not a bundle", self.bundle.display());
        let json: serde_json::Value = serde_json::from_str(&read(&self.bundle)?).with_context(not_a_bundle)?;
        ensure!(
            json["format"].as_u64().is_none_or(|format| format == u64::from(Bundle::FORMAT)),
            "the bundle has format {}, which this Hallmark cannot read",
            json["format"]
        );
        let bundle: Bundle = serde_json::from_value(json).with_context(not_a_bundle)?;

        let verified = bundle.verify(&key);
        let aside =
            if verified.as_ref().is_ok_and(|verified| !verified.standing.measured) { " (not measured)" } else { "" };
        let (mut lines, findings) = match verified {
            Ok(verified) => (summary(&verified), self.findings(&verified, &key, bundle.index)?),
            Err(flaw) => (Vec::new(), vec![(false, format!("not genuine: {flaw}"))]),
        };
        let is_verified = findings.iter().all(|(holds, _)| *holds);
        let mark = |holds| if holds { format!("{GREEN}ok  {GREEN:#}") } else { format!("{RED}FAIL{RED:#}") };
        lines.extend(findings.iter().map(|(holds, words)| format!("  {} {}", mark(*holds), printable(words))));
        lines.push(if is_verified {
            format!("{GREEN}VERIFIED{GREEN:#}{aside}\n")
        } else {
            format!("{RED}NOT VERIFIED{RED:#}\n")
        });
        output::styled(&lines.join("\n"))?;
        Ok(if is_verified { Exit::Passed } else { Exit::Failed })
    }

    fn findings(&self, verified: &Verified, key: &Verifier, index: u64) -> Result<Vec<Finding>> {
        let (standing, now) = (&verified.standing, self.now.unwrap_or_else(Utc::now));
        let when = |at: DateTime<Utc>| at.format("%Y-%m-%d %H:%M UTC");
        let reasons: String = standing.reasons.iter().map(|reason| format!("; {}", reason.message)).collect();
        let mut findings = vec![
            (
                true,
                format!(
                    "genuine: signed by {}, and entry {index} in its log of {}",
                    key.name(),
                    verified.checkpoint.size
                ),
            ),
            match (standing.is_green(), standing.measured) {
                (true, true) => (true, "the badge is green".to_owned()),
                (true, false) => (true, "it is certified, but as a sign-off with nothing measured".to_owned()),
                (false, _) => {
                    (false, format!("the badge is not green: it is {}{reasons}", standing.state.replace('_', " ")))
                }
            },
            match now {
                _ if now > standing.valid_until => (
                    false,
                    format!(
                        "the badge's statement is out of date since {}; get a new bundle",
                        when(standing.valid_until)
                    ),
                ),
                _ if now + CLOCK_SKEW < standing.issued_at => {
                    (false, format!("the badge's statement was not made until {}", when(standing.issued_at)))
                }
                _ => (true, format!("the badge's statement is good until {}", when(standing.valid_until))),
            },
        ];
        findings.extend(self.data.as_deref().map(|data| compare(verified, data::path(data)?)).transpose()?);
        Ok(findings)
    }
}

fn summary(verified: &Verified) -> Vec<String> {
    let facts = &verified.statement.predicate;
    let text = |value: &serde_json::Value| printable(value.as_str().unwrap_or_default());
    let signed = |step: &str| {
        format!("on {} by {}", text(&facts[step]["at"]).chars().take(10).collect::<String>(), text(&facts[step]["by"]))
    };
    let company = match (facts["acted_alone"] == true, facts["requested"]["by"].as_str()) {
        (true, _) => ", acting alone,".to_owned(),
        (false, Some(requester)) => format!(", at the request of {},", printable(requester)),
        (false, None) => String::new(),
    };
    let approval = match facts["imported"].is_object() {
        true => format!(
            "Imported by {} from another system, and not reviewed here.",
            text(&facts["imported"]["imported_by"])
        ),
        false => {
            format!("Approved {}{company} under the policy `{}`.", signed("approved"), text(&facts["policy"]["name"]))
        }
    };
    let dismissed = facts["dismissed"].as_array().into_iter().flatten();
    let lines = [
        Some(format!("{}  {}", printable(&verified.statement.subject[0].name), text(&facts["cert_id"]))),
        facts["recommended"].is_object().then(|| format!("Recommended {}.", signed("recommended"))),
        Some(approval),
        facts["renewed"].is_object().then(|| format!("Renewed {}.", signed("renewed"))),
        facts["run"]["reported_by"]
            .as_str()
            .map(|by| format!("Its run was reported by {}; the server did not measure it.", printable(by))),
    ];
    let dismissals = dismissed.map(|one| {
        format!("{} dismissed {} as a false alarm: {}", text(&one["by"]), text(&one["run"]), text(&one["reason"]))
    });
    lines.into_iter().flatten().chain(dismissals).collect()
}

/// Whether the table at `path` is, as it now stands, the snapshot that was certified.
fn compare(verified: &Verified, path: PathBuf) -> Result<Finding> {
    let (subject, snapshot) = (&verified.statement.subject[0], &verified.statement.predicate["snapshot"]);
    if snapshot["covers"] == "name" {
        return Ok((false, "the data cannot be compared: nothing was measured for this certificate".to_owned()));
    }
    let mut files =
        Files::new(Box::new(move |_| Ok(Place::at(&path))), Options { digests: true, ..Options::default() });
    let columns = verified.statement.predicate["schema"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|column| Some(column["name"].as_str()?.to_owned()));
    let name = subject.name.parse::<hallmark_governance::Fqn>().map(|fqn| fqn.table).unwrap_or_default();
    let wanted = Wanted { name, columns: columns.collect(), ..Wanted::default() };
    let is_certified = |table: &hallmark_measure::TableInfo| {
        table.snapshot.as_ref().map(|own| &own.digest) == subject.digest.get("sha256")
    };
    if is_certified(&files.open(&wanted)?) {
        return Ok((true, "the data is the snapshot that was certified".to_owned()));
    }
    let version = snapshot["version"].as_str().and_then(|version| version.parse().ok());
    let kept = version
        .filter(|version| files.open_at(&wanted, Some(At::Version(*version))).is_ok_and(|table| is_certified(&table)));
    let hint = kept.map(|version| format!("; that is still there, as VERSION AS OF {version}")).unwrap_or_default();
    Ok((false, format!("the data differs from the snapshot that was certified{hint}")))
}

fn read(path: &Path) -> Result<String> {
    let text = std::fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| encoding::decode(&bytes));
    text.map_err(|cause| anyhow!("{} cannot be read: {cause}", path.display()))
}
