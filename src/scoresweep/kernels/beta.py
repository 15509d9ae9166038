"""The incomplete beta function, which gives the binomial's tails."""

import math

from scoresweep.kernels.jit import Array, inner, kernel

_TINY = 1e-300


@inner
def _lower_tail(a: float, b: float, x: float) -> float:
    """Sum the continued fraction by Lentz's method; it converges quickly below the mean."""
    logarithm = a * math.log(x) + b * math.log1p(-x)
    front = math.exp(logarithm + math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)) / a
    fraction, up, down = 1.0, 1.0, 0.0
    for step in range(1, 2_000_000 if front else 0):
        m = step // 2
        if step % 2:
            term = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        else:
            term = m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))
        down = 1 / (1 + term * down or _TINY)
        up = 1 + term / up or _TINY
        fraction *= up * down
        if step % 2 and abs(up * down - 1) < 1e-15:
            break
    return front / fraction


@kernel
def incomplete_beta(a: Array, b: Array, x: Array, out: Array) -> None:
    """Write the chance that a Beta(a, b) is at most x. With a = 0 it is 1."""
    for i in range(out.size):
        if a[i] <= 0 or x[i] >= 1:
            out[i] = 1.0
        elif x[i] <= 0:
            out[i] = 0.0
        elif i and a[i] == a[i - 1] and b[i] == b[i - 1] and x[i] == x[i - 1]:
            out[i] = out[i - 1]  # recall stands still over most of a fraud log's thresholds
        elif x[i] < (a[i] + 1) / (a[i] + b[i] + 2):
            out[i] = _lower_tail(a[i], b[i], x[i])
        else:
            out[i] = 1 - _lower_tail(b[i], a[i], 1 - x[i])
