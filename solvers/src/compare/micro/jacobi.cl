// An item marches up ROWS rows of WIDTH columns, and keeps the rows beside the present one in registers.
kernel void sweep(global const float *restrict a, global float *restrict b, global float *restrict partial) {
    local float lanes[GROUP];
    const int i = get_global_id(0) * WIDTH, first = 1 + get_global_id(1) * ROWS;
    const int rows = min(ROWS, N - 1 - first);
    size_t k = (size_t)first * N + i;
    float change = 0;
#if WIDTH == 4
    if (i < N) {
        float4 below = *(global const float4 *)(a + k - N), here = *(global const float4 *)(a + k);
        #pragma unroll 4
        for (int r = 0; r < rows; r++, k += N) {
            const float4 above = *(global const float4 *)(a + k + N);
            const float4 next = 0.25f * ((float4)(a[k - 1], here.xyz) + (float4)(here.yzw, a[k + 4]) + below + above);
            float4 gap = fabs(next - here);
            if (i > 0 && i < N - 4) {
                *(global float4 *)(b + k) = next;
            } else {
                if (i > 0) b[k] = next.x; else gap.x = 0;
                vstore2(next.yz, 0, b + k + 1);
                if (i < N - 4) b[k + 3] = next.w; else gap.w = 0;
            }
            change = fmax(fmax(change, fmax(gap.x, gap.y)), fmax(gap.z, gap.w));
            below = here;
            here = above;
        }
    }
#else
    if (i > 0 && i < N - 1) {
        float below = a[k - N], here = a[k];
        #pragma unroll 8
        for (int r = 0; r < rows; r++, k += N) {
            const float above = a[k + N], next = 0.25f * (a[k - 1] + a[k + 1] + below + above);
            b[k] = next;
            change = fmax(change, fabs(next - here));
            below = here;
            here = above;
        }
    }
#endif
    change = reduce_group(lanes, change);
    if (get_local_id(0) == 0) partial[get_group_id(1) * get_num_groups(0) + get_group_id(0)] = change;
}
