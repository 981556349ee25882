-- Times are microseconds since 1970. A `state` is the JSON of the type that has the table's name.
-- A sealed text starts with an HMAC of the rest, under a secret that is not in the database.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE accounts (
    email    TEXT PRIMARY KEY,
    state    TEXT NOT NULL,
    password TEXT,
    left_at  BIGINT,
    disabled_at BIGINT
);

-- API tokens, sessions and one-time links, by the SHA-256 of the secret.
CREATE TABLE credentials (
    digest     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    email      TEXT REFERENCES accounts (email),
    expires_at BIGINT NOT NULL,
    label      TEXT,
    created_at BIGINT
);

-- `state` is sealed.
CREATE TABLE datasets (
    dataset TEXT PRIMARY KEY,
    state   TEXT NOT NULL
);

CREATE TABLE certifications (
    cert_id  TEXT PRIMARY KEY,
    position BIGINT NOT NULL UNIQUE,
    dataset  TEXT NOT NULL REFERENCES datasets (dataset),
    state    TEXT NOT NULL
);

-- What a digest in the log stands for: contracts, policies and exhibits. Nothing is ever removed.
CREATE TABLE texts (
    digest TEXT PRIMARY KEY,
    body   TEXT NOT NULL
);

CREATE TABLE certificates (
    digest   TEXT PRIMARY KEY,
    cert_id  TEXT NOT NULL,
    dataset  TEXT NOT NULL,
    position BIGINT NOT NULL UNIQUE,
    envelope TEXT NOT NULL
);
CREATE INDEX certificates_by_dataset ON certificates (dataset, position);

-- `position` is the order in which runs began to measure. `outcome` is NULL until one has finished.
-- `summary` and `mark` are sealed. `server` is to finish the run, and `takeovers` counts the others that have had it.
CREATE TABLE runs (
    id          TEXT PRIMARY KEY,
    position    BIGINT NOT NULL UNIQUE,
    dataset     TEXT NOT NULL REFERENCES datasets (dataset),
    started_by  TEXT NOT NULL,
    started_at  BIGINT NOT NULL,
    contract    TEXT NOT NULL REFERENCES texts (digest),
    finished_at BIGINT,
    outcome     TEXT,
    rules       TEXT,
    summary     TEXT,
    mark        TEXT,
    report      TEXT,
    is_replay   BOOLEAN NOT NULL DEFAULT FALSE,
    server      TEXT,
    takeovers   BIGINT NOT NULL DEFAULT 0
);
-- Covers the query for a table's history, whose rows are spread over many pages.
CREATE INDEX runs_by_dataset ON runs (dataset, started_at, position, rules, mark);
CREATE INDEX unfinished_runs ON runs (position) WHERE outcome IS NULL;

-- The sample rows of recent runs, by check.
CREATE TABLE samples (
    run     TEXT PRIMARY KEY REFERENCES runs (id),
    dataset TEXT NOT NULL,
    at      BIGINT NOT NULL,
    body    TEXT NOT NULL
);
CREATE INDEX samples_by_dataset ON samples (dataset, at);

