/* Spreading a gradient over related labels: out = residual tying.
 *
 * Between entity labels the matrix depends only on whether two labels have the same type, and on
 * whether they have the same place in a span. With many types, sums over each type and each place
 * then give the product in a thirtieth of the time. */

#define MOST_LABELS_FOR_MATRIX 64

typedef struct {
    const float *matrix;
    int by_sums;
    float outside, same_label, same_type, same_place, unrelated;
} Tying;

/* What the matrix would hold at (i, j) if types and places alone decided it. */
static float tie_between(const Tying *tying, int i, int j) {
    if (i == j) return i ? tying->same_label : tying->outside;
    if (i == 0 || j == 0) return 0;
    if ((i - 1) / PLACES == (j - 1) / PLACES) return tying->same_type;
    return i % PLACES == j % PLACES ? tying->same_place : tying->unrelated;
}

static Tying tying_of(const float *matrix, int L, int S) {
    if (L <= MOST_LABELS_FOR_MATRIX || L % PLACES != 1) return (Tying){.matrix = matrix};
    /* The row of the first type's BEGIN has an example of each relation. */
    const float *own_type = matrix + S + 1, *next_type = own_type + PLACES;
    Tying tying = {
        .matrix = matrix,
        .by_sums = 1,
        .outside = matrix[0],
        .same_label = own_type[BEGIN],
        .same_type = own_type[INSIDE],
        .same_place = next_type[BEGIN],
        .unrelated = next_type[INSIDE],
    };
    for (int i = 0; i < L; i++)
        for (int j = 0; j < L; j++) tying.by_sums &= matrix[i * S + j] == tie_between(&tying, i, j);
    return tying;
}

/* out[j] = by_label * residual[j] + by_type * the sum over j's type
 *          + by_place * the sum over j's place + unrelated * the sum over all entity labels */
static void tie_by_sums(const Tying *tying, float *out, const float *residual, int L, int S) {
    /* Each sum also counts the labels of the narrower ones, so those get only the difference. */
    const float by_type = tying->same_type - tying->unrelated;
    const float by_place = tying->same_place - tying->unrelated;
    const float by_label = tying->same_label - by_type - by_place - tying->unrelated;
    float places[PLACES] = {0};
    for (int first = 1; first < L; first += PLACES)
        for (int p = 0; p < PLACES; p++) places[p] += residual[first + p];
    const float all = places[BEGIN] + places[INSIDE] + places[END] + places[SINGLE];
    for (int p = 0; p < PLACES; p++) places[p] = by_place * places[p] + tying->unrelated * all;
    out[0] = tying->outside * residual[0];
    for (int first = 1; first < L; first += PLACES) {
        const float *own = residual + first;
        const float type = by_type * (own[BEGIN] + own[INSIDE] + own[END] + own[SINGLE]);
        for (int p = 0; p < PLACES; p++) out[first + p] = by_label * own[p] + type + places[p];
    }
    for (int j = L; j < S; j++) out[j] = 0;
}

INLINE void tie(const Tying *tying, float *out, const float *residual, int L, const int S) {
    if (S > MOST_LABELS_FOR_MATRIX && tying->by_sums)
        tie_by_sums(tying, out, residual, L, S);
    else
        combine_rows(out, residual, 1, tying->matrix, L, S);
}
