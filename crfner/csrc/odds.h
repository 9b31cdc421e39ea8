/* Forward-backward for entity labels, in odds against O. Tagging needs no more than this, and it is
 * less work than the general lattice.
 *
 * Every row is divided by its entry for O, which then need not be kept. The other labels lie in two
 * halves, each with a pair of lanes for every type:
 *
 *   closed   (END, SINGLE)     may go on to O, or to any type's BEGIN or SINGLE
 *   open     (BEGIN, INSIDE)   may go on only to their own type's END or INSIDE
 *
 * So a step is a product with a quarter of the matrix, and two products within pairs. Read from the
 * right, a sentence has the same form with BEGIN and END exchanged, so one step serves both ways.
 *
 * The forward sweep also gives the chance that the sentence has no entity. Where that is high, no
 * backward sweep is needed. */

/* exp(transition - that from O to O), for one direction of reading. */
typedef struct {
    float *block;                     /* a row for each closed label, over (BEGIN, SINGLE) */
    float *from_outside, *to_outside; /* over (BEGIN, SINGLE), and over the closed labels */
    float *straight, *crossed; /* into (END, INSIDE), from the same lane and from the other */
    float *first;              /* a whole row, for the token that is read first */
} Direction;

/* The parts of a packed chain. */
typedef struct {
    int labels, stride, half;
    Direction forward, backward;
    float *factors; /* shaped as the chain */
    float *caps;  /* in the labels' order, without O: the largest exponent, and beyond them none */
    float *lanes; /* each label's place in a row */
    float *largest; /* of the factors; 0 if the chain is not one of entity labels */
} OddsChain;

typedef struct {
    OddsChain chain;
    float *spare;  /* a row and a half */
    float *scores; /* a copy, with room after it, since whole vectors are read */
    /* A row for each token, and then a number for each. */
    float *emitted, *alpha, *beta;
    float *beta_scale, *in_span;
    float all_outside; /* the chance that every label is O */
    void *memory;
} Odds;

#define LARGEST_EXPONENT 80.0f

/* What underflows in one sweep is worth at most the least float times the odds of both. That is
 * nothing while neither's odds pass LARGEST_ODDS. The forward sweep may run alone, so it adds more
 * to every label than it can have lost. Then it never makes too little of an entity. */
#define LARGEST_ODDS 1e14f
#define LEAST_ODDS 1e-23f

/* The first lane of a type's pair, which is where v_first_pairs and v_second_pairs put it. */
INLINE int pair_of(int type) {
    const int per_vector = WIDTH / PLACES, group = type / (2 * per_vector);
    return group * WIDTH + type % per_vector * PLACES + type / per_vector % 2 * 2;
}

/* A move from i to j has factors[i * from + j * to], and spans open at `opening`. Returns how many
 * moves, besides that from O to O, it found a place for. */
static int pack_direction(const OddsChain *odds, const Direction *own, int from, int to,
                          int opening) {
    const float *factors = odds->factors;
    const int closing = BEGIN + END - opening, H = odds->half;
    int legal = 0;
#define TAKE(out, i, j) legal += ((out) = factors[(i) * from + (j) * to]) > 0
    for (int type = 1; type < odds->labels; type += PLACES)
        for (int k = 0; k < 2; k++) {
            const int lane = pair_of(type / PLACES) + k, closed = type + (k ? SINGLE : closing);
            const int continued = type + (k ? INSIDE : closing);
            TAKE(own->from_outside[lane], 0, type + (k ? SINGLE : opening));
            TAKE(own->to_outside[lane], closed, 0);
            TAKE(own->straight[lane], type + (k ? INSIDE : opening), continued);
            TAKE(own->crossed[lane], type + (k ? opening : INSIDE), continued);
            for (int next = 1; next < odds->labels; next += PLACES) {
                float *pair = own->block + lane * H + pair_of(next / PLACES);
                TAKE(pair[0], closed, next + opening);
                TAKE(pair[1], closed, next + SINGLE);
            }
        }
#undef TAKE
    return legal;
}

INLINE float *take_floats(float **next, size_t count) {
    *next += count;
    return *next - count;
}

