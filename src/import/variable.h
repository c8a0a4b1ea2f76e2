/* What lasts between runs. Within a run a variable is only a name for its latest value. */
#ifndef NNPORT_IMPORT_VARIABLE_H
#define NNPORT_IMPORT_VARIABLE_H

#include "import/walk.h"

/* A variable, as one import sees it. */
struct variable {
    variable *next;
    module_variable *shared;
    value *initial;  /* a constant; NULL for zeros */
    value *entering; /* NULL until it is used */
    value *current;
    const walk *waits_in;       /* the walk that has deferred a write to it */
    bool is_held;               /* the session has a value for it */
    bool observed, suits_unset; /* see variable_use */
    bool is_public;             /* other signatures can name it */
    bool done;                  /* for the reader */
};

/* An operator's use of a variable. */
typedef struct touch {
    struct touch *next;
    variable *variable;
    bool writes;
} touch;

/* Each finds or adds one. */
variable *nnport_variable(import_pass *pass, const char *name);
variable *nnport_shared_variable(import_pass *pass, module_variable *shared);

/* `form` gives the type and shape of one that has no value yet. */
value *nnport_variable_read(import_pass *pass, net *n, variable *v, const value *form);
void nnport_variable_write(import_pass *pass, net *n, variable *v, value *content);
/* Takes back the writes since `changes` was the pass's. */
void nnport_variables_rewind(import_pass *pass, struct change *changes);

void nnport_touch_variable(walk *w, variable *v, const value *form, bool writes);
/* Those of the operator in hand, each once. All have a current value. */
const touch *nnport_touches(walk *w);

#endif
