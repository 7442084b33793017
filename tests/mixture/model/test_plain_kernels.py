import os
import subprocess
import sys

import numpy as np

PROGRAM = """
import numpy as np, warpmix
features = np.random.default_rng(0).normal(size=(6, 8, 2))
mixture = warpmix.SpatialMixture(2, proportions="constant", init=features[..., 0] > 0, max_iter=2)
print(mixture.fit(features).log_likelihood_)
"""


def test_the_e_step_gives_the_same_as_plain_python(capsys):
    plain = subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env=os.environ | {"NUMBA_DISABLE_JIT": "1"}
    )
    exec(PROGRAM)
    np.testing.assert_allclose(float(plain), float(capsys.readouterr().out), rtol=1e-5)
