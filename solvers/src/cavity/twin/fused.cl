// Streaming straight from global memory. Written as a loop over the directions, these loads take a tenth longer
// on an H100.

#define FROM_LEFT(q, offset) (real4)(from[AT(q, (offset) - 1)], FROM(q, offset).xyz)
#define FROM_RIGHT(q, offset) (real4)(FROM(q, offset).yzw, from[AT(q, (offset) + 4)])

kernel void stream_and_collide(TWO_ARRAYS, FLUID) {
    const int x = 4 * get_global_id(0), y = get_global_id(1);
    if (x >= NX) return;
    const index cell = (index)(y - FIRST_ROW) * PITCH + x;
    const uint closed = CLOSED;
    real4 f[9];
    f[0] = FROM(0, 0), f[1] = FROM_LEFT(1, 0), f[3] = FROM_RIGHT(3, 0);
    f[2] = FROM(2, -PITCH), f[5] = FROM_LEFT(5, -PITCH), f[6] = FROM_RIGHT(6, -PITCH);
    f[4] = FROM(4, PITCH), f[8] = FROM_LEFT(8, PITCH), f[7] = FROM_RIGHT(7, PITCH);
    FINISH(from, to, closed);
}
