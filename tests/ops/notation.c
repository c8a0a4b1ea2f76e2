#include "ops/notation.h"

#include <stdio.h>
#include <stdlib.h>

#include "builder/builder.h"
#include "ops/infer.h"
#include "ops/signature.h"
#include "support/check.h"

enum { MAX_OPERANDS = 32, MAX_VALUES = 2 * NNPORT_MAX_RANK };

#define APPEND(text, ...) snprintf((text) + strlen(text), sizeof(text) - strlen(text), __VA_ARGS__)

static const struct {
    const char *name;
    int32_t type;
} type_names[] = {{"f32", F32},   {"f16", F16},     {"i32", I32},       {"i64", I64},
                  {"b8", B8},     {"u8", U8},       {"s8", S8},         {"pc8", PC8},
                  {"sym8", SYM8}, {"sym16", SYM16}, {"int", SCALAR_I32}};

/* Reads the numbers after the mark at `*at`, if it is there. */
static uint32_t read_list(char **at, char mark, double *values) {
    uint32_t count = 0;
    for (; **at == mark; mark = ',') {
        if (*++*at == ']') break;
        values[count++] = strtod(*at, at);
        *at += **at == '?';
    }
    *at += **at == ']';
    return count;
}

static void add_scalar(nnport_builder *b, int32_t index, const char *word) {
    nnport_status st;
    const int32_t integer = (int32_t)strtol(word, NULL, 10);
    const float real = strtof(word, NULL);
    const bool truth = *word == 't';
    const int32_t type = strchr("tf", *word) ? SCALAR_BOOL
                         : strchr(word, '.') ? SCALAR_F32
                                             : SCALAR_I32;
    const void *value = type == SCALAR_BOOL  ? (const void *)&truth
                        : type == SCALAR_F32 ? (const void *)&real
                                             : &integer;
    assert_int_equal(nnport_builder_add_operand(b, &(ANeuralNetworksOperandType){type}, &st), 0);
    assert_int_equal(nnport_builder_set_value(b, index, value, type_size(type), &st), 0);
}

static void set_integers(nnport_builder *b, int32_t index, int32_t type, const double *values,
                         uint32_t count) {
    nnport_status st;
    int32_t narrow[MAX_VALUES];
    int64_t wide[MAX_VALUES];
    for (uint32_t i = 0; i < count; i++) narrow[i] = (int32_t)(wide[i] = (int64_t)values[i]);
    const void *data = !count ? NULL : type == I64 ? (const void *)wide : narrow;
    assert_int_equal(nnport_builder_set_value(b, index, data, count * type_size(type), &st), 0);
}

/* Returns whether the operand has been given a value or omitted. */
static bool add_tensor(nnport_builder *b, int32_t index, char *at) {
    nnport_status st;
    ANeuralNetworksOperandType type = {I32};
    for (size_t i = 0; i < COUNT_OF(type_names); i++)
        if (!strncmp(at, type_names[i].name, strlen(type_names[i].name)))
            type.type = type_names[i].type;
    at += strcspn(at, "[@!{");
    const bool rank_zero = !strncmp(at, "[]", 2), listed = *at == '{';
    double sizes[NNPORT_MAX_RANK], quantisation[2] = {0}, values[MAX_VALUES];
    type.dimensionCount = read_list(&at, '[', sizes);
    const bool quantised = read_list(&at, '@', quantisation);
    const uint32_t count = read_list(&at, listed ? '{' : '=', values);
    if (listed) sizes[type.dimensionCount++] = count;
    uint32_t dims[NNPORT_MAX_RANK] = {0};
    for (uint32_t i = 0; i < type.dimensionCount; i++) dims[i] = (uint32_t)sizes[i];
    type.dimensions = type.dimensionCount ? dims : NULL;
    type.scale = type.type == PC8 ? 0 : (float)quantisation[0];
    type.zeroPoint = (int32_t)quantisation[1];
    if (nnport_builder_add_operand(b, &type, &st)) fail_msg("%s", st.why);
    if (rank_zero) assert_int_equal(nnport_builder_set_rank_zero(b, index, &st), 0);
    if (type.type == PC8 && quantised) {
        const float scales[] = {1, 1, 1, 1, 1, 1, 1, 1};
        const uint32_t axis = (uint32_t)quantisation[0];
        const ANeuralNetworksSymmPerChannelQuantParams params = {axis, dims[axis], scales};
        assert_int_equal(nnport_builder_set_channel_scales(b, index, &params, &st), 0);
    }
    if (count || *at == '!') set_integers(b, index, type.type, values, count);
    return count || *at == '!';
}

