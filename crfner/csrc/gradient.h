/* The loss and gradient of a set of sentences, for the batch optimiser.
 *
 * Attributes seen often with several labels own whole rows, added a vector at a time. The long
 * tail, mostly seen with one label, is one flat list for each sentence: no loop depends on how
 * many labels an attribute has, so there is no branch to mispredict. */

INLINE double packed_sentence(Lattice *lattice, const Packed *data, ptrdiff_t s, ptrdiff_t first,
                              ptrdiff_t T, float *gradient, const int S) {
    const Sparse dense = data->dense;
    const Pairs pairs = data->pairs;
    const int64_t *offsets = dense.offsets + first, from = pairs.offsets[s], to = pairs.offsets[s + 1];
    const float *parameters = data->parameters;
    const ptrdiff_t cells = T * S, count = data->parameter_count, rows = data->dense_rows;
    float *scores = lattice->scores, *residuals = lattice->marginals;

    for (ptrdiff_t t = 0; t < T; t++) {
        if (dense.values) gather_rows(scores + t * S, parameters, rows, dense.ids, dense.values, offsets[t], offsets[t + 1], S);
        else gather_rows(scores + t * S, parameters, rows, dense.ids, NULL, offsets[t], offsets[t + 1], S);
    }
    for (int64_t k = from; k < to; k++) {
        const int32_t cell = pairs.cells[k], index = pairs.indices[k];
        if (!in_range(cell, cells) || !in_range(index, count)) continue;
        scores[cell] += pairs.values ? pairs.values[k] * parameters[index] : parameters[index];
        prefetch(gradient + index);
    }

    const float weight = data->sentence_weights ? data->sentence_weights[s] : 1;
    const double loss = sentence_loss(lattice, scores, &data->gold, first, T, weight);

    for (int64_t k = from; k < to; k++) {
        const int32_t cell = pairs.cells[k], index = pairs.indices[k];
        if (!in_range(cell, cells) || !in_range(index, count)) continue;
        gradient[index] += pairs.values ? pairs.values[k] * residuals[cell] : residuals[cell];
    }
    for (ptrdiff_t t = 0; t < T; t++) {
        if (dense.values) scatter_row(residuals + t * S, gradient, rows, dense.ids, dense.values, offsets[t], offsets[t + 1], S);
        else scatter_row(residuals + t * S, gradient, rows, dense.ids, NULL, offsets[t], offsets[t + 1], S);
    }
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
        if (T) BY_STRIDE(chain->stride, *loss += packed_sentence(&lattice, data, s, first, T, gradient, S))
        /* Expected and observed counts nearly cancel, so the float32 sums are kept short. */
        if (k % 16 == 15) flush_counts(&lattice);
    }
    add_transition_gradient(&lattice, transition_gradient);
    restore_denormals(saved);
    return lattice_close(&lattice);
}
