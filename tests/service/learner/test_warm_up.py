import subprocess
import sys

UNLOADED_KERNELS = """
import gc
from numba.core.dispatcher import Dispatcher
from bayestream.service.learner import warm_up

warm_up()
kernels = [it for it in gc.get_objects() if isinstance(it, Dispatcher)]
print(*(it.__name__ for it in kernels if "bayestream" in it.__module__ and not it.signatures))
"""


def test_no_kernel_is_left_to_compile_during_a_transaction():
    assert subprocess.check_output([sys.executable, "-c", UNLOADED_KERNELS]).split() == []
