/* Reading and changing an attribute's weights, whether it has a whole row or pairs. */

/* out += factor * the attribute's weights; nothing if it is out of range. */
INLINE void add_weights(float *out, float factor, const Weights *weights, ptrdiff_t attribute,
                        const int S) {
    const Layout *layout = &weights->layout;
    if (!in_range(attribute, layout->attributes)) return;
    const ptrdiff_t row = row_number(layout, attribute);
    if (row >= 0) {
        row_add(out, factor, weights->rows + row * S, S);
    } else {
        EACH_PAIR(k, layout, attribute) out[layout->pair_labels[k]] += factor * weights->pairs[k];
    }
}

/* The attribute's weights += factor * step, for those labels that it has weights for. */
INLINE void step_weights(const Weights *weights, ptrdiff_t attribute, float factor,
                         const float *step, const int S) {
    const Layout *layout = &weights->layout;
    const ptrdiff_t row = row_number(layout, attribute);
    if (row >= 0) {
        row_add(weights->rows + row * S, factor, step, S);
    } else {
        EACH_PAIR(k, layout, attribute) weights->pairs[k] += factor * step[layout->pair_labels[k]];
    }
}

/* out = sum over from <= e < to of values[e] * the weights of ids[e]. `values` may be NULL. */
INLINE void sum_weights(float *out, const Weights *weights, const int32_t *ids, const float *values,
                        int64_t from, int64_t to, const int S) {
    if (!weights->layout.row_of) {
        /* Two calls, so that each is compiled knowing whether there are values. */
        const ptrdiff_t rows = weights->layout.attributes;
        if (values)
            gather_rows(out, weights->rows, rows, ids, values, from, to, S);
        else
            gather_rows(out, weights->rows, rows, ids, NULL, from, to, S);
        return;
    }
    EACH_VECTOR(j) v_store(out + j, v_all(0));
    for (int64_t e = from; e < to; e++)
        add_weights(out, values ? values[e] : 1, weights, ids[e], S);
}

/* Weights are scattered over far more memory than a cache holds, so loops ask for them in advance:
 * first for where they lie, and later for the weights themselves. */
INLINE void prefetch_place(const Layout *layout, ptrdiff_t attribute) {
    if (!layout->row_of || !in_range(attribute, layout->attributes)) return;
    prefetch(layout->row_of + attribute);
    prefetch(layout->pair_offsets + attribute);
}

INLINE void prefetch_weights(const Weights *weights, ptrdiff_t attribute, const int S) {
    const Layout *layout = &weights->layout;
    if (!in_range(attribute, layout->attributes)) return;
    const ptrdiff_t row = row_number(layout, attribute);
    if (row >= 0) { /* the processor itself foresees the rest of a long row */
        for (int j = 0; j < S && j < 48; j += 16) prefetch(weights->rows + row * S + j);
    } else if (in_range(layout->pair_offsets[attribute], layout->pair_count)) {
        prefetch(weights->pairs + layout->pair_offsets[attribute]);
        prefetch(layout->pair_labels + layout->pair_offsets[attribute]);
    }
}
