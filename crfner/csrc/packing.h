/* Counting over a corpus before training, and rearranging it into the form that gradient.h reads.
 */

/* How often each attribute is used, its sum of squared values, and its cells. At each token it gets
 * those of the labels in `related`: a table by gold value, filled out to `width` with -1. */
static void tally(const Sparse *sparse, const Gold *gold, ptrdiff_t tokens, const int32_t *related,
                  int width, const Cells *seen, int64_t *uses, double *squares) {
    for (ptrdiff_t t = 0; t < tokens; t++)
        for (int64_t e = sparse->offsets[t]; e < sparse->offsets[t + 1]; e++) {
            const ptrdiff_t id = sparse->ids[e];
            const double value = sparse->values ? sparse->values[e] : 1;
            const int32_t *labels = related + gold_row(gold, t) * width;
            for (int k = 0; k < width && labels[k] >= 0; k++) add_cell(seen, id, labels[k]);
            uses[id]++;
            squares[id] += value * value;
        }
}

/* The arrays of a Packed, while they are written. */
typedef struct {
    int64_t *dense_offsets, *pair_offsets;
    int32_t *dense_ids, *cells, *indices;
    float *dense_values, *pair_values;
    ptrdiff_t dense_room, pair_room;
} Packing;

/* An attribute with a whole row becomes one dense entry. Any other becomes an entry for each pair.
 * Returns 0 if the arrays are too small. */
static int pack_entries(const Sentences *sentences, const Sparse *sparse, const Layout *layout,
                        const Packing *out) {
    int64_t dense = 0, pairs = 0;
    out->dense_offsets[0] = out->pair_offsets[0] = 0;
    for (ptrdiff_t s = 0; s < sentences->count; s++) {
        for (ptrdiff_t t = sentences->starts[s]; t < sentences->starts[s + 1]; t++) {
            const int32_t row_start = (int32_t)(t - sentences->starts[s]) * layout->stride;
            for (int64_t e = sparse->offsets[t]; e < sparse->offsets[t + 1]; e++) {
                const int32_t id = sparse->ids[e];
                const float value = sparse->values ? sparse->values[e] : 1;
                const ptrdiff_t row = row_number(layout, id);
                if (row >= 0) {
                    if (dense == out->dense_room) return 0;
                    if (out->dense_values) out->dense_values[dense] = value;
                    out->dense_ids[dense++] = (int32_t)row;
                    continue;
                }
                EACH_PAIR(k, layout, id) {
                    if (pairs == out->pair_room) return 0;
                    if (out->pair_values) out->pair_values[pairs] = value;
                    out->cells[pairs] = row_start + layout->pair_labels[k];
                    out->indices[pairs++] = (int32_t)(layout->row_count * layout->stride + k);
                }
            }
            out->dense_offsets[t + 1] = dense;
        }
        out->pair_offsets[s + 1] = pairs;
    }
    return 1;
}
