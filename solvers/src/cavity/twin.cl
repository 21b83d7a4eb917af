// The hand-written twin of lattice.rs: one fused step with the same arithmetic. A work-item has four cells
// of a row, so that nearly every access is an aligned vector. NX, NY, PITCH and PLANE are constants.

#if 9L * PLANE < 0x7fffffff
typedef int index;
#else
typedef long index;
#endif

#define AT(q, offset) (cell + ((index)(q) * PLANE + (offset)))
#define FROM(q, offset) (*(global const real4 *)(from + AT(q, offset)))
#define FROM_LEFT(q, offset) (real4)(from[AT(q, (offset) - 1)], FROM(q, offset).xyz)
#define FROM_RIGHT(q, offset) (real4)(FROM(q, offset).yzw, from[AT(q, (offset) + 4)])

// Cells beyond the right wall are padding, and stay zero.
#define RELAX(q, w, expansion) { \
    const real4 relaxed = f##q + omega * ((w) * (excess + rho * (expansion)) - f##q); \
    *(global real4 *)(to + AT(q, 0)) = NX % 4 == 0 ? relaxed : (to_wall < 0 ? 0 : relaxed); \
}

// Opposite directions share the part of the equilibrium that is even in c.u.
#define RELAX_PAIR(q, opposite, w, cu) { \
    const real4 odd = 3 * (cu), even = (real)4.5f * (cu) * (cu) - kinetic; \
    RELAX(q, w, even + odd) \
    RELAX(opposite, w, even - odd) \
}

kernel void stream_and_collide(global const real *restrict from, global real *restrict to,
                               const real omega, const real rho0, const real push) {
    const int x = 4 * get_global_id(0), y = get_global_id(1);
    if (x >= NX) return;
    const index cell = (index)y * PITCH + x;
    const real4 to_wall = (real)min(NX - 1 - x, 4) - (real4)(0, 1, 2, 3);

    // All the loads are issued before anything depends on the walls.
    real4 f0 = FROM(0, 0), f1 = FROM_LEFT(1, 0), f3 = FROM_RIGHT(3, 0);
    real4 f2 = FROM(2, -PITCH), f5 = FROM_LEFT(5, -PITCH), f6 = FROM_RIGHT(6, -PITCH);
    real4 f4 = FROM(4, PITCH), f8 = FROM_LEFT(8, PITCH), f7 = FROM_RIGHT(7, PITCH);
    if (y == NY - 1) { f4 = FROM(2, 0); f7 = FROM(5, 0) - push; f8 = FROM(6, 0) + push; }
    if (y == 0) { f2 = FROM(4, 0); f5 = FROM(7, 0); f6 = FROM(8, 0); }
    if (x == 0) { f1.x = from[AT(3, 0)]; f5.x = from[AT(7, 0)]; f8.x = from[AT(6, 0)]; }
    if (x + 4 >= NX) {
        f3 = to_wall == 0 ? FROM(1, 0) : f3;
        f6 = to_wall == 0 ? FROM(8, 0) : f6;
        f7 = to_wall == 0 ? FROM(5, 0) : f7;
    }

    const real4 excess = f0 + (f1 + f2 + f3 + f4) + (f5 + f6 + f7 + f8), rho = rho0 + excess;
    const real4 ux = ((f1 + f5 + f8) - (f3 + f6 + f7)) / rho;
    const real4 uy = ((f2 + f5 + f6) - (f4 + f7 + f8)) / rho;
    const real4 kinetic = (real)1.5f * (ux * ux + uy * uy);
    RELAX(0, (real)4 / 9, -kinetic)
    RELAX_PAIR(1, 3, (real)1 / 9, ux)
    RELAX_PAIR(2, 4, (real)1 / 9, uy)
    RELAX_PAIR(5, 7, (real)1 / 36, ux + uy)
    RELAX_PAIR(8, 6, (real)1 / 36, ux - uy)
}
