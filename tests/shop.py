"""Tables of every standing, for an assistant to choose among."""

from conftest import contract
from servers import EVERY_ROLE, UNIQUE_ID, Server

COLUMNS = [
    *UNIQUE_ID,
    {"name": "amount", "logicalType": "number", "description": "Net revenue, in euros"},
    {"name": "email", "logicalType": "string", "classification": "restricted"},
    {"name": "city", "logicalType": "string"},
]
ROWS = "id,amount,email,city\n1,700.25,hidden@example.com,Tromsø\n2,77,,Ushuaia\n"
GREEN, RAW, OLD, OLDER, WRONG, LATE = (
    f"lake.sales.{name}" for name in ["takings", "revenue", "revenue_v2", "revenue_v1", "revenue_wrong", "revenue_eu"]
)


def open_shop(folder, settings="", **secrets):
    """Stocks it and stops it. Only GREEN is green, and it is the only one not named for revenue."""
    with Server(folder, settings, EVERY_ROLE, **secrets) as server:
        ids = {}
        for fqn in [GREEN, RAW, OLD, OLDER, WRONG, LATE]:
            name = fqn.split(".")[2]
            (folder / f"lake/sales/{name}.csv").write_text(ROWS)
            if fqn != RAW:
                server.put_contract(fqn, contract(COLUMNS, name=name))
                server.measure(name)
                ids[fqn] = server.run("owner", "cert", "request", fqn, "--status", "certified")["cert_id"]
        for verb, fqn, by in [("deprecate", OLDER, OLD), ("deprecate", OLD, GREEN), ("revoke", WRONG, GREEN)]:
            server.run("owner", "cert", verb, ids[fqn], "--reason", "Counts refunds twice", "--replaced-by", by)
        (folder / "lake/sales/revenue_eu.csv").write_text(ROWS + "2,1,,Oslo\n")
        server.measure("revenue_eu")
    return server
