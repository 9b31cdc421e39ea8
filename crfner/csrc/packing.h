/* Rearranging a corpus, once before training, into the form that gradient.h reads. */

/* Which labels each attribute is seen with, how often it is used, and its sum of squared values. */
static void tally(const Sparse *sparse, const int32_t *gold, ptrdiff_t tokens, ptrdiff_t labels,
                  uint8_t *seen, int64_t *uses, double *squares) {
    for (ptrdiff_t t = 0; t < tokens; t++)
        for (int64_t e = sparse->offsets[t]; e < sparse->offsets[t + 1]; e++) {
            const ptrdiff_t id = sparse->ids[e];
            const double value = sparse->values ? sparse->values[e] : 1;
            seen[id * labels + gold[t]] = 1;
            uses[id]++;
            squares[id] += value * value;
        }
}

/* Attribute a owns dense row rows[a] or, if that is -1, the parameters first_pair + k for labels
 * pair_labels[k], with k from pair_offsets[a] to pair_offsets[a + 1]. */
typedef struct {
    const int32_t *rows;
    const int64_t *pair_offsets;
    const int32_t *pair_labels;
    int first_pair, stride;
} Layout;

typedef struct {
    int64_t *dense_offsets, *pair_offsets;
    int32_t *dense_ids, *cells, *indices;
    float *dense_values, *pair_values;
    ptrdiff_t dense_room, pair_room;
} Packing;

/* Returns 0 if the arrays are too small. */
static int pack_entries(const Sentences *sentences, const Sparse *sparse, const Layout *layout, const Packing *out) {
    int64_t dense = 0, pairs = 0;
    out->dense_offsets[0] = out->pair_offsets[0] = 0;
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        for (ptrdiff_t t = sentences->starts[s]; t < sentences->starts[s + 1]; t++) {
            const int32_t row_start = (int32_t)(t - sentences->starts[s]) * layout->stride;
            for (int64_t e = sparse->offsets[t]; e < sparse->offsets[t + 1]; e++) {
                const int32_t id = sparse->ids[e];
                const float value = sparse->values ? sparse->values[e] : 1;
                if (layout->rows[id] >= 0) {
                    if (dense == out->dense_room) return 0;
                    if (out->dense_values) out->dense_values[dense] = value;
                    out->dense_ids[dense++] = layout->rows[id];
                    continue;
                }
                for (int64_t k = layout->pair_offsets[id]; k < layout->pair_offsets[id + 1]; k++) {
                    if (pairs == out->pair_room) return 0;
                    if (out->pair_values) out->pair_values[pairs] = value;
                    out->cells[pairs] = row_start + layout->pair_labels[k];
                    out->indices[pairs++] = layout->first_pair + (int32_t)k;
                }
            }
            out->dense_offsets[t + 1] = dense;
        }
        out->pair_offsets[s + 1] = pairs;
    }
    return 1;
}
