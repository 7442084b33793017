"""Single-precision exp and log that vectorise: a call to the C library would stop a loop from doing so."""

import numpy as np

from warpmix._jit.kernel import kernel

F = np.float32
LOG_2 = F(np.log(2))
LEAST_EXPONENT = F(-50)


@kernel(forceinline=True)
def exp(x: np.float32) -> np.float32:
    """e^x for x below 88, as 2^n times a series in the remainder. It stops falling at e^-50."""
    x = max(x, LEAST_EXPONENT)
    n = np.floor(x / LOG_2 + F(0.5))
    r = x - n * LOG_2
    tail = F(1 / 6) + r * (F(1 / 24) + r * (F(1 / 120) + r * F(1 / 720)))
    power = np.int32((np.int32(n) + 127) << 23).view(np.float32)
    return power * (F(1) + r * (F(1) + r * (F(0.5) + r * tail)))


@kernel(forceinline=True)
def log(x: np.float32) -> np.float32:
    """ln x, from x = 2^n m with m near 1 and ln m = 2 artanh((m - 1) / (m + 1)). ln 0 is about -88."""
    bits = np.float32(x).view(np.int32)
    n = np.int32(np.int32(bits - 0x3F3504F3) >> 23)  # The constant is the bit pattern of √½.
    m = np.int32(bits - (n << 23)).view(np.float32)
    s = (m - F(1)) / (m + F(1))
    z = s * s
    return F(n) * LOG_2 + s * (F(2) + z * (F(2 / 3) + z * (F(2 / 5) + z * F(2 / 7))))
