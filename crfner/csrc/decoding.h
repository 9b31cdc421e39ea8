/* From scores to labels: the best path, the likeliest spans, and how sure either is. */

/* The first label with the largest a + b. */
INLINE int best_label(float *spare, const float *a, const float *b, const int L, const int S) {
    const float largest = row_add_largest(spare, a, b, S);
    int best = 0;
    while (best < L - 1 && spare[best] != largest) best++;
    return best;
}

/* The sums are brought back to 0 every so many tokens, or a long sentence would drown their
 * differences. */
#define RECENTRED 16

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
        if (t % RECENTRED == 0) {
            const vec half = v_all(0.5f * row_add_largest(spare, now, now, S));
            EACH_VECTOR(j) v_store(now + j, v_sub(v_load(now + j), half));
        }
    }
    labels[T - 1] = best_label(spare, best + (T - 1) * S, end, L, S);
    for (ptrdiff_t t = T - 2; t >= 0; t--)
        labels[t] = best_label(spare, best + t * S, into + labels[t + 1] * S, L, S);
}

#if WIDTH == 4
/* The same for four labels, which fit one register. Here back-pointers cost little, and no step
 * waits for them. They are floats from 2^23 on, whose lowest bits are the label. */
static void best_path_of_four(const Lattice *lattice, const float *scores, ptrdiff_t T,
                              int32_t *labels) {
    const float *moves = lattice->transitions;
    const vec from_0 = v_load(moves), from_1 = v_load(moves + 4);
    const vec from_2 = v_load(moves + 8), from_3 = v_load(moves + 12);
    float *pointers = lattice->alpha, *spare = lattice->spare;
    vec best = v_add(v_load(scores), v_load(start_row(lattice, moves)));
    for (ptrdiff_t t = 1; t < T; t++) {
        const vec a = v_add(V_LANE(best, 0), from_0), b = v_add(V_LANE(best, 1), from_1);
        const vec c = v_add(V_LANE(best, 2), from_2), d = v_add(V_LANE(best, 3), from_3);
        const vec of_two = v_max(a, b), of_three = v_max(of_two, c);
        const vec earlier = v_max(v_if_greater(b, a, v_all(0x1p23f + 1)),
                                  v_if_greater(c, of_two, v_all(0x1p23f + 2)));
        v_store(pointers + 4 * t, v_max(earlier, v_if_greater(d, of_three, v_all(0x1p23f + 3))));
        best = v_add(v_max(of_two, v_max(c, d)), v_load(scores + 4 * t));
        if (t % RECENTRED == 0) best = v_sub(best, v_all(v_largest(best)));
    }
    v_store(spare + 4, best);
    uint32_t label = labels[T - 1] = best_label(spare, spare + 4, end_row(lattice, moves), 4, 4);
    for (ptrdiff_t t = T - 1; t > 0; t--) {
        memcpy(&label, pointers + 4 * t + label, sizeof label);
        labels[t - 1] = label %= 4;
    }
}
#endif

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
#if WIDTH == 4
        if (L == 4 && stride == 4) {
            best_path_of_four(&lattice, scores + first * 4, T, labels + first);
            continue;
        }
