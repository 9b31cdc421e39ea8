/* All the kernels, for the instruction set that the including file has chosen. */

#include "simd.h"

#include "rows.h"

#include "moves.h"
#include "weights.h"

#include "lattice.h"
#include "odds.h"
#include "tying.h"

#include "posterior.h"

#include "decoding.h"
#include "emissions.h"
#include "gradient.h"
#include "online.h"
#include "optimiser.h"
#include "readings.h"

const Kernels KERNEL_TABLE = {
    .viterbi = viterbi,
    .marginals = marginals,
    .pack_odds = pack_odds,
    .confident_spans = confident_spans,
    .likely_spans = likely_spans,
    .emissions = emissions,
    .add_readings = add_readings,
    .packed_gradient = packed_gradient,
    .online_pass = online_pass,
    .blend = blend,
    .add_then_dot = add_then_dot,
    .gather_gradient = gather_gradient,
    .steepest_descent = steepest_descent,
    .orthant_step = orthant_step,
};
