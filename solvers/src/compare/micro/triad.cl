// Four elements to an item, so that every access is 16 bytes wide.
kernel void triad(global float *restrict a, global const float *restrict b, global const float *restrict c,
                  const float s) {
    const size_t i = get_global_id(0);
    if (i < N / 4)
        ((global float4 *)a)[i] = ((global const float4 *)b)[i] + s * ((global const float4 *)c)[i];
    else if (i == N / 4)
        for (size_t k = N / 4 * 4; k < N; k++) a[k] = b[k] + s * c[k];
}
