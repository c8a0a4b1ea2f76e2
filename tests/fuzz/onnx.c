/* Opens an .onnx file and, if it is small, runs it, resizes it and runs it again. */
#include "base/pages.h"
#include "fuzz.h"
#include "import/onnx/operators.h"
#include "import/onnx/wire.h"

enum { MAX_ELEMENTS = 1 << 14, MAX_BYTES = 4 << 20, MAX_OPERATIONS = 1000 };

/* A model may ask for any amount of memory, even in the middle of a run. It must
 * then be refused. */
// NOLINTBEGIN(bugprone-reserved-identifier)
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=32:quarantine_size_mb=16:"
           "malloc_context_size=6";
}

__typeof__(nnport_map_pages) __real_nnport_map_pages, __wrap_nnport_map_pages;
void *__wrap_nnport_map_pages(size_t bytes, size_t needed) {
    return needed > MAX_BYTES ? NULL : __real_nnport_map_pages(bytes, needed);
}

__typeof__(nnport_borrow_arena) __real_nnport_borrow_arena, __wrap_nnport_borrow_arena;
arena *__wrap_nnport_borrow_arena(arenas *all, size_t bytes, size_t needed) {
    return needed > MAX_BYTES ? NULL : __real_nnport_borrow_arena(all, bytes, needed);
}
// NOLINTEND(bugprone-reserved-identifier)

static bool succeeds(int result) {
    REQUIRE(!result || (*nnport_last_error() && !strchr(nnport_last_error(), '\n')));
    return !result;
}

/* A valid model may take any time. */
static bool is_small(const nnport_signature *signature) {
    const nnport_graph *graph;
    if (nnport_model_get_graph(nnport_signature_model(signature), &graph)) return true;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        const nnport_shape *shape = &graph->operands[i].shape;
        if (shape_is_known(shape) && shape_count(shape) > MAX_ELEMENTS) return false;
    }
    return graph->operation_count <= MAX_OPERATIONS;
}

/* Integers are small, so that they serve as sizes and indices. */
static void fill(const nnport_signature_tensor *t) {
    const nnport_dtype_info *type = nnport_dtype_get_info(t->dtype);
    memset(t->data, 0, t->length);
    for (size_t i = 0; i < t->length / type->size; i++)
        if (t->dtype == NNPORT_DTYPE_FLOAT32)
            ((float *)t->data)[i] = (float)(i * 7 % 5) - 1.5f;
        else
            ((uint8_t *)t->data)[i * type->size] = (i + 1) % (type->kind == 'b' ? 2 : 3);
}

static void run(nnport_signature *signature) {
    const nnport_signature_tensor *t;
    for (uint32_t i = 0; (t = nnport_signature_input(signature, i)); i++) {
        if (shape_count(&t->shape) > MAX_ELEMENTS) return;
        fill(t);
    }
    if (!succeeds(nnport_signature_prepare(signature)) || !is_small(signature) ||
        !succeeds(nnport_signature_run(signature, NULL, NULL)))
        return;
    for (uint32_t i = 0; (t = nnport_signature_output(signature, i)); i++) {
        REQUIRE(shape_is_known(&t->shape));
        REQUIRE(shape_count(&t->shape) * nnport_dtype_get_info(t->dtype)->size == t->length);
    }
}

static void use(nnport_signature *signature) {
    nnport_signature_set_time_limit(signature, 50000000); /* a loop need not end */
    run(signature);
    const nnport_signature_tensor *t = nnport_signature_input(signature, 0);
    if (!t || !t->shape.rank) return;
    nnport_shape shape = t->shape;
    shape.dim[t->dynamic_dims ? __builtin_ctz(t->dynamic_dims) : 0] += 2;
    if (succeeds(nnport_signature_resize(signature, 0, &shape))) run(signature);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const nnport_module_options options = {sizeof options, .threads = 1};
    nnport_module *module;
    nnport_session *session = NULL;
    nnport_signature *signature = NULL;
    if (!succeeds(nnport_module_open_bytes(data, size, &options, &module))) return 0;
    if (succeeds(nnport_session_create(module, &session)) &&
        succeeds(nnport_signature_create_for_graph(session, 0, &signature)))
        use(signature);
    nnport_signature_free(signature);
    nnport_session_free(session);
    nnport_module_free(module);
    return 0;
}

/* ---- A change of length would spoil every message around it, so most changes go down to one
 * field, and mend the lengths on their way up. ---- */

enum { ROOM = 64 }; /* by which a field may grow, besides a copy of it */

typedef struct {
    uint8_t *at;
    size_t length;
} buffer;

