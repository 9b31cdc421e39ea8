#include "grid.h"

enum {
    CACHED_CELLS = 8192,
    MOST_CELLS_FOR_A_PAIR = 4, /* beyond that, the hash table is as small */
    MOST_MEAN_ROW = 24,        /* fuller rows would need more, unless they are cut */
};

void grid_ids(const Grid *shared, const int32_t *left, const int32_t *right, int32_t *ids,
              ptrdiff_t n) {
    const Grid grid = *shared; /* a copy, which no store to the ids can change */
    if (!grid.cells) {
        look_up(&grid.table, left, right, ids, n);
        return;
    }
    const int32_t *rows = grid.transposed ? right : left, *columns = grid.transposed ? left : right;
    if (grid.is_small) {
        for (ptrdiff_t k = 0; k < n; k++) ids[k] = id_at(in_whole_row(&grid, rows[k], columns[k]));
        return;
    }
    /* Some cells are asked for before any is read. */
    for (; n > 0; n -= PAIRS_AT_ONCE) {
        Probe probes[PAIRS_AT_ONCE];
        const ptrdiff_t count = least(n, PAIRS_AT_ONCE);
        for (ptrdiff_t k = 0; k < count; k++) {
            probes[k] = grid.pieces ? in_piece(&grid, rows[k], columns[k])
                                    : in_whole_row(&grid, rows[k], columns[k]);
            PREFETCH(probes[k].cell);
        }
        for (ptrdiff_t k = 0; k < count; k++) ids[k] = id_at(probes[k]);
        rows += count;
        columns += count;
        ids += count;
    }
}

/* The pairs by row: row r has the `entries` from starts[r] up to starts[r + 1]. */
typedef struct {
    Slot *entries; /* `left` is the row */
    uint32_t *starts;
    size_t count, width;
} Rows;

static Rows sorted_by_row(Call *call, Pool *pool, const Grid *grid, Slot *pairs, size_t count) {
    Rows rows = {
        .entries = zeros(call, pool, count, sizeof(Slot)),
        .count = (size_t)most(grid->pieces, 1) * (grid->rows + 1),
        .width = grid->pieces ? 1 << PIECE_BITS : grid->columns + 1,
    };
    rows.starts = zeros(call, pool, rows.count + 2, sizeof(uint32_t));
    for (Slot *own = pairs; own < pairs + count; own++) {
        if (grid->transposed) *own = (Slot){.left = own->right, .right = own->left, .id = own->id};
        if (grid->pieces) {
            own->left = (int32_t)piece_of(grid, own->left, own->right);
            own->right %= 1 << PIECE_BITS;
        }
        rows.starts[own->left + 2]++;
    }
    for (size_t row = 0; row < rows.count; row++) rows.starts[row + 2] += rows.starts[row + 1];
    for (size_t k = 0; k < count; k++) rows.entries[rows.starts[pairs[k].left + 1]++] = pairs[k];
    return rows;
}

/* The first shift from `shift` on at which a row fits; `limit` or more if there is none below that.
 * `taken` has a bit for each cell, so 56 shifts are tried at once. */
static size_t first_fit(const uint8_t *taken, const Slot *first, const Slot *last, size_t shift,
                        size_t limit) {
    enum { AT_ONCE = 56 };
    for (; shift < limit; shift += AT_ONCE) {
        uint64_t fitting = ((uint64_t)1 << AT_ONCE) - 1, bits;
        for (const Slot *entry = first; fitting && entry < last; entry++) {
            memcpy(&bits, taken + (shift + entry->right) / 8, sizeof bits);
            fitting &= ~(bits >> (shift + entry->right) % 8);
        }
        if (!fitting) continue;
        for (; !(fitting & 1); fitting >>= 1) shift++;
        break;
    }
    return shift;
}

/* The fullest rows go first. Among rows that are about as full, each search goes on from the last.
 * Returns the largest shift, which is `limit` or more if they do not fit. */
static size_t slide_rows(Call *call, Pool *pool, Rows rows, size_t limit, uint32_t *shifts) {
    uint8_t *taken = zeros(call, pool, (limit + rows.width) / 8 + 16, 1);
    size_t largest = 0, fullest = 0;
    for (size_t row = 0; row < rows.count; row++)
        fullest = most(fullest, rows.starts[row + 1] - rows.starts[row]);
    for (; fullest; fullest /= 2)
        for (size_t row = 0, shift = 0; row < rows.count; row++) {
            const size_t size = rows.starts[row + 1] - rows.starts[row];
            if (size > fullest || size <= fullest / 2) continue;
            const Slot *first = rows.entries + rows.starts[row];
            shift = first_fit(taken, first, first + size, shift, limit);
            if (shift >= limit) return shift;
            for (size_t k = 0; k < size; k++)
                taken[(shift + first[k].right) / 8] |= 1 << (shift + first[k].right) % 8;
            shifts[row] = (uint32_t)shift;
            largest = most(largest, shift);
            /* The next row has other columns, and may fit a little earlier. */
            shift -= least(shift, 256);
        }
    return largest;
}

static void pack(Call *call, Pool *spare, Grid *grid) {
    Slot *pairs = zeros(call, spare, grid->table.mask + 2, sizeof(Slot));
    size_t count = 0;
    int32_t lefts = 0, rights = 0;
    for (size_t at = 0; at <= grid->table.mask; at++) {
        const Slot own = pairs[count] = grid->table.slots[at];
        count += (own.id | own.left | own.right) >= 0;
        lefts = own.left > lefts ? own.left : lefts;
        rights = own.right > rights ? own.right : rights;
    }
    grid->transposed = rights > lefts;
    grid->rows = (uint32_t)most(lefts, rights) + 1;
    grid->columns = (uint32_t)least(lefts, rights) + 1;
    const size_t limit = MOST_CELLS_FOR_A_PAIR * count + 4096;
    if (count > MOST_MEAN_ROW * (size_t)grid->rows)
        grid->pieces = (grid->columns >> PIECE_BITS) + 1;
    if ((size_t)most(grid->pieces, 1) * grid->rows > limit || limit > INT32_MAX / 2) return;

    const Rows rows = sorted_by_row(call, spare, grid, pairs, count);
    uint32_t *shifts = NEW(call, uint32_t, rows.count);
    const size_t largest = slide_rows(call, spare, rows, limit, shifts);
    if (largest >= limit) return;
    Cell *cells =
        memset(NEW(call, Cell, largest + rows.width), 0xFF, (largest + rows.width) * sizeof(Cell));
    for (const Slot *own = rows.entries; own < rows.entries + count; own++)
        cells[shifts[own->left] + own->right] = (Cell)own->left << 32 | (uint32_t)own->id;
    grid->is_small = largest < CACHED_CELLS && !grid->pieces;
    grid->shifts = shifts;
    grid->cells = cells;
}

Grid packed_grid(Call *call, Table table) {
    Grid grid = {.table = table};
    const Block *before = call->own.first;
    pack(call, &call->own, &grid);
    release_since(&call->own, before);
    return grid;
}
