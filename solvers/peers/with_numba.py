"""Times the solvers' rows of `hetsolve compare` in Numba, on all cores and with Rust's float rules."""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import numba
import numpy as np
from numba import njit, prange
from numpy.typing import NDArray

SAMPLES = 11
SAMPLE_SECONDS = 0.015

f32 = np.float32
Singles = NDArray[np.float32]
Doubles = NDArray[np.float64]
# Numba would compute in f64 with Python's own literals.
ZERO, HALF, ONE, ONE_AND_HALF, TWO, THREE, FOUR = map(f32, (0, 0.5, 1, 1.5, 2, 3, 4))

kernel = njit(parallel=True, error_model="numpy")
routine = njit(forceinline=True, error_model="numpy")


@dataclass
class Work:
    """One run, and how far its result then is from NumPy's, which has no thought for speed."""

    run: Callable[[], None]
    error: Callable[[], float]
    tolerance: float


CX = (0, 1, 0, -1, 0, 1, -1, -1, 1)
CY = (0, 0, 1, 0, -1, 1, 1, -1, -1)
OPPOSITE = (0, 3, 4, 1, 2, 7, 8, 5, 6)
W = tuple(map(f32, [4 / 9] + [1 / 9] * 4 + [1 / 36] * 4))
OMEGA, LID = f32(1.25), f32(0.1)
# Cells are relaxed in a small array of their own, since LLVM cannot tell that the nine planes lie apart.
STRIP = 256


@routine
def relax_pair(f: Singles, q: int, back: int, cu: f32, rho: f32, isotropic: f32, w: f32) -> None:
    linear = THREE * rho * cu
    even = HALF * OMEGA * (f[q] + f[back] - w * (isotropic + ONE_AND_HALF * cu * linear))
    odd = HALF * OMEGA * (f[q] - f[back] - w * linear)
    f[q], f[back] = f[q] - (even + odd), f[back] - (even - odd)


@routine
def collide(f: Singles) -> None:
    for x in range(STRIP):
        i1, i2, i3, i4 = x + STRIP, x + 2 * STRIP, x + 3 * STRIP, x + 4 * STRIP
        i5, i6, i7, i8 = x + 5 * STRIP, x + 6 * STRIP, x + 7 * STRIP, x + 8 * STRIP
        excess = f[x] + ((f[i1] + f[i3]) + (f[i2] + f[i4])) + ((f[i5] + f[i7]) + (f[i6] + f[i8]))
        rho = ONE + excess
        ux = ((f[i1] - f[i3]) + ((f[i5] - f[i7]) - (f[i6] - f[i8]))) / rho
        uy = ((f[i2] - f[i4]) + ((f[i5] - f[i7]) + (f[i6] - f[i8]))) / rho
        isotropic = excess - ONE_AND_HALF * rho * (ux * ux + uy * uy)
        f[x] -= OMEGA * (f[x] - W[0] * isotropic)
        relax_pair(f, i1, i3, ux, rho, isotropic, TWO * W[1])
        relax_pair(f, i2, i4, uy, rho, isotropic, TWO * W[1])
        relax_pair(f, i5, i7, ux + uy, rho, isotropic, TWO * W[5])
        relax_pair(f, i6, i8, uy - ux, rho, isotropic, TWO * W[5])


@routine
def copy(source: Singles, target: Singles, count: int) -> None:
    for k in range(count):
        target[k] = source[k]


