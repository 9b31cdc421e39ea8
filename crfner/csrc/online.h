/* AdaGrad, a sentence at a time, with feature dropout and a softmax margin.
 *
 *   g        = (P(y_t) - P(y_t | allowed)) tying
 *   squares += |value g|^2
 *   row     -= rate value g / sqrt(squares)
 *
 * One sum of squares serves a whole row, so the step keeps the gradient's direction over labels. */

#define NOISE_STARTS 4096
#define NEGLIGIBLE 1e-5f /* a squared gradient this small is not worth its scattered writes */
#define FAINT 1e-4f       /* see moves.h */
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
    float scales[256];
    uint32_t cutoffs[256];
    int one_dropout; /* all kinds have the same, so an attribute's kind need not be fetched */
} Scratch;

/* Knuth's 64-bit linear congruential generator; only its high half is random enough. */
INLINE uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

/* Survivors are scaled by 1 / keep, so the trained weights need no correction for tagging. */
INLINE void drop_attributes(Scratch *scratch, const Online *online, const Sparse *sparse,
                            ptrdiff_t first, ptrdiff_t T, const int S) {
    /* Local copies, which the compiler knows that the loop's stores cannot change. */
    const Weights weights = online->weights;
    const Sparse all = *sparse;
    const uint8_t *kinds = scratch->one_dropout ? NULL : online->kinds;
    int32_t *ids = scratch->kept_ids;
    float *values = scratch->kept_values;
    uint64_t random = scratch->random;
    int64_t kept = 0, fetched = 0;
    scratch->kept_offsets[0] = 0;
    for (ptrdiff_t t = 0; t < T; t++) {
        const int64_t before = kept, last = all.offsets[first + t + 1];
        for (int64_t e = all.offsets[first + t]; e < last; e++) {
            const int32_t id = all.ids[e];
            if (!in_range(id, weights.layout.attributes)) continue;
            const int kind = kinds ? kinds[id] : 0;
            ids[kept] = id;
            values[kept] = scratch->scales[kind] * (all.values ? all.values[e] : 1);
            kept += (next_random(&random) >> 8) < scratch->cutoffs[kind];
        }
        scratch->kept_offsets[t + 1] = kept;
        if (weights.layout.row_of)
            for (int64_t e = before; e < kept; e++) prefetch_place(&weights.layout, ids[e]);
        for (; fetched < before; fetched++) prefetch_weights(&weights, ids[fetched], S);
    }
    for (; fetched < kept; fetched++) prefetch_weights(&weights, ids[fetched], S);
    scratch->random = random;
}

/* A vector's components are dropped by a stretch of ready-made noise; the same stretch gives the
 * same vector again at the update. */
INLINE const float *dropped_vector(Scratch *scratch, const Online *online, const DenseBlock *block,
                                   ptrdiff_t token, int32_t noise_start) {
    const float *whole = block_vector(block, token, 0, block->dimensions, scratch->vector), *noise = scratch->noise + noise_start;
    const int kind = online->kinds[block->first];
    const float keep = online->paces[kind].keep, scale = scratch->scales[kind];
    if (!whole || !(keep > 0)) return NULL;
    ptrdiff_t d = 0;
    for (; d + WIDTH <= block->dimensions; d += WIDTH)
        v_store(scratch->vector + d, v_if_greater(v_all(keep), v_load(noise + d), v_mul(v_all(scale), v_load(whole + d))));
    for (; d < block->dimensions; d++) scratch->vector[d] = keep > noise[d] ? scale * whole[d] : 0;
    return scratch->vector;
}

INLINE void update_block(const Online *online, const DenseBlock *block, const float *vector,
                         const float *gradient, float size, const int S) {
    float length = 0;
    ptrdiff_t whole_vectors = block->dimensions / WIDTH * WIDTH;
    if (whole_vectors) length = row_dot(vector, vector, (int)whole_vectors);
    for (ptrdiff_t d = whole_vectors; d < block->dimensions; d++) length += vector[d] * vector[d];
    /* The components share the mean of their squares, so no axis of the vectors is special. */
    online->squares[block->first] += size * length / (float)block->dimensions;
    const float step = -online->paces[online->kinds[block->first]].rate / sqrtf(online->squares[block->first]);
    for (ptrdiff_t d = 0; d < block->dimensions; d++) row_add(block->weights + d * S, step * vector[d], gradient, S);
}

