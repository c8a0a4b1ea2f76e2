/* The names of a file's tensors and functions. Each belongs to an owner, and lives in the scope. */
#ifndef NNPORT_ONNX_NAMES_H
#define NNPORT_ONNX_NAMES_H

#include "import/onnx/wire.h"

typedef struct {
    const void *owner;
    wire name;
} qualified_name;

typedef struct {
    struct name_slot *slots;
    size_t count, room;
} name_table;

/* What it means, or NULL. */
void *nnport_name_find(scope *s, const name_table *table, qualified_name name);
/* Returns what it meant before, or NULL. */
void *nnport_name_define(scope *s, name_table *table, qualified_name name, void *meaning);

#endif
