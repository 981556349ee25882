//! Reads OpenLineage event files and dbt artifacts, and sends them to the server.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use hallmark_lineage::dbt::Artifacts;
use hallmark_text::encoding;
use reqwest::Method;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::client::{Call, Client};

const BATCH_BYTES: usize = 4 << 20;
const MAX_UNZIPPED: u64 = 1 << 30;
const ARTIFACTS: [&str; 3] = ["manifest.json", "catalog.json", "run_results.json"];

/// A `file:line`, with the event's JSON or the parse error.
type Found = (String, Result<String, String>);

/// Sends every event and dbt project under these paths, and returns a summary of the server's responses.
pub fn load(paths: &[PathBuf], source: Option<String>) -> Result<Value> {
    let (mut files, mut targets, mut events) = (Vec::new(), Vec::new(), Vec::new());
    paths.iter().try_for_each(|path| gather(path, &mut files, &mut targets))?;
    ensure!(!files.is_empty() || !targets.is_empty(), "no file of events and no manifest.json is there");
    ensure!(source.is_none() || !targets.is_empty(), "--source is for dbt's artifacts, and no manifest.json is there");
    for path in &files {
        events.extend(events_in(path, &read(path)?));
    }
    let (client, mut projects) = (Client::from_environment()?, Vec::new());
    for target in targets {
        let [manifest, catalog, run_results] = artifacts(&target)?;
        let body = json!({"manifest": manifest, "catalog": catalog, "run_results": run_results, "source": source});
        projects.push(
            client
                .send::<Value>(&Call::post(&["lineage", "dbt"], body))
                .with_context(|| target.display().to_string())?,
        );
    }
    let (good, bad): (Vec<_>, Vec<_>) = events.iter().partition(|(_, event)| event.is_ok());
    let mut refused: Vec<_> = bad.iter().map(|(at, event)| json!({"at": at, "reason": event.as_ref().err()})).collect();
    let mut rest = &good[..];
    while !rest.is_empty() {
        let mut bytes = 0;
        let fits = |(_, event): &&&Found| {
            bytes += event.as_ref().map_or(0, String::len);
            bytes <= BATCH_BYTES
        };
        let batch;
        (batch, rest) = rest.split_at(rest.iter().take_while(fits).count().max(1));
        let body =
            format!("[{}]", batch.iter().filter_map(|(_, event)| event.as_deref().ok()).collect::<Vec<_>>().join(","));
        let answer: Value = client.send(&Call::new(Method::POST, &["lineage", "batch"]).body(body))?;
        let place = |failed: &Value| {
            Some(json!({"at": batch.get(failed["index"].as_u64()? as usize)?.0, "reason": failed["reason"]}))
        };
        refused.extend(answer["failed_events"].as_array().into_iter().flatten().filter_map(place));
    }
    let warnings: Vec<_> = projects.iter().filter_map(|project| project["warnings"].as_array()).flatten().collect();
    Ok(json!({"events": events.len() - refused.len(), "refused": refused, "projects": projects, "warnings": warnings}))
}

/// The artifacts of a dbt project, given its folder, its target folder or its manifest.
pub fn dbt_artifacts(path: &Path) -> Result<Artifacts> {
    let places = [path.to_owned(), path.join(ARTIFACTS[0]), path.join("target").join(ARTIFACTS[0])];
    let manifest = places.iter().find(|place| place.is_file());
    let manifest =
        manifest.with_context(|| format!("{} has no manifest.json; `dbt compile` writes one", path.display()))?;
    let [manifest, catalog, run_results] = artifacts(manifest)?;
    Ok(Artifacts { manifest, catalog, run_results, source: None })
}

/// The request that sends a folder of SQL files.
pub fn sql_call(folder: &Path, source: String, schema: Option<String>) -> Result<Call> {
    let (name, files) = (crate::folders::name_of(folder), crate::folders::read(folder, &["sql"])?);
    Ok(Call::post(&["lineage", "sql"], hallmark_service::SqlFolder { source, schema, name, files }))
}

