"""Set up this checkout in .venv, then run lexstore or pytest in it. Needs only Python 3.11 to 3.13.

python3 run.py demo    any lexstore command
python3 run.py test    the tests; further arguments go to pytest
"""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

if not (3, 11) <= sys.version_info[:2] <= (3, 13):
    sys.exit(f"lexstore needs Python 3.11, 3.12 or 3.13, and this is {sys.version.split()[0]}")

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_package(extra: str) -> int:
    """Install the checkout with `extra`, unless done for this pyproject.toml. Return the exit status."""
    stamp_path = VENV_DIRECTORY / f"lexstore-{extra}.toml"
    pyproject_bytes = (ROOT / "pyproject.toml").read_bytes()
    if stamp_path.exists() and stamp_path.read_bytes() == pyproject_bytes:
        return 0
    print("Installing lexstore and its dependencies in .venv ...", file=sys.stderr)
    if not VENV_DIRECTORY.exists():
        try:
            venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
        except BaseException:  # an incomplete environment would make the next run fail too
            shutil.rmtree(VENV_DIRECTORY, ignore_errors=True)
            raise
    # The latest numba and FAISS have no wheels for Intel Macs or macOS 13, so take older ones there.
    options = ["--quiet", "--prefer-binary", "--editable"]
    status = subprocess.call([PYTHON, "-m", "pip", "install", *options, f".[{extra}]"], cwd=ROOT)
    if not status:
        stamp_path.write_bytes(pyproject_bytes)
    return status


def main(arguments: list[str]) -> int:
    """Install missing dependencies, run the command in `arguments`, and return its exit status."""
    if arguments[:1] == ["test"]:
        return install_package("test") or subprocess.call([PYTHON, "-m", "pytest", *arguments[1:]], cwd=ROOT)
    return install_package("plot") or subprocess.call([PYTHON, "-m", "lexstore", *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
