/* Decides which file goes to which input. */
#ifndef NNPORT_CLI_BINDING_H
#define NNPORT_CLI_BINDING_H

#include "model.h"

/* The values of the --input options, in the order in which they were given. */
typedef struct {
    const char *paths[MAX_INPUT_OPTIONS];
    uint32_t inputs[MAX_INPUT_OPTIONS];
    uint32_t count;
} bindings;

void bindings_add(const struct argp_state *state, bindings *b, const char *option);
/* Sets `inputs`, and takes each NAME= off its path. */
bool bindings_resolve(const model *m, bindings *b);
/* Whether so many bytes are the tensor's name, with or without what TensorFlow puts around it. */
bool is_name_of(const tensor *t, const char *text, size_t length);

#endif
