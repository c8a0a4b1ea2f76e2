#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/api/sketch.h"

ANeuralNetworksMemory *memory_holding(const void *bytes, size_t length, size_t offset,
                                      int protection) {
    ANeuralNetworksMemory *memory = NULL;
    const int fd = memfd_create("fuzz", MFD_CLOEXEC);
    REQUIRE(pwrite(fd, bytes, length, (off_t)offset) == (ssize_t)length);
    CALL(Memory_createFromFd(offset + length + rarely(), rarely() ? (int)pick(8) : protection, fd,
                             0, &memory));
    close(fd);
    return memory;
}

static list pick_list(const sketch *s) {
    list l = {pick(5)};
    for (uint32_t i = 0; i < l.count; i++) l.at[i] = (uint32_t)pick_index(s->operand_count + 2);
    return l;
}

/* Values stay small here, as nothing follows the shapes that they lead to. */
void meddle(ANeuralNetworksModel *model, const sketch *s, ANeuralNetworksMemory *memory,
            ANeuralNetworksModel *other) {
    const int32_t index = pick_index(s->operand_count), numbers[] = {(int32_t)pick(6) - 2, 1, 0, 2};
    const uint32_t sizes[NNPORT_MAX_RANK + 1] = {pick(4), pick(4), 1, rarely() ? UINT32_MAX : 2};
    const uint32_t rank = sometimes() ? pick(COUNT_OF(sizes) + 1) : 0,
                   length = pick(sizeof numbers + 1);
    const list in = pick_list(s), out = pick_list(s);
    const float scales[] = {1, 2, (float)numbers[0]};
    int32_t code = (int32_t)pick(120);
    switch (pick(11)) {
    case 0:
        CALL(Model_addOperand(
            model, &(ANeuralNetworksOperandType){code % 18, rank, rank ? sizes : NULL, scales[2]}));
        break;
    case 1: CALL(Model_setOperandValue(model, index, length ? numbers : NULL, length)); break;
    case 2:
        CALL(Model_setOperandValueFromMemory(model, index, memory, SIZE_MAX - pick(4), length));
        break;
    case 3: CALL(Model_setOperandValueFromModel(model, index, other)); break;
    case 4:
        CALL(Model_setOperandSymmPerChannelQuantParams(
            model, index, &(ANeuralNetworksSymmPerChannelQuantParams){rank, length % 4, scales}));
        break;
    case 5:
        CALL(Model_setOperandExtensionData(model, index, length ? numbers : NULL, length));
        break;
    case 6:
        if (sometimes())
            CALL(Model_getExtensionOperationType(model, sometimes() ? "a.b" : "nnport.ops",
                                                 (uint16_t)code, &code));
        CALL(Model_addOperation(model, code, in.count, in.at, out.count, out.at));
        break;
    case 7: CALL(Model_identifyInputsAndOutputs(model, in.count, in.at, out.count, out.at)); break;
    case 8: CHECKED(nnport_model_set_rank_zero(model, index)); break;
    case 9: CHECKED(nnport_model_set_extended(model, length & 1)); break;
    default: CALL(Model_finish(model));
    }
}

/* Bit i of `open` leaves size i unknown; all of them, the rank. */
static void declare(ANeuralNetworksModel *model, int32_t index, const tensor *t, bool extended,
                    uint32_t open) {
    uint32_t sizes[NNPORT_MAX_RANK];
    const uint32_t rank = open == UINT8_MAX && !t->channel_scales ? 0 : t->shape.rank;
    for (uint32_t i = 0; i < rank; i++)
        sizes[i] = open >> i & 1 && !t->channel_scales ? 0 : t->shape.dim[i];
    CALL(Model_addOperand(model, &(ANeuralNetworksOperandType){t->type, rank, rank ? sizes : NULL,
                                                               t->scale, t->zero_point}));
    if (extended && !t->shape.rank && !t->omitted && !type_is_scalar(t->type) && type_size(t->type))
        CHECKED(nnport_model_set_rank_zero(model, index));
    if (!t->channel_scales) return;
    const ANeuralNetworksSymmPerChannelQuantParams channels = {
        t->channel_dim, t->shape.dim[t->channel_dim], t->channel_scales};
    CALL(Model_setOperandSymmPerChannelQuantParams(model, index, &channels));
}

static void set_value(ANeuralNetworksModel *model, int32_t index, const tensor *t, bool in_memory) {
    const size_t length = t->omitted ? 0 : tensor_bytes(t), offset = in_memory ? pick(9) : 0;
    if (!in_memory || !length)
        return (void)CALL(Model_setOperandValue(model, index, length ? t->data : NULL, length));
    ANeuralNetworksMemory *memory = memory_holding(t->data, length, offset, PROT_READ);
    CALL(Model_setOperandValueFromMemory(model, index, memory, offset, length));
    ANeuralNetworksMemory_free(memory);
}

typedef struct {
    uint32_t open_inputs, open_temporaries, open_outputs;
    bool in_memory, backwards, meddling;
    ANeuralNetworksMemory *memory;
    ANeuralNetworksModel *other;
} manner;

static ANeuralNetworksModel *build(const sketch *s, const manner *m) {
    ANeuralNetworksModel *model;
    REQUIRE(CALL(Model_create(&model)) && CHECKED(nnport_model_set_extended(model, s->extended)));
    for (int32_t i = 0; i < (int32_t)s->operand_count; i++) {
        const nnport_lifetime lifetime = s->operands[i].lifetime;
        const uint32_t open[NNPORT_SUBGRAPH + 1] = {m->open_temporaries, m->open_inputs,
                                                    m->open_outputs};
        const tensor *t = &s->operands[i].t;
        /* The conditions and counters of control flow must have known shapes. */
        declare(model, i, t, s->extended, shape_equal(&t->shape, &SHAPE(1)) ? 0 : open[lifetime]);
        if (lifetime == NNPORT_CONSTANT || lifetime == NNPORT_OMITTED)
            set_value(model, i, t, m->in_memory && i < 24);
        if (lifetime != NNPORT_SUBGRAPH) continue;
        ANeuralNetworksModel *callee = build(s->operands[i].callee, m);
        CALL(Model_setOperandValueFromModel(model, i, callee));
        ANeuralNetworksModel_free(callee);
    }
    for (uint32_t i = 0; i <= s->operation_count; i++) {
        while (m->meddling && sometimes()) meddle(model, s, m->memory, m->other);
        if (i == s->operation_count) break;
        const __typeof__(*s->operations) *op =
            &s->operations[m->backwards ? s->operation_count - 1 - i : i];
        CALL(Model_addOperation(model, op->code, op->in.count, op->in.at, op->out.count,
                                op->out.at));
    }
    CALL(Model_identifyInputsAndOutputs(model, s->in.count, s->in.at, s->out.count, s->out.at));
    CALL(Model_relaxComputationFloat32toFloat16(model, rarely()));
    CALL(Model_finish(model));
    return model;
}

static uint32_t pick_openness(void) {
    return !sometimes() ? 0 : sometimes() ? pick(256) : pick(2) ? UINT8_MAX : 127;
}

ANeuralNetworksModel *build_sketch(const sketch *s, ANeuralNetworksMemory *memory,
                                   ANeuralNetworksModel *other) {
    manner m = {.memory = memory, .other = other};
    m.open_inputs = pick_openness();
    m.open_temporaries = m.open_inputs | pick_openness();
    m.open_outputs = m.open_inputs | pick_openness();
    m.in_memory = sometimes();
    m.backwards = sometimes();
    m.meddling = pick(8) == 7;
    return build(s, &m);
}
