// The acoustic step's loops over cells by hand. The grid is NX by NY by NZ, of which the first PADDING axes have one
// cell and no velocity. ABSORBS, DISPERSES and NONLINEAR are the terms.
#define CELLS ((uint)NX * NY * NZ)
#define AXES (3 - PADDING)
#define UNROLL _Pragma("unroll")

typedef global const real* restrict In;
typedef global real* restrict Out;

// Where the absorbing layer's table has a cell's factor along one of the AXES.
static inline uint along(int axis, uint cell) {
    if (axis + PADDING == 0) return cell / (NY * NZ);
    return axis + PADDING == 1 ? NX + cell / NZ % NY : NX + NY + cell % NZ;
}

kernel void accelerate(Out u, In gradient, In volume, In layer, real dt) {
    uint cell = get_global_id(0);
    if (cell >= CELLS) return;
    real next[AXES];
    UNROLL for (int j = 0; j < AXES; j++) {
        size_t at = (size_t)j * CELLS + cell;
        real b = layer[along(j, cell)];
        next[j] = b * (b * u[at] - dt * gradient[at] * volume[at]);
    }
    UNROLL for (int j = 0; j < AXES; j++) u[(size_t)j * CELLS + cell] = next[j];
}

kernel void push(Out u, In pattern, uint axis, real strength) {
    uint cell = get_global_id(0);
    if (cell < CELLS) u[(size_t)axis * CELLS + cell] += strength * pattern[cell];
}

kernel void compress(Out rho, Out total, Out flow, In expansion, In rho0, In pattern, In layer, uint is_driven,
                     real strength, real dt) {
    uint cell = get_global_id(0);
    if (cell >= CELLS) return;
    real parts[AXES], rates[AXES], before = 0, after = 0, divergence = 0;
    UNROLL for (int j = 0; j < AXES; j++) {
        before += parts[j] = rho[(size_t)j * CELLS + cell];
        divergence += rates[j] = expansion[(size_t)j * CELLS + cell];
    }
    real ambient = rho0[cell], mass = NONLINEAR ? ambient + 2 * before : ambient;
    real source = is_driven ? strength * pattern[cell] : 0;
    UNROLL for (int j = 0; j < AXES; j++) {
        real a = layer[along(j, cell)];
        after += rho[(size_t)j * CELLS + cell] = a * (a * parts[j] - dt * mass * rates[j]) + source;
    }
    total[cell] = after;
    if (ABSORBS) flow[cell] = ambient * divergence;
}

kernel void pressure(Out p, In total, In filtered, In c2, In rho0, In tau, In eta, In b_on_a) {
    uint cell = get_global_id(0);
    if (cell >= CELLS) return;
    real rho = total[cell], sum = rho;
    if (ABSORBS) sum += tau[cell] * filtered[cell];
    if (DISPERSES) sum -= eta[cell] * filtered[(size_t)CELLS + cell];
    if (NONLINEAR) sum += b_on_a[cell] * rho * rho / (2 * rho0[cell]);
    p[cell] = c2[cell] * sum;
}
