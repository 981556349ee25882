-- Times are microseconds since 1970. A `state` is the JSON of the type that has the table's name.

CREATE TABLE settings (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

CREATE TABLE accounts (
    email    TEXT PRIMARY KEY,
    state    TEXT NOT NULL,
    password TEXT
);

-- API tokens, sessions and one-time links, by the SHA-256 of the secret.
CREATE TABLE credentials (
    digest     TEXT PRIMARY KEY,
    kind       TEXT NOT NULL,
    email      TEXT REFERENCES accounts (email),
    expires_at BIGINT NOT NULL
);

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

-- What a digest in the log stands for: contracts and policies. Nothing is ever removed.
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
    report      TEXT
);
CREATE INDEX runs_by_dataset ON runs (dataset, position);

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
