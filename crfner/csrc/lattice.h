/* Forward-backward over one sentence's scores. The lattice knows nothing of features. */

typedef struct {
    const Chain *chain;
    float top;          /* the largest transition score */
    float *padding;     /* a row: 0 for labels, -infinity beyond */
    float *factors;     /* exp(transitions - top), start and end rows included */
    float *transposed;  /* the same, row j holding the moves into label j */
    float *outer;       /* sum over t of alpha[t] (x) ahead[t + 1], since the last flush */
    float *spare;       /* two rows */
    /* One row for each token. */
    float *scores, *emitted, *alpha, *ahead, *beta, *marginals;
    float *ahead_scale;
    double *log_alpha, *log_beta; /* allocated only if a sentence needs log space */
    int in_log_space, out_of_memory;
    ptrdiff_t longest;
    void *memory;
} Lattice;

INLINE ptrdiff_t sentence_at(const Sentences *sentences, ptrdiff_t k) {
    return sentences->chosen ? sentences->chosen[k] : k;
}

static void transpose(float *out, const float *rows, int L, int S, float padding) {
    for (int j = 0; j < L; j++)
        for (int i = 0; i < S; i++) out[j * S + i] = i < L ? rows[i * S + j] : padding;
}

/* Call again whenever the chain's transitions have changed. */
static void lattice_refresh(Lattice *lattice) {
    const int L = lattice->chain->labels, S = lattice->chain->stride;
    const float *transitions = lattice->chain->transitions;
    vec largest = v_all(-FLT_MAX);
    for (int j = 0; j < (L + 2) * S; j += WIDTH) largest = v_max(largest, v_load(transitions + j));
    lattice->top = v_largest(largest);
    for (int j = 0; j < (L + 2) * S; j += WIDTH)
        v_store(lattice->factors + j, v_exp(v_sub(v_load(transitions + j), v_all(lattice->top))));
    transpose(lattice->transposed, lattice->factors, L, S, 0);
}

static int lattice_open(Lattice *lattice, const Chain *chain, ptrdiff_t longest) {
    const size_t L = chain->labels, S = chain->stride, per_token = (size_t)longest * S;
    memset(lattice, 0, sizeof *lattice);
    lattice->memory = malloc(((3 * L + 5) * S + 6 * per_token + longest) * sizeof(float) + 64);
    if (!lattice->memory) return 0;
    lattice->chain = chain;
    lattice->longest = longest;
    lattice->padding = (float *)(((uintptr_t)lattice->memory + 63) & ~(uintptr_t)63);
    lattice->factors = lattice->padding + S;
    lattice->transposed = lattice->factors + (L + 2) * S;
    lattice->outer = lattice->transposed + L * S;
    lattice->spare = lattice->outer + L * S;
    lattice->scores = lattice->spare + 2 * S;
    lattice->emitted = lattice->scores + per_token;
    lattice->alpha = lattice->emitted + per_token;
    lattice->ahead = lattice->alpha + per_token;
    lattice->beta = lattice->ahead + per_token;
    lattice->marginals = lattice->beta + per_token;
    lattice->ahead_scale = lattice->marginals + per_token;
    for (size_t j = 0; j < S; j++) lattice->padding[j] = j < L ? 0 : -INFINITY;
    memset(lattice->outer, 0, L * S * sizeof(float));
    lattice_refresh(lattice);
    return 1;
}

/* Returns 0 if some sentence ran out of memory. */
static int lattice_close(Lattice *lattice) {
    free(lattice->memory);
    free(lattice->log_alpha);
    return !lattice->out_of_memory;
}

/* log(sum over i of exp(a[i] + b[i * step])) */
static double log_sum_exp(const double *a, const float *b, int step, int n) {
    double largest = -INFINITY, total = 0;
    for (int i = 0; i < n; i++) largest = fmax(largest, a[i] + b[i * step]);
    if (largest == -INFINITY) return largest;
    for (int i = 0; i < n; i++) total += exp(a[i] + b[i * step] - largest);
    return largest + log(total);
}

/* The slow, unconditional form, for a sentence whose scores fight its transitions by more than
 * float32 can hold. log_beta[t] includes token t's own score. */
