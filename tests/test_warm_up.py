import subprocess
import sys

LIST_UNCOMPILED_SCRIPT = """
import gc
from numba.core.dispatcher import Dispatcher
from sammi.warm_up import warm_up, warm_up_tracker

for method in ("refined", "sammi", "zhu"):
    warm_up(method)
warm_up_tracker()
kernels = (item for item in gc.get_objects() if isinstance(item, Dispatcher) and item.__module__.startswith("sammi"))
uncompiled = (item for item in kernels if not (item.signatures or "no_cpython_wrapper" in item.targetoptions))
print(*(f"{item.__module__}.{item.__name__}" for item in uncompiled))
"""


def test_warm_up_compiles_every_kernel_that_python_calls():
    uncompiled = subprocess.check_output([sys.executable, "-c", LIST_UNCOMPILED_SCRIPT], text=True).split()
    # Only other kernels call `_run_lanes`, and any of the tracker's but `update_estimates`.
    assert "sammi.tracking.step.update_estimates" not in uncompiled
    assert {name.rpartition(".")[2] for name in uncompiled if not name.startswith("sammi.tracking.")} <= {"_run_lanes"}
