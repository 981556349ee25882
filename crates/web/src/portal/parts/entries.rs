//! Describes log entries for display: title, icon and detail text.

use hallmark_governance::{BadgeState, Entry, Event, ReasonCode, Refresh};
use hallmark_text::words;

use super::label;

pub struct Description {
    pub title: String,
    pub icon: &'static str,
    pub tone: &'static str,
    pub detail: String,
}

pub fn title(kind: &str) -> String {
    match kind {
        "verdict_changed" => "Check result changed".to_owned(),
        "contract_set" => "Contract saved".to_owned(),
        "configured" => "Settings changed".to_owned(),
        "dismissed" => "False alarm dismissed".to_owned(),
        "replayed" => "History replayed".to_owned(),
        "returned" => "Returned to draft".to_owned(),
        "renamed_to" | "renamed_from" => "Renamed".to_owned(),
        "carried_over" => "Certification carried over".to_owned(),
        "snapshot_pinned" => "Used in a report".to_owned(),
        "coverage_changed" => "Lineage coverage changed".to_owned(),
        _ => label(kind),
    }
}

pub fn describe(entry: &Entry) -> Description {
    let (icon, tone) = match &entry.event {
        Event::Certified { rules: Some(_), .. } | Event::BadgeChanged { state: BadgeState::Certified, .. } => {
            ("seal", "grey")
        }
        Event::Revoked { .. } | Event::Rejected { .. } | Event::Downgraded { .. } => ("cross", "red"),
        Event::BadgeChanged { state: BadgeState::AtRisk, .. }
        | Event::IncidentOpened { .. }
        | Event::ReviewOpened { .. } => ("alert", "amber"),
        Event::Requested { .. } | Event::Recommended { .. } => ("clock", "violet"),
        Event::Deprecated { .. } | Event::Expired { .. } => ("archive", "grey"),
        Event::ContractSet { .. } | Event::ContractProposed { .. } | Event::Drafted { .. } => ("draft", "grey"),
        Event::CertificateIssued { .. } | Event::KeyRotated { .. } => ("key", "grey"),
        Event::KeyCompromised { .. } | Event::Restored { .. } => ("alert", "red"),
        Event::ReportRecorded { .. } | Event::SnapshotPinned { .. } => ("book", "grey"),
        _ => ("history", "grey"),
    };
    let title = match &entry.event {
        Event::Certified { is_renewal: true, .. } => "Renewed".to_owned(),
        Event::Certified { rules: None, .. } => "Signed off".to_owned(),
        event => title(&event.kind()),
    };
    Description { title, icon, tone, detail: detail(&entry.event) }
}

pub fn schedule(refresh: &Option<Refresh>) -> String {
    let Some(Refresh { cron, time_zone, grace_minutes, days_off }) = refresh else { return "no schedule".to_owned() };
    let fields: Vec<_> = cron.split_whitespace().collect();
    let time = fields
        .first()
        .and_then(|minute| minute.parse::<u8>().ok())
        .zip(fields.get(1).and_then(|hour| hour.parse::<u8>().ok()));
    let due = match (time, fields.get(2..).unwrap_or_default()) {
        (Some((minute, hour)), ["*", "*", "*"]) => format!("daily by {hour:02}:{minute:02}"),
        (Some((minute, hour)), ["*", "*", "1-5"]) => format!("weekdays by {hour:02}:{minute:02}"),
        _ => format!("`{cron}`"),
    };
    let grace = (*grace_minutes > 0).then(|| format!(", with {grace_minutes} min of grace"));
    let off = (!days_off.is_empty()).then(|| format!(", not on {}", words::listed(days_off)));
    format!("{due} {time_zone}{}{}", grace.unwrap_or_default(), off.unwrap_or_default())
}