static double log_space_marginals(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                                  double *transition_counts) {
    const int L = lattice->chain->labels, S = lattice->chain->stride;
    const float *moves = lattice->chain->transitions, *start = moves + L * S, *end = start + S;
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
            alpha[t * L + j] = scores[t * S + j] + (t ? log_sum_exp(alpha + (t - 1) * L, moves + j, S, L) : start[j]);
            beta[back * L + j] = scores[back * S + j] + (t ? log_sum_exp(beta + (back + 1) * L, moves + j * S, 1, L) : end[j]);
        }
    const double log_z = log_sum_exp(alpha + (T - 1) * L, end, 1, L);
    for (ptrdiff_t t = 0; t < T; t++)
        for (int i = 0; i < L; i++) {
            if (alpha[t * L + i] == -INFINITY) continue;
            lattice->marginals[t * S + i] = (float)(weight * exp(alpha[t * L + i] + beta[t * L + i] - scores[t * S + i] - log_z));
            for (int j = 0; transition_counts && t + 1 < T && j < L; j++)
                transition_counts[i * S + j] += weight * exp(alpha[t * L + i] + moves[i * S + j] + beta[(t + 1) * L + j] - log_z);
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
                            int count_transitions, double *log_z, const int L, const int S) {
    const float smallest = 1e-15f;
    const float *factors = lattice->factors, *end = factors + (L + 1) * S;
    float *emitted = lattice->emitted, *alpha = lattice->alpha, *ahead = lattice->ahead;
    float *beta = lattice->beta, *ahead_scale = lattice->ahead_scale;
    double shift = (double)lattice->top * (T + 1), product = 1;

    for (ptrdiff_t t = 0; t < T; t++) shift += ahead_scale[t] = row_add_largest(emitted + t * S, scores + t * S, lattice->padding, S);
    for (ptrdiff_t t = 0; t < T; t++)
        EACH_VECTOR(j) v_store(emitted + t * S + j, v_exp(v_sub(v_load(emitted + t * S + j), v_all(ahead_scale[t]))));

    row_product(alpha, 1, factors + L * S, emitted, S);
    memcpy(beta + (T - 1) * S, end, S * sizeof(float));
    row_product(ahead + (T - 1) * S, 1, end, emitted + (T - 1) * S, S);
    for (ptrdiff_t t = 1, back = T - 2; t < T; t++, back--) {
        const float *behind = alpha + (t - 1) * S, *next = ahead + (back + 1) * S;
        const float behind_sum = row_sum(behind, S), next_sum = row_sum(next, S);
        if (!(behind_sum > smallest && next_sum > smallest)) return 0;
        combine_rows(alpha + t * S, behind, 1, factors, L, S);
        row_product(alpha + t * S, 1 / behind_sum, alpha + t * S, emitted + t * S, S);
        combine_rows(beta + back * S, next, 1, lattice->transposed, L, S);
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
        if (count_transitions) row_scale(alpha + t * S, share * ahead_scale[t], S);
    }
    for (int i = 0; count_transitions && i < L; i++) {
        combine_rows(lattice->spare, alpha + i, S, ahead + S, T - 1, S);
        row_add(lattice->outer + i * S, 1, lattice->spare, S);
    }
    return 1;
}

/* Fill lattice->marginals with weight * P(y_t) and return log Z; T > 0. Expected transition counts
 * are all in `transition_counts` (NULL: not wanted) after the next flush_transitions. */
static double forward_backward(Lattice *lattice, const float *scores, ptrdiff_t T, float weight,
                               double *transition_counts) {
    const int L = lattice->chain->labels, counting = transition_counts != NULL;
    double log_z = 0;
    int held = 0;
    lattice->in_log_space = 0;
#if WIDTH == 4
    if (L == 4) held = scaled_marginals(lattice, scores, T, weight, counting, &log_z, 4, 4);
    else
#endif
    BY_STRIDE(lattice->chain->stride, held = scaled_marginals(lattice, scores, T, weight, counting, &log_z, L, S))
    return held ? log_z : log_space_marginals(lattice, scores, T, weight, transition_counts);
}

static void flush_transitions(Lattice *lattice, double *transition_counts) {
    const int cells = lattice->chain->labels * lattice->chain->stride;
    for (int j = 0; j < cells; j++) transition_counts[j] += (double)lattice->outer[j] * lattice->factors[j];
    memset(lattice->outer, 0, cells * sizeof(float));
}

/* Turn marginals into the gradient of weight * -log P(gold) by the scores, and return that loss. */
static double sentence_loss(Lattice *lattice, const float *scores, const int32_t *gold, ptrdiff_t T,
                            float weight, double *transition_gradient) {
    const int L = lattice->chain->labels, S = lattice->chain->stride;
    const float *moves = lattice->chain->transitions;
    double loss = forward_backward(lattice, scores, T, weight, transition_gradient);
    loss -= (double)moves[L * S + gold[0]] + moves[(L + 1) * S + gold[T - 1]];
    for (ptrdiff_t t = 0; t < T; t++) {
        double score = scores[t * S + gold[t]];
        lattice->marginals[t * S + gold[t]] -= weight;
        if (t) {
            score += moves[gold[t - 1] * S + gold[t]];
            transition_gradient[gold[t - 1] * S + gold[t]] -= weight;
        }
        loss -= score;
    }
    return weight * loss;
}

/* P(y_t = j | y_{t-1} = i), after forward_backward. */
INLINE float conditional(const Lattice *lattice, const float *scores, ptrdiff_t t, int i, int j) {
    const int L = lattice->chain->labels, S = lattice->chain->stride;
    if (lattice->out_of_memory) return 0;
    if (lattice->in_log_space) {
        const double before = lattice->log_beta[(t - 1) * L + i];
        if (before == -INFINITY) return 0;
        return (float)exp(lattice->chain->transitions[i * S + j] + lattice->log_beta[t * L + j] - before + scores[(t - 1) * S + i]);
    }
    const float before = lattice->beta[(t - 1) * S + i];
    return before > 0 ? lattice->factors[i * S + j] * lattice->ahead[t * S + j] * lattice->ahead_scale[t - 1] / before : 0;
}

/* Without `gold`: marginals, and log Z in `losses`. With it: gradients and losses. */
static int marginals(const Chain *chain, const Sentences *sentences, const float *scores,
                     const int32_t *gold, float *out, double *transition_gradient, double *losses) {
    Lattice lattice;
    if (!lattice_open(&lattice, chain, sentences->longest)) return 0;
    const unsigned saved = flush_denormals();
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        const float *own = scores + first * chain->stride;
        losses[s] = 0;
        if (!T) continue;
        losses[s] = gold ? sentence_loss(&lattice, own, gold + first, T, 1, transition_gradient)
                         : forward_backward(&lattice, own, T, 1, NULL);
        memcpy(out + first * chain->stride, lattice.marginals, T * chain->stride * sizeof(float));
    }
    if (gold) flush_transitions(&lattice, transition_gradient);
    restore_denormals(saved);
    return lattice_close(&lattice);
}
