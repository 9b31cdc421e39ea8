/* Arithmetic on rows of S floats.
 *
 * Everything here is inlined into callers that BY_STRIDE compiles once for each common stride.
 * With S a constant the loops over vectors unroll, and a row lives in registers. */

#define STRIDE_CASE(size, statement) \
    case size: { const int S = size; statement; break; }
#if WIDTH == 4
#define NARROW_CASE(statement) STRIDE_CASE(4, statement)
#else
#define NARROW_CASE(statement)
#endif
#define BY_STRIDE(stride, statement)                     \
    switch (stride) {                                    \
        NARROW_CASE(statement)                           \
        STRIDE_CASE(8, statement)                        \
        STRIDE_CASE(16, statement)                       \
        STRIDE_CASE(24, statement)                       \
        STRIDE_CASE(32, statement)                       \
        default: { const int S = stride; statement; }    \
    }

#define EACH_VECTOR(j) for (int j = 0; j < S; j += WIDTH)

/* A row wider than the registers is worked on a tile at a time. */
#define TILE (32 / WIDTH)
#define EACH_TILE(base) for (int base = 0; base < S; base += TILE * WIDTH)
#define EACH_IN_TILE(k, base) for (int k = 0; k < TILE; k++) if (base + k * WIDTH < S)

INLINE int in_range(int32_t id, ptrdiff_t count) { return (size_t)(ptrdiff_t)id < (size_t)count; }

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

/* out = sum over i < n of x[i * step] * rows[i]. Two sums halve the chain of dependent adds. */
INLINE void combine_rows(float *out, const float *x, ptrdiff_t step, const float *rows, ptrdiff_t n,
                         const int S) {
    EACH_TILE(base) {
        vec even[TILE], odd[TILE];
        for (int k = 0; k < TILE; k++) even[k] = odd[k] = v_all(0);
        const float *row = rows + base;
        ptrdiff_t i = 0;
        for (; i + 1 < n; i += 2, row += 2 * S) {
            vec a = v_all(x[i * step]), b = v_all(x[(i + 1) * step]);
            EACH_IN_TILE(k, base) {
                even[k] = v_fma(a, v_load(row + k * WIDTH), even[k]);
                odd[k] = v_fma(b, v_load(row + S + k * WIDTH), odd[k]);
            }
        }
        if (i < n) EACH_IN_TILE(k, base) even[k] = v_fma(v_all(x[i * step]), v_load(row + k * WIDTH), even[k]);
        EACH_IN_TILE(k, base) v_store(out + base + k * WIDTH, v_add(even[k], odd[k]));
    }
}

/* out = sum over from <= e < to of values[e] * weights[ids[e]] */
INLINE void gather_rows(float *out, const float *weights, ptrdiff_t count, const int32_t *ids,
                        const float *values, int64_t from, int64_t to, const int S) {
    EACH_TILE(base) {
        vec total[TILE];
        for (int k = 0; k < TILE; k++) total[k] = v_all(0);
        for (int64_t e = from; e < to; e++) {
            if (!in_range(ids[e], count)) continue;
            const float *row = weights + (ptrdiff_t)ids[e] * S + base;
            EACH_IN_TILE(k, base) {
                vec part = v_load(row + k * WIDTH);
                total[k] = values ? v_fma(v_all(values[e]), part, total[k]) : v_add(part, total[k]);
            }
        }
        EACH_IN_TILE(k, base) v_store(out + base + k * WIDTH, total[k]);
    }
}

/* weights[ids[e]] += values[e] * row, for from <= e < to */
INLINE void scatter_row(const float *row, float *weights, ptrdiff_t count, const int32_t *ids,
                        const float *values, int64_t from, int64_t to, const int S) {
    EACH_TILE(base) {
        vec held[TILE];
        for (int k = 0; k < TILE; k++) held[k] = v_all(0);
        EACH_IN_TILE(k, base) held[k] = v_load(row + base + k * WIDTH);
        for (int64_t e = from; e < to; e++) {
            if (!in_range(ids[e], count)) continue;
            float *out = weights + (ptrdiff_t)ids[e] * S + base;
            EACH_IN_TILE(k, base) {
                vec old = v_load(out + k * WIDTH);
                v_store(out + k * WIDTH, values ? v_fma(v_all(values[e]), held[k], old) : v_add(held[k], old));
            }
        }
    }
}
