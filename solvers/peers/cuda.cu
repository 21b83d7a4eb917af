// Times the work of `hetsolve compare` in CUDA, mostly from the twins' own sources. README.md has the command.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <vector>

#define CHECK(call) \
    if (const cudaError_t status = (call)) std::fprintf(stderr, "%s\n", cudaGetErrorString(status)), std::exit(1)

// Enough of OpenCL C for the twins, whose kernels become device functions.
typedef float real;
typedef float2 real2;
typedef unsigned uint;
#define kernel __device__ __forceinline__
#define global
#define restrict __restrict__
#define local __shared__
#define barrier(fence) __syncthreads()
#define select(no, yes, condition) ((condition) ? (yes) : (no))
#define get_local_id(d) ((d) ? threadIdx.y : threadIdx.x)
#define get_group_id(d) ((d) ? blockIdx.y : blockIdx.x)
#define get_global_id(d) (get_group_id(d) * ((d) ? blockDim.y : blockDim.x) + get_local_id(d))

namespace mandelbrot {
#define UNIFORM 0
#define BLOCK 32
constexpr int WIDTH = 8192, HEIGHT = 8192, SAMPLES = 1;
// The source begins with a plain function, which OpenCL C needs no qualifier for.
__device__
#include "../src/mandelbrot/twin.cl"
}

namespace turn {
constexpr int N = 16384, TILE = 64, ROWS = 4;
#include "../src/compare/micro/transpose.cl"
}

namespace divergent {
constexpr uint N = 1 << 24, STARTS = 1 << 17;
#include "../src/compare/micro/divergent.cl"
}

#undef global
#undef kernel
#undef local

