import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in for Python is a shell script.")
def test_a_system_with_no_build_of_the_built_in_model_installs_only_once(tmp_path):
    for name in ("run.py", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    python = runpy.run_path(str(tmp_path / "run.py"))["PYTHON"]
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\necho "$@"\ncase "$*" in *builtin*) exit 1;; esac\n')
    python.chmod(0o755)

    def start():
        return subprocess.check_output([sys.executable, tmp_path / "run.py", "serve"], text=True)

    assert start().count("pip install") == 2
    assert start() == "-m greenroom serve\n"


@pytest.mark.skipif(sys.platform == "win32", reason="The stand-in for Python is a shell script.")
def test_it_installs_with_the_python_that_every_library_has_a_build_for(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    best_python = runpy.run_path(str(ROOT / "run.py"))["best_python"]
    assert best_python() == [sys.executable]

    python = tmp_path / f"python{(ROOT / '.python-version').read_text().strip()}"
    python.write_text("#!/bin/sh\nexit 1\n")
    python.chmod(0o755)
    assert best_python() == [sys.executable]

    python.write_text("#!/bin/sh\n")
    assert best_python() == [python.name]
