"""Runs `hetsolve compare` and then every peer for the same device, and prints one table."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
GCC = "gcc -O3 -march=native -fopenmp -ffp-contract=off -fno-math-errno -fno-trapping-math"
NVCC = "nvcc -O3 -arch=native -fmad=false --extended-lambda"
# The kinds in `summary.json`, and their headings.
OWN = "single_source"
VERSIONS = {"hand_written": "twin", "rayon": "plain rayon", "copy": "a copy"}
ALGEBRA = {"triad", "dot", "gemv", "matmul", "transpose", "jacobi", "launch"}
CODES = {"cavity", "mandelbrot", "potential", "water"}

# A benchmark's name and size.
Row = tuple[str, int]
Column = dict[Row, float]
Command = list[str | Path | int]
# The commands that time a peer on some rows, given a folder to build in.
Peer = Callable[[list[Row], Path], Iterator[Command]]


def openmp(rows: list[Row], folder: Path) -> Iterator[Command]:
    yield [*GCC.split(), HERE / "openmp.c", "-lm", "-o", folder / "openmp"]
    for name, size in rows:
        if name in CODES | ALGEBRA | {"exp", "divergent"}:
            yield [folder / "openmp", name, size]


def cuda(_rows: list[Row], folder: Path) -> Iterator[Command]:
    yield [*NVCC.split(), HERE / "cuda.cu", "-o", folder / "cuda"]
    yield [folder / "cuda"]


def numba(rows: list[Row], _folder: Path) -> Iterator[Command]:
    for code in sorted(CODES):
        if sizes := [size for name, size in rows if name == code]:
            yield [sys.executable, HERE / "with_numba.py", code, "--size", *sizes]


def spectral(library: str, rows: list[Row], solvers: list[str]) -> Iterator[Command]:
    for solver in solvers:
        axes = {solver: 2, f"{solver}-cube": 3}
        if shapes := [",".join([str(size)] * axes[name]) for name, size in rows if name in axes]:
            yield [sys.executable, HERE / f"{solver}.py", library, *shapes]


def numpy(rows: list[Row], _folder: Path) -> Iterator[Command]:
    return spectral("numpy", rows, ["bioheat", "acoustic"])


def jax(rows: list[Row], _folder: Path) -> Iterator[Command]:
    return spectral("jax", rows, ["acoustic"])


def pytorch(rows: list[Row], _folder: Path) -> Iterator[Command]:
    known = [(name, size) for name, size in rows if name in ALGEBRA | {"transfer"}]
    for size in sorted({size for _, size in known}):
        yield [sys.executable, HERE / "pytorch.py", *(name for name, at in known if at == size), "--size", size]
    yield from spectral("torch", rows, ["bioheat", "acoustic"])


PEERS: dict[str, dict[str, Peer]] = {
    "cpu": {"C, OpenMP": openmp, "Numba": numba, "NumPy": numpy},
    "gpu": {"CUDA": cuda, "PyTorch": pytorch, "JAX": jax},
}


def output(command: Command) -> str:
    """What a command prints, which is also shown. Its errors go straight to the terminal."""
    text = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True).stdout
    print(text, end="", file=sys.stderr, flush=True)
    return text


def timings(command: Command) -> Column:
    """The seconds in a peer's lines of `NAME SIZE TIME ms`, or of `N,N,.. TIME ms` from a spectral solver's script."""
    lines = re.findall(r"^(?:([a-z-]+) +|((?:\d+,)+))(\d+) +([\d.]+) ms", output(command), re.MULTILINE)

    def of_script(leading: str) -> str:
        return Path(str(command[1])).stem + ("-cube" if leading.count(",") == 2 else "")

    return {(name or of_script(leading), int(size)): float(ms) / 1e3 for name, leading, size, ms in lines}


def compare(args: argparse.Namespace, skip: str, out: Path) -> tuple[str, dict[str, Column]]:
    """The device's name, and the seconds of each kind of version."""
    command = [args.hetsolve, "compare", *args.names, "--device", args.device, "--skip", skip, "--out", out]
    try:
        output(command + (["--size", args.size] if args.size else []))
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"hetsolve failed: {error}")
    summary = json.loads((out / "summary.json").read_text())
    return summary["device"], {
        kind: {(row["name"], row["size"]): row["seconds"][kind] for row in summary["rows"] if row["seconds"][kind]}
        for kind in [OWN, *VERSIONS]
    }


def ratios(own: Column, heading: str, others: dict[str, Column]) -> list[list[str]]:
    """The columns of text for the single source's times, and for each other version that shares a row."""
    return [[heading, *(f"{1e3 * seconds:.4g} ms" for seconds in own.values())]] + [
        [name, *(f"{other[row] / own[row]:.2f}" if row in other else "" for row in own)]
        for name, other in others.items()
        if own.keys() & other.keys()
    ]


def table(columns: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in columns]
    heading, *lines = zip(*columns)
    rule = ["-" * width for width in widths]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in [heading, rule, *lines])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=list(PEERS))
    parser.add_argument("names", nargs="*", metavar="NAME", help="rows of `hetsolve compare` (default: all)")
    parser.add_argument("--size", metavar="N,..", help="as for `hetsolve compare`")
    parser.add_argument("--hetsolve", default="hetsolve", metavar="PATH", help="a release build")
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep the summary and the chart here")
    args = parser.parse_args()

    failures = []
    peers: dict[str, Column] = {}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        skip = "serial" if args.device == "cpu" else "serial,rayon"
        device, versions = compare(args, skip, args.out or folder / "all")
        # Versions that take turns push each other out of a CPU's caches, and a peer has them to itself.
        alone = compare(args, "serial,rayon,hand-written,copy", folder / "alone")[1] if args.device == "cpu" else versions
        rows = list(versions[OWN])
        for heading, peer in PEERS[args.device].items():
            peers[heading] = {}
            try:
                for command in peer(rows, folder):
                    peers[heading] |= timings(command)
            except (OSError, subprocess.CalledProcessError) as error:
                failures.append(f"{heading} failed: {error}")

    columns = [["Row", *(name for name, _ in rows)], ["Size", *(f"{size:,}" for _, size in rows)]]
    columns += ratios(versions[OWN], "Single source", {VERSIONS[kind]: versions[kind] for kind in VERSIONS})
    columns += ratios(alone[OWN], "Timed alone", peers)[1 if alone is versions else 0 :]
    print(f"{device}. Each ratio is that version's time over the nearest time to its left.\n")
    print(table(columns))
    if failures:
        sys.exit("\n".join(failures))


if __name__ == "__main__":
    main()
