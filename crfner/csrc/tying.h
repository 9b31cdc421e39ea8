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

static Tying tying_of(const float *matrix, int L, int S) {
    Tying tying = {.matrix = matrix};
    if (L <= MOST_LABELS_FOR_MATRIX || L % PLACES != 1) return tying;
    const float *first = matrix + S + 1;
    tying = (Tying){matrix, 1, matrix[0], first[0], first[1], first[PLACES], first[PLACES + 1]};
    for (int i = 0; i < L; i++)
        for (int j = 0; j < L; j++) {
            const float expected = i == j ? (i ? tying.same_label : tying.outside)
                                 : i == 0 || j == 0 ? 0
                                 : (i - 1) / PLACES == (j - 1) / PLACES ? tying.same_type
                                 : i % PLACES == j % PLACES ? tying.same_place
                                 : tying.unrelated;
            tying.by_sums &= matrix[i * S + j] == expected;
        }
    return tying;
}

static void tie_by_sums(const Tying *tying, float *out, const float *residual, int L, int S) {
    /* Each sum also counts the labels of the narrower ones, so those get only the difference. */
    const float by_type = tying->same_type - tying->unrelated, by_place = tying->same_place - tying->unrelated;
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
    if (S > MOST_LABELS_FOR_MATRIX && tying->by_sums) tie_by_sums(tying, out, residual, L, S);
    else combine_rows(out, residual, 1, tying->matrix, L, S);
}
