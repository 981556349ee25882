"""Every route, who may call it, and a call that one of them would make.

A name in braces is one of `test_routes.stage`, or else the row's own: `{fqn:pending}` is `{fqn}` in the route, and the
table `pending` in the call. The body of a portal's POST is laid over what its form starts with.
"""

from conftest import contract
from servers import EVERY_ROLE, UNIQUE_ID

PUBLIC, ALL = [None, *EVERY_ROLE], EVERY_ROLE
TEAM, REVIEWERS, OWNER, ADMIN = ["engineer", "steward", "owner"], ["steward", "owner"], ["owner"], ["admin"]
AUDITORS, READERS = ["admin", "auditor"], [*TEAM, "analyst"]
SURVEYORS = [*TEAM, *ADMIN]
PROPOSER = REQUESTER = ["engineer"]
WHY = {"reason": "A reason"}
CONTRACT = contract(UNIQUE_ID, name="fresh") + "tags: [new]\n"
EVENT = {
    "eventType": "COMPLETE",
    "eventTime": "2026-03-10T12:00:00Z",
    "run": {"runId": "0195a3c2-0000-7000-8000-000000000001"},
    "job": {"namespace": "jobs", "name": "nightly"},
    "inputs": [{"namespace": "postgres://shop", "name": "orders"}],
    "outputs": [{"namespace": "hallmark", "name": "lake.sales.fresh"}],
}
MODEL = {"resource_type": "model", "name": "fresh", "database": "lake", "schema": "sales", "alias": "fresh"}
MANIFEST = {
    "metadata": {"project_name": "shop", "generated_at": EVENT["eventTime"]},
    "nodes": {"model.shop.fresh": MODEL},
}
IMPORT = "table_fqn,status,certified_by\nelsewhere.sales.imported,certified,owner@example.com\n"
EXCEPTION = WHY | {"consumer": "A dashboard", "account": "consumer@example.com", "expires": "{tomorrow}"}
FEEDBACK = {"kind": "problem", "text": "A total is off"}
RAW_SQL = {"sql": "SELECT * FROM lake.sales.fresh"}
EXHIBIT = {"sql": "SELECT 1"}
RENAME = {"to": "lake.sales.twin"}
SUCCESSOR = {"successor": "owner@example.com"}


class Missing:
    """Stands before any body: the call is about something that the stage does not have."""


