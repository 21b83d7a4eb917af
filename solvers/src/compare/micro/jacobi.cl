// An item has ROWS rows of WIDTH columns. It loads them all, with the rows above and below, before it uses
// any, so that many loads are in flight.
#if WIDTH == 4
typedef float4 cells;
#define SIDES(k, here) ((float4)(a[(k) - 1], (here).xyz) + (float4)((here).yzw, a[(k) + 4]))
#define LARGEST(v) fmax(fmax((v).x, (v).y), fmax((v).z, (v).w))
#define COLUMNS(i) ((i) + (int4)(0, 1, 2, 3))
#else
typedef float cells;
#define SIDES(k, here) (a[(k) - 1] + a[(k) + 1])
#define LARGEST(v) (v)
#define COLUMNS(i) (i)
#endif

kernel void sweep(global const float *restrict a, global float *restrict b, global int *restrict partial) {
    local float lanes[GROUP];
    const int i = get_global_id(0) * WIDTH, first = 1 + get_global_id(1) * ROWS;
    float change = 0;
    if (i < N) {
        cells rows[ROWS + 2], sides[ROWS];
        #pragma unroll
        for (int r = 0; r < ROWS + 2; r++) rows[r] = *(global const cells *)(a + (size_t)min(first + r - 1, N - 1) * N + i);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) sides[r] = SIDES((size_t)min(first + r, N - 2) * N + i, rows[r + 1]);
        #pragma unroll
        for (int r = 0; r < ROWS; r++) {
            if (first + r >= N - 1) continue;
            global cells *to = (global cells *)(b + (size_t)(first + r) * N + i);
            cells next = 0.25f * (sides[r] + rows[r] + rows[r + 2]), gap = fabs(next - rows[r + 1]);
            if (i == 0 || i == N - WIDTH) {
                next = COLUMNS(i) == 0 || COLUMNS(i) == N - 1 ? *to : next;
                gap = COLUMNS(i) == 0 || COLUMNS(i) == N - 1 ? 0 : gap;
            }
            *to = next;
            change = fmax(change, LARGEST(gap));
        }
    }
    // Floats that are not negative are ordered as their bits are.
    change = reduce_group(lanes, change);
    if (get_local_id(0) == 0) atomic_max(partial + get_group_id(1) % GROUPS, as_int(change));
}