INLINE Direction take_direction(float **next, size_t H) {
    Direction own;
    own.block = take_floats(next, H * H);
    own.from_outside = take_floats(next, H);
    own.to_outside = take_floats(next, H);
    own.straight = take_floats(next, H);
    own.crossed = take_floats(next, H);
    own.first = take_floats(next, 2 * H);
    return own;
}

static OddsChain parts_of_odds(const Chain *chain, float *packed) {
    const size_t L = chain->labels, S = chain->stride, H = half_of_odds(chain);
    OddsChain odds = {.labels = (int)L, .stride = (int)S, .half = (int)H};
    odds.forward = take_direction(&packed, H);
    odds.backward = take_direction(&packed, H);
    odds.factors = take_floats(&packed, (L + 2) * S);
    odds.caps = take_floats(&packed, 2 * H);
    odds.lanes = take_floats(&packed, S);
    odds.largest = packed;
    return odds;
}

/* The start and the end of a sentence have odds against their own entries for O. */
static void pack_odds(const Chain *chain, float *zeros) {
    const OddsChain odds = parts_of_odds(chain, zeros);
    const int L = odds.labels, S = odds.stride, H = odds.half;
    if (L < 1 + PLACES || L % PLACES != 1) return;
    vec largest = v_all(1);
    for (int i = 0; i < L + 2; i++) {
        const float *row = chain->transitions + i * S;
        const float outside = i < L ? chain->transitions[0] : row[0];
        if (!isfinite(outside)) return;
        EACH_VECTOR(j) {
            const vec exponents = v_sub(v_load(row + j), v_all(outside));
            const vec factors = v_exp(v_min(exponents, v_all(LARGEST_EXPONENT)));
            v_store(odds.factors + i * S + j, factors);
            largest = v_max(largest, factors);
        }
    }
    for (int j = 1; j <= 2 * H; j++) odds.caps[j - 1] = j < L ? LARGEST_EXPONENT : -INFINITY;
    for (int j = 1; j < L; j++) {
        const int place = (j - 1) % PLACES;
        const int lane = pair_of((j - 1) / PLACES) + place % 2 + H * (place < END);
        odds.lanes[j] = (float)lane;
        odds.forward.first[lane] = odds.factors[L * S + j];
        odds.backward.first[lane] = odds.factors[(L + 1) * S + j];
    }
    int legal = 0;
    for (int j = 1; j < L * S; j++) legal += odds.factors[j] > 0;
    pack_direction(&odds, &odds.backward, 1, S, END);
    if (pack_direction(&odds, &odds.forward, S, 1, BEGIN) == legal)
        *odds.largest = v_largest(largest);
}

/* Returns 0 if the chain is not one of entity labels, or memory is short. Either way,
 * `odds->memory` is to be freed. */
static int odds_open(Odds *odds, const Chain *chain, size_t longest) {
    const size_t S = chain->stride, H = half_of_odds(chain);
    const size_t packed = chain->odds ? 0 : size_of_odds(chain);
    odds->memory = malloc((packed + 5 * H + longest * (6 * H + S + 2)) * sizeof(float) + 64);
    if (!odds->memory) return 0;
    float *next = on_cache_line(odds->memory), *own = take_floats(&next, packed);
    if (packed) pack_odds(chain, memset(own, 0, packed * sizeof(float)));
    odds->chain = parts_of_odds(chain, packed ? own : (float *)chain->odds);
    odds->spare = take_floats(&next, 3 * H);
    odds->emitted = take_floats(&next, longest * 2 * H);
    odds->alpha = take_floats(&next, longest * 2 * H);
    odds->beta = take_floats(&next, longest * 2 * H);
    odds->scores = take_floats(&next, longest * S + 2 * H);
    odds->beta_scale = take_floats(&next, longest);
    odds->in_span = take_floats(&next, longest);
    return *odds->chain.largest > 0;
}

#define EACH_IN_HALF(j) for (int j = 0; j < H; j += WIDTH)

/*   emitted[j] = exp(scores[j] - scores[O])
 *
 * Returns their sum. */