API = [
    ("GET openapi.json", PUBLIC),
    ("GET certifications", ALL),
    ("POST certifications", TEAM, {"table_fqn": "lake.sales.fresh"}),
    ("POST certifications/approve", REVIEWERS, {"cert_id": "{pending_id}", "action": "approve"}),
    ("GET certifications/{cert_id}", ALL),
    ("POST certifications/{cert_id}/revoke", OWNER, WHY),
    ("POST certifications/{cert_id}/deprecate", REVIEWERS, WHY),
    ("POST certifications/{cert_id}/renew", REVIEWERS, {}),
    ("POST certifications/{cert_id}/review", REVIEWERS, WHY),
    ("POST certifications/{cert_id}/notes", REVIEWERS, WHY | {"known_limitations": "No refunds"}),
    ("POST certifications/{cert_id:pending_id}/withdraw", [*REVIEWERS, *REQUESTER], {}),
    ("GET certifications/{cert_id}/exhibits", ALL),
    ("POST certifications/{cert_id:pending_id}/exhibits", REVIEWERS, EXHIBIT),
    ("GET datasets", ALL),
    ("GET datasets/{fqn}", ALL),
    ("PATCH datasets/{fqn:fresh}", ["owner", "admin"], {"steward": "steward@example.com"}),
    *[(f"GET datasets/{{fqn}}/{part}", ALL) for part in ["checklist", "score", "certificate", "consumers", "contract"]],
    *[(f"GET datasets/{{fqn}}/{part}", ALL) for part in ["runs", "lineage", "impact", "diff"]],
    ("GET datasets/{fqn}/pack", ["owner", *AUDITORS]),
    ("PUT datasets/{fqn:fresh}/contract", TEAM, CONTRACT),
    *[(f"POST datasets/{{fqn:proposed}}/{part}/accept", OWNER, {}) for part in ["contract", "refresh"]],
    *[(f"POST datasets/{{fqn:proposed}}/{part}/reject", [*OWNER, *PROPOSER], WHY) for part in ["contract", "refresh"]],
    ("POST datasets/{fqn:proposed}/contract/try", TEAM),
    ("POST datasets/{fqn}/rename", [*OWNER, *ADMIN], RENAME),
    ("GET datasets/{fqn}/twins", ALL),
    ("DELETE datasets/{fqn:outside}", [*TEAM, *ADMIN]),
    ("POST datasets/{fqn}/backfills", TEAM, WHY),
    ("GET datasets/{fqn}/reads", [*OWNER, *AUDITORS]),
    ("POST datasets/{fqn}/runs", TEAM),
    ("POST datasets/{fqn:delta}/replay", TEAM, {"days": 1}),
    ("POST datasets/{fqn:outside}/runs/reported", TEAM, "{report}"),
    ("POST datasets/{fqn}/exceptions", OWNER, EXCEPTION),
    ("DELETE datasets/{fqn:broken}/exceptions/{consumer}", OWNER),
    ("PUT datasets/{fqn}/subscription", ALL),
    ("DELETE datasets/{fqn}/subscription", ALL),
    ("POST datasets/{fqn}/feedback", ALL, FEEDBACK),
    ("GET runs/{id:run}", ALL),
    ("POST runs/{id:run}/dismiss", REVIEWERS, WHY),
    ("POST gate", ALL, {"tables": ["lake.sales.orders"]}),
    ("POST query", READERS, RAW_SQL),
    ("GET search?q=orders", ALL),
    ("POST assistant", ALL, {"question": "Which table has the orders?"}),
    ("GET sources", ADMIN),
    *[(f"POST sources/{{name:policy}}/{part}", ADMIN, Missing) for part in ["write-back", "import-tags"]],
    ("POST sources/{name:source}/attestation", ADMIN, {"statement": "No table has a filter"}),
    ("DELETE sources/{name:source}/attestation", ADMIN),
    ("GET incidents", ALL),
    ("GET incidents/{id:incident}", ALL),
    ("POST incidents/{id:incident}/acknowledge", TEAM, {}),
    ("POST incidents/{id:incident}/fix", TEAM, {"fix": "Loaded again"}),
    ("GET feedback", ALL),
    ("POST feedback/{id:feedback}/answer", TEAM, {"answer": "Mended"}),
    ("GET inbox", ALL),
    ("POST inbox/read", ALL, {}),
    ("GET tasks", ALL),
    ("GET catalogs", ADMIN),
    *[(f"POST catalogs/{{name:policy}}/{part}", ADMIN, Missing) for part in ["sync", "import"]],
    ("GET dashboards", ALL),
    ("GET doctor", ADMIN),
    ("POST doctor/messages", ADMIN, {"to": "chat"}),
    ("GET outbox", ADMIN),
    ("POST outbox/{id:nothing}/retry", ADMIN, Missing),
    ("GET policies", ALL),
    ("POST policies/{name:policy}/preview", ALL, {}),
    ("GET accounts", ADMIN),
    ("PATCH accounts/{email}", ADMIN, {"groups": ["finance"]}),
    ("POST accounts/{email}/deputy", ADMIN, {"deputy": "owner@example.com", "until": "{tomorrow}"}),
    ("POST accounts/{email}/reassign", ADMIN, SUCCESSOR),
    ("POST accounts/{email}/leave", ADMIN, SUCCESSOR),
    ("POST imports", ADMIN, IMPORT),
    ("POST lineage", TEAM, EVENT),
    ("POST lineage/batch", TEAM, [EVENT]),
    ("POST lineage/dbt", TEAM, {"manifest": MANIFEST}),
    *[(f"GET lineage/{part}", ALL) for part in ["origins", "unmatched", "links"]],
    ("POST lineage/origins", ADMIN, {"names": ["lake.sales.fresh"]}),
    ("POST lineage/migrations", REVIEWERS, WHY | {"name": "lake.sales.fresh"}),
    ("POST lineage/forget", ADMIN, WHY | {"job": "{job}"}),
    ("GET changes", ALL),
    ("GET changes.csv", AUDITORS),
    *[(f"GET log/{part}", PUBLIC) for part in ["key", "keys", "checkpoint", "proofs/consistency?from=1"]],
    ("GET log/proofs/inclusion?index=1", ALL),
    ("POST log/keys/rotate", ADMIN, {}),
    ("POST log/keys/{id:key}/compromised", ADMIN, WHY),
    ("POST log/audit", AUDITORS),
    ("GET reports", ALL),
    ("POST reports", ALL, {"name": "Q4", "datasets": ["lake.sales.orders"]}),
    ("GET reports/{id:recorded}", ALL),
    ("GET reports/{id:recorded}/pack", ["analyst", *AUDITORS]),
    ("GET tokens", ALL),
    ("GET board", ALL),
    ("GET board/tables", ALL),
    ("POST bulk?dry_run", SURVEYORS, {"action": "run", "tables": ["lake.*"]}),
    ("POST contracts/apply", TEAM, {"files": [{"path": "fresh.yaml", "text": CONTRACT}]}),
    (
        "POST lineage/sql",
        TEAM,
        {"source": "lake", "name": "etl", "files": [{"path": "fresh.sql", "text": "FROM orders"}]},
    ),
    ("GET datasets/{fqn:fresh}/draft", TEAM),
    ("GET sources/{name:source}/survey", SURVEYORS),
    ("POST sources/{name:source}/survey?dry_run", SURVEYORS, {}),
    ("DELETE sources/{name:source}/survey", SURVEYORS, Missing),
    ("POST tokens", ALL, {"label": "A notebook"}),
    ("DELETE tokens/{id:token}?account=spare@example.com", ADMIN),
]

