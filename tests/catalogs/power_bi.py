"""Entra's token endpoint, Power BI's admin scanner and Fabric's items, from their documentation."""

from engines.stand_in import StandIn

from . import SECRET, THEIRS


def table(host):
    expression = f'let S = PostgreSQL.Database("{host}", "lake"), T = S{{[Schema="sales",Item="orders"]}}[Data] in T'
    return {"name": "Orders", "source": [{"expression": expression}]}


class PowerBi(StandIn):
    def __init__(self):
        self.reports = [
            {"id": name, "name": name, "datasetId": name, "description": THEIRS, "createdBy": "analyst@example.com"}
            for name in ["Revenue", "Mixed"]
        ]

    @property
    def settings(self):
        return f"username = 'client'\ntoken_url = '{self.origin}/token'\nsources = {{lake = ['prod']}}"

    def shown(self, copy=False):
        return "[Hallmark: certified" in (text := self.reports[copy]["description"]), text

    def edit(self):
        self.reports[0]["description"] = f"{THEIRS}\n[Hallmark: certified]"

    def answer(self, request):
        if request.parts == ["token"]:
            return (200, {"access_token": "issued"}) if request.form()["client_secret"] == SECRET else (401, {})
        if request.headers["authorization"] != "Bearer issued":
            return 401, {}
        match request.parts[-2:]:
            case [_, "modified"]:
                return 200, [{"id": "w1"}]
            case [_, "getInfo"] | ["scanStatus", "scan"]:
                return 200, {"id": "scan", "status": "Succeeded"}
            case ["scanResult", "scan"]:
                models = [{"id": "Revenue", "tables": [table("prod"), {"name": "LocalDateTable_1"}]}]
                models += [{"id": "Mixed", "tables": [table("prod"), table("dev")]}]
                return 200, {"workspaces": [{"id": "w1", "reports": self.reports, "datasets": models}]}
            case ["items", id]:
                report = next(report for report in self.reports if report["id"] == id)
                if request.method == "PATCH" and len(request.json()["description"]) > 256:
                    return 400, {"message": "The description is too long"}
                report |= request.json() if request.method == "PATCH" else {}
                return 200, report
