// A work-group computes a tile of 128 x 128, and an item ROWS x 8 of it in registers. Slices of DEPTH go
// through two local buffers in turn, and the next is fetched while the present one is multiplied.
#define GROUP (128 * 128 / (ROWS * 8))
#define FETCHES (128 * DEPTH / 4 / GROUP)

// Four elements of a row, with zeros beyond the matrix.
float4 fetch(global const float *restrict m, const int row, const int column) {
    global const float *at = m + (size_t)row * N + column;
    if (N % 128 == 0) return *(global const float4 *)at;
    if (row >= N) return 0;
    return (float4)(column < N ? at[0] : 0, column + 1 < N ? at[1] : 0,
                    column + 2 < N ? at[2] : 0, column + 3 < N ? at[3] : 0);
}

#define FETCH(k0) _Pragma("unroll") for (int f = 0; f < FETCHES; f++) { \
    const int e = item + f * GROUP; \
    next_a[f] = fetch(a, top + e / (DEPTH / 4), (k0) + e % (DEPTH / 4) * 4); \
    next_b[f] = fetch(b, (k0) + e / 32, left + e % 32 * 4); \
}

// The slice of a is stored transposed, and padded against bank conflicts.
#define STAGE(side) _Pragma("unroll") for (int f = 0; f < FETCHES; f++) { \
    const int e = item + f * GROUP; \
    local float *column = (local float *)slice_a[side][e % (DEPTH / 4) * 4] + e / (DEPTH / 4); \
    column[0] = next_a[f].x; column[132] = next_a[f].y; column[264] = next_a[f].z; column[396] = next_a[f].w; \
    slice_b[side][e / 32][e % 32] = next_b[f]; \
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void matmul(global const float *restrict a, global const float *restrict b, global float *restrict c) {
    local float4 slice_a[2][DEPTH][33], slice_b[2][DEPTH][32];
    const int item = get_local_id(0), top = get_group_id(1) * 128, left = get_group_id(0) * 128;
    // A warp is 8 x 4 items, so each of its reads of local memory is one transaction.
    const int x = item / 32 % 2 * 16 + item % 8, y = item / 64 * ROWS + item / 8 % 4;
    float4 sums[ROWS][2], next_a[FETCHES], next_b[FETCHES];
    #pragma unroll
    for (int r = 0; r < ROWS; r++) sums[r][0] = sums[r][1] = 0;

    FETCH(0)
    for (int k0 = 0, side = 0; k0 < N; k0 += DEPTH, side ^= 1) {
        STAGE(side)
        barrier(CLK_LOCAL_MEM_FENCE);
        FETCH(k0 + DEPTH < N ? k0 + DEPTH : 0)
        #pragma unroll
        for (int k = 0; k < DEPTH; k++) {
            const float4 b0 = slice_b[side][k][x], b1 = slice_b[side][k][x + 8];
            #pragma unroll
            for (int r = 0; r < ROWS; r += 4) {
                const float4 four = slice_a[side][k][y + r];
                const float from_a[4] = {four.x, four.y, four.z, four.w};
                #pragma unroll
                for (int s = 0; s < 4; s++) {
                    sums[r + s][0] = fma((float4)from_a[s], b0, sums[r + s][0]);
                    sums[r + s][1] = fma((float4)from_a[s], b1, sums[r + s][1]);
                }
            }
        }
    }

    #pragma unroll
    for (int e = 0; e < 2 * ROWS; e++) {
        const int r = e / 2, row = top + 4 * (y + r / 4 * 4) + r % 4, column = left + 4 * (x + e % 2 * 8);
        global float *at = c + (size_t)row * N + column;
        const float4 sum = sums[r][e % 2];
        if (N % 128 == 0) {
            *(global float4 *)at = sum;
        } else if (row < N) {
            if (column < N) at[0] = sum.x;
            if (column + 1 < N) at[1] = sum.y;
            if (column + 2 < N) at[2] = sum.z;
            if (column + 3 < N) at[3] = sum.w;
        }
    }
}
