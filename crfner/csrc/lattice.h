/* Forward-backward over one sentence's scores. The lattice knows nothing of features. */

typedef struct {
    int labels, stride;
    Moves moves;
    float top;      /* the largest transition score */
    float *padding; /* a row: 0 for labels, -infinity beyond */
    /* Packed as moves.h says. */
    float *transitions; /* the start and end rows included */
    float *factors;     /* exp(transitions - top), likewise */
    float *outer;       /* sum over t of alpha[t] (x) ahead[t + 1], since the last flush */
    double *counts;     /* expected less observed uses of each move, once `outer` is flushed */
    float *transposed;  /* the block of factors, with a row for each target */
    float *spare;       /* two rows */
    /* One row for each token. */
    float *scores, *emitted, *alpha, *ahead, *beta, *marginals;
    float *allowed; /* the scores of the allowed labels alone, and later their marginals */
    float *ahead_scale;
    double *log_alpha, *log_beta; /* allocated only if a sentence needs log space */
    int in_log_space, out_of_memory;
    ptrdiff_t longest;
    void *memory;
} Lattice;

INLINE ptrdiff_t sentence_at(const Sentences *sentences, ptrdiff_t k) {
    return sentences->chosen ? sentences->chosen[k] : k;
}

INLINE float *on_cache_line(void *memory) { return (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63); }

/* The cell of the move from label i to label j. Rows `labels` and `labels + 1` start and end. */
INLINE int cell_of(const Lattice *lattice, int i, int j) { return lattice->moves.cell_of[i * lattice->stride + j]; }

/* Call again whenever the lattice's transitions have changed. */
static void lattice_refresh(Lattice *lattice) {
    const int size = lattice->moves.cells + 2 * lattice->stride;
    const float *transitions = lattice->transitions;
    float *factors = lattice->factors;
    vec largest = v_all(-FLT_MAX);
    for (int j = 0; j < size; j += WIDTH) largest = v_max(largest, v_load(transitions + j));
    const vec top = v_all(lattice->top = v_largest(largest));
    for (int j = 0; j < size; j += WIDTH) v_store(factors + j, v_exp(v_sub(v_load(transitions + j), top)));
    transpose_block(&lattice->moves, lattice->transposed, factors);
}

/* Returns 0 if some sentence ran out of memory. */
static int lattice_close(Lattice *lattice) {
    free(lattice->moves.source_labels);
    free(lattice->memory);
    free(lattice->log_alpha);
    return !lattice->out_of_memory;
}

/* Returns 0 if out of memory, and then needs no closing. */
static int lattice_open(Lattice *lattice, const Chain *chain, ptrdiff_t longest) {
    const int L = chain->labels, S = chain->stride;
    memset(lattice, 0, sizeof *lattice);
    if (!moves_open(&lattice->moves, chain)) return 0;
    const Moves *moves = &lattice->moves;
    const size_t cells = moves->cells, block = (size_t)moves->targets * moves->source_stride, per_token = (size_t)longest * S;
    const size_t floats = 5 * cells + block + 7 * S + 7 * per_token + longest;
    lattice->memory = malloc(floats * sizeof(float) + 64);
    if (!lattice->memory) {
        lattice_close(lattice);
        return 0;
    }
    lattice->labels = L;
    lattice->stride = S;
    lattice->longest = longest;
    lattice->outer = on_cache_line(lattice->memory);
    lattice->counts = (double *)(lattice->outer + cells);
    lattice->transposed = lattice->outer + 3 * cells;
    lattice->transitions = lattice->transposed + block;
    lattice->factors = lattice->transitions + cells + 2 * S;
    lattice->padding = lattice->factors + cells + 2 * S;
    lattice->spare = lattice->padding + S;
    lattice->scores = lattice->spare + 2 * S;
    lattice->emitted = lattice->scores + per_token;
    lattice->alpha = lattice->emitted + per_token;
    lattice->ahead = lattice->alpha + per_token;
    lattice->beta = lattice->ahead + per_token;
    lattice->marginals = lattice->beta + per_token;
    lattice->allowed = lattice->marginals + per_token;
    lattice->ahead_scale = lattice->allowed + per_token;
    memset(lattice->outer, 0, (3 * cells + block) * sizeof(float));
    for (int j = 0; j < S; j++) lattice->padding[j] = j < L ? 0 : -INFINITY;
    pack_cells(moves, lattice->transitions, moves->cells + 2 * S, chain->transitions, (L + 2) * S, -INFINITY);
    lattice_refresh(lattice);
    return 1;
}

