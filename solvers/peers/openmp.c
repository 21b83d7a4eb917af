// Times the work of `hetsolve compare` in C with OpenMP. README.md has the command.
#include <math.h>
#include <omp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { SAMPLES = 11, CHECKS = 2000 };

// Two inputs and the output. After each row's `run`, its `expected` gives any of the first `outputs` floats from
// the definition, with no thought for speed.
static float *restrict a, *restrict b, *restrict out;
static size_t outputs;

static void *allocate(size_t bytes) {
    void *memory = aligned_alloc(64, (bytes + 63) / 64 * 64);
    if (!memory) {
        fprintf(stderr, "cannot allocate %zu bytes\n", bytes);
        exit(2);
    }
#ifdef MADV_HUGEPAGE
    // As hetdsl and NumPy do.
    const size_t skipped = -(uintptr_t)memory % 4096;
    if (bytes >= 4 << 20) madvise((char *)memory + skipped, bytes - skipped, MADV_HUGEPAGE);
#endif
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

static double triad_at(size_t n, size_t i) { return (void)n, a[i] + 0.3 * b[i]; }

static void dot(size_t n) {
    float sum = 0;
#pragma omp parallel for simd reduction(+ : sum)
    for (size_t i = 0; i < n; i++) sum += a[i] * b[i];
    out[0] = sum, outputs = 1;
}

static double dot_at(size_t n, size_t i) {
    double sum = 0;
    for (i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

static void doubles(size_t n) {
    double *matrix = allocate(8 * n * n), *x = allocate(8 * n);
    for (size_t i = 0; i < n * n; i++) matrix[i] = scramble(i, 1);
    for (size_t i = 0; i < n; i++) x[i] = scramble(i, 2);
    a = (float *)matrix, b = (float *)x, out = allocate(4 * n), outputs = n;
}

// The logarithmic kernel between elements on a line.
static void boundary(size_t n) {
    doubles(n);
    double *matrix = (double *)a;
#pragma omp parallel for
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < n; i++) matrix[j * n + i] = -log((0.25 + (i > j ? i - j : j - i)) / n);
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

static double gemv_at(size_t n, size_t j) {
    double sum = 0;
    for (size_t i = 0; i < n; i++) sum += ((double *)a)[j * n + i] * ((double *)b)[i];
    return sum;
}

static void matmul(size_t n) {
#pragma omp parallel for
    for (size_t j = 0; j < n; j++) {
        memset(out + j * n, 0, 4 * n);
        for (size_t k = 0; k < n; k++)
            for (size_t i = 0; i < n; i++) out[j * n + i] = fmaf(a[j * n + k], b[k * n + i], out[j * n + i]);
    }
}

static double matmul_at(size_t n, size_t i) {
    double sum = 0;
    for (size_t k = 0; k < n; k++) sum += a[i / n * n + k] * b[k * n + i % n];
    return sum;
}

static void transpose(size_t n) {
    enum { ROWS = 64, COLUMNS = 32 };
#pragma omp parallel for collapse(2)
    for (size_t top = 0; top < n; top += ROWS)
        for (size_t left = 0; left < n; left += COLUMNS)
            for (size_t j = top; j < top + ROWS && j < n; j++)
                for (size_t i = left; i < left + COLUMNS && i < n; i++) out[j * n + i] = a[i * n + j];
}

static double transpose_at(size_t n, size_t i) { return a[i % n * n + i / n]; }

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

// The first corner holds the residual.
static double jacobi_at(size_t n, size_t k) {
    double change = 0;
    for (size_t i = n + 1; k == 0 && i < n * (n - 1); i++)
        if (i % n && i % n < n - 1) change = fmax(change, fabs(jacobi_at(n, i) - a[i]));
    const int inside = k / n && k / n < n - 1 && k % n && k % n < n - 1;
    return inside ? (a[k - 1] + a[k + 1] + a[k - n] + a[k + n]) / 4 : change;
}

// glibc's vector forms, which it declares only under -ffast-math.
__attribute__((simd("notinbranch"))) float expf(float);

static void gaussians(size_t n) {
#pragma omp parallel for simd simdlen(16)
    for (size_t i = 0; i < n; i++) {
        float sum = 0;
#pragma GCC unroll 32
        for (int k = 0; k < 32; k++) sum += expf(-(a[i] - 0.125f * k) * (a[i] - 0.125f * k));
        out[i] = sum;
    }
}

static double gaussians_at(size_t n, size_t i) {
    double sum = 0;
    for (int k = 0; k < 32; k++) sum += exp(-pow(a[i] - k / 8., 2));
    return (void)n, sum;
}

static void collatz(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        uint32_t x = (uint32_t)i % (1 << 17) + 1, length = 0;
        for (; x != 1; length++) x = x % 2 ? 3 * x + 1 : x / 2;
        out[i] = length;
    }
}

static double collatz_at(size_t n, size_t i) {
    int length = 0;
    for (uint32_t x = i % (1 << 17) + 1; x > 1; x = x & 1 ? 3 * x + 1 : x >> 1) length++;
    return (void)n, length;
}

static void launch(size_t n) {
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) out[i] += 1;
}

static double launch_at(size_t n, size_t i) { return (void)n, (void)i, 1; }

enum { LIMIT = 1000, LANES = 64, TESTED = 8, BLOCK = 32 };

typedef struct {
    float x, y;
} Point;

static inline Point step(Point z, Point c) { return (Point){z.x * z.x - z.y * z.y + c.x, fmaf(2, z.x * z.y, c.y)}; }

static inline int is_inside(Point z) { return z.x * z.x + z.y * z.y <= 4; }

static inline Point pixel(int n, int row, int column) {
    return (Point){(2 * column + 1 - n) * (float)(2.0 / n), (2 * row + 1 - n) * (float)(2.0 / n)};
}

typedef struct {
    float x[LANES], y[LANES];
    int counts[LANES];
} Orbits;

// Some steps with a test for each. Says whether any orbit goes on.
static inline int test_steps(Orbits *all, int n, int row, int first) {
    int any = 0;
#pragma omp simd simdlen(16) reduction(| : any)
    for (int lane = 0; lane < LANES; lane++) {
        const Point c = pixel(n, row, first + lane);
        Point z = {all->x[lane], all->y[lane]};
        int count = all->counts[lane], inside = 1;
#pragma GCC unroll 8
        for (int k = 0; k < TESTED; k++) inside &= is_inside(z) & (count < LIMIT), count += inside, z = step(z, c);
        all->x[lane] = inside ? z.x : 4, all->y[lane] = z.y, all->counts[lane] = count, any |= inside;
    }
    return any;
}

// A block of steps with one test, which an orbit takes only if it stays inside. Says whether any has.
static inline int leap(Orbits *all, int n, int row, int first) {
    int any = 0;
#pragma omp simd simdlen(16) reduction(| : any)
    for (int lane = 0; lane < LANES; lane++) {
        const Point c = pixel(n, row, first + lane), from = {all->x[lane], all->y[lane]};
        Point z = from;
#pragma GCC unroll 32
        for (int k = 0; k < BLOCK; k++) z = step(z, c);
        const int stays = is_inside(from) & is_inside(z) & (c.x * c.x + c.y * c.y < 3.9f) & (all->counts[lane] <= LIMIT - BLOCK);
        all->x[lane] = stays ? z.x : from.x, all->y[lane] = stays ? z.y : from.y;
        all->counts[lane] += stays * BLOCK, any |= stays;
    }
    return any;
}

// GCC vectorises no loop that its lanes leave apart, so neighbours take their steps together until all have left.
static void mandelbrot(size_t n) {
#pragma omp parallel for schedule(dynamic)
    for (size_t row = 0; row < n; row++)
        for (size_t first = 0; first < n; first += LANES) {
            Orbits all = {0};
            if (test_steps(&all, n, row, first)) {
                while (leap(&all, n, row, first)) continue;
                while (test_steps(&all, n, row, first)) continue;
            }
            for (size_t lane = 0; lane < LANES && first + lane < n; lane++) out[row * n + first + lane] = all.counts[lane];
        }
}

static double mandelbrot_at(size_t n, size_t i) {
    int count = 0;
    for (Point z = {0, 0}; count < LIMIT && is_inside(z); count++) z = step(z, pixel(n, i / n, i % n));
    return count;
}

static const float COULOMB = 332.0716f, CUTOFF = 10, SIGMA = 3.1507f, EPSILON = 0.1521f;
static float edge, cutoff_squared;

// hetsolve's lattice of water, though the molecules are turned otherwise. `a` holds all x, all y, all z and all
// charges. The output is each atom's force, then its Coulomb and Lennard-Jones energies.
static void molecules(size_t n) {
    const size_t count = (n + 2) / 3, side = ceil(cbrt(count - 0.5));
    edge = cbrt(count / 0.03333), cutoff_squared = powf(fminf(CUTOFF, edge / 2), 2);
    a = allocate(16 * n), b = NULL, out = allocate(20 * n), outputs = 5 * n;
    for (size_t i = 0; i < n; i++) {
        size_t site = i / 3 * side * side * side / count;
        const double angle = 2.4 * (i / 3) + (i % 3 == 2) * 1.8242, bond = i % 3 ? 0.9572 : 0;
        const double turn[3] = {cos(angle), sin(angle) * cos(i / 3), sin(angle) * sin(i / 3)};
        for (int k = 0; k < 3; k++, site /= side) a[k * n + i] = (site % side + 0.5) * edge / side + bond * turn[k];
        a[3 * n + i] = i % 3 ? 0.417f : -0.834f;
    }
}

static inline float nearest(float d) { return fabsf(d) <= 0.5f * edge ? d : d - copysignf(edge, d); }

static void water(size_t n) {
    const float *x = a, *y = a + n, *z = a + 2 * n, *q = a + 3 * n, inverse_cutoff_squared = 1 / cutoff_squared;
#pragma omp parallel for
    for (size_t i = 0; i < n; i++) {
        const uint32_t own = i - i % 3;
        float fx = 0, fy = 0, fz = 0, coulomb = 0, lennard_jones = 0;
#pragma omp simd reduction(+ : fx, fy, fz, coulomb, lennard_jones)
        for (int j = 0; j < (int)n; j++) {
            const float dx = nearest(x[i] - x[j]), dy = nearest(y[i] - y[j]), dz = nearest(z[i] - z[j]);
            const float r2 = dx * dx + dy * dy + dz * dz, qj = q[j];
            // Every pair is computed and most are discarded, which vectorises and is faster than a branch.
            const float inverse_r = (r2 < cutoff_squared) & (j - own >= 3) ? 1 / sqrtf(r2) : 0;
            const float inverse_r2 = inverse_r * inverse_r, s = r2 * inverse_cutoff_squared;
            const float shifted = COULOMB * q[i] * qj * inverse_r * (1 - s);
            const float ratio2 = (q[i] < 0) & (qj < 0) ? SIGMA * SIGMA * inverse_r2 : 0;
            const float ratio6 = ratio2 * ratio2 * ratio2;
            const float push = (shifted * (1 + 3 * s) + 24 * EPSILON * ratio6 * (2 * ratio6 - 1)) * inverse_r2;
            coulomb += shifted * (1 - s), lennard_jones += 4 * EPSILON * ratio6 * (ratio6 - 1);
            fx += push * dx, fy += push * dy, fz += push * dz;
        }
        memcpy(out + 5 * i, (float[]){fx, fy, fz, coulomb, lennard_jones}, 20);
    }
}

// The two energies of a pair. The force is their slope.
static double energy(double r, double qi, double qj, int part) {
    if (part == 3) return COULOMB * qi * qj / r * pow(1 - r * r / cutoff_squared, 2);
    return qi < 0 && qj < 0 ? 4 * EPSILON * (pow(SIGMA / r, 12) - pow(SIGMA / r, 6)) : 0;
}

static double water_at(size_t n, size_t index) {
    const size_t i = index / 5, part = index % 5;
    double sum = 0;
    float d[3];
    for (size_t j = 0; j < n; j++) {
        for (int k = 0; k < 3; k++) d[k] = nearest(a[k * n + i] - a[k * n + j]);
        const float r2 = d[0] * d[0] + d[1] * d[1] + d[2] * d[2];
        const double r = sqrt(r2), qi = a[3 * n + i], qj = a[3 * n + j];
        if (r2 >= cutoff_squared || i / 3 == j / 3) continue;
        if (part >= 3) sum += energy(r, qi, qj, part);
        for (int term = 3; part < 3 && term < 5; term++)
            sum += (energy(r - 1e-5, qi, qj, term) - energy(r + 1e-5, qi, qj, term)) / 2e-5 * d[part] / r;
    }
    return sum;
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
            for (size_t x = 0; x < n; x++) out[q * plane + y * pitch + x] = 1e-4f * ((7 * x + 13 * y + 5 * q) % 31);
}

static const float OMEGA = 1.25f, LID = 0.1f;

static inline float arriving(size_t n, size_t x, size_t y, int q, int by_wall) {
    const size_t cell = y * pitch + x;
    if (by_wall && ((CX[q] == 1 && x == 0) || (CX[q] == -1 && x == n - 1) || (CY[q] == 1 && y == 0)))
        return a[OPPOSITE[q] * plane + cell];
    if (by_wall && CY[q] == -1 && y == n - 1) return a[OPPOSITE[q] * plane + cell] + 6 * W[q] * CX[q] * LID;
    return a[q * plane + cell - CY[q] * pitch - CX[q]];
}

// As in hetsolve, opposite directions relax in pairs.
static inline __attribute__((always_inline)) void update(size_t n, size_t x, size_t y, int by_wall) {
    float f[9], *to = out + y * pitch + x;
#pragma GCC unroll 9
    for (int q = 0; q < 9; q++) f[q] = arriving(n, x, y, q, by_wall);
    const float excess = f[0] + ((f[1] + f[3]) + (f[2] + f[4])) + ((f[5] + f[7]) + (f[6] + f[8])), rho = 1 + excess;
    const float ux = ((f[1] - f[3]) + ((f[5] - f[7]) - (f[6] - f[8]))) / rho;
    const float uy = ((f[2] - f[4]) + ((f[5] - f[7]) + (f[6] - f[8]))) / rho;
    const float isotropic = excess - 1.5f * rho * (ux * ux + uy * uy), cu[4] = {ux, uy, ux + uy, uy - ux};
    to[0] = f[0] - OMEGA * (f[0] - W[0] * isotropic);
#pragma GCC unroll 4
    for (int pair = 0; pair < 4; pair++) {
        const int q = (int[]){1, 2, 5, 6}[pair];
        const float ahead = f[q], back = f[OPPOSITE[q]], w = 2 * W[q], linear = 3 * rho * cu[pair];
        const float even = 0.5f * OMEGA * (ahead + back - w * (isotropic + 1.5f * cu[pair] * linear));
        const float odd = 0.5f * OMEGA * (ahead - back - w * linear);
        to[q * plane] = ahead - (even + odd), to[OPPOSITE[q] * plane] = back - (even - odd);
    }
}

// Each step reads what the last one wrote. The cells by a wall are apart, so that the rest of a row vectorises.
static void cavity(size_t n) {
    float *const latest = out;
    out = a, a = latest;
#pragma omp parallel for
    for (size_t y = 0; y < n; y++) {
        const size_t stride = y == 0 || y == n - 1 ? 1 : n - 1;
        for (size_t x = 0; x < n; x += stride) update(n, x, y, 1);
        if (stride == 1) continue;
#pragma GCC ivdep
        for (size_t x = 1; x < n - 1; x++) update(n, x, y, 0);
    }
}

static double cavity_at(size_t n, size_t i) {
    const size_t q = i / plane, y = i % plane / pitch, x = i % plane % pitch;
    if (x >= n || y >= n) return 0;
    double f[9], rho = 1, ux = 0, uy = 0;
    for (int p = 0; p < 9; p++) f[p] = arriving(n, x, y, p, 1), rho += f[p], ux += CX[p] * f[p], uy += CY[p] * f[p];
    const double cu = (CX[q] * ux + CY[q] * uy) / rho, uu = (ux * ux + uy * uy) / (rho * rho);
    return f[q] + OMEGA * (W[q] * (rho * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * uu) - 1) - f[q]);
}

