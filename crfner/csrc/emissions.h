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

/* A run of tokens at a time, whose scores stay in the nearest cache. The loop over them has no
 * branch, so the processor fetches many scattered rows at once. Unknown keys, which are common and
 * unpredictable, read a row of zeros. */
INLINE void reading_scores(float *scores, const Readings *readings, const Weights *shared, const int S) {
    static float zeros[MAX_STRIDE];
    const Weights weights = *shared;
    const int32_t *positions = readings->positions;
    const ptrdiff_t run = 1 + 2048 / S, attributes = weights.layout.attributes;
    for (ptrdiff_t from = 0; from < readings->tokens; from += run) {
        const ptrdiff_t to = from + run < readings->tokens ? from + run : readings->tokens;
        for (const Reading *reading = readings->each; reading < readings->each + readings->count; reading++) {
            const int32_t *keys = readings->keys + reading->source * readings->places;
            const ptrdiff_t offset = reading->offset, slots = reading->slots, first = reading->first;
            if (first >= attributes) continue;
            const ptrdiff_t known = (attributes - first + slots - 1) / slots;
            if (weights.layout.row_of) {
                for (ptrdiff_t t = from; t < to; t++)
                    if (keys[positions[t] + offset] >= 0) add_weights(scores + t * S, 1, &weights, first + slots * keys[positions[t] + offset], S);
                continue;
            }
            const uintptr_t origin = (uintptr_t)(weights.rows + first * S) - (uintptr_t)zeros, step = slots * S * sizeof(float);
            for (ptrdiff_t t = from; t < to; t++) {
                const ptrdiff_t key = keys[positions[t] + offset];
                const float *row = (const float *)((uintptr_t)zeros + ((origin + key * step) & -(uintptr_t)in_range(key, known)));
                EACH_VECTOR(j) v_store(scores + t * S + j, v_add(v_load(scores + t * S + j), v_load(row + j)));
            }
        }
    }
}

/* scores[t] += the weights of the attributes that the readings give token t */
static void add_readings(float *scores, const Readings *readings, const Weights *weights) {
    BY_STRIDE(weights->layout.stride, reading_scores(scores, readings, weights, S))
}
