/* Prints docs/operations.md, from the operation table and the built-in drivers' answers. */
#include <stdio.h>
#include <stdlib.h>

#include "drivers/cpu/cpu.h"
#include "drivers/reference/reference.h"
#include "ops/lone.h"
#include "ops/sample.h"
#include "ops/signature.h"

enum { MAX_OPERANDS = 80, MAX_ROWS = 512, SAMPLES = 24 };

static const char introduction[] =
    "# Operations\n\n"
    "This page is generated from the operation table in `src/ops/` and from the built-in "
    "drivers' answers:\n"
    "`cmake --build build --target update-operations-page`, in a build with tests. "
    "[semantics.md](semantics.md) gives\ntheir results, and the rules of extended models.\n\n";

static const char about_support[] =
    "\n## Types, feature levels and devices\n\n"
    "The types are those of T, the operation's main type. Each follows the lowest feature level "
    "that has it; a layout\n"
    "flag, an unknown rank and some quantisations raise that level. `ext` means extended models "
    "only. A star means that\nthe device takes only some forms: it depends on the other operands' "
    "types, on shapes or on constants. Even without one, a\ndevice may decline an unusual size, "
    "and `nnport inspect` then says why. The runtime runs IF and WHILE itself, and places\n"
    "the models that they refer to like any other.\n\n"
    "| Operation | Types | `nnport-cpu` | `nnapi-reference` |\n|---|---|---|---|\n";

static const char about_operands[] =
    "\n## Operands\n\n"
    "An operand without a type is a tensor of type T. `real` is `half` if T is f16, and otherwise "
    "`float`. A list may\n"
    "end at a `[`, and a scalar left off has the value after its `=`. `?` marks an operand that "
    "may have no value, "
    "and\n"
    "`...` one that repeats. Where there are two input lists, drivers get the first, in full.\n\n"
    "| Operation | Inputs | Outputs | Types of T / U / V |\n|---|---|---|---|\n";

static const struct {
    int32_t type;
    const char *name;
} types[] = {
    {F32, "f32"},
    {F16, "f16"},
    {I32, "i32"},
    {I64, "i64"},
    {B8, "b8"},
    {U8, "u8"},
    {S8, "s8"},
    {SYM8, "sym8"},
    {PC8, "pc8"},
    {SYM16, "sym16"},
    {U16, "u16"},
    {F64, "f64"},
    {U32, "u32"},
    {U64, "u64"},
    {S16, "s16"},
    {BF16, "bf16"},
    {C64, "c64"},
    {C128, "c128"},
    {SCALAR_F32, "float"},
    {SCALAR_F16, "half"},
    {SCALAR_I32, "int"},
    {SCALAR_BOOL, "bool"},
    {ANEURALNETWORKS_MODEL, "model"},
};

static void print_types(uint32_t set, uint32_t starred) {
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (set >> types[i].type & 1)
            printf(" %s%s", types[i].name, starred >> types[i].type & 1 ? "\\*" : "");
}

/* ---- Support. ---- */

static const nnport_driver *const drivers[] = {&nnport_cpu_driver, &nnport_reference_driver};

static uint32_t flags[COUNT_OF(drivers)];

/* Sets of T. */
typedef struct {
    uint32_t at_level[EXTENDED + 1], taken[COUNT_OF(drivers)], declined[COUNT_OF(drivers)];
} support;

static void die(const op_row *row, const nnport_status *st) {
    fprintf(stderr, "%s: %s\n", row ? row->name : "describe", st->why);
    exit(1);
}

/* The shortest list, with as little known as may be. Returns its length, and raises `level` for the
 * types in it. */
