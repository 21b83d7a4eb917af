// The hand-written twins of `product`, for `rows` rows of N entries that go to y from `first` on.
// N, GROUP and ROWS are constants. Rows of an even length are aligned for loads of two entries.
#if N % 2
typedef real pack;
#define PACKS N
#define TOTAL(p) (p)
#else
typedef real2 pack;
#define PACKS (N / 2)
#define TOTAL(p) ((p).x + (p).y)
#endif
#define PARAMETERS global const pack *restrict a, global const pack *restrict x, global real *restrict y, \
                   const uint first, const uint rows

// For a CPU, whose caches like one item to walk along one row.
kernel void by_item(PARAMETERS) {
    const size_t i = get_global_id(0);
    if (i >= rows) return;
    global const real *row = (global const real *)(a + i * PACKS), *column = (global const real *)x;
    real4 even = 0, odd = 0;
    for (int j = 0; j < N / 8; j++) {
        even += vload4(2 * j, row) * vload4(2 * j, column);
        odd += vload4(2 * j + 1, row) * vload4(2 * j + 1, column);
    }
    even += odd;
    for (int j = N / 8 * 8; j < N; j++) even.x += row[j] * column[j];
    y[first + i] = (even.x + even.y) + (even.z + even.w);
}

// The sum over each run of `width` items, for the first of them.
real sum_lanes(local real *lanes, real value, const int width) {
    const int lane = get_local_id(0);
    lanes[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane % width < 8)
        for (int k = 8; k < width; k += 8) lanes[lane] = value += lanes[lane + k];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane % width == 0)
        for (int k = 1; k < 8; k++) value += lanes[lane + k];
    return value;
}

// For a GPU: neighbouring items read neighbouring entries, and x comes from the cache.
kernel void by_group(PARAMETERS) {
    local real lanes[GROUP];
    global const pack *row = a + get_group_id(0) * PACKS;
    pack sums = 0;
    #pragma unroll 8
    for (int j = get_local_id(0); j < PACKS; j += GROUP) sums += row[j] * x[j];
    const real sum = sum_lanes(lanes, TOTAL(sums), GROUP);
    if (get_local_id(0) == 0) y[first + get_group_id(0)] = sum;
}

// x passes through local memory in tiles. That pays only if it is reused, so a group takes ROWS rows.
#define WIDTH (GROUP / ROWS)
#define TILE (16 * WIDTH)
kernel void by_group_with_local_x(PARAMETERS) {
    local real lanes[GROUP];
    local pack tile[TILE];
    const int lane = get_local_id(0) % WIDTH;
    const uint i = get_group_id(0) * ROWS + get_local_id(0) / WIDTH;
    global const pack *row = a + (size_t)min(i, rows - 1) * PACKS;
    pack sums = 0;
    for (int start = 0; start < PACKS; start += TILE) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int j = get_local_id(0); j < TILE; j += GROUP) tile[j] = start + j < PACKS ? x[start + j] : 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (int k = 0; k < TILE; k += WIDTH) sums += row[min(start + k + lane, PACKS - 1)] * tile[k + lane];
    }
    const real sum = sum_lanes(lanes, TOTAL(sums), WIDTH);
    if (lane == 0 && i < rows) y[first + i] = sum;
}
