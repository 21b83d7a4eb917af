// What the hand-written twins share. The arithmetic is that of lattice.rs. A work-item has four cells of a row, so
// that nearly every access is an aligned vector. The constants are in text.rs.

#if 9L * PLANE < 0x7fffffff
typedef int index;
#else
typedef long index;
#endif

#define CX(q) (((q) == 1 || (q) == 5 || (q) == 8) - ((q) == 3 || (q) == 6 || (q) == 7))
#define CY(q) (((q) == 2 || (q) == 5 || (q) == 6) - ((q) == 4 || (q) == 7 || (q) == 8))
#define OPPOSITE(q) (0x658721430L >> 4 * (q) & 15)
#define EACH(q, first) _Pragma("unroll") for (int q = first; q < 9; q++)

#define AT(q, offset) (cell + ((index)(q) * PLANE + (offset)))
#define FROM(q, offset) (*(global const real4 *)(from + AT(q, offset)))
// The cell beside the item's four, from which population q comes.
#define BESIDE(q) from[AT(q, -CY(q) * PITCH + (CX(q) == 1 ? -1 : 4))]
#define SHIFTED(q, four, beside) (CX(q) == 1 ? (real4)(beside, four.xyz) : (real4)(four.yzw, beside))

#define FLUID const real omega_even, const real omega_odd, const real rho0, const real push

#define RELAX(type, f, q, w, cu) { \
    const type ahead = f[q], back = f[OPPOSITE(q)], linear = 3 * rho * (cu); \
    const type even = (real)0.5f * omega_even * (ahead + back - (w) * (isotropic + (real)1.5f * (cu) * linear)); \
    const type odd = (real)0.5f * omega_odd * (ahead - back - (w) * linear); \
    f[q] = ahead - (even + odd); \
    f[OPPOSITE(q)] = back - (even - odd); \
}

#define COLLIDE(type, f) { \
    const type excess = f[0] + ((f[1] + f[3]) + (f[2] + f[4])) + ((f[5] + f[7]) + (f[6] + f[8])); \
    const type rho = rho0 + excess; \
    const type ux = ((f[1] - f[3]) + ((f[5] - f[7]) - (f[6] - f[8]))) / rho; \
    const type uy = ((f[2] - f[4]) + ((f[5] - f[7]) + (f[6] - f[8]))) / rho; \
    const type isotropic = excess - (real)1.5f * rho * (ux * ux + uy * uy); \
    f[0] -= omega_even * (f[0] - (real)4 / 9 * isotropic); \
    RELAX(type, f, 1, (real)2 / 9, ux) \
    RELAX(type, f, 2, (real)2 / 9, uy) \
    RELAX(type, f, 5, (real)1 / 18, ux + uy) \
    RELAX(type, f, 6, (real)1 / 18, uy - ux) \
}

// From the streamed populations to the end of the step. They are all loaded before anything depends on the walls.
__attribute__((always_inline))
void finish(real4 *f, global const real *from, global real *to, const uint closed, const int x, const int y, FLUID) {
    const index cell = (index)(y - FIRST_ROW) * PITCH + x;
    const real4 to_wall = (real)min(NX - 1 - x, 4) - (real4)(0, 1, 2, 3);
    if (y == NY - 1) { f[4] = FROM(2, 0); f[7] = FROM(5, 0) - push; f[8] = FROM(6, 0) + push; }
    if (y == 0) { f[2] = FROM(4, 0); f[5] = FROM(7, 0); f[6] = FROM(8, 0); }
    if (x == 0) { f[1].x = from[AT(3, 0)]; f[5].x = from[AT(7, 0)]; f[8].x = from[AT(6, 0)]; }
    if (x + 4 >= NX) EACH(q, 1) if (CX(q) == -1) f[q] = to_wall == 0 ? FROM(OPPOSITE(q), 0) : f[q];
    if (closed) EACH(q, 1) {
        const uchar4 shut = as_uchar4(closed) & (uchar)(1 << (q - 1));
        f[q] = (real4)(shut.x, shut.y, shut.z, shut.w) != 0 ? FROM(OPPOSITE(q), 0) : f[q];
    }
    COLLIDE(real4, f)
    // Cells beyond the right wall are padding, and stay zero.
    EACH(q, 0) *(global real4 *)(to + AT(q, 0)) = NX % 4 == 0 ? f[q] : (to_wall < 0 ? 0 : f[q]);
}

#define CLOSED (OBSTACLES ? *(global const uint *)(links + cell) : 0)
#define FINISH(from, to, closed) finish(f, from, to, closed, x, y, omega_even, omega_odd, rho0, push)
#define STEP __attribute__((reqd_work_group_size(WIDTH, HEIGHT, 1))) kernel void
#define TWO_ARRAYS global const real *restrict from, global real *restrict to, global const uchar *restrict links
