"""The wheel is all that a user needs: it works away from the checkout."""

import os
import subprocess
import sys
import zipfile

from tests.servers import ROOT

PROGRAM = """
import sys, ttt
[score] = ttt.score({"id": "1", "parent_id": None, "created_at": 0, "text": "Reports of a fire"})
assert 0 < score.probability < 1
for package in ("ttt", "replay", "stream", "ttt_core"):
    assert sys.modules[package].__file__.startswith(sys.argv[1])
"""


def test_the_api_works_from_a_wheel(tmp_path, fast_model):
    def run(*words):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(
            [sys.executable, *words], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    build = [
        sys.executable,
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        tmp_path,
    ]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")

    run("-c", PROGRAM, tmp_path / "site")
    assert run("-m", "ttt", "--version") == f"ttt {wheel.name.split('-')[1]}\n"
    assert "73 posts in 8 threads" in run("-m", "ttt", "demo")
    assert len(list(tmp_path.glob("site/*/py.typed"))) == 4
