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
    left_at  BIGINT
);

-- API tokens, sessions and one-time links, by the SHA-256 of the secret.
CREATE TABLE credentials (
    digest     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    email      TEXT REFERENCES accounts (email),
    expires_at BIGINT NOT NULL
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
-- `summary` and `mark` are sealed.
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
    is_replay   BOOLEAN NOT NULL DEFAULT FALSE
);
CREATE INDEX runs_by_dataset ON runs (dataset, started_at, position);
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

-- `entry` is the exact text that was hashed.
CREATE TABLE log (
    position BIGINT PRIMARY KEY,
    dataset  TEXT,
    entry    TEXT NOT NULL
);
CREATE INDEX log_by_dataset ON log (dataset, position);

-- The hash, in hex, of each complete subtree of the log.
CREATE TABLE log_nodes (
    level    BIGINT NOT NULL,
    position BIGINT NOT NULL,
    hash     TEXT NOT NULL,
    PRIMARY KEY (level, position)
);
