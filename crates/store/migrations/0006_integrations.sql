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
