import os
import shutil
import subprocess
import sys
from pathlib import Path

from bayestream.core import compiled

FILES = {
    "constant": "STEP = 1",
    "callee": "from bayestream.core.compiled import inner\n"
    "from bayestream.core.constant import STEP\n"
    "@inner\ndef following(x):\n    return x + STEP",
    "caller": "from bayestream.core import callee\n"
    "from bayestream.core.compiled import compiled\n"
    "@compiled\ndef kernel(x):\n    return callee.following(x)",
}
SCRIPT = "from bayestream.core.caller import kernel; print(kernel(1), len(kernel.stats.cache_hits))"


def test_a_change_two_files_away_renews_the_cached_kernel(tmp_path):
    core = tmp_path / "bayestream" / "core"
    core.mkdir(parents=True)
    (core.parent / "__init__.py").touch()
    shutil.copy(Path(compiled.__file__), core)
    for name, text in FILES.items():
        (core / f"{name}.py").write_text(text)

    def run():
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (core / "constant.py").write_text("STEP = 5")
    assert run() == ["6", "0"]
