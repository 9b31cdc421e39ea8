/* The passes that L-BFGS and OWL-QN make over whole parameter vectors, fused to spare memory
 * traffic. Sums are float32 within a block and double across blocks. */

#define BLOCK 512

/* x += factor * y, unless y is NULL; returns x . z */
static double add_then_dot(float *x, float factor, const float *y, const float *z, ptrdiff_t n) {
    const unsigned saved = flush_denormals();
    double total = 0;
    for (ptrdiff_t from = 0; from < n; from += BLOCK) {
        const ptrdiff_t to = smaller(from + BLOCK, n);
        vec sum = v_all(0);
        for (ptrdiff_t j = from; j < to; j += WIDTH) {
            vec own = v_load(x + j);
            if (y) {
                own = v_fma(v_all(factor), v_load(y + j), own);
                v_store(x + j, own);
            }
            sum = v_fma(own, v_load(z + j), sum);
        }
        total += v_sum(sum);
    }
    restore_denormals(saved);
    return total;
}

/* gradient = 2 l2 x + the parts, in their order, which are cleared for the next pass.
 * Returns the penalty l1 |x|_1 + l2 |x|^2. */
static double gather_gradient(float *gradient, float *parts, int part_count, const float *x,
                              float l1, float l2, ptrdiff_t n) {
    const vec zero = v_all(0);
    double penalty = 0;
    for (ptrdiff_t from = 0; from < n; from += BLOCK) {
        const ptrdiff_t to = smaller(from + BLOCK, n);
        vec sum = zero;
        for (ptrdiff_t j = from; j < to; j += WIDTH) {
            const vec own = v_load(x + j), size = v_max(own, v_sub(zero, own));
            sum = v_fma(size, v_fma(size, v_all(l2), v_all(l1)), sum);
            v_store(gradient + j, v_mul(own, v_all(2 * l2)));
        }
        for (float *part = parts; part < parts + part_count * n; part += n)
            for (ptrdiff_t j = from; j < to; j += WIDTH) {
                v_store(gradient + j, v_add(v_load(gradient + j), v_load(part + j)));
                v_store(part + j, zero);
            }
        penalty += v_sum(sum);
    }
    return penalty;
}

/* Minus the subgradient of least size. The L1 term adds l1 sign(x); at x = 0 it can be anything in
 * [-l1, l1], and cancels as much of the gradient as it can:
 *
 *   descent = -gradient - clip(-gradient, lowest, highest)
 *   lowest  = l1 if x > 0, or else -l1;   highest = -l1 if x < 0, or else l1 */
static void steepest_descent(float *descent, const float *x, const float *gradient, float l1,
                             ptrdiff_t n) {
    const vec zero = v_all(0), both = v_all(2 * l1);
    for (ptrdiff_t j = 0; j < n; j += WIDTH) {
        const vec own = v_load(x + j), downhill = v_sub(zero, v_load(gradient + j));
        const vec lowest = v_sub(v_if_greater(own, zero, both), v_all(l1));
        const vec highest = v_sub(v_all(l1), v_if_greater(zero, own, both));
        v_store(descent + j, v_sub(downhill, v_min(v_max(downhill, lowest), highest)));
    }
}

/* moved = x + step * direction, held inside the orthant of x: a weight stops at zero rather than
 * cross it, and leaves zero only downhill. Returns descent . (moved - x). */
static double orthant_step(float *moved, const float *x, const float *direction, float step,
                           const float *descent, ptrdiff_t n) {
    const vec zero = v_all(0);
    const unsigned saved = flush_denormals();
    double total = 0;
    for (ptrdiff_t from = 0; from < n; from += BLOCK) {
        const ptrdiff_t to = smaller(from + BLOCK, n);
        vec sum = zero;
        for (ptrdiff_t j = from; j < to; j += WIDTH) {
            const vec own = v_load(x + j), downhill = v_load(descent + j);
            const vec size = v_max(own, v_sub(zero, own));
            const vec downhill_if_at_zero = v_sub(downhill, v_if_greater(size, zero, downhill));
            const vec side = v_add(own, downhill_if_at_zero); /* its sign is the orthant's */
            const vec target = v_fma(v_all(step), v_load(direction + j), own);
            const vec if_positive = v_if_greater(side, zero, v_max(target, zero));
            const vec if_negative = v_if_greater(zero, side, v_min(target, zero));
            const vec held = v_add(if_positive, if_negative);
            v_store(moved + j, held);
            sum = v_fma(downhill, v_sub(held, own), sum);
        }
        total += v_sum(sum);
    }
    restore_denormals(saved);
    return total;
}
