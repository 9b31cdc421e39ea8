/* Arithmetic on rows of S floats.
 *
 * Everything here is inlined into callers that BY_STRIDE compiles once for each common stride.
 * With S a constant the loops over vectors unroll, and a row lives in registers. */

/* BY_STRIDE(stride, statement) runs the statement with S set to the stride. */
#define STRIDE_CASE(size, statement) \
    case size: {                     \
        const int S = size;          \
        statement;                   \
        break;                       \
    }
#if WIDTH == 4
#define IF_NARROW(code) code
#else
#define IF_NARROW(code)
#endif
#define BY_STRIDE(stride, statement)         \
    switch (stride) {                        \
        IF_NARROW(STRIDE_CASE(4, statement)) \
        STRIDE_CASE(8, statement)            \
        STRIDE_CASE(16, statement)           \
        STRIDE_CASE(24, statement)           \
        STRIDE_CASE(32, statement)           \
        default: {                           \
            const int S = stride;            \
            statement;                       \
        }                                    \
    }

#define EACH_VECTOR(j) for (int j = 0; j < S; j += WIDTH)

/* A row wider than the registers is worked on a tile at a time: the N floats from `base` on. N is
 * a constant even where S is not. */
#define TILE 32
#define TILE_CASE(size, statement) \
    case size: {                   \
        const int N = size;        \
        statement;                 \
        break;                     \
    }
#define BY_TILE(statement)                       \
    {                                            \
        int base = 0;                            \
        for (; base + TILE <= S; base += TILE) { \
            const int N = TILE;                  \
            statement;                           \
        }                                        \
        switch (S - base) {                      \
            IF_NARROW(TILE_CASE(4, statement))   \
            TILE_CASE(8, statement)              \
            TILE_CASE(16, statement)             \
            TILE_CASE(24, statement)             \
        }                                        \
    }
#define EACH_IN_TILE(k) for (int k = 0; k < N / WIDTH; k++)
typedef vec Tile[TILE / WIDTH];

INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE float row_sum(const float *row, const int S) {
    vec total = v_load(row);
    for (int j = WIDTH; j < S; j += WIDTH) total = v_add(total, v_load(row + j));
    return v_sum(total);
}

INLINE float row_dot(const float *a, const float *b, const int S) {
    vec total = v_all(0);
    EACH_VECTOR(j) total = v_fma(v_load(a + j), v_load(b + j), total);
    return v_sum(total);
}

/* out = a + b; returns its largest element. */
INLINE float row_add_largest(float *out, const float *a, const float *b, const int S) {
    vec largest = v_all(-INFINITY);
    EACH_VECTOR(j) {
        vec sum = v_add(v_load(a + j), v_load(b + j));
        v_store(out + j, sum);
        largest = v_max(largest, sum);
    }
    return v_largest(largest);
}

/* out = factor * a * b */
INLINE void row_product(float *out, float factor, const float *a, const float *b, const int S) {
    EACH_VECTOR(j) v_store(out + j, v_mul(v_load(a + j), v_mul(v_all(factor), v_load(b + j))));
}

INLINE void row_scale(float *row, float factor, const int S) {
    EACH_VECTOR(j) v_store(row + j, v_mul(v_load(row + j), v_all(factor)));
}

/* out += factor * row */
INLINE void row_add(float *out, float factor, const float *row, const int S) {
    EACH_VECTOR(j) v_store(out + j, v_fma(v_all(factor), v_load(row + j), v_load(out + j)));
}

