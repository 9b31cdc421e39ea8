/* AdaGrad, a sentence at a time, with feature dropout and a softmax margin.
 *
 *   g        = (P(y_t) - P(y_t | allowed)) tying
 *   squares += value^2 |g before tying|^2
 *   row     -= rate value g / sqrt(squares)
 *
 * One sum of squares serves a whole row, so the step keeps the gradient's direction over labels. */

#define NOISE_STARTS 4096
#define NEGLIGIBLE 1e-5f   /* a squared gradient this small is not worth its scattered writes */
#define FAINT 1e-4f        /* see moves.h */
#define MOVES_PER_TOKEN 64 /* each token pays for updating so many transitions */

typedef struct {
    Lattice lattice;
    uint64_t random;
    Tying tying;
    float *transition_squares; /* packed as the lattice's transitions */
    /* What dropout left of the sentence. */
    int64_t *kept_offsets;
    int32_t *kept_ids, *noise_starts;
    float *kept_values;
    float *noise, *vector;
    float scales[PACE_COUNT];     /* by kind: 1 / keep */
    uint32_t cutoffs[PACE_COUNT]; /* by kind: an attribute is kept if its draw is below this */
    int all_alike; /* every entry has the same dropout and value, so `kept_values` never changes */
} Scratch;

/* Knuth's 64-bit linear congruential generator; only its high half is random enough. */
INLINE uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

#define DRAWS (1 << 24)

/* Uniform below DRAWS, so that a float holds it exactly. */
INLINE uint32_t next_draw(uint64_t *state) { return next_random(state) >> 8; }

/* `kinds` is NULL where every survivor has the same chance and the same value. A whole row is asked
 * for before its fate is known, so that the draws fill the wait for memory. */
INLINE void list_survivors(Scratch *scratch, const Weights *shared, const uint8_t *kinds,
                           const Sparse *sparse, ptrdiff_t first, ptrdiff_t T, const int S) {
    /* Local copies, which the compiler knows that the loop's stores cannot change. */
    const Weights weights = *shared;
    const Sparse all = *sparse;
    const uint32_t usual_cutoff = scratch->cutoffs[0];
    int32_t *ids = scratch->kept_ids;
    float *values = scratch->kept_values;
    uint64_t random = scratch->random;
    int64_t kept = 0;
    scratch->kept_offsets[0] = 0;
    for (ptrdiff_t t = 0; t < T; t++) {
        const int64_t last = all.offsets[first + t + 1];
        for (int64_t e = all.offsets[first + t]; e < last; e++) {
            const int32_t id = all.ids[e];
            if (!in_range(id, weights.layout.attributes)) continue;
            if (weights.layout.row_of)
                prefetch_place(&weights.layout, id);
            else
                prefetch_weights(&weights, id, S);
            const uint32_t cutoff = kinds ? scratch->cutoffs[kinds[id]] : usual_cutoff;
            if (kinds) values[kept] = scratch->scales[kinds[id]] * (all.values ? all.values[e] : 1);
            ids[kept] = id;
            kept += next_draw(&random) < cutoff;
        }
        scratch->kept_offsets[t + 1] = kept;
    }
    if (weights.layout.row_of)
        for (int64_t e = 0; e < kept; e++) prefetch_weights(&weights, ids[e], S);
    scratch->random = random;
}

/* Survivors are scaled by 1 / keep, so the trained weights need no correction for tagging.
 * This is not inlined: within the whole pass, its loop runs short of registers. */
static void drop_attributes(Scratch *scratch, const Online *online, const Sparse *sparse,
                            ptrdiff_t first, ptrdiff_t T) {
    const Weights *weights = &online->weights;
    const int stride = weights->layout.stride;
    if (scratch->all_alike) {
        BY_STRIDE(stride, list_survivors(scratch, weights, NULL, sparse, first, T, S))
    } else {
        BY_STRIDE(stride, list_survivors(scratch, weights, online->kinds, sparse, first, T, S))
    }
}

/* A vector's components are dropped by a stretch of ready-made noise; the same stretch gives the
 * same vector again at the update. */
