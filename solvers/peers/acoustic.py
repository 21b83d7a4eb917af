"""Times a step of the built-in case of `hetsolve acoustic` in f32, with cuFFT or scipy.fft.

It has the same savings: the pressure is transformed once for all axes, the source is filtered beforehand,
and every factor that does not change is computed beforehand. JAX compiles the whole step, and so fuses
the loops between the transforms.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

FREQUENCY = 5e5
SPACING = 3.75e-4
DT = 4e-8
POWER = 1.5
REFERENCE_SPEED = 2800.0
# Brain, skull and water.
SPEED = np.array([1560.0, 2800.0, 1500.0])
DENSITY = np.array([1040.0, 1900.0, 1000.0])
ABSORPTION = np.array([0.6, 3.5, 0.002])
B_ON_A = np.array([7.0, 7.0, 5.0])
SAMPLES = 9
SAMPLE_SECONDS = 0.05

# An array of NumPy, PyTorch or JAX.
Array = Any
Shape = tuple[int, ...]
# The pressure, and the velocity and the density for each axis.
State = tuple[Array, list[Array], list[Array]]


@dataclass
class Library:
    """The operations that differ between the libraries."""

    name: str
    # From NumPy.
    array: Callable[[np.ndarray], Array]
    forward: Callable[[Array], Array]
    inverse: Callable[[Array, Shape], Array]
    # The first argument plus the product of the others, in place where that can be.
    add_product: Callable[[Array, Array, Array], Array]
    wait: Callable[[Array], object]
    # Whether `inverse` divides by the number of cells. If not, the multipliers do.
    normalises: bool = True
    # Where loops are fused, small factors are cheaper to read than their product.
    jit: Callable[[Callable[..., State]], Callable[..., State]] | None = None


def with_numpy() -> Library:
    from scipy import fft

    return Library(
        f"NumPy {np.__version__} with scipy.fft on all cores",
        lambda values: values,
        lambda field: fft.rfftn(field, workers=-1),
        lambda waves, shape: fft.irfftn(waves, shape, overwrite_x=True, workers=-1),
        lambda total, a, b: np.add(total, a * b, out=total),
        lambda _: None,
    )


def with_torch() -> Library:
    import torch

    return Library(
        f"PyTorch {torch.__version__} on {torch.cuda.get_device_name()}",
        lambda values: torch.from_numpy(values).cuda(),
        torch.fft.rfftn,
        lambda waves, shape: torch.fft.irfftn(waves, shape, norm="forward"),
        lambda total, a, b: total.addcmul_(a, b),
        lambda _: torch.cuda.synchronize(),
        normalises=False,
    )


def with_jax() -> Library:
    import jax

    return Library(
        f"JAX {jax.__version__} on {jax.devices()[0].device_kind}",
        jax.numpy.asarray,
        jax.numpy.fft.rfftn,
        jax.numpy.fft.irfftn,
        lambda total, a, b: total + a * b,
        jax.block_until_ready,
        jit=lambda function: jax.jit(function, donate_argnums=0),
    )


def constants(library: Library, shape: Shape) -> dict[str, Any]:
    """The medium, the bowl and the multipliers. The first two are those of `case/skull.rs`."""
    from scipy import fft

    def single(values: np.ndarray) -> Array:
        return library.array(np.ascontiguousarray(values, np.complex64 if np.iscomplexobj(values) else np.float32))

    def along(lines: list[np.ndarray]) -> list[np.ndarray]:
        return list(np.ix_(*lines))

    nx, sizes = shape[0], [min(10 if len(shape) == 3 else 20, n // 8) for n in shape]
    x, *others = along([np.arange(n) - (n // 2 if axis else 0.0) for axis, n in enumerate(shape)])
    y, z = (*others, np.zeros(1), np.zeros(1))[:2]
    radius = np.sqrt((x / nx - 0.9) ** 2 + (y / nx - 0.05) ** 2 + (z / nx) ** 2)
    tissue = np.digitize(radius, [0.53, 0.6])
    density = DENSITY[tissue]
    nepers = 100 * ABSORPTION * (1e-6 / (2 * np.pi)) ** POWER / (20 * np.log10(np.e))

    def damping(shift: float) -> list[np.ndarray]:
        def line(n: int, size: int) -> np.ndarray:
            m = np.arange(n)
            depth = np.where(m < size, size - m - shift, np.where(m >= n - size, m + size + 1 - n + shift, 0))
            return np.exp(-2 * REFERENCE_SPEED / SPACING * (depth / max(size, 1)) ** 4 * DT / 2)

        return along([line(n, size) for n, size in zip(shape, sizes)])

    def staggered(axis: int) -> np.ndarray:
        return (density + density.take(np.minimum(np.arange(shape[axis]) + 1, shape[axis] - 1), axis)) / 2

    a, b = damping(0.0), damping(0.5)
    focus = int(0.6 * nx)
    reach, across = max(focus - sizes[0] - 1, 0), y * y + z * z
    bowl = (abs(np.sqrt((focus - x) ** 2 + across) - reach) < 0.5) & (np.sqrt(across) <= 0.6 * reach) & (x <= focus)
    bowl = functools.reduce(np.logical_and, [line == 1 for line in a], bowl)

    lines = [np.fft.fftfreq(n, SPACING) for n in shape[:-1]] + [np.fft.rfftfreq(shape[-1], SPACING)]
    k = along([2 * np.pi * line for line in lines])
    magnitude = np.sqrt(functools.reduce(np.add, [line**2 for line in k]))
    theta, scale = REFERENCE_SPEED * DT / 2 * magnitude, 1.0 if library.normalises else 1 / float(np.prod(shape))
    kappa = scale * np.sinc(theta / np.pi)
    source = bowl * (2 * DT / (len(shape) * SPACING * SPEED))[tissue]

    def derivatives(side: int) -> list[list[Array]]:
        factors = [1j * line * np.exp(0.5j * side * line * SPACING) for line in k]
        if library.jit:
            return [[shared, single(factor)] for factor in factors]
        return [[single(kappa * factor)] for factor in factors]

    def power(exponent: float) -> list[Array]:
        return [single(scale * np.where(magnitude > 0, magnitude, np.inf if exponent < 0 else 0) ** exponent)]

    shared = single(kappa)
    return {
        "plus": derivatives(1),
        "minus": derivatives(-1),
        "absorption": power(POWER - 2),
        "dispersion": power(POWER - 1),
        "source": single(fft.irfftn(np.cos(theta) * fft.rfftn(source, workers=-1), shape, workers=-1)),
        "b2": [single(line**2) for line in b],
        "push": [single(-DT * b[axis] / staggered(axis)) for axis in range(len(shape))],
        "a2": [single(line**2) for line in a],
        "squeeze": [single(-DT * line) for line in a],
        "rho0": single(density),
        "c2": single((SPEED**2)[tissue]),
        "tau": single((-2 * nepers * SPEED ** (POWER - 1))[tissue]),
        "minus_eta": single((-2 * nepers * SPEED**POWER * np.tan(np.pi * POWER / 2))[tissue]),
        "nonlinear": single((B_ON_A / (2 * DENSITY))[tissue]),
    }


def step(library: Library, shape: Shape, state: State, c: dict[str, Any], sample: float) -> State:
    """Augmented assignments work in place in NumPy and PyTorch."""

    def filtered(field: Array, factors: list[Array]) -> Array:
        waves = library.forward(field)
        for factor in factors:
            waves *= factor
        return library.inverse(waves, shape)

    p, u, rho = state
    spectrum, drive, add = library.forward(p), sample * c["source"], library.add_product
    mass = functools.reduce(lambda a, b: a + b, rho) * 2
    mass += c["rho0"]
    rates = []
    for j in range(len(shape)):
        slope = library.inverse(functools.reduce(lambda a, b: a * b, c["plus"][j], spectrum), shape)
        u[j] *= c["b2"][j]
        u[j] = add(u[j], c["push"][j], slope)
        rates.append(filtered(u[j], c["minus"][j]))
        rho[j] *= c["a2"][j]
        rho[j] = add(rho[j], c["squeeze"][j], mass * rates[j])
        rho[j] += drive
    total, flow = (functools.reduce(lambda a, b: a + b, parts) for parts in (rho, rates))
    flow *= c["rho0"]
    p = c["nonlinear"] * total
    p += 1
    p *= total
    p = add(p, c["tau"], filtered(flow, c["absorption"]))
    p = add(p, c["minus_eta"], filtered(total, c["dispersion"]))
    p *= c["c2"]
    return p, u, rho


class Bowl:
    """The state, and the steps that advance it."""

    def __init__(self, library: Library, shape: Shape) -> None:
        def zeros() -> Array:
            return library.array(np.zeros(shape, np.float32))

        self.library, self.steps, self.constants = library, 0, constants(library, shape)
        self.state: State = (zeros(), [zeros() for _ in shape], [zeros() for _ in shape])
        plain = functools.partial(step, library, shape)
        self.step = library.jit(plain) if library.jit else plain

    def seconds_a_step(self, steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            periods = FREQUENCY * DT * self.steps
            sample = 2e5 * (0.5 - 0.5 * np.cos(np.pi * min(periods / 3, 1))) * np.sin(2 * np.pi * periods)
            self.state = self.step(self.state, self.constants, float(sample))
            self.steps += 1
        self.library.wait(self.state)
        return (time.perf_counter() - start) / steps

    def median_seconds(self) -> float:
        steps = 1 + int(SAMPLE_SECONDS / self.seconds_a_step(1))
        return statistics.median(self.seconds_a_step(steps) for _ in range(SAMPLES))


LIBRARIES = {"numpy": with_numpy, "torch": with_torch, "jax": with_jax}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", choices=list(LIBRARIES))
    parser.add_argument("shapes", nargs="+", metavar="NX,..")
    parser.add_argument("--steps", type=int, default=3, help="to take before the pressure is printed")
    args = parser.parse_args()
    library = LIBRARIES[args.library]()
    print(library.name)
    for text in args.shapes:
        bowl = Bowl(library, tuple(map(int, text.split(","))))
        bowl.seconds_a_step(args.steps)
        # The same as `max_pressure` from `hetsolve acoustic --steps`.
        peak = float(abs(bowl.state[0]).max())
        print(f"{text:<14}{1e3 * bowl.median_seconds():>12.4f} ms   at most {peak:.5e} Pa after {args.steps} steps")


if __name__ == "__main__":
    main()