/* log(sum over labels i of exp(a[i] + the transition in cells[i * step])) */
static double log_sum_exp(const Lattice *lattice, const double *a, const int32_t *cells, int step) {
    double largest = -INFINITY, total = 0;
    for (int i = 0; i < lattice->labels; i++) largest = fmax(largest, a[i] + lattice->transitions[cells[i * step]]);
    if (largest == -INFINITY) return largest;
    for (int i = 0; i < lattice->labels; i++) total += exp(a[i] + lattice->transitions[cells[i * step]] - largest);
    return largest + log(total);
}

/* The slow, unconditional form, for a sentence whose scores fight its transitions by more than
 * float32 can hold. log_beta[t] includes token t's own score. */
static double log_space_marginals(Lattice *lattice, const float *scores, ptrdiff_t T, float weight, int count_moves) {
    const int L = lattice->labels, S = lattice->stride;
    const int32_t *cells = lattice->moves.cell_of;
    const float *start = lattice->transitions + lattice->moves.cells, *end = start + S;
    memset(lattice->marginals, 0, T * S * sizeof(float));
    if (!lattice->log_alpha) lattice->log_alpha = malloc(2 * sizeof(double) * L * lattice->longest);
    if (!lattice->log_alpha) {
        lattice->out_of_memory = 1;
        return 0;
    }
    double *alpha = lattice->log_alpha, *beta = lattice->log_beta = alpha + L * lattice->longest;
    lattice->in_log_space = 1;
    for (ptrdiff_t t = 0, back = T - 1; t < T; t++, back--)
        for (int j = 0; j < L; j++) {
            alpha[t * L + j] = scores[t * S + j] + (t ? log_sum_exp(lattice, alpha + (t - 1) * L, cells + j, S) : start[j]);
            beta[back * L + j] = scores[back * S + j] + (t ? log_sum_exp(lattice, beta + (back + 1) * L, cells + j * S, 1) : end[j]);
        }
    const double log_z = log_sum_exp(lattice, alpha + (T - 1) * L, cells + (L + 1) * S, 1);
    if (log_z == -INFINITY) return log_z;
    for (ptrdiff_t t = 0; t < T; t++)
        for (int i = 0; i < L; i++) {
            if (alpha[t * L + i] == -INFINITY) continue;
            lattice->marginals[t * S + i] = (float)(weight * exp(alpha[t * L + i] + beta[t * L + i] - scores[t * S + i] - log_z));
            for (int j = 0; count_moves && t + 1 < T && j < L; j++) {
                const int cell = cells[i * S + j];
                lattice->counts[cell] += weight * exp(alpha[t * L + i] + lattice->transitions[cell] + beta[(t + 1) * L + j] - log_z);
            }
        }
    return log_z;
}

/* Scaled forward-backward, with E[t] = exp(scores[t] - its maximum) and F = exp(transitions - top):
 *
 *   alpha[t] = (alpha[t-1] F) * E[t] / sum(alpha[t-1])
 *   beta[t]  = (F ahead[t+1]) / sum(ahead[t+1]),      ahead[t] = E[t] * beta[t]
 *   P(y_t)          = alpha[t] * beta[t] / z[t],      z[t] = alpha[t] . beta[t]
 *   P(y_t, y_{t+1}) = (alpha[t] (x) ahead[t+1]) * F / (z[t] sum(ahead[t+1]))
 *
 * Each step divides by the sum of the step before, so the sum and the matrix product overlap, and
 * the two directions share a loop so that each hides the other's latency. F is common to all t, so
 * only the outer products are summed here. Returns 0 if float32 would have lost a likely path. */