# Who may open and send each.
FORMS = [
    ("/portal/certify", TEAM, {"table_fqn": "lake.sales.fresh"}),
    ("/datasets/{fqn:pending}/withdraw", [*REVIEWERS, *REQUESTER], {}),
    ("/datasets/{fqn}/revoke", OWNER, WHY),
    ("/datasets/{fqn}/deprecate", REVIEWERS, WHY),
    ("/datasets/{fqn}/review", REVIEWERS, WHY),
    ("/datasets/{fqn:pending}/downgrade", REVIEWERS, WHY),
    ("/datasets/{fqn}/rename", [*OWNER, *ADMIN], RENAME),
    ("/datasets/{fqn:outside}/remove", [*TEAM, *ADMIN], {}),
    ("/datasets/{fqn}/backfill", TEAM, WHY),
    ("/tasks/deputy", ALL, {"deputy": "spare@example.com", "until": "{tomorrow}"}),
    ("/tasks/handover", ALL, {"successor": "spare@example.com"}),
    ("/datasets/{fqn}/notes", REVIEWERS, WHY | {"known_limitations": "No refunds"}),
    ("/datasets/{fqn:fresh}/settings", ["owner", "admin"], {"steward": "steward@example.com"}),
    ("/datasets/{fqn:fresh}/schedule", [*TEAM, *ADMIN], {"refresh": "0 6 * * *"}),
    ("/datasets/{fqn}/exception", OWNER, EXCEPTION),
    ("/datasets/{fqn:delta}/replay", TEAM, {"days": "1"}),
    ("/datasets/{fqn:pending}/exhibit", REVIEWERS, EXHIBIT),
    ("/datasets/{fqn}/opinion", ALL, {"useful": "true", "minutes_saved": "5", "confidence": "4"}),
    ("/datasets/{fqn}/feedback", ALL, FEEDBACK),
    ("/datasets/{fqn}/feedback/answer?id={feedback}", TEAM, {"answer": "Mended"}),
    ("/runs/{id:run}/dismiss", REVIEWERS, WHY),
    ("/incidents/{id:incident}/take", TEAM, {}),
    ("/incidents/{id:incident}/fix", TEAM, {"fix": "Loaded again"}),
    ("/tokens/new", ALL, {"label": "A notebook"}),
    ("/tokens/password", ALL, {}),
    ("/admin/people/new", ADMIN, {"email": "new@example.com", "roles": "analyst"}),
    ("/admin/people/{email}/access", ADMIN, {}),
    ("/admin/people/{email}/roles", ADMIN, {"roles": "analyst"}),
    ("/admin/people/{email}/handover", ADMIN, SUCCESSOR),
    ("/audit/record", ALL, {"name": "Q4", "datasets": "lake.sales.orders"}),
    ("/audit/extends", ALL, {"checkpoint": "{checkpoint}"}),
    ("/audit/keys/rotate", ADMIN, {}),
    ("/audit/keys/{id:key}/compromised", ADMIN, WHY),
    ("/admin/sources/edit?name=lake", ADMIN, {"readers": "finance"}),
    ("/admin/sources/remove?name=empty", ADMIN, {}),
    ("/admin/sources/origins", ADMIN, {"names": "lake.sales.fresh"}),
    ("/policies/edit?based_on=review", ADMIN, {"name": "board"}),
    ("/governance/certifications/import", ADMIN, {"body": IMPORT}),
    ("/governance/contracts/{fqn:fresh}/edit", TEAM, {"text": CONTRACT, "action": "save"}),
    ("/lineage/upload", TEAM, {"body": "{event}"}),
    ("/lineage/migration", REVIEWERS, WHY | {"name": "lake.sales.fresh"}),
    ("/lineage/forget?job={job}", ADMIN, WHY),
]

