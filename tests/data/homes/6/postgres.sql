CREATE TABLE accounts (
    email text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C",
    password text COLLATE pg_catalog."C",
    left_at bigint,
    disabled_at bigint
);
CREATE TABLE alarms (
    run text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    is_false boolean DEFAULT false NOT NULL
);
CREATE TABLE certificates (
    digest text NOT NULL COLLATE pg_catalog."C",
    cert_id text NOT NULL COLLATE pg_catalog."C",
    dataset text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    envelope text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE certifications (
    cert_id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    dataset text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE consumers (
    dataset text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    how text NOT NULL COLLATE pg_catalog."C",
    last_at bigint NOT NULL
);
CREATE TABLE credentials (
    digest text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    email text COLLATE pg_catalog."C",
    expires_at bigint NOT NULL,
    label text COLLATE pg_catalog."C",
    created_at bigint
);
CREATE TABLE datasets (
    dataset text NOT NULL COLLATE pg_catalog."C",
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE feedback (
    "position" bigint NOT NULL,
    dataset text NOT NULL COLLATE pg_catalog."C",
    is_open boolean NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE identities (
    issuer text NOT NULL COLLATE pg_catalog."C",
    subject text NOT NULL COLLATE pg_catalog."C",
    email text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE incidents (
    id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    dataset text NOT NULL COLLATE pg_catalog."C",
    is_open boolean NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE journal (
    "position" bigint NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE lineage (
    subject text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    at bigint,
    is_idle boolean NOT NULL,
    seen_at bigint NOT NULL,
    fingerprint text COLLATE pg_catalog."C",
    claim text COLLATE pg_catalog."C",
    events text COLLATE pg_catalog."C"
);
CREATE TABLE log (
    "position" bigint NOT NULL,
    dataset text COLLATE pg_catalog."C",
    entry text NOT NULL COLLATE pg_catalog."C",
    kind text COLLATE pg_catalog."C",
    actor text COLLATE pg_catalog."C",
    at bigint
);
CREATE TABLE log_nodes (
    level bigint NOT NULL,
    "position" bigint NOT NULL,
    hash text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE migrations (
    version bigint NOT NULL
);
CREATE TABLE notice_lines (
    "position" bigint NOT NULL,
    notice bigint NOT NULL,
    subject text NOT NULL COLLATE pg_catalog."C",
    text text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE notices (
    "position" bigint NOT NULL,
    recipient text NOT NULL COLLATE pg_catalog."C",
    topic text NOT NULL COLLATE pg_catalog."C",
    scope text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    open_until bigint NOT NULL,
    is_read boolean DEFAULT false NOT NULL
);
CREATE TABLE observations (
    dataset text NOT NULL COLLATE pg_catalog."C",
    series text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    value double precision NOT NULL
);
CREATE TABLE opinions (
    day text NOT NULL COLLATE pg_catalog."C",
    account text NOT NULL COLLATE pg_catalog."C",
    dataset text NOT NULL COLLATE pg_catalog."C",
    is_useful boolean NOT NULL,
    minutes_saved bigint NOT NULL,
    confidence bigint NOT NULL
);
CREATE TABLE outbox (
    "position" bigint NOT NULL,
    channel text NOT NULL COLLATE pg_catalog."C",
    due_at bigint,
    state text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE reminders (
    name text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE run_days (
    dataset text NOT NULL COLLATE pg_catalog."C",
    day bigint NOT NULL,
    runs text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE runs (
    id text NOT NULL COLLATE pg_catalog."C",
    "position" bigint NOT NULL,
    dataset text NOT NULL COLLATE pg_catalog."C",
    started_by text NOT NULL COLLATE pg_catalog."C",
    started_at bigint NOT NULL,
    contract text NOT NULL COLLATE pg_catalog."C",
    finished_at bigint,
    outcome text COLLATE pg_catalog."C",
    rules text COLLATE pg_catalog."C",
    summary text COLLATE pg_catalog."C",
    mark text COLLATE pg_catalog."C",
    report text COLLATE pg_catalog."C",
    is_replay boolean DEFAULT false NOT NULL,
    server text COLLATE pg_catalog."C",
    takeovers bigint DEFAULT 0 NOT NULL
);
CREATE TABLE samples (
    run text NOT NULL COLLATE pg_catalog."C",
    dataset text NOT NULL COLLATE pg_catalog."C",
    at bigint NOT NULL,
    body text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE servers (
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE settings (
    name text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE texts (
    digest text NOT NULL COLLATE pg_catalog."C",
    body text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE uses (
    day text NOT NULL COLLATE pg_catalog."C",
    uses bigint NOT NULL,
    certified bigint NOT NULL
);
CREATE TABLE writes (
    dataset text NOT NULL COLLATE pg_catalog."C",
    written_at bigint NOT NULL
);
CREATE TABLE written_tags (
    dataset text NOT NULL COLLATE pg_catalog."C",
    tag text NOT NULL COLLATE pg_catalog."C",
    value text NOT NULL COLLATE pg_catalog."C"
);
INSERT INTO accounts VALUES ('owner@example.com', '{"email":"owner@example.com","roles":["engineer","owner","admin"],"groups":[],"is_service":false}', NULL, NULL, NULL);


INSERT INTO certificates VALUES ('85326d0b588596ba9adddf06df52bbdbd31388109cd9fe569107cdfad3687e71', 'cert_2026_12_26_001', 'lake.sales.orders', 14, '{"payload":"eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCJzdWJqZWN0IjpbeyJuYW1lIjoibGFrZS5zYWxlcy5vcmRlcnMiLCJkaWdlc3QiOnsic2hhMjU2IjoiMWQxYzkxZDE1YWNlNmUyMWVhNWY1NTFlMTZlNzE3ZjMyNjk5MmJkZjgwMGY2Njk2NjI4ODU5YmUyOWI5MDZiZiJ9fV0sInByZWRpY2F0ZVR5cGUiOiJ1cm46aGFsbG1hcms6Y2VydGlmaWNhdGU6djEiLCJwcmVkaWNhdGUiOnsiY2VydF9pZCI6ImNlcnRfMjAyNl8xMl8yNl8wMDEiLCJyZXZpc2lvbiI6MiwidGFibGVfZnFuIjoibGFrZS5zYWxlcy5vcmRlcnMiLCJtZWFzdXJlZCI6dHJ1ZSwic25hcHNob3QiOnsiY292ZXJzIjoiY29udGVudHMiLCJ2ZXJzaW9uIjpudWxsLCJyb3dzIjoiMiJ9LCJzY2hlbWEiOlt7Im5hbWUiOiJpZCIsInR5cGUiOiJ1bnR5cGVkIn1dLCJjb250cmFjdCI6eyJzaGEyNTYiOiI4YmI4ZjY0NWFlZDhhY2U2YjFlMmM4ZTJiYjUwOTAzZWU3ZDEwNDc2OTM2NDIwOTdmMTNkOTYwMGJlZmMyNjdiIiwicnVsZXMiOiI3MTcwNTYyZmFhN2RlZmZhZWViODBkZGQ5YmVmZmE0OGUzMTUyYmMwYzRlNDhiYTljYTZhOTY1YmRkMTNlZmE1In0sInBvbGljeSI6eyJuYW1lIjoicmV2aWV3Iiwic2hhMjU2IjoiMjAzM2JiYzBjZTFlMGRhYmYzODU3ZGVjYWE5NzY2MWUwYWNkMWU3YjNkY2RiMThiNWQxN2M4NWU1Nzk2ZmQ3ZCJ9LCJyZWZyZXNoIjpudWxsLCJsaW5lYWdlIjp7InNoYTI1NiI6ImIyNTJkMDEzNWUxYjY2MTQ4M2NmYjEzZTM2YjA4ZTMwNDI5YTcwZmM0ODIzYjA5MDM5MTA0MGY3ZjYwOWFmZmYiLCJ0cmFjZWQiOjEsImNvbHVtbnMiOjEsIm9yaWdpbiI6dHJ1ZSwiam9icyI6e319LCJydW4iOnsiaWQiOiJydW5fMzc1NzQ5MmFiNjA0M2E5NSIsInN0YXJ0ZWRfYXQiOiIyMDI2LTEyLTI2VDExOjIyOjUwLjg5OFoiLCJyZXBvcnRlZF9ieSI6bnVsbCwibG9jYXRpb24iOiJsYWtlL3NhbGVzL29yZGVycy5jc3YiLCJvdXRjb21lIjoicGFzc2VkIiwicmVzdWx0cyI6W3siaWQiOiJvcmRlcnMuaWQucHJlc2VudCIsImtpbmQiOiJwcmVzZW50IiwiY29sdW1ucyI6WyJpZCJdLCJvdXRjb21lIjoicGFzc2VkIiwidmFsdWUiOm51bGx9LHsiaWQiOiJvcmRlcnMuaWQudHlwZSIsImtpbmQiOiJ0eXBlIiwiY29sdW1ucyI6WyJpZCJdLCJvdXRjb21lIjoicGFzc2VkIiwidmFsdWUiOiIwIn0seyJpZCI6Im9yZGVycy5pZC5wcmltYXJ5S2V5Iiwia2luZCI6InByaW1hcnlLZXkiLCJjb2x1bW5zIjpbImlkIl0sIm91dGNvbWUiOiJwYXNzZWQiLCJ2YWx1ZSI6IjAifV19LCJyZXF1ZXN0ZWQiOnsiYnkiOiJvd25lckBleGFtcGxlLmNvbSIsImF0IjoiMjAyNi0xMi0yNlQxMToyMjo1MS4xNzFaIiwibm90ZXMiOm51bGx9LCJwaXBlbGluZV9ub3RlcyI6bnVsbCwia25vd25fbGltaXRhdGlvbnMiOm51bGwsInJlY29tbWVuZGVkIjpudWxsLCJhbnN3ZXJzIjp7fSwiZXhoaWJpdHMiOltdLCJkaXNtaXNzZWQiOltdLCJhcHByb3ZlZCI6eyJieSI6Im93bmVyQGV4YW1wbGUuY29tIiwiYXQiOiIyMDI2LTEyLTI2VDExOjIyOjUxLjE3MVoiLCJub3RlcyI6bnVsbH0sInJlbmV3ZWQiOm51bGwsImltcG9ydGVkIjpudWxsLCJhY3RlZF9hbG9uZSI6dHJ1ZSwiaXNfcmVuZXdhbCI6ZmFsc2UsIm93bmVyIjoib3duZXJAZXhhbXBsZS5jb20iLCJzdGV3YXJkIjpudWxsLCJyZXZpZXdfZnJlcXVlbmN5IjoieWVhcmx5IiwibmV4dF9yZXZpZXdfZGF0ZSI6IjIwMjctMTItMjYiLCJleHBpcnlfZGF0ZSI6bnVsbH19","payloadType":"application/vnd.in-toto+json","signatures":[{"keyid":"ad2ef282","sig":"AdyiNAQBUSeHHYQXpP38A+TDEq+U8IA/sxUtgJCtweEM6R8JCbk8qH6ttdTsgfNBxMMQtIFPp/lfxfcdYAndAA=="}]}');


INSERT INTO certifications VALUES ('cert_2026_12_26_001', 1, 'lake.sales.orders', '{"cert_id":"cert_2026_12_26_001","table_fqn":"lake.sales.orders","status":"certified","review_frequency":"yearly","notes":null,"expiry_date":null,"pipeline_notes":null,"known_limitations":null,"replaces":[],"drafted_by":"owner@example.com","requested_by":"owner@example.com","requested_at":"2026-12-26T11:22:51.171Z","pending_since":"2026-12-26T11:22:51.171Z","dossier":{"schema":[{"name":"id","type":"untyped"}],"location":"lake/sales/orders.csv","success_rate":0.0,"known_limitations":null},"snapshot":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","rules_changed_by":[],"exhibits":[],"answers":{},"recommendation":null,"certified_by":"owner@example.com","certified_at":"2026-12-26T11:22:51.171Z","renewed_by":null,"renewed_at":null,"reviewer_notes":null,"next_review_date":"2027-12-26","review":[],"downgraded":false,"acted_alone":true,"policy":"review","approved_rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","approved_run":"run_3757492ab6043a95","lineage":{"coverage":{"traced":1,"columns":1,"is_origin":true},"jobs":{},"origins":{"count":1,"first":["lake.sales.orders"],"digest":"edf0e53ecbe94df4d276f8d4a9b13d304dbafbebc75f01e2307b2006081e3cf8"}},"imported":null,"certificate":"85326d0b588596ba9adddf06df52bbdbd31388109cd9fe569107cdfad3687e71","reason":null,"replaced_by":null,"expected_resolution":null,"revision":2}');


INSERT INTO credentials VALUES ('ea122edf8676cb974c68a6d8c728806090923e743b75268a13069358ff89544d', 'token', 'owner@example.com', 4951884170061000, NULL, 1798284170062000);
INSERT INTO credentials VALUES ('f05886e0891380113453ca3f450da744520807cd618a7ddd61ea3524e5aebfdd', 'link', 'owner@example.com', 1798888970062000, NULL, NULL);


INSERT INTO datasets VALUES ('lake.sales.orders', '50f95be2dd65cc56e9b5fc57878225286a6102304fbdaa50c0d8cf6655aaccbb {"fqn":"lake.sales.orders","owner":"owner@example.com","steward":null,"departed":[],"settings":{"domain":null,"policy":null,"reprocessing":null},"contract":{"digest":"8bb8f645aed8ace6b1e2c8e2bb50903ee7d1047693642097f13d9600befc267b","rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","author":"owner@example.com","accepted_by":"owner@example.com","at":"2026-12-26T11:22:50.569Z"},"proposal":null,"refresh":null,"refresh_proposal":null,"certification":{"cert_id":"cert_2026_12_26_001","table_fqn":"lake.sales.orders","status":"certified","review_frequency":"yearly","notes":null,"expiry_date":null,"pipeline_notes":null,"known_limitations":null,"replaces":[],"drafted_by":"owner@example.com","requested_by":"owner@example.com","requested_at":"2026-12-26T11:22:51.171Z","pending_since":"2026-12-26T11:22:51.171Z","dossier":{"schema":[{"name":"id","type":"untyped"}],"location":"lake/sales/orders.csv","success_rate":0.0,"known_limitations":null},"snapshot":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","rules_changed_by":[],"exhibits":[],"answers":{},"recommendation":null,"certified_by":"owner@example.com","certified_at":"2026-12-26T11:22:51.171Z","renewed_by":null,"renewed_at":null,"reviewer_notes":null,"next_review_date":"2027-12-26","review":[],"downgraded":false,"acted_alone":true,"policy":"review","approved_rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","approved_run":"run_3757492ab6043a95","lineage":{"coverage":{"traced":1,"columns":1,"is_origin":true},"jobs":{},"origins":{"count":1,"first":["lake.sales.orders"],"digest":"edf0e53ecbe94df4d276f8d4a9b13d304dbafbebc75f01e2307b2006081e3cf8"}},"imported":null,"certificate":"85326d0b588596ba9adddf06df52bbdbd31388109cd9fe569107cdfad3687e71","reason":null,"replaced_by":null,"expected_resolution":null,"revision":2},"is_revoked":false,"was_certified":true,"is_failing":false,"gaps_since":null,"dismissals":[],"dismissals_shown":0,"exceptions":[],"incident":null,"last_incident_run":"run_65ee3ea1d6439558","logged_verdict":{"run":"run_3757492ab6043a95","started_at":"2026-12-26T11:22:50.898Z","outcome":"passed","failed":[],"unreachable":false},"logged_coverage":{"traced":1,"columns":1,"is_origin":true},"logged_badge":["certified",[]]}');


INSERT INTO incidents VALUES ('inc_65ee3ea1d6439558', 1, 'lake.sales.orders', false, '{"incident_id":"inc_65ee3ea1d6439558","table_fqn":"lake.sales.orders","opened_at":"2026-12-26T11:22:50.791Z","run":"run_65ee3ea1d6439558","acknowledged_by":null,"note":null,"escalations":0,"reprocessed_at":[],"closed_at":"2026-12-26T11:22:51.006Z","merged_into":null,"closing_run":"run_3757492ab6043a95","fix":null,"fixed_by":null}');


INSERT INTO lineage VALUES ('columns lake.sales.orders', '2026-12-26T11:22:50.791+00:00', 1798284170791000, false, 1798284170791000, 'f95670424a65128236584f29cb7860a95aad3d3299a27c1eee0c788745ee9303', 'e2a5bee39a91602075fa084ab7162ade3c9293c9a2943a1ccae1bc7f6def2f40 {"at":"2026-12-26T11:22:50.791Z","by":"hallmark","job":null,"datasets":[{"name":"hallmark://lake.sales.orders","same_as":[],"schema":[{"name":"id","data_type":"untyped"}],"authority":"measured","kind":null,"text":null,"owners":[],"tests":[],"is_offered":false}],"origin":null}', NULL);
INSERT INTO lineage VALUES ('origin lake.sales.orders', '2026-12-26T11:22:51.094+00:00', 1798284171094000, false, 1798284171094000, '2f83d2ccb06304f971fee619448b3ea84b478e66d9167f2ec902c5884fb03102', '09aacd69231046f58598fcfaca1d8f35faa6b42d1d100b1b4689f5bc4d5ff8ca {"at":"2026-12-26T11:22:51.094Z","by":"owner@example.com","job":null,"datasets":[],"origin":"lake.sales.orders"}', NULL);


INSERT INTO log VALUES (0, NULL, '{"at":"2026-12-26T11:22:50.057Z","actor":"hallmark","table_fqn":null,"kind":"account_added","email":"owner@example.com","roles":["engineer","owner","admin"],"groups":[],"is_service":false}', 'account_added', 'hallmark', 1798284170057000);
INSERT INTO log VALUES (1, NULL, '{"at":"2026-12-26T11:22:50.213Z","actor":"hallmark","table_fqn":null,"kind":"policies_applied","default":"review","domains":{}}', 'policies_applied', 'hallmark', 1798284170213000);
INSERT INTO log VALUES (2, NULL, '{"at":"2026-12-26T11:22:50.213Z","actor":"hallmark","table_fqn":null,"kind":"policy_set","policy":"review","digest":"2033bbc0ce1e0dabf3857decaa97661e0acd1e7b3dcdb18b5d17c85e5796fd7d","from":null}', 'policy_set', 'hallmark', 1798284170213000);
INSERT INTO log VALUES (3, NULL, '{"at":"2026-12-26T11:22:50.213Z","actor":"hallmark","table_fqn":null,"kind":"policy_set","policy":"governed","digest":"030e81838e53c05176efeaa95a64dfc9ea2cf4e2078465f2295183123e74a9c1","from":null}', 'policy_set', 'hallmark', 1798284170213000);
INSERT INTO log VALUES (4, 'lake.sales.orders', '{"at":"2026-12-26T11:22:50.569Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"contract_set","digest":"8bb8f645aed8ace6b1e2c8e2bb50903ee7d1047693642097f13d9600befc267b","rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","author":"owner@example.com"}', 'contract_set', 'owner@example.com', 1798284170569000);
INSERT INTO log VALUES (5, 'lake.sales.orders', '{"at":"2026-12-26T11:22:50.791Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"verdict_changed","run":"run_65ee3ea1d6439558","started_at":"2026-12-26T11:22:50.645Z","outcome":"failed","failed":["orders.id.primaryKey"],"unreachable":false}', 'verdict_changed', 'hallmark', 1798284170791000);
INSERT INTO log VALUES (6, 'lake.sales.orders', '{"at":"2026-12-26T11:22:50.791Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"incident_opened","incident_id":"inc_65ee3ea1d6439558","run":"run_65ee3ea1d6439558","good_until":null}', 'incident_opened', 'hallmark', 1798284170791000);
INSERT INTO log VALUES (7, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.006Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"verdict_changed","run":"run_3757492ab6043a95","started_at":"2026-12-26T11:22:50.898Z","outcome":"passed","failed":[],"unreachable":false}', 'verdict_changed', 'hallmark', 1798284171006000);
INSERT INTO log VALUES (8, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.006Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"incident_closed","incident_id":"inc_65ee3ea1d6439558","run":"run_3757492ab6043a95","merged_into":null}', 'incident_closed', 'hallmark', 1798284171006000);
INSERT INTO log VALUES (9, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.094Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"origin_marked","name":"lake.sales.orders","is_origin":true}', 'origin_marked', 'owner@example.com', 1798284171094000);
INSERT INTO log VALUES (10, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.094Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"coverage_changed","coverage":{"traced":1,"columns":1,"is_origin":true}}', 'coverage_changed', 'hallmark', 1798284171094000);
INSERT INTO log VALUES (11, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"requested","cert_id":"cert_2026_12_26_001","review_frequency":"yearly","notes":null,"expiry_date":null,"pipeline_notes":null,"known_limitations":null,"replaces":[],"dossier":{"schema":[{"name":"id","type":"untyped"}],"location":"lake/sales/orders.csv","success_rate":0.0,"known_limitations":null},"snapshot":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf"}', 'requested', 'owner@example.com', 1798284171171000);
INSERT INTO log VALUES (12, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"people_named","owner":"owner@example.com","steward":null}', 'people_named', 'owner@example.com', 1798284171171000);
INSERT INTO log VALUES (13, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"certified","cert_id":"cert_2026_12_26_001","reviewer_notes":null,"next_review_date":"2027-12-26","expiry_date":null,"policy":"review","acted_alone":true,"is_renewal":false,"run":"run_3757492ab6043a95","rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","lineage":{"coverage":{"traced":1,"columns":1,"is_origin":true},"jobs":{},"origins":{"count":0,"first":[],"digest":""}}}', 'certified', 'owner@example.com', 1798284171171000);
INSERT INTO log VALUES (14, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"certificate_issued","cert_id":"cert_2026_12_26_001","digest":"85326d0b588596ba9adddf06df52bbdbd31388109cd9fe569107cdfad3687e71"}', 'certificate_issued', 'owner@example.com', 1798284171171000);
INSERT INTO log VALUES (15, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"lineage_learned","cert_id":"cert_2026_12_26_001","lineage":{"coverage":{"traced":1,"columns":1,"is_origin":true},"jobs":{},"origins":{"count":1,"first":["lake.sales.orders"],"digest":"edf0e53ecbe94df4d276f8d4a9b13d304dbafbebc75f01e2307b2006081e3cf8"}}}', 'lineage_learned', 'hallmark', 1798284171171000);
INSERT INTO log VALUES (16, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.171Z","actor":"hallmark","table_fqn":"lake.sales.orders","kind":"badge_changed","state":"certified","reasons":[]}', 'badge_changed', 'hallmark', 1798284171171000);
INSERT INTO log VALUES (17, 'lake.sales.orders', '{"at":"2026-12-26T11:22:51.390Z","actor":"owner@example.com","table_fqn":"lake.sales.orders","kind":"snapshot_pinned","report_id":"report_18","name":"Q4","snapshot":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","version":null,"run":"run_3757492ab6043a95"}', 'snapshot_pinned', 'owner@example.com', 1798284171390000);
INSERT INTO log VALUES (18, NULL, '{"at":"2026-12-26T11:22:51.390Z","actor":"owner@example.com","table_fqn":null,"kind":"report_recorded","report_id":"report_18","name":"Q4","type":"report","notes":null,"sha256":null,"pins":[{"fqn":"lake.sales.orders","snapshot":{"digest":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","covers":"contents"},"version":null,"reported_by":null,"run":"run_3757492ab6043a95","outcome":"passed","badge":"certified","certificate":"85326d0b588596ba9adddf06df52bbdbd31388109cd9fe569107cdfad3687e71"}]}', 'report_recorded', 'owner@example.com', 1798284171390000);
INSERT INTO log VALUES (19, NULL, '{"at":"2026-12-26T11:22:51.457Z","actor":"owner@example.com","table_fqn":null,"kind":"key_rotated","previous":"hallmark/2381e04ad653+ad2ef282+AV6Sxj+CdtsQd9f7vU/+SAIxgP5ggEQ1Ry43b1iS055A","next":"hallmark/2381e04ad653+3a223c82+AYrt/ItGEiTjhZbaax6lDXp84SVQzM5/+ebXoZdwJ2yZ","reason":null,"rotation":{"payload":"eyJwcmV2aW91cyI6ImhhbGxtYXJrLzIzODFlMDRhZDY1MythZDJlZjI4MitBVjZTeGorQ2R0c1FkOWY3dlUvK1NBSXhnUDVnZ0VRMVJ5NDNiMWlTMDU1QSIsIm5leHQiOiJoYWxsbWFyay8yMzgxZTA0YWQ2NTMrM2EyMjNjODIrQVlydC9JdEdFaVRqaFpiYWF4NmxEWHA4NFNWUXpNNS8rZWJYb1pkd0oyeVoiLCJzaXplIjoyMH0=","payloadType":"application/vnd.hallmark.rotation+json","signatures":[{"keyid":"ad2ef282","sig":"gs9T/Gr/l1myUhXIWUZ40SOCNyRB2Hn/BGV5VK9s/4Wm3rG+tKPfLxiDYKQR3zWX4AunkfwcRYWVlpQg8n9KDg=="},{"keyid":"3a223c82","sig":"U0eKLIj0N6fn1fP2SJUPXKo2SFNAF9q5OPR74FWHVqLJndtZeNdBDZtY0cbYS8kPc1Pv4DAbOEHcq3OY8Tl+CA=="}]}}', 'key_rotated', 'owner@example.com', 1798284171457000);


INSERT INTO log_nodes VALUES (0, 0, 'd083bdbee4473071e4bd7b7863d8f84e6811c5dee0390e2f233e04cd7bb12062');
INSERT INTO log_nodes VALUES (0, 1, '11604ed193743f1761d2c8edeb75abbac12a19d9ab29f2c518bf989b984d4f17');
INSERT INTO log_nodes VALUES (1, 0, '005cdcffbd94b3f3a5b74ee1771a16a62a9af9da5b35c2d05ab32ea9af783aaf');
INSERT INTO log_nodes VALUES (0, 2, 'da68eb71141059c7f565f54a8191691e4ce5187893add3b15de3feadbcc74426');
INSERT INTO log_nodes VALUES (0, 3, 'db20cd19aefc050bcf94be3359b8fc55ec5773152007d0d278d9700b4c85d763');
INSERT INTO log_nodes VALUES (1, 1, '4220e3e00a3ed05bb099a9c75703b0713ef10fbcba8eb71218c907b278052d3a');
INSERT INTO log_nodes VALUES (2, 0, '59afcdb1921e207cae785e8c10c8341c75c66949008bec9ac5109c12b33621a9');
INSERT INTO log_nodes VALUES (0, 4, '2c89d280e8f43713c323d4ed973345d7ce274f62a5048814a00c86ee14555072');
INSERT INTO log_nodes VALUES (0, 5, '0efb1455564895fb81446833455ea203ebb8aa1c67fc56776ed04de9decbc002');
INSERT INTO log_nodes VALUES (1, 2, '7b3530a09e939c4c353e5eb72265c615399e08524dd50f8ff4910acc994f6a4e');
INSERT INTO log_nodes VALUES (0, 6, '643f879c514e4fd94682b566922d9b56d6fa8652a1e919f7e311f69244a5e76f');
INSERT INTO log_nodes VALUES (0, 7, '94608d29c21f3e959f70a2c3f2f1b34163b0ef3e16b83e9b9ddcb66aedc95ad7');
INSERT INTO log_nodes VALUES (1, 3, 'b2ceb09bbb7236d31cccdd56a3c14b1f629e33089e533b99248fdad57424b941');
INSERT INTO log_nodes VALUES (2, 1, 'a81e2fc1cfc4e9426614594ebbf38e7ce78026fb3c545b2df7048cc000d449cf');
INSERT INTO log_nodes VALUES (3, 0, 'e2e9be2f7c6ee396fae1bc982489f9faa5022de81ca03595e1c0fa6259844812');
INSERT INTO log_nodes VALUES (0, 8, 'e269dc4b02722812363f839b92bd912cc7a0d67e372e74767d446bd8bf2f89a6');
INSERT INTO log_nodes VALUES (0, 9, '26f6738c9e220cbfd20512682067a152d559eda9edd2fd52f9d65a82e1b591cf');
INSERT INTO log_nodes VALUES (1, 4, '3eb68ee63c5facc535c25b2ea3fadeccb7319b112acdaa6d6f51ac7a0b17e8e4');
INSERT INTO log_nodes VALUES (0, 10, 'f65958b79e4b82457566058a86aacb4c0f41ffe8eb66d27ad21520c51b7695f2');
INSERT INTO log_nodes VALUES (0, 11, 'dc0009e78cc02dca96e763e9bb4323364f8cb4bf92b9f5107fa7d9895fc0e6b3');
INSERT INTO log_nodes VALUES (1, 5, '92e5ad6ce740bb9940944903df27c4474236da549b9a5e2b83868702958dfa9c');
INSERT INTO log_nodes VALUES (2, 2, 'c6265fee7356e001eb22a7063e07ea4a4a93b5a4f5b7cfb09734f32866ca3241');
INSERT INTO log_nodes VALUES (0, 12, 'c1f83a1ca60271ba7f9db7400608c3ff74c9be6b2cf5dfa12b33defb3efa8ffd');
INSERT INTO log_nodes VALUES (0, 13, 'c1512e3db53a5b29298d8fff43746a276e305ee49045be781216b3c769a9905a');
INSERT INTO log_nodes VALUES (1, 6, '2b6d092ed348258f8fee945996b11ddec1bbd632556dd210acd2faf716fd4ec5');
INSERT INTO log_nodes VALUES (0, 14, '1913577599fe0ff59783636a3143aed43ce01acacd1de53ea1a75c076e710c7e');
INSERT INTO log_nodes VALUES (0, 15, '3475e905823024d7fd00ed1290f23fe2deb3f65f58c157e0282a750a8e09a612');
INSERT INTO log_nodes VALUES (1, 7, 'fff3477e5c5352bbab6023e2c2368c7e1775259921af8dfa59ca1f7536cbedd7');
INSERT INTO log_nodes VALUES (2, 3, 'e0c5f12b015fc845fcd620df50edea7c387c79d3008418cac49b488efb8c95bb');
INSERT INTO log_nodes VALUES (3, 1, 'f47383b34c4ee1afe30d7cbf0492dace86a0e0f51e7d67b0dfbd769d8a6ce188');
INSERT INTO log_nodes VALUES (4, 0, '1ebab6ff7c09b5562ddadf62e843b8ab0c4c6d9972db9524c5d96afb60d5f3e1');
INSERT INTO log_nodes VALUES (0, 16, '02d057df3eadb4892916b01bec31bf6c185fb185c155589721743aee3ddc8739');
INSERT INTO log_nodes VALUES (0, 17, '3b0abc823cfeafee4e022c3204545c2af2ede21baba5f70b32bfddfb9f38a4be');
INSERT INTO log_nodes VALUES (1, 8, 'c4275cbd40159986f81f2a38c46754920b66b72c4f065d5ec8c6877dd63de80a');
INSERT INTO log_nodes VALUES (0, 18, 'a7c3c07e4af4990a65353ab6f6e84802f1e62947cc0fafdacf495d1c642124dd');
INSERT INTO log_nodes VALUES (0, 19, 'ebba6f7c9a155203431f3a480fb7271827ca788c7b74915f6ca70b0873f6bed3');
INSERT INTO log_nodes VALUES (1, 9, '046c29ca5e8261b6d03d6001d0f3d6588b2a9a0b5087a0bd15450aa02bd689b3');
INSERT INTO log_nodes VALUES (2, 4, '7c6c0205214ea732c4d695a8d3be51c5ed44484ed0e8c72bbdc032eff0cdc398');


INSERT INTO migrations VALUES (1);
INSERT INTO migrations VALUES (2);
INSERT INTO migrations VALUES (3);
INSERT INTO migrations VALUES (4);
INSERT INTO migrations VALUES (5);
INSERT INTO migrations VALUES (6);


INSERT INTO notice_lines VALUES (1, 1, 'lake.sales.orders', 'inc_65ee3ea1d6439558 is open, and owner@example.com has it: a check failed: 1 of 2 rows has the id of an earlier row.');
INSERT INTO notice_lines VALUES (2, 2, 'lake.sales.orders', 'It passes again, and inc_65ee3ea1d6439558 is closed.');


INSERT INTO notices VALUES (1, 'owner@example.com', 'incident', '', 1798284170791000, 1798284180791000, false);
INSERT INTO notices VALUES (2, 'owner@example.com', 'recovered', '', 1798284171006000, 1798284181006000, false);


INSERT INTO runs VALUES ('run_65ee3ea1d6439558', 2, 'lake.sales.orders', 'owner@example.com', 1798284170645000, '8bb8f645aed8ace6b1e2c8e2bb50903ee7d1047693642097f13d9600befc267b', 1798284170791000, 'failed', '7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5', 'a2aaacaa7e2b703522db975db1d49013b75675271a60d5aeefca6bdc090c546c {"id":"run_65ee3ea1d6439558","started_at":"2026-12-26T11:22:50.645Z","outcome":"failed","rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","replayed":false,"reported_by":null,"location":"lake/sales/orders.csv","unreachable":false,"rows":2,"version":null,"snapshot":"6ddfd7f6f210b7c26bac0d0e92a734c5caa3616ea86d9b51d8a8a1ca507bb03a","columns":[{"name":"id","type":"untyped"}],"quality":{"passed":2,"warned":0,"failed":1,"error":0,"skipped":0},"freshness":{"passed":0,"warned":0,"failed":0,"error":0,"skipped":0},"fresh_until":null,"age_seconds":null,"days_off":null,"failed":["orders.id.primaryKey"],"anomalies":{},"cause":"1 of 2 rows has the id of an earlier row"}', '15b3b3d298fb6037a03129377935091c94f4c18d70dc3310a83fee859538eb3e {"id":"run_65ee3ea1d6439558","at":"2026-12-26T11:22:50.645Z","outcome":"failed","is_on_time":null,"rows":2,"is_replayed":false,"age_seconds":null}', 'b94edd02ece70fe64273054cf4889ddf4e04ac062f7618d1a02713436bb7f79e {"format":1,"outcome":"failed","contract":"c","contract_version":"1.0.0","rules_digest":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","checked_at":"2026-12-26T11:22:50.645Z","tables":[{"name":"orders","rows":2,"version":null,"blank_rows":0,"columns":[{"name":"id","type":"untyped"}],"notes":[],"snapshot":{"digest":"6ddfd7f6f210b7c26bac0d0e92a734c5caa3616ea86d9b51d8a8a1ca507bb03a","covers":"contents"}}],"checks":[{"id":"orders.id.present","table":"orders","columns":["id"],"kind":"present","dimension":"completeness","outcome":"passed","value":null,"message":"id is there","samples":[],"line":8},{"id":"orders.id.type","table":"orders","columns":["id"],"kind":"type","dimension":"conformity","outcome":"passed","value":0,"message":"0 of 2 rows have id that is not an integer","samples":[],"line":7},{"id":"orders.id.primaryKey","table":"orders","columns":["id"],"kind":"primaryKey","dimension":"uniqueness","outcome":"failed","value":1,"message":"1 of 2 rows has the id of an earlier row","remedy":"look for a load that ran twice or a join that fans out, and remove the surplus rows","samples":[],"line":9}]}', false, '595ef1e4979cff7a', 0);
INSERT INTO runs VALUES ('run_3757492ab6043a95', 4, 'lake.sales.orders', 'owner@example.com', 1798284170898000, '8bb8f645aed8ace6b1e2c8e2bb50903ee7d1047693642097f13d9600befc267b', 1798284171006000, 'passed', '7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5', '413d0f41bd421ce8be9bf909df28c67fe952e745cbbd5c5d6f43ba6e925555c6 {"id":"run_3757492ab6043a95","started_at":"2026-12-26T11:22:50.898Z","outcome":"passed","rules":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","replayed":false,"reported_by":null,"location":"lake/sales/orders.csv","unreachable":false,"rows":2,"version":null,"snapshot":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","columns":[{"name":"id","type":"untyped"}],"quality":{"passed":3,"warned":0,"failed":0,"error":0,"skipped":0},"freshness":{"passed":0,"warned":0,"failed":0,"error":0,"skipped":0},"fresh_until":null,"age_seconds":null,"days_off":null,"failed":[],"anomalies":{},"cause":null}', 'ad51ae8c09a6b926ce02762798b8859811443b66f50ff0b7ee76a6fdc3fc98ba {"id":"run_3757492ab6043a95","at":"2026-12-26T11:22:50.898Z","outcome":"passed","is_on_time":null,"rows":2,"is_replayed":false,"age_seconds":null}', 'e289207a55a3734cf7fe5b171588fe92008f282024057090fc9478f977089fc4 {"format":1,"outcome":"passed","contract":"c","contract_version":"1.0.0","rules_digest":"7170562faa7deffaeeb80ddd9beffa48e3152bc0c4e48ba9ca6a965bdd13efa5","checked_at":"2026-12-26T11:22:50.898Z","tables":[{"name":"orders","rows":2,"version":null,"blank_rows":0,"columns":[{"name":"id","type":"untyped"}],"notes":[],"snapshot":{"digest":"1d1c91d15ace6e21ea5f551e16e717f326992bdf800f6696628859be29b906bf","covers":"contents"}}],"checks":[{"id":"orders.id.present","table":"orders","columns":["id"],"kind":"present","dimension":"completeness","outcome":"passed","value":null,"message":"id is there","samples":[],"line":8},{"id":"orders.id.type","table":"orders","columns":["id"],"kind":"type","dimension":"conformity","outcome":"passed","value":0,"message":"0 of 2 rows have id that is not an integer","samples":[],"line":7},{"id":"orders.id.primaryKey","table":"orders","columns":["id"],"kind":"primaryKey","dimension":"uniqueness","outcome":"passed","value":0,"message":"0 of 2 rows have the id of an earlier row","samples":[],"line":9}]}', false, '595ef1e4979cff7a', 0);


INSERT INTO samples VALUES ('run_65ee3ea1d6439558', 'lake.sales.orders', 1798284170791000, '{"orders.id.primaryKey":[{"at":"2 rows","values":{"id":"1"}}]}');


INSERT INTO settings VALUES ('share_secret', 'fb588922b4fe5c4760a04872862168a844c7bc28c9dafb1acca7f356dcbd9adc');
INSERT INTO settings VALUES ('policies applied', '{"kind":"policies_applied","default":"review","domains":{}}');
INSERT INTO settings VALUES ('policy review None', '{"name":"review","people":1,"owner_alone":true,"parts":[],"checks":[],"streak_days":14,"min_success_rate":0.0,"min_coverage":1.0,"allow_declared":true,"gap_days":10,"min_score":0.0,"weights":{"quality":50,"freshness":30,"lineage":20},"questions":{"business_definitions":"Do the columns mean what the business takes them to mean?","silent_backfills":"Has past data been changed without notice?","unreliable_periods":"Are there periods whose data should not be relied on?"},"answers_required":false,"steward_days":10,"owner_days":2,"grace_days":14,"drop_percent":40,"escalate_hours":24}');
INSERT INTO settings VALUES ('policy governed None', '{"name":"governed","people":3,"owner_alone":false,"parts":["quality","freshness","lineage","documentation","ownership","classification"],"checks":[],"streak_days":14,"min_success_rate":0.0,"min_coverage":1.0,"allow_declared":false,"gap_days":10,"min_score":0.0,"weights":{"quality":50,"freshness":30,"lineage":20},"questions":{"business_definitions":"Do the columns mean what the business takes them to mean?","silent_backfills":"Has past data been changed without notice?","unreliable_periods":"Are there periods whose data should not be relied on?"},"answers_required":false,"steward_days":10,"owner_days":2,"grace_days":14,"drop_percent":40,"escalate_hours":24}');
INSERT INTO settings VALUES ('runs thinned until', '2026-09-27T21:40:46.379+00:00');


INSERT INTO texts VALUES ('2033bbc0ce1e0dabf3857decaa97661e0acd1e7b3dcdb18b5d17c85e5796fd7d', '{"name":"review","people":1,"owner_alone":true,"parts":[],"checks":[],"streak_days":14,"min_success_rate":0.0,"min_coverage":1.0,"allow_declared":true,"gap_days":10,"min_score":0.0,"weights":{"quality":50,"freshness":30,"lineage":20},"questions":{"business_definitions":"Do the columns mean what the business takes them to mean?","silent_backfills":"Has past data been changed without notice?","unreliable_periods":"Are there periods whose data should not be relied on?"},"answers_required":false,"steward_days":10,"owner_days":2,"grace_days":14,"drop_percent":40,"escalate_hours":24}');
INSERT INTO texts VALUES ('030e81838e53c05176efeaa95a64dfc9ea2cf4e2078465f2295183123e74a9c1', '{"name":"governed","people":3,"owner_alone":false,"parts":["quality","freshness","lineage","documentation","ownership","classification"],"checks":[],"streak_days":14,"min_success_rate":0.0,"min_coverage":1.0,"allow_declared":false,"gap_days":10,"min_score":0.0,"weights":{"quality":50,"freshness":30,"lineage":20},"questions":{"business_definitions":"Do the columns mean what the business takes them to mean?","silent_backfills":"Has past data been changed without notice?","unreliable_periods":"Are there periods whose data should not be relied on?"},"answers_required":false,"steward_days":10,"owner_days":2,"grace_days":14,"drop_percent":40,"escalate_hours":24}');
INSERT INTO texts VALUES ('8bb8f645aed8ace6b1e2c8e2bb50903ee7d1047693642097f13d9600befc267b', 'apiVersion: v3.2.0
id: c
kind: DataContract
schema:
- name: orders
  properties:
  - logicalType: integer
    name: id
    primaryKey: true
status: active
version: 1.0.0
');
INSERT INTO texts VALUES ('b252d0135e1b661483cfb13e36b08e30429a70fc4823b090391040f7f609afff', '{"format":1,"dataset":"lake.sales.orders","origin":true,"edges":{"id":[]},"datasets":{"lake.sales.orders":{"origin":true}}}');


ALTER TABLE ONLY accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (email);


ALTER TABLE ONLY alarms
    ADD CONSTRAINT alarms_pkey PRIMARY KEY (run);


ALTER TABLE ONLY certificates
    ADD CONSTRAINT certificates_pkey PRIMARY KEY (digest);


ALTER TABLE ONLY certificates
    ADD CONSTRAINT certificates_position_key UNIQUE ("position");


ALTER TABLE ONLY certifications
    ADD CONSTRAINT certifications_pkey PRIMARY KEY (cert_id);


ALTER TABLE ONLY certifications
    ADD CONSTRAINT certifications_position_key UNIQUE ("position");


ALTER TABLE ONLY consumers
    ADD CONSTRAINT consumers_pkey PRIMARY KEY (dataset, account, name, how);


ALTER TABLE ONLY credentials
    ADD CONSTRAINT credentials_pkey PRIMARY KEY (digest);


ALTER TABLE ONLY datasets
    ADD CONSTRAINT datasets_pkey PRIMARY KEY (dataset);


ALTER TABLE ONLY feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY identities
    ADD CONSTRAINT identities_issuer_email_key UNIQUE (issuer, email);


ALTER TABLE ONLY identities
    ADD CONSTRAINT identities_pkey PRIMARY KEY (issuer, subject);


ALTER TABLE ONLY incidents
    ADD CONSTRAINT incidents_pkey PRIMARY KEY (id);


ALTER TABLE ONLY incidents
    ADD CONSTRAINT incidents_position_key UNIQUE ("position");


ALTER TABLE ONLY journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY lineage
    ADD CONSTRAINT lineage_pkey PRIMARY KEY (subject, run);


ALTER TABLE ONLY log_nodes
    ADD CONSTRAINT log_nodes_pkey PRIMARY KEY (level, "position");


ALTER TABLE ONLY log
    ADD CONSTRAINT log_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);


ALTER TABLE ONLY notice_lines
    ADD CONSTRAINT notice_lines_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY notices
    ADD CONSTRAINT notices_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY opinions
    ADD CONSTRAINT opinions_pkey PRIMARY KEY (day, account, dataset);


ALTER TABLE ONLY outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY ("position");


ALTER TABLE ONLY reminders
    ADD CONSTRAINT reminders_pkey PRIMARY KEY (name);


ALTER TABLE ONLY run_days
    ADD CONSTRAINT run_days_pkey PRIMARY KEY (dataset, day);


ALTER TABLE ONLY runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);


ALTER TABLE ONLY runs
    ADD CONSTRAINT runs_position_key UNIQUE ("position");


ALTER TABLE ONLY samples
    ADD CONSTRAINT samples_pkey PRIMARY KEY (run);


ALTER TABLE ONLY servers
    ADD CONSTRAINT servers_pkey PRIMARY KEY (id);


ALTER TABLE ONLY settings
    ADD CONSTRAINT settings_pkey PRIMARY KEY (name);


ALTER TABLE ONLY texts
    ADD CONSTRAINT texts_pkey PRIMARY KEY (digest);


ALTER TABLE ONLY uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY (day);


ALTER TABLE ONLY writes
    ADD CONSTRAINT writes_pkey PRIMARY KEY (dataset);


ALTER TABLE ONLY written_tags
    ADD CONSTRAINT written_tags_pkey PRIMARY KEY (dataset, tag, value);


CREATE INDEX certificates_by_dataset ON certificates USING btree (dataset, "position");


CREATE INDEX certifications_by_dataset ON certifications USING btree (dataset);


CREATE INDEX incidents_by_dataset ON incidents USING btree (dataset, "position");


CREATE INDEX incidents_by_state ON incidents USING btree (is_open, "position");


CREATE INDEX lineage_by_time ON lineage USING btree (subject, is_idle DESC, at, run);


CREATE INDEX lines_by_notice ON notice_lines USING btree (notice, "position");


CREATE INDEX log_by_actor ON log USING btree (actor, "position");


CREATE INDEX log_by_dataset ON log USING btree (dataset, "position");


CREATE INDEX log_by_kind ON log USING btree (kind, "position");


CREATE INDEX log_by_time ON log USING btree (at, "position");


CREATE INDEX notices_by_recipient ON notices USING btree (recipient, "position");


CREATE INDEX notices_by_topic ON notices USING btree (recipient, topic, scope, open_until);


CREATE INDEX observations_by_dataset ON observations USING btree (dataset, at);


CREATE INDEX outbox_by_due ON outbox USING btree (channel, due_at) WHERE (due_at IS NOT NULL);


CREATE INDEX runs_by_dataset ON runs USING btree (dataset, started_at, "position", rules, mark);


CREATE INDEX samples_by_dataset ON samples USING btree (dataset, at);


CREATE INDEX unfinished_runs ON runs USING btree ("position") WHERE (outcome IS NULL);


CREATE INDEX unread_notices ON notices USING btree (recipient) WHERE (NOT is_read);


ALTER TABLE ONLY alarms
    ADD CONSTRAINT alarms_run_fkey FOREIGN KEY (run) REFERENCES runs(id);


ALTER TABLE ONLY certifications
    ADD CONSTRAINT certifications_dataset_fkey FOREIGN KEY (dataset) REFERENCES datasets(dataset);


ALTER TABLE ONLY credentials
    ADD CONSTRAINT credentials_email_fkey FOREIGN KEY (email) REFERENCES accounts(email);


ALTER TABLE ONLY notice_lines
    ADD CONSTRAINT notice_lines_notice_fkey FOREIGN KEY (notice) REFERENCES notices("position");


ALTER TABLE ONLY runs
    ADD CONSTRAINT runs_contract_fkey FOREIGN KEY (contract) REFERENCES texts(digest);


ALTER TABLE ONLY runs
    ADD CONSTRAINT runs_dataset_fkey FOREIGN KEY (dataset) REFERENCES datasets(dataset);


ALTER TABLE ONLY samples
    ADD CONSTRAINT samples_run_fkey FOREIGN KEY (run) REFERENCES runs(id);


