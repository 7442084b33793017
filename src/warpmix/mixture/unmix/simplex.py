"""Pure spectra where no pixel is pure: the corners of the simplex that the pixels most likely fill."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import digamma, expit, gammaln

from warpmix.mixture.unmix.least_squares import non_negative_amounts
from warpmix.mixture.unmix.subspace import Cloud

# The logistic function of 1.702 z is within 0.01 of the normal distribution function. Its tail is linear
# in the logarithm, so that one odd pixel cannot pull a face far out.
LOGISTIC_SLOPE = 1.702
# Faces blurred by more than this share of the simplex would overlap, and the density would not sum to 1.
LARGEST_BLUR = 0.03
# Above 2 the Dirichlet density is a bell, which says little about where the faces are.
LARGEST_CONCENTRATION = 2.0
# Pixels below this share of the usual brightness are holes and shadows, whose shares are noise.
LEAST_BRIGHTNESS = 0.2


def overhang(cloud: Cloud, endmembers: np.ndarray) -> float:
    """How far pixels lie outside the mixtures of `endmembers`, in units of what noise and variation give.

    It is below 1 if the endmembers are the true ones.
    """
    n = len(endmembers)
    points = cloud.points[:, :n]
    outside = points - non_negative_amounts(points, endmembers[:, :n]) @ endmembers[:, :n]
    return float(np.sqrt(cloud.weights @ np.square(outside).sum(axis=1) / (n * cloud.leftover(n))))


def likeliest_simplex(cloud: Cloud, start: np.ndarray) -> np.ndarray:
    """The endmembers (component, direction) that maximise the likelihood, from a `start` inside the cloud.

    Abundances follow a symmetric Dirichlet law whose faces are blurred by noise. At concentration 1 and
    without noise, this is Craig's simplex of least volume. Brightness is taken as independent of the
    composition, which fixes the endmembers' scales: they lie on the plane that fits the pixels best.
    """
    n = len(start)
    roots = np.sqrt(cloud.weights)
    plane = np.linalg.lstsq(roots[:, None] * cloud.points[:, :n], roots)[0]
    brightness = cloud.points[:, :n] @ plane
    is_lit = brightness > LEAST_BRIGHTNESS
    points = cloud.points[is_lit, :n] / brightness[is_lit, None]
    weights = cloud.weights[is_lit] / cloud.weights[is_lit].sum()
    noise = np.sqrt(cloud.leftover(n)) / brightness[is_lit, None]
    inverse = np.linalg.inv(start[:, :n]) * (start[:, :n] @ plane)
    # Sharp faces make the likelihood stiff, so they start blurred.
    for least_blur, concentration in (
        (LARGEST_BLUR, 1),
        (0.005, 1),
        (5e-4, 1),
        (5e-4, LARGEST_CONCENTRATION),
    ):
        blur = (noise * np.linalg.norm(inverse, axis=0)).clip(least_blur, LARGEST_BLUR)
        fit = minimize(
            _cost,
            np.append(np.eye(n), 1),
            args=(points @ inverse, weights, blur),
            jac=True,
            method="L-BFGS-B",
            bounds=[(None, None)] * n**2 + [(1, concentration)],
            options={"maxiter": 200, "ftol": 1e-7},
        )
        inverse = inverse @ _keeping_sums(fit.x[:-1].reshape(n, n))
    return np.pad(np.linalg.inv(inverse), ((0, 0), (0, start.shape[1] - n)))


def _keeping_sums(matrix: np.ndarray) -> np.ndarray:
    return matrix + (1 - matrix.sum(axis=1, keepdims=True)) / len(matrix)


def _cost(
    parameters: np.ndarray, shares: np.ndarray, weights: np.ndarray, blur: np.ndarray
) -> tuple[float, np.ndarray]:
    """Minus the mean log-likelihood, and its gradient, of a matrix M and a concentration α.

    With a = shares @ M, it is log |det M| + log Γ(nα) - n log Γ(α) + Σₖ (α - 1) log aₖ⁺ + log Φ(aₖ / blur),
    where a⁺ is the positive part of a, rounded off over the blur.
    """
    n = shares.shape[1]
    matrix = _keeping_sums(parameters[:-1].reshape(n, n))
    alpha = parameters[-1]
    abundances = shares @ matrix
    radius = np.sqrt(abundances**2 + 4 * blur**2)
    log_positive = weights @ (np.arcsinh(abundances / (2 * blur)) + np.log(blur)).sum(axis=1)
    slope = LOGISTIC_SLOPE / blur
    log_inside = -weights @ np.logaddexp(0, -slope * abundances).sum(axis=1)
    log_scale = np.linalg.slogdet(matrix).logabsdet + gammaln(n * alpha) - n * gammaln(alpha)

    by_abundance = (alpha - 1) / radius + slope * expit(-slope * abundances)
    by_matrix = (shares.T * weights) @ by_abundance + np.linalg.pinv(matrix).T
    by_matrix -= by_matrix.mean(axis=1, keepdims=True)
    by_alpha = log_positive + n * (digamma(n * alpha) - digamma(alpha))
    return -(log_scale + (alpha - 1) * log_positive + log_inside), -np.append(by_matrix, by_alpha)
