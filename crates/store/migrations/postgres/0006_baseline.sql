-- The tables are described in ../sqlite/0006_baseline.sql. `COLLATE "C"` compares text by its bytes, as SQLite does.

CREATE TABLE settings (
    name  TEXT COLLATE "C" PRIMARY KEY,
    value TEXT COLLATE "C" NOT NULL
);

CREATE TABLE accounts (
    email    TEXT COLLATE "C" PRIMARY KEY,
    state    TEXT COLLATE "C" NOT NULL,
    password TEXT COLLATE "C",
    left_at  BIGINT,
    disabled_at BIGINT
);

CREATE TABLE credentials (
    digest     TEXT COLLATE "C" PRIMARY KEY,
    kind       TEXT COLLATE "C" NOT NULL,
    email      TEXT COLLATE "C" REFERENCES accounts (email),
    expires_at BIGINT NOT NULL,
    label      TEXT COLLATE "C",
    created_at BIGINT
);

CREATE TABLE datasets (
    dataset TEXT COLLATE "C" PRIMARY KEY,
    state   TEXT COLLATE "C" NOT NULL
);

CREATE TABLE certifications (
    cert_id  TEXT COLLATE "C" PRIMARY KEY,
    position BIGINT NOT NULL UNIQUE,
    dataset  TEXT COLLATE "C" NOT NULL REFERENCES datasets (dataset),
    state    TEXT COLLATE "C" NOT NULL
);

CREATE TABLE texts (
    digest TEXT COLLATE "C" PRIMARY KEY,
    body   TEXT COLLATE "C" NOT NULL
);

CREATE TABLE certificates (
    digest   TEXT COLLATE "C" PRIMARY KEY,
    cert_id  TEXT COLLATE "C" NOT NULL,
    dataset  TEXT COLLATE "C" NOT NULL,
    position BIGINT NOT NULL UNIQUE,
    envelope TEXT COLLATE "C" NOT NULL
);
CREATE INDEX certificates_by_dataset ON certificates (dataset, position);

