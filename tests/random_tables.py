"""Seeded tables of awkward values, and a contract that puts every kind of rule to them."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

NAN, INF = float("nan"), float("inf")
TEXTS = [
    "",
    " ",
    "a",
    "A",
    "a ",
    "ab",
    "é",
    "É",
    "ß",
    "😀",
    "a😀b",
    "x\n",
    "\nx",
    "a\r",
    "12",
    "٤٢",
    "it's",
    "a\\b",
    "%",
]
TEXTS += ['"q"', "${env:HOME}", "a b", "a_b", "éa", "ana@example.com", "10.0.0.1", "::1", "Z", "a" * 300, "K", "\u212a"]
PATTERNS = ["^a", "x$", "^x", r"^\d+$", r"^\w+$", r"\s", "^.$", "^.{3}$", r"\ba\b", "(?i)^k$", "(?m)^x$", "[^a]", "^$"]
PATTERNS += ["^a{256,400}$", "^(a|é)+?$", r"\\", "'", r"\$\{", "^[[:upper:]]$", r"^\p{Lu}", "^a.$", "(?s)^x.$", "[]a-]"]
# Around both changes of the clocks in Berlin, and the days before the time of the run.
MOMENTS = [datetime(2025, 3, 30, 2, 30), datetime(2025, 10, 26, 2, 30), datetime(1969, 12, 31, 23, 59, 59, 999_999)]
MOMENTS += [datetime(2026, 3, 10, 11) - timedelta(hours=7 * n, microseconds=250_000 * n) for n in range(-2, 12)]
SPELLED = {
    "integer": ["7", " -12 ", "+3", "007", "5.00", "5.5", "x", "", "NA", "\\N", "9" * 38, "1e3", "٤"],
    "number": ["1.50", "-.5", "7", "NULL", "1,5", "--1", " 2.25", "0.1"],
    "boolean": ["true", "F", "yes", "0", "maybe", " N ", "N/A", "yeſ"],
    "date": ["2026-03-09", "2024-02-29", "2026-02-29", "2026-03-08 00:00:00", "2026-03-08 09:00:00", "soon", ""],
    "timestamp": ["2026-03-09T10:00:00Z", "2026-03-09 18:30:00.25+09", "2026-03-09 09:00:00-05:30", "2026-03-09"]
    + ["2025-10-26 02:30", "2025-03-30T02:30:00", "2026-13-01 00:00:00", "2026-03-09 25:00:00"],
    "time": ["09:30", "23:59:59.5", "24:00", "noon", "00:00:00"],
}
COLUMNS = {
    "i": (pa.int32(), [0, 1, 2, 3, -1, 7, 2**31 - 1, -(2**31)]),
    "big": (pa.int64(), [0, 1, 2, 2**53, 2**53 + 1, 2**63 - 1, -(2**63)]),
    "d": (pa.decimal128(9, 2), [Decimal(text) for text in ["0", "0.07", "0.1", "1", "2", "-2.5", "9999999.99"]]),
    "wide": (pa.decimal128(38, 10), [Decimal(text) for text in ["0", "1", "0.0000000001", "123456789012.5", "-3"]]),
    "f": (pa.float64(), [0.0, -0.0, 0.1, 0.2, 0.1 + 0.2, 1.0, 2.0, -2.5, 1234.5678, 0.07, NAN]),
    "wild": (pa.float64(), [0.0, -0.0, 5e-324, 1e300, INF, -INF, NAN, 0.1]),
    "single": (pa.float32(), [0.0, 0.1, 1.0, 2.0, 16777216.0, 1.2345678, NAN]),
    "s": (pa.string(), TEXTS),
    "other": (pa.string(), TEXTS),
    "flag": (pa.bool_(), [True, False]),
    "day": (pa.date32(), [at.date() for at in MOMENTS] + [date(2030, 1, 1)]),
    "local": (pa.timestamp("us"), MOMENTS),
    "at": (pa.timestamp("us", "UTC"), [at.replace(tzinfo=UTC) for at in MOMENTS]),
    "tags": (pa.list_(pa.string()), [[], ["a"], ["a", "a"], ["a", "A", None, None], ["é", "zz"]]),
    "vector": (pa.list_(pa.float64()), [[0.6, 0.8], [1.0, 1.0], [0.0, -0.0], [NAN, NAN], [1.0], [0.6, None]]),
    "place": (
        pa.struct([("city", pa.string()), ("zip", pa.int32()), ("floors", pa.list_(pa.int32()))]),
        [
            {"city": city, "zip": zip, "floors": floors}
            for city in ["Oslo", None]
            for zip in [1, None]
            for floors in [[1, 1], [-2], None]
        ],
    ),
} | {f"{kind}_text": (pa.string(), texts) for kind, texts in SPELLED.items()}


def tables(seed):
    draw = random.Random(seed)

    def column(kind, values, rows):
        values = draw.sample(values, max(2, len(values) * 9 // 10))
        return pa.array([None if draw.random() < 0.1 else draw.choice(values) for _ in range(rows)], kind)

    def table(rows):
        return pa.table({"id": range(rows)} | {name: column(*spec, rows) for name, spec in COLUMNS.items()})

    return {"t": table(400), "parent": table(6)}


def custom(check, **keys):
    return {"type": "custom", "engine": "hallmark", "implementation": {"check": check} | keys}


def rules(seed):
    """The properties, quality rules and SLAs of `t`."""
    draw, zone = random.Random(seed), {"defaultTimezone": ["Europe/Berlin", "UTC"][seed % 2]}

    def column(name, kind, parent=None, quality=(), **options):
        entry = {
            "name": name,
            "logicalType": kind,
            "required": True,
            "logicalTypeOptions": options,
            "quality": [*quality],
        }
        entry |= {"physicalType": "string"} if name.endswith("_text") else {}
        return entry | ({"unique": True, "relationships": [{"to": f"parent.{parent}"}]} if parent else {})

    def bounds(values):
        return {key: draw.choice(values) for key in ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"]}

    def listed(values):
        return [{"metric": "invalidValues", "arguments": {"validValues": values}, "mustBe": 0}]

    numbers = [0, 1, 0.1, 0.07, -2.5, 0.075, 2**53, 1e30, -1e30, 1e-30]
    times = ["2025-10-26 02:30:00", "2025-03-30T01:30:00Z", "2025-10-26T00:30:00Z", "2026-03-09T10:00:00.0000005Z"]
    patterns = [
        {"metric": "invalidValues", "arguments": {"pattern": regex}, "mustBe": 0, "id": regex} for regex in PATTERNS
    ]
    patterns = [check | {"id": f"pattern{position}"} for position, check in enumerate(patterns)]
    properties = [{"name": "id", "logicalType": "integer", "primaryKey": True}]
    for name, parent in [("i", "d"), ("big", "big"), ("d", "f"), ("wide", "i"), ("f", "f"), ("single", "single")]:
        step = draw.choice([2, 0.01, 0.5])
        properties.append(
            column(name, "number", parent, listed([0, 0.1, 2, 2**53]), multipleOf=step, **bounds(numbers))
        )
    properties += [
        column("wild", "number", "wild", listed([0, 1e300]), format="f32", **bounds(numbers)),
        column("s", "string", "s", listed(draw.sample(TEXTS, 15)) + patterns, minLength=2, maxLength=3),
        column("other", "string", format=draw.choice(["email", "ipv4", "ipv6", "hostname", "uri", "date-time"])),
        column("flag", "boolean", "flag", listed([True])),
        column("day", "date", "day", **bounds(["2026-03-09", "1969-12-31"]), **zone),
        column("local", "timestamp", "at", **bounds(times), **zone),
        column("at", "timestamp", "at", **bounds(times), **zone),
        column("tags", "array", minItems=1, maxItems=2, uniqueItems=True)
        | {"items": {key: value for key, value in column("", "string", "s", maxLength=1).items() if key != "name"}},
        column("vector", "vector", dimensions=2, normalized=True),
        column("place", "object", minProperties=2, required=["city"])
        | {"properties": [column("zip", "integer", "i", maximum=0), column("floors", "array", uniqueItems=True)]},
        column("integer_text", "integer", "i", **bounds(numbers)),
        column("number_text", "number", "d", multipleOf=0.5, **bounds(numbers)),
        column("boolean_text", "boolean", "flag"),
        column("date_text", "date", "day", minimum="2026-03-09"),
        column("timestamp_text", "timestamp", "at", **bounds(times), **zone),
        column("time_text", "time", maximum="12:00:00"),
    ]
    conditions = [
        "i + big > d",
        "d * i <= 7",
        "f + 0.2 = 0.3",
        "f + f = d * 2",
        "abs(i - 1) < wide",
        "f < d",
        "single = f",
    ]
    conditions += [
        "s < other",
        "s = other",
        "s >= 'a'",
        "s LIKE 'a_'",
        "s ILIKE '_A'",
        "i LIKE '1%'",
        "wild <= f",
        "flag",
    ]
    conditions += [
        "local < at",
        "length(s) = 1 OR i IS NULL",
        "NOT (i BETWEEN 1 AND 3 AND f IN (0, 0.1))",
        "abs(big) > 0",
    ]
    quality = [custom("consistency", condition=condition) | {"id": f"c{n}"} for n, condition in enumerate(conditions)]
    sums = ["i", "big", "d", "wide", "f", "single", "number_text"]
    few = {"customProperties": [{"property": "rowFilter", "value": "f < 9999 AND single < 1e9"}]}
    for name in sums:
        rule = custom("reconcile", reference="parent", measure="sum", column=name, referenceColumn="i")
        quality += [rule | {"id": f"sum_{name}"}, rule | few | {"id": f"few_{name}"}]
    quality += [
        custom("reconcile", reference="parent", measure="rows", key="id", compare=["flag", "f"]),
        custom("scope", column="at", last=9),
        custom("scope", column="local", last=9),
        custom("scope", column="s", values=["a", "é", "none"], minRows=10),
        custom("delay", **{"from": "local", "to": "at", "statistic": "median", "mustBeLessThan": "1h"}),
        custom("updateRate", column="at", over="2d", mustBeGreaterThan=1),
        custom("backlog", arrived="at", pending="flag IS NULL", measure="oldest", mustBeLessThan="1d"),
        custom("propagation", upstream="parent", key="i", upstreamKey="id", arrived="at", within="1h"),
        {"metric": "duplicateValues", "arguments": {"properties": ["i", "f", "flag"]}, "mustBe": 0},
        {"metric": "rowCount", "mustBe": 0} | few,
        {"id": "counted", "type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE i > d", "mustBe": 0} | few,
        {"id": "summed", "type": "sql", "query": "WITH t AS (SELECT d FROM t) SELECT sum(d) FROM t", "mustBe": 0} | few,
    ]
    nulls = {"type": "sql", "query": "SELECT count(*) FROM {object} WHERE {property} IS NULL", "mustBe": 0}
    properties[1]["quality"].append(nulls)
    elements = ["day", "local", "at", "timestamp_text"]
    return properties, quality, [{"property": "latency", "element": f"t.{element}", "value": 1} for element in elements]