@kernel
def stream_and_collide(old: Singles, new: Singles, n: int, pitch: int, plane: int) -> None:
    for row in prange(n):
        y, f = int(np.int64(row)), np.zeros(9 * STRIP, f32)
        for left in range(0, n, STRIP):
            cell, count = y * pitch + left, min(STRIP, n - left)
            for q in range(9):
                own, arriving = old[OPPOSITE[q] * plane + cell :], f[q * STRIP :]
                if CY[q] == 1 and y == 0:
                    copy(own, arriving, count)
                elif CY[q] == -1 and y == n - 1:
                    for x in range(count):
                        arriving[x] = own[x] + f32(6 * CX[q]) * W[q] * LID
                else:
                    copy(old[q * plane + cell - CY[q] * pitch - CX[q] :], arriving, count)
                if CX[q] == 1 and left == 0:
                    arriving[0] = own[0]
                elif CX[q] == -1 and left + count == n:
                    arriving[count - 1] = own[count - 1]
            collide(f)
            for q in range(9):
                copy(f[q * STRIP :], new[q * plane + cell :], count)


def cavity(n: int) -> Work:
    """hetsolve's padded planes, and its stirred flow."""
    pitch = math.ceil(n / 32) * 32
    plane = math.ceil(pitch * (n + 1) / 1024) * 1024 + 128

    def cells(populations: Singles) -> Singles:
        return populations.reshape(9, plane)[:, : n * pitch].reshape(9, n, pitch)[:, :, :n]

    old, new = np.zeros(9 * plane, f32), np.zeros(9 * plane, f32)
    q, y, x = (axis.astype(np.int32) for axis in np.ogrid[:9, :n, :n])
    cells(new)[...] = f32(1e-4) * ((7 * x + 13 * y + 5 * q) % 31).astype(f32)

    def run() -> None:
        nonlocal old, new
        old, new = new, old
        stream_and_collide(old, new, n, pitch, plane)

    def error() -> float:
        rows = np.array([0, 1, n // 2, n - 1])
        cx, cy, w = (np.array(table)[:, None, None] for table in (CX, CY, W))
        to_y, to_x, own = rows[:, None] - cy, x - cx, cells(old)[:, rows][list(OPPOSITE)]
        f = np.where(to_y == n, own + 6 * w * cx * LID, cells(old)[q, to_y % n, to_x % n])
        f = np.where((to_y < 0) | (to_x < 0) | (to_x == n), own, f)
        rho = 1 + f.sum(0)
        ux, uy = (cx * f).sum(0) / rho, (cy * f).sum(0) / rho
        cu = cx * ux + cy * uy
        equilibrium = w * (rho * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * (ux**2 + uy**2)) - 1)
        return float(abs(f + OMEGA * (equilibrium - f) - cells(new)[:, rows]).max())

    return Work(run, error, 1e-7)


LIMIT, LANES, TESTED, BLOCK = 1000, 64, 8, 32


@routine
def step(x: f32, y: f32, re: f32, im: f32) -> tuple[f32, f32]:
    return x * x - y * y + re, TWO * (x * y) + im


@routine
def test_steps(counts: NDArray[np.uint32], re: Singles, im: f32, x: Singles, y: Singles) -> bool:
    """Some steps with a test for each. Says whether any orbit goes on."""
    going = np.uint32(0)
    for lane in range(len(counts)):
        u, v, count, inside = x[lane], y[lane], counts[lane], True
        for _ in range(TESTED):
            inside &= (u * u + v * v <= FOUR) & (count < np.uint32(LIMIT))
            (u, v), count = step(u, v, re[lane], im), np.uint32(count + inside)
        x[lane], y[lane], counts[lane], going = u if inside else FOUR, v, count, np.uint32(going | inside)
    return bool(going)


@routine
def leap(counts: NDArray[np.uint32], re: Singles, im: f32, x: Singles, y: Singles) -> bool:
    """A block of steps with one test, which an orbit takes only if it stays inside. Says whether any has."""
    going = np.uint32(0)
    for lane in range(len(counts)):
        p, q, c, count = x[lane], y[lane], re[lane], counts[lane]
        u, v = p, q
        for _ in range(BLOCK // 4):
            for _ in range(4):
                u, v = step(u, v, c, im)
        stays = (p * p + q * q <= FOUR) & (u * u + v * v <= FOUR)
        stays &= (c * c + im * im < f32(3.9)) & (count <= np.uint32(LIMIT - BLOCK))
        x[lane], y[lane] = u if stays else p, v if stays else q
        counts[lane], going = np.uint32(count + BLOCK * stays), np.uint32(going | stays)
    return bool(going)


@routine
def escape_times(counts: NDArray[np.uint32], re: Singles, im: f32, x: Singles, y: Singles) -> None:
    """Neighbours take their steps together until all have left, which vectorises. `x` and `y` are scratch."""
    for lane in range(len(counts)):
        x[lane], y[lane], counts[lane] = ZERO, ZERO, 0
    if test_steps(counts, re, im, x, y):
        while leap(counts, re, im, x, y):
            pass
        while test_steps(counts, re, im, x, y):
            pass


@kernel
def escape_counts(counts: NDArray[np.uint32], axis: Singles, threads: int) -> None:
    # Rows differ in cost and Numba's schedule is static, so they are dealt round like cards.
    for thread in prange(threads):
        x, y = np.empty(LANES, f32), np.empty(LANES, f32)
        for row in range(thread, len(axis), threads):
            for first in range(0, len(axis), LANES):
                escape_times(counts[row, first : first + LANES], axis[first : first + LANES], axis[row], x, y)


def mandelbrot(n: int) -> Work:
    counts, axis = np.zeros((n, n), np.uint32), np.arange(1 - n, n, 2).astype(f32) * f32(2 / n)

    def error() -> float:
        re, im = np.meshgrid(axis, axis[:: 1 + n // 16])
        x, y, inside, expected = 0 * re, 0 * re, np.ones(re.shape, bool), np.zeros(re.shape)
        with np.errstate(all="ignore"):
            for _ in range(LIMIT):
                inside &= x * x + y * y <= 4
                x, y, expected = x * x - y * y + re, 2 * (x * y) + im, expected + inside
        return float(abs(expected - counts[:: 1 + n // 16]).max())

    return Work(lambda: escape_counts(counts, axis, numba.get_num_threads()), error, 0)


COULOMB, CUTOFF, SIGMA, EPSILON = map(f32, (332.0716, 10, 3.1507, 0.1521))


@routine
def nearest(d: f32, edge: f32) -> f32:
    return d if abs(d) <= HALF * edge else d - np.copysign(edge, d)


@kernel
def all_pairs(atoms: Singles, effects: Singles, edge: f32, cutoff_squared: f32) -> None:
    x, y, z, q = atoms[0], atoms[1], atoms[2], atoms[3]
    for i in prange(len(x)):
        # A sum in order cannot be vectorised, but the distances can.
        squares, xi, yi, zi = np.empty(len(x), f32), x[i], y[i], z[i]
        for j in range(len(x)):
            dx, dy, dz = nearest(xi - x[j], edge), nearest(yi - y[j], edge), nearest(zi - z[j], edge)
            squares[j] = dx * dx + dy * dy + dz * dz
        fx = fy = fz = coulomb = lennard_jones = ZERO
        for j in range(len(x)):
            if squares[j] >= cutoff_squared or j // 3 == i // 3:
                continue
            inverse_r, s = ONE / np.sqrt(squares[j]), squares[j] / cutoff_squared
            shifted = COULOMB * q[i] * q[j] * inverse_r * (ONE - s)
            coulomb += shifted * (ONE - s)
            virial = shifted * (ONE + THREE * s)
            if q[i] < 0 and q[j] < 0:
                ratio2 = SIGMA * SIGMA * inverse_r * inverse_r
                ratio6 = ratio2 * ratio2 * ratio2
                lennard_jones += FOUR * EPSILON * ratio6 * (ratio6 - ONE)
                virial += f32(24) * EPSILON * ratio6 * (TWO * ratio6 - ONE)
            push = virial * inverse_r * inverse_r
            fx += push * nearest(xi - x[j], edge)
            fy += push * nearest(yi - y[j], edge)
            fz += push * nearest(zi - z[j], edge)
        effects[i] = fx, fy, fz, coulomb, lennard_jones


def water(n: int) -> Work:
    """The molecules of `openmp.c`."""
    molecule, part = np.divmod(np.arange(n), 3)
    count = math.ceil(n / 3)
    side, edge = math.ceil((count - 0.5) ** (1 / 3)), f32((count / 0.03333) ** (1 / 3))
    cutoff_squared = min(CUTOFF, HALF * edge) ** 2
    site, angle = molecule * side**3 // count, 2.4 * molecule + 1.8242 * (part == 2)
    turn = np.array([np.cos(angle), np.sin(angle) * np.cos(molecule), np.sin(angle) * np.sin(molecule)])
    sites = np.array([site // side**k % side + 0.5 for k in range(3)]) * edge / side
    atoms = np.vstack([sites + 0.9572 * (part > 0) * turn, np.where(part > 0, 0.417, -0.834)]).astype(f32)
    effects = np.zeros((n, 5), f32)

    def error_at(i: int) -> float:
        d = atoms[:3, [i]] - atoms[:3]
        d -= edge * np.round(d / edge)
        near = ((d**2).sum(0) < cutoff_squared) & (molecule != i // 3)
        d, qi, q = d[:, near].astype(float), atoms[3, i], atoms[3, near]

        def energies(r: Doubles) -> Doubles:
            lennard_jones = 4 * EPSILON * ((SIGMA / r) ** 12 - (SIGMA / r) ** 6) * (q < 0) * (qi < 0)
            return np.array([COULOMB * qi * q / r * (1 - r**2 / cutoff_squared) ** 2, lennard_jones])

        r = np.sqrt((d**2).sum(0))
        force = d / r * (energies(r - 1e-5) - energies(r + 1e-5)).sum(0) / 2e-5
        return float(abs(np.vstack([force, energies(r)]).sum(1) - effects[i]).max())

    def error() -> float:
        return float(np.max([error_at(i) for i in range(0, n, 1 + n // 100)]))

    return Work(lambda: all_pairs(atoms, effects, edge, cutoff_squared), error, 5e-3)


@kernel
def product(a: Doubles, x: Doubles, y: Doubles) -> None:
    for i in prange(len(y)):
        total = 0.0
        for j in range(len(x)):
            total += a[i, j] * x[j]
        y[i] = total


def potential(n: int) -> Work:
    """The logarithmic kernel between elements on a line."""
    position = np.arange(n)
    a, x, y = -np.log((0.25 + abs(position - position[:, None])) / n), np.cos(position), np.zeros(n)
    return Work(lambda: product(a, x, y), lambda: float(abs(np.einsum("ij,j", a, x) - y).max()), 1e-9)


BENCHMARKS: dict[str, tuple[Callable[[int], Work], int]] = {
    "cavity": (cavity, 2048),
    "mandelbrot": (mandelbrot, 1024),
    "potential": (potential, 4096),
    "water": (water, 10125),
}


def median_seconds(run: Callable[[], None]) -> float:
    def sample(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            run()
        return (time.perf_counter() - start) / runs

    runs = 1 + int(SAMPLE_SECONDS / sample(2))
    return statistics.median(sample(runs) for _ in range(SAMPLES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(BENCHMARKS))
    parser.add_argument("--size", type=int, nargs="+", default=[], metavar="N")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")
    if min(args.size, default=3) < 3:
        parser.error("--size must be at least 3")

    print(f"Numba {numba.__version__} on {numba.get_num_threads()} threads ({numba.threading_layer()})")
    for name in args.names:
        prepare, usual = BENCHMARKS[name]
        for size in args.size or [usual]:
            work = prepare(size)
            work.run()
            if not (error := work.error()) <= work.tolerance:
                sys.exit(f"{name} is {error:.3g} away from NumPy's result")
            print(f"{name:<12}{size:>10}{1e3 * median_seconds(work.run):>12.5f} ms")


if __name__ == "__main__":
    main()