namespace cavity {
constexpr int N = 4096, PLANE = (N * (N + 1) + 1023) / 1024 * 1024 + 128;
struct alignas(16) Four { float cell[4]; };

// The twin's step, four cells to a thread, spelled out because CUDA has no arithmetic on vectors.
__device__ __forceinline__ void step(const float *restrict from, float *restrict to, float omega, float lid) {
    constexpr int CX[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, CY[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    constexpr int OPPOSITE[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    const int x = 4 * get_global_id(0), y = get_global_id(1), cell = y * N + x;
    float arrived[4][9];
    Four relaxed[9];
    #pragma unroll
    for (int q = 0; q < 9; q++) {
        const float *row = from + (cell + q * PLANE - CY[q] * N);
        const Four four = *reinterpret_cast<const Four *>(row);
        #pragma unroll
        for (int i = 0, s = -CX[q]; i < 4; i++, s++) arrived[i][q] = s < 0 || s > 3 ? row[s] : four.cell[s & 3];
    }
    if (x == 0 || x == N - 4 || y == 0 || y == N - 1) {
        #pragma unroll
        for (int k = 0; k < 36; k++) {
            const int i = k / 9, q = k % 9, back = cell + i + OPPOSITE[q] * PLANE;
            if ((CX[q] == 1 && x + i == 0) || (CX[q] == -1 && x + i == N - 1) || (CY[q] == 1 && y == 0))
                arrived[i][q] = from[back];
            else if (CY[q] == -1 && y == N - 1)
                arrived[i][q] = from[back] + CX[q] / 6.f * lid;
        }
    }
    #pragma unroll
    for (int i = 0; i < 4; i++) {
        const float *f = arrived[i];
        const float excess = f[0] + (f[1] + f[2] + f[3] + f[4]) + (f[5] + f[6] + f[7] + f[8]), rho = 1 + excess;
        const float ux = ((f[1] + f[5] + f[8]) - (f[3] + f[6] + f[7])) / rho;
        const float uy = ((f[2] + f[5] + f[6]) - (f[4] + f[7] + f[8])) / rho;
        #pragma unroll
        for (int q = 0; q < 9; q++) {
            const float cu = CX[q] * ux + CY[q] * uy, w = q == 0 ? 4.f / 9 : q < 5 ? 1.f / 9 : 1.f / 36;
            const float expansion = 3 * cu + (4.5f * cu * cu - 1.5f * (ux * ux + uy * uy));
            relaxed[q].cell[i] = f[q] + omega * (w * (excess + rho * expansion) - f[q]);
        }
    }
    #pragma unroll
    for (int q = 0; q < 9; q++) *reinterpret_cast<Four *>(to + (cell + q * PLANE)) = relaxed[q];
}
}

template <class Body> __global__ void each(Body body) { body(); }

// hetsolve's inputs: whole numbers from -2 to 2.
__device__ float scramble(uint i, uint seed) {
    const uint bits = (i ^ seed * 0x85ebca6bu) * 0x9e3779b1u;
    return int(((bits ^ bits >> 15) * 0x2c1b3c6du >> 12) % 5) - 2;
}

template <class T> __global__ void add_up(const T *values, size_t count, double *total) {
    double sum = 0;
    for (size_t i = get_global_id(0); i < count; i += gridDim.x * blockDim.x) sum += values[i];
    atomicAdd(total, sum);
}

// Times `body` over a grid of blocks, and sums the first `outputs` of `out` after its first run.
template <class T, class Body>
void report(const char *name, int size, dim3 grid, dim3 block, T *out, size_t outputs, Body body) {
    const auto sample = [&](int runs) {
        const auto start = std::chrono::steady_clock::now();
        for (int k = 0; k < runs; k++) each<<<grid, block>>>(body);
        CHECK(cudaGetLastError());
        CHECK(cudaDeviceSynchronize());
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / runs;
    };
    double *total, checksum;
    CHECK(cudaMalloc(&total, sizeof *total));
    CHECK(cudaMemset(total, 0, sizeof *total));
    CHECK(cudaMemset(out, 0, outputs * sizeof *out));
    sample(1);
    add_up<<<256, 256>>>(out, outputs, total);
    CHECK(cudaMemcpy(&checksum, total, sizeof checksum, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(total));

    const int runs = 1 + 0.015 / sample(3);
    std::vector<double> seconds(11);
    for (double &s : seconds) s = sample(runs);
    std::sort(seconds.begin(), seconds.end());
    std::printf("%-12s%10d%12.5f ms   checksum %.12g\n", name, size, 1e3 * seconds[seconds.size() / 2], checksum);
}

int main() {
    cudaDeviceProp device;
    CHECK(cudaGetDeviceProperties(&device, 0));
    std::printf("CUDA on %s\n", device.name);
    constexpr int n = 1 << 28;
    float *a = nullptr, *b = nullptr, *out = nullptr;
    for (float **array : {&a, &b, &out}) CHECK(cudaMalloc(array, n * sizeof(float)));
    uint *counts = nullptr;
    CHECK(cudaMalloc(&counts, n * sizeof(uint)));

    CHECK(cudaMemset(a, 0, n * sizeof(float)));
    each<<<dim3(4096 / 128, 4096), 128>>>([=] __device__ {
        const int x = get_global_id(0), y = get_global_id(1);
        for (int q = 0; q < 9; q++) a[q * cavity::PLANE + y * 4096 + x] = 1e-4f * ((7 * x + 13 * y + 5 * q) % 31);
    });
    report("cavity", 4096, dim3(4096 / 4 / 128, 4096), 128, out, 9 * cavity::PLANE,
           [=] __device__ { cavity::step(a, out, 1.25f, 0.1f); });
    const uint limit = 1000;
    report("mandelbrot", 8192, dim3(8192 / 8, 8192 / 16), dim3(8, 16), counts, 8192 * 8192,
           [=] __device__ { mandelbrot::escape_counts(counts, {0, 0}, {2.f / 8192, 2.f / 8192}, 0, 8192, limit); });

    each<<<n / 256, 256>>>([=] __device__ {
        const uint i = get_global_id(0);
        a[i] = scramble(i, 1), b[i] = scramble(i, 2);
    });
    report("triad", n, n / 4 / 256, 256, out, n, [=] __device__ {
        const float4 x = reinterpret_cast<float4 *>(a)[get_global_id(0)];
        const float4 y = reinterpret_cast<float4 *>(b)[get_global_id(0)];
        const float4 sum = {x.x + 0.3f * y.x, x.y + 0.3f * y.y, x.z + 0.3f * y.z, x.w + 0.3f * y.w};
        reinterpret_cast<float4 *>(out)[get_global_id(0)] = sum;
    });
    report("transpose", 16384, dim3(256, 256), dim3(64, 4), out, n, [=] __device__ { turn::transpose(a, out); });
    report("divergent", 1 << 24, (1 << 24) / 128, 128, counts, 1 << 24, [=] __device__ { divergent::collatz(counts); });
    report("launch", 256, 1, 256, out, 256, [=] __device__ { out[get_global_id(0)] += 1; });
}
