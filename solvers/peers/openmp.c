// Times the work of `hetsolve compare` in C with OpenMP. README.md has the command.
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 11 };

// Two inputs and the output, of which the first `outputs` floats are summed for the checksum.
static float *restrict a, *restrict b, *restrict out;
static size_t outputs;

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!memory) {
        fprintf(stderr, "cannot allocate %zu bytes\n", bytes);
        exit(2);
    }
    return memset(memory, 0, bytes);
}

// hetsolve's inputs: whole numbers from -2 to 2.
static int scramble(size_t i, uint32_t seed) {
    uint32_t bits = ((uint32_t)i ^ seed * 0x85ebca6bu) * 0x9e3779b1u;
    return (int)(((bits ^ bits >> 15) * 0x2c1b3c6du >> 12) % 5) - 2;
}

static void vectors(size_t n) {
    a = allocate(4 * n), b = allocate(4 * n), out = allocate(4 * n), outputs = n;
    for (size_t i = 0; i < n; i++) a[i] = scramble(i, 1), b[i] = scramble(i, 2);
}

static void matrices(size_t n) { vectors(n * n); }

static void triad(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) out[i] = a[i] + 0.3f * b[i];
}

static void dot(size_t n) {
    float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
    out[0] = sum;
}

static void doubles(size_t n) {
    double *matrix = allocate(8 * n * n), *x = allocate(8 * n);
    for (size_t i = 0; i < n * n; i++) matrix[i] = scramble(i, 1);
    for (size_t i = 0; i < n; i++) x[i] = scramble(i, 2);
    a = (float *)matrix, b = (float *)x, out = allocate(4 * n), outputs = n;
}

static void gemv(size_t n) {
    const double *matrix = (double *)a, *x = (double *)b;
#pragma omp parallel for
    for (size_t j = 0; j < n; j++) {
        double sum = 0;
#pragma omp simd reduction(+ : sum)
        for (size_t i = 0; i < n; i++) sum += matrix[j * n + i] * x[i];
        out[j] = sum;
    }
}

static void matmul(size_t n) {
#pragma omp parallel for
    for (size_t j = 0; j < n; j++) {
        memset(out + j * n, 0, 4 * n);
        for (size_t k = 0; k < n; k++)
            for (size_t i = 0; i < n; i++) out[j * n + i] = fmaf(a[j * n + k], b[k * n + i], out[j * n + i]);
    }
}

static void transpose(size_t n) {
#pragma omp parallel for
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < n; i++) out[j * n + i] = a[i * n + j];
}

static void jacobi(size_t n) {
    float change = 0;
#pragma omp parallel for reduction(max : change)
    for (size_t j = 1; j < n - 1; j++)
#pragma omp simd reduction(max : change)
        for (size_t k = j * n + 1; k < j * n + n - 1; k++) {
            out[k] = 0.25f * (a[k - 1] + a[k + 1] + a[k - n] + a[k + n]);
            const float gap = fabsf(out[k] - a[k]);
            change = gap > change ? gap : change;
        }
    out[0] = change;
}

static void gaussians(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        float sum = 0;
        for (int k = 0; k < 32; k++) sum += expf(-(a[i] - 0.125f * k) * (a[i] - 0.125f * k));
        out[i] = sum;
    }
}

static void collatz(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        uint32_t x = (uint32_t)i % (1 << 17) + 1, length = 0;
        for (; x != 1; length++) x = x % 2 ? 3 * x + 1 : x / 2;
        out[i] = length;
    }
}

static void launch(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) out[i] += 1;
}

static void mandelbrot(size_t n) {
    const float half_step = 2.0 / n;
#pragma omp parallel for schedule(dynamic)
    for (int row = 0; row < (int)n; row++)
        for (int column = 0; column < (int)n; column++) {
            const float re = (2 * column + 1 - (int)n) * half_step, im = (2 * row + 1 - (int)n) * half_step;
            float x = 0, y = 0;
            int count = 0;
            for (; count < 1000 && x * x + y * y <= 4; count++) {
                const float next = x * x - y * y + re;
                y = 2 * (x * y) + im, x = next;
            }
            out[row * n + column] = count;
        }
}