CREATE TABLE runs (
    id          TEXT COLLATE "C" PRIMARY KEY,
    position    BIGINT NOT NULL UNIQUE,
    dataset     TEXT COLLATE "C" NOT NULL REFERENCES datasets (dataset),
    started_by  TEXT COLLATE "C" NOT NULL,
    started_at  BIGINT NOT NULL,
    contract    TEXT COLLATE "C" NOT NULL REFERENCES texts (digest),
    finished_at BIGINT,
    outcome     TEXT COLLATE "C",
    rules       TEXT COLLATE "C",
    summary     TEXT COLLATE "C",
    mark        TEXT COLLATE "C",
    report      TEXT COLLATE "C",
    is_replay   BOOLEAN NOT NULL DEFAULT FALSE,
    server      TEXT COLLATE "C",
    takeovers   BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX runs_by_dataset ON runs (dataset, started_at, position, rules, mark);
CREATE INDEX unfinished_runs ON runs (position) WHERE outcome IS NULL;

CREATE TABLE samples (
    run     TEXT COLLATE "C" PRIMARY KEY REFERENCES runs (id),
    dataset TEXT COLLATE "C" NOT NULL,
    at      BIGINT NOT NULL,
    body    TEXT COLLATE "C" NOT NULL
);
CREATE INDEX samples_by_dataset ON samples (dataset, at);

CREATE TABLE alarms (
    run      TEXT COLLATE "C" PRIMARY KEY REFERENCES runs (id),
    source   TEXT COLLATE "C" NOT NULL,
    at       BIGINT NOT NULL,
    is_false BOOLEAN NOT NULL DEFAULT FALSE
);

CREATE TABLE incidents (
    id       TEXT COLLATE "C" PRIMARY KEY,
    position BIGINT NOT NULL UNIQUE,
    dataset  TEXT COLLATE "C" NOT NULL,
    is_open  BOOLEAN NOT NULL,
    state    TEXT COLLATE "C" NOT NULL
);

CREATE TABLE feedback (
    position BIGINT PRIMARY KEY,
    dataset  TEXT COLLATE "C" NOT NULL,
    is_open  BOOLEAN NOT NULL,
    state    TEXT COLLATE "C" NOT NULL
);

CREATE TABLE consumers (
    dataset TEXT COLLATE "C" NOT NULL,
    account TEXT COLLATE "C" NOT NULL,
    name    TEXT COLLATE "C" NOT NULL,
    how     TEXT COLLATE "C" NOT NULL,
    last_at BIGINT NOT NULL,
    PRIMARY KEY (dataset, account, name, how)
);

CREATE TABLE notices (
    position   BIGINT PRIMARY KEY,
    recipient  TEXT COLLATE "C" NOT NULL,
    topic      TEXT COLLATE "C" NOT NULL,
    scope      TEXT COLLATE "C" NOT NULL,
    at         BIGINT NOT NULL,
    open_until BIGINT NOT NULL,
    is_read    BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX notices_by_recipient ON notices (recipient, position);
CREATE INDEX notices_by_topic ON notices (recipient, topic, scope, open_until);

CREATE TABLE notice_lines (
    position BIGINT PRIMARY KEY,
    notice   BIGINT NOT NULL REFERENCES notices (position),
    subject  TEXT COLLATE "C" NOT NULL,
    text     TEXT COLLATE "C" NOT NULL
);
CREATE INDEX lines_by_notice ON notice_lines (notice, position);

CREATE TABLE reminders (
    name TEXT COLLATE "C" PRIMARY KEY
);

CREATE TABLE outbox (
    position BIGINT PRIMARY KEY,
    channel  TEXT COLLATE "C" NOT NULL,
    due_at   BIGINT,
    state    TEXT COLLATE "C" NOT NULL
);
CREATE INDEX outbox_by_due ON outbox (channel, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE observations (
    dataset TEXT COLLATE "C" NOT NULL,
    series  TEXT COLLATE "C" NOT NULL,
    at      BIGINT NOT NULL,
    value   DOUBLE PRECISION NOT NULL
);
CREATE INDEX observations_by_dataset ON observations (dataset, at);

CREATE TABLE log (
    position BIGINT PRIMARY KEY,
    dataset  TEXT COLLATE "C",
    entry    TEXT COLLATE "C" NOT NULL,
    kind     TEXT COLLATE "C",
    actor    TEXT COLLATE "C",
    at       BIGINT
);
CREATE INDEX log_by_dataset ON log (dataset, position);

CREATE TABLE log_nodes (
    level    BIGINT NOT NULL,
    position BIGINT NOT NULL,
    hash     TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (level, position)
);

CREATE TABLE lineage (
    subject     TEXT COLLATE "C" NOT NULL,
    run         TEXT COLLATE "C" NOT NULL,
    at          BIGINT,
    is_idle     BOOLEAN NOT NULL,
    seen_at     BIGINT NOT NULL,
    fingerprint TEXT COLLATE "C",
    claim       TEXT COLLATE "C",
    events      TEXT COLLATE "C",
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

CREATE TABLE uses (
    day       TEXT COLLATE "C" PRIMARY KEY,
    uses      BIGINT NOT NULL,
    certified BIGINT NOT NULL
);

CREATE TABLE opinions (
    day           TEXT COLLATE "C" NOT NULL,
    account       TEXT COLLATE "C" NOT NULL,
    dataset       TEXT COLLATE "C" NOT NULL,
    is_useful     BOOLEAN NOT NULL,
    minutes_saved BIGINT NOT NULL,
    confidence    BIGINT NOT NULL,
    PRIMARY KEY (day, account, dataset)
);

CREATE TABLE run_days (
    dataset TEXT COLLATE "C" NOT NULL,
    day     BIGINT NOT NULL,
    runs    TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (dataset, day)
);

CREATE TABLE servers (
    id         TEXT COLLATE "C" PRIMARY KEY,
    expires_at BIGINT NOT NULL
);

CREATE TABLE journal (
    position BIGINT PRIMARY KEY,
    state    TEXT COLLATE "C" NOT NULL
);

CREATE TABLE writes (
    dataset    TEXT COLLATE "C" PRIMARY KEY,
    written_at BIGINT NOT NULL
);

CREATE TABLE identities (
    issuer  TEXT COLLATE "C" NOT NULL,
    subject TEXT COLLATE "C" NOT NULL,
    email   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (issuer, email)
);

CREATE TABLE written_tags (
    dataset TEXT COLLATE "C" NOT NULL,
    tag     TEXT COLLATE "C" NOT NULL,
    value   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (dataset, tag, value)
);

INSERT INTO migrations (version) VALUES (6);
