"""Tableau's REST API, in XML and in JSON, and two lists of its Metadata API. A sign-in ends the one before."""

from xml.etree import ElementTree

from engines.process import fresh_name
from engines.stand_in import StandIn

from . import SECRET, THEIRS


def element(name, content):
    made = ElementTree.Element(name, {key: value for key, value in content.items() if isinstance(value, str)})
    for key, value in content.items():
        made.extend(
            element(key, one)
            for one in ([value] if isinstance(value, dict) else value if isinstance(value, list) else [])
        )
    return made


def named(host):
    return {
        "name": "Orders (live)",
        "schema": "sales",
        "fullName": "[sales].[orders]",
        "database": {"name": "lake", "hostName": host},
    }


class Tableau(StandIn):
    settings = "username = 'sample'\nsite = 'shop'\nsources = {lake = ['prod']}"

    def __init__(self):
        self.tables = {
            host: {"id": host, "isCertified": "false", "certificationNote": THEIRS} for host in ["dev", "prod"]
        }
        self.warnings, self.token = [], None

    def shown(self, copy=False):
        table = self.tables["dev" if copy else "prod"]
        warnings = [warning["message"] for warning in self.warnings if warning["contentId"] == table["id"]]
        assert warnings == [
            part for part in table["certificationNote"].split("\n") if "at risk" in part or "revoked" in part
        ]
        return table["isCertified"] == "true", table["certificationNote"]

    def edit(self):
        self.tables["prod"] |= {"isCertified": "true", "certificationNote": THEIRS}
        self.warnings.clear()

    def answer(self, request):
        if request.parts[1] == "metadata":
            return self.graphql(request.json()) if request.headers["x-tableau-auth"] == self.token else (401, {})
        status, body = self.rest(request, ElementTree.fromstring(request.body)[0] if request.body else None)
        if status == 204 or request.headers["accept"] == "application/json":
            return status, body or b""
        return status, ElementTree.tostring(element("tsResponse", body | {"xmlns": "http://tableau.com/api"}))

    def rest(self, request, sent):
        if request.parts[2:] == ["auth", "signin"]:
            if (sent.get("personalAccessTokenSecret"), sent.find("site").get("contentUrl")) != (SECRET, "shop"):
                return 401, {}
            self.token = fresh_name()
            return 200, {
                "credentials": {"token": self.token, "site": {"id": "s1", "contentUrl": "shop"}, "user": {"id": "u1"}}
            }
        if request.headers["x-tableau-auth"] != self.token:
            return 401, {}
        match request.method, request.parts[4:]:
            case method, ["tables", id]:
                self.tables[id] |= sent.attrib if method == "PUT" else {}
                return 200, {"table": self.tables[id] | {"name": "orders"}}
            case method, ["dataQualityWarnings", "table", id]:
                self.warnings += [sent.attrib | {"id": fresh_name(), "contentId": id}] if method == "POST" else []
                return 200, {
                    "dataQualityWarningList": {
                        "dataQualityWarning": [one for one in self.warnings if one["contentId"] == id]
                    }
                }
            case method, ["dataQualityWarnings", id]:
                warning = next(one for one in self.warnings if one["id"] == id)
                warning.update(sent.attrib) if method == "PUT" else self.warnings.remove(warning)
                return (200, {"dataQualityWarning": warning}) if method == "PUT" else (204, None)

    def graphql(self, asked):
        owner = {"owner": {"email": None, "username": "analyst@example.com"}, "vizportalUrlId": "7"}
        nodes = [
            owner
            | {
                "luid": name,
                "name": name,
                "upstreamTables": [named("prod")],
                "containsUnsupportedCustomSql": name == "Mixed",
            }
            for name in ["Revenue", "Mixed"]
        ]
        if "databaseTablesConnection" in asked["query"]:
            nodes = [
                named(id)
                | {
                    "luid": id,
                    "isCertified": table["isCertified"] == "true",
                    "certificationNote": table["certificationNote"],
                }
                | {
                    "dataQualityWarnings": [
                        {"message": one["message"], "isActive": one["isActive"] == "true", "warningType": one["type"]}
                        for one in self.warnings
                        if one["contentId"] == id
                    ]
                }
                for id, table in self.tables.items()
            ]
        start = int(asked["variables"]["after"] or 0)
        return 200, {
            "data": {
                "page": {"nodes": nodes[start : start + 1], "pageInfo": {"hasNextPage": not start, "endCursor": "1"}}
            }
        }