static uint32_t declare(const op_row *row, const op_operand *list, const int32_t *variables,
                        tensor *t, int *level) {
    static const float scale = 1;
    uint32_t count = 0;
    for (const op_operand *entry = list; entry->name && !(entry->flags & MAY_END);
         entry++, count++) {
        const int32_t real = variables[0] == F16 ? SCALAR_F16 : SCALAR_F32;
        const int32_t type = entry->type >= 0           ? entry->type
                             : entry->type == TYPE_REAL ? real
                                                        : variables[TYPE_T - entry->type];
        t[count] = (tensor){.type = type,
                            .shape.rank = type_is_scalar(type) ? 0 : NNPORT_UNKNOWN,
                            .scale = type_is_quantised(type) ? 0.5f : 0};
        if (type == PC8)
            t[count] =
                (tensor){.type = PC8,
                         .shape = {4, {1, 1, 1, 1}},
                         .channel_scales = &scale,
                         .channel_dim = row->code == ANEURALNETWORKS_DEPTHWISE_CONV_2D ? 3 : 0};
        *level = MAX(*level, nnport_type_level(type));
    }
    return count;
}

static bool takes(const nnport_driver *driver, const nnport_graph *graph) {
    for (uint32_t i = 0; i < graph->operand_count; i++)
        if (type_is_rare(graph->operands[i].type) &&
            !(flags[driver != *drivers] & NNPORT_TAKES_ALL_TYPES))
            return false;
    nnport_verdict verdict = {0};
    nnport_status st;
    if (driver->supports(driver->context, graph, &verdict, &st))
        die(nnport_op_row(graph->operations->code), &st);
    return verdict.taken;
}

typedef struct {
    void *blocks[2 * MAX_OPERANDS];
    size_t count;
} heap;

static void *allocate(void *owner, size_t count, size_t size) {
    heap *h = owner;
    void *block = calloc(count + 1, size);
    if (!block) abort();
    h->blocks[h->count++] = block;
    return block;
}

/* With known shapes, and every input but the first a constant. */
static bool takes_sample(const nnport_driver *driver, sampler *s) {
    nnport_status st;
    const op_call call = {s->row->code, s->in_count, s->out_count, s->in, s->out, &st, s->extended};
    nnport_graph *lone;
    if (nnport_lone_operation(&call, &lone)) die(s->row, &st);
    nnport_operand operands[MAX_OPERANDS];
    nnport_pool pools[2 * MAX_OPERANDS];
    nnport_graph graph = *lone;
    graph.operands = memcpy(operands, lone->operands, lone->operand_count * sizeof *operands);
    graph.pools = memcpy(pools, lone->pools, lone->pool_count * sizeof *pools);
    for (uint32_t i = INPUT + 1; i < s->in_count; i++) {
        const tensor *t = &s->in[i];
        if (t->omitted) continue;
        const uint32_t length = (uint32_t)(shape_count(&t->shape) * type_size(t->type));
        operands[i].lifetime = NNPORT_CONSTANT;
        operands[i].value = (nnport_span){graph.pool_count, length};
        pools[graph.pool_count++] = (nnport_pool){t->data, length, .fd = -1};
    }
    const bool taken = takes(driver, &graph);
    free(lone);
    return taken;
}

static bool takes_some_sample(const nnport_driver *driver, const op_row *row, bool extended,
                              const int32_t *variables) {
    dice d = dice_for(0, row->name);
    bool taken = false;
    for (int i = 0; i < SAMPLES && !taken; i++) {
        heap h = {0};
        nnport_status st;
        sampler s = {row, variables, extended, .dice = &d, .allocate = allocate, .owner = &h};
        taken = !nnport_draw_sample(&s, &st) && takes_sample(driver, &s);
        while (h.count) free(h.blocks[--h.count]);
    }
    return taken;
}

static void ask(const op_row *row, int level, const int32_t *variables, support *s) {
    tensor operands[MAX_OPERANDS];
    nnport_status st;
    op_call call = {row->code, declare(row, row->in, variables, operands, &level), .in = operands,
                    .st = &st};
    call.out = operands + call.in_count;
    call.out_count = declare(row, row->out, variables, call.out, &level);
    call.extended = level == EXTENDED;
    s->at_level[level] |= 1u << variables[0];
    nnport_graph *graph;
    if (nnport_lone_operation(&call, &graph)) die(row, &st);
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        const bool always = takes(drivers[i], graph);
        if (!always) s->declined[i] |= 1u << variables[0];
        if (always || takes_some_sample(drivers[i], row, call.extended, variables))
            s->taken[i] |= 1u << variables[0];
    }
    free(graph);
}

