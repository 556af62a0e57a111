"""The docs' examples run, their links lead somewhere, and their tables are up to date."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bayestream.service.settings import load_config
from tests.docs import reference

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"(?:^|\| )bayestream ([a-z].*)", re.M)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("examples/**/*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    chosen = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: str(page.relative_to(ROOT)))


@pages_with("toml")
def test_configurations_load(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "example.toml").write_text(block, "utf-8")
        load_config(tmp_path / "example.toml")


@pages_with("python")
def test_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)


@pages_with("bash")
def test_commands_run(page, tmp_path):
    """Blocks marked `sh` need a cluster or never end, so only their flags are checked, below."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = "\n".join(blocks(page, "bash"))
    subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=os.environ | {"PATH": path}, check=True
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_commands_and_flags_exist(page):
    from typer.main import get_command

    from bayestream.service.cli import app

    text = page.read_text("utf-8")
    for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / link).exists(), link
    for target in re.findall(r"(?:^|`)make ([a-z-]+)(?=`|$|  | ARGS)", text, re.M):
        assert re.search(rf"^{target}:", (ROOT / "Makefile").read_text(), re.M), target
    code = [*blocks(page, "sh"), *blocks(page, "bash"), *re.findall(r"`(bayestream .*?)`", text)]
    for line in COMMAND.findall("\n".join(code).replace("\\\n", " ")):
        command, words = get_command(app), re.split(r"[|#]", line)[0].split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for option in command.params for flag in option.opts} | {"--help"}
        assert set(re.findall(r"--[a-z-]+", " ".join(words))) <= flags, line


def test_reference_pages_are_up_to_date():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "run `make docs`"
