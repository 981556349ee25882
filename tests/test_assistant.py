"""The assistant, on an endpoint that answers from a script: well, badly, and not at all."""

import json
import shutil
import threading
import time
from contextlib import contextmanager
from copy import copy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browsing import NARROW, WIDE, press, violations
from playwright.sync_api import expect
from shop import GREEN, LATE, OLD, RAW, ROWS, WRONG, open_shop

KEY = "sk-s3cret"
CELLS = ["700.25", "777.25", "hidden@example.com", "Troms", "Ushuaia"]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert (self.path, self.headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
        self.server.heard.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        reply = self.server.script.pop(0)
        status, body = reply() if callable(reply) else reply
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


def says(text, **choice):
    return 200, json.dumps({"choices": [{"message": {"content": text}, **choice}]})


def calls(name, arguments):
    call = {"id": "c1", "type": "function", "function": {"name": name, "arguments": arguments}}
    return 200, json.dumps({"choices": [{"message": {"content": None, "tool_calls": [call]}}]})


def queries(sql):
    return calls("run_query", json.dumps({"sql": sql}))


@pytest.fixture(scope="module")
def stocked(tmp_path_factory):
    return open_shop(tmp_path_factory.mktemp("assistant"), KEY=KEY)


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.heard, mock.script = [], []
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        yield mock
        mock.shutdown()


@pytest.fixture
def serving(stocked, model, tmp_path):
    @contextmanager
    def serve(more=""):
        server = copy(stocked)
        server.folder = shutil.copytree(stocked.folder, tmp_path / "home")
        with (server.folder / "hallmark.toml").open("a") as file:
            file.write(f"[assistant]\nurl = 'http://127.0.0.1:{model.server_port}/v1/'\n")
            file.write(f"model = 'scripted'\ntoken_env = 'KEY'\n{more}")

        def ask(*script, role="engineer"):
            model.heard, model.script = [], list(script)
            answer = server.run(role, "ask", "What is our revenue?")
            assert not model.script
            return answer

        server.ask = ask
        with (tmp_path / "log").open("w") as server.log, server:
            yield server
        assert KEY not in (tmp_path / "log").read_text()

    return serve


def results(model):
    return [json.loads(message["content"]) for message in model.heard[-1]["messages"] if message["role"] == "tool"]


def test_with_no_model_it_answers_from_search(stocked):
    with stocked:
        answer = stocked.run("consumer", "ask", "Which table has our revenue?")
        assert answer["model"] is None and answer["answer"].startswith(f"Use this one: {GREEN} is certified")
        assert stocked.run("consumer", "ask", "Any penguins?")["tables"] == []
        assert stocked.run("consumer", "ask", "Is lake.sales.penguins certified?")["tables"] == []
        assert stocked.run("consumer", "ask", "Which sales table has payroll?")["tables"] == []
        assert stocked.run("consumer", "ask", "Can I trust `sales.revenue_wrong`?")["answer"].startswith(
            f"{WRONG} is revoked"
        )
        for question, start in [
            ("Can I trust revenue_v1?", "lake.sales.revenue_v1 is deprecated"),
            ("Can I trust revenue?", f"{RAW} is not certified"),
            ("Can I trust revenue_legacy?", "No table fits all of that. The nearest does not mention `legacy`"),
            ("Which table has revenue from penguins?", "No table fits all of that"),
        ]:
            assert stocked.run("consumer", "ask", question)["answer"].startswith(start)
            assert "Use this one" not in stocked.text(f"/ai-assistant?q={question.replace(' ', '+')}", "consumer")
        assert "you named has no green badge" in stocked.text(f"/ai-assistant?q=Is+{RAW}+certified", "consumer")
        assert "at risk" in stocked.command("consumer", "search", "revenue").stdout


def test_no_cell_reaches_the_model_unless_an_admin_allows_it(serving, model):
    with serving() as server:
        answer = server.ask(
            calls("describe_dataset", {"fqn": GREEN}),
            queries(f"SELECT CAST(city AS INT) FROM {GREEN};"),
            queries(f"SELECT totl FROM {GREEN}; -- the total"),
            queries(f"SELECT sum(amount) AS total FROM {GREEN}"),
            says("<think>Easy.</think> The result shows the total."),
            role="consumer",
        )
    assert not [cell for cell in CELLS if cell in json.dumps(model.heard)]
    _, on_rows, misspelt, ran = results(model)
    assert "while it read rows" in on_rows["error"] and "totl" in misspelt["error"] and "row_count" not in ran
    assert "Cannot cast" in answer["queries"][0]["error"] and answer["queries"][2]["answer"]["rows"] == [[777.25]]
    assert (answer["answer"], answer["model"]) == ("The result shows the total.", "scripted")
    assert [table["fqn"] for table in answer["tables"]] == [GREEN]
    assert len(answer["warnings"]) == 1 and "not shown the rows" in answer["warnings"][0]


def test_rows_that_are_allowed_go_with_classified_columns_masked(serving, model):
    with serving("send_rows = true") as server:
        answer = server.ask(queries(f"SELECT city, lower(email) FROM {GREEN} ORDER BY id"), says("Two cities."))
    assert results(model)[0]["rows"] == [["Tromsø", "***"], ["Ushuaia", None]]
    assert answer["queries"][0]["answer"]["rows"][0][1] == "***" and answer["warnings"] == []


def test_it_is_steered_to_the_certified_table_and_labelled_if_it_insists(serving, model):
    with serving("send_rows = true") as server:
        for fqn, words in [(RAW, "is not certified"), (OLD, "is deprecated"), (LATE, "is at risk")]:
            query = queries(f"SELECT count(*) FROM {fqn}")
            answer = server.ask(query, query, says("This comes from fully certified data."))
            steered, ran = results(model)
            assert f"may fit: {GREEN}" in steered["error"] and "rows" in ran
            assert [query["answer"] is None for query in answer["queries"]] == [True, False]
            [warning] = answer["warnings"]
            assert f"without a green badge. {fqn} {words}" in warning and not answer["tables"][0]["green"]

        invented = server.ask(says("Revenue was 9 million, says `revenue_v2`.", finish_reason="length"))
        for words in ["read no table", "cut short", f"{OLD} is deprecated"]:
            assert words in " ".join(invented["warnings"])
        assert [table["fqn"] for table in invented["tables"]] == [OLD, GREEN] and GREEN in invented["warnings"][-1]
        for words, named in [
            ("The `revenue` one is sound.", [RAW]),
            ("Use the revenue table.", [RAW]),
            ("Revenue rose.", []),
        ]:
            answer = server.ask(queries(f"SELECT 1 FROM {GREEN}"), says(words))
            assert [table["fqn"] for table in answer["tables"][1:]] == named and len(answer["warnings"]) == len(named)


def test_rows_that_no_run_has_passed_are_not_called_certified(serving, model):
    with serving("send_rows = true") as server:
        (server.folder / "lake/sales/takings.csv").write_text(ROWS + "2,1,,Oslo\n")
        answer = server.ask(queries(f"SELECT count(*) FROM {GREEN}"), says("Three certified rows."))
    said = f"The badge of {GREEN} does not vouch for these rows: it has changed since it was last measured."
    assert answer["warnings"] == results(model)[0]["warnings"] == [said]


def test_the_model_has_only_the_askers_rights_and_can_decide_nothing(serving, model):
    with serving("send_rows = true") as server:
        before = server.get("changes")
        answer = server.ask(
            queries(f"SELECT * FROM {RAW}"),
            queries(f"SELECT * FROM {RAW}"),
            queries(f"DROP TABLE {GREEN}"),
            calls("approve", "{}"),
            calls("run_query", '{"sql": "SELECT'),
            calls("explain_badge", "[]"),
            says("I could not."),
            role="consumer",
        )
        assert server.get("changes") == before
    assert [list(result) for result in results(model)] == [["error"]] * 6 and "only engineers" in results(model)[1][
        "error"
    ]
    assert not [cell for cell in CELLS if cell in json.dumps([model.heard, answer])]


def test_a_model_that_fails_leaves_the_answer_to_search(serving, model):
    looping = [queries(f"SELECT 1 FROM {GREEN}")] * 3
    with serving("max_steps = 3\ntimeout_seconds = 6") as server:
        for script, words in [
            ([(401, json.dumps({"error": {"message": f"{KEY} is wrong"}}))], "answered 401"),
            ([(200, "<html>")], "not a chat completion"),
            ([(200, '{"choices": []}')], "not a chat completion"),
            ([says(" ")], "was empty"),
            ([says("x" * 5_000_000)], "over 4 MiB"),
            ([lambda: time.sleep(7) or says("Late")], "`timeout_seconds`"),
            (looping, "`max_steps`"),
        ]:
            answer = server.ask(*script)
            assert words in answer["warnings"][0] and KEY not in json.dumps(answer)
            assert answer["model"] is None and answer["tables"][0]["fqn"] == GREEN
        assert [call.get("tool_choice") for call in model.heard] == [None, None, "none"] and len(answer["queries"]) == 2
        model.shutdown()
        model.server_close()
        assert "cannot be reached" in server.ask()["warnings"][0]


def test_the_page_shows_the_sql_the_rows_and_each_badge(serving, model, browser):
    with serving() as server:
        headers = {"authorization": f"Bearer {server.tokens['engineer'].strip()}"}
        page = browser.new_page(base_url=server.url, extra_http_headers=headers, viewport=WIDE)
        page.goto("/ai-assistant?q=revenue")
        expect(page.locator(".answer").first).to_contain_text("Use this one")
        assert model.heard == []

        sql = f"SELECT city, sum(g.amount) AS revenue FROM {GREEN} g JOIN {OLD} USING (city) GROUP BY city"
        model.script = [queries(sql), says("<b>By city</b>, as below.")]
        press(page, "Ask")
        expect(page.locator(".answer")).to_contain_text("<b>By city</b>")
        expect(page.locator("pre").last).to_have_text(sql)
        expect(page.get_by_role("cell", name="700.25")).to_be_visible()
        expect(page.get_by_role("status").first).to_contain_text(f"{OLD} is deprecated")
        expect(page.locator(f"[data-table='{OLD}']").first).to_have_attribute("data-badge", "deprecated")
        for size in [WIDE, NARROW]:
            page.set_viewport_size(size)
            assert not violations(page)
        page.close()
