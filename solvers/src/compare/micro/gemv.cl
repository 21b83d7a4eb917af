// For a GPU: neighbouring items read neighbouring elements of a row, in pairs where rows are aligned.
kernel void by_group(global const double *restrict a, global const double *restrict x, global double *restrict y) {
    local double lanes[GROUP];
    global const double *row = a + get_group_id(0) * N;
    double2 sums = 0;
    #pragma unroll 8
    for (int i = get_local_id(0); i < (N % 2 ? N : N / 2); i += GROUP) {
        if (N % 2) sums.x += row[i] * x[i];
        else sums += ((global const double2 *)row)[i] * ((global const double2 *)x)[i];
    }
    const double sum = reduce_group(lanes, sums.x + sums.y);
    if (get_local_id(0) == 0) y[get_group_id(0)] = sum;
}

// For a CPU: an item walks along its own row in vectors.
kernel void by_item(global const double *restrict a, global const double *restrict x, global double *restrict y) {
    const size_t j = get_global_id(0);
    if (j >= N) return;
    double4 sums = 0;
    for (int i = 0; i < N / 4; i++) sums += vload4(i, a + j * N) * vload4(i, x);
    for (int i = N / 4 * 4; i < N; i++) sums.x += a[j * N + i] * x[i];
    y[j] = sums.x + sums.y + sums.z + sums.w;
}
