/* The legal moves of a chain, packed, and one step along them.
 *
 * Between entity labels most moves are illegal: what closes a span leads only to what opens one,
 * and the other labels have two ways on. So the labels with many ways on (the sources) and the
 * labels that those reach (the targets) form a dense block, a quarter of the whole matrix, and the
 * remaining moves are a list. Where that saves too little, the block is the whole matrix.
 *
 * A packed array has a cell for each move: the block's rows, the list, and at least one cell that
 * stands for every illegal move. A row for starting and a row for ending a sentence may follow.
 *
 * At most tokens a few labels hold nearly all the probability. The online trainer, whose gradient
 * is noisy anyway, passes over the block's rows for the rest. All else is exact. */

typedef struct {
    int whole; /* the block is the whole matrix, laid out as in the chain */
    int sources, targets, source_stride, target_stride;
    int listed, first_listed, cells;
    int32_t *source_labels, *target_labels;
    int32_t *from, *to; /* the labels of each listed move */
    int32_t *cell_of;   /* shaped as the chain */
    float faint;        /* a label with less than this share is passed over; 0: none is */
    int32_t *likely;    /* room to list the others */
} Moves;

/* The first test is decided when compiling for a fixed stride. */
#define IS_WHOLE(moves) (S <= TILE || (moves)->whole)

static int ways_on(const Chain *chain, int label) {
    int ways = 0;
    for (int j = 0; j < chain->labels; j++)
        ways += chain->transitions[label * chain->stride + j] > -INFINITY;
    return ways;
}

/* Chooses the sources and targets. Returns 0 if a block of them would save too little. */
static int find_block(Moves *moves, const Chain *chain) {
    const int L = chain->labels, S = chain->stride;
    int32_t *reached = moves->target_labels;
    memset(reached, 0, L * sizeof *reached);
    for (int i = 0; i < L; i++) {
        const int ways = ways_on(chain, i);
        if (ways < L / 4) {
            moves->listed += ways;
            continue;
        }
        moves->source_labels[moves->sources++] = i;
        for (int j = 0; j < L; j++) reached[j] |= chain->transitions[i * S + j] > -INFINITY;
    }
    for (int j = 0; j < L; j++)
        if (reached[j]) moves->target_labels[moves->targets++] = j;
    moves->source_stride = padded_size(moves->sources);
    moves->target_stride = padded_size(moves->targets);
    const int block_cells = moves->sources * moves->target_stride;
    return moves->sources && moves->listed <= 2 * L && 2 * block_cells <= L * S;
}

/* Fills in `cell_of` and the list. A move is illegal until the block or the list claims it. */
static void number_cells(Moves *moves, const Chain *chain) {
    const int L = chain->labels, S = chain->stride;
    for (int j = 0; j < L * S; j++) moves->cell_of[j] = moves->cells - 1;
    for (int j = 0; j < 2 * S; j++) moves->cell_of[L * S + j] = moves->cells + j;
    int source = 0, listed = 0;
    for (int i = 0; i < L; i++) {
        int32_t *row = moves->cell_of + i * S;
        if (source < moves->sources && moves->source_labels[source] == i) {
            for (int k = 0; k < moves->targets; k++)
                row[moves->target_labels[k]] = source * moves->target_stride + k;
            source++;
            continue;
        }
        for (int j = 0; j < L && listed < moves->listed; j++) {
            if (!(chain->transitions[i * S + j] > -INFINITY)) continue;
            moves->from[listed] = i;
            moves->to[listed] = j;
            row[j] = moves->first_listed + listed++;
        }
    }
}

/* Returns 0 if out of memory. Free `source_labels` afterwards. */
static int moves_open(Moves *moves, const Chain *chain) {
    const int L = chain->labels, S = chain->stride;
    memset(moves, 0, sizeof *moves);
    moves->source_labels = malloc((7 * L + (size_t)(L + 2) * S) * sizeof(int32_t));
    if (!moves->source_labels) return 0;
    moves->target_labels = moves->source_labels + L;
    moves->from = moves->target_labels + L;
    moves->to = moves->from + 2 * L;
    moves->likely = moves->to + 2 * L;
    moves->cell_of = moves->likely + L;
    moves->whole = S <= TILE || !find_block(moves, chain);
    if (moves->whole) {
        moves->sources = moves->targets = L;
        moves->source_stride = moves->target_stride = S;
        moves->listed = 0;
        for (int i = 0; i < L; i++) moves->source_labels[i] = moves->target_labels[i] = i;
    }
    moves->first_listed = moves->sources * moves->target_stride;
    moves->cells = padded_size(moves->first_listed + moves->listed + 1);
    number_cells(moves, chain);
    return 1;
}

/* Packs the first `count` floats of an array shaped as the chain. Other cells get `padding`. */
static void pack_cells(const Moves *moves, float *packed, int size, const float *matrix, int count,
                       float padding) {
    for (int j = 0; j < size; j++) packed[j] = padding;
    for (int j = 0; j < count; j++) packed[moves->cell_of[j]] = matrix[j];
    packed[moves->cells - 1] = padding;
}

static void unpack_cells(const Moves *moves, const float *packed, float *matrix, int count) {
    for (int j = 0; j < count; j++)
        if (moves->cell_of[j] != moves->cells - 1) matrix[j] = packed[moves->cell_of[j]];
}

