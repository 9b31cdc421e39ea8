/* Where a text is broken into sentences. A Breaks of text/breaks.py. */
#ifndef CRFNER_BREAKS_H
#define CRFNER_BREAKS_H

#include "string_table.h"

typedef struct {
    int lines, stops, any_case;
    StringTable abbreviated; /* in lower case */
} Breaks;

void read_breaks(Call *call, PyObject *spec, Breaks *breaks);

/* A text, and where its tokens lie. */
typedef struct {
    const uint32_t *at;
    ptrdiff_t length;
    const Extent *tokens;
    ptrdiff_t count;
} Cut;

/* Each sets `opens[t]` for the tokens t that follow such a break, and leaves the rest. */
void mark_stops(Call *call, const Breaks *breaks, int any_case, const Cut *cut, char *opens);
void mark_lines(Call *call, const Breaks *breaks, const Cut *cut, Ints *spare, char *opens);

int has_line_end(const uint32_t *text, ptrdiff_t length);

#endif
