// A work-group of TILE x ROWS turns a tile round in local memory, so it reads and writes whole lines.
// Consecutive groups write side by side, since scattered writes cost more than scattered reads.
#define INSIDE(row, column) (N % TILE == 0 || ((row) < N && (column) < N))

kernel void transpose(global const float *restrict a, global float *restrict b) {
    local float tile[TILE][TILE + 1];
    const int x = get_local_id(0), y = get_local_id(1);
    const size_t left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    #pragma unroll
    for (int r = 0; r < TILE; r += ROWS)
        if (INSIDE(left + y + r, top + x)) tile[y + r][x] = a[(left + y + r) * N + top + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    #pragma unroll
    for (int r = 0; r < TILE; r += ROWS)
        if (INSIDE(top + y + r, left + x)) b[(top + y + r) * N + left + x] = tile[x][y + r];
}