/* Most moves between many labels have a negligible gradient in any one sentence. */
static void update_transitions(Scratch *scratch, const Online *online) {
    Lattice *lattice = &scratch->lattice;
    const int cells = lattice->moves.cells;
    const vec negligible = v_all(NEGLIGIBLE * NEGLIGIBLE), rate = v_all(online->transition_rate);
    float *transitions = lattice->transitions, *squares = scratch->transition_squares, *gradients = lattice->outer;
    flush_counts(lattice);
    for (int j = 0; j < cells; j++) gradients[j] = (float)lattice->counts[j];
    for (int j = 0; j < cells; j += WIDTH) {
        const vec gradient = v_load(gradients + j), square = v_mul(gradient, gradient);
        const vec sum = v_add(v_load(squares + j), v_if_greater(square, negligible, square));
        const vec step = v_div(v_mul(rate, gradient), v_sqrt(sum));
        v_store(squares + j, sum);
        v_store(transitions + j, v_sub(v_load(transitions + j), v_if_greater(square, negligible, step)));
    }
    memset(lattice->counts, 0, cells * sizeof(double));
    memset(lattice->outer, 0, cells * sizeof(float));
    lattice_refresh(lattice);
}

INLINE double learn_sentence(Scratch *scratch, const Online *online, const Design *design,
                             const Gold *gold, ptrdiff_t first, ptrdiff_t T, const int S) {
    Lattice *lattice = &scratch->lattice;
    const Weights weights = online->weights;
    const int blocks = design->block_count;
    float *scores = lattice->scores, *row = lattice->spare + S;

    drop_attributes(scratch, online, &design->sparse, first, T, S);
    for (ptrdiff_t t = 0; t < T; t++) {
        sum_weights(scores + t * S, &weights, scratch->kept_ids, scratch->kept_values, scratch->kept_offsets[t], scratch->kept_offsets[t + 1], S);
        row_add(scores + t * S, 1, online->costs + gold_row(gold, first + t) * S, S);
    }
    for (int b = 0; b < blocks; b++)
        for (ptrdiff_t t = 0; t < T; t++) {
            const DenseBlock *block = design->blocks + b;
            const int32_t noise_start = scratch->noise_starts[t * blocks + b] = next_random(&scratch->random) % NOISE_STARTS;
            const float *vector = dropped_vector(scratch, online, block, first + t, noise_start);
            if (!vector) continue;
            combine_rows(row, vector, 1, block->weights, block->dimensions, S);
            row_add(scores + t * S, 1, row, S);
        }

    const double loss = sentence_loss(lattice, scores, gold, first, T, 1);

    for (ptrdiff_t t = 0; t < T; t++) {
        const float *residual = lattice->marginals + t * S;
        const float size = row_dot(residual, residual, S);
        if (size < NEGLIGIBLE) continue;
        for (int64_t e = scratch->kept_offsets[t]; e < scratch->kept_offsets[t + 1]; e++) prefetch(online->squares + scratch->kept_ids[e]);
        tie(&scratch->tying, row, residual, lattice->labels, S);
        for (int64_t e = scratch->kept_offsets[t]; e < scratch->kept_offsets[t + 1]; e++) {
            const ptrdiff_t id = scratch->kept_ids[e];
            const float value = scratch->kept_values[e];
            online->squares[id] += size * value * value;
            step_weights(&weights, id, -online->paces[online->kinds[id]].rate * value / sqrtf(online->squares[id]), row, S);
        }
        for (int b = 0; b < blocks; b++) {
            const float *vector = dropped_vector(scratch, online, design->blocks + b, first + t, scratch->noise_starts[t * blocks + b]);
            if (vector) update_block(online, design->blocks + b, vector, row, size, S);
        }
    }
    return loss;
}

