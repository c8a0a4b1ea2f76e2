#include "description.h"

#include <string.h>
#include <sys/param.h>

/* The names are also the file format's. */
static const struct {
    const char *name;
    size_t bits; /* 0 if its elements have no one size */
} types[] = {
    [kTfLiteNoType] = {"NOTYPE", 0},
    [kTfLiteFloat32] = {"FLOAT32", 32},
    [kTfLiteInt32] = {"INT32", 32},
    [kTfLiteUInt8] = {"UINT8", 8},
    [kTfLiteInt64] = {"INT64", 64},
    [kTfLiteString] = {"STRING", 0},
    [kTfLiteBool] = {"BOOL", 8},
    [kTfLiteInt16] = {"INT16", 16},
    [kTfLiteComplex64] = {"COMPLEX64", 64},
    [kTfLiteInt8] = {"INT8", 8},
    [kTfLiteFloat16] = {"FLOAT16", 16},
    [kTfLiteFloat64] = {"FLOAT64", 64},
    [kTfLiteComplex128] = {"COMPLEX128", 128},
    [kTfLiteUInt64] = {"UINT64", 64},
    [kTfLiteResource] = {"RESOURCE", 0},
    [kTfLiteVariant] = {"VARIANT", 0},
    [kTfLiteUInt32] = {"UINT32", 32},
    [kTfLiteUInt16] = {"UINT16", 16},
    [kTfLiteInt4] = {"INT4", 4},
    [kTfLiteBFloat16] = {"BFLOAT16", 16},
};

enum { TYPE_COUNT = sizeof types / sizeof *types };

const char *TfLiteTypeGetName(TfLiteType type) {
    return (unsigned)type < TYPE_COUNT ? types[type].name : "Unknown type";
}

static TfLiteType type_named(const char *name) {
    for (TfLiteType type = 0; (int)type < TYPE_COUNT; type++)
        if (!strcmp(types[type].name, name)) return type;
    return kTfLiteNoType;
}

/* An array of `count` elements of four bytes, with room for at least `room`. */
static void *new_array(const void *items, uint32_t count, uint32_t room) {
    TfLiteIntArray *array = TfLiteIntArrayCreate((int)MAX(count, room));
    if (!array) return NULL;
    array->size = (int)count;
    if (count) memcpy(array->data, items, count * sizeof *array->data);
    return array;
}

static bool describe_quantisation(tensor *t, const nnport_file_tensor *declared) {
    const nnport_numbers zeros = declared->zero_points;
    if (!zeros.count) return true;
    if (zeros.count == 1)
        t->shown.params = (TfLiteQuantizationParams){declared->scales[0], zeros.items[0]};
    t->affine.scale = new_array(declared->scales, zeros.count, 0);
    t->affine.zero_point = new_array(zeros.items, zeros.count, 0);
    t->affine.quantized_dimension = declared->quantised_dimension;
    t->shown.quantization = (TfLiteQuantization){kTfLiteAffineQuantization, &t->affine};
    return t->affine.scale && t->affine.zero_point;
}

static TfLiteAllocationType allocation_of(const nnport_file_tensor *declared, TfLiteType type) {
    if (declared->is_variable) return kTfLiteArenaRwPersistent;
    if (declared->stored_length) return kTfLiteMmapRo;
    return types[type].bits ? kTfLiteArenaRw : kTfLiteDynamic;
}

bool nnport_tensor_describe(tensor *t, const nnport_file_tensor *declared) {
    const nnport_numbers shape = declared->shape, open = declared->shape_signature;
    TfLiteTensor *shown = &t->shown;
    shown->type = type_named(declared->type);
    shown->name = declared->name;
    shown->allocation_type = allocation_of(declared, shown->type);
    shown->is_variable = declared->is_variable;
    shown->buffer_handle = kTfLiteNullBufferHandle;
    shown->dims = new_array(shape.items, shape.count, NNPORT_MAX_RANK);
    if (!shown->dims || !describe_quantisation(t, declared)) return false;
    if (is_constant(t)) {
        shown->bytes = declared->stored_length;
        return true;
    }
    nnport_tensor_reshape(t, shape.items, (int)shape.count); /* allocating refuses a bad shape */
    shown->dims_signature = new_array(open.items, open.count, 0);
    return shown->dims_signature;
}

void nnport_tensor_free(tensor *t) {
    if (!is_custom(t)) free(t->memory.data);
    free(t->shown.dims);
    free((void *)t->shown.dims_signature);
    free(t->affine.scale);
    free(t->affine.zero_point);
}

bool nnport_tensor_reshape(tensor *t, const int *sizes, int rank) {
    size_t bits = types[t->shown.type].bits;
    for (int i = 0; i < rank; i++)
        if (sizes[i] < 0 || __builtin_mul_overflow(bits, (size_t)sizes[i], &bits)) return false;
    t->shown.bytes = bits / 8 + (bits % 8 != 0);
    t->shown.dims->size = rank;
    if (rank) memmove(t->shown.dims->data, sizes, (size_t)rank * sizeof *sizes);
    return true;
}

TfLiteStatus nnport_tensor_use_memory(tensor *t) {
    TfLiteTensor *shown = &t->shown;
    shown->data.data = NULL;
    if (is_custom(t) && shown->bytes > t->memory.bytes)
        return nnport_refuse(reporter_of(t->graph),
                             "\"%s\" needs %zu bytes, but its custom allocation has %zu",
                             shown->name, shown->bytes, t->memory.bytes);
    if (!t->memory.data || shown->bytes > t->memory.bytes) {
        void *larger;
        if (posix_memalign(&larger, TENSOR_ALIGNMENT, MAX(shown->bytes, 1)))
            return nnport_refuse(reporter_of(t->graph), "no memory for \"%s\"", shown->name);
        free(t->memory.data);
        t->memory = (TfLiteCustomAllocation){memset(larger, 0, shown->bytes), shown->bytes};
    }
    shown->data.data = t->memory.data;
    return kTfLiteOk;
}