INLINE vec exponentiate_odds(float *emitted, const float *scores, const float *caps, const int H) {
    const vec outside = v_all(*scores);
    vec total = v_all(0);
    EACH_IN_HALF(j) {
        const float *first = scores + 1 + 2 * j, *second = first + WIDTH;
        const vec a = v_min(v_sub(v_load(first), outside), v_load(caps + 2 * j));
        const vec b = v_min(v_sub(v_load(second), outside), v_load(caps + 2 * j + WIDTH));
        const vec closed = v_exp(v_second_pairs(a, b)), open = v_exp(v_first_pairs(a, b));
        v_store(emitted + j, closed);
        v_store(emitted + H + j, open);
        total = j ? v_add(total, v_add(closed, open)) : v_add(closed, open);
    }
    return total;
}

/* One step from a row gives, once each is multiplied by `scale`:
 *
 *   opened    = from_outside + the sum over closed labels i of row[i] * block[i]
 *   continued = open * straight + (open, with each pair exchanged) * crossed
 *   scale     = 1 / (1 + closed . to_outside)
 *
 * Those are (BEGIN, SINGLE) and (END, INSIDE). When their even lanes change places, they are the
 * open half and the closed one again. */
INLINE float begin_step(const Direction *way, const float *row, float *product, const int H) {
    combine_rows(product, row, 1, way->block, H, H);
    return 1 / (1 + row_dot(row, way->to_outside, H));
}

INLINE vec opened(const Direction *way, const float *product, int j) {
    return v_add(v_load(product + j), v_load(way->from_outside + j));
}

INLINE vec continued(const Direction *way, vec open, int j) {
    return v_fma(open, v_load(way->straight + j),
                 v_mul(v_exchange_in_pairs(open), v_load(way->crossed + j)));
}

INLINE int are_moderate(const Odds *odds, vec total) {
    return (1 + v_sum(total)) * *odds->chain.largest < LARGEST_ODDS;
}

/*   alpha[t]    = emitted[t] * (a step from alpha[t-1])
 *   all_outside = the product of the steps' scales / (1 + alpha[T-1] . end)
 *
 * Each step waits for the last, and meanwhile the next token's `emitted` is worked out. */
INLINE int sweep_odds_forward(Odds *odds, const float *scores, ptrdiff_t T, float *product,
                              const int H) {
    const Direction way = odds->chain.forward;
    const int S = odds->chain.stride;
    const float *caps = odds->chain.caps;
    float *emitted = odds->emitted, *alpha = odds->alpha;
    if (2 * H >= S) {
        memset(odds->scores + T * S, 0, 2 * H * sizeof(float));
        scores = memcpy(odds->scores, scores, T * S * sizeof(float));
    }
    const vec least = v_all(LEAST_ODDS);
    vec total = exponentiate_odds(emitted, scores, caps, H);
    float outsides = *scores, all_outside = 1;
    for (int j = 0; j < 2 * H; j += WIDTH) {
        v_store(alpha + j, v_fma(v_load(way.first + j), v_load(emitted + j), least));
        total = v_add(total, v_load(alpha + j));
    }
    if (T > 1) total = v_add(total, exponentiate_odds(emitted + 2 * H, scores + S, caps, H));
    for (ptrdiff_t t = 1; t < T; t++) {
        const float scale = begin_step(&way, alpha, product, H);
        all_outside *= scale;
        alpha += 2 * H;
        emitted += 2 * H;
        scores += S;
        EACH_IN_HALF(j) {
            const vec a = opened(&way, product, j), b = continued(&way, v_load(alpha - H + j), j);
            const vec closed = v_mul(v_evens_and_odds(b, a), v_load(emitted + j));
            const vec open = v_mul(v_evens_and_odds(a, b), v_load(emitted + H + j));
            v_store(alpha + j, v_fma(closed, v_all(scale), least));
            v_store(alpha + H + j, v_fma(open, v_all(scale), least));
            total = v_fma(v_add(closed, open), v_all(scale), total);
        }
        outsides += *scores;
        if (t + 1 < T)
            total = v_add(total, exponentiate_odds(emitted + 2 * H, scores + S, caps, H));
    }
    odds->all_outside = all_outside / (1 + row_dot(alpha, odds->chain.backward.first, 2 * H));
    return isfinite(outsides) && are_moderate(odds, total);
}