INLINE int scaled_marginals(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                            int count_moves, double *log_z, const int L, const int S) {
    const float smallest = 1e-15f;
    const Moves *moves = &lattice->moves;
    const float *factors = lattice->factors, *start = factors + moves->cells, *end = start + S;
    float *emitted = lattice->emitted, *alpha = lattice->alpha, *ahead = lattice->ahead;
    float *beta = lattice->beta, *ahead_scale = lattice->ahead_scale;
    double shift = (double)lattice->top * (T + 1), product = 1;

    for (ptrdiff_t t = 0; t < T; t++) shift += ahead_scale[t] = row_add_largest(emitted + t * S, scores + t * S, lattice->padding, S);
    for (ptrdiff_t t = 0; t < T; t++)
        EACH_VECTOR(j) v_store(emitted + t * S + j, v_exp(v_sub(v_load(emitted + t * S + j), v_all(ahead_scale[t]))));

    row_product(alpha, 1, start, emitted, S);
    memcpy(beta + (T - 1) * S, end, S * sizeof(float));
    row_product(ahead + (T - 1) * S, 1, end, emitted + (T - 1) * S, S);
    for (ptrdiff_t t = 1, back = T - 2; t < T; t++, back--) {
        const float *behind = alpha + (t - 1) * S, *next = ahead + (back + 1) * S;
        const float behind_sum = row_sum(behind, S), next_sum = row_sum(next, S);
        if (!(behind_sum > smallest && next_sum > smallest)) return 0;
        step_forward(moves, alpha + t * S, behind, factors, lattice->spare, L, S);
        row_product(alpha + t * S, 1 / behind_sum, alpha + t * S, emitted + t * S, S);
        step_back(moves, beta + back * S, next, factors, lattice->transposed, lattice->spare, L, S);
        row_scale(beta + back * S, ahead_scale[back] = 1 / next_sum, S);
        row_product(ahead + back * S, 1, beta + back * S, emitted + back * S, S);
        product *= behind_sum;
        if (product < 1e-200 || product > 1e200) {
            shift += log(product);
            product = 1;
        }
    }
    *log_z = shift + log(product * row_dot(alpha + (T - 1) * S, end, S));

    ahead_scale[T - 1] = 0;
    for (ptrdiff_t t = 0; t < T; t++) {
        const float z = row_dot(alpha + t * S, beta + t * S, S), share = weight / z;
        if (!(z > smallest)) return 0;
        row_product(lattice->marginals + t * S, share, alpha + t * S, beta + t * S, S);
        if (count_moves) row_scale(alpha + t * S, share * ahead_scale[t], S);
    }
    if (count_moves) add_outer_products(moves, lattice->outer, alpha, ahead + S, lattice->marginals, T - 1, emitted, lattice->spare, L, S);
    return 1;
}

/* Fill lattice->marginals with weight * P(y_t) and return log Z; T > 0. With `count_moves`, the
 * expected uses of each move are all in lattice->counts after the next flush_counts.
 * Where there is no path, log Z is -infinity, the marginals are 0, and nothing is counted. */
static double forward_backward(Lattice *lattice, const float *scores, ptrdiff_t T, float weight, int count_moves) {
    const int L = lattice->labels;
    double log_z = 0;
    int held = 0;
    lattice->in_log_space = 0;
#if WIDTH == 4
    if (L == 4) held = scaled_marginals(lattice, scores, T, weight, count_moves, &log_z, 4, 4);
    else
#endif
    BY_STRIDE(lattice->stride, held = scaled_marginals(lattice, scores, T, weight, count_moves, &log_z, L, S))
    return held ? log_z : log_space_marginals(lattice, scores, T, weight, count_moves);
}

static void flush_counts(Lattice *lattice) {
    const int cells = lattice->moves.cells;
    for (int j = 0; j < cells; j++) lattice->counts[j] += (double)lattice->outer[j] * lattice->factors[j];
    memset(lattice->outer, 0, cells * sizeof(float));
}

/* Adds the gradient by the transitions, of all the sentences so far, to `labels` rows. */
static void add_transition_gradient(Lattice *lattice, double *gradient) {
    flush_counts(lattice);
    lattice->counts[lattice->moves.cells - 1] = 0;
    for (int j = 0; j < lattice->labels * lattice->stride; j++) gradient[j] += lattice->counts[lattice->moves.cell_of[j]];
}

/* With every label known, one path is allowed: loss = log Z - that path's score. */
static double path_loss(Lattice *lattice, const float *scores, const int32_t *gold, ptrdiff_t T,
                        float weight) {
    const int S = lattice->stride;
    const float *start = lattice->transitions + lattice->moves.cells, *end = start + S;
    double loss = forward_backward(lattice, scores, T, weight, 1);
    loss -= (double)start[gold[0]] + end[gold[T - 1]];
    for (ptrdiff_t t = 0; t < T; t++) {
        double score = scores[t * S + gold[t]];
        lattice->marginals[t * S + gold[t]] -= weight;
        if (t) {
            const int cell = cell_of(lattice, gold[t - 1], gold[t]);
            score += lattice->transitions[cell];
            lattice->counts[cell] -= weight;
        }
        loss -= score;
    }
    return weight * loss;
}

/* allowed[t][j] = scores[t][j] if token t may have label j, or else -infinity.
 * Returns whether any label was ruled out. */