#endif
        BY_STRIDE(stride, best_path(&lattice, into, scores + first * S, T, labels + first, L, S))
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
INLINE void consider_type(const Posterior *posterior, ptrdiff_t t, ptrdiff_t T, int begin,
                          float threshold, Choice *choice) {
    consider_span(choice, chance_of(posterior, t, begin + SINGLE) - threshold, begin, 1);
    float open = chance_of(posterior, t, begin);
    for (ptrdiff_t last = t + 1; last < T && open > threshold; last++) {
        const int previous = last == t + 1 ? begin : begin + INSIDE;
        const float closed = open * chance_after(posterior, last, previous, begin + END);
        consider_span(choice, closed - threshold, begin, last + 1 - t);
        open *= chance_after(posterior, last, previous, begin + INSIDE);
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

/* The non-overlapping spans with the largest sum of (probability - threshold):
 *
 *   gain[t] = max(gain[t+1], max over spans from t of (P(span) - threshold + gain[t + length]))
 *
 * Expected F1 is highest at a threshold near half of F1, which the single best path takes no
 * account of. */
static void choose_spans(const Posterior *posterior, ptrdiff_t T, float threshold, Choice *choices,
                         int32_t *labels) {
    memset(labels, 0, T * sizeof *labels);
    if (posterior->outcome == NO_ENTITY) return;
    while (T && !may_be_in_span(posterior, T - 1, threshold)) T--;
    choices[T].gain = 0;
    for (ptrdiff_t t = T - 1; t >= 0; t--) {
        choices[t] = (Choice){.gain = choices[t + 1].gain, .begin_label = 0, .length = 0};
        if (!may_be_in_span(posterior, t, threshold)) continue;
        for (int begin = 1; begin + PLACES <= posterior->chain->labels; begin += PLACES)
            consider_type(posterior, t, T, begin, threshold, choices + t);
    }
    write_choices(choices, T, labels);
}

INLINE double as_probability(float value) { return value > 1 ? 1 : value > 0 ? value : 0; }

/* chances[t] = the probability of the span's labels so far: the marginal at its first token, and
 * then chances[t-1] * P(y_t | y_{t-1}). Outside spans it is left as it is. */
INLINE void span_chances(const Posterior *posterior, ptrdiff_t T, const int32_t *labels,
                         double *chances) {
    for (ptrdiff_t t = 0; t < T; t++) {
        const int label = labels[t];
        if (!label) continue;
        if (!t || !labels[t - 1] || opens_span(label))
            chances[t] = as_probability(chance_of(posterior, t, label));
        else
            chances[t] =
                chances[t - 1] * as_probability(chance_after(posterior, t, labels[t - 1], label));
    }
}

/* `labels` gets all the tokens' labels at the first threshold, then at the second, and so on. With
 * no threshold it holds a path already. `chances`, unless it is NULL, gets those of the first. */
static int decode_spans(const Chain *chain, const Sentences *sentences, const float *scores,
                        const float *thresholds, ptrdiff_t count, int32_t *labels,
                        double *chances) {
    const ptrdiff_t tokens = sentences->starts[sentences->count];
    float lowest = count ? 1 : 0;
    for (ptrdiff_t k = 0; k < count; k++) lowest = fminf(lowest, thresholds[k]);
    Posterior posterior;
    posterior_open(&posterior, chain, sentences->longest);
    Choice *choices = malloc((sentences->longest + 1) * sizeof *choices);
    int has_memory = choices != NULL;
    for (ptrdiff_t s = 0; has_memory && s < sentences->count; s++) {
        const ptrdiff_t first = sentences->starts[s], T = sentences->starts[s + 1] - first;
        if (!T) continue;
        has_memory = find_posterior(&posterior, scores + first * chain->stride, T, lowest);
        for (ptrdiff_t k = 0; has_memory && k < count; k++)
            choose_spans(&posterior, T, thresholds[k], choices, labels + k * tokens + first);
        if (has_memory && chances && posterior.outcome != NO_ENTITY)
            span_chances(&posterior, T, labels + first, chances + first);
    }
    free(choices);
    return posterior_close(&posterior) && has_memory;
}

static int likely_spans(const Chain *chain, const Sentences *sentences, const float *scores,
                        const float *thresholds, ptrdiff_t count, int32_t *labels) {
    return decode_spans(chain, sentences, scores, thresholds, count, labels, NULL);
}

/* Labels as `likely_spans` gives them or, at a threshold of 0, `viterbi`; and at the last token of
 * each span, its probability. */
static int confident_spans(const Chain *chain, const Sentences *sentences, const float *scores,
                           float threshold, int32_t *labels, double *chances) {
    const int has_threshold = threshold > 0;
    if (!has_threshold && !viterbi(chain, sentences, scores, labels)) return 0;
    return decode_spans(chain, sentences, scores, &threshold, has_threshold, labels, chances);
}
