"""Times the micro-benchmarks of `hetsolve compare` in PyTorch, which calls cuBLAS where it can."""

import argparse
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch  # type: ignore[import-not-found, unused-ignore]

SAMPLES = 11
SAMPLE_SECONDS = 0.015


@dataclass
class Work:
    """One run, and how much of `unit` it gets through."""

    run: Callable[[], object]
    amount: float
    unit: str = "B"


def numbers(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Whole numbers from -2 to 2, like hetsolve's: a GPU's clock depends on its data."""
    return torch.randint(-2, 3, shape, dtype=dtype)


def copy(n: int) -> Work:
    a, b = numbers(n), numbers(n)
    return Work(lambda: b.copy_(a), 8 * n)


def triad(n: int) -> Work:
    a, b, c = numbers(n), numbers(n), numbers(n)
    return Work(lambda: torch.add(b, c, alpha=0.3, out=a), 12 * n)


def dot(n: int) -> Work:
    x, y = numbers(n), numbers(n)
    return Work(lambda: torch.dot(x, y).item(), 8 * n)


def gemv(n: int) -> Work:
    a = numbers(n, n, dtype=torch.float64)
    x, y = numbers(n, dtype=torch.float64), numbers(n, dtype=torch.float64)
    return Work(lambda: torch.mv(a, x, out=y), 8 * n * (n + 2))


def matmul(n: int) -> Work:
    a, b, c = numbers(n, n), numbers(n, n), numbers(n, n)
    return Work(lambda: torch.mm(a, b, out=c), 2 * n**3, "FLOP")


def transpose(n: int) -> Work:
    a, b = numbers(n, n), numbers(n, n)
    return Work(lambda: b.copy_(a.T), 8 * n * n)


def jacobi(n: int) -> Work:
    a, inner = numbers(n, n), numbers(n, n)[1:-1, 1:-1]

    def sweep() -> float:
        torch.add(a[1:-1, :-2], a[1:-1, 2:], out=inner)
        inner.add_(a[:-2, 1:-1]).add_(a[2:, 1:-1]).mul_(0.25)
        return float((inner - a[1:-1, 1:-1]).abs_().max())

    return Work(sweep, 8 * n * n)


def launch(n: int) -> Work:
    a = numbers(n)
    return Work(lambda: a.add_(1.0), 1, "launch")


def transfer(n: int) -> Work:
    device = numbers(n)
    host = device.to("cpu", copy=True)
    return Work(lambda: device.copy_(host), 4 * n)


# Each with its size on a CPU and on a GPU.
BENCHMARKS: dict[str, tuple[Callable[[int], Work], int, int]] = {
    "copy": (copy, 1 << 25, 1 << 28),
    "triad": (triad, 1 << 25, 1 << 28),
    "dot": (dot, 1 << 25, 1 << 28),
    "gemv": (gemv, 4096, 16384),
    "matmul": (matmul, 1024, 8192),
    "transpose": (transpose, 4096, 16384),
    "jacobi": (jacobi, 4096, 16384),
    "launch": (launch, 256, 256),
    "transfer": (transfer, 1 << 25, 1 << 28),
}


def median_seconds(work: Work, on_gpu: bool) -> float:
    def sample(runs: int) -> float:
        start = time.perf_counter()
        for _ in range(runs):
            work.run()
        if on_gpu:
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / runs

    sample(2)
    runs = 1 + int(SAMPLE_SECONDS / sample(3))
    return statistics.median(sample(runs) for _ in range(SAMPLES))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(BENCHMARKS))
    parser.add_argument("--size", type=int)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()
    if unknown := set(args.names) - set(BENCHMARKS):
        parser.error(f"no benchmark {min(unknown)}; there are {', '.join(BENCHMARKS)}")

    on_gpu = args.device == "cuda"
    torch.set_default_device(args.device)
    torch.set_float32_matmul_precision("highest")
    hardware = torch.cuda.get_device_name() if on_gpu else "the CPU"
    print(f"PyTorch {torch.__version__} on {hardware}")
    for name in args.names:
        prepare, cpu_size, gpu_size = BENCHMARKS[name]
        size = args.size or (gpu_size if on_gpu else cpu_size)
        work = prepare(size)
        seconds = median_seconds(work, on_gpu)
        rate = f"{work.amount / seconds / 1e9:.5g} G{work.unit}/s"
        print(f"{name:<12}{size:>10}{1e3 * seconds:>12.5f} ms{rate:>22}")


if __name__ == "__main__":
    main()
