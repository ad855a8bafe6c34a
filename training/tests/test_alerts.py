"""Here and not in Go, because OCSF's schema is published as a Python package."""

import json
import subprocess
from pathlib import Path

import jsonschema
from ocsf_json_schema import OcsfJsonSchemaEmbedded, get_ocsf_schema


def test_alerts_are_valid_ocsf_and_keep_our_schema(keyprint, typing, data, tmp_path):
    # The first user types on in their stolen session, which closes its finding.
    rows = typing.read_text().splitlines()
    for row in rows[1:601]:
        _, _, press, release, key, _ = row.split(",")
        later = 1e6 - float(press)  # Backwards, or it would be a replay.
        rows.append(f"u0,taken,{later},{later + float(release) - float(press)},{key},false")
    (tmp_path / "typing.csv").write_text("\n".join(rows))
    printed = subprocess.run([keyprint, "replay", tmp_path / "typing.csv"], check=True, capture_output=True).stdout
    alerts = [json.loads(line) for line in printed.splitlines()]
    assert {alert["activity_id"] for alert in alerts} == {1, 2, 3}
    # A live one has the client, the link, the trace and the shadow label too. A verdict and an application add these.
    live = json.loads((data / "alert.json").read_text())
    assert {"src_endpoint", "http_request"} < live["evidences"][0].keys()
    live["evidences"][0]["verdict_id"], live["evidences"][0]["actor"]["app_name"] = 2, "Notes"
    alerts.append(live)

    ocsf = OcsfJsonSchemaEmbedded(get_ocsf_schema(version="1.8.0")).get_class_schema("detection_finding", profiles=[])
    ours = json.loads((Path(__file__).parents[2] / "schemas/alert.schema.json").read_text())
    for validator in map(jsonschema.Draft202012Validator, [ocsf, ours]):
        for alert in alerts:
            validator.validate(alert)
