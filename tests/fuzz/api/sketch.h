/* Models of real operations. Each comes from a recipe of the conformance kit, is fitted to the
 * results before it, and may be bent. Shapes are followed all the way, so that no model is too
 * large to run. */
#ifndef NNPORT_TESTS_FUZZ_SKETCH_H
#define NNPORT_TESTS_FUZZ_SKETCH_H

#include "fuzz/api/choices.h"

enum { MAX_OPERANDS = 200, MAX_OPERATIONS = 12, MAX_LIST = 70, MAX_ELEMENTS = 30000 };

typedef struct {
    uint32_t count, at[MAX_LIST];
} list;

typedef struct sketch {
    bool extended;
    uint32_t operand_count, operation_count;
    struct {
        tensor t; /* the true shape; and the value of an input, a constant or a small result */
        nnport_lifetime lifetime;
        const struct sketch *callee;
    } operands[MAX_OPERANDS];
    struct {
        int32_t code;
        list in, out;
    } operations[MAX_OPERATIONS];
    list in, out;
} sketch;

const sketch *draw_sketch(void);

/* Makes the calls that build the sketch, with some sizes left open, and some calls wrong or out of
 * turn. Those may use `memory` and `other`, which may be NULL. */
ANeuralNetworksModel *build_sketch(const sketch *s, ANeuralNetworksMemory *memory,
                                   ANeuralNetworksModel *other);
/* One such wrong call. */
void meddle(ANeuralNetworksModel *model, const sketch *s, ANeuralNetworksMemory *memory,
            ANeuralNetworksModel *other);
/* A memory of a file that holds the bytes at `offset`; NULL if that is refused. */
ANeuralNetworksMemory *memory_holding(const void *bytes, size_t length, size_t offset,
                                      int protection);

#endif
