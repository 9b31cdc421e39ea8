/* From the keys at the places of a stream to its tokens' scores. */

/* A key's rows at successive offsets lie side by side, and are read by successive tokens; in a bag
 * of words they are even one row. So readings that use one source's keys in the same way are a
 * window, whose rows are found once for each place. */
#define WINDOWS_AT_ONCE 12
#define WINDOW_READINGS 5
#define WINDOW_REACH 8
#define PLACES_AT_ONCE 400

/* The sums of so many tokens' tiles all fit in the registers. */
#define MOST_TOGETHER 6
#define TOKENS_TOGETHER (int)smaller(MOST_TOGETHER, 12 * WIDTH / smaller(S, TILE))

/* While tokens are summed, the processor is asked for the rows of those that lie so far ahead, two
 * cache lines at a time. Rows that lie within CACHED_BYTES are at hand anyway. */
#define TOKENS_AHEAD (S == 4 ? 36 : 12)
#define FETCHED_FLOATS 32
#define WINDOW_FETCHES 4
#define CACHED_BYTES (1 << 19)

/* For the token at place p, the floats at rows[p] + step. */
typedef struct {
    const float *const *rows;
    ptrdiff_t step;
} RowSource;

typedef struct {
    const float *rows[WINDOWS_AT_ONCE][PLACES_AT_ONCE + WINDOW_REACH];
    RowSource added[WINDOWS_AT_ONCE * WINDOW_READINGS], fetched[WINDOWS_AT_ONCE * WINDOW_FETCHES];
    ptrdiff_t count, added_count, fetched_count;
    int32_t first_place; /* which is place 0 of the rows */
} Windows;

static ptrdiff_t window_at(const Reading *each, ptrdiff_t count) {
    ptrdiff_t n = 1;
    while (n < smaller(count, WINDOW_READINGS) && each[n].source == each->source &&
           each[n].slots == each->slots && each[n].offset >= each[n - 1].offset &&
           each[n].offset - (ptrdiff_t)each->offset <= WINDOW_REACH &&
           each[n].first >= each[n - 1].first && each[n].first - each->first < WINDOW_READINGS)
        n++;
    return n;
}

/* The first of each key's `height` rows. Unknown keys are common and unpredictable, so they take
 * no branch: a mask points them at zeros. Returns about how many bytes the rows are spread over. */
static uint64_t find_rows(const float **restrict rows, const int32_t *restrict keys,
                          ptrdiff_t count, const Reading *reading, int height,
                          const Weights *weights) {
    static float zeros[WINDOW_READINGS * MAX_STRIDE];
    const int64_t room = (int64_t)weights->layout.attributes - reading->first - height;
    const uint32_t known = room < 0 ? 0 : (uint32_t)smaller(room, INT32_MAX) / reading->slots + 1;
    const uintptr_t row_bytes = weights->layout.stride * sizeof(float);
    const uintptr_t origin =
        (uintptr_t)weights->rows + reading->first * row_bytes - (uintptr_t)zeros;
    const uint32_t key_bytes = (uint32_t)(reading->slots * row_bytes);
    int32_t largest = 0;
    for (ptrdiff_t p = 0; p < count; p++) {
        const uint32_t key = (uint32_t)keys[p]; /* huge if unknown */
        const uintptr_t past_zeros = origin + (uint64_t)key * key_bytes;
        rows[p] = (const float *)((uintptr_t)zeros + (past_zeros & (intptr_t)-(key < known)));
        largest = keys[p] > largest ? keys[p] : largest;
    }
    return (uint64_t)largest * key_bytes;
}

/* That of the readings from `first` up to `last`, for tokens in so many places. */
static void add_window(Windows *windows, const Readings *readings, const Reading *first,
                       const Reading *last, ptrdiff_t places, const Weights *weights) {
    const float **rows = windows->rows[windows->count++];
    const int stride = weights->layout.stride, height = last->first - first->first + 1;
    const ptrdiff_t reach = last->offset - first->offset;
    const int32_t *keys = readings->keys + first->source * readings->places;
    const uint64_t spread = find_rows(rows, keys + windows->first_place + first->offset,
                                      places + reach, first, height, weights);
    for (const Reading *own = first; own <= last; own++)
        windows->added[windows->added_count++] =
            (RowSource){.rows = rows + (own->offset - first->offset),
                        .step = (own->first - first->first) * stride};
    const ptrdiff_t nearest = first->offset > 0 ? 0 : smaller(-(ptrdiff_t)first->offset, reach);
    const ptrdiff_t floats = smaller(height * stride, WINDOW_FETCHES * FETCHED_FLOATS - 1);
    for (ptrdiff_t step = 0; spread > CACHED_BYTES && step <= floats; step += FETCHED_FLOATS)
        windows->fetched[windows->fetched_count++] =
            (RowSource){.rows = rows + nearest, .step = step};
}

INLINE void fetch_rows(const Windows *windows, const int32_t *positions, const int n) {
    ptrdiff_t places[MOST_TOGETHER];
    for (int t = 0; t < n; t++) places[t] = positions[t] - windows->first_place;
    for (const RowSource *own = windows->fetched; own < windows->fetched + windows->fetched_count;
         own++)
        for (int t = 0; t < n; t++) {
            const uintptr_t line = (uintptr_t)own->rows[places[t]] + own->step * sizeof(float);
            prefetch((const void *)line);
            prefetch((const void *)(line + 64));
        }
}

