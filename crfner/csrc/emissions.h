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

#define ROWS_AT_ONCE 512

/* out += the sum of the rows, in the tile from `base` on */
INLINE void add_listed_tile(float *out, const float *const *rows, ptrdiff_t count, int base,
                            const int N) {
    Tile total;
    EACH_IN_TILE(k) total[k] = v_load(out + base + k * WIDTH);
    for (ptrdiff_t r = 0; r < count; r++) {
        EACH_IN_TILE(k) total[k] = v_add(total[k], v_load(rows[r] + base + k * WIDTH));
    }
    EACH_IN_TILE(k) v_store(out + base + k * WIDTH, total[k]);
}

/* For a run of tokens, every row is first found and asked for, so that the processor fetches many
 * at once. Then each token's are summed in registers. Unknown keys are common and unpredictable, so
 * they take no branch: a mask points them at a row of zeros. `count` is at most ROWS_AT_ONCE. */
INLINE void whole_row_scores(float *scores, const Readings *readings, const Reading *each,
                             ptrdiff_t count, const Weights *weights, const int S) {
    static float zeros[MAX_STRIDE];
    const float *rows[ROWS_AT_ONCE];
    const ptrdiff_t run = ROWS_AT_ONCE / count;
    const size_t attributes = weights->layout.attributes;
    const uintptr_t origin = (uintptr_t)weights->rows - (uintptr_t)zeros;
    for (ptrdiff_t from = 0; from < readings->tokens; from += run) {
        const ptrdiff_t tokens = smaller(run, readings->tokens - from);
        const int32_t *positions = readings->positions + from;
        for (ptrdiff_t r = 0; r < count; r++) {
            const int32_t *keys = readings->keys + each[r].source * readings->places;
            const ptrdiff_t offset = each[r].offset;
            const uint64_t slots = (uint64_t)each[r].slots, first = (uint64_t)each[r].first;
            for (ptrdiff_t t = 0; t < tokens; t++) {
                const uint32_t key = (uint32_t)keys[positions[t] + offset]; /* huge if unknown */
                const uint64_t attribute = first + slots * key;
                const uintptr_t if_known = -(uintptr_t)(attribute < attributes);
                const uintptr_t past_zeros = origin + attribute * S * sizeof(float);
                const float *row = (const float *)((uintptr_t)zeros + (past_zeros & if_known));
                rows[t * count + r] = row;
                prefetch(row);
                if (S > 8) prefetch(row + S - 1);
            }
        }
        for (ptrdiff_t t = 0; t < tokens; t++) {
            BY_TILE(add_listed_tile(scores + (from + t) * S, rows + t * count, count, base, N))
        }
    }
}

/* Rows of one vector, as a segmenter has, cost less to add than to find. But a key's rows at
 * successive offsets lie side by side, and are read by successive tokens. So such a window of
 * readings finds one row for each token, and passes it on to the next. */
#define WIDEST_WINDOW 5
#define NARROW_TOKENS 512

static ptrdiff_t window_at(const Reading *each, ptrdiff_t count) {
    ptrdiff_t n = 1;
    while (n < smaller(count, WIDEST_WINDOW) && each[n].source == each->source &&
           each[n].slots == each->slots && each[n].offset - n == each->offset &&
           each[n].first - n == each->first)
        n++;
    return n;
}

/* The first of a key's n rows. Unknown keys read zeros, as above. */
INLINE const float *window_rows(const Weights *weights, const Reading *reading, int32_t key,
                                int n) {
    static const float zeros[WIDEST_WINDOW * WIDTH];
    const uint64_t attribute = (uint64_t)reading->first + (uint64_t)reading->slots * (uint32_t)key;
    const uintptr_t rows = (uintptr_t)weights->rows + attribute * WIDTH * sizeof(float);
    const uintptr_t if_known = -(uintptr_t)(attribute + n <= (uint64_t)weights->layout.attributes);
    return (const float *)((uintptr_t)zeros + ((rows - (uintptr_t)zeros) & if_known));
}

