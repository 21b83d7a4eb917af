// Reductions whose identity is zero. COMBINE(a, b), GROUP and GROUPS must be defined.

// The first item gets the result for the whole work-group.
real reduce_group(local real *lanes, real value) {
    const int lane = get_local_id(0);
    lanes[lane] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane < 16)
        for (int k = 16; k < GROUP; k += 16) lanes[lane] = value = COMBINE(value, lanes[lane + k]);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (lane == 0)
        for (int k = 1; k < 16; k++) value = COMBINE(value, lanes[k]);
    return value;
}

// It leaves the partial values at zero, ready to be accumulated into.
kernel void finish(global real *restrict partial, global real *restrict result) {
    local real lanes[GROUP];
    real value = 0;
    #pragma unroll 8
    for (int k = get_local_id(0); k < GROUPS; k += GROUP) {
        value = COMBINE(value, partial[k]);
        partial[k] = 0;
    }
    value = reduce_group(lanes, value);
    if (get_local_id(0) == 0) *result = value;
}
