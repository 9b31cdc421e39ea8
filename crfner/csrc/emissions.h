/* From features and weights to each token's scores. */

#define HALVES_AT_ONCE 256

/* A finite float16 is a sign, 5 bits of exponent biased by 15, and 10 of fraction; with an exponent
 * of 0 it counts in steps of 2^-24. Both readings are worked out, so that the loop vectorises. */
INLINE void widen_halves(float *out, const uint16_t *halves, ptrdiff_t n) {
    for (ptrdiff_t d = 0; d < n; d++) {
        const int32_t size = halves[d] & 0x7fff, is_tiny = -(size < 0x400);
        union { float value; uint32_t bits; } number = {(float)size * 0x1p-24f};
        number.bits = (number.bits & is_tiny) | (((size << 13) + ((127 - 15) << 23)) & ~is_tiny);
        number.bits |= (uint32_t)(halves[d] & 0x8000) << 16;
        out[d] = number.value;
    }
}

/* n components of a token's vector, or NULL if it has none. Float16 ones are widened into `room`. */
INLINE const float *block_vector(const DenseBlock *block, ptrdiff_t token, ptrdiff_t from, ptrdiff_t n, float *room) {
    const int32_t row = block->rows[token];
    if (!in_range(row, block->table_rows)) return NULL;
    if (!block->in_halves) return (const float *)block->table + row * block->dimensions + from;
    widen_halves(room, (const uint16_t *)block->table + row * block->dimensions + from, n);
    return room;
}

INLINE void design_scores(const Design *design, const Weights *shared, ptrdiff_t tokens, float *scores, const int S) {
    const Weights weights = *shared; /* a copy, which no store to the scores can change */
    const Sparse sparse = design->sparse;
    float *spare = scores + tokens * S;
    for (ptrdiff_t t = 0; t < tokens; t++) {
        if (t + 2 < tokens)
            for (int64_t e = sparse.offsets[t + 2]; e < sparse.offsets[t + 3]; e++) prefetch_weights(&weights, sparse.ids[e], S);
        sum_weights(scores + t * S, &weights, sparse.ids, sparse.values, sparse.offsets[t], sparse.offsets[t + 1], S);
    }
    float room[HALVES_AT_ONCE];
    for (const DenseBlock *block = design->blocks; block < design->blocks + design->block_count; block++)
        for (ptrdiff_t t = 0; t < tokens; t++)
            for (ptrdiff_t from = 0, n; (n = block->dimensions - from) > 0; from += n) {
                if (block->in_halves && n > HALVES_AT_ONCE) n = HALVES_AT_ONCE;
                const float *vector = block_vector(block, t, from, n, room);
                if (!vector) break;
                combine_rows(spare, vector, 1, block->weights + from * S, n, S);
                row_add(scores + t * S, 1, spare, S);
            }
}

/* `scores` has one spare row after the last token's. */
static void emissions(const Design *design, const Weights *weights, ptrdiff_t tokens, float *scores) {
    BY_STRIDE(weights->layout.stride, design_scores(design, weights, tokens, scores, S))
}

INLINE void window_tile(float *scores, const int32_t *around, const float *rows, ptrdiff_t count,
                        const int32_t *offsets, int offset_count, const int S, const int N) {
    Tile total;
    EACH_IN_TILE(k) total[k] = v_load(scores + k * WIDTH);
    for (int slot = 0; slot < offset_count; slot++) {
        /* Misses are common and unpredictable, so they read the zero entry, not branch. */
        const int32_t id = around[offsets[slot]];
        const float *row = rows + ((in_range(id, count) ? id : count) * offset_count + slot) * S;
        EACH_IN_TILE(k) total[k] = v_add(total[k], v_load(row + k * WIDTH));
    }
    EACH_IN_TILE(k) v_store(scores + k * WIDTH, total[k]);
}

INLINE void window_scores(float *scores, const int32_t *positions, ptrdiff_t tokens, const int32_t *ids,
                          Entries table, const int32_t *offsets, int offset_count, const int S) {
    const ptrdiff_t entry = (ptrdiff_t)offset_count * S, lookahead = 12;
    for (ptrdiff_t t = 0; t < tokens; t++) {
        const int32_t coming = ids[positions[t + lookahead < tokens ? t + lookahead : t] + offsets[offset_count - 1]];
        for (ptrdiff_t j = 0; j < entry; j += 16) prefetch(table.rows + (in_range(coming, table.count) ? coming : 0) * entry + j);
        BY_TILE(window_tile(scores + t * S + base, ids + positions[t], table.rows + base, table.count, offsets, offset_count, S, N))
    }
}

/* scores[t] += sum over slots of table[ids[positions[t] + offsets[slot]]][slot]
 *
 * An entry of `table` is one row for each slot. One more entry, all zero, follows the last. */
static void add_windows(float *scores, int stride, const int32_t *positions, ptrdiff_t tokens,
                        const int32_t *ids, Entries table, const int32_t *offsets, int offset_count) {
    BY_STRIDE(stride, window_scores(scores, positions, tokens, ids, table, offsets, offset_count, S))
}
