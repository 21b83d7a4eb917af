"""Times hetdsl::fft and cuFFT in turn, in f32, and prints one table.

cuFFT is called through CuPy's plans, so that nothing else is timed: its inverse is not even normalised.
"""

import argparse
import re
import statistics
import subprocess
import time
from collections.abc import Callable

import cupy
from cupy.cuda import cufft
from cupyx.scipy.fft import get_fft_plan

ROUNDS = 3
SAMPLES = 9
SAMPLE_SECONDS = 0.02


def there_and_back(row: str) -> Callable[[], None]:
    """A forward and an inverse transform, checked to give the cells back."""
    kind, lengths = row.split(":")
    shape = tuple(map(int, lengths.split(",")))
    cells = cupy.random.random(shape, dtype=cupy.float32) - 0.5
    if kind == "complex":
        cells = cells.astype(cupy.complex64)
        waves = cupy.empty_like(cells)
        forward = inverse = get_fft_plan(cells)
    else:
        waves = cupy.empty((*shape[:-1], shape[-1] // 2 + 1), dtype=cupy.complex64)
        forward = get_fft_plan(cells, value_type="R2C")
        inverse = get_fft_plan(waves, shape=shape, value_type="C2R")
    back = cupy.empty_like(cells)

    def run() -> None:
        forward.fft(cells, waves, cufft.CUFFT_FORWARD)
        inverse.fft(waves, back, cufft.CUFFT_INVERSE)

    run()
    if not float(abs(back / cells.size - cells).max()) < 1e-5:
        raise SystemExit(f"cuFFT's inverse of {row} is wrong")
    return run


def milliseconds(run: Callable[[], None]) -> float:
    """The median time of one transform."""

    def sample(count: int) -> float:
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(count):
            run()
        cupy.cuda.Device().synchronize()
        return (time.perf_counter() - start) / count

    count = 1 + int(SAMPLE_SECONDS / sample(2))
    return 1e3 * statistics.median(sample(count) for _ in range(SAMPLES)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", help="the program that `cargo bench -p hetdsl --features fft --no-run` names")
    parser.add_argument("rows", nargs="*", default=["complex:4096,4096", "real:4096,4096"], metavar="KIND:NX,..")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()

    ours: dict[str, list[float]] = {row: [] for row in args.rows}
    theirs: dict[str, list[float]] = {row: [] for row in args.rows}
    for _ in range(args.rounds):
        command = ["env", "HETDSL_DEVICE=gpu", args.bench, *args.rows]
        text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        for row, ms in re.findall(r"^(\S+:\S+) +([\d.]+) ms", text, re.MULTILINE):
            ours[row].append(float(ms))
            theirs[row].append(milliseconds(there_and_back(row)))
    print(f"{'':<24}{'hetdsl, ms':>12}{'cuFFT, ms':>12}{'of cuFFT':>10}")
    for row in args.rows:
        own, peer = statistics.median(ours[row]), statistics.median(theirs[row])
        print(f"{row:<24}{own:>12.4f}{peer:>12.4f}{peer / own:>10.0%}")


if __name__ == "__main__":
    main()