static void infer(const nnport_graph *graph, outcome *o) {
    const nnport_operation *operation = graph->operations;
    tensor in[MAX_OPERANDS] = {{0}}, *out = in + operation->input_count;
    for (uint32_t i = 0; i < graph->operand_count; i++) {
        in[i] = tensor_of(graph, i);
        for (uint32_t j = 0; j < NNPORT_MAX_RANK && i < operation->input_count; j++)
            if (in[i].shape.dim[j] == NNPORT_UNKNOWN) in[i].shape.dim[j] = 0;
    }
    normal_form form;
    nnport_status st;
    const int rc = nnport_infer(graph, operation, in, out, &form, &st);
    if (rc) {
        assert_true(rc == ANEURALNETWORKS_OP_FAILED || rc == ANEURALNETWORKS_BAD_DATA);
        APPEND(o->result, "%s: %s", rc == ANEURALNETWORKS_OP_FAILED ? "failed" : "bad data",
               st.why);
        return;
    }
    for (uint32_t i = 0; i < operation->output_count; i++)
        APPEND(o->result, "%s", SHAPE_TEXT(&out[i].shape));
    for (uint32_t i = 0; i < (form.count ? form.count : operation->input_count); i++) {
        const tensor *t = form.count ? &form.in[i] : &in[i];
        for (size_t j = 0; t->data && t->type != SCALAR_F32 && j < shape_count(&t->shape); j++)
            APPEND(o->parameters, "%s%d", *o->parameters ? " " : "",
                   t->type == SCALAR_BOOL ? *(uint8_t *)t->data : ((int32_t *)t->data)[j]);
    }
}

static int32_t code_named(const char *name) {
    for (size_t i = 0; nnport_op_row_at(i); i++)
        if (!strcmp(nnport_op_row_at(i)->name, name)) return nnport_op_row_at(i)->code;
    fail_msg("no operation is named %s", name);
    return -1;
}

outcome try_operation(const char *line) {
    char text[400] = "", *rest = text;
    APPEND(text, "%s", line);
    nnport_status st;
    nnport_builder *b = nnport_builder_create();
    const bool extended = !strncmp(line, "extended ", 9);
    assert_int_equal(nnport_builder_set_extended(b, extended, &st), 0);
    if (extended) strsep(&rest, " ");
    const int32_t code = code_named(strsep(&rest, " "));

    uint32_t all[MAX_OPERANDS], open[MAX_OPERANDS], count = 0, open_count = 0, inputs = 0;
    for (char *word; (word = strsep(&rest, " "));) {
        if (!strcmp(word, "->")) {
            inputs = count;
            continue;
        }
        if (strchr("-0123456789t", *word) || !strcmp(word, "false"))
            add_scalar(b, (int32_t)count, word);
        else if (!add_tensor(b, (int32_t)count, word) && !inputs)
            open[open_count++] = count;
        all[count] = count;
        count++;
    }
    outcome o = {""};
    const nnport_graph *graph;
    if (nnport_builder_add_operation(b, code, inputs, all, count - inputs, all + inputs, &st)) {
        assert_int_equal(st.code, ANEURALNETWORKS_BAD_DATA);
        APPEND(o.result, "add: %s", st.why);
    } else if ((open_count &&
                nnport_builder_identify(b, open_count, open, count - inputs, all + inputs, &st)) ||
               nnport_builder_finish(b, &graph, &st)) {
        fail_msg("%s: %s", line, st.why);
    } else {
        o.level = nnport_operation_level(graph, graph->operations);
        infer(graph, &o);
    }
    nnport_builder_free(b);
    return o;
}
