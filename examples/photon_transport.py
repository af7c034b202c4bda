"""Single Compton scattering of 662 keV photons in a slab of water, with Klein-Nishina angles drawn inside Numba.

A pencil beam enters the slab head-on. Each photon is followed until it leaves, or until its second collision.
"""

import math

import numba
import numpy as np

import hatbox as hb

ELECTRON_REST_ENERGY = 510.999  # keV
ELECTRON_RADIUS = 2.81794e-13  # cm
ELECTRON_DENSITY = 3.343e23  # in a cubic centimetre of water
ENERGY = 661.657 / ELECTRON_REST_ENERGY  # of caesium-137's gamma ray
THICKNESS = 10.0  # cm
FATES = "passed straight through", "scattered once, forwards", "scattered once, backwards", "scattered again"


def klein_nishina(cosine):
    """The density of the cosine of the scattering angle, up to a constant."""
    kept = 1 / (1 + ENERGY * (1 - cosine))  # the share of its energy that the photon keeps
    return kept**2 * (kept + 1 / kept - 1 + cosine**2)


draw_cosine = hb.Sampler(klein_nishina, (-1, 1)).to_numba()


@numba.njit
def mean_free_path(k):
    """In centimetres, from the total Klein-Nishina cross-section at an energy of k electron masses."""
    log = math.log(1 + 2 * k)
    bracket = (1 + k) / k**2 * (2 * (1 + k) / (1 + 2 * k) - log / k) + log / (2 * k) - (1 + 3 * k) / (1 + 2 * k) ** 2
    return 1 / (2 * math.pi * ELECTRON_RADIUS**2 * bracket * ELECTRON_DENSITY)


@numba.njit
def transport(photons, rng):
    """The number of photons that meet each of the FATES."""
    counts, first_path = np.zeros(4, np.int64), mean_free_path(ENERGY)
    for _ in range(photons):
        depth = first_path * rng.standard_exponential()
        if depth > THICKNESS:
            counts[0] += 1
            continue
        cosine = draw_cosine(rng)
        depth += cosine * mean_free_path(ENERGY / (1 + ENERGY * (1 - cosine))) * rng.standard_exponential()
        counts[1 if depth > THICKNESS else 2 if depth < 0 else 3] += 1
    return counts


if __name__ == "__main__":
    counts = transport(10**7, np.random.default_rng(1))
    for fate, share in zip(FATES, counts / counts.sum(), strict=True):
        print(f"{share:7.2%}  {fate}")