static int rule_out(Lattice *lattice, const float *scores, const Gold *gold, ptrdiff_t first,
                    ptrdiff_t T) {
    const int L = lattice->labels, S = lattice->stride;
    int any = 0;
    for (ptrdiff_t t = 0; t < T; t++) {
        const int32_t value = gold->values[first + t];
        const float *own = scores + t * S;
        float *row = lattice->allowed + t * S;
        EACH_VECTOR(j) v_store(row + j, v_all(-INFINITY));
        if (value >= 0) {
            row[value] = own[value];
            any = 1;
            continue;
        }
        const uint8_t *set = gold->sets + (ptrdiff_t)~value * L;
        for (int j = 0; j < L; j++) {
            const float score = own[j];
            row[j] = set[j] ? score : -INFINITY;
            any |= !set[j];
        }
    }
    return any;
}

/* With sets of labels, the allowed paths are a lattice of their own:
 *
 *   loss                    = log Z - log Z(allowed)
 *   d loss / d scores[t][j] = P(y_t = j) - P(y_t = j | allowed)
 *
 * and likewise for moves. A pass with its weight negated does the subtracting. If every path is
 * allowed the loss is 0, and if none is, infinite. Either way there is no gradient. */
static double allowed_paths_loss(Lattice *lattice, const float *scores, const Gold *gold,
                                 ptrdiff_t first, ptrdiff_t T, float weight) {
    const int S = lattice->stride;
    const size_t bytes = T * S * sizeof(float);
    if (!rule_out(lattice, scores, gold, first, T)) {
        memset(lattice->marginals, 0, bytes);
        return 0;
    }
    const double log_z_allowed = forward_backward(lattice, lattice->allowed, T, -weight, 1);
    if (log_z_allowed == -INFINITY) return INFINITY;
    memcpy(lattice->allowed, lattice->marginals, bytes);
    const double log_z = forward_backward(lattice, scores, T, weight, 1);
    for (ptrdiff_t t = 0; t < T; t++)
        row_add(lattice->marginals + t * S, 1, lattice->allowed + t * S, S);
    return weight * (log_z - log_z_allowed);
}

/* Returns weight * -log P(an allowed path), for the T tokens from `first` on. Its gradient by their
 * scores is left in lattice->marginals, and that by the moves is added to the lattice's counts. */
static double sentence_loss(Lattice *lattice, const float *scores, const Gold *gold,
                            ptrdiff_t first, ptrdiff_t T, float weight) {
    const int32_t *values = gold->values + first;
    for (ptrdiff_t t = 0; gold->set_count && t < T; t++)
        if (values[t] < 0) return allowed_paths_loss(lattice, scores, gold, first, T, weight);
    return path_loss(lattice, scores, values, T, weight);
}

/* P(y_t = j | y_{t-1} = i), after forward_backward. */
INLINE float conditional(const Lattice *lattice, const float *scores, ptrdiff_t t, int i, int j) {
    const int L = lattice->labels, S = lattice->stride, cell = cell_of(lattice, i, j);
    if (lattice->out_of_memory) return 0;
    if (lattice->in_log_space) {
        const double before = lattice->log_beta[(t - 1) * L + i];
        if (before == -INFINITY) return 0;
        return (float)exp(lattice->transitions[cell] + lattice->log_beta[t * L + j] - before + scores[(t - 1) * S + i]);
    }
    const float before = lattice->beta[(t - 1) * S + i];
    return before > 0 ? lattice->factors[cell] * lattice->ahead[t * S + j] * lattice->ahead_scale[t - 1] / before : 0;
}

/* Without `gold`: marginals, and log Z in `losses`. With it: gradients and losses. */
static int marginals(const Chain *chain, const Sentences *sentences, const float *scores,
                     const Gold *gold, float *out, double *transition_gradient, double *losses) {
    Lattice lattice;
    if (!lattice_open(&lattice, chain, sentences->longest)) return 0;
    const unsigned saved = flush_denormals();
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        const float *own = scores + first * chain->stride;
        losses[s] = 0;
        if (!T) continue;
        if (gold) losses[s] = sentence_loss(&lattice, own, gold, first, T, 1);
        else losses[s] = forward_backward(&lattice, own, T, 1, 0);
        memcpy(out + first * chain->stride, lattice.marginals, T * chain->stride * sizeof(float));
    }
    if (gold) add_transition_gradient(&lattice, transition_gradient);
    restore_denormals(saved);
    return lattice_close(&lattice);
}
