"""Metabase's API, from its documentation, on a plan that can verify content."""

from engines.stand_in import StandIn

from . import SECRET, THEIRS

SQL = "SELECT * FROM sales.orders JOIN {{#1-base}} b ON b.id = orders.id [[WHERE orders.id = {{id}}]]"


class Metabase(StandIn):
    settings = "sources = {lake = ['Prod']}"

    def __init__(self):
        tables = [{"id": id, "db_id": id, "schema": "sales", "name": "orders", "description": THEIRS} for id in [1, 2]]
        queries = [
            {"type": "query", "query": {"source-table": 2}},
            {"stages": [{"native": SQL, "template-tags": {"#1-base": {"card-id": 1}}}]},
            {"type": "query", "query": {"source-table": "card__2"}},
            {"stages": [{"source-table": 2, "fields": [["field", {"source-field": 8}, 9]]}]},
        ]
        cards = [
            {"id": id, "name": "A question", "database_id": 2, "dataset_query": query}
            for id, query in enumerate(queries, 1)
        ]
        dashboards = [
            {"id": id, "name": name, "creator_id": 5, "description": THEIRS, "moderation_reviews": []}
            | {"dashcards": [{"card_id": None}, {"card_id": card, "series": []}]}
            for id, name, card in [(1, "Revenue", 3), (2, "Mixed", 4)]
        ]
        self.lists = {"table": tables, "card": cards, "dashboard": dashboards}

    def shown(self, copy=False):
        dashboard = self.lists["dashboard"][copy]
        is_verified = any(review["status"] == "verified" for review in dashboard["moderation_reviews"])
        return is_verified, self.lists["table"][not copy]["description"]

    def edit(self):
        self.lists["table"][1]["description"] = f"{THEIRS}\n[Hallmark: certified]"

    def answer(self, request):
        if request.headers["x-api-key"] != SECRET:
            return 401, "Unauthenticated"
        match request.parts[1:]:
            case ["user", "current"] | ["session", "properties"]:
                return 200, {"token-features": {"content_verification": True}}
            case ["user"]:
                return 200, {"data": [{"id": 5, "email": "analyst@example.com"}]}
            case ["database"]:
                return 200, {"data": [{"id": 1, "name": "Dev"}, {"id": 2, "name": "Prod"}]}
            case ["field", "9"]:
                return 200, {"table_id": 1}
            case ["moderation-review"]:
                review = request.json() | {"most_recent": True}
                self.lists[review["moderated_item_type"]][review["moderated_item_id"] - 1]["moderation_reviews"] = [
                    review
                ]
                return 200, review
            case [kind]:
                return 200, self.lists[kind]
            case [kind, id]:
                self.lists[kind][int(id) - 1] |= request.json() if request.method == "PUT" else {}
                return 200, self.lists[kind][int(id) - 1]
