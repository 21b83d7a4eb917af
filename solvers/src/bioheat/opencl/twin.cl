// The first and last passes of the bioheat step by hand. It follows grid/twin/passes.cl; AXES and LOSS are the terms.
#if LAST

// The temperature's spectrum stays in registers while each field is made from it.
KERNEL void gradient(global real2* restrict spectra, Reals slopes, Reals gain, Roots roots, real scale) {
    local real2 tile[TILE];
    real2 held[(WIDTH * ALL_ROWS + LANES - 1) / LANES][COLS];
    load(tile, spectra, roots, LINES);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    UNROLL for (int field = 0; field < AXES + LOSS; field++) {
        if (field) SYNC;
        EACH(line, i, ALL_ROWS) {
            uint at = min((uint)get_group_id(0) * WIDTH + line, LINES - 1);
            Reals gains = gain + at * POINTS + i;
            real2 y[COLS];
            if (field == 0) {
                get_row(tile, line, i, held[round]);
                row_butterfly(held[round], false);
                UNROLL for (int j = 0; j < COLS; j++) held[round][j] *= scale * gains[j * ALL_ROWS];
            }
            UNROLL for (int j = 0; j < COLS; j++)
                y[j] = field < AXES ? quarter_turn(held[round][j]) * -slopes[entry(field, at, i + j * ALL_ROWS)]
                                    : held[round][j] * gains[j * ALL_ROWS];
            row_butterfly(y, true);
            put_row(tile, line, i, y);
        }
        SYNC;
        store(tile, spectra + (size_t)field * SIZE, roots, LINES);
    }
}

KERNEL void divergence(global real2* restrict spectra, Reals slopes, Reals gain, Roots roots, real scale) {
    local real2 tile[TILE];
    real2 sum[(WIDTH * ALL_ROWS + LANES - 1) / LANES][COLS];
    UNROLL for (int axis = 0; axis < AXES; axis++) {
        load(tile, spectra + (size_t)axis * SIZE, roots, LINES);
        SYNC;
        EACH(line, i, ALL_ROWS) {
            uint at = min((uint)get_group_id(0) * WIDTH + line, LINES - 1);
            real2 y[COLS];
            get_row(tile, line, i, y);
            row_butterfly(y, false);
            UNROLL for (int j = 0; j < COLS; j++) {
                real2 term = quarter_turn(y[j]) * -slopes[entry(axis, at, i + j * ALL_ROWS)];
                sum[round][j] = axis ? sum[round][j] + term : term;
            }
            if (axis + 1 < AXES) continue;
            UNROLL for (int j = 0; j < COLS; j++) y[j] = sum[round][j] * (scale * (gain + at * POINTS + i)[j * ALL_ROWS]);
            row_butterfly(y, true);
            put_row(tile, line, i, y);
        }
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    }
    store(tile, spectra, roots, LINES);
}

#else

// `last` is a field's last index, which is zero if it is uniform.
KERNEL void flux(global real2* restrict spectra, Reals p2, Roots roots, uint last) {
    local real2 tile[TILE];
    uint block = get_group_id(0) / max(AXES, 1);
    spectra += (size_t)(get_group_id(0) % max(AXES, 1)) * KEPT * INNER;
    load(tile, spectra, block);
    SYNC;
    EACH(line, j, COLS) {
        uint column = COLUMN(block, line, 0);
        real2 x[ROWS];
        gather(tile, roots, line, j, x);
        UNROLL for (int i = 0; i < ROWS; i++) {
            uint cell = (i * COLS + j) * INNER + column;
            x[i] *= (real2)(HAS(column) ? p2[min(cell, last)] : 0, HAS(column + WIDTH) ? p2[min(cell + WIDTH, last)] : 0);
        }
        scatter(tile, roots, line, j, x);
    }
    SYNC;
    store(tile, spectra, block);
}

KERNEL void heat(global real2* restrict spectra, global real* restrict excess, global real* restrict dose,
                 global real* restrict peak, Reals p1, Reals perfusion, Reals source, Reals settled, Roots roots,
                 uint4 last, real base, real dt, real minutes) {
    local real2 tile[TILE], losses[AXES && LOSS ? TILE : 1];
    uint block = get_group_id(0);
    load(tile, spectra, block);
    if (AXES && LOSS) load(losses, spectra + (size_t)AXES * KEPT * INNER, block);
    SYNC;
    EACH(line, j, COLS) {
        real2 x[ROWS], loss[ROWS];
        gather(tile, roots, line, j, x);
        if (AXES && LOSS) gather(losses, roots, line, j, loss);
        UNROLL for (int part = 0; part < 2; part++) {
            uint column = COLUMN(block, line, part), start = j * INNER + column;
            real t[ROWS] = {0}, d[ROWS], p[ROWS];
            if (HAS(column)) {
                UNROLL for (int i = 0; i < ROWS; i++) {
                    uint cell = start + i * COLS * INNER;
                    real rate = source[min(cell, last.z)] + (AXES ? p1[min(cell, last.x)] : -1) * PART(x[i], part);
                    if (AXES && LOSS) rate -= perfusion[min(cell, last.y)] * PART(loss[i], part);
                    t[i] = (excess + start)[i * COLS * INNER] + dt * rate;
                    real celsius = base + (settled[min(cell, last.w)] + t[i]), above = celsius - 43;
                    p[i] = fmax((peak + start)[i * COLS * INNER], celsius);
                    d[i] = (dose + start)[i * COLS * INNER] + (celsius >= 37 ? minutes * exp2(above >= 0 ? above : 2 * above) : 0);
                }
                UNROLL for (int i = 0; i < ROWS; i++) (excess + start)[i * COLS * INNER] = t[i];
                if (minutes > 0) UNROLL for (int i = 0; i < ROWS; i++) {
                    (dose + start)[i * COLS * INNER] = d[i];
                    (peak + start)[i * COLS * INNER] = p[i];
                }
            }
            UNROLL for (int i = 0; i < ROWS; i++) x[i] = part ? (real2)(x[i].x, t[i]) : (real2)(t[i], x[i].y);
        }
        scatter(tile, roots, line, j, x);
    }
    SYNC;
    store(tile, spectra, block);
}

#endif
