//! The glossary, shown as popovers next to the terms.

use askama::Template;

use super::unique;

/// A button that opens a short explanation.
#[derive(Template)]
#[template(path = "parts/term.html")]
pub struct Term(&'static str, pub &'static str);

impl askama::filters::HtmlSafe for Term {}

pub const BADGE: Term = Term(
    "badge",
    "Green: a person approved the table, and it passes its checks now. Amber: it was approved, and something has gone wrong since. Choose any badge to see what it means.",
);
pub const STAGE: Term = Term(
    "stage",
    "How far a table has come: raw, validated (its latest run passed), recommended (waiting for its owner) or approved. It decides who may see the rows. The badge says whether to use them.",
);
pub const QUALITY: Term =
    Term("quality", "Whether the rows keep the contract's rules: nothing missing, repeated or out of range.");
pub const FRESHNESS: Term = Term("freshness", "Whether the newest data is as recent as the contract promises.");
pub const LINEAGE: Term =
    Term("lineage", "Whether each column can be traced, through documented jobs, back to a source system.");
pub const SCORE: Term = Term(
    "score",
    "From 0 to 100: quality, freshness and lineage, weighted by the policy. What was not measured earns nothing. A score never changes a badge.",
);
pub const CONTRACT: Term = Term(
    "contract",
    "A file that says what a table promises: its columns, rules and freshness. Each rule is measured as a check.",
);
pub const POLICY: Term = Term("policy", "What approval takes: how many people, and which parts of the checklist.");
pub const CHECKLIST: Term =
    Term("checklist", "Six things that a table is judged on. The policy says which of them approval takes.");
pub const OWNER: Term = Term("owner", "The person who answers for the table. They certify it, and can revoke that.");
pub const STEWARD: Term =
    Term("steward", "The person who knows what the data means. They review requests and look into alarms.");
pub const REVIEW: Term = Term(
    "review date",
    "A certification must be looked at again by this day. If it is not, the badge turns amber, and later the table is downgraded.",
);
pub const SLA: Term = Term(
    "SLA",
    "The promise of how old a table's newest data may be. On time: kept. Late: not kept now. Broken: late for more than three cycles, or no longer measured.",
);
pub const CYCLE: Term = Term("cycle", "The time from one due load to the next. With no schedule, it is a day.");
pub const OUTAGE: Term = Term("outage", "Cycles in a row in which the table was late, or could not be read.");
pub const TIME_TO_CONSUMER: Term = Term(
    "time to the consumer",
    "How old the newest data usually is when a load is first checked: the median over the cycles shown.",
);
pub const INCIDENT: Term = Term(
    "incident",
    "A spell of failing checks. It opens with the first run that fails, and closes by itself with the next that passes.",
);
pub const GAP: Term = Term("gap", "A place where a column's trace breaks off before it reaches an origin.");
pub const ORIGIN: Term = Term("origin", "A dataset where lineage may end, such as a source system. An admin marks it.");
pub const CERTIFICATE: Term = Term(
    "certificate",
    "A signed record of what was approved, by whom and on what evidence. Its bundle can be verified offline.",
);
pub const EXCEPTION: Term = Term(
    "exception",
    "An owner's leave for one pipeline to use the table, up to a date, even when the gate would stop it.",
);
pub const CLASSIFICATION: Term =
    Term("classification", "How sensitive a column is. Samples hide any that is not public or internal.");
pub const EXHIBIT: Term =
    Term("exhibit", "A query that a reviewer ran and kept as evidence. The certificate cites it.");
pub const INCIDENT_RATE: Term = Term(
    "incident rate",
    "Incidents in 100 days of one table, before and after its first certification. Only tables that have been certified on a run count, so both figures are of the same tables.",
);
pub const TIME_TO_DETECT: Term = Term(
    "time to detect",
    "The median time from when a table was last known to be good to its incident. The fault came at some point between.",
);
pub const TIME_TO_FIX: Term = Term("time to fix", "The median time from an incident to the run that passed.");
pub const TIME_TO_CERTIFY: Term =
    Term("time to certify", "The median time from a first request to its approval, with any rejections between.");
pub const CERTIFIED_USE: Term = Term(
    "certified use",
    "Of the tables that queries and gates asked Hallmark for, the share that were certified then. Use that does not pass through Hallmark is not seen.",
);
pub const OPINIONS: Term =
    Term("what users say", "Answers to “Did this badge help?” on a table's page. They are people's own estimates.");