INLINE const float *dropped_vector(Scratch *scratch, const Online *online, const DenseBlock *block,
                                   ptrdiff_t token, int32_t noise_start) {
    const float *whole = block_vector(block, token, 0, block->dimensions, scratch->vector);
    const float *noise = scratch->noise + noise_start;
    const int kind = online->kinds[block->first];
    const float keep = online->paces[kind].keep, scale = scratch->scales[kind];
    if (!whole || !(keep > 0)) return NULL;
    ptrdiff_t d = 0;
    for (; d + WIDTH <= block->dimensions; d += WIDTH) {
        const vec scaled = v_mul(v_all(scale), v_load(whole + d));
        v_store(scratch->vector + d, v_if_greater(v_all(keep), v_load(noise + d), scaled));
    }
    for (; d < block->dimensions; d++) scratch->vector[d] = keep > noise[d] ? scale * whole[d] : 0;
    return scratch->vector;
}

/*   squares    += size * mean(vector^2)
 *   weights[d] -= rate * vector[d] * gradient / sqrt(squares)
 *
 * The components share one sum of squares, so no axis of the vectors is special. */
INLINE void update_block(const Online *online, const DenseBlock *block, const float *vector,
                         const float *gradient, float size, const int S) {
    float length = 0;
    ptrdiff_t whole_vectors = block->dimensions / WIDTH * WIDTH;
    if (whole_vectors) length = row_dot(vector, vector, (int)whole_vectors);
    for (ptrdiff_t d = whole_vectors; d < block->dimensions; d++) length += vector[d] * vector[d];
    online->squares[block->first] += size * length / (float)block->dimensions;
    const float rate = online->paces[online->kinds[block->first]].rate;
    const float step = -rate / sqrtf(online->squares[block->first]);
    for (ptrdiff_t d = 0; d < block->dimensions; d++)
        row_add(block->weights + d * S, step * vector[d], gradient, S);
}

/*   squares     += gradient^2
 *   transitions -= rate * gradient / sqrt(squares)
 *
 * Most moves between many labels have a negligible gradient in any one sentence, and stay put. */
static void update_transitions(Scratch *scratch, const Online *online) {
    Lattice *lattice = &scratch->lattice;
    const int cells = lattice->moves.cells;
    const vec negligible = v_all(NEGLIGIBLE * NEGLIGIBLE), rate = v_all(online->transition_rate);
    float *transitions = lattice->transitions, *squares = scratch->transition_squares;
    float *gradients = lattice->outer; /* free once it is flushed */
    flush_counts(lattice);
    for (int j = 0; j < cells; j++) gradients[j] = (float)lattice->counts[j];
    for (int j = 0; j < cells; j += WIDTH) {
        const vec gradient = v_load(gradients + j), square = v_mul(gradient, gradient);
        const vec sum = v_add(v_load(squares + j), v_if_greater(square, negligible, square));
        const vec step = v_div(v_mul(rate, gradient), v_sqrt(sum));
        v_store(squares + j, sum);
        const vec taken = v_if_greater(square, negligible, step);
        v_store(transitions + j, v_sub(v_load(transitions + j), taken));
    }
    memset(lattice->counts, 0, cells * sizeof(double));
    memset(lattice->outer, 0, cells * sizeof(float));
    lattice_refresh(lattice);
}

/* A vector takes longer to fetch than to use. */
INLINE void prefetch_vector(const DenseBlock *block, ptrdiff_t token) {
    if (!in_range(block->rows[token], block->table_rows)) return;
    const ptrdiff_t bytes = block->dimensions * (block->in_halves ? 2 : 4);
    const char *vector = (const char *)block->table + block->rows[token] * bytes;
    for (ptrdiff_t at = 0; at < bytes; at += 64) prefetch(vector + at);
}

/* scores[t] = the weights of what dropout left of token t + the margins for its gold value */
INLINE void dropped_scores(Scratch *scratch, const Online *online, const Design *design,
                           const Gold *gold, ptrdiff_t first, ptrdiff_t T, const int S) {
    const Weights weights = online->weights;
    const int blocks = design->block_count;
    float *scores = scratch->lattice.scores, *row = scratch->lattice.spare + S;
    for (ptrdiff_t t = 0; t < T; t++) {
        const int64_t from = scratch->kept_offsets[t], to = scratch->kept_offsets[t + 1];
        sum_weights(scores + t * S, &weights, scratch->kept_ids, scratch->kept_values, from, to, S);
        row_add(scores + t * S, 1, online->costs + gold_row(gold, first + t) * S, S);
    }
    for (int b = 0; b < blocks; b++)
        for (ptrdiff_t t = 0; t < T; t++) {
            const DenseBlock *block = design->blocks + b;
            const int32_t noise_start = next_random(&scratch->random) % NOISE_STARTS;
            if (t + 1 < T) prefetch_vector(block, first + t + 1);
            scratch->noise_starts[t * blocks + b] = noise_start;
            const float *vector = dropped_vector(scratch, online, block, first + t, noise_start);
            if (!vector) continue;
            combine_rows(row, vector, 1, block->weights, block->dimensions, S);
            row_add(scores + t * S, 1, row, S);
        }
}

