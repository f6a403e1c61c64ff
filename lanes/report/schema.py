"""Prints the JSON Schema of `report.json`: `python -m lanes.report.schema > reports/report.schema.json`."""

import json

import msgspec

from lanes.core.verdicts import VERDICTS
from lanes.report.model import SCHEMA, Report


def schema_text() -> str:
    schema = msgspec.json.schema(Report)
    records = schema["$defs"]
    records["Report"]["required"] = ["schema", *records["Report"]["required"]]
    records["Report"]["properties"]["schema"] = {"const": SCHEMA}
    records["Result"]["properties"]["verdict"] |= {
        "description": "Treat a verdict that you do not know as a failure.",
        "examples": list(VERDICTS),
    }
    heading = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Crosslane's report.json"}
    return json.dumps(heading | schema, indent=2)


if __name__ == "__main__":
    print(schema_text())
