"""Recovery from truncated numba cache files."""

import os
import subprocess
import sys

PROGRAM = """
from lexstore.common.system.jit import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1

@compile_kernel
def add_one_and_double(value):
    return 2 * add_one(value)

print(add_one_and_double(20), sum(add_one_and_double.stats.cache_hits.values()))
"""


def test_truncated_cache_files_are_compiled_again(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_DISABLE_JIT": "0"}

    def run_program():
        return subprocess.check_output([sys.executable, tmp_path / "program.py"], env=environment).split()

    assert run_program() == [b"42", b"0"]
    for index_fraction, data_fraction in ((0, 0.5), (0.9, 0)):
        [index_path] = tmp_path.glob("cache/*/*add_one_and_double*.nbi")
        [data_path] = tmp_path.glob("cache/*/*add_one-*.nbc")
        os.truncate(index_path, int(index_path.stat().st_size * index_fraction))
        os.truncate(data_path, int(data_path.stat().st_size * data_fraction))
        assert run_program() == [b"42", b"0"]
    assert run_program() == [b"42", b"1"]