/* The block with a row for each target. The padding of `out` is left as it is. */
static void transpose_block(const Moves *moves, float *out, const float *packed) {
    const int in_stride = moves->target_stride, out_stride = moves->source_stride;
    for (int j = 0; j < moves->targets; j++)
        for (int i = 0; i < moves->sources; i++)
            out[j * out_stride + i] = packed[i * in_stride + j];
}

/* out[k] = row[labels[k]] */
INLINE void pick_labels(float *out, const float *row, const int32_t *labels, int count) {
    for (int k = 0; k < count; k++) out[k] = row[labels[k]];
}

/* out[labels[k]] = picked[k], and `others` elsewhere */
INLINE void spread_labels(float *out, const float *picked, const int32_t *labels, int count,
                          float others, const int S) {
    EACH_VECTOR(j) v_store(out + j, v_all(others));
    for (int k = 0; k < count; k++) out[labels[k]] = picked[k];
}

/* In these steps, `spare` is two rows. */

/* spare[S...] = sum over k < count of row[labels[k]] * block[k]
 *
 * Faintness is judged among these labels alone. They all have the same ways on, so nothing later
 * in the sentence can favour one of them by more than the transitions do. */
INLINE void step_through_block(const Moves *moves, const float *row, const int32_t *labels,
                               int count, const float *block, int width, float *spare,
                               const int S) {
    pick_labels(spare, row, labels, count);
    if (!moves->faint) {
        combine_rows(spare + S, spare, 1, block, count, width);
        return;
    }
    for (int k = count; k < padded_size(count); k++) spare[k] = 0;
    const float least = moves->faint * row_sum(spare, padded_size(count));
    int32_t *likely = moves->likely;
    int kept = 0;
    for (int k = 0; k < count; k++) {
        const float share = spare[k];
        likely[kept] = k;
        spare[kept] = share;
        kept += share > least;
    }
    gather_rows(spare + S, block, count, likely, spare, 0, kept, width);
}

/* out[j] = sum over i of row[i] * factors(i, j) */
INLINE void step_forward(const Moves *moves, float *out, const float *row, const float *factors,
                         float *spare, const int L, const int S) {
    if (IS_WHOLE(moves)) {
        combine_rows(out, row, 1, factors, L, S);
        return;
    }
    step_through_block(moves, row, moves->source_labels, moves->sources, factors,
                       moves->target_stride, spare, S);
    spread_labels(out, spare + S, moves->target_labels, moves->targets, 0, S);
    const float *listed = factors + moves->first_listed;
    for (int k = 0; k < moves->listed; k++) out[moves->to[k]] += row[moves->from[k]] * listed[k];
}

/* out[i] = sum over j of factors(i, j) * row[j] */
INLINE void step_back(const Moves *moves, float *out, const float *row, const float *factors,
                      const float *transposed, float *spare, const int L, const int S) {
    if (IS_WHOLE(moves)) {
        combine_rows(out, row, 1, transposed, L, S);
        return;
    }
    step_through_block(moves, row, moves->target_labels, moves->targets, transposed,
                       moves->source_stride, spare, S);
    spread_labels(out, spare + S, moves->source_labels, moves->sources, 0, S);
    const float *listed = factors + moves->first_listed;
    for (int k = 0; k < moves->listed; k++) out[moves->from[k]] += row[moves->to[k]] * listed[k];
}

/* out[j] = the largest over i of row[i] + weights(i, j) */
INLINE void best_step(const Moves *moves, float *out, const float *row, const float *weights,
                      float *spare, const int L, const int S) {
    if (IS_WHOLE(moves)) {
        best_of_rows(out, row, weights, L, S);
        return;
    }
    pick_labels(spare, row, moves->source_labels, moves->sources);
    best_of_rows(spare + S, spare, weights, moves->sources, moves->target_stride);
    spread_labels(out, spare + S, moves->target_labels, moves->targets, -INFINITY, S);
    for (int k = 0; k < moves->listed; k++) {
        const float total = row[moves->from[k]] + weights[moves->first_listed + k];
        out[moves->to[k]] = total > out[moves->to[k]] ? total : out[moves->to[k]];
    }
}

/* outer(i, j) += sum over t < T of before[t][i] * after[t][j], where P(y_t = i) is marginals[t][i]
 * but for its sign. `picked` has room for T rows. */
INLINE void add_outer_products(const Moves *moves, float *outer, const float *before,
                               const float *after, const float *marginals, ptrdiff_t T,
                               float *picked, float *spare, const int L, const int S) {
    if (IS_WHOLE(moves)) {
        for (int i = 0; i < L; i++) {
            combine_rows(spare, before + i, S, after, T, S);
            row_add(outer + i * S, 1, spare, S);
        }
        return;
    }
    const int width = moves->target_stride;
    memset(picked, 0, T * width * sizeof(float));
    for (ptrdiff_t t = 0; t < T; t++) {
        const float *left = before + t * S, *right = after + t * S;
        pick_labels(picked + t * width, right, moves->target_labels, moves->targets);
        for (int k = 0; k < moves->listed; k++)
            outer[moves->first_listed + k] += left[moves->from[k]] * right[moves->to[k]];
        for (int i = 0; moves->faint && i < moves->sources; i++) {
            const int label = moves->source_labels[i];
            if (fabsf(marginals[t * S + label]) > moves->faint)
                row_add(outer + i * width, left[label], picked + t * width, width);
        }
    }
    for (int i = 0; !moves->faint && i < moves->sources; i++) {
        combine_rows(spare, before + moves->source_labels[i], S, picked, T, width);
        row_add(outer + i * width, 1, spare, width);
    }
}
