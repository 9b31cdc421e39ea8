/* From features and weights to each token's scores. */

#define HALVES_AT_ONCE 256

typedef union {
    float value;
    uint32_t bits;
} FloatBits;

/* A finite float16 is a sign, 5 bits of exponent biased by 15, and 10 of fraction; with an exponent
 * of 0 it counts in steps of 2^-24. Both readings are worked out, so that the loop vectorises. */
INLINE void widen_halves(float *out, const uint16_t *halves, ptrdiff_t n) {
    for (ptrdiff_t d = 0; d < n; d++) {
        const int32_t size = halves[d] & 0x7fff, is_tiny = -(size < 0x400);
        const uint32_t sign = (uint32_t)(halves[d] & 0x8000) << 16;
        const uint32_t if_normal = (size << 13) + ((127 - 15) << 23);
        const FloatBits if_tiny = {.value = (float)size * 0x1p-24f};
        const FloatBits number = {.bits = sign | (if_tiny.bits & is_tiny) | (if_normal & ~is_tiny)};
        out[d] = number.value;
    }
}

/* n components of a token's vector, or NULL if it has none. Float16 is widened into `room`. */
INLINE const float *block_vector(const DenseBlock *block, ptrdiff_t token, ptrdiff_t from,
                                 ptrdiff_t n, float *room) {
    const int32_t row = block->rows[token];
    if (!in_range(row, block->table_rows)) return NULL;
    if (!block->in_halves) return (const float *)block->table + row * block->dimensions + from;
    widen_halves(room, (const uint16_t *)block->table + row * block->dimensions + from, n);
    return room;
}

/* How many entries in advance to ask where weights lie, and for the weights themselves. */
#define PLACES_AHEAD 96
#define WEIGHTS_AHEAD 48

/* scores[t] = sum over token t's entries e of values[e] * the weights of ids[e] */
INLINE void sparse_scores(const Sparse sparse, const Weights *shared, ptrdiff_t tokens,
                          float *scores, const int S) {
    const Weights weights = *shared; /* a copy, which no store to the scores can change */
    const int64_t end = sparse.offsets[tokens];
    int64_t asked = sparse.offsets[0], placed = asked;
    for (ptrdiff_t t = 0; t < tokens; t++) {
        const int64_t from = sparse.offsets[t], to = sparse.offsets[t + 1];
        if (weights.layout.row_of)
            for (; placed < to + PLACES_AHEAD && placed < end; placed++)
                prefetch_place(&weights.layout, sparse.ids[placed]);
        for (; asked < to + WEIGHTS_AHEAD && asked < end; asked++)
            prefetch_weights(&weights, sparse.ids[asked], S);
        sum_weights(scores + t * S, &weights, sparse.ids, sparse.values, from, to, S);
    }
}

/* scores[t] += sum over components d of token t's vector[d] * the block's weights[d] */
INLINE void add_block_scores(const DenseBlock *block, ptrdiff_t tokens, float *scores,
                             const int S) {
    float *spare = scores + tokens * S;
    float room[HALVES_AT_ONCE];
    const ptrdiff_t at_once = block->in_halves ? HALVES_AT_ONCE : block->dimensions;
    for (ptrdiff_t t = 0; t < tokens; t++)
        for (ptrdiff_t from = 0; from < block->dimensions; from += at_once) {
            const ptrdiff_t n = smaller(at_once, block->dimensions - from);
            const float *vector = block_vector(block, t, from, n, room);
            if (!vector) break;
            combine_rows(spare, vector, 1, block->weights + from * S, n, S);
            row_add(scores + t * S, 1, spare, S);
        }
}

INLINE void design_scores(const Design *design, const Weights *weights, ptrdiff_t tokens,
                          float *scores, const int S) {
    sparse_scores(design->sparse, weights, tokens, scores, S);
    for (int b = 0; b < design->block_count; b++)
        add_block_scores(design->blocks + b, tokens, scores, S);
}

/* `scores` has one spare row after the last token's. */
static void emissions(const Design *design, const Weights *weights, ptrdiff_t tokens,
                      float *scores) {
    BY_STRIDE(weights->layout.stride, design_scores(design, weights, tokens, scores, S))
}