/* scores[t] += its rows, for n tokens and the tile from `base` on */
INLINE void add_tile_of_rows(float *scores, const Windows *windows, const int32_t *positions,
                             int base, const int n, const int S, const int N) {
    Tile totals[MOST_TOGETHER];
    ptrdiff_t places[MOST_TOGETHER];
    for (int t = 0; t < n; t++) {
        places[t] = positions[t] - windows->first_place;
        EACH_IN_TILE(k) totals[t][k] = v_load(scores + t * S + base + k * WIDTH);
    }
    for (const RowSource *own = windows->added; own < windows->added + windows->added_count; own++)
        for (int t = 0; t < n; t++) {
            const float *row = own->rows[places[t]] + own->step + base;
            EACH_IN_TILE(k) totals[t][k] = v_add(totals[t][k], v_load(row + k * WIDTH));
        }
    for (int t = 0; t < n; t++) {
        EACH_IN_TILE(k) v_store(scores + t * S + base + k * WIDTH, totals[t][k]);
    }
}

INLINE void add_rows(float *scores, const Windows *windows, const int32_t *positions,
                     ptrdiff_t tokens, const int S) {
    const int n = TOKENS_TOGETHER;
    ptrdiff_t t = 0, fetched = 0;
    for (; t + n <= tokens; t += n) {
        for (; fetched <= t + TOKENS_AHEAD && fetched + n <= tokens; fetched += n)
            fetch_rows(windows, positions + fetched, n);
        BY_TILE(add_tile_of_rows(scores + t * S, windows, positions + t, base, n, S, N))
    }
    for (; t < tokens; t++) {
        BY_TILE(add_tile_of_rows(scores + t * S, windows, positions + t, base, 1, S, N))
    }
}

/* How many of the first lie in order within PLACES_AT_ONCE, with no wide gap between them. */
static ptrdiff_t tokens_close_together(const int32_t *positions, ptrdiff_t count) {
    const uint32_t widest_gap = 2 * WINDOW_REACH;
    count = smaller(count, PLACES_AT_ONCE * 3 / 4);
    uint32_t gaps = 0;
    for (ptrdiff_t t = 1; t < count; t++) gaps |= (uint32_t)positions[t] - positions[t - 1];
    ptrdiff_t n = gaps < widest_gap ? count : 1;
    while (n < count && (uint32_t)positions[n] - positions[n - 1] < widest_gap) n++;
    while (positions[n - 1] - positions[0] >= PLACES_AT_ONCE) n--;
    return n;
}

INLINE void whole_row_scores(float *scores, const Readings *readings, const Weights *weights,
                             const int S) {
    const int32_t *positions = readings->positions;
    const Reading *end = readings->each + readings->count;
    Windows windows;
    for (ptrdiff_t from = 0, tokens; from < readings->tokens; from += tokens) {
        tokens = tokens_close_together(positions + from, readings->tokens - from);
        windows.first_place = positions[from];
        const ptrdiff_t places = positions[from + tokens - 1] - positions[from] + 1;
        for (const Reading *next = readings->each; next < end;) {
            windows.count = windows.added_count = windows.fetched_count = 0;
            for (ptrdiff_t n; next < end && windows.count < WINDOWS_AT_ONCE; next += n) {
                n = window_at(next, end - next);
                add_window(&windows, readings, next, next + n - 1, places, weights);
            }
            add_rows(scores + from * S, &windows, positions + from, tokens, S);
        }
    }
}

#define ROWS_AT_ONCE 512

/* For weights in which some attributes have pairs. Finding their weights is itself a fetch from
 * memory, so there are three passes: ask where they lie, ask for them, and add them. */
INLINE void mixed_row_scores(float *scores, const Readings *readings, const Reading *each,
                             ptrdiff_t count, const Weights *weights, const int S) {
    ptrdiff_t attributes[ROWS_AT_ONCE];
    const ptrdiff_t run = ROWS_AT_ONCE / count;
    for (ptrdiff_t from = 0; from < readings->tokens; from += run) {
        const ptrdiff_t to = smaller(from + run, readings->tokens);
        ptrdiff_t known = 0, ends[ROWS_AT_ONCE];
        for (ptrdiff_t t = from; t < to; t++) {
            for (const Reading *reading = each; reading < each + count; reading++) {
                const ptrdiff_t key = key_read(readings, reading, t);
                attributes[known] = reading->first + reading->slots * key;
                prefetch_place(&weights->layout, attributes[known]);
                known += key >= 0;
            }
            ends[t - from] = known;
        }
        for (ptrdiff_t k = 0; k < known; k++) prefetch_weights(weights, attributes[k], S);
        ptrdiff_t added = 0;
        for (ptrdiff_t t = from; t < to; t++)
            for (; added < ends[t - from]; added++)
                add_weights(scores + t * S, 1, weights, attributes[added], S);
    }
}

INLINE void reading_scores(float *scores, const Readings *readings, const Weights *shared,
                           const int S) {
    const Weights weights = *shared;
    if (!weights.layout.row_of) {
        whole_row_scores(scores, readings, &weights, S);
        return;
    }
    for (ptrdiff_t done = 0; done < readings->count; done += ROWS_AT_ONCE) {
        const ptrdiff_t count = smaller(ROWS_AT_ONCE, readings->count - done);
        mixed_row_scores(scores, readings, readings->each + done, count, &weights, S);
    }
}

/* scores[t] += the weights of the attributes that the readings give token t */
static void add_readings(float *scores, const Readings *readings, const Weights *weights) {
    BY_STRIDE(weights->layout.stride, reading_scores(scores, readings, weights, S))
}
