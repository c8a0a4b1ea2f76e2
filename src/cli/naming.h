/* Which class has which label. */
#ifndef NNPORT_CLI_NAMING_H
#define NNPORT_CLI_NAMING_H

#include "labels.h"

/* Start with zeros, which name no class. */
typedef struct {
    const char **names; /* into the labels */
    size_t count;
} naming;

/* Fails unless the labels can be those of so many classes. Remarks on what it had to assume. */
bool naming_fit(const labels *l, size_t classes, naming *n);
bool naming_would_fit(const labels *l, size_t classes);
/* For a model that does not say how many classes it has, only whether the first is
 * the background. */
void naming_assume(const labels *l, bool has_background, naming *n);
void naming_free(naming *n);

/* NULL if the class has none. */
static inline const char *naming_of(const naming *n, size_t index) {
    return index < n->count ? n->names[index] : NULL;
}

#endif