typedef struct {
    const char *name;
    size_t size;
    void (*prepare)(size_t), (*run)(size_t);
    double (*expected)(size_t, size_t), tolerance;
} Benchmark;

static const Benchmark BENCHMARKS[] = {
    {"cavity", 2048, lattice, cavity, cavity_at, 1e-8},
    {"mandelbrot", 1024, matrices, mandelbrot, mandelbrot_at, 0},
    {"potential", 4096, boundary, gemv, gemv_at, 1e-3},
    {"water", 10125, molecules, water, water_at, 5e-3},
    {"triad", 1 << 25, vectors, triad, triad_at, 1e-6},
    {"dot", 1 << 25, vectors, dot, dot_at, 0},
    {"gemv", 4096, doubles, gemv, gemv_at, 0},
    {"matmul", 1024, matrices, matmul, matmul_at, 0},
    {"transpose", 4096, matrices, transpose, transpose_at, 0},
    {"jacobi", 4096, matrices, jacobi, jacobi_at, 0},
    {"exp", 1 << 19, vectors, gaussians, gaussians_at, 1e-5},
    {"divergent", 1 << 18, vectors, collatz, collatz_at, 0},
    {"launch", 256, vectors, launch, launch_at, 0},
};

// Compares the first output, and others that are scattered over the rest.
static void check(const Benchmark *row, size_t n) {
    for (size_t k = 0; k < CHECKS && k < outputs; k++) {
        const size_t i = k * 2654435761u % outputs;
        const double expected = row->expected(n, i);
        if (fabs(out[i] - expected) <= row->tolerance) continue;
        fprintf(stderr, "%s: output %zu is %.9g, not %.9g\n", row->name, i, out[i], expected);
        exit(1);
    }
}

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
        check(&BENCHMARKS[k], n);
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
