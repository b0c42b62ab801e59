"""The shipped Prometheus configuration and rules, by promtool."""

import re
import subprocess

import pytest
from harness import REPOSITORY

DEPLOY = REPOSITORY / "deploy"
FOLDER = DEPLOY / "prometheus"
RULES = "".join(file.read_text() for file in sorted(FOLDER.glob("rules/*.yml")))
CASE_FILES = sorted(FOLDER.glob("tests/*.yml"))
CASES = "".join(file.read_text() for file in CASE_FILES)
ALERTS = set(re.findall(r"- alert: (\S+)", RULES))
RECORDS = set(re.findall(r"- record: (\S+)", RULES))
MANUAL = (REPOSITORY / "docs/reference/metrics.md").read_text()


def promtool(*words):
    ran = subprocess.run(["promtool", *words], capture_output=True, text=True, timeout=100)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran.stdout


def test_the_configuration_loads_every_rule():
    counts = re.findall(r"(\d+) rules found", promtool("check", "config", FOLDER / "prometheus.yml"))
    assert sum(map(int, counts)) == len(ALERTS) + len(RECORDS)


@pytest.mark.parametrize("file", CASE_FILES, ids=lambda file: file.stem)
def test_the_rules_pass_their_cases(file):
    assert "SUCCESS" in promtool("test", "rules", file)


def test_every_alert_has_a_case_that_fires_and_one_that_does_not():
    assert set(re.findall(r"alertname: (\S+)\s+exp_alerts:\n", CASES)) == ALERTS
    assert set(re.findall(r"alertname: (\S+)\s+exp_alerts: \[\]", CASES)) == ALERTS


def test_every_recording_rule_has_a_case():
    assert set(re.findall(r"expr: (\S+)\s+exp_samples:\n", CASES)) == RECORDS


def test_the_rules_use_only_families_that_the_daemon_has():
    """The cases make up their own series, so they would not notice a new name."""
    # Only these tables are made from the daemon's source. The rest of the page could keep an old name.
    generated = MANUAL.partition("<!-- generated: gpuyard -->")[2].partition("<!-- end -->")[0]
    families = set(re.findall(r"^\| `(\w+)` \|", generated, re.MULTILINE))
    assert set(re.findall(r"(?<!:)\bgpuyard_\w+", RULES)) <= families


def test_the_manual_lists_every_rule():
    rows = re.findall(r"^\| `(Gpuyard\w+|\w+:gpuyard_\w+:\w+)` \|", MANUAL, re.MULTILINE)
    assert set(rows) == ALERTS | RECORDS


def test_grafana_is_told_the_scrape_interval():
    scraped = re.search(r"scrape_interval: (\S+)", (FOLDER / "prometheus.yml").read_text())[1]
    assert f"timeInterval: {scraped}\n" in (DEPLOY / "grafana/provisioning/datasources/gpuyard.yaml").read_text()