/* Asks for all that `update_weights` will read beside the weights, so that it waits only once. */
INLINE void prefetch_updates(const Scratch *scratch, const Online *online, ptrdiff_t T,
                             const int S) {
    for (ptrdiff_t t = 0; t < T; t++) {
        const float *residual = scratch->lattice.marginals + t * S;
        if (row_dot(residual, residual, S) < NEGLIGIBLE) continue;
        for (int64_t e = scratch->kept_offsets[t]; e < scratch->kept_offsets[t + 1]; e++) {
            prefetch(online->squares + scratch->kept_ids[e]);
            prefetch(online->kinds + scratch->kept_ids[e]);
        }
    }
}

/* For each attribute that dropout left, with its token's residual = d loss / d scores[t]:
 *
 *   squares += value^2 |residual|^2
 *   weights -= rate * value * (residual tying) / sqrt(squares) */
INLINE void update_weights(Scratch *scratch, const Online *online, const Design *design,
                           ptrdiff_t first, ptrdiff_t T, const int S) {
    const Lattice *lattice = &scratch->lattice;
    const Weights weights = online->weights;
    const int blocks = design->block_count;
    float *tied = lattice->spare + S;
    for (ptrdiff_t t = 0; t < T; t++) {
        const float *residual = lattice->marginals + t * S;
        const float size = row_dot(residual, residual, S);
        if (size < NEGLIGIBLE) continue;
        const int64_t from = scratch->kept_offsets[t], to = scratch->kept_offsets[t + 1];
        tie(&scratch->tying, tied, residual, lattice->labels, S);
        for (int64_t e = from; e < to; e++) {
            const ptrdiff_t id = scratch->kept_ids[e];
            const float value = scratch->kept_values[e];
            online->squares[id] += size * value * value;
            const float rate = online->paces[online->kinds[id]].rate;
            step_weights(&weights, id, -rate * value / sqrtf(online->squares[id]), tied, S);
        }
        for (int b = 0; b < blocks; b++) {
            const DenseBlock *block = design->blocks + b;
            const int32_t noise_start = scratch->noise_starts[t * blocks + b];
            const float *vector = dropped_vector(scratch, online, block, first + t, noise_start);
            if (vector) update_block(online, block, vector, tied, size, S);
        }
    }
}

INLINE double learn_sentence(Scratch *scratch, const Online *online, const Design *design,
                             const Gold *gold, ptrdiff_t first, ptrdiff_t T, const int S) {
    Lattice *lattice = &scratch->lattice;
    drop_attributes(scratch, online, &design->sparse, first, T);
    dropped_scores(scratch, online, design, gold, first, T, S);
    const double loss = sentence_loss(lattice, lattice->scores, gold, first, T, 1);
    prefetch_updates(scratch, online, T, S);
    update_weights(scratch, online, design, first, T, S);
    return loss;
}

