// One pass of the transform by hand, on the layout that `hetdsl::fft::passes` describes. It is built once for each
// pass, with the pass's shape as constants: ROWS, MIDS, COLS, WIDTH, INNER, GROUPS and LENGTHWISE. The spectrum is NX
// by NY by NZ, and ROW_ROOTS, MID_ROOTS and COL_ROOTS are the roots of unity of the three radices. A solver's own
// kernels follow in the FIRST pass and the LAST. Like the single source, it may fuse multiplications and additions.
#pragma OPENCL FP_CONTRACT ON

#define POINTS (ROWS * MIDS * COLS)
// How many columns a line has for the first stage, and how many rows for the last.
#define ALL_COLS (MIDS * COLS)
#define ALL_ROWS (ROWS * MIDS)
#define PITCH (ALL_COLS | 1)
#define TILE (ROWS * PITCH * WIDTH)
#define UNROLL _Pragma("unroll")
#define INLINE static inline __attribute__((always_inline))
#define KERNEL kernel __attribute__((reqd_work_group_size(LANES, 1, 1)))
#define SYNC barrier(CLK_LOCAL_MEM_FENCE)

// Runs the statement that follows for each `line` of the tile and each of its `count` rows or columns.
#define EACH(line, index, count)                                                                        \
    UNROLL for (uint round = 0; round < (WIDTH * (count) + LANES - 1) / LANES; round++)                  \
        for (uint item = round * LANES + get_local_id(0), once = WIDTH * (count) % LANES == 0 || item < WIDTH * (count), \
                  line = LENGTHWISE ? item / (count) : item % WIDTH,                                    \
                  index = LENGTHWISE ? item % (count) : item / WIDTH;                                   \
             once; once = 0)

typedef global const real2* restrict Roots;
typedef global const real* restrict Reals;

