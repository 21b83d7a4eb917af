"""Times a step of the built-in case of `hetsolve bioheat` in f32, with cuFFT or scipy.fft.

It has the same savings from linearity: the temperature is transformed once, the divergence is summed
before it is inverted, and every factor that does not change is computed beforehand.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

SIDE = 0.2
DT = 0.25
BODY = 37.0
SAMPLES = 9
SAMPLE_SECONDS = 0.05

# A NumPy array or a PyTorch tensor.
Array = Any
Shape = tuple[int, ...]


@dataclass
class Library:
    """The operations that differ between NumPy and PyTorch."""

    name: str
    # numpy or torch, for the functions that both have.
    xp: Any
    forward: Callable[[Array], Array]
    inverse: Callable[[Array, Shape], Array]
    # Adds the product of the last two arguments to the first, in place.
    add_product: Callable[[Array, Array, Array], object]
    wait: Callable[[], None]


def with_numpy() -> Library:
    from scipy import fft

    return Library(
        f"NumPy {np.__version__} with scipy.fft on all cores",
        np,
        lambda field: fft.rfftn(field, workers=-1),
        lambda waves, shape: fft.irfftn(waves, shape, overwrite_x=True, workers=-1),
        lambda total, a, b: np.add(total, a * b, out=total),
        lambda: None,
    )


def with_torch() -> Library:
    import torch

    torch.set_default_device("cuda")
    return Library(
        f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}",
        torch,
        torch.fft.rfftn,
        # The normalisation would be a pass of its own, so the multipliers hold it.
        lambda waves, shape: torch.fft.irfftn(waves, shape, norm="forward"),
        lambda total, a, b: total.addcmul_(a, b),
        torch.cuda.synchronize,
    )


class Head:
    """The state and the step. The medium and the beam are those of `case/head.rs`."""

    def __init__(self, library: Library, shape: Shape) -> None:
        xp = library.xp
        self.library, self.shape = library, shape

        def single(values: Array) -> Array:
            return xp.asarray(values, dtype=xp.float32)

        def spread(lines: list[Array]) -> list[Array]:
            return [xp.asarray(line) for line in np.ix_(*lines)]

        position = spread([((np.arange(n) + 0.5) / n - 0.5) * SIDE for n in shape])
        radius = xp.sqrt(sum((x / r) ** 2 for x, r in zip(position, (0.09, 0.075, 0.08))))
        layer = sum(1 * (radius >= edge) for edge in (0.86, 0.94, 1.0))
        capacity = np.array([1050 * 3600, 1900 * 1300, 1100 * 3400, 1000 * 4200])
        conductivity = np.array([0.51, 0.32, 0.37, 0.6])
        perfusion = 1050 * 3600 * np.array([0.01, 3e-4, 2e-3, 0]) / capacity
        widening = 1 + ((position[0] - 0.01) / 0.012) ** 2
        beam = xp.exp(-sum(y**2 for y in position[1:]) / (0.004**2 * widening)) / widening
        heat = single(4.5e6 * single([1, 8, 2, 0])[layer] * beam)

        frequencies = [np.fft.fftfreq(n) for n in shape[:-1]] + [np.fft.rfftfreq(shape[-1])]
        k = [2 * np.pi * f * n / SIDE for f, n in zip(frequencies, shape)]
        slopes = spread([np.where(abs(f) == 0.5, 0, line) for f, line in zip(frequencies, k)])
        z = DT * max(conductivity / capacity) * sum(line**2 for line in spread(k)) + 1e-30
        kappa = -xp.expm1(-z) / z
        scale = 1.0 if xp is np else 1 / float(np.prod(shape))
        self.kappa = single(scale * kappa)
        self.gradients = [1j * single(scale * line * xp.sqrt(kappa)) for line in slopes]

        self.dt_p1 = single(DT / capacity)[layer]
        self.p2 = single(conductivity)[layer]
        self.dt_loss = single(-DT * perfusion)[layer]
        self.dt_source = self.dt_p1 * library.inverse(self.kappa * library.forward(heat), shape)
        self.excess, self.dose = xp.zeros_like(heat), xp.zeros_like(heat)

    def step(self) -> None:
        library, xp, shape = self.library, self.library.xp, self.shape
        spectrum, divergence = library.forward(self.excess), None
        for g in self.gradients:
            flux = library.inverse(g * spectrum, shape)
            flux *= self.p2
            waves = library.forward(flux)
            if divergence is None:
                waves *= g
                divergence = waves
            else:
                library.add_product(divergence, g, waves)
        spectrum *= self.kappa
        library.add_product(self.excess, self.dt_p1, library.inverse(divergence, shape))
        library.add_product(self.excess, self.dt_loss, library.inverse(spectrum, shape))
        self.excess += self.dt_source
        above = self.excess + (BODY - 43)
        rate = xp.exp2(xp.minimum(above, 2 * above))
        rate *= DT / 60
        library.add_product(self.dose, rate, self.excess >= 37 - BODY)


def seconds_a_step(head: Head, steps: int) -> float:
    start = time.perf_counter()
    for _ in range(steps):
        head.step()
    head.library.wait()
    return (time.perf_counter() - start) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=["numpy", "torch"])
    parser.add_argument("shapes", nargs="+", metavar="NX,..")
    args = parser.parse_args()
    library = with_numpy() if args.library == "numpy" else with_torch()
    print(library.name)
    for text in args.shapes:
        head = Head(library, tuple(map(int, text.split(","))))
        sample = functools.partial(seconds_a_step, head)
        sample(2)
        steps = 1 + int(SAMPLE_SECONDS / sample(1))
        # The same as `max_temperature` from `hetsolve bioheat --steps 3`.
        hottest = BODY + float(head.excess.max())
        seconds = statistics.median(sample(steps) for _ in range(SAMPLES))
        print(f"{text:<14}{1e3 * seconds:>12.4f} ms   at most {hottest:.5f} °C after three steps")


if __name__ == "__main__":
    main()
