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

INLINE float *on_cache_line(void *memory) {
    return (float *)(((uintptr_t)memory + 63) & ~(uintptr_t)63);
}

/* The cell of the move from label i to label j. Rows `labels` and `labels + 1` start and end. */
INLINE int cell_of(const Lattice *lattice, int i, int j) {
    return lattice->moves.cell_of[i * lattice->stride + j];
}

/* The rows for starting and for ending a sentence, in the transitions or the factors. */
INLINE const float *start_row(const Lattice *lattice, const float *packed) {
    return packed + lattice->moves.cells;
}

INLINE const float *end_row(const Lattice *lattice, const float *packed) {
    return start_row(lattice, packed) + lattice->stride;
}

/* factors = exp(transitions - top). Call again whenever the lattice's transitions have changed. */
static void lattice_refresh(Lattice *lattice) {
    const int size = lattice->moves.cells + 2 * lattice->stride;
    const float *transitions = lattice->transitions;
    float *factors = lattice->factors;
    vec largest = v_all(-FLT_MAX);
    for (int j = 0; j < size; j += WIDTH) largest = v_max(largest, v_load(transitions + j));
    lattice->top = v_largest(largest);
    const vec top = v_all(lattice->top);
    for (int j = 0; j < size; j += WIDTH)
        v_store(factors + j, v_exp(v_sub(v_load(transitions + j), top)));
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
    const size_t cells = moves->cells, per_token = (size_t)longest * S;
    const size_t block = (size_t)moves->targets * moves->source_stride;
    /* One allocation is cut into the arrays below. `counts` takes two floats for each cell. */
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
    pack_cells(moves, lattice->transitions, moves->cells + 2 * S, chain->transitions, (L + 2) * S,
               -INFINITY);
    lattice_refresh(lattice);
    return 1;
}

/* log(sum over labels i of exp(a[i] + the transition in cells[i * step])) */
static double log_sum_exp(const Lattice *lattice, const double *a, const int32_t *cells, int step) {
    double largest = -INFINITY, total = 0;
    for (int i = 0; i < lattice->labels; i++)
        largest = fmax(largest, a[i] + lattice->transitions[cells[i * step]]);
    if (largest == -INFINITY) return largest;
    for (int i = 0; i < lattice->labels; i++)
        total += exp(a[i] + lattice->transitions[cells[i * step]] - largest);
    return largest + log(total);
}

/* log_alpha[t][j] = scores[t][j] + log sum over i of exp(log_alpha[t-1][i] + transitions[i][j]) */
static void log_space_forward(Lattice *lattice, const float *scores, ptrdiff_t T) {
    const int L = lattice->labels, S = lattice->stride;
    const int32_t *cells = lattice->moves.cell_of;
    const float *start = start_row(lattice, lattice->transitions);
    double *alpha = lattice->log_alpha;
    for (int j = 0; j < L; j++) alpha[j] = (double)scores[j] + start[j];
    for (ptrdiff_t t = 1; t < T; t++) {
        const double *behind = alpha + (t - 1) * L;
        for (int j = 0; j < L; j++)
            alpha[t * L + j] = scores[t * S + j] + log_sum_exp(lattice, behind, cells + j, S);
    }
}

/* log_beta[t][i] = scores[t][i] + log sum over j of exp(transitions[i][j] + log_beta[t+1][j]) */
static void log_space_backward(Lattice *lattice, const float *scores, ptrdiff_t T) {
    const int L = lattice->labels, S = lattice->stride;
    const int32_t *cells = lattice->moves.cell_of;
    const float *end = end_row(lattice, lattice->transitions);
    double *beta = lattice->log_beta;
    for (int i = 0; i < L; i++) beta[(T - 1) * L + i] = (double)scores[(T - 1) * S + i] + end[i];
    for (ptrdiff_t t = T - 2; t >= 0; t--) {
        const double *next = beta + (t + 1) * L;
        for (int i = 0; i < L; i++)
            beta[t * L + i] = scores[t * S + i] + log_sum_exp(lattice, next, cells + i * S, 1);
    }
}

/* The slow, unconditional form, for a sentence whose scores fight its transitions by more than
 * float32 can hold. Both log_alpha[t] and log_beta[t] include token t's own score, so:
 *
 *   log P(y_t = i)              = log_alpha[t][i] + log_beta[t][i] - scores[t][i] - log Z
 *   log P(y_t = i, y_{t+1} = j) = log_alpha[t][i] + transitions[i][j] + log_beta[t+1][j] - log Z */
