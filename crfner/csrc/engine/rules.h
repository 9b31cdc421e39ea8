/* A view of a word that the engine can work out. A Rule of features/views.py.
 *
 * It may look the word up in a resource, whose table gives some codes for it. Python has the value
 * that each code stands for. A word that is not found gets the `missing` code, or else a text. */
#ifndef CRFNER_RULES_H
#define CRFNER_RULES_H

#include "indexes.h"

/* In the order of CHOICES in features/views.py. */
typedef enum {
    THE_COLUMNS,
    ITS_FORM,      /* of a CasedWords: that of the word's own case, or else of its usual one */
    ITS_END_PARTS, /* the same for the first and the last part of a word with hyphens */
} Choice;

typedef struct {
    TextRule text;
    ptrdiff_t size;
    Finder finder;
    const Index *index;
    Choice choice;
    const void *codes; /* int32 or uint16 */
    int narrow;
    ptrdiff_t width, row_step, column_step, first_column, columns, code_count, missing;
} Rule;

void read_rule(Call *call, PyObject *spec, Rule *rule);

/* It starts as zeros. Call `next_word` for each word. */
typedef struct {
    Word word, part;
    OtherSpellings others;
    const Index *last_index; /* views of one resource follow each other, and share one look-up */
    int32_t last_row;
    Ints codes;
    Values texts;
} Viewer;

static inline void next_word(Call *call, Viewer *viewer, Slice text, Origin origin) {
    open_word(call, &viewer->word, text, origin);
    forget_spellings(&viewer->others);
    viewer->last_index = NULL;
}

/* Find the word's row, and ask for its codes. */
void find_word(Call *call, Viewer *viewer, const Rule *rule);
void look_word_up(Call *call, Viewer *viewer, const Rule *rule);

/* Into the viewer's `codes` or its `texts`. Each code is below the rule's `code_count`. */
static inline void apply_rule(Call *call, Viewer *viewer, const Rule *rule) {
    viewer->codes.count = viewer->texts.count = 0;
    if (rule->finder != NOT_FOUND) look_word_up(call, viewer, rule);
    if (!viewer->codes.count)
        view_word(call, &viewer->word, rule->text, rule->size, &viewer->texts);
}

#endif
