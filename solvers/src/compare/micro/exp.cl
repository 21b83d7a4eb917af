// Four points to an item, with the terms unrolled. It calls the accurate exp, as the single source does.
float4 sum_at(const float4 x) {
    float4 sum = 0;
    #pragma unroll
    for (int k = 0; k < TERMS; k++) sum += exp(-(x - 0.125f * k) * (x - 0.125f * k));
    return sum;
}

kernel void gaussians(global const float *restrict x, global float *restrict y) {
    const size_t i = get_global_id(0);
    if (i < N / 4)
        ((global float4 *)y)[i] = sum_at(((global const float4 *)x)[i]);
    else if (i == N / 4)
        for (size_t k = N / 4 * 4; k < N; k++) y[k] = sum_at((float4)x[k]).x;
}