static double log_space_marginals(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                                  int count_moves) {
    const int L = lattice->labels, S = lattice->stride;
    memset(lattice->marginals, 0, T * S * sizeof(float));
    if (!lattice->log_alpha) lattice->log_alpha = malloc(2 * sizeof(double) * L * lattice->longest);
    if (!lattice->log_alpha) {
        lattice->out_of_memory = 1;
        return 0;
    }
    lattice->log_beta = lattice->log_alpha + L * lattice->longest;
    lattice->in_log_space = 1;
    log_space_forward(lattice, scores, T);
    log_space_backward(lattice, scores, T);

    const double *alpha = lattice->log_alpha, *beta = lattice->log_beta;
    const int32_t *end_cells = lattice->moves.cell_of + (L + 1) * S;
    const double log_z = log_sum_exp(lattice, alpha + (T - 1) * L, end_cells, 1);
    if (log_z == -INFINITY) return log_z;
    for (ptrdiff_t t = 0; t < T; t++)
        for (int i = 0; i < L; i++) {
            const double before = alpha[t * L + i];
            if (before == -INFINITY) continue;
            const double through_label = before + beta[t * L + i] - scores[t * S + i];
            lattice->marginals[t * S + i] = (float)(weight * exp(through_label - log_z));
            if (!count_moves || t + 1 == T) continue;
            for (int j = 0; j < L; j++) {
                const int cell = cell_of(lattice, i, j);
                const double through_move =
                    before + lattice->transitions[cell] + beta[(t + 1) * L + j];
                lattice->counts[cell] += weight * exp(through_move - log_z);
            }
        }
    return log_z;
}

/* Scaled forward-backward has three stages. It works with F = exp(transitions - top), and gives up
 * on a sum below this, where float32 may have lost a likely path. */
#define SMALLEST_SUM 1e-15f

/*   emitted[t] = exp(scores[t] - its maximum)
 *
 * Returns what that and F have taken out of every path's score. */
INLINE double exponentiate_scores(Lattice *lattice, const float *scores, ptrdiff_t T, const int S) {
    float *emitted = lattice->emitted;
    float *largest = lattice->ahead_scale; /* not in use until the next stage */
    double shift = (double)lattice->top * (T + 1);
    for (ptrdiff_t t = 0; t < T; t++) {
        largest[t] = row_add_largest(emitted + t * S, scores + t * S, lattice->padding, S);
        shift += largest[t];
    }
    for (ptrdiff_t t = 0; t < T; t++) {
        float *row = emitted + t * S;
        EACH_VECTOR(j) v_store(row + j, v_exp(v_sub(v_load(row + j), v_all(largest[t]))));
    }
    return shift;
}

/*   alpha[t] = (alpha[t-1] F) * emitted[t] / sum(alpha[t-1])
 *   beta[t]  = (F ahead[t+1]) * ahead_scale[t],   ahead_scale[t] = 1 / sum(ahead[t+1])
 *   ahead[t] = emitted[t] * beta[t]
 *   log Z    = shift + sum over t < T-1 of log sum(alpha[t]) + log(alpha[T-1] . end)
 *
 * Each step divides by the sum of the step before, so the sum and the matrix product overlap, and
 * the two directions share a loop so that each hides the other's latency. */
INLINE int sweep_both_ways(Lattice *lattice, ptrdiff_t T, double shift, double *log_z, const int L,
                           const int S) {
    const Moves *moves = &lattice->moves;
    const float *factors = lattice->factors, *emitted = lattice->emitted;
    const float *start = start_row(lattice, factors), *end = end_row(lattice, factors);
    float *alpha = lattice->alpha, *beta = lattice->beta;
    float *ahead = lattice->ahead, *ahead_scale = lattice->ahead_scale;
    double product = 1; /* of the sums whose logarithm is not yet in `shift` */

    row_product(alpha, 1, start, emitted, S);
    memcpy(beta + (T - 1) * S, end, S * sizeof(float));
    row_product(ahead + (T - 1) * S, 1, end, emitted + (T - 1) * S, S);
    for (ptrdiff_t t = 1; t < T; t++) {
        const ptrdiff_t back = T - 1 - t;
        const float *behind = alpha + (t - 1) * S, *next = ahead + (back + 1) * S;
        const float behind_sum = row_sum(behind, S), next_sum = row_sum(next, S);
        if (!(behind_sum > SMALLEST_SUM && next_sum > SMALLEST_SUM)) return 0;

        step_forward(moves, alpha + t * S, behind, factors, lattice->spare, L, S);
        row_product(alpha + t * S, 1 / behind_sum, alpha + t * S, emitted + t * S, S);

        step_back(moves, beta + back * S, next, factors, lattice->transposed, lattice->spare, L, S);
        ahead_scale[back] = 1 / next_sum;
        row_scale(beta + back * S, ahead_scale[back], S);
        row_product(ahead + back * S, 1, beta + back * S, emitted + back * S, S);

        product *= behind_sum;
        if (product < 1e-200 || product > 1e200) {
            shift += log(product);
            product = 1;
        }
    }
    ahead_scale[T - 1] = 0;
    *log_z = shift + log(product * row_dot(alpha + (T - 1) * S, end, S));
    return 1;
}

/*   P(y_t)          = alpha[t] * beta[t] / z[t],   z[t] = alpha[t] . beta[t]
 *   P(y_t, y_{t+1}) = (alpha[t] (x) ahead[t+1]) * F * ahead_scale[t] / z[t]
 *
 * F is common to all t, so only the outer products are summed here; flush_counts brings in F. */
