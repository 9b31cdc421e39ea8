/* The second pass: what the first made of a word elsewhere in its document counts for it here.
 *
 * A token's vote is its probability of being in no entity, and in one of each type. Then
 *
 *   scores[t][label] += weight * the share of the label's type in the votes of t's other
 * occurrences
 *
 * Nothing is learnt, so this also serves a model that was trained on separate sentences. */
#include "documents.h"

#define OUTSIDE 0.5 /* a vote for no entity counts for this much of one for a type */
#define LAST_WORD \
    3.0f /* further votes of the last word of a longer name, which often stands for it */
#define DEFINITION \
    2.0 /* the vote of an abbreviation's full form, against all its own occurrences' */

/* Bank and bank vote apart. */
static inline ptrdiff_t voter_of(const Repeats *repeats, ptrdiff_t t) {
    return 2 * (ptrdiff_t)repeats->words.at[t] + (repeats->cases.at[t] != SMALL_CASE);
}

static inline const float *places_of(const float *marginals, ptrdiff_t type) {
    return marginals + 1 + PLACES * type;
}

static void vote_of(const float *marginals, ptrdiff_t types, double *vote) {
    float last = 0;
    for (ptrdiff_t type = 0; type < types; type++) last += places_of(marginals, type)[END];
    const double strength = 1 + LAST_WORD * last;
    vote[0] = strength * marginals[0];
    for (ptrdiff_t type = 0; type < types; type++) {
        const float *own = places_of(marginals, type);
        vote[1 + type] = strength * (own[BEGIN] + own[INSIDE] + own[END] + own[SINGLE]);
    }
}

/* For an abbreviation: that an entity ends just before its bracket. */
static void vote_of_full_form(const float *marginals, ptrdiff_t types, double *vote) {
    float any = 0;
    for (ptrdiff_t type = 0; type < types; type++) {
        const float ending = places_of(marginals, type)[END] + places_of(marginals, type)[SINGLE];
        vote[1 + type] = ending;
        any += ending;
    }
    vote[0] = 1 - any;
}

static void add_vote(float *scores, ptrdiff_t types, double factor, const double *vote) {
    scores[0] += (float)(factor * vote[0]);
    for (ptrdiff_t label = 0; label < PLACES * types; label++)
        scores[1 + label] += (float)(factor * vote[1 + label / PLACES]);
}

static inline void clear_tallies(Call *call, DocumentWork *work, ptrdiff_t voters,
                                 ptrdiff_t width) {
    RESIZE(call, work->counts, voters);
    RESIZE(call, work->ends, voters);
    FILL(work->counts, 0);
    FILL(work->ends, 0);
    RESIZE(call, work->sums, width); /* the first row is for one token's vote */
}

/* The sum of a voter's votes. Only those that have one take room. */
static double *sum_of(Call *call, DocumentWork *work, ptrdiff_t voter, ptrdiff_t width) {
    if (!work->ends.at[voter]) {
        const ptrdiff_t used = work->sums.count;
        work->ends.at[voter] = (int32_t)(used / width);
        RESIZE(call, work->sums, used + width);
        memset(work->sums.at + used, 0, width * sizeof(double));
    }
    return work->sums.at + work->ends.at[voter] * width;
}

/* Some tokens. Which belong in such a list cannot be predicted, so making one takes no branch. */
typedef struct {
    int32_t *at;
    ptrdiff_t count;
} Tokens;

static inline void add_if(Tokens *tokens, int32_t t, int belongs) {
    tokens->at[tokens->count] = t;
    tokens->count += belongs;
}

void add_votes(Call *call, const Repeats *repeats, const float *marginals, ptrdiff_t types,
               int stride, double weight, float *scores, DocumentWork *work) {
    const ptrdiff_t tokens = repeats->words.count, width = 1 + types;
    RESERVE(call, work->in_order, 2 * tokens);
    Tokens voting = {.at = work->in_order.at}, repeated = {.at = voting.at + tokens};
    for (int32_t t = 0; t < tokens; t++)
        add_if(&voting, t, (repeats->words.at[t] >= 0) & !!repeats->telling.at[t]);
    const int32_t *last = voting.at + voting.count;
    clear_tallies(call, work, 2 * repeats->word_count, width);
    int32_t *counts = work->counts.at;
    for (const int32_t *t = voting.at; t < last; t++) counts[voter_of(repeats, *t)]++;
    for (const int32_t *t = voting.at; t < last; t++)
        add_if(&repeated, *t, counts[voter_of(repeats, *t)] > 1);
    for (int counted = 0; counted < 2; counted++)
        for (ptrdiff_t own = 0; own < repeated.count; own++) {
            const ptrdiff_t t = repeated.at[own];
            double *sum = sum_of(call, work, voter_of(repeats, t), width);
            double *vote = work->sums.at, total = 0;
            vote_of(marginals + t * stride, types, vote);
            if (!counted) {
                for (ptrdiff_t k = 0; k < width; k++) sum[k] += vote[k];
                continue;
            }
            for (ptrdiff_t k = 0; k < width; k++) total += vote[k] = sum[k] - vote[k];
            vote[0] *= OUTSIDE;
            add_vote(scores + t * stride, types, weight / fmax(total, 1e-9), vote);
        }

    clear_tallies(call, work, 2 * repeats->word_count, width);
    for (const int32_t *t = voting.at; t < last; t++) {
        if (!repeats->definitions.at[*t] || *t < 2) continue;
        const ptrdiff_t voter = voter_of(repeats, *t);
        double *sum = sum_of(call, work, voter, width), *vote = work->sums.at;
        vote_of_full_form(marginals + (ptrdiff_t)(*t - 2) * stride, types, vote);
        for (ptrdiff_t k = 0; k < width; k++) sum[k] += vote[k];
        counts[voter]++;
    }
    for (const int32_t *t = voting.at; work->sums.count > width && t < last; t++) {
        const ptrdiff_t voter = voter_of(repeats, *t);
        if (!counts[voter]) continue;
        const double *sum = sum_of(call, work, voter, width);
        add_vote(scores + (ptrdiff_t)*t * stride, types, weight * DEFINITION / counts[voter], sum);
    }
}
