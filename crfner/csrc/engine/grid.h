/* A table of pairs that no longer changes, packed for tagging (Tarjan and Yao, 1979).
 *
 * Think of it as a sparse matrix. Each row is slid along one line of cells until its entries fall
 * on free ones, so that
 *
 *   the id of (row, column) is in cells[shifts[row] + column], if that cell names the row.
 *
 * That is one probe with no branch, in a quarter of a hash table's memory. For a trie, this is the
 * double array. Rows that are too full to pack, as for pairs of Chinese characters, are first cut
 * into pieces. A table that still does not pack stays as it is. */
#ifndef CRFNER_GRID_H
#define CRFNER_GRID_H

#include "pairs.h"

/* The row in the high half, and the id in the low one. All its bits are set in a free cell. */
typedef uint64_t Cell;

#define PIECE_BITS 7 /* of a column, which give its place in a piece of a row */

typedef struct {
    Table table;
    const Cell *cells; /* NULL if it is not packed */
    const uint32_t *shifts;
    uint32_t rows, columns;
    uint32_t pieces; /* of each row; 0 if rows are whole */
    int is_small;    /* enough to stay in the cache */
    int transposed;  /* the right half is the row */
} Grid;

Grid packed_grid(Call *call, Table table);

static inline uint64_t at_most(uint64_t a, uint64_t b) { return a < b ? a : b; }

/* Where a pair would be, and the row that the cell must name. */
typedef struct {
    const Cell *cell;
    uint64_t row;
} Probe;

/* An unknown half reads the empty row, or the empty column, that follows the last. */
static inline Probe in_whole_row(const Grid *grid, uint32_t row, uint32_t column) {
    const uint64_t own = at_most(row, grid->rows);
    return (Probe){.cell = grid->cells + grid->shifts[own] + at_most(column, grid->columns),
                   .row = own};
}

/* Each piece is a row by itself, and the pieces of the first columns come first. */
static inline uint64_t piece_of(const Grid *grid, uint64_t row, uint64_t column) {
    return (column >> PIECE_BITS) * (grid->rows + 1) + row;
}

static inline Probe in_piece(const Grid *grid, uint32_t row, uint32_t column) {
    const uint64_t own = at_most(column, grid->columns);
    const uint64_t piece = piece_of(grid, at_most(row, grid->rows), own);
    return (Probe){.cell = grid->cells + grid->shifts[piece] + own % (1 << PIECE_BITS),
                   .row = piece};
}

static inline int32_t id_at(Probe probe) {
    return (int32_t)at_most(*probe.cell - (probe.row << 32), UINT32_MAX);
}

static inline int32_t grid_id(const Grid *grid, int32_t left, int32_t right) {
    if (!grid->cells) return pair_id(&grid->table, left, right);
    const int32_t row = grid->transposed ? right : left, column = grid->transposed ? left : right;
    return id_at(grid->pieces ? in_piece(grid, row, column) : in_whole_row(grid, row, column));
}

/* Each pair's id, or -1. `ids` may be `left`. */
void grid_ids(const Grid *grid, const int32_t *left, const int32_t *right, int32_t *ids,
              ptrdiff_t n);

#endif
