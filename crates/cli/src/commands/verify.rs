use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use chrono::{DateTime, Utc};
use clap::Args;
use hallmark_measure::{Source, Wanted, encoding};
use hallmark_proof::{Verified, Verifier};
use hallmark_scan::{At, Files, Options, Place};
use hallmark_service::{Finding, Verification, read_bundle};

use super::time;
use crate::output::{self, GREEN, RED, printable};
use crate::{Exit, data};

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

impl Verify {
    pub fn run(self) -> Result<Exit> {
        let key = if Path::new(&self.key).is_file() { read(Path::new(&self.key))? } else { self.key.clone() };
        let key: Verifier = key.parse().map_err(|flaw| {
            anyhow!("{flaw}: it is name+id+key, as /api/v1/log/key gives it, or a file that holds that")
        })?;
        let bundle = read_bundle(&read(&self.bundle)?).map_err(|cause| anyhow!("{} {cause}", self.bundle.display()))?;
        let Verification { verified, story, mut findings } =
            Verification::of(&bundle, &key, self.now.unwrap_or_else(Utc::now));
        if let Some((verified, data)) = verified.as_ref().zip(self.data.as_deref()) {
            findings.push(compare(verified, data::path(data)?)?);
        }
        let aside = if verified.is_some_and(|verified| !verified.standing.measured) { " (not measured)" } else { "" };
        let mut lines: Vec<_> = story.iter().map(|line| printable(line)).collect();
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
