"""Installs Greenroom into .venv on first use, then runs it.

python run.py            starts the server and opens the web app
python run.py test       runs the tests
python run.py ARGUMENTS  is `greenroom ARGUMENTS`
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def stamp(*extras: str) -> Path:
    wanted = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt"))
    return ENVIRONMENT / "-".join(["installed", *extras, hashlib.sha256(wanted).hexdigest()[:12]])


def best_python() -> list[str]:
    """That of .python-version, which every library has a build for, or else this one."""
    version = (ROOT / ".python-version").read_text().strip()
    command = ["py", f"-{version}"] if os.name == "nt" else [f"python{version}"]
    if shutil.which(command[0]) and subprocess.call([*command, "-V"], **QUIET) == 0:
        return command
    return [sys.executable]


def make_environment() -> None:
    # Windows cannot replace a Python that is running, as it is once .venv has been activated.
    if PYTHON.exists() and subprocess.call([PYTHON, "-m", "pip", "-V"], **QUIET) == 0:
        return
    if subprocess.call([*best_python(), "-m", "venv", ENVIRONMENT]):
        sys.exit(f"Cannot make {ENVIRONMENT}. On Debian or Ubuntu, install python3-venv.")


def install(*extras: str) -> bool:
    if stamp(*extras).exists():
        return True
    print("Installing Greenroom into .venv. This takes a minute or two, once.", flush=True)
    make_environment()
    target = f".[{','.join(extras)}]" if extras else "."
    pip = [PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command = [*pip, "--prefer-binary", "--constraint", "constraints.txt", "--editable", target]
    if subprocess.call(command, cwd=ROOT):
        return False
    stamp(*extras).touch()
    return True


def become(*arguments: str) -> None:
    command = [str(PYTHON), "-m", *arguments]
    if os.name != "nt":
        os.execv(PYTHON, command)
    # Windows has no exec. Ctrl-C reaches the child too, which must be left to save and stop.
    signal.signal(signal.SIGINT, lambda *_: None)
    sys.exit(subprocess.call(command))


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 14):
        sys.exit(f"Greenroom needs Python 3.14 or newer, and this is {sys.version.split()[0]}.")
    if arguments[:1] == ["test"]:
        if install("builtin", "postgres", "test"):
            os.chdir(ROOT)
            become("pytest", *arguments[1:])
    # A few systems have no build of the built-in model, and can still use any other.
    elif stamp().exists() or install("builtin") or install():
        become("greenroom", *arguments)
    sys.exit("The installation failed. The lines above say why; check the network and try again.")


if __name__ == "__main__":
    main(sys.argv[1:])