/*   scores[t] += the sum over k < n of row k of the key at positions[t] + offset + k   */
INLINE void add_window(float *scores, const Readings *readings, const Reading reading,
                       ptrdiff_t from, ptrdiff_t to, const Weights *weights, const int n) {
    const int32_t *keys = readings->keys + reading.source * readings->places;
    const float *rows[WIDEST_WINDOW];
    for (ptrdiff_t t = from; t < to;) {
        ptrdiff_t place = (ptrdiff_t)readings->positions[t] + reading.offset;
        for (int k = 1; k < n; k++)
            rows[k] = window_rows(weights, &reading, keys[place + k - 1], n);
        do {
            for (int k = 1; k < n; k++) rows[k - 1] = rows[k];
            rows[n - 1] = window_rows(weights, &reading, keys[place + n - 1], n);
            vec total = v_load(scores + t * WIDTH);
            for (int k = 0; k < n; k++) total = v_add(total, v_load(rows[k] + k * WIDTH));
            v_store(scores + t * WIDTH, total);
        } while (++t < to && readings->positions[t] == ++place - reading.offset);
    }
}

/* Only the patterns with many offsets have so many rows that they are worth asking for. */
INLINE void narrow_row_scores(float *scores, const Readings *readings, const Reading *each,
                              ptrdiff_t count, const Weights *weights) {
    for (ptrdiff_t from = 0; from < readings->tokens; from += NARROW_TOKENS) {
        const ptrdiff_t to = smaller(from + NARROW_TOKENS, readings->tokens);
        for (ptrdiff_t r = 0, n; r < count; r += n) {
            n = window_at(each + r, count - r);
            for (ptrdiff_t t = from; each[r].slots > 3 && t < to; t++)
                prefetch(window_rows(weights, each + r, key_read(readings, each + r, t), 1));
        }
        for (ptrdiff_t r = 0, n; r < count; r += n) {
            switch (n = window_at(each + r, count - r)) {
                case 1:
                    add_window(scores, readings, each[r], from, to, weights, 1);
                    break;
                case 2:
                    add_window(scores, readings, each[r], from, to, weights, 2);
                    break;
                case 3:
                    add_window(scores, readings, each[r], from, to, weights, 3);
                    break;
                case 4:
                    add_window(scores, readings, each[r], from, to, weights, 4);
                    break;
                default:
                    add_window(scores, readings, each[r], from, to, weights, WIDEST_WINDOW);
            }
        }
    }
}

/* The same where some attributes have pairs. Finding their weights is itself a fetch from memory,
 * so there are three passes: ask where they lie, ask for them, and add them. */
INLINE void mixed_row_scores(float *scores, const Readings *readings, const Reading *each,
                             ptrdiff_t count, const Weights *weights, const int S) {
    ptrdiff_t attributes[ROWS_AT_ONCE];
    const ptrdiff_t run = ROWS_AT_ONCE / count;
    for (ptrdiff_t from = 0; from < readings->tokens; from += run) {
        const ptrdiff_t to = smaller(from + run, readings->tokens);
        ptrdiff_t known = 0, ends[ROWS_AT_ONCE];
        for (ptrdiff_t t = from; t < to; t++) {
            for (const Reading *reading = each; reading < each + count; reading++) {
                const ptrdiff_t key = key_read(readings, reading, t);
                attributes[known] = reading->first + reading->slots * key;
                prefetch_place(&weights->layout, attributes[known]);
                known += key >= 0;
            }
            ends[t - from] = known;
        }
        for (ptrdiff_t k = 0; k < known; k++) prefetch_weights(weights, attributes[k], S);
        ptrdiff_t added = 0;
        for (ptrdiff_t t = from; t < to; t++)
            for (; added < ends[t - from]; added++)
                add_weights(scores + t * S, 1, weights, attributes[added], S);
    }
}

INLINE void reading_scores(float *scores, const Readings *readings, const Weights *shared,
                           const int S) {
    const Weights weights = *shared;
    for (ptrdiff_t done = 0; done < readings->count; done += ROWS_AT_ONCE) {
        const ptrdiff_t count = smaller(ROWS_AT_ONCE, readings->count - done);
        if (weights.layout.row_of)
            mixed_row_scores(scores, readings, readings->each + done, count, &weights, S);
        else if (S == 4 && WIDTH == 4)
            narrow_row_scores(scores, readings, readings->each + done, count, &weights);
        else
            whole_row_scores(scores, readings, readings->each + done, count, &weights, S);
    }
}

/* scores[t] += the weights of the attributes that the readings give token t */
static void add_readings(float *scores, const Readings *readings, const Weights *weights) {
    BY_STRIDE(weights->layout.stride, reading_scores(scores, readings, weights, S))
}
