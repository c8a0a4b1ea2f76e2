#include "conform/case.h"

#include <stdio.h>
#include <stdlib.h>

#include "conform/shared.h"

struct allocation {
    struct allocation *older;
    max_align_t data[];
};

void *nnport_case_alloc(test_case *c, size_t count, size_t size) {
    struct allocation *a = calloc(1, saturating_add(sizeof *a, saturating_mul(count, size)));
    if (!a) {
        fputs("nnport: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    a->older = c->allocations;
    c->allocations = a;
    return a->data;
}

void nnport_case_free(test_case *c) {
    for (struct allocation *a = c->allocations, *older; a; a = older) {
        older = a->older;
        free(a);
    }
    *c = (test_case){0};
}

bool nnport_case_has_operation(const test_case *c, int32_t code) {
    for (const case_model *m = c->models; m < c->models + c->model_count; m++)
        for (uint32_t i = 0; i < m->operation_count; i++)
            if (m->operations[i].code == code) return true;
    return false;
}

bool nnport_case_has_type(const test_case *c, int32_t type) {
    for (const case_model *m = c->models; m < c->models + c->model_count; m++)
        for (uint32_t i = 0; i < m->operand_count; i++)
            if (m->operands[i].t.type == type) return true;
    return false;
}

bool nnport_case_has_signed_twin(const test_case *c) {
    /* These read stored values as numbers, or have no signed form. */
    static const int32_t exceptions[] = {
        ANEURALNETWORKS_HASHTABLE_LOOKUP, ANEURALNETWORKS_LSH_PROJECTION, ANEURALNETWORKS_PAD_V2,
        ANEURALNETWORKS_CAST, ANEURALNETWORKS_QUANTIZED_16BIT_LSTM};
    for (size_t i = 0; i < COUNT_OF(exceptions); i++)
        if (nnport_case_has_operation(c, exceptions[i])) return false;
    return !c->extended && c->model_count == 1 && c->models->operation_count == 1 &&
           nnport_case_has_type(c, U8) && !nnport_case_has_type(c, S8);
}

void nnport_case_convert(test_case *c, int32_t from, int32_t to) {
    for (case_operand *o = c->models->operands; o < c->models->operands + c->models->operand_count;
         o++) {
        if (o->t.type != from) continue;
        o->t.type = to;
        o->t.zero_point += to == S8 ? -128 : 128;
        for (size_t i = 0; i < o->length; i++) ((uint8_t *)o->t.data)[i] ^= 0x80;
    }
}

/* ---- Through the API. ---- */

enum { CONSTANT_ALIGNMENT = 8 };

static int share_constants(const case_model *m, ANeuralNetworksMemory **memory, nnport_status *st) {
    size_t length = 0;
    for (const case_operand *o = m->operands; o < m->operands + m->operand_count; o++)
        if (o->in_memory) length += round_up(o->length, CONSTANT_ALIGNMENT);
    if (!length) return 0;
    shared_file file;
    TRY(shared_open(&file, length, st));
    char *at = file.data;
    for (const case_operand *o = m->operands; o < m->operands + m->operand_count; o++) {
        if (!o->in_memory || !o->length) continue;
        memcpy(at, o->t.data, o->length);
        at += round_up(o->length, CONSTANT_ALIGNMENT);
    }
    const int rc =
        api(ANeuralNetworksMemory_createFromFd(length, PROT_READ, file.fd, 0, memory), st);
    shared_close(&file);
    return rc;
}

static int declare(ANeuralNetworksModel *model, int32_t index, const case_operand *o, bool extended,
                   bool open) {
    static const uint32_t unknown[NNPORT_MAX_RANK];
    const tensor *t = &o->t;
    const uint32_t *sizes = !t->shape.rank ? NULL : open && t->type != PC8 ? unknown : t->shape.dim;
    TRY(ANeuralNetworksModel_addOperand(
        model,
        &(ANeuralNetworksOperandType){t->type, t->shape.rank, sizes, t->scale, t->zero_point}));
    if (extended && !t->shape.rank && !type_is_scalar(t->type) && o->lifetime != NNPORT_OMITTED)
        TRY(nnport_model_set_rank_zero(model, index));
    const ANeuralNetworksSymmPerChannelQuantParams channels = {t->channel_dim, o->channel_count,
                                                               t->channel_scales};
    return o->channel_count
               ? ANeuralNetworksModel_setOperandSymmPerChannelQuantParams(model, index, &channels)
               : 0;
}

typedef struct {
    const test_case *c;
    built_case *b;
    bool open_outputs, finished[MAX_CASE_MODELS];
    nnport_status *st;
} builder;

static int build_model(builder *job, uint32_t which);

static int add_operands(builder *job, uint32_t which) {
    const case_model *m = &job->c->models[which];
    ANeuralNetworksModel *model = job->b->models[which];
    size_t offset = 0;
    for (int32_t i = 0; i < (int32_t)m->operand_count; i++) {
        const case_operand *o = &m->operands[i];
        const bool open = job->open_outputs && !which && o->lifetime == NNPORT_OUTPUT;
        if (o->lifetime == NNPORT_SUBGRAPH) TRY(build_model(job, o->subgraph));
        int rc = declare(model, i, o, job->c->extended, open);
        if (rc) return api(rc, job->st);
        if (o->lifetime == NNPORT_SUBGRAPH) {
            rc = ANeuralNetworksModel_setOperandValueFromModel(model, i,
                                                               job->b->models[o->subgraph]);
        } else if (o->in_memory && o->length) {
            rc = ANeuralNetworksModel_setOperandValueFromMemory(model, i, job->b->constants[which],
                                                                offset, o->length);
            offset += round_up(o->length, CONSTANT_ALIGNMENT);
        } else if (o->lifetime == NNPORT_CONSTANT || o->lifetime == NNPORT_OMITTED) {
            rc = ANeuralNetworksModel_setOperandValue(model, i, o->length ? o->t.data : NULL,
                                                      o->length);
        }
        TRY(api(rc, job->st));
    }
    return 0;
}

static int build_model(builder *job, uint32_t which) {
    nnport_status *st = job->st;
    if (job->finished[which]) return 0;
    if (job->b->models[which])
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "subgraph %u refers to itself", which);
    const case_model *m = &job->c->models[which];
    TRY(api(ANeuralNetworksModel_create(&job->b->models[which]), st));
    ANeuralNetworksModel *model = job->b->models[which];
    TRY(api(nnport_model_set_extended(model, job->c->extended), st));
    TRY(share_constants(m, &job->b->constants[which], st));
    TRY(add_operands(job, which));
    for (const case_operation *op = m->operations; op < m->operations + m->operation_count; op++)
        TRY(api(ANeuralNetworksModel_addOperation(model, op->code, op->in.count, op->in.at,
                                                  op->out.count, op->out.at),
                st));
    TRY(api(ANeuralNetworksModel_identifyInputsAndOutputs(model, m->in.count, m->in.at,
                                                          m->out.count, m->out.at),
            st));
    TRY(api(ANeuralNetworksModel_relaxComputationFloat32toFloat16(model, job->c->relaxed && !which),
            st));
    job->finished[which] = true;
    return api(ANeuralNetworksModel_finish(model), st);
}

int nnport_case_build(const test_case *c, bool open_outputs, built_case *b, nnport_status *st) {
    *b = (built_case){0};
    return build_model(&(builder){c, b, open_outputs, .st = st}, 0);
}

void nnport_built_free(built_case *b) {
    for (int i = 0; i < MAX_CASE_MODELS; i++) {
        ANeuralNetworksModel_free(b->models[i]);
        ANeuralNetworksMemory_free(b->constants[i]);
    }
}