/* One vector of each half, regrouped for a step from the right. Returns their sum. */
INLINE vec store_ahead(float *ahead, vec closed, vec open, const float *emitted, const int H) {
    closed = v_mul(closed, v_load(emitted));
    open = v_mul(open, v_load(emitted + H));
    v_store(ahead, v_evens_and_odds(open, closed));
    v_store(ahead + H, v_evens_and_odds(closed, open));
    return v_add(closed, open);
}

/*   beta[t]    = a step from ahead,   ahead = emitted[t+1] * beta[t+1]
 *   in_span[t] = alpha[t] . beta[t]
 *   P(y_t = j) = alpha[t][j] * beta[t][j] / (1 + in_span[t])                                     */
INLINE int sweep_odds_back(const Odds *odds, ptrdiff_t T, float *product, const int H) {
    const Direction way = odds->chain.backward;
    const float *emitted = odds->emitted, *alpha = odds->alpha;
    float *ahead = odds->spare, *in_span = odds->in_span, *scales = odds->beta_scale;
    float *beta = memcpy(odds->beta + (T - 1) * 2 * H, way.first, 2 * H * sizeof(float));
    vec total = v_all(0);
    EACH_IN_HALF(j) {
        const vec closed = v_load(beta + j), open = v_load(beta + H + j);
        total =
            v_add(total, store_ahead(ahead + j, closed, open, emitted + (T - 1) * 2 * H + j, H));
    }
    for (ptrdiff_t t = T - 1; t > 0; t--) {
        const vec scale = v_all(scales[t - 1] = begin_step(&way, ahead, product, H));
        in_span[t] = row_dot(alpha + t * 2 * H, beta, 2 * H);
        beta -= 2 * H;
        EACH_IN_HALF(j) {
            const vec closed = v_mul(opened(&way, product, j), scale);
            const vec open = v_mul(continued(&way, v_load(ahead + H + j), j), scale);
            total = v_add(total,
                          store_ahead(ahead + j, closed, open, emitted + (t - 1) * 2 * H + j, H));
            v_store(beta + j, closed);
            v_store(beta + H + j, open);
        }
    }
    in_span[0] = row_dot(alpha, beta, 2 * H);
    return are_moderate(odds, total);
}

typedef enum { GAVE_UP, NO_ENTITY, HAS_ODDS } Outcome;

INLINE Outcome sweep_odds(Odds *odds, const float *scores, ptrdiff_t T, float threshold,
                          float *product, const int H) {
    if (!sweep_odds_forward(odds, scores, T, product, H)) return GAVE_UP;
    if (1 - odds->all_outside < threshold - 1e-3f) return NO_ENTITY; /* with room for rounding */
    return sweep_odds_back(odds, T, product, H) ? HAS_ODDS : GAVE_UP;
}

/* NO_ENTITY means that none is as likely as the threshold. T > 0. */
static Outcome find_odds(Odds *odds, const float *scores, ptrdiff_t T, float threshold) {
    float product[16]; /* for up to eight types, it stays in registers */
    if (odds->chain.half == 8) return sweep_odds(odds, scores, T, threshold, product, 8);
    if (odds->chain.half == 16) return sweep_odds(odds, scores, T, threshold, product, 16);
    return sweep_odds(odds, scores, T, threshold, odds->spare + 2 * odds->chain.half,
                      odds->chain.half);
}

/* After find_odds, for labels other than O. */

INLINE ptrdiff_t odds_cell(const Odds *odds, ptrdiff_t t, int label) {
    return t * 2 * odds->chain.half + (int)odds->chain.lanes[label];
}

INLINE float odds_marginal(const Odds *odds, ptrdiff_t t, int label) {
    const ptrdiff_t cell = odds_cell(odds, t, label);
    return odds->alpha[cell] * odds->beta[cell] / (1 + odds->in_span[t]);
}

/*   P(y_t = j | y_{t-1} = i) = F[i][j] * emitted[t][j] * beta[t][j] * scale / beta[t-1][i] */
INLINE float odds_conditional(const Odds *odds, ptrdiff_t t, int i, int j) {
    const ptrdiff_t cell = odds_cell(odds, t, j);
    const float before = odds->beta[odds_cell(odds, t - 1, i)];
    const float onward =
        odds->emitted[cell] * odds->beta[cell] * odds->chain.factors[i * odds->chain.stride + j];
    return before > 0 ? onward * odds->beta_scale[t - 1] / before : 0;
}