INLINE int join_sweeps(Lattice *lattice, ptrdiff_t T, float weight, int count_moves, const int L,
                       const int S) {
    float *alpha = lattice->alpha;
    const float *beta = lattice->beta, *ahead_scale = lattice->ahead_scale;
    for (ptrdiff_t t = 0; t < T; t++) {
        const float z = row_dot(alpha + t * S, beta + t * S, S);
        if (!(z > SMALLEST_SUM)) return 0;
        const float share = weight / z;
        row_product(lattice->marginals + t * S, share, alpha + t * S, beta + t * S, S);
        if (count_moves) row_scale(alpha + t * S, share * ahead_scale[t], S);
    }
    if (count_moves) {
        float *room = lattice->emitted; /* no longer needed */
        add_outer_products(&lattice->moves, lattice->outer, alpha, lattice->ahead + S,
                           lattice->marginals, T - 1, room, lattice->spare, L, S);
    }
    return 1;
}

/* Returns 0 if it gave up. */
INLINE int scaled_marginals(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                            int count_moves, double *log_z, const int L, const int S) {
    const double shift = exponentiate_scores(lattice, scores, T, S);
    return sweep_both_ways(lattice, T, shift, log_z, L, S) &&
           join_sweeps(lattice, T, weight, count_moves, L, S);
}

/* Word segmentation has four labels, and gets code of its own with L a constant too. */
#define HAS_FOUR_LABELS(L) (WIDTH == 4 && (L) == 4)

/* Fill lattice->marginals with weight * P(y_t) and return log Z; T > 0. With `count_moves`, the
 * expected uses of each move are all in lattice->counts after the next flush_counts.
 * Where there is no path, log Z is -infinity, the marginals are 0, and nothing is counted. */
static double forward_backward(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                               int count_moves) {
    const int L = lattice->labels;
    double log_z = 0;
    int held = 0;
    lattice->in_log_space = 0;
    if (HAS_FOUR_LABELS(L)) {
        held = scaled_marginals(lattice, scores, T, weight, count_moves, &log_z, 4, 4);
    } else if (WIDTH == 8 && L == 17) { /* so do four types of entity, which most corpora have */
        held = scaled_marginals(lattice, scores, T, weight, count_moves, &log_z, 17, 24);
    } else {
        BY_STRIDE(lattice->stride,
                  held = scaled_marginals(lattice, scores, T, weight, count_moves, &log_z, L, S))
    }
    return held ? log_z : log_space_marginals(lattice, scores, T, weight, count_moves);
}

/* counts += outer * F, and `outer` starts again from 0. */
static void flush_counts(Lattice *lattice) {
    const int cells = lattice->moves.cells;
    for (int j = 0; j < cells; j++)
        lattice->counts[j] += (double)lattice->outer[j] * lattice->factors[j];
    memset(lattice->outer, 0, cells * sizeof(float));
}

/* Adds the gradient by the transitions, of all the sentences so far, to `labels` rows. */
static void add_transition_gradient(Lattice *lattice, double *gradient) {
    flush_counts(lattice);
    lattice->counts[lattice->moves.cells - 1] = 0;
    for (int j = 0; j < lattice->labels * lattice->stride; j++)
        gradient[j] += lattice->counts[lattice->moves.cell_of[j]];
}

/* With every label known, one path is allowed:
 *
 *   loss                    = log Z - that path's score
 *   d loss / d scores[t][j] = P(y_t = j) - [gold[t] = j]
 *
 * and likewise for moves. */
static double path_loss(Lattice *lattice, const float *scores, const int32_t *gold, ptrdiff_t T,
                        float weight) {
    const int S = lattice->stride;
    const float *start = start_row(lattice, lattice->transitions);
    const float *end = end_row(lattice, lattice->transitions);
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

/* After forward_backward:
 *
 *   P(y_t = j | y_{t-1} = i) = F[i][j] * ahead[t][j] * ahead_scale[t-1] / beta[t-1][i] */
INLINE float conditional(const Lattice *lattice, const float *scores, ptrdiff_t t, int i, int j) {
    const int L = lattice->labels, S = lattice->stride, cell = cell_of(lattice, i, j);
    if (lattice->out_of_memory) return 0;
    if (lattice->in_log_space) {
        const double before = lattice->log_beta[(t - 1) * L + i];
        if (before == -INFINITY) return 0;
        const double onward = lattice->transitions[cell] + lattice->log_beta[t * L + j];
        return (float)exp(onward - before + scores[(t - 1) * S + i]);
    }
    const float before = lattice->beta[(t - 1) * S + i];
    const float onward = lattice->factors[cell] * lattice->ahead[t * S + j];
    return before > 0 ? onward * lattice->ahead_scale[t - 1] / before : 0;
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
        if (gold)
            losses[s] = sentence_loss(&lattice, own, gold, first, T, 1);
        else
            losses[s] = forward_backward(&lattice, own, T, 1, 0);
        memcpy(out + first * chain->stride, lattice.marginals, T * chain->stride * sizeof(float));
    }
    if (gold) add_transition_gradient(&lattice, transition_gradient);
    restore_denormals(saved);
    return lattice_close(&lattice);
}