-- The runs that found an anomaly.
CREATE TABLE alarms (
    run      TEXT PRIMARY KEY REFERENCES runs (id),
    source   TEXT NOT NULL,
    at       BIGINT NOT NULL,
    is_false BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE incidents (
    id       TEXT PRIMARY KEY,
    position BIGINT NOT NULL UNIQUE,
    dataset  TEXT NOT NULL,
    is_open  BOOLEAN NOT NULL,
    state    TEXT NOT NULL
);

CREATE TABLE feedback (
    position BIGINT PRIMARY KEY,
    dataset  TEXT NOT NULL,
    is_open  BOOLEAN NOT NULL,
    state    TEXT NOT NULL
);

CREATE TABLE consumers (
    dataset TEXT NOT NULL,
    account TEXT NOT NULL,
    name    TEXT NOT NULL,
    how     TEXT NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (dataset, account, name, how)
);

-- A notice takes in more lines of its topic and scope up to `open_until`.
CREATE TABLE notices (
    position   BIGINT PRIMARY KEY,
    recipient  TEXT NOT NULL,
    topic      TEXT NOT NULL,
    scope      TEXT NOT NULL,
    at         BIGINT NOT NULL,
    open_until BIGINT NOT NULL,
    is_read    BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX notices_by_recipient ON notices (recipient, position);
CREATE INDEX notices_by_topic ON notices (recipient, topic, scope, open_until);

CREATE TABLE notice_lines (
    position BIGINT PRIMARY KEY,
    notice   BIGINT NOT NULL REFERENCES notices (position),
    subject  TEXT NOT NULL,
    text     TEXT NOT NULL
);
CREATE INDEX lines_by_notice ON notice_lines (notice, position);

-- The reminders that have been given, so that none is given twice.
CREATE TABLE reminders (
    name TEXT PRIMARY KEY
);

-- `due_at` is NULL once a delivery has succeeded or been given up.
CREATE TABLE outbox (
    position BIGINT PRIMARY KEY,
    channel  TEXT NOT NULL,
    due_at   BIGINT,
    state    TEXT NOT NULL
);
CREATE INDEX outbox_by_due ON outbox (channel, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE observations (
    dataset TEXT NOT NULL,
    series  TEXT NOT NULL,
    at      BIGINT NOT NULL,
    value   DOUBLE PRECISION NOT NULL
);
CREATE INDEX observations_by_dataset ON observations (dataset, at);

-- `entry` is the exact text that was hashed. `kind`, `actor` and `at` are copies of its fields, to filter by.
CREATE TABLE log (
    position BIGINT PRIMARY KEY,
    dataset  TEXT,
    entry    TEXT NOT NULL,
    kind     TEXT,
    actor    TEXT,
    at       BIGINT
);
CREATE INDEX log_by_dataset ON log (dataset, position);

-- The hash, in hex, of each complete subtree of the log.
CREATE TABLE log_nodes (
    level    BIGINT NOT NULL,
    position BIGINT NOT NULL,
    hash     TEXT NOT NULL,
    PRIMARY KEY (level, position)
);

-- One row for each run of a job, and for each other claim on a subject. Of a subject's rows, the one with the greatest
-- `at` is in force, but an idle one only if all are. `at` and `claim` are NULL while a run says nothing of the graph.
-- `claim` is sealed.
-- `events` is what the run's events have said so far, for as long as more of them are awaited.
CREATE TABLE lineage (
    subject     TEXT NOT NULL,
    run         TEXT NOT NULL,
    at          BIGINT,
    is_idle     BOOLEAN NOT NULL,
    seen_at     BIGINT NOT NULL,
    fingerprint TEXT,
    claim       TEXT,
    events      TEXT,
    PRIMARY KEY (subject, run)
);
CREATE INDEX lineage_by_time ON lineage (subject, is_idle DESC, at, run);

CREATE INDEX log_by_kind ON log (kind, position);
CREATE INDEX log_by_actor ON log (actor, position);
CREATE INDEX log_by_time ON log (at, position);

CREATE INDEX certifications_by_dataset ON certifications (dataset);
CREATE INDEX incidents_by_dataset ON incidents (dataset, position);
CREATE INDEX incidents_by_state ON incidents (is_open, position);
CREATE INDEX unread_notices ON notices (recipient) WHERE NOT is_read;

-- How many tables were queried or gated on each day, which is written as 2026-12-31.
CREATE TABLE uses (
    day       TEXT PRIMARY KEY,
    uses      BIGINT NOT NULL,
    certified BIGINT NOT NULL
);

-- What a person said of a table's badge. Another on the same day replaces it.
CREATE TABLE opinions (
    day           TEXT NOT NULL,
    account       TEXT NOT NULL,
    dataset       TEXT NOT NULL,
    is_useful     BOOLEAN NOT NULL,
    minutes_saved BIGINT NOT NULL,
    confidence    BIGINT NOT NULL,
    PRIMARY KEY (day, account, dataset)
);

-- What is kept of the routine runs of a day, once their rows are gone. `day` counts from 1970. `runs` is sealed.
CREATE TABLE run_days (
    dataset TEXT NOT NULL,
    day     BIGINT NOT NULL,
    runs    TEXT NOT NULL,
    PRIMARY KEY (dataset, day)
);

-- The servers that share this database. One whose lease has run out, by the database's clock, is taken to be dead.
CREATE TABLE servers (
    id         TEXT PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

-- What each recent write has outdated of what the other servers hold in memory. `state` is sealed.
CREATE TABLE journal (
    position BIGINT PRIMARY KEY,
    state    TEXT NOT NULL
);

-- When each table was last said to have been written. It is checked soon after that.
CREATE TABLE writes (
    dataset    TEXT PRIMARY KEY,
    written_at BIGINT NOT NULL
);

-- Who each account is at an OpenID Connect provider.
CREATE TABLE identities (
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    email   TEXT NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (issuer, email)
);

-- The tags that Hallmark has put on each table in its catalog. It removes no others.
CREATE TABLE written_tags (
    dataset TEXT NOT NULL,
    tag     TEXT NOT NULL,
    value   TEXT NOT NULL,
    PRIMARY KEY (dataset, tag, value)
);

INSERT INTO migrations (version) VALUES (6);
