/* Reading a file into its index: for the files of this folder that do so. */
#ifndef NNPORT_ONNX_READER_H
#define NNPORT_ONNX_READER_H

#include "import/onnx/file.h"
#include "import/onnx/names.h"

enum { MOST_NESTING = 30 }; /* of graphs and function calls together */

/* An array that grows within the scope. */
#define LIST(type)            \
    struct {                  \
        type *items;          \
        uint32_t count, room; \
    }
#define APPEND(s, list, ...)                                                             \
    do {                                                                                 \
        const __typeof__(*(list).items) item = (__VA_ARGS__);                            \
        (list).items =                                                                   \
            with_room(s, (void *)(list).items, (list).count, &(list).room, sizeof item); \
        (list).items[(list).count++] = item;                                             \
    } while (0)

static inline void *with_room(scope *s, void *items, uint32_t count, uint32_t *room, size_t size) {
    if (count < *room) return items;
    *room = 2 * count + 4;
    nnport_scope_spend(s, *room * size / 64);
    void *larger = nnport_scope_alloc(s, *room, size);
    return count ? memcpy(larger, items, count * size) : larger;
}

typedef struct {
    scope *scope;
    model_source *source;
    onnx_file *file;
    wire model;
    name_table names;
    LIST(const onnx_graph *) graphs;
    char lacking[LAST_ERROR_SIZE / 2]; /* what the file needs and cannot have */
} reader;

/* A use of one of the file's functions. */
typedef struct {
    wire function, node;
    const struct context *caller;
} function_call;

/* Where a node stands: a graph, or a call within one. Each has its own names. */
typedef struct context {
    struct draft *graph;
    const struct context *outer; /* whose names it sees too */
    const function_call *call;   /* the innermost, if any */
    uint32_t opset, depth;
} context;

/* Zeroed memory that lasts as long as the index. */
void *nnport_onnx_keep(reader *r, size_t count, size_t size);
#define KEEP(r, type, count) ((type *)nnport_onnx_keep(r, count, sizeof(type)))
const char *nnport_onnx_keep_text(reader *r, wire text);
/* Notes something that is not supported. Reading goes on, so that one refusal names them all. */
void nnport_onnx_lack(reader *r, const char *format, ...) PRINTF_LIKE(2);
/* The version of the standard operators that a model or function names, or `otherwise`. */
uint32_t nnport_onnx_opset(scope *s, wire message, uint32_t field, uint32_t otherwise);

static inline bool is_standard_domain(wire domain) {
    return !domain.length || wire_is(domain, "ai.onnx");
}

static inline bool has_word(const char *words, const char *word) {
    const size_t length = strlen(word);
    for (const char *at = words; at && length && (at = strstr(at, word)); at += length)
        if ((at == words || at[-1] == ' ') && (!at[length] || at[length] == ' ')) return true;
    return false;
}

const onnx_constant *nnport_onnx_read_constant(reader *r, wire tensor);
/* The value of a Constant node with this attribute. */
const onnx_constant *nnport_onnx_constant_of(reader *r, const attribute *a);

/* An attribute, after following any reference to those of a call. */
typedef struct {
    wire name, message; /* the second is NULL if the call leaves it out */
    const context *where;
} found_attribute;

found_attribute nnport_onnx_find_attribute(reader *r, const context *where, wire message);
/* All of it but a graph. */
attribute nnport_onnx_read_attribute(reader *r, const found_attribute *found);

const declaration *nnport_onnx_read_declaration(reader *r, wire value_info);
/* Fills in the file's graphs and the names of its ends. */
void nnport_onnx_read_graphs(reader *r, wire main_graph, uint32_t opset);
/* Makes one operator of each product that dynamic quantisation has spelt out. */
void nnport_onnx_join_dynamic_products(reader *r, onnx_graph *graph);
/* Gives a type to each output that has none. */
void nnport_onnx_infer_outputs(reader *r, const onnx_graph *graph);
/* Checks the main graph's ends, and lists what the file says of itself. */
void nnport_onnx_read_interface(reader *r, wire main_graph);

#endif
