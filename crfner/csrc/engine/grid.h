/* A table of pairs that no longer changes, packed for tagging (Tarjan and Yao, 1979).
 *
 * Think of it as a sparse matrix. Each row is slid along one line of cells until its entries fall
 * on free ones, so that
 *
 *   the id of (row, column) is in cells[shifts[row] + column], if that cell names the row.
 *
 * That is one probe with no branch, in a quarter of a hash table's memory. For a trie, this is the
 * double array. A table whose rows are too full to pack stays as it is. */
#ifndef CRFNER_GRID_H
#define CRFNER_GRID_H

#include "pairs.h"

typedef struct {
    int32_t row;
    uint32_t entry; /* the id + 1; 0 in a free cell */
} Cell;

typedef struct {
    Table table;
    const Cell *cells; /* NULL if it is not packed */
    const uint32_t *shifts;
    uint32_t rows, columns;
    int is_small;   /* enough to stay in the cache */
    int transposed; /* the right half is the row */
} Grid;

Grid packed_grid(Call *call, Table table);

/* An unknown half reads the empty row, or the empty column, that follows the last. */
static inline const Cell *cell_for(const Grid *grid, uint32_t row, uint32_t column) {
    row = row < grid->rows ? row : grid->rows;
    column = column < grid->columns ? column : grid->columns;
    return grid->cells + grid->shifts[row] + column;
}

static inline int32_t id_in(const Cell *cell, int32_t row) {
    return (int32_t)((cell->entry & -(uint32_t)(cell->row == row)) - 1);
}

static inline int32_t grid_id(const Grid *grid, int32_t left, int32_t right) {
    if (!grid->cells) return pair_id(&grid->table, left, right);
    const int32_t row = grid->transposed ? right : left, column = grid->transposed ? left : right;
    return id_in(cell_for(grid, row, column), row);
}

/* Each pair's id, or -1. `ids` may be `left`. */
void grid_ids(const Grid *grid, const int32_t *left, const int32_t *right, int32_t *ids,
              ptrdiff_t n);

#endif