/* Returns 0 if out of memory. The caller frees the arrays either way. */
static int scratch_open(Scratch *scratch, const Chain *chain, const Sentences *sentences,
                        const Design *design, const Online *online) {
    const int64_t *offsets = design->sparse.offsets;
    size_t entries = 0, dimensions = 0; /* the most in any sentence, and in any block */
    for (ptrdiff_t k = 0; k < sentences->count; k++) {
        const ptrdiff_t s = sentence_at(sentences, k);
        const size_t own = offsets[sentences->starts[s + 1]] - offsets[sentences->starts[s]];
        if (own > entries) entries = own;
    }
    for (int b = 0; b < design->block_count; b++) {
        const size_t own = design->blocks[b].dimensions;
        if (own > dimensions) dimensions = own;
    }

    const Moves *moves = &scratch->lattice.moves;
    const size_t vectors = sentences->longest * design->block_count;
    scratch->transition_squares = malloc(moves->cells * sizeof(float));
    scratch->kept_offsets = malloc((sentences->longest + 1) * sizeof(int64_t));
    scratch->kept_ids = malloc((entries + 1 + vectors) * sizeof(int32_t));
    scratch->kept_values = malloc((entries + 1 + NOISE_STARTS + 2 * dimensions) * sizeof(float));
    if (!scratch->transition_squares || !scratch->kept_offsets) return 0;
    if (!scratch->kept_ids || !scratch->kept_values) return 0;
    scratch->noise_starts = scratch->kept_ids + entries + 1;
    scratch->vector = scratch->kept_values + entries + 1;
    scratch->noise = scratch->vector + dimensions;
    scratch->tying = tying_of(online->tying, chain->labels, chain->stride);
    pack_cells(moves, scratch->transition_squares, moves->cells, online->transition_squares,
               chain->labels * chain->stride, 1);

    scratch->random = online->seed;
    for (size_t j = 0; j < NOISE_STARTS + dimensions; j++)
        scratch->noise[j] = (float)next_draw(&scratch->random) / DRAWS;
    scratch->all_alike = !design->sparse.values;
    for (int kind = 0; kind < PACE_COUNT; kind++) {
        const float keep = online->paces[kind].keep > 0 ? fminf(online->paces[kind].keep, 1) : 0;
        scratch->cutoffs[kind] = (uint32_t)(keep * DRAWS);
        scratch->scales[kind] = keep > 0 ? 1 / keep : 0;
        scratch->all_alike &= online->paces[kind].keep == online->paces[0].keep;
    }
    for (size_t e = 0; e < entries; e++) scratch->kept_values[e] = scratch->scales[0];
    return 1;
}

/* Shuffled sentences lie all over memory. While sentence k is learnt, ask for the attributes of the
 * next, and for where those of the one after it lie. */
INLINE void prefetch_sentences(const Sentences *sentences, ptrdiff_t k, const Sparse *sparse,
                               const int32_t *gold) {
    if (k + 2 >= sentences->count) return;
    const int32_t *starts = sentences->starts;
    const ptrdiff_t next = sentence_at(sentences, k + 1), later = sentence_at(sentences, k + 2);
    for (ptrdiff_t t = starts[later]; t <= starts[later + 1]; t += 8) {
        prefetch(sparse->offsets + t);
        prefetch(gold + t);
    }
    const int64_t from = sparse->offsets[starts[next]], to = sparse->offsets[starts[next + 1]];
    for (int64_t e = from; e < to && e < from + 1024; e += 16) prefetch(sparse->ids + e);
}

/* Updates the weights and the chain in place, and adds to `loss`. */
static int online_pass(const Chain *chain, const Sentences *sentences, const Design *design,
                       const Gold *gold, const Online *online, double *loss) {
    Scratch scratch;
    if (!lattice_open(&scratch.lattice, chain, sentences->longest)) return 0;
    const int opened = scratch_open(&scratch, chain, sentences, design, online);
    const unsigned saved = flush_denormals();
    const Moves *moves = &scratch.lattice.moves;
    scratch.lattice.moves.faint = FAINT;
    ptrdiff_t waiting = 0; /* tokens since the transitions were updated */
    for (ptrdiff_t k = 0; opened && k < sentences->count; k++) {
        const ptrdiff_t s = sentence_at(sentences, k), first = sentences->starts[s];
        const ptrdiff_t T = sentences->starts[s + 1] - first;
        prefetch_sentences(sentences, k, &design->sparse, gold->values);
        if (T) {
            BY_STRIDE(chain->stride,
                      *loss += learn_sentence(&scratch, online, design, gold, first, T, S))
        }
        /* With many labels, updating their moves costs more than a sentence, so a few share one. */
        waiting += T;
        const int paid_for = moves->whole || waiting * MOVES_PER_TOKEN >= moves->cells;
        if (waiting && (paid_for || k + 1 == sentences->count)) {
            update_transitions(&scratch, online);
            waiting = 0;
        }
    }
    restore_denormals(saved);
    if (opened) {
        const int count = chain->labels * chain->stride;
        unpack_cells(moves, scratch.lattice.transitions, chain->transitions, count);
        unpack_cells(moves, scratch.transition_squares, online->transition_squares, count);
    }
    free(scratch.transition_squares);
    free(scratch.kept_offsets);
    free(scratch.kept_ids);
    free(scratch.kept_values);
    return lattice_close(&scratch.lattice) && opened;
}

/* mean = (mean * before + latest) * after */
static void blend(float *mean, float before, const float *latest, float after, ptrdiff_t n) {
    for (ptrdiff_t j = 0; j < n; j++) mean[j] = (mean[j] * before + latest[j]) * after;
}
