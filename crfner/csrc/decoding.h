/* From scores to labels: the best path, the likeliest spans, and how sure either is. */

/* The first label with the largest a + b. */
INLINE int best_label(float *spare, const float *a, const float *b, const int L, const int S) {
    const float largest = row_add_largest(spare, a, b, S);
    int best = 0;
    if (L == 4) {
        for (int j = 3; j > 0; j--) best = spare[j] == largest ? j : best;
        return spare[0] == largest ? 0 : best;
    }
    while (best < L - 1 && spare[best] != largest) best++;
    return best;
}

/* best[t][j] = scores[t][j] + max over i of (best[t-1][i] + transitions[i][j])
 *
 * No back-pointers are kept: the way back needs one argmax a token, which is cheaper to redo than
 * one for every label is to record. */
INLINE void best_path(const Lattice *lattice, const float *into, const float *scores, ptrdiff_t T,
                      int32_t *labels, const int L, const int S) {
    const float *start = lattice->transitions + lattice->moves.cells, *end = start + S;
    float *best = lattice->alpha, *spare = lattice->spare;
    row_add_largest(best, scores, start, S);
    for (ptrdiff_t t = 1; t < T; t++) {
        float *now = best + t * S;
        best_step(&lattice->moves, now, now - S, lattice->transitions, spare, L, S);
        EACH_VECTOR(j) v_store(now + j, v_add(v_load(now + j), v_load(scores + t * S + j)));
        if (t % 16 == 0) { /* keep the sums small, or a long sentence would drown its differences */
            const vec half = v_all(0.5f * row_add_largest(spare, now, now, S));
            EACH_VECTOR(j) v_store(now + j, v_sub(v_load(now + j), half));
        }
    }
    labels[T - 1] = best_label(spare, best + (T - 1) * S, end, L, S);
    for (ptrdiff_t t = T - 2; t >= 0; t--) labels[t] = best_label(spare, best + t * S, into + labels[t + 1] * S, L, S);
}

static int viterbi(const Chain *chain, const Sentences *sentences, const float *scores, int32_t *labels) {
    const int L = chain->labels, stride = chain->stride;
    Lattice lattice;
    float *into = malloc((size_t)L * stride * sizeof(float)); /* row j: the moves into label j */
    if (!into || !lattice_open(&lattice, chain, sentences->longest)) {
        free(into);
        return 0;
    }
    for (int j = 0; j < L; j++)
        for (int i = 0; i < stride; i++) into[j * stride + i] = i < L ? chain->transitions[i * stride + j] : -INFINITY;
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        if (!T) continue;
#if WIDTH == 4
        if (L == 4) best_path(&lattice, into, scores + first * 4, T, labels + first, 4, 4);
        else
#endif
        BY_STRIDE(stride, best_path(&lattice, into, scores + first * S, T, labels + first, L, S))
    }
    free(into);
    return lattice_close(&lattice);
}

typedef struct {
    double gain; /* the best total over this token and those after it */
    int32_t begin_label, length; /* the span that opens here; length 0 for none */
} Choice;

INLINE void consider_span(Choice *choice, float margin, int begin_label, ptrdiff_t length) {
    if (margin > 0 && margin + choice[length].gain > choice->gain)
        *choice = (Choice){margin + choice[length].gain, begin_label, (int32_t)length};
}

/* The non-overlapping spans with the largest sum of (probability - threshold), after
 * forward_backward. Expected F1 is highest at a threshold near half of F1, which the single best
 * path takes no account of. */
static void choose_spans(const Lattice *lattice, const float *scores, ptrdiff_t T, float threshold,
                         Choice *choices, int32_t *labels) {
    const int L = lattice->labels, S = lattice->stride;
    choices[T].gain = 0;
    for (ptrdiff_t t = T - 1; t >= 0; t--) {
        const float *marginal = lattice->marginals + t * S;
        choices[t] = (Choice){choices[t + 1].gain, 0, 0};
        for (int begin = 1; 1 - marginal[0] > threshold && begin + PLACES <= L; begin += PLACES) {
            consider_span(choices + t, marginal[begin + SINGLE] - threshold, begin, 1);
            float open = marginal[begin];
            for (ptrdiff_t last = t + 1; last < T && open > threshold; last++) {
                const int previous = last == t + 1 ? begin : begin + INSIDE;
                consider_span(choices + t, open * conditional(lattice, scores, last, previous, begin + END) - threshold, begin, last + 1 - t);
                open *= conditional(lattice, scores, last, previous, begin + INSIDE);
            }
        }
    }
    for (ptrdiff_t t = 0; t < T;) {
        const Choice choice = choices[t];
        if (choice.length <= 1) labels[t++] = choice.length ? choice.begin_label + SINGLE : 0;
        for (int k = 0; choice.length > 1 && k < choice.length; k++)
            labels[t++] = choice.begin_label + (k == 0 ? BEGIN : k + 1 < choice.length ? INSIDE : END);
    }
}

/* `labels` gets all the tokens' labels at the first threshold, then at the second, and so on. */
static int likely_spans(const Chain *chain, const Sentences *sentences, const float *scores,
                        const float *thresholds, ptrdiff_t count, int32_t *labels) {
    const ptrdiff_t tokens = sentences->starts[sentences->count];
    Lattice lattice;
    Choice *choices = malloc((sentences->longest + 1) * sizeof *choices);
    if (!choices || !lattice_open(&lattice, chain, sentences->longest)) {
        free(choices);
        return 0;
    }
    const unsigned saved = flush_denormals();
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        const float *own = scores + first * chain->stride;
        if (T) forward_backward(&lattice, own, T, 1, 0);
        for (ptrdiff_t k = 0; k < count; k++) choose_spans(&lattice, own, T, thresholds[k], choices, labels + k * tokens + first);
    }
    restore_denormals(saved);
    free(choices);
    return lattice_close(&lattice);
}

INLINE double as_probability(float value) { return value > 1 ? 1 : value > 0 ? value : 0; }

/* Labels as `likely_spans` gives them or, at a threshold of 0, `viterbi`; and at the last token of
 * each span, its probability. The posterior is a Markov chain, so that is the first token's marginal
 * times the conditionals of the rest. */
static int confident_spans(const Chain *chain, const Sentences *sentences, const float *scores,
                           float threshold, int32_t *labels, double *chances) {
    const int S = chain->stride, best_path_only = !(threshold > 0);
    if (best_path_only && !viterbi(chain, sentences, scores, labels)) return 0;
    Lattice lattice;
    Choice *choices = malloc((sentences->longest + 1) * sizeof *choices);
    if (!choices || !lattice_open(&lattice, chain, sentences->longest)) {
        free(choices);
        return 0;
    }
    const unsigned saved = flush_denormals();
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        const float *own = scores + first * S;
        int32_t *path = labels + first;
        if (T) forward_backward(&lattice, own, T, 1, 0);
        if (!best_path_only) choose_spans(&lattice, own, T, threshold, choices, path);
        for (ptrdiff_t t = 0; t < T; t++) {
            if (!path[t]) chances[first + t] = 0;
            else if (!t || opens_span(path[t])) chances[first + t] = as_probability(lattice.marginals[t * S + path[t]]);
            else chances[first + t] = chances[first + t - 1] * as_probability(conditional(&lattice, own, t, path[t - 1], path[t]));
        }
    }
    restore_denormals(saved);
    free(choices);
    return lattice_close(&lattice);
}
