// Every step is taken, as in the single source: skipping runs of halvings would be another algorithm.
kernel void collatz(global uint *restrict lengths) {
    const size_t i = get_global_id(0);
    if (i >= N) return;
    uint x = (uint)i % STARTS + 1, length = 0;
    for (; x != 1; length++) x = select(x >> 1, 3 * x + 1, x & 1);
    lengths[i] = length;
}