INLINE real2 times(real2 a, real2 b) { return (real2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE real2 conjugate(real2 z) { return (real2)(z.x, -z.y); }
INLINE real2 quarter_turn(real2 z) { return (real2)(z.y, -z.x); }

// Defines the transform of N points in registers. The inverse is the same with the parts swapped.
#define BUTTERFLY(name, N, ROOTS)                                                                       \
    INLINE void name(real2* x, bool inverse) {                                                          \
        const real2 w[N] = {ROOTS};                                                                     \
        enum { TWOS = N & -N, ODD = N / TWOS };                                                         \
        real2 y[N];                                                                                     \
        UNROLL for (int j = 0; j < N; j++) y[j] = inverse ? x[j].yx : x[j];                             \
        UNROLL for (int split = 0; split < 4; split++) UNROLL for (int pair = 0; pair < N / 2; pair++) { \
            if (2 << split > TWOS) continue;                                                            \
            int span = N >> (split + 1), j = pair % span, first = 2 * pair - j;                         \
            real2 d = y[first] - y[first + span];                                                       \
            y[first] += y[first + span];                                                                \
            y[first + span] = j == 0 ? d : 2 * j == span ? quarter_turn(d) : times(d, w[j << split]);   \
        }                                                                                               \
        UNROLL for (int part = 0; part < TWOS; part++) UNROLL for (int k = 0; k <= ODD / 2; k++) {      \
            int lowest = (part % 2 * 8 + part / 2 % 2 * 4 + part / 4 % 2 * 2 + part / 8) * TWOS / 16;   \
            real2 cosines = y[part * ODD], sines = -(real)0;                                            \
            UNROLL for (int j = 1; j <= ODD / 2; j++) {                                                 \
                real2 a = y[part * ODD + j], b = y[part * ODD + ODD - j];                               \
                cosines += (a + b) * w[j * k % ODD * TWOS].x;                                           \
                sines -= (a - b) * w[j * k % ODD * TWOS].y;                                             \
            }                                                                                           \
            x[lowest + k * TWOS] = k ? cosines + quarter_turn(sines) : cosines;                         \
            if (k) x[lowest + (ODD - k) * TWOS] = cosines - quarter_turn(sines);                        \
        }                                                                                               \
        UNROLL for (int j = 0; j < N; j++) x[j] = inverse ? x[j].yx : x[j];                             \
    }

BUTTERFLY(column_butterfly, ROWS, ROW_ROOTS)
BUTTERFLY(middle_butterfly, MIDS, MID_ROOTS)
BUTTERFLY(row_butterfly, COLS, COL_ROOTS)

// The first element of a line of the tile, and the step from one of its columns to the next.
#define START(line) (LENGTHWISE ? (line) * ROWS * PITCH : (line))
#define STEP (LENGTHWISE ? 1 : WIDTH)
#define ROW(line, i) (START(line) + (MIDS > 1 ? (i) % ROWS * PITCH + (i) / ROWS * COLS : (i) * PITCH) * STEP)

INLINE void scatter(local real2* tile, Roots roots, uint line, uint j, real2* x) {
    column_butterfly(x, false);
    tile += START(line) + j * STEP;
    UNROLL for (int i = 0; i < ROWS; i++) tile[i * PITCH * STEP] = i ? times(x[i], (roots + j)[i * ALL_COLS]) : x[0];
}

INLINE void gather(local const real2* tile, Roots roots, uint line, uint j, real2* x) {
    tile += START(line) + j * STEP;
    UNROLL for (int i = 0; i < ROWS; i++) x[i] = i ? times(tile[i * PITCH * STEP], conjugate((roots + j)[i * ALL_COLS])) : tile[0];
    column_butterfly(x, true);
}

INLINE void get_row(local const real2* tile, uint line, uint i, real2* y) {
    UNROLL for (int j = 0; j < COLS; j++) y[j] = (tile + ROW(line, i))[j * STEP];
}

INLINE void put_row(local real2* tile, uint line, uint i, const real2* y) {
    UNROLL for (int j = 0; j < COLS; j++) (tile + ROW(line, i))[j * STEP] = y[j];
}

#if !FIRST

INLINE uint place(uint line, uint point) { return (line / INNER * POINTS + point) * INNER + line % INNER; }
INLINE uint joint(uint line, uint point) { return ALL_COLS + (1 + line / INNER % GROUPS) * POINTS + point; }

#if MIDS > 1
INLINE void middle_stage(local real2* tile, Roots roots, bool inverse) {
    EACH(line, index, ROWS * COLS) {
        local real2* points = tile + START(line) + (index / COLS * PITCH + index % COLS) * STEP;
        Roots turns = roots + POINTS + index % COLS;
        real2 x[MIDS];
        UNROLL for (int m = 0; m < MIDS; m++) x[m] = points[m * COLS * STEP];
        UNROLL for (int m = 1; m < MIDS; m++) if (inverse) x[m] = times(x[m], conjugate(turns[m * COLS]));
        middle_butterfly(x, inverse);
        UNROLL for (int m = 0; m < MIDS; m++) points[m * COLS * STEP] = inverse || !m ? x[m] : times(x[m], turns[m * COLS]);
    }
}
#endif

// A tile that reaches past the last line reads that line again, and stores nothing for it.
INLINE void load(local real2* tile, global const real2* data, Roots roots, uint lines) {
    EACH(line, j, ALL_COLS) {
        uint at = min((uint)get_group_id(0) * WIDTH + line, lines - 1);
        real2 x[ROWS];
        UNROLL for (int i = 0; i < ROWS; i++) x[i] = (data + place(at, j))[i * ALL_COLS * INNER];
        UNROLL for (int i = 0; i < ROWS; i++) if (GROUPS > 1) x[i] = times(x[i], (roots + joint(at, j))[i * ALL_COLS]);
        scatter(tile, roots, line, j, x);
    }
#if MIDS > 1
    SYNC;
    middle_stage(tile, roots, false);
#endif
}

INLINE void store(local real2* tile, global real2* data, Roots roots, uint lines) {
#if MIDS > 1
    middle_stage(tile, roots, true);
    SYNC;
#endif
    EACH(line, j, ALL_COLS) {
        uint at = get_group_id(0) * WIDTH + line;
        if (at >= lines) continue;
        real2 x[ROWS];
        gather(tile, roots, line, j, x);
        UNROLL for (int i = 0; i < ROWS; i++) if (GROUPS > 1) x[i] = times(x[i], conjugate((roots + joint(at, j))[i * ALL_COLS]));
        UNROLL for (int i = 0; i < ROWS; i++) (data + place(at, j))[i * ALL_COLS * INNER] = x[i];
    }
}

#endif
#if !FIRST && !LAST

KERNEL void forward(global real2* restrict data, Roots roots, uint lines) {
    local real2 tile[TILE];
    load(tile, data, roots, lines);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(line, i, ROWS) {
        uint at = get_group_id(0) * WIDTH + line;
        if (at >= lines) continue;
        real2 y[COLS];
        get_row(tile, line, i, y);
        row_butterfly(y, false);
        UNROLL for (int j = 0; j < COLS; j++) (data + place(at, i))[j * ROWS * INNER] = y[j];
    }
}

KERNEL void inverse(global real2* restrict data, Roots roots, uint lines) {
    local real2 tile[TILE];
    EACH(line, i, ROWS) {
        uint at = min((uint)get_group_id(0) * WIDTH + line, lines - 1);
        real2 y[COLS];
        UNROLL for (int j = 0; j < COLS; j++) y[j] = (data + place(at, i))[j * ROWS * INNER];
        row_butterfly(y, true);
        put_row(tile, line, i, y);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    store(tile, data, roots, lines);
}

// The pointwise steps of Bluestein's algorithm.
kernel void resize(global real2* restrict target, global const real2* restrict source, Roots weights, uint count,
                   uint target_start, uint source_start, uint period, uint from, uint to, uint inner, real sign) {
    uint at = get_global_id(0), group = at / inner / to, point = at / inner % to;
    if (at >= count) return;
    real2 z = 0;
    if (point < from) {
        real2 w = weights[(group * min(from, to) + point) % period];
        z = times(source[source_start + (group * from + point) * inner + at % inner], (real2)(w.x, sign * w.y));
    }
    target[target_start + at] = z;
}

kernel void multiply(global real2* restrict data, Roots weights, uint count, uint period, uint inner, real sign) {
    uint at = get_global_id(0);
    if (at >= count) return;
    real2 w = weights[at / inner % period];
    data[at] = times(data[at], (real2)(w.x, sign * w.y));
}

#elif LAST

#define SIZE ((uint)NX * NY * NZ)
#define LINES (SIZE / POINTS)

// Where a table of each axis in turn has a point's value. The last pass runs along the last axis, so the other axes'
// entries are the same all along a line.
INLINE uint entry(int axis, uint line, uint point) {
    uint start = line * POINTS;
    if (axis == 0) return NY * NZ == 1 ? start + point : start / (NY * NZ);
    if (axis == 1) return NX + (NZ == 1 ? start % NY + point : start / NZ % NY);
    return NX + NY + start % NZ + point;
}

#else

#define KEPT (POINTS / 2 + 1)
#define HAS(column) (INNER % (2 * WIDTH) == 0 || (column) < INNER)
#define COLUMN(block, line, part) ((2 * (block) + (part)) * WIDTH + (line))
#define PART(z, part) ((part) ? (z).y : (z).x)

INLINE void load(local real2* tile, global const real2* spectrum, uint block) {
    EACH(line, i, ROWS) {
        uint column = COLUMN(block, line, 0);
        real2 y[COLS];
        UNROLL for (int j = 0; j < COLS; j++) {
            uint k = i + j * ROWS;
            global const real2* pair = spectrum + column + min(k, POINTS - k) * INNER;
            real2 a = HAS(column) ? pair[0] : 0, b = HAS(column + WIDTH) ? pair[WIDTH] : 0;
            y[j] = 2 * k > POINTS ? conjugate(a + quarter_turn(b)) : a - quarter_turn(b);
        }
        row_butterfly(y, true);
        put_row(tile, line, i, y);
    }
}

INLINE void store(local real2* tile, global real2* spectrum, uint block) {
    EACH(line, i, ROWS) {
        real2 y[COLS];
        get_row(tile, line, i, y);
        row_butterfly(y, false);
        put_row(tile, line, i, y);
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    EACH(line, k, KEPT) {
        uint column = COLUMN(block, line, 0), opposite = (POINTS - k) % POINTS;
        real2 z = (real)0.5 * tile[START(line) + (k % ROWS * PITCH + k / ROWS) * STEP];
        real2 mirrored = (real)0.5 * conjugate(tile[START(line) + (opposite % ROWS * PITCH + opposite / ROWS) * STEP]);
        global real2* pair = spectrum + column + k * INNER;
        if (HAS(column)) pair[0] = z + mirrored;
        if (HAS(column + WIDTH)) pair[WIDTH] = quarter_turn(z - mirrored);
    }
}

#endif
