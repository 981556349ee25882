"""SCIM, with the requests of Okta and Entra. An independent library validates each answer."""

from urllib.parse import quote

import pytest
from scim2_models import Error, Group, ListResponse, ResourceType, Schema, ServiceProviderConfig, User
from servers import Server

SETTINGS = """
public_url = "https://hallmark.example.com"
[oidc]
issuer = "https://login.example.com"
client_id = "hallmark"
roles = {steward = ["Data Stewards"]}
[sources.private]
url = "lake"
readers = ["finance"]
"""


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, SETTINGS) as server:
        yield server


def scim(server, method, path, model, body=None, status=200):
    answer = server.send("admin", method, f"/scim/v2/{path}", body)
    assert answer.status == status, answer
    assert model is None or answer.headers["content-type"] == "application/scim+json"
    return model and model.model_validate_json(answer.body)


def user(server, name):
    [found] = scim(
        server, "GET", "Users?filter=" + quote(f'userName eq "{name}@Example.com"'), ListResponse[User]
    ).resources
    return found


def patch(server, path, model, *operations, status=200):
    return scim(server, "PATCH", path, model, {"Operations": operations}, status)


def account(server, name):
    return next(one for one in server.get("accounts")["items"] if one["email"] == f"{name}@example.com")


@pytest.mark.parametrize(
    "operations",
    [
        [{"op": "replace", "value": {"active": False}}],
        [
            {"op": "Replace", "path": "active", "value": "False"},
            {"op": "Replace", "path": "userName", "value": "0f-x@example.com"},
        ],
    ],
    ids=["okta", "entra"],
)
def test_a_leaver_is_out_at_once_and_can_come_back(server, operations):
    path = f"Users/{user(server, 'analyst').id}"
    assert patch(server, path, User, *operations).active is False
    assert server.send("analyst", "GET", "datasets").status == 401
    assert scim(server, "PUT", path, User, {"userName": "analyst@example.com", "active": True}).active
    assert server.send("analyst", "GET", "datasets").status == 200


def test_deleting_a_user_closes_the_account_and_turns_their_tables_amber(server):
    server.certify("orders")
    path = f"Users/{user(server, 'owner').id}"
    scim(server, "DELETE", path, None, status=204)
    assert server.send("owner", "GET", "datasets").status == 401 and server.badge("orders") == "at_risk"
    scim(server, "GET", path, Error, status=404)


def test_a_new_user_has_no_role_and_mistakes_are_named(server):
    made = scim(server, "POST", "Users", User, {"userName": "New@example.com", "name": {"givenName": "Sample"}}, 201)
    assert (made.user_name, made.active, account(server, "new")["roles"]) == ("new@example.com", True, [])
    assert scim(server, "POST", "Users", Error, {"userName": "new@example.com"}, 409).scim_type == "uniqueness"
    assert "email" in scim(server, "POST", "Users", Error, {"userName": "sample"}, 400).detail
    assert scim(server, "GET", "Users?filter=title%20pr", Error, status=400).scim_type == "invalidFilter"
    rename = {"op": "replace", "path": "userName", "value": "other@example.com"}
    assert patch(server, f"Users/{made.id}", Error, rename, status=400).scim_type == "mutability"
    page = scim(server, "GET", "Users?startIndex=6&count=2", ListResponse[User])
    assert (page.total_results, len(page.resources)) == (6, 1)


def test_a_groups_members_get_its_rights_and_roles_and_lose_them(server):
    (server.folder / "lake/sales/orders.csv").write_text("id\n1\n")
    member = {"value": user(server, "engineer").id}

    def may_read():
        return server.send("engineer", "POST", "query", {"sql": "SELECT * FROM private.sales.orders"}).status == 200

    path = "Groups/" + scim(server, "POST", "Groups", Group, {"displayName": "Finance"}, 201).id
    for removal in [
        {"op": "remove", "path": f'members[value eq "{member["value"]}"]'},
        {"op": "Remove", "path": "members", "value": [member]},
        {"op": "replace", "path": "members", "value": []},
    ]:
        assert not may_read()
        assert len(patch(server, path, Group, {"op": "add", "path": "members", "value": [member]}).members) == 1
        assert may_read()
        assert not patch(server, path, Group, removal).members
    patch(server, path, Error, {"op": "remove", "path": 'members[display eq "x"]'}, status=400)
    scim(server, "PUT", path, Group, {"displayName": "Finance", "members": [member]})
    patch(server, path, Group, {"op": "replace", "value": {"id": "x", "displayName": "Data Stewards"}})
    assert not may_read() and account(server, "engineer")["roles"] == ["engineer", "steward"]
    scim(server, "POST", "Groups", Error, {"displayName": "data stewards"}, 409)
    scim(server, "DELETE", path, None, status=204)
    assert [account(server, "engineer")[key] for key in ["roles", "groups"]] == [["engineer"], []]
    assert scim(server, "GET", "Groups", ListResponse[Group]).total_results == 0
    server.command("admin", "audit", "verify", "--home", ".")


def test_the_server_describes_itself(server):
    assert scim(server, "GET", "ServiceProviderConfig", ServiceProviderConfig).patch.supported
    assert [one.name for one in scim(server, "GET", "ResourceTypes", ListResponse[ResourceType]).resources] == [
        "User",
        "Group",
    ]
    assert [one.name for one in scim(server, "GET", "Schemas", ListResponse[Schema]).resources] == ["User", "Group"]
