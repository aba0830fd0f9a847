"""sin, cos, exp, log and tanh from arithmetic alone, good to about 1e-15.

The system's versions stop the compiler from writing vector code, and their last bit differs from
one machine to the next, which a chaotic run turns into another result.
"""

import math

import numpy as np

from capslib.numerics.compiling import equation
from capslib.numerics.vectors import polynomial

_SIN = tuple((-1) ** n / math.factorial(2 * n + 1) for n in range(11))
_COS = tuple((-1) ** n / math.factorial(2 * n) for n in range(11))
_ATANH = tuple(1 / (2 * n + 1) for n in range(11))
_EXP = tuple(1 / math.factorial(n) for n in range(14))

# Each constant is split in two. The first part is short, so that its multiples are exact.
_PI = (3.1415926534682512, 1.2154201013012384e-10)
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)


@equation
def clip(x: float, limit: float) -> float:
    """x, kept within ±limit. NaN stays NaN."""
    return limit if x > limit else -limit if x < -limit else x


@equation
def sign(x: float, at_zero: float) -> float:
    """+1 or -1, and the given value at zero."""
    return 1.0 if x > 0 else -1.0 if x < 0 else at_zero


@equation
def _half_turns(x: float) -> tuple[float, float]:
    """Write x as k pi + r, with r within ±pi/2. Return (-1)^k and r."""
    k = np.rint(x * (1 / math.pi))
    return 1 - 2 * (k - 2 * np.floor(0.5 * k)), clip(x - k * _PI[0] - k * _PI[1], 2.0)


@equation
def _square(r: float) -> float:
    """r², or 0 where 1 + r² is 1. Its powers would be subnormal floats, which are very slow."""
    r = 0.0 if abs(r) < 1e-9 else r
    return r * r


@equation
def sin(x: float) -> float:
    """The sine, by its Taylor series about the nearest multiple of pi."""
    flip, r = _half_turns(x)
    return flip * r * polynomial(_SIN, _square(r))


@equation
def cos(x: float) -> float:
    """The cosine, likewise."""
    flip, r = _half_turns(x)
    return flip * polynomial(_COS, _square(r))


@equation
def exp(x: float) -> float:
    """e^x = 2^k e^r. It levels off beyond ±300, so that products of two stay normal floats."""
    x = clip(x, 300.0)
    k = np.rint(x * (1 / math.log(2))) if x == x else 0.0
    power_of_two = np.int64((np.int64(k) + 1023) << 52).view(np.float64)
    return float(power_of_two * polynomial(_EXP, x - k * _LN2[0] - k * _LN2[1]))


@equation
def log(x: float) -> float:
    """ln x = k ln 2 + ln m for a normal x > 0, with m near 1 and ln m = 2 atanh((m-1)/(m+1))."""
    k = (np.float64(x * math.sqrt(2)).view(np.int64) >> 52) - 1023
    m = x * np.int64((1023 - k) << 52).view(np.float64)
    z = (m - 1) / (m + 1)
    return float(k * math.log(2) + 2 * z * polynomial(_ATANH, z * z))


@equation
def tanh(x: float) -> float:
    """Lambert's continued fraction for tanh(x/8), then tanh 2y = 2t / (1 + t^2) three times."""
    y = 0.125 * clip(x, 20.0)
    top = y * polynomial((135135.0, 17325.0, 378.0, 1.0), y * y)
    bottom = polynomial((135135.0, 62370.0, 3150.0, 28.0), y * y)
    top, bottom = 2 * top * bottom, top * top + bottom * bottom
    top, bottom = 2 * top * bottom, top * top + bottom * bottom
    return 2 * top * bottom / (top * top + bottom * bottom)
