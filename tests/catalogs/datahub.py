"""DataHub's OpenAPI and Rest.li routes, from its Python client."""

import json

from engines.stand_in import StandIn

from . import SECRET, THEIRS

ORDERS, COPY = (f"urn:li:dataset:(urn:li:dataPlatform:postgres,lake.sales.orders,{place})" for place in ["PROD", "DEV"])
BADGE, OTHER = "urn:li:structuredProperty:hallmark.badge", "urn:li:structuredProperty:advice"
EMAIL = {
    "fieldPath": "[version=2.0].[type=struct].contact.[type=string].mail",
    "globalTags": {"tags": [{"tag": "urn:li:tag:9c"}]},
}


def holding(urn, text):
    return {"propertyUrn": urn, "values": [{"string": text}]}


class DataHub(StandIn):
    settings = "sources = {lake = ['postgres.PROD']}"

    def __init__(self):
        self.entities = {
            COPY: {},
            ORDERS: {
                "structuredProperties": {"properties": [holding(OTHER, THEIRS)]},
                "ownership": {"owners": [{"owner": "urn:li:corpuser:sample", "type": "BUSINESS_OWNER"}]},
                "domains": {"domains": ["urn:li:domain:7f"]},
                "editableDatasetProperties": {"description": THEIRS},
                "editableSchemaMetadata": {"editableSchemaFieldInfo": [EMAIL]},
            },
            "urn:li:corpuser:sample": {"corpUserInfo": {"active": True, "email": "Owner@example.com"}},
            "urn:li:domain:7f": {"domainProperties": {"name": "Finance"}},
            "urn:li:tag:9c": {"tagProperties": {"name": "PII"}},
        }

    def properties(self, urn):
        return self.entities[urn].setdefault("structuredProperties", {"properties": []})["properties"]

    def shown(self, copy=False):
        values = {one["propertyUrn"]: one["values"][0]["string"] for one in self.properties(COPY if copy else ORDERS)}
        return values.get(BADGE) == "Certified", " ".join(values.values())

    def edit(self):
        self.properties(ORDERS)[:] = [holding(OTHER, THEIRS), holding(BADGE, "Certified")]

    def entity(self, urn):
        return {"urn": urn} | {name: {"value": value} for name, value in self.entities[urn].items()}

    def answer(self, request):
        if request.parts == ["config"]:
            return 200, {"noCode": "true"}
        if request.headers["authorization"] != f"Bearer {SECRET}":
            return 401, {}
        match request.parts:
            case ["openapi", "v3", "entity", "scroll"]:
                urns = [urn for urn in self.entities if urn.split(":")[2] in request.json()["entities"]]
                start = int(request.query.get("scrollId", 0))
                more = {"scrollId": str(start + 1)} if urns[start + 1 :] else {}
                return 200, {"entities": [self.entity(urn) for urn in urns[start : start + 1]]} | more
            case ["openapi", "v3", "entity", _, urn]:
                return (200, self.entity(urn)) if urn in self.entities else (404, {})
            case ["aspects"]:
                return self.ingest(request.json()["proposal"])

    def ingest(self, proposal):
        urn, value = proposal["entityUrn"], json.loads(proposal["aspect"]["value"].encode("ascii"))
        if proposal["changeType"] == "UPSERT":
            self.entities.setdefault(urn, {})[proposal["aspectName"]] = value
        for change in value["patch"] if proposal["changeType"] == "PATCH" else []:
            name = change["path"].split("/")[2]
            allowed = self.entities[name]["propertyDefinition"].get("allowedValues")
            if change["op"] == "add" and allowed and {"value": change["value"]["values"][0]} not in allowed:
                return 422, {"message": "The value is not allowed"}
            kept = [one for one in self.properties(urn) if one["propertyUrn"] != name]
            self.properties(urn)[:] = kept + [change["value"]] * (change["op"] == "add")
        return 200, {"value": urn}