pub fn detail(event: &Event) -> String {
    let or = |text: &Option<String>, otherwise: &str| text.clone().unwrap_or(otherwise.to_owned());
    let with = |first: String, text: &Option<String>| text.iter().fold(first, |first, text| format!("{first}: {text}"));
    let key_id = |key: &str| format!("`{}`", key.split('+').nth(1).unwrap_or_default());
    let short = |digest: &str| format!("`{}`", digest.chars().take(12).collect::<String>());
    match event {
        Event::AccountAdded { email, roles, .. } | Event::AccountChanged { email, roles, .. } => {
            format!("{email}, as {}", words::listed(roles.iter().map(|role| role.name())))
        }
        Event::AccountClosed { email }
        | Event::PersonLeft { email }
        | Event::PersonReturned { email }
        | Event::AccessIssued { email }
        | Event::AccountDisabled { email }
        | Event::AccountEnabled { email } => email.clone(),
        Event::PoliciesApplied { default, domains } => {
            domains.iter().fold(format!("`{default}` by default"), |text, (domain, policy)| {
                format!("{text}, `{policy}` for {domain}")
            })
        }
        Event::KeyRotated { previous, next, reason, .. } => {
            with(format!("From {} to {}", key_id(previous), key_id(next)), reason)
        }
        Event::KeyCompromised { key, reason, .. } => format!("{}: {reason}", key_id(key)),
        Event::Restored { reason, rebuilt, .. } if rebuilt.is_empty() => reason.clone(),
        Event::Restored { reason, rebuilt, .. } => {
            format!("{reason}\nWritten again from the log: {}", words::listed(rebuilt))
        }
        Event::ReportRecorded { recording } => {
            format!(
                "{} ({}), from {}",
                recording.name,
                recording.report_id,
                words::listed(recording.pins.iter().map(|pin| &pin.fqn))
            )
        }
        Event::SnapshotPinned { report_id, name, .. } => format!("{name} ({report_id})"),
        Event::DeputyNamed { person, deputy, from, until } => format!("{deputy} for {person}, from {from} to {until}."),
        Event::DeputyStarted { person, deputy } => format!("{deputy} now decides for {person}."),
        Event::DeputyEnded { person } => format!("Nobody decides for {person} any more."),
        Event::RenamedTo { to } => format!("To {to}."),
        Event::RenamedFrom { from, reason, .. } => with(format!("From {from}"), reason),
        Event::CarriedOver { certification, .. } if certification.status.has_ended() => {
            format!("It was {} under its former name.", certification.status.name())
        }
        Event::CarriedOver { .. } => "It gets a certificate under this name when it is renewed.".to_owned(),
        Event::Removed {} => "It was entered by mistake.".to_owned(),
        Event::Backfilled { version: Some(version), .. } => format!("Version {version} deleted or replaced rows."),
        Event::Backfilled { reason, from, to, .. } => {
            let days = [("from", from), ("up to", to)]
                .map(|(word, day)| day.map(|day| format!(" {word} {day}")).unwrap_or_default());
            with(format!("Rows{} were rewritten", days.concat()), reason)
        }
        Event::SourceSet { source, url, .. } => {
            format!("`{source}` {}", if url.is_some() { "was added or changed" } else { "was removed" })
        }
        Event::PolicyEdited { policy, .. } | Event::PolicySet { policy, from: None, .. } => format!("`{policy}`"),
        Event::PolicySet { policy, from: Some(from), .. } => format!("`{policy}`, from {from}"),
        Event::PeopleNamed { owner, steward } => {
            format!("Owner: {}. Steward: {}.", or(owner, "nobody"), or(steward, "nobody"))
        }
        Event::Configured { settings } => {
            format!("Domain: {}. Own policy: {}.", or(&settings.domain, "none"), or(&settings.policy, "none"))
        }
        Event::ContractSet { digest, .. }
        | Event::ContractProposed { digest, .. }
        | Event::CertificateIssued { digest, .. } => short(digest),
        Event::ScheduleSet { refresh, .. } | Event::ScheduleProposed { refresh } => schedule(refresh),
        Event::Drafted { cert_id, terms }
        | Event::Requested { cert_id, terms, .. }
        | Event::Imported { cert_id, terms, .. } => with(cert_id.clone(), &terms.notes),
        Event::Rejected { cert_id, reviewer_notes } | Event::Recommended { cert_id, reviewer_notes, .. } => {
            with(cert_id.clone(), reviewer_notes)
        }
        Event::Certified { cert_id, reviewer_notes, policy, acted_alone, .. } => with(
            format!("{cert_id}, under `{policy}`{}", if *acted_alone { ", acting alone" } else { "" }),
            reviewer_notes,
        ),
        Event::Withdrawn { cert_id, .. } | Event::LineageLearned { cert_id, .. } => cert_id.clone(),
        Event::EvidenceChanged { structure: Some(_), .. } => {
            "Its columns or its query changed while it waited for a decision.".to_owned()
        }
        Event::EvidenceChanged { .. } => "The table was loaded again while it waited for a decision.".to_owned(),
        Event::ReviewUpdated { detail, .. } => super::capitalised(detail),
        Event::SourceAttested { source, statement: Some(statement), .. } => {
            format!("`{source}` is exempt from row filters and masks: {statement}")
        }
        Event::SourceAttested { source, .. } => format!("The attestation of `{source}` is withdrawn."),
        Event::Answered { answers, .. } if answers.is_empty() => "The earlier answers no longer stand".to_owned(),
        Event::Answered { answers, .. } => {
            answers.iter().map(|(name, text)| format!("{}: {text}", label(name))).collect::<Vec<_>>().join("\n")
        }
        Event::Revoked { reason, replaced_by: Some(other), .. } => format!("{reason} (replaced by {other})"),
        Event::Returned { reason, .. }
        | Event::Downgraded { reason, .. }
        | Event::Revoked { reason, .. }
        | Event::Dismissed { reason, .. } => reason.clone(),
        Event::ProposalDropped { reason: text, .. }
        | Event::ExhibitAdded { note: text, .. }
        | Event::IncidentAcknowledged { note: text, .. } => or(text, ""),
        Event::ReviewOpened { cause, .. } => super::capitalised(&cause.detail),
        Event::Deprecated { reason, replaced_by, .. } => {
            replaced_by.iter().fold(or(reason, ""), |text, other| format!("{text} (replaced by {other})"))
        }
        Event::Expired { expiry_date, .. } => format!("Its last day was {expiry_date}."),
        Event::VerdictChanged { verdict } => {
            with(label(verdict.outcome.name()), &(!verdict.failed.is_empty()).then(|| words::quoted(&verdict.failed)))
        }
        Event::CoverageChanged { coverage } => coverage.map_or("No lineage is known.".to_owned(), |coverage| {
            format!("{} of its columns are traced.", words::percent(coverage.share()))
        }),
        Event::OriginMarked { name, is_origin } => {
            format!("{name} is {} an origin.", if *is_origin { "now" } else { "no longer" })
        }
        Event::JobForgotten { job, reason } => format!("`{job}`: {reason}"),
        Event::BadgeChanged { state, reasons } => {
            let mut causes: Vec<_> =
                reasons.iter().filter_map(|name| ReasonCode::named(name)).map(ReasonCode::summary).collect();
            causes.dedup();
            causes
                .iter()
                .fold(format!("To {}.", state.name().replace('_', " ")), |text, cause| format!("{text} {cause}."))
        }
        Event::NotesCorrected { known_limitations, pipeline_notes, reason, .. } => format!(
            "{reason}\nKnown limitations: {}\nHow it is produced: {}",
            or(known_limitations, "none given"),
            or(pipeline_notes, "none given")
        ),
        Event::Replayed { runs, failed, .. } => {
            format!("{}, of which {failed} failed", words::counted(*runs, "past run"))
        }
        Event::ExceptionGranted { consumer, reason, expires, .. } => format!("`{consumer}`, up to {expires}: {reason}"),
        Event::ExceptionEnded { consumer } | Event::ExceptionUsed { consumer, .. } => format!("`{consumer}`"),
        Event::IncidentOpened { .. } => "Its checks failed.".to_owned(),
        Event::IncidentEscalated { level: 1, .. } => "Nobody had taken it on, so its owner was told.".to_owned(),
        Event::IncidentEscalated { .. } => "Nobody had taken it on, so the admins were told.".to_owned(),
        Event::ReprocessingCalled { attempt, .. } => format!("Attempt {attempt} at loading it again."),
        Event::IncidentClosed { run: Some(_), .. } => "Its checks pass again.".to_owned(),
        Event::IncidentClosed { merged_into: Some(_), .. } | Event::IncidentJoined { .. } => {
            "An incident of a table that it is made from is the cause.".to_owned()
        }
        Event::IncidentClosed { .. } => "The table is deprecated.".to_owned(),
        Event::FixRecorded { fix, .. } => fix.clone(),
    }
}
