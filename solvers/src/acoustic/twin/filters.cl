// The first and last passes of the acoustic step's filters by hand. It follows grid/twin/passes.cl.
#if LAST

// Multiplies the first spectrum by the gains. With a `count`, it becomes that many spectra, each also multiplied by
// the factors of an axis, from the `first` on. The product stays in registers meanwhile.
INLINE void filter(local real2* tile, global real2* spectra, Reals gains, Roots factors, Roots roots, int first, int count) {
    real2 held[(WIDTH * ALL_ROWS + LANES - 1) / LANES][COLS];
    load(tile, spectra, roots, LINES);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    UNROLL for (int field = 0; field < 3; field++) {
        if (field && field >= count) break;
        if (field) SYNC;
        EACH(line, i, ALL_ROWS) {
            uint at = min((uint)get_group_id(0) * WIDTH + line, LINES - 1);
            real2 y[COLS];
            if (field == 0) {
                get_row(tile, line, i, held[round]);
                row_butterfly(held[round], false);
                UNROLL for (int j = 0; j < COLS; j++) held[round][j] *= (gains + at * POINTS + i)[j * ALL_ROWS];
            }
            UNROLL for (int j = 0; j < COLS; j++)
                y[j] = count ? times(held[round][j], factors[entry(first + field, at, i + j * ALL_ROWS)]) : held[round][j];
            row_butterfly(y, true);
            put_row(tile, line, i, y);
        }
        SYNC;
        store(tile, spectra + (size_t)field * SIZE, roots, LINES);
    }
}

#define FILTER(name, first, count)                                                          \
    KERNEL void name(global real2* restrict spectra, Reals gains, Roots factors, Roots roots) { \
        local real2 tile[TILE];                                                             \
        filter(tile, spectra, gains, factors, roots, first, count);                         \
    }

FILTER(along_x, 0, 1)
FILTER(along_y, 1, 1)
FILTER(along_z, 2, 1)
FILTER(gradient, 0, AXES)
FILTER(isotropic, 0, 0)

#else

#define CELLS ((size_t)POINTS * INNER)
#define BLOCKS ((INNER + 2 * WIDTH - 1) / (2 * WIDTH))

// One `field` of the cells goes into the first spectrum.
KERNEL void analyse(global real2* restrict spectra, Reals cells, Roots roots, uint field) {
    local real2 tile[TILE];
    EACH(line, j, COLS) {
        uint column = COLUMN(get_group_id(0), line, 0);
        Reals start = cells + field * CELLS + j * INNER + column;
        real2 x[ROWS];
        UNROLL for (int i = 0; i < ROWS; i++)
            x[i] = (real2)(HAS(column) ? start[i * COLS * INNER] : 0, HAS(column + WIDTH) ? start[i * COLS * INNER + WIDTH] : 0);
        scatter(tile, roots, line, j, x);
    }
    SYNC;
    store(tile, spectra, get_group_id(0));
}

// The spectra go into the fields of the cells from the `first` on.
KERNEL void synthesise(global real* restrict cells, global const real2* restrict spectra, Roots roots, uint first) {
    local real2 tile[TILE];
    uint field = get_group_id(0) / BLOCKS, block = get_group_id(0) % BLOCKS;
    load(tile, spectra + (size_t)field * KEPT * INNER, block);
    SYNC;
    EACH(line, j, COLS) {
        uint column = COLUMN(block, line, 0);
        global real* start = cells + (first + field) * CELLS + j * INNER + column;
        real2 x[ROWS];
        gather(tile, roots, line, j, x);
        if (HAS(column)) UNROLL for (int i = 0; i < ROWS; i++) start[i * COLS * INNER] = x[i].x;
        if (HAS(column + WIDTH)) UNROLL for (int i = 0; i < ROWS; i++) start[i * COLS * INNER + WIDTH] = x[i].y;
    }
}

#endif