/* Two sums halve the chain of dependent adds. */
INLINE void combine_tile(float *out, const float *x, ptrdiff_t step, const float *row, ptrdiff_t n,
                         const int S, const int N) {
    Tile even, odd;
    EACH_IN_TILE(k) even[k] = odd[k] = v_all(0);
    ptrdiff_t i = 0;
    for (; i + 1 < n; i += 2) {
        vec a = v_all(x[i * step]), b = v_all(x[(i + 1) * step]);
        EACH_IN_TILE(k) {
            even[k] = v_fma(a, v_load(row + k * WIDTH), even[k]);
            odd[k] = v_fma(b, v_load(row + S + k * WIDTH), odd[k]);
        }
        row += 2 * S;
    }
    if (i < n) {
        const vec last = v_all(x[i * step]);
        EACH_IN_TILE(k) even[k] = v_fma(last, v_load(row + k * WIDTH), even[k]);
    }
    EACH_IN_TILE(k) v_store(out + k * WIDTH, v_add(even[k], odd[k]));
}

/* out = sum over i < n of x[i * step] * rows[i] */
INLINE void combine_rows(float *out, const float *x, ptrdiff_t step, const float *rows, ptrdiff_t n,
                         const int S) {
    BY_TILE(combine_tile(out + base, x, step, rows + base, n, S, N))
}

INLINE void best_of_tile(float *out, const float *x, const float *rows, int n, const int S,
                         const int N) {
    Tile top;
    EACH_IN_TILE(k) top[k] = v_add(v_all(x[0]), v_load(rows + k * WIDTH));
    for (int i = 1; i < n; i++) {
        const float *row = rows + i * S;
        EACH_IN_TILE(k) top[k] = v_max(top[k], v_add(v_all(x[i]), v_load(row + k * WIDTH)));
    }
    EACH_IN_TILE(k) v_store(out + k * WIDTH, top[k]);
}

/* out = the largest over i < n of x[i] + rows[i]; n > 0 */
INLINE void best_of_rows(float *out, const float *x, const float *rows, int n, const int S) {
    BY_TILE(best_of_tile(out + base, x, rows + base, n, S, N))
}

INLINE void gather_tile(float *out, const float *weights, ptrdiff_t count, const int32_t *ids,
                        const float *values, int64_t from, int64_t to, const int S, const int N) {
    Tile total;
    EACH_IN_TILE(k) total[k] = v_all(0);
    for (int64_t e = from; e < to; e++) {
        if (!in_range(ids[e], count)) continue;
        const float *row = weights + (ptrdiff_t)ids[e] * S;
        EACH_IN_TILE(k) {
            vec part = v_load(row + k * WIDTH);
            total[k] = values ? v_fma(v_all(values[e]), part, total[k]) : v_add(part, total[k]);
        }
    }
    EACH_IN_TILE(k) v_store(out + k * WIDTH, total[k]);
}

/* out = sum over from <= e < to of values[e] * weights[ids[e]] */
INLINE void gather_rows(float *out, const float *weights, ptrdiff_t count, const int32_t *ids,
                        const float *values, int64_t from, int64_t to, const int S) {
    BY_TILE(gather_tile(out + base, weights + base, count, ids, values, from, to, S, N))
}

INLINE void scatter_tile(const float *row, float *weights, ptrdiff_t count, const int32_t *ids,
                         const float *values, int64_t from, int64_t to, const int S, const int N) {
    Tile held;
    EACH_IN_TILE(k) held[k] = v_load(row + k * WIDTH);
    for (int64_t e = from; e < to; e++) {
        if (!in_range(ids[e], count)) continue;
        float *out = weights + (ptrdiff_t)ids[e] * S;
        EACH_IN_TILE(k) {
            vec old = v_load(out + k * WIDTH);
            vec sum = values ? v_fma(v_all(values[e]), held[k], old) : v_add(held[k], old);
            v_store(out + k * WIDTH, sum);
        }
    }
}

/* weights[ids[e]] += values[e] * row, for from <= e < to */
INLINE void scatter_row(const float *row, float *weights, ptrdiff_t count, const int32_t *ids,
                        const float *values, int64_t from, int64_t to, const int S) {
    BY_TILE(scatter_tile(row + base, weights + base, count, ids, values, from, to, S, N))
}
