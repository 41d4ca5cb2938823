import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sammi.jit

KERNEL_MODULE = """
from sammi.jit.decorators import no_alloc_kernel
from sammi.intermediate import FACTOR

@no_alloc_kernel
def scale(x):
    return FACTOR * x
"""
ALLOCATING_MODULE = """
import numpy as np
from numba.core.runtime import nrtdynmod
from sammi.jit.decorators import kernel

nrtdynmod.create_nrt_module = None  # compiling the runtime raises TypeError
scale = kernel(lambda x: np.full(2, x)[1] * 2)
"""
NAMED_TUPLE_CALL = """
from collections import namedtuple

{name} = namedtuple("{name}", "x")
no_alloc_kernel(lambda pair: pair.x)({name}(1))
"""
# Each module is imported in a different form, so a change to `base` is detected only if every form is followed.
IMPORT_CHAIN = {
    "intermediate": "from .relative import FACTOR",
    "relative": "import sammi.plain\nFACTOR = sammi.plain.FACTOR",
    "plain": "lazy from sammi import (\n    jit,\n    deferred as alias,\n)\nFACTOR = alias.FACTOR",
    "deferred": "if True:\n    from sammi.base import FACTOR",
    "base": "FACTOR = 2",
}


@pytest.fixture
def package(tmp_path):
    """A package named sammi with one kernel, whose constant is imported through `IMPORT_CHAIN`."""
    directory = tmp_path / "sammi"
    shutil.copytree(Path(sammi.jit.__file__).parent, directory / "jit", ignore=shutil.ignore_patterns("__pycache__"))
    for name, source in ({"__init__": "", "kernels": KERNEL_MODULE} | IMPORT_CHAIN).items():
        (directory / f"{name}.py").write_text(source)
    return directory


def run_kernel(package, **variables):
    """Return the kernel's result for 3, and the standard error, from a new process."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")} | variables
    command = [sys.executable, "-B", "-c", "from sammi.kernels import scale; print(scale(3) + scale(0.0))"]
    process = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True, check=True)
    return float(process.stdout), process.stderr


def test_kernel_compiles_once_and_recompiles_after_transitive_import_changes(package):
    result, log = run_kernel(package)
    assert (result, log.count("Compiling")) == (6, 1)
    assert run_kernel(package) == (6, "")
    (package / "base.py").write_text("FACTOR = 5")
    assert run_kernel(package)[0] == 15


def test_new_kernel_links_against_a_kernel_from_the_cache(package):
    (package / "callee.py").write_text(KERNEL_MODULE)
    for offset in (0, 1):
        caller = f"from sammi import callee\nscale = callee.no_alloc_kernel(lambda x: callee.scale(x) + {offset})"
        (package / "kernels.py").write_text(caller)
        assert run_kernel(package)[0] == 6 + 2 * offset


def test_new_allocating_kernel_uses_runtime_from_the_cache(package):
    run_kernel(package)
    (package / "kernels.py").write_text(ALLOCATING_MODULE)
    assert run_kernel(package)[0] == 6


def test_index_that_references_renamed_type_is_replaced(package):
    for name in ("Old", "New"):
        (package / "kernels.py").write_text(KERNEL_MODULE + NAMED_TUPLE_CALL.format(name=name))
        assert run_kernel(package)[0] == 6


def test_empty_truncated_or_zeroed_cache_file_is_replaced(package):
    def zero_middle(data):
        middle = len(data) // 2
        return data[:middle] + bytes(256) + data[middle + 256 :]

    run_kernel(package)
    for pattern, corrupt in [
        ("*.nbi", lambda data: b""),
        ("*.nbi", lambda data: data[: len(data) // 2]),
        ("*.nbc", lambda data: b""),
        ("*.nbc", lambda data: data[: len(data) // 2]),
        ("*.nbc", zero_middle),
    ]:
        for path in package.rglob(pattern):
            path.write_bytes(corrupt(path.read_bytes()))
        result, log = run_kernel(package)
        assert (result, log.count("Compiling")) == (6, 1)
    assert run_kernel(package) == (6, "")


def test_kernel_runs_without_writable_cache_directory(package):
    blocked = package / "__pycache__"
    blocked.touch()  # Unlike a permission bit, a file at the directory's path also blocks root.
    result, log = run_kernel(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert result == 6 and "NUMBA_CACHE_DIR" in log
