/* Random models of integer vectors whose lengths depend on the input's length and on its data.
 * However they are folded, cut and planned, the answers are those of doing each operation
 * in turn. */
#include <nnport/ops.h>
#include <stdlib.h>

#include "runtime/spy.h"

enum { NODES = 24, OUTPUTS = 3, MAX_LENGTH = 12 };
enum { NEGATE, ADD_LARGEST, JOIN, UNIQUE, LENGTH, CUT_TO_LENGTH, CUT_TO_LARGEST, KINDS };

typedef struct {
    int kind, a, b;
} node;

typedef struct {
    uint32_t length;
    int32_t at[2 * MAX_LENGTH];
} vector;

#define INTS TENSOR(INT32, 0)

static uint32_t length_of(Model *m, uint32_t x) {
    return add_operation(m, NNPORT_OP_SHAPE, INTS, LIST(x));
}

static uint32_t largest_of(Model *m, uint32_t x) {
    return OPERATION(m, REDUCE_MAX, INTS, x, add_ints(m, LIST(0)),
                     add_constant(m, PLAIN(BOOL), &(bool){true}, 1));
}

/* The first `limit` elements, or all if there are fewer, but at least one. */
static uint32_t cut(Model *m, uint32_t x, uint32_t limit) {
    const uint32_t size = OPERATION(m, MINIMUM, INTS, length_of(m, x), limit);
    return OPERATION(m, SLICE, INTS, x, add_ints(m, LIST(0)),
                     OPERATION(m, MAXIMUM, INTS, size, add_ints(m, LIST(1))));
}

static uint32_t build(Model *m, int kind, uint32_t a, uint32_t b) {
    switch (kind) {
    case NEGATE:
        return add_binary(m, ANEURALNETWORKS_MUL, a, add_ints(m, LIST((uint32_t)-1)), INTS);
    case ADD_LARGEST: return add_binary(m, ANEURALNETWORKS_ADD, a, largest_of(m, b), INTS);
    case JOIN:
        return cut(m, OPERATION(m, CONCATENATION, INTS, a, b, add_int(m, 0)),
                   add_ints(m, LIST(MAX_LENGTH)));
    case LENGTH: return length_of(m, a);
    case CUT_TO_LENGTH: return cut(m, a, length_of(m, b));
    case CUT_TO_LARGEST: return cut(m, a, largest_of(m, b));
    default: break;
    }
    const uint32_t unique = add_operand(m, INTS);
    OK(Model_addOperation(m, NNPORT_OP_UNIQUE, LIST(a), LIST(unique, add_operand(m, INTS))));
    return unique;
}

static vector simulate(int kind, const vector *a, const vector *b) {
    int32_t largest = INT32_MIN;
    for (uint32_t i = 0; i < b->length; i++) largest = b->at[i] > largest ? b->at[i] : largest;
    if (kind == LENGTH) return (vector){1, {(int32_t)a->length}};
    vector y = {0};
    for (uint32_t i = 0; i < a->length; i++) {
        uint32_t first = 0;
        while (a->at[first] != a->at[i]) first++;
        if (kind == UNIQUE && first < i) continue;
        y.at[y.length++] = kind == NEGATE        ? -a->at[i]
                           : kind == ADD_LARGEST ? a->at[i] + largest
                                                 : a->at[i];
    }
    for (uint32_t i = 0; kind == JOIN && i < b->length; i++) y.at[y.length++] = b->at[i];
    const int32_t limit = kind == CUT_TO_LENGTH    ? (int32_t)b->length
                          : kind == CUT_TO_LARGEST ? largest
                                                   : MAX_LENGTH;
    while (y.length > 1 && (int32_t)y.length > limit) y.length--;
    return y;
}

static void run(Compilation *c, const node *nodes, const int *picked, unsigned *seed) {
    vector v[NODES] = {{1 + rand_r(seed) % 6}};
    for (uint32_t i = 0; i < v[0].length; i++) v[0].at[i] = rand_r(seed) % 5;
    for (int i = 1; i < NODES; i++) v[i] = simulate(nodes[i].kind, &v[nodes[i].a], &v[nodes[i].b]);

    int32_t out[OUTPUTS][MAX_LENGTH];
    const size_t room = 1 + rand_r(seed) % MAX_LENGTH, bytes = room * sizeof(int32_t);
    Execution *e =
        bind_all(c, BUFFERS({v[0].at, v[0].length * sizeof(int32_t), TENSOR(INT32, v[0].length)}),
                 BUFFERS({out[0], bytes}, {out[1], bytes}, {out[2], bytes}));
    int codes[OUTPUTS], code = 0;
    for (int i = 0; i < OUTPUTS; i++)
        code |= codes[i] =
            v[picked[i]].length > room ? ANEURALNETWORKS_OUTPUT_INSUFFICIENT_SIZE : 0;
    EXPECT(code, ANeuralNetworksExecution_compute(e));
    for (int i = 0; i < OUTPUTS; i++) {
        const vector *expected = &v[picked[i]];
        check_shape(e, i, codes[i], 1, &expected->length);
        if (!code) assert_memory_equal(out[i], expected->at, expected->length * sizeof(int32_t));
    }
}

API_TEST(random_dynamic_models_give_the_plain_answers) {
    for (unsigned round = 0; round < 300; round++) {
        unsigned seed = round;
        Model *m = extended_model();
        node nodes[NODES];
        uint32_t operands[NODES] = {add_operand(m, INTS)};
        /* Later kinds cut the model more often, so some rounds go without them. */
        const int kinds = round % 2 ? KINDS : 2 + (int)round / 2 % (KINDS - 1);
        for (int i = 1; i < NODES; i++) {
            const node n = nodes[i] = (node){
                rand_r(&seed) % kinds, i - 1 - rand_r(&seed) % (i < 4 ? i : 4), rand_r(&seed) % i};
            operands[i] = build(m, n.kind, operands[n.a], operands[n.b]);
        }
        const int picked[OUTPUTS] = {1 + rand_r(&seed) % 10, 11 + rand_r(&seed) % 10, NODES - 1};
        finish_model(m, 1, operands,
                     LIST(operands[picked[0]], operands[picked[1]], operands[picked[2]]));
        Compilation *c = compile_for_spies(m);
        for (int i = 0; i < 8; i++) run(c, nodes, picked, &seed);
        drop_all();
    }
}
