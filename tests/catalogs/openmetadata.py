"""OpenMetadata's API for tables, from its schemas."""

import copy
from uuid import uuid4

from engines.stand_in import StandIn

from . import SECRET, THEIRS

LABEL = {"source": "Classification", "labelType": "Manual", "state": "Confirmed"}


def named(kind, name):
    return {"id": str(uuid4()), "type": kind, "name": name}


class OpenMetadata(StandIn):
    settings = "sources = {lake = ['prod']}"

    def __init__(self):
        self.user, self.versions = named("user", "sample"), []
        contact = {"name": "contact", "dataType": "TEXT", "tags": [LABEL | {"tagFQN": "PII.Sensitive"}]}
        self.tables = [
            {
                "id": str(uuid4()),
                "name": "orders",
                "fullyQualifiedName": f"{service}.lake.sales.orders",
                "description": THEIRS,
            }
            | {"service": named("databaseService", service), "database": named("database", "lake")}
            | {"databaseSchema": named("databaseSchema", "sales"), "owners": [self.user]}
            | {"domains": [named("domain", "Finance")], "columns": [{"name": "id", "dataType": "INT"}, contact]}
            for service in ["dev", "prod"]
        ]

    def shown(self, copy=False):
        table = self.tables[not copy]
        return "certification" in table, table["description"]

    def edit(self):
        gold = {"tagLabel": LABEL | {"tagFQN": "Certification.Gold"}, "appliedDate": 1, "expiryDate": 2}
        self.tables[1] |= {"description": THEIRS, "certification": gold}

    def answer(self, request):
        if request.headers["authorization"] != f"Bearer {SECRET}":
            return 401, {}
        match request.method, request.parts[2:]:
            case "GET", ["users" | "teams" as kind]:
                return 200, {"data": [self.user | {"email": "owner@example.com"}] * (kind == "users"), "paging": {}}
            case "GET", ["tables"]:
                start = int(request.query.get("after", 0))
                return 200, {"data": self.tables[start : start + 1], "paging": {} if start else {"after": "1"}}
            case method, ["tables", id]:
                table = next(table for table in self.tables if table["id"] == id)
                if method == "PATCH" and request.headers.get_all("content-type") != ["application/json-patch+json"]:
                    return 415, {}
                for change in request.json() if method == "PATCH" else []:
                    name = change["path"].removeprefix("/")
                    table.update({name: change["value"]}) if change["op"] == "add" else table.pop(name)
                table["description"] = table["description"].replace("@", "&#64;")
                self.versions.append(copy.deepcopy(table))
                return 200, table
