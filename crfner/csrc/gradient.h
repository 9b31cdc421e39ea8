/* The loss and gradient of a set of sentences, for the batch optimiser.
 *
 * Attributes seen often with several labels own whole rows, added a vector at a time. The long
 * tail, mostly seen with one label, is one flat list for each sentence: no loop depends on how
 * many labels an attribute has, so there is no branch to mispredict. */

/* The scores of sentence s, which is the T tokens from `first` on:
 *
 *   scores[t]         = sum over its dense entries e of values[e] * the row ids[e] of parameters
 *   scores[cells[k]] += values[k] * parameters[indices[k]],   for each of the sentence's pairs k
 *
 * The pairs' places in `gradient` are fetched meanwhile. */
INLINE void packed_scores(float *scores, const Packed *data, ptrdiff_t s, ptrdiff_t first,
                          ptrdiff_t T, const float *gradient, const int S) {
    const Sparse dense = data->dense;
    const Pairs pairs = data->pairs;
    const float *parameters = data->parameters;
    const ptrdiff_t count = data->parameter_count, rows = data->dense_rows;
    for (ptrdiff_t t = 0; t < T; t++) {
        const int64_t from = dense.offsets[first + t], to = dense.offsets[first + t + 1];
        if (dense.values)
            gather_rows(scores + t * S, parameters, rows, dense.ids, dense.values, from, to, S);
        else
            gather_rows(scores + t * S, parameters, rows, dense.ids, NULL, from, to, S);
    }
    const int64_t last = pairs.offsets[s + 1];
    for (int64_t k = pairs.offsets[s]; k < last; k++) {
        const int32_t cell = pairs.cells[k], index = pairs.indices[k];
        if (!in_range(cell, T * S) || !in_range(index, count)) continue;
        scores[cell] += pairs.values ? pairs.values[k] * parameters[index] : parameters[index];
        prefetch(gradient + index);
    }
}

/* The way back, with residuals = d loss / d scores:
 *
 *   gradient[indices[k]]        += values[k] * residuals[cells[k]]
 *   the row ids[e] of gradient  += values[e] * residuals[t] */
INLINE void add_packed_gradient(float *gradient, const Packed *data, ptrdiff_t s, ptrdiff_t first,
                                ptrdiff_t T, const float *residuals, const int S) {
    const Sparse dense = data->dense;
    const Pairs pairs = data->pairs;
    const ptrdiff_t count = data->parameter_count, rows = data->dense_rows;
    const int64_t last = pairs.offsets[s + 1];
    for (int64_t k = pairs.offsets[s]; k < last; k++) {
        const int32_t cell = pairs.cells[k], index = pairs.indices[k];
        if (!in_range(cell, T * S) || !in_range(index, count)) continue;
        gradient[index] += pairs.values ? pairs.values[k] * residuals[cell] : residuals[cell];
    }
    for (ptrdiff_t t = 0; t < T; t++) {
        const int64_t from = dense.offsets[first + t], to = dense.offsets[first + t + 1];
        if (dense.values)
            scatter_row(residuals + t * S, gradient, rows, dense.ids, dense.values, from, to, S);
        else
            scatter_row(residuals + t * S, gradient, rows, dense.ids, NULL, from, to, S);
    }
}

INLINE double packed_sentence(Lattice *lattice, const Packed *data, ptrdiff_t s, ptrdiff_t first,
                              ptrdiff_t T, float *gradient, const int S) {
    const float weight = data->sentence_weights ? data->sentence_weights[s] : 1;
    packed_scores(lattice->scores, data, s, first, T, gradient, S);
    const double loss = sentence_loss(lattice, lattice->scores, &data->gold, first, T, weight);
    add_packed_gradient(gradient, data, s, first, T, lattice->marginals, S);
    return loss;
}

/* Adds to `gradient`, `transition_gradient` and `loss`. */
static int packed_gradient(const Chain *chain, const Sentences *sentences, const Packed *data,
                           float *gradient, double *transition_gradient, double *loss) {
    Lattice lattice;
    if (!lattice_open(&lattice, chain, sentences->longest)) return 0;
    const unsigned saved = flush_denormals();
    for (ptrdiff_t k = 0; k < sentences->count; k++) {
        const ptrdiff_t s = sentence_at(sentences, k), first = sentences->starts[s];
        const ptrdiff_t T = sentences->starts[s + 1] - first;
        if (T) {
            BY_STRIDE(chain->stride,
                      *loss += packed_sentence(&lattice, data, s, first, T, gradient, S))
        }
        /* Expected and observed counts nearly cancel, so the float32 sums are kept short. */
        if (k % 16 == 15) flush_counts(&lattice);
    }
    add_transition_gradient(&lattice, transition_gradient);
    restore_denormals(saved);
    return lattice_close(&lattice);
}
