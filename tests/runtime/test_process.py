import os
import subprocess
import sys

AFTER_A_KERNEL = """
import ctypes, numpy as np
from here_gluon.models.nn.kernels.functions import SegmentSoftmax
x = np.ones((2, 1), np.float32)
SegmentSoftmax().compute_output(x.copy(), x, np.array([0, 2], np.int32))
print(ctypes.CDLL("libgomp.so.1").omp_get_max_threads())
"""


def test_a_numba_thread_count_of_the_user_is_retained():
    script = "import os, here_gluon.runtime; print(os.environ['NUMBA_NUM_THREADS'])"
    environment = os.environ | {"OMP_NUM_THREADS": "2", "NUMBA_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip() == "1"


def test_a_compiled_kernel_does_not_change_the_openmp_thread_count():
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_NUM_THREADS"}
    environment["OMP_NUM_THREADS"] = "1"
    process = subprocess.run([sys.executable, "-c", AFTER_A_KERNEL], env=environment, capture_output=True, text=True)
    assert process.stdout.split() == ["1"], process.stderr
