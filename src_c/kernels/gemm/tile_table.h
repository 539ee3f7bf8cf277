/* Stamps out a micro-kernel for each tile shape, so that edge tiles run in registers too. */
#pragma once

#define FOR_TILE_WIDTHS(F, rows) F(rows, 1) F(rows, 2) F(rows, 3) F(rows, 4)
#define FOR_TILE_SHAPES(F) \
    FOR_TILE_WIDTHS(F, 1) \
    FOR_TILE_WIDTHS(F, 2) \
    FOR_TILE_WIDTHS(F, 3) FOR_TILE_WIDTHS(F, 4) FOR_TILE_WIDTHS(F, 5) FOR_TILE_WIDTHS(F, 6)

enum { MAX_TILE_ROWS = 6, MAX_TILE_WIDTH = 4 };

/* The size of the next of the fewest tiles, each at most `most`, that cover `left`. The last two
 * share what is left, since a sliver of a tile has too few sums in flight. */
static inline int next_tile(int64_t left, int most)
{
    return left >= 2 * most ? most : left > most ? (int)(left + 1) / 2 : (int)left;
}
