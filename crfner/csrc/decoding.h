/* From scores to labels: the best path, the likeliest spans, and how sure either is. */

/* The first label with the largest a + b. */
INLINE int best_label(float *spare, const float *a, const float *b, const int L, const int S) {
    const float largest = row_add_largest(spare, a, b, S);
    int best = 0;
    while (best < L - 1 && spare[best] != largest) best++;
    return best;
}

/* For each of four labels j, the first i with the largest best[i] + transitions[i][j]. No token's
 * waits for another's, as the way back otherwise would. */
INLINE vec four_best_before(const float *best, const float *transitions) {
    vec largest = v_add(v_all(best[0]), v_load(transitions)), label = v_all(0);
    for (int i = 1; i < 4; i++) {
        const vec total = v_add(v_all(best[i]), v_load(transitions + 4 * i));
        label = v_max(label, v_if_greater(total, largest, v_all((float)i)));
        largest = v_max(largest, total);
    }
    return label;
}

/* best[t][j] = scores[t][j] + max over i of (best[t-1][i] + transitions[i][j])
 * labels[t]  = the i with the largest best[t][i] + transitions[i][labels[t+1]]
 *
 * No back-pointers are kept: the way back needs one argmax a token, which is cheaper to redo than
 * one for every label is to record. */
INLINE void best_path(const Lattice *lattice, const float *into, const float *scores, ptrdiff_t T,
                      int32_t *labels, const int L, const int S) {
    const float *start = start_row(lattice, lattice->transitions);
    const float *end = end_row(lattice, lattice->transitions);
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
    for (ptrdiff_t t = T - 2, label = labels[T - 1]; t >= 0; t--) {
        if (HAS_FOUR_LABELS(L)) {
            float before[WIDTH];
            v_store(before, four_best_before(best + t * S, lattice->transitions));
            label = (ptrdiff_t)before[label];
        } else {
            label = best_label(spare, best + t * S, into + label * S, L, S);
        }
        labels[t] = (int32_t)label;
    }
}

static int viterbi(const Chain *chain, const Sentences *sentences, const float *scores,
                   int32_t *labels) {
    const int L = chain->labels, stride = chain->stride;
    Lattice lattice;
    float *into = malloc((size_t)L * stride * sizeof(float)); /* row j: the moves into label j */
    if (!into || !lattice_open(&lattice, chain, sentences->longest)) {
        free(into);
        return 0;
    }
    for (int j = 0; j < L; j++)
        for (int i = 0; i < stride; i++)
            into[j * stride + i] = i < L ? chain->transitions[i * stride + j] : -INFINITY;
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        if (!T) continue;
        if (HAS_FOUR_LABELS(L)) {
            best_path(&lattice, into, scores + first * 4, T, labels + first, 4, 4);
        } else {
            BY_STRIDE(stride,
                      best_path(&lattice, into, scores + first * S, T, labels + first, L, S))
        }
    }
    free(into);
    return lattice_close(&lattice);
}

typedef struct {
    double gain;                 /* the best total over this token and those after it */
    int32_t begin_label, length; /* the span that opens here; length 0 for none */
} Choice;

/* `choice` is a token's own, and those of the later tokens follow it. */
INLINE void consider_span(Choice *choice, float margin, int begin_label, ptrdiff_t length) {
    if (!(margin > 0)) return;
    const double gain = margin + choice[length].gain;
    if (gain > choice->gain)
        *choice = (Choice){.gain = gain, .begin_label = begin_label, .length = (int32_t)length};
}

/* Considers the spans of one type that open at token t. The posterior is a Markov chain, so
 *
 *   P(a span from t to last) = P(y_t = BEGIN) * P(INSIDE | BEGIN) * ... * P(END | INSIDE)
 *
 * That product only falls, so the search stops once it is under the threshold. */
INLINE void consider_type(const Lattice *lattice, const float *scores, ptrdiff_t t, ptrdiff_t T,
                          int begin, float threshold, Choice *choice) {
    const float *marginal = lattice->marginals + t * lattice->stride;
    consider_span(choice, marginal[begin + SINGLE] - threshold, begin, 1);
    float open = marginal[begin];
    for (ptrdiff_t last = t + 1; last < T && open > threshold; last++) {
        const int previous = last == t + 1 ? begin : begin + INSIDE;
        const float closed = open * conditional(lattice, scores, last, previous, begin + END);
        consider_span(choice, closed - threshold, begin, last + 1 - t);
        open *= conditional(lattice, scores, last, previous, begin + INSIDE);
    }
}

/* Follows the choices from the first token on. */
INLINE void write_choices(const Choice *choices, ptrdiff_t T, int32_t *labels) {
    ptrdiff_t t = 0;
    while (t < T) {
        const int begin = choices[t].begin_label, length = choices[t].length;
        if (length <= 1) {
            labels[t++] = length ? begin + SINGLE : 0;
            continue;
        }
        const ptrdiff_t last = t + length - 1;
        labels[t++] = begin + BEGIN;
        while (t < last) labels[t++] = begin + INSIDE;
        labels[t++] = begin + END;
    }
}

/* The non-overlapping spans with the largest sum of (probability - threshold), after
 * forward_backward:
 *
 *   gain[t] = max(gain[t+1], max over spans from t of (P(span) - threshold + gain[t + length]))
 *
 * Expected F1 is highest at a threshold near half of F1, which the single best path takes no
 * account of. */
static void choose_spans(const Lattice *lattice, const float *scores, ptrdiff_t T, float threshold,
                         Choice *choices, int32_t *labels) {
    const int L = lattice->labels, S = lattice->stride;
    choices[T].gain = 0;
    for (ptrdiff_t t = T - 1; t >= 0; t--) {
        choices[t] = (Choice){.gain = choices[t + 1].gain, .begin_label = 0, .length = 0};
        const float in_some_span = 1 - lattice->marginals[t * S];
        if (!(in_some_span > threshold)) continue;
        for (int begin = 1; begin + PLACES <= L; begin += PLACES)
            consider_type(lattice, scores, t, T, begin, threshold, choices + t);
    }
    write_choices(choices, T, labels);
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
        for (ptrdiff_t k = 0; k < count; k++)
            choose_spans(&lattice, own, T, thresholds[k], choices, labels + k * tokens + first);
    }
    restore_denormals(saved);
    free(choices);
    return lattice_close(&lattice);
}

INLINE double as_probability(float value) { return value > 1 ? 1 : value > 0 ? value : 0; }

/* chances[t] = the probability of the span's labels so far: the marginal at its first token, and
 * then chances[t-1] * P(y_t | y_{t-1}). It is 0 outside spans. */
INLINE void span_chances(const Lattice *lattice, const float *scores, ptrdiff_t T,
                         const int32_t *labels, double *chances) {
    for (ptrdiff_t t = 0; t < T; t++) {
        const int label = labels[t];
        if (!label) {
            chances[t] = 0;
        } else if (!t || opens_span(label)) {
            chances[t] = as_probability(lattice->marginals[t * lattice->stride + label]);
        } else {
            const float step = conditional(lattice, scores, t, labels[t - 1], label);
            chances[t] = chances[t - 1] * as_probability(step);
        }
    }
}

/* Labels as `likely_spans` gives them or, at a threshold of 0, `viterbi`; and at the last token of
 * each span, its probability. */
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
        span_chances(&lattice, own, T, path, chances + first);
    }
    restore_denormals(saved);
    free(choices);
    return lattice_close(&lattice);
}