/// Collects the event files and the dbt manifests under a path.
fn gather(path: &Path, files: &mut Vec<PathBuf>, manifests: &mut Vec<PathBuf>) -> Result<()> {
    let is_artifact = ARTIFACTS.iter().any(|name| path.ends_with(name)) && path.is_file();
    let manifest = if is_artifact { path.with_file_name(ARTIFACTS[0]) } else { path.join(ARTIFACTS[0]) };
    if is_artifact || manifest.is_file() {
        manifests.extend((!manifests.contains(&manifest)).then_some(manifest));
    } else if path.is_dir() {
        let entries = path.read_dir().with_context(|| format!("{} cannot be read", path.display()))?;
        let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
        let is_json = |path: &PathBuf| {
            let name = path.to_string_lossy().to_lowercase();
            [".json", ".jsonl", ".ndjson"].iter().any(|end| name.trim_end_matches(".gz").ends_with(end))
        };
        paths.retain(|path| (path.is_dir() && !path.is_symlink()) || is_json(path));
        paths.sort();
        paths.iter().try_for_each(|path| gather(path, files, manifests))?;
    } else {
        files.push(path.to_owned());
    }
    Ok(())
}

/// A manifest, and the two artifacts that may be beside it.
fn artifacts(manifest: &Path) -> Result<[Value; 3]> {
    let parse =
        |path: &Path| serde_json::from_str(&read(path)?).with_context(|| format!("{} is not JSON", path.display()));
    let beside = |name| {
        Some(manifest.with_file_name(name)).filter(|path| path.exists()).map_or(Ok(Value::Null), |path| parse(&path))
    };
    Ok([parse(manifest)?, beside(ARTIFACTS[1])?, beside(ARTIFACTS[2])?])
}

/// Parses JSON Lines, a JSON array or concatenated JSON. In JSON Lines, a bad line does not spoil the others.
fn events_in(path: &Path, text: &str) -> Vec<Found> {
    let ends: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |event: &str| 1 + ends.partition_point(|end| *end < event.as_ptr().addr() - text.as_ptr().addr());
    let at = |line: usize| format!("{}:{line}", path.display());
    let of_line = |(line, raw): (usize, &str)| {
        (
            at(line),
            serde_json::from_str::<&RawValue>(raw)
                .map(|_| raw.to_owned())
                .map_err(|error| format!("it is not JSON: {error}")),
        )
    };
    let lines = || (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
    let is_by_line =
        lines().take(10).any(|(_, line)| line.starts_with('{') && serde_json::from_str::<&RawValue>(line).is_ok())
            && !text.trim_start().starts_with('[');
    let whole = || {
        serde_json::from_str::<Vec<&RawValue>>(text)
            .or_else(|_| serde_json::Deserializer::from_str(text).into_iter().collect())
    };
    match is_by_line {
        true => lines().map(of_line).collect(),
        false => match whole() {
            Ok(all) if all.is_empty() && text.trim().is_empty() => vec![(at(1), Err("the file is empty".to_owned()))],
            Ok(all) => all.into_iter().map(|event| (at(line_of(event.get())), Ok(event.get().to_owned()))).collect(),
            Err(error) => vec![(at(error.line()), Err(format!("it is not JSON: {error}")))],
        },
    }
}

fn read(path: &Path) -> Result<String> {
    let unreadable = |cause: &dyn std::fmt::Display| anyhow!("{} cannot be read: {cause}", path.display());
    let mut bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let zipped = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&zipped[..])
            .take(MAX_UNZIPPED + 1)
            .read_to_end(&mut bytes)
            .map_err(|error| unreadable(&error))?;
        ensure!(bytes.len() as u64 <= MAX_UNZIPPED, unreadable(&"it unzips to over 1 GiB; split it"));
    }
    encoding::decode_lines(&bytes).map_err(|cause| unreadable(&cause))
}