static size_t pitch, plane;
static const int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int OPPOSITE[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
static const float W[9] = {4. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 9, 1. / 36, 1. / 36, 1. / 36, 1. / 36};

// hetsolve's padded planes, and its stirred flow.
static void lattice(size_t n) {
    pitch = (n + 31) / 32 * 32, plane = (pitch * (n + 1) + 1023) / 1024 * 1024 + 128;
    a = allocate(36 * plane), b = NULL, out = allocate(36 * plane), outputs = 9 * plane;
    for (size_t q = 0; q < 9; q++)
        for (size_t y = 0; y < n; y++)
            for (size_t x = 0; x < n; x++) a[q * plane + y * pitch + x] = 1e-4f * ((7 * x + 13 * y + 5 * q) % 31);
}

static inline __attribute__((always_inline)) void update(size_t n, size_t x, size_t y, int by_wall) {
    const size_t cell = y * pitch + x;
    float f[9];
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        f[q] = a[q * plane + cell - CY[q] * pitch - CX[q]];
        if (by_wall && ((CX[q] == 1 && x == 0) || (CX[q] == -1 && x == n - 1) || (CY[q] == 1 && y == 0)))
            f[q] = a[OPPOSITE[q] * plane + cell];
        else if (by_wall && CY[q] == -1 && y == n - 1)
            f[q] = a[OPPOSITE[q] * plane + cell] + 6 * W[q] * CX[q] * 0.1f;
    }
    const float excess = f[0] + (f[1] + f[2] + f[3] + f[4]) + (f[5] + f[6] + f[7] + f[8]), rho = 1 + excess;
    const float ux = ((f[1] + f[5] + f[8]) - (f[3] + f[6] + f[7])) / rho;
    const float uy = ((f[2] + f[5] + f[6]) - (f[4] + f[7] + f[8])) / rho;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) {
        const float cu = CX[q] * ux + CY[q] * uy;
        const float expansion = 3 * cu + (4.5f * cu * cu - 1.5f * (ux * ux + uy * uy));
        out[q * plane + cell] = f[q] + 1.25f * (W[q] * (excess + rho * expansion) - f[q]);
    }
}

// The cells by a wall are apart, so that the rest of a row vectorises.
static void cavity(size_t n) {
#pragma omp parallel for
    for (size_t y = 0; y < n; y++) {
        const size_t stride = y == 0 || y == n - 1 ? 1 : n - 1;
        for (size_t x = 0; x < n; x += stride) update(n, x, y, 1);
        if (stride == 1) continue;
#pragma GCC ivdep
        for (size_t x = 1; x < n - 1; x++) update(n, x, y, 0);
    }
}

static const struct {
    const char *name;
    size_t size;
    void (*prepare)(size_t), (*run)(size_t);
} BENCHMARKS[] = {
    {"cavity", 2048, lattice, cavity},        {"mandelbrot", 1024, matrices, mandelbrot},
    {"triad", 1 << 25, vectors, triad},       {"dot", 1 << 25, vectors, dot},
    {"gemv", 4096, doubles, gemv},            {"matmul", 1024, matrices, matmul},
    {"transpose", 4096, matrices, transpose}, {"jacobi", 4096, matrices, jacobi},
    {"exp", 1 << 19, vectors, gaussians},     {"divergent", 1 << 18, vectors, collatz},
    {"launch", 256, vectors, launch},
};

static double sample(void (*run)(size_t), size_t n, int runs) {
    const double start = omp_get_wtime();
    for (int k = 0; k < runs; k++) run(n);
    return (omp_get_wtime() - start) / runs;
}

static int ascending(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

int main(int argc, char **argv) {
    int found = 0;
    printf("C with OpenMP on %d threads\n", omp_get_max_threads());
    for (size_t k = 0; k < sizeof BENCHMARKS / sizeof *BENCHMARKS; k++) {
        const long n = argc > 2 ? atol(argv[2]) : (long)BENCHMARKS[k].size;
        if (n < 3 || (argc > 1 && strcmp(argv[1], BENCHMARKS[k].name))) continue;
        found = 1;
        BENCHMARKS[k].prepare(n);
        BENCHMARKS[k].run(n);
        double checksum = 0, seconds[SAMPLES];
        for (size_t i = 0; i < outputs; i++) checksum += out[i];
        const int runs = 1 + 0.015 / sample(BENCHMARKS[k].run, n, 2);
        for (int s = 0; s < SAMPLES; s++) seconds[s] = sample(BENCHMARKS[k].run, n, runs);
        qsort(seconds, SAMPLES, sizeof *seconds, ascending);
        printf("%-12s%10ld%12.5f ms   checksum %.12g\n", BENCHMARKS[k].name, n, 1e3 * seconds[SAMPLES / 2], checksum);
        free(a), free(b), free(out);
    }
    if (!found) fprintf(stderr, "usage: %s [NAME [N]], with a name from hetsolve compare and N of 3 or more\n", argv[0]);
    return found ? 0 : 2;
}
