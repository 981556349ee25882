"""Runs in a maker's own environment, and has its client judge a stand-in and what Hallmark sent to it.

Arguments: the tool, the stand-in's address and its secret. Standard input has the requests' bodies, as JSON.
"""

import json
import sys


def datahub(url, secret, bodies):
    from datahub.emitter.mcp import MetadataChangeProposalWrapper
    from datahub.ingestion.graph.client import DatahubClientConfig, DataHubGraph
    from datahub.specific.dataset import DatasetPatchBuilder

    for proposal in (body["proposal"] for body in bodies):
        if proposal["changeType"] == "UPSERT":
            assert MetadataChangeProposalWrapper.from_obj(proposal).validate()
            continue
        patch, builder = json.loads(proposal["aspect"]["value"]), DatasetPatchBuilder(proposal["entityUrn"])
        for change in patch["patch"]:
            name = change["path"].split("/")[2]
            if change["op"] == "add":
                builder.set_structured_property(name, change["value"]["values"][0]["string"])
            else:
                builder.remove_structured_property(name)
        [theirs] = (one.to_obj() for one in builder.build())
        assert json.loads(theirs["aspect"].pop("value")) == patch
        assert theirs == proposal | {"aspect": {"contentType": proposal["aspect"]["contentType"]}}
    graph = DataHubGraph(DatahubClientConfig(server=url, token=secret))
    [aspects] = graph.scroll_entities(entity_names=["dataset"], scroll_id="1").entities.values()
    return sorted(aspects)


def openmetadata(_url, _secret, tables):
    import types
    from pathlib import Path

    # Only the generated schemas are wanted, and the package's own start needs every database driver.
    sys.path.append(str(next(Path(sys.argv[4]).glob("lib/*/site-packages"))))
    sys.modules["metadata"] = types.ModuleType("metadata")
    sys.modules["metadata"].__path__ = [f"{sys.path[-1]}/metadata"]
    from metadata.generated.schema.entity.data.table import Table

    tiers = [Table.model_validate(table).certification for table in tables]
    return sorted({tier.tagLabel.tagFQN.root for tier in tiers if tier})


def tableau(url, secret, _bodies):
    import tableauserverclient as client

    server = client.Server(url)
    server.version = "3.19"
    server.auth.sign_in(client.PersonalAccessTokenAuth("sample", secret, "shop"))
    table = server.tables.get_by_id("prod")
    server.tables.populate_dqw(table)
    found = [table.certified, [(warning.warning_type, warning.active, warning.message[:18]) for warning in table.dqws]]
    table.certified = True
    return [*found, server.tables.update(table).certified]


print(json.dumps(globals()[sys.argv[1]](sys.argv[2], sys.argv[3], json.load(sys.stdin))))
