-- When the identity provider last confirmed each person. Their tokens and sessions work for a day after that.
ALTER TABLE identities ADD COLUMN confirmed_at BIGINT NOT NULL DEFAULT 0;

INSERT INTO migrations (version) VALUES (7);
