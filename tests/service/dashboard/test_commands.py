import subprocess

import pytest

from tests.broker.application import PROGRAM


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["dashboard", "--port", "0"], "--bootstrap-server"),
        (["watch"], "--bootstrap-server"),
        (["simulate"], "--bootstrap-server"),
        (["dashboard", "--allow-host", "wall.example:8050"], "no scheme or port"),
    ],
)
def test_a_mistake_ends_with_advice(arguments, advice):
    result = subprocess.run([*PROGRAM, *arguments], capture_output=True, text=True, check=False)

    assert result.returncode == 1
    assert advice in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
