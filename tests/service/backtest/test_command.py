import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import orjson
import pytest

from bayestream.service.errors import UserError

HOSTILE = "</script><img src=x onerror=alert(1)>[red]\x1b[2J"


def test_json_from_a_pipe_is_one_object_and_does_not_wait_for_river():
    rows = "".join(f"{at % 2 * 9 + at % 5};{at % 2}\n" for at in range(200))
    command = [sys.executable, "-X", "importtime", "-m", "bayestream.service", "backtest", "-"]
    done = subprocess.run(
        [*command, "--label", "state", "--label-delay", "3", "--json"],
        input=f"x;state\n{rows}",
        capture_output=True,
        text=True,
        check=True,
    )
    found = orjson.loads(done.stdout)
    assert found["rows"] == 200
    assert 0 < found["error"] == found["mean_loss"] < 0.05
    assert " river" not in done.stderr


def test_configurations_side_by_side_score_as_they_do_alone(backtest, plant):
    Path("flow.toml").write_text('[model]\nfamily = "gaussian"\nfeatures = ["flow"]')
    both = backtest(plant, "--json", "--config", "flow.toml", config="")
    (second,) = both["others"]
    assert second.items() <= backtest(plant, "--json", "--config", "flow.toml").items()
    assert both["error"] == backtest(plant, "--json")["error"] < second["error"]


def test_configurations_must_read_the_file_alike(backtest, plant):
    Path("other.toml").write_text("[input]\nmissing = -1")
    with pytest.raises(UserError, match=r"other.toml: its \[input\] differs"):
        backtest(plant, "--config", "other.toml", config="")


def test_the_table_shows_each_contender_and_names_as_text(backtest, plant):
    plant[5]["label"] = HOSTILE
    printed, found = backtest(plant), backtest(plant, "--json", "--baselines")
    for one in [found, *found["baselines"]]:
        line = next(line for line in printed.splitlines() if line.startswith(one["name"]))
        assert f"{one['error']:.2%}" in line
    assert r"[red]\x1b[2J" in printed


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--report", "plant.jsonl"], "an .html file"),
        (["--report", "nowhere/out.html"], "no folder nowhere"),
        (["--report", "out.html", "--plane", "temp", "flwo"], "no feature 'flwo'"),
        (["--report", "out.html", "--show", "c"], "no stream or group 'c'"),
    ],
)
def test_a_report_that_cannot_be_made_says_why(backtest, plant, flags, cause):
    with pytest.raises(UserError, match=cause):
        backtest(plant, "--no-baselines", *flags)


def opened(page):
    page.goto(Path("out.html").resolve().as_uri())
    page.wait_for_function("() => [...document.querySelectorAll('.chart')].every((c) => c.data)")
    return lambda title: page.locator(f"section:has(h2:text-is('{title}')) .chart").evaluate_all(
        "(charts) => charts.map((chart) => chart.data)"
    )


@pytest.mark.browser
def test_the_report_draws_what_was_found(backtest, plant, page):
    flags = "--report", "out.html", "--show", "b", "--plane", "temp", "flow"
    found = backtest(plant, "--json", "--baselines", *flags)
    charts = opened(page)

    _, errors, _ = charts("Learning curves")
    expected = [one["error"] for one in [found, *found["baselines"][:3]]]
    assert [curve["y"][-1] for curve in errors] == pytest.approx(expected)
    assert len(charts("Reliability")[0]) == 5

    ((regions, *clouds),) = charts("Decision regions")
    assert sum(len(cloud["x"]) for cloud in clouds) == 300
    actions = page.locator(".key.area").all_text_contents()
    for (temp, flow), expected in {(-1, -1): "ok", (3, 1): "fault", (0, 3.5): "leak"}.items():
        row = sum(y < flow for y in regions["y"])
        assert actions[regions["z"][row][sum(x < temp for x in regions["x"])]] == expected

    for band, *_ in charts("Posteriors narrowing"):
        half = len(band["y"]) // 2
        widths = np.subtract(band["y"][:half], band["y"][: half - 1 : -1])
        assert 0 < widths[-1] < widths.max() / 2


@pytest.mark.browser
@pytest.mark.parametrize(
    ("config", "delay"),
    [("", 0), ("", 1000), ('[model]\nfamily = "uniform"\ntheta = [0, 20]', 0)],
)
def test_the_report_copes_with_one_feature_and_names_from_outside(backtest, page, config, delay):
    readings = [
        {"features": {HOSTILE: 1 + at % 3 * (1 + at % 2)}, "label": [HOSTILE, "ok"][at % 2]}
        for at in range(60)
    ]
    backtest(readings, "--report", "out.html", "--label-delay", delay, config=config)
    opened(page)
    assert page.locator("img").count() == 0
    assert HOSTILE in page.locator("th").all_text_contents()
    assert any("<img" in title for title in page.locator(".xtitle").all_text_contents())


@pytest.mark.parametrize("flag", ["--json", "--no-baselines"])
def test_the_output_is_utf_8_in_any_locale(tmp_path, flag):
    (file := tmp_path / "pump.csv").write_text("x,label\n1,usé\n2,usé\n9,neuf\n", "utf-8")
    command = [sys.executable, "-m", "bayestream.service", "backtest", file, flag]
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "usé".encode() in subprocess.check_output(command, env=ascii_only)