PAGES = """
    /governance /governance/signs /governance/outcomes /governance/outcomes.csv /governance/certifications
    /governance/approvals /governance/changes /governance/contracts /governance/contracts/{fqn} /governance/sla
    /governance/search /ai-assistant /explore /data-quality/catalog-browser /datasets/{fqn} /runs/{id:run} /query
    /incidents /incidents/{id:incident} /inbox /tasks /tokens /audit /audit/past?table_fqn={fqn}&as_of={today}
    /audit/reports/{id:recorded} /verify /policies /datasets/{fqn}/diff /badges/{file}
    /governance/onboarding /governance/onboarding/tables /dashboards
"""

OTHERS = [
    *[(f"GET {path}", ALL) for path in PAGES.split()],
    *[(f"GET /admin/{page}", ADMIN) for page in ["people", "sources", "outbox", "health"]],
    *[(f"POST /admin/health/{action}", ADMIN, Missing) for action in ["test", "sync"]],
    *[
        (f"GET /scim/v2/{name}", ADMIN)
        for name in ["Users", "Groups", "ServiceProviderConfig", "ResourceTypes", "Schemas"]
    ],
    ("POST /scim/v2/Users", ADMIN, '{"userName": "new@example.com"}'),
    ("POST /scim/v2/Groups", ADMIN, '{"displayName": "Finance"}'),
    *[
        (f"{method} /scim/v2/{kind}/{{id:nothing}}", ADMIN, Missing, '{"displayName": "A", "Operations": []}')
        for kind in ["Users", "Groups"]
        for method in ["GET", "PUT", "PATCH", "DELETE"]
    ],
    *[
        (f"GET {path}", PUBLIC)
        for path in ["/", "/healthz", "/readyz", "/sign-in", "/assets/portal.css", "/assets/mark.svg"]
    ],
    ("GET /metrics", ALL),
    ("GET /datasets/{fqn}/reads", [*OWNER, *AUDITORS]),
    ("GET /join/{code}", PUBLIC),
    ("POST /join/{code}", PUBLIC, {"email": "spare@example.com", "password": "a long enough password"}),
    ("POST /sign-in", PUBLIC, {"email": "member@example.com", "password": "a long enough password"}),
    ("POST /sign-out", ALL, {}),
    ("POST /governance/certifications", TEAM, '{"table_fqn": "lake.sales.fresh"}'),
    ("POST /governance/certifications/approve", REVIEWERS, '{"cert_id": "{pending_id}", "action": "approve"}'),
    ("POST /portal/decide", REVIEWERS, {"cert_id": "{pending_id}", "action": "approve", "revision": "{revision}"}),
    ("POST /ai-assistant", ALL, {"q": "Which table has the orders?"}),
    ("POST /mcp", ALL, '{"jsonrpc": "2.0", "id": 1, "method": "tools/list"}'),
    ("GET /sign-in/oidc", PUBLIC, Missing),
    ("GET /sign-in/oidc/callback", PUBLIC, Missing),
    ("POST /query", READERS, RAW_SQL),
    ("POST /verify", ALL, {"bundle": "{bundle}", "key": "{verifier}"}),
    ("POST /datasets/{fqn}/run", TEAM, {}),
    ("POST /datasets/{fqn:broken}/exception/end", OWNER, {"consumer": "{consumer}"}),
    ("POST /datasets/{fqn}/subscription", ALL, {"subscribed": "true"}),
    ("POST /inbox/read", ALL, {}),
    ("GET /governance/onboarding/surveys/{name:source}", SURVEYORS),
    ("POST /governance/onboarding/surveys/{name:source}", SURVEYORS, {"minutes": "1", "max_gib": "1"}),
    ("POST /governance/onboarding/surveys/{name:source}/stop", SURVEYORS, Missing),
    ("GET /governance/onboarding/bulk?action=run&tables={fqn}", SURVEYORS),
    ("POST /governance/onboarding/bulk?action=set&tables={fqn}", SURVEYORS, {"action": "set", "tables": "{fqn}"}),
    ("POST /tokens/revoke", ALL, Missing),
    ("POST /admin/people/{email}/disabled", ADMIN, {"disabled": "true"}),
    ("POST /admin/outbox/retry", ADMIN, Missing),
    ("POST /audit/check", AUDITORS, {}),
    ("POST /policies/cancel?name=review&from=2999-01-01", ADMIN, Missing),
]

ROWS = [
    *[(call.replace(" ", " /api/v1/"), *rest) for call, *rest in API],
    *[(f"GET {path}", may) for path, may, _ in FORMS],
    *[(f"POST {path}", may, body) for path, may, body in FORMS],
    *OTHERS,
]
