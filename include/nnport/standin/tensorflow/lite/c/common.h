/* The fields of a tensor, for programs that read them and call no function. */
#ifndef NNPORT_STANDIN_COMMON_H
#define NNPORT_STANDIN_COMMON_H

#include "c_api_types.h"

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* C++ has no flexible arrays, but its compilers take them. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wpedantic"
typedef struct TfLiteIntArray {
    int size;
    int data[];
} TfLiteIntArray;

typedef struct TfLiteFloatArray {
    int size;
    float data[];
} TfLiteFloatArray;
#pragma GCC diagnostic pop

/* NULL if there is no memory. The elements of a new array are 0. */
TfLiteIntArray *TfLiteIntArrayCreate(int size);
TfLiteIntArray *TfLiteIntArrayCopy(const TfLiteIntArray *array);
void TfLiteIntArrayFree(TfLiteIntArray *array);
size_t TfLiteIntArrayGetSizeInBytes(int size);
int TfLiteIntArrayEqual(const TfLiteIntArray *a, const TfLiteIntArray *b);
int TfLiteIntArrayEqualsArray(const TfLiteIntArray *a, int size, const int items[]);

/* Such as "FLOAT32". */
const char *TfLiteTypeGetName(TfLiteType type);

typedef struct TfLiteFloat16 {
    uint16_t data;
} TfLiteFloat16;

typedef union TfLitePtrUnion {
    void *data;
    char *raw;
    const char *raw_const;
    float *f;
    TfLiteFloat16 *f16;
    double *f64;
    bool *b;
    int8_t *int8;
    uint8_t *uint8;
    int16_t *i16;
    uint16_t *ui16;
    int32_t *i32;
    uint32_t *u32;
    int64_t *i64;
    uint64_t *u64;
} TfLitePtrUnion;

typedef enum TfLiteAllocationType {
    kTfLiteMemNone = 0,
    kTfLiteMmapRo = 1,            /* a constant */
    kTfLiteArenaRw = 2,           /* sized when tensors are allocated */
    kTfLiteArenaRwPersistent = 3, /* a variable */
    kTfLiteDynamic = 4,           /* sized by each run */
    kTfLitePersistentRo = 5,
    kTfLiteCustom = 6, /* in the caller's memory */
    kTfLiteVariantObject = 7
} TfLiteAllocationType;

typedef enum TfLiteQuantizationType {
    kTfLiteNoQuantization = 0,
    kTfLiteAffineQuantization = 1
} TfLiteQuantizationType;

/* One scale and zero point, or one for each slice along a dimension. */
typedef struct TfLiteAffineQuantization {
    TfLiteFloatArray *scale;
    TfLiteIntArray *zero_point;
    int32_t quantized_dimension;
} TfLiteAffineQuantization;

typedef struct TfLiteQuantization {
    TfLiteQuantizationType type;
    void *params; /* a TfLiteAffineQuantization, or NULL */
} TfLiteQuantization;

typedef int TfLiteBufferHandle;
enum { kTfLiteNullBufferHandle = -1 };

struct TfLiteTensor {
    TfLiteType type;
    TfLitePtrUnion data;
    TfLiteIntArray *dims;
    TfLiteQuantizationParams params;
    TfLiteAllocationType allocation_type;
    size_t bytes;
    const void *allocation; /* NULL */
    const char *name;
    TfLiteDelegate *delegate;         /* NULL */
    TfLiteBufferHandle buffer_handle; /* kTfLiteNullBufferHandle */
    bool data_is_stale;               /* false */
    bool is_variable;
    TfLiteQuantization quantization;
    struct TfLiteSparsity *sparsity; /* NULL */
    /* -1 is an open size. Empty if the file gives none, and NULL for a constant. */
    const TfLiteIntArray *dims_signature;
};

typedef struct TfLiteCustomAllocation {
    void *data;
    size_t bytes;
} TfLiteCustomAllocation;

typedef enum TfLiteCustomAllocationFlags {
    kTfLiteCustomAllocationFlagsNone = 0,
    kTfLiteCustomAllocationFlagsSkipAlignCheck = 1
} TfLiteCustomAllocationFlags;

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