static void append(buffer *to, const void *data, size_t length) {
    if (length) memcpy(to->at + to->length, data, length);
    to->length += length;
}

static void append_varint(buffer *to, uint64_t number) {
    for (; number > 0x7f; number >>= 7) to->at[to->length++] = (uint8_t)(number | 0x80);
    to->at[to->length++] = (uint8_t)number;
}

static void count_fields(scope *s, void *message) { nnport_wire_count(s, *(wire *)message, 0); }
static bool is_message(wire content) {
    return content.length && !nnport_scope_run("", count_fields, &content);
}

static uint32_t roll(unsigned *seed, size_t sides) { return (uint32_t)(rand_r(seed) / 8 % sides); }

static int64_t other_number(int64_t old, unsigned *seed) {
    static const int64_t edges[] = {255,       4096,      65536,     INT32_MAX,
                                    1LL << 32, INT64_MAX, INT64_MIN, -INT32_MAX};
    switch (roll(seed, 4)) {
    case 0: return edges[roll(seed, COUNT_OF(edges))];
    case 1: return (int64_t)((uint64_t)old + roll(seed, 3) - 1);
    default: return (int64_t)roll(seed, 18) - 4;
    }
}

static const char *some_operator(unsigned *seed) {
    size_t families = 1, rows = 1; /* none is empty */
    while (nnport_onnx_families[families]) families++;
    const operator_row *family = nnport_onnx_families[roll(seed, families)];
    while (family[rows].name) rows++;
    return family[roll(seed, rows)].name;
}

static buffer changed_message(scope *s, wire message, unsigned *seed);

static buffer changed_content(scope *s, const wire_field *field, unsigned *seed) {
    const wire old = field->bytes;
    if (is_message(old) && roll(seed, 32)) return changed_message(s, old, seed);
    buffer content = {NEW(s, uint8_t, old.length + ROOM)};
    if (field->number == NODE_OPERATOR && roll(seed, 4)) {
        const char *name = some_operator(seed);
        append(&content, name, strlen(name));
        return content;
    }
    append(&content, old.at, old.length);
    if (field->number == TENSOR_RAW && old.length >= 8) {
        const int64_t number = other_number(0, seed);
        memcpy(content.at + 8 * (size_t)roll(seed, old.length / 8), &number, sizeof number);
    } else {
        content.length = LLVMFuzzerMutate(content.at, old.length, old.length + 8);
    }
    return content;
}

/* A field's chance grows with its length, up to that of a node. */
static buffer changed_message(scope *s, wire message, unsigned *seed) {
    enum { DELIMITED = 2 };
    wire_field chosen = {0};
    const uint8_t *start = message.at, *next = message.at;
    size_t total = 0;
    EACH_FIELD (s, field, message) {
        const size_t weight = 4 + MIN(field.bytes.length, field.number == MODEL_GRAPH ? 400 : 40);
        total += weight;
        if (roll(seed, total) < weight) {
            chosen = field;
            start = next;
        }
        next = field.rest.at;
    }
    const wire whole = {start, (size_t)(chosen.rest.at - start)};
    const uint32_t kind = *start & 7, way = roll(seed, 24);
    buffer result = {NEW(s, uint8_t, 2 * message.length + 8 * (size_t)ROOM)};
    append(&result, message.at, (size_t)(start - message.at));
    if (way < 2) {
        for (uint32_t copy = 0; copy < 2 * way; copy++) append(&result, whole.at, whole.length);
    } else if (kind == DELIMITED) {
        const buffer content = changed_content(s, &chosen, seed);
        append_varint(&result, chosen.number << 3 | kind);
        append_varint(&result, content.length);
        append(&result, content.at, content.length);
    } else if (kind) {
        append(&result, whole.at, whole.length);
        LLVMFuzzerMutate(result.at + result.length - 4, 4, 4);
    } else {
        append_varint(&result, chosen.number << 3);
        append_varint(&result, (uint64_t)other_number(chosen.integer, seed));
    }
    append(&result, chosen.rest.at, chosen.rest.length);
    return result;
}

typedef struct {
    buffer file;
    size_t most;
    unsigned seed;
} mutation;

static void mutate(scope *s, void *argument) {
    mutation *m = argument;
    const buffer changed = changed_message(s, (wire){m->file.at, m->file.length}, &m->seed);
    if (changed.length > m->most) return;
    m->file.length = 0;
    append(&m->file, changed.at, changed.length);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    mutation m = {{data, size}, max_size, seed};
    if (!is_message((wire){data, size}) || !roll(&m.seed, 32))
        return LLVMFuzzerMutate(data, size, max_size);
    nnport_scope_run("", mutate, &m);
    return m.file.length;
}
