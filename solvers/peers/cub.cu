// The scan, the compaction and the sort of tests/benches/order.rs in CUB, on the same numbers.

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cub/cub.cuh>
#include <vector>

static const int ROUNDS = 5;

__host__ __device__ static unsigned noise(unsigned place) {
    const unsigned mixed = place * 2654435761u;
    return (mixed ^ mixed >> 15) * 2246822519u;
}

__global__ static void fill(int *numbers, unsigned *keys, unsigned *values, int len) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < len) numbers[i] = int(noise(i) >> 28) - 8;
    if (i < len / 4) keys[i] = noise(i), values[i] = i;
}

struct IsNegative {
    __device__ bool operator()(int x) const { return x < 0; }
};

template <class T> static T *allocate(size_t len) {
    T *memory = nullptr;
    if (cudaMalloc(&memory, len * sizeof(T)) != cudaSuccess) fprintf(stderr, "the GPU has no room\n"), exit(1);
    return memory;
}

template <class T> static std::vector<T> fetch(const T *memory, size_t len) {
    std::vector<T> copy(len);
    cudaMemcpy(copy.data(), memory, len * sizeof(T), cudaMemcpyDeviceToHost);
    return copy;
}

// `run` takes CUB's scratch memory and its size, and `is_right` looks at what it has left.
template <class Run, class Check> static void row(const char *name, int len, Run run, Check is_right) {
    size_t bytes = 0;
    run(nullptr, bytes);
    char *scratch = allocate<char>(bytes);
    run(scratch, bytes);
    if (!is_right()) fprintf(stderr, "%s differs\n", name), exit(1);
    std::vector<double> times(ROUNDS);
    for (double &time : times) {
        cudaDeviceSynchronize();
        const auto start = std::chrono::steady_clock::now();
        run(scratch, bytes);
        cudaDeviceSynchronize();
        time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }
    std::sort(times.begin(), times.end());
    printf("%-12s n = %-11d  CUB %9.3f ms\n", name, len, times[ROUNDS / 2]);
    cudaFree(scratch);
}

int main(int count, char **words) {
    const int len = count > 1 ? atoi(words[1]) : 1 << 28, pairs = len / 4;
    int *numbers = allocate<int>(len), *out = allocate<int>(len), *kept = allocate<int>(1);
    unsigned *keys = allocate<unsigned>(2 * pairs), *values = allocate<unsigned>(2 * pairs);
    fill<<<(len + 255) / 256, 256>>>(numbers, keys, values, len);
    std::vector<int> all = fetch(numbers, len);

    row("scan", len, [&](void *scratch, size_t &bytes) { cub::DeviceScan::InclusiveSum(scratch, bytes, numbers, out, len); },
        [&] {
            const std::vector<int> totals = fetch(out, len);
            for (int i = 0; i < len; i++)
                if (totals[i] != (i ? totals[i - 1] : 0) + all[i]) return false;
            return true;
        });
    all.erase(std::remove_if(all.begin(), all.end(), [](int x) { return x >= 0; }), all.end());
    row("compaction", len,
        [&](void *scratch, size_t &bytes) { cub::DeviceSelect::If(scratch, bytes, numbers, out, kept, len, IsNegative()); },
        [&] { return fetch(out, fetch(kept, 1)[0]) == all; });
    row("sort", pairs,
        [&](void *scratch, size_t &bytes) {
            cub::DeviceRadixSort::SortPairs(scratch, bytes, keys, keys + pairs, values, values + pairs, pairs);
        },
        [&] {
            const std::vector<unsigned> sorted = fetch(keys + pairs, pairs), places = fetch(values + pairs, pairs);
            const auto belongs = [](unsigned key, unsigned place) { return key == noise(place); };
            return std::is_sorted(sorted.begin(), sorted.end()) &&
                   std::equal(sorted.begin(), sorted.end(), places.begin(), belongs);
        });
}
