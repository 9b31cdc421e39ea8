/* What the decoders ask about one sentence's entity labels. The answers come from odds.h or, where
 * that gives up, from the general lattice, which is opened only then. */

typedef struct {
    const Chain *chain;
    ptrdiff_t longest;
    Odds odds;
    Lattice lattice;
    int has_odds, has_lattice;
    Outcome outcome;
    const float *scores;
    unsigned saved_mode;
} Posterior;

static void posterior_open(Posterior *posterior, const Chain *chain, ptrdiff_t longest) {
    posterior->chain = chain;
    posterior->longest = longest;
    posterior->saved_mode = flush_denormals();
    posterior->has_odds = odds_open(&posterior->odds, chain, longest);
    posterior->has_lattice = 0;
}

/* Returns 0 if some sentence ran out of memory. */
static int posterior_close(Posterior *posterior) {
    restore_denormals(posterior->saved_mode);
    free(posterior->odds.memory);
    return !posterior->has_lattice || lattice_close(&posterior->lattice);
}

/* For questions about entities that are likelier than the threshold. T > 0. Returns 0 if out of
 * memory. */
INLINE int find_posterior(Posterior *posterior, const float *scores, ptrdiff_t T, float threshold) {
    posterior->scores = scores;
    posterior->outcome =
        posterior->has_odds ? find_odds(&posterior->odds, scores, T, threshold) : GAVE_UP;
    if (posterior->outcome != GAVE_UP) return 1;
    if (!posterior->has_lattice)
        posterior->has_lattice =
            lattice_open(&posterior->lattice, posterior->chain, posterior->longest);
    if (posterior->has_lattice) forward_backward(&posterior->lattice, scores, T, 1, 0);
    return posterior->has_lattice;
}

/* Whether P(y_t is not O) > threshold */
INLINE int may_be_in_span(const Posterior *posterior, ptrdiff_t t, float threshold) {
    if (posterior->outcome == HAS_ODDS)
        return posterior->odds.in_span[t] * (1 - threshold) > threshold;
    return 1 - posterior->lattice.marginals[t * posterior->lattice.stride] > threshold;
}

/* P(y_t = label), which is not O */
INLINE float chance_of(const Posterior *posterior, ptrdiff_t t, int label) {
    if (posterior->outcome == HAS_ODDS) return odds_marginal(&posterior->odds, t, label);
    return posterior->lattice.marginals[t * posterior->lattice.stride + label];
}

/* P(y_t = j | y_{t-1} = i), within a span */
INLINE float chance_after(const Posterior *posterior, ptrdiff_t t, int i, int j) {
    if (posterior->outcome == HAS_ODDS) return odds_conditional(&posterior->odds, t, i, j);
    return conditional(&posterior->lattice, posterior->scores, t, i, j);
}
