// A work-group sums a contiguous block of TURNS float4 to each item.
kernel void partial_dot(global const float4 *restrict x, global const float4 *restrict y,
                        global float *restrict partial) {
    local float lanes[GROUP];
    const size_t first = get_group_id(0) * (GROUP * TURNS) + get_local_id(0);
    float4 sums = 0;
    if ((get_group_id(0) + 1) * (GROUP * TURNS) <= N / 4) {
        #pragma unroll 4
        for (int turn = 0; turn < TURNS; turn++) sums += x[first + turn * GROUP] * y[first + turn * GROUP];
    } else {
        for (size_t i = first; i < N / 4; i += GROUP) sums += x[i] * y[i];
    }
    if (first == 0)
        for (size_t k = N / 4 * 4; k < N; k++) sums.x += ((global const float *)x)[k] * ((global const float *)y)[k];
    const float sum = reduce_group(lanes, sums.x + sums.y + sums.z + sums.w);
    if (get_local_id(0) == 0) partial[get_group_id(0)] = sum;
}