static int scratch_open(Scratch *scratch, const Chain *chain, const Sentences *sentences,
                        const Design *design, const Online *online) {
    size_t entries = 0, dimensions = 0;
    for (ptrdiff_t k = 0; k < sentences->count; k++) {
        const int32_t *ends = sentences->starts + sentence_at(sentences, k);
        const size_t own = (size_t)(design->sparse.offsets[ends[1]] - design->sparse.offsets[ends[0]]);
        if (own > entries) entries = own;
    }
    for (int b = 0; b < design->block_count; b++)
        if ((size_t)design->blocks[b].dimensions > dimensions) dimensions = design->blocks[b].dimensions;

    const Moves *moves = &scratch->lattice.moves;
    scratch->transition_squares = malloc(moves->cells * sizeof(float));
    scratch->kept_offsets = malloc((sentences->longest + 1) * sizeof(int64_t));
    scratch->kept_ids = malloc((entries + 1 + sentences->longest * design->block_count) * sizeof(int32_t));
    scratch->kept_values = malloc((entries + 1 + NOISE_STARTS + 2 * dimensions) * sizeof(float));
    if (!scratch->transition_squares || !scratch->kept_offsets || !scratch->kept_ids || !scratch->kept_values) return 0;
    scratch->noise_starts = scratch->kept_ids + entries + 1;
    scratch->vector = scratch->kept_values + entries + 1;
    scratch->noise = scratch->vector + dimensions;
    scratch->tying = tying_of(online->tying, chain->labels, chain->stride);
    pack_cells(moves, scratch->transition_squares, moves->cells, online->transition_squares, chain->labels * chain->stride, 1);

    scratch->random = online->seed;
    for (size_t j = 0; j < NOISE_STARTS + dimensions; j++) scratch->noise[j] = (float)(next_random(&scratch->random) >> 8) / (1 << 24);
    scratch->one_dropout = 1;
    for (int kind = 0; kind < 256; kind++) {
        const float keep = online->paces[kind].keep > 0 ? fminf(online->paces[kind].keep, 1) : 0;
        scratch->cutoffs[kind] = (uint32_t)(keep * (1 << 24));
        scratch->scales[kind] = keep > 0 ? 1 / keep : 0;
        scratch->one_dropout &= online->paces[kind].keep == online->paces[0].keep;
    }
    return 1;
}

/* Shuffled sentences lie all over memory. While sentence k is learnt, ask for the attributes of the
 * next, and for where those of the one after it lie. */
INLINE void prefetch_sentences(const Sentences *sentences, ptrdiff_t k, const Sparse *sparse, const int32_t *gold) {
    if (k + 2 >= sentences->count) return;
    const int32_t *next = sentences->starts + sentence_at(sentences, k + 1), *later = sentences->starts + sentence_at(sentences, k + 2);
    for (ptrdiff_t t = later[0]; t <= later[1]; t += 8) {
        prefetch(sparse->offsets + t);
        prefetch(gold + t);
    }
    const int64_t from = sparse->offsets[next[0]], to = sparse->offsets[next[1]];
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
    for (ptrdiff_t k = 0, waiting = 0; opened && k < sentences->count; k++) {
        const int32_t *ends = sentences->starts + sentence_at(sentences, k);
        const ptrdiff_t first = ends[0], T = ends[1] - first;
        prefetch_sentences(sentences, k, &design->sparse, gold->values);
        if (T) BY_STRIDE(chain->stride,
                         *loss += learn_sentence(&scratch, online, design, gold, first, T, S))
        /* With many labels, updating their moves costs more than a sentence, so a few share one. */
        waiting += T;
        if (waiting && (moves->whole || waiting * MOVES_PER_TOKEN >= moves->cells || k + 1 == sentences->count)) {
            update_transitions(&scratch, online);
            waiting = 0;
        }
    }
    restore_denormals(saved);
    if (opened) {
        unpack_cells(&scratch.lattice.moves, scratch.lattice.transitions, chain->transitions, chain->labels * chain->stride);
        unpack_cells(&scratch.lattice.moves, scratch.transition_squares, online->transition_squares, chain->labels * chain->stride);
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
