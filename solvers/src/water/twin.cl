// The hand-written twins of `all_pairs` and `near_pairs`, with the same operations in the same order.
// N, PERIODIC, EXCLUDED, GROUP, BATCH and, if `near_pairs` is wanted, REACH are constants.
typedef struct { real x, y, z, coulomb, lj; } Effect;
typedef struct { real edges[3], cutoff2, inverse_cutoff2, sigma2, epsilon; } Model;

static real distance_squared(const real4 a, const real4 b, const Model m) {
    real x = a.x - b.x, y = a.y - b.y, z = a.z - b.z;
#if PERIODIC
    x = fmin(fabs(x), m.edges[0] - fabs(x));
    y = fmin(fabs(y), m.edges[1] - fabs(y));
    z = fmin(fabs(z), m.edges[2] - fabs(z));
#endif
    return x * x + y * y + z * z;
}

static real nearest(const real d, const real edge) {
    return !PERIODIC || fabs(d) <= (real)0.5f * edge ? d : d - copysign(edge, d);
}

static void add_pair(Effect *sum, const real4 a, const real4 b, const real r2, const Model m) {
    const real inverse_r = 1 / sqrt(r2), inverse_r2 = inverse_r * inverse_r, s = r2 * m.inverse_cutoff2;
    const real shifted = COULOMB * a.w * b.w * inverse_r * (1 - s);
    sum->coulomb += shifted * (1 - s);
    real virial = shifted * (1 + 3 * s);
    if (a.w < 0 && b.w < 0) {
        const real ratio2 = m.sigma2 * inverse_r2, ratio6 = ratio2 * ratio2 * ratio2;
        sum->lj += 4 * m.epsilon * ratio6 * (ratio6 - 1);
        virial += 24 * m.epsilon * ratio6 * (ratio6 + ratio6 - 1);
    }
    sum->x += virial * inverse_r2 * nearest(a.x - b.x, m.edges[0]);
    sum->y += virial * inverse_r2 * nearest(a.y - b.y, m.edges[1]);
    sum->z += virial * inverse_r2 * nearest(a.z - b.z, m.edges[2]);
}

#define TILE 512

// Nearly all pairs are out of range, so a batch of them shares one branch.
kernel void all_pairs(global const real4 *restrict atoms, global Effect *restrict effects, const Model m) {
    local real4 tile[TILE];
    const uint i = get_global_id(0), own = i - i % EXCLUDED;
    const real4 a = atoms[min(i, N - 1u)];
    Effect sum = {0, 0, 0, 0, 0};
    for (uint first = 0; first < N; first += TILE) {
        barrier(CLK_LOCAL_MEM_FENCE);
        #pragma unroll
        for (uint k = 0; k < TILE; k += GROUP)
            tile[k + get_local_id(0)] = atoms[min(first + k + (uint)get_local_id(0), N - 1u)];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint batch = 0; batch < TILE; batch += BATCH) {
            real closest = distance_squared(a, tile[batch], m);
            #pragma unroll
            for (uint k = 1; k < BATCH; k++) closest = fmin(closest, distance_squared(a, tile[batch + k], m));
            if (closest >= m.cutoff2) continue;
            #pragma unroll 1
            for (uint k = batch; k < batch + BATCH; k++) {
                const real r2 = distance_squared(a, tile[k], m);
                if (r2 < m.cutoff2 && first + k < N && first + k - own >= EXCLUDED) add_pair(&sum, a, tile[k], r2, m);
            }
        }
    }
    if (i < N) effects[i] = sum;
}

#ifdef REACH
// Neighbouring items share cells, so their loads come from the cache.
kernel void near_pairs(global const real4 *restrict atoms, global const uint *restrict starts,
                       global const uint *restrict numbers, global Effect *restrict effects,
                       const real4 origin, const real4 cells_per_length, const uint4 counts, const real radius,
                       const Model m) {
    const uint i = get_global_id(0);
    if (i >= N) return;
    const real4 a = atoms[i];
    const uint own = numbers[i] - numbers[i] % EXCLUDED;
    const uint4 span = min(counts, 2u * REACH + 1);
    const real4 position = (a - origin) * cells_per_length, within = position - trunc(position);
    const uint4 centre = convert_uint4_sat(position) % counts, low = (centre + REACH * (counts - 1)) % counts;
    // On a short axis a list has several places, so no row is known to be far.
    const real depth = counts.y > 2 * REACH ? 1 / cells_per_length.y : 0;
    const real height = counts.z > 2 * REACH ? 1 / cells_per_length.z : 0;
    Effect sum = {0, 0, 0, 0, 0};
    for (uint dz = 0, z = low.z; dz < span.z; dz++, z = z + 1 == counts.z ? 0 : z + 1)
        for (uint dy = 0, y = low.y; dy < span.y; dy++, y = y + 1 == counts.y ? 0 : y + 1) {
            const real front = (real)dy - REACH - within.y, bottom = (real)dz - REACH - within.z;
            const real across = fmax(fmax(front, -1 - front), 0) * depth, up = fmax(fmax(bottom, -1 - bottom), 0) * height;
            const real rest = radius * radius - across * across - up * up;
            if (rest < 0) continue;
            const real cells = sqrt(rest) * cells_per_length.x;
            const uint back = min(convert_uint_sat(cells + 1 - within.x), counts.x);
            const uint ahead = min(convert_uint_sat(cells + within.x), counts.x);
            const uint left = centre.x - back + (centre.x < back ? counts.x : 0);
            const uint right = left + min(counts.x, back + ahead + 1);
            global const uint *row = starts + (z * counts.y + y) * counts.x;
            // One loop takes both runs of a row that wraps round, so that a warp stays together.
            const uint begin = row[0], end = row[counts.x];
            const uint last = right > counts.x ? row[right - counts.x] + (end - begin) : row[right];
            for (uint k = row[left]; k < last; k++) {
                const uint j = k < end ? k : k - (end - begin);
                const real4 b = atoms[j];
                const real r2 = distance_squared(a, b, m);
                if (r2 < m.cutoff2 && numbers[j] - own >= EXCLUDED) add_pair(&sum, a, b, r2, m);
            }
        }
    effects[i] = sum;
}
#endif
