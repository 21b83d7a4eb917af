// The hand-written twin of lattice.rs: one fused step, a cell to a work-item, with the same arithmetic.
// The grid's NX, NY, PITCH and PLANE are constants, and the work-group is GROUP_X by 1.

#if 9L * PLANE < 0x7fffffff
typedef int index;
#else
typedef long index;
#endif

#define FROM(q, offset) from[cell + ((index)(q) * PLANE + (offset))]
#define RELAX(q, w, expansion) \
    to[cell + (index)(q) * PLANE] = f##q + omega * ((w) * (excess + rho * (expansion)) - f##q)

// Opposite directions share the part of the equilibrium that is even in c.u.
#define RELAX_PAIR(q, opposite, w, cu) { \
    const real odd = 3 * (cu), even = (real)4.5f * (cu) * (cu) - kinetic; \
    RELAX(q, w, even + odd); \
    RELAX(opposite, w, even - odd); \
}

kernel void stream_and_collide(global const real *restrict from, global real *restrict to,
                               const real omega, const real rho0, const real push) {
    const int x = get_global_id(0), y = get_global_id(1);
    if (NX % GROUP_X != 0 && x >= NX) return;
    const index cell = (index)y * PITCH + x;

    // All nine loads are issued before anything depends on the walls.
    real f0 = FROM(0, 0);
    real f1 = FROM(1, -1), f2 = FROM(2, -PITCH), f3 = FROM(3, 1), f4 = FROM(4, PITCH);
    real f5 = FROM(5, -PITCH - 1), f6 = FROM(6, -PITCH + 1), f7 = FROM(7, PITCH + 1), f8 = FROM(8, PITCH - 1);
    if (y == NY - 1) { f4 = FROM(2, 0); f7 = FROM(5, 0) - push; f8 = FROM(6, 0) + push; }
    if (y == 0)      { f2 = FROM(4, 0); f5 = FROM(7, 0); f6 = FROM(8, 0); }
    if (x == 0)      { f1 = FROM(3, 0); f5 = FROM(7, 0); f8 = FROM(6, 0); }
    if (x == NX - 1) { f3 = FROM(1, 0); f6 = FROM(8, 0); f7 = FROM(5, 0); }

    const real excess = f0 + (f1 + f2 + f3 + f4) + (f5 + f6 + f7 + f8), rho = rho0 + excess;
    const real ux = ((f1 + f5 + f8) - (f3 + f6 + f7)) / rho;
    const real uy = ((f2 + f5 + f6) - (f4 + f7 + f8)) / rho;
    const real kinetic = (real)1.5f * (ux * ux + uy * uy);
    RELAX(0, (real)4 / 9, -kinetic);
    RELAX_PAIR(1, 3, (real)1 / 9, ux)
    RELAX_PAIR(2, 4, (real)1 / 9, uy)
    RELAX_PAIR(5, 7, (real)1 / 36, ux + uy)
    RELAX_PAIR(8, 6, (real)1 / 36, ux - uy)
}
