"""The deployment files name only commands, settings and metrics that exist."""

import re
import subprocess

import yaml

from stream import metrics
from stream.settings import Settings
from tests.servers import ROOT, TTT

DEPLOY = ROOT / "deploy"


def test_commands_parse():
    services = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"].values()
    commands = [service["command"] for service in services if service["image"] == "ttt"]
    for manifest in yaml.safe_load_all((DEPLOY / "kubernetes/ttt.yaml").read_text()):
        if manifest["kind"] == "Deployment":
            commands += [c["args"] for c in manifest["spec"]["template"]["spec"]["containers"]]
    assert len(commands) == 6
    for command in commands:
        subprocess.run([TTT, *command, "--help"], check=True, capture_output=True)


def test_settings_exist():
    text = (DEPLOY / "compose.yaml").read_text() + (DEPLOY / "kubernetes/ttt.yaml").read_text()
    named = {name.lower() for name in re.findall(r"TTT_([A-Z_]+)", text)}
    assert {"broker"} < named <= Settings.model_fields.keys()


def test_alert_rules_use_metrics_that_exist():
    known = {metric.name for metric in metrics.REGISTRY.collect()}
    used = re.findall(r"ttt_\w+", (DEPLOY / "prometheus/rules.yml").read_text())
    assert {"ttt_dropped"} < {name.removesuffix("_total") for name in used} <= known