/* An unused variable goes round once. */
#define EACH(rest, set) for (uint32_t rest = MAX(set, 1); (rest); (rest) &= (rest)-1)

static void print_support(const op_row *row) {
    if (row->flags & CONTROL_FLOW) {
        printf("| %s | **4** any | | |\n", row->name);
        return;
    }
    support s = {{0}};
    for (const op_typing *typing = row->types; typing->level; typing++)
        EACH (t, typing->t)
            EACH (u, typing->u)
                EACH (v, typing->v)
                    ask(row, typing->level,
                        (int32_t[]){__builtin_ctz(t), __builtin_ctz(u), __builtin_ctz(v)}, &s);
    printf("| %s |", row->name);
    uint32_t all = 0;
    for (int level = 1; level <= EXTENDED; level++) {
        if (s.at_level[level] & ~all) printf(level == EXTENDED ? " **ext**" : " **%d**", level);
        print_types(s.at_level[level] & ~all, 0);
        all |= s.at_level[level];
    }
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        printf(" |%s", !s.declined[i] ? " all" : !s.taken[i] ? " none" : "");
        if (s.declined[i]) print_types(s.taken[i], s.declined[i]);
    }
    puts(" |");
}

/* ---- Operands. ---- */

static void print_list(const op_operand *list) {
    static const char *const variables[] = {"", ": U", ": V", ": real", ": any"};
    int open = 0;
    for (const op_operand *entry = list; entry->name; entry++) {
        open += !!(entry->flags & MAY_END);
        printf("%s%s%s%s", entry->flags & MAY_END ? " [" : "", entry == list ? " `" : ", ",
               entry->name, entry->flags & OPTIONAL ? "?" : "");
        printf("%s", entry->type < 0 ? variables[TYPE_T - entry->type] : ":");
        if (entry->type >= 0) print_types(1u << entry->type, 0);
        if (open && type_is_scalar(entry->type)) printf(" = %d", entry->fallback);
        if (entry->flags & REPEATS) printf("...");
    }
    printf("%.*s`", open, "]]]]]]]]");
}

static void print_operands(const op_row *row) {
    printf("| %s |", row->name);
    print_list(row->in);
    if (row->implicit_in) {
        printf("<br>or");
        print_list(row->implicit_in);
    }
    printf(" |");
    print_list(row->out);
    printf(" |");
    for (const op_typing *typing = row->types; typing && typing->u; typing++) {
        printf("%s%s", typing == row->types ? "" : "<br>",
               typing->level == EXTENDED ? " **ext**" : "");
        print_types(typing->t, 0);
        printf(" /");
        print_types(typing->u, 0);
        if (typing->v) printf(" /");
        print_types(typing->v, 0);
    }
    puts(" |");
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const op_row *)a)->name, ((const op_row *)b)->name);
}

int main(void) {
    static const nnport_host host = {sizeof host};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        nnport_device_info info = {sizeof info};
        nnport_status st;
        if (drivers[i]->describe(drivers[i]->context, &host, &info, &st)) die(NULL, &st);
        flags[i] = info.flags;
    }
    static op_row rows[MAX_ROWS];
    size_t count = 0;
    for (; count < MAX_ROWS && nnport_op_row_at(count); count++)
        rows[count] = *nnport_op_row_at(count);
    qsort(rows, count, sizeof *rows, by_name);

    printf("%s| Short name | Operand type |\n|---|---|\n", introduction);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        printf("| %s | `%s` |\n", types[i].name, nnport_type_name(types[i].type));
    fputs(about_support, stdout);
    for (size_t i = 0; i < count; i++) print_support(&rows[i]);
    fputs(about_operands, stdout);
    for (size_t i = 0; i < count; i++) print_operands(&rows[i]);
    return fflush(stdout) != 0;
}
