/* The kernels, and their programs. Each program is built once and kept for the life of
 * the process. */
#ifndef NNPORT_OPENCL_PROGRAMS_H
#define NNPORT_OPENCL_PROGRAMS_H

#include "device.h"
#include "kernels/parameters.h"

typedef enum {
    MAP_FAMILY,
    LANES_FAMILY,
    WINDOW_FAMILY,
    PRODUCT_FAMILY,
    DEPTHWISE_FAMILY,
    FAMILY_COUNT
} family;

/* Name, family and type of parameters. */
#define KERNELS(X)                  \
    X(arithmetic, MAP, loops)       \
    X(function, MAP, loops)         \
    X(integers, MAP, loops)         \
    X(copy, MAP, loops)             \
    X(choose, MAP, loops)           \
    X(gather, MAP, lookup)          \
    X(reduce, LANES, lanes)         \
    X(find_largest, LANES, lanes)   \
    X(normalise, LANES, lanes)      \
    X(local_response, LANES, lanes) \
    X(pool, WINDOW, window)         \
    X(resize, WINDOW, window)       \
    X(tiles, PRODUCT, product)      \
    X(dots, PRODUCT, product)       \
    X(depthwise, DEPTHWISE, product)

#define KERNEL_ID(name, ...) KERNEL_##name,
typedef enum { KERNELS(KERNEL_ID) } kernel_id;

typedef struct {
    const char *name;
    family family;
    size_t parameters_size;
} kernel_row;

extern const kernel_row nnport_cl_kernels[];

static inline bool is_product(kernel_id kernel) {
    return nnport_cl_kernels[kernel].family >= PRODUCT_FAMILY;
}
static inline bool writes_any_type(kernel_id kernel) {
    const family f = nnport_cl_kernels[kernel].family;
    return kernel == KERNEL_arithmetic || kernel == KERNEL_function || f == WINDOW_FAMILY ||
           (f == LANES_FAMILY && kernel != KERNEL_find_largest);
}

/* A program is a size of work-group, a family and a variant. Only the products have variants: two
 * types up to BYTE, and a size of tile. */
enum {
    VARIANT_COUNT = 32,
    WIDE_TILES = 16,
    SIDE_COUNT = 3,
    PROGRAM_COUNT = SIDE_COUNT * FAMILY_COUNT * VARIANT_COUNT
};

static inline uint32_t variant_for(int input_type, int weights_type) {
    return input_type | weights_type << 2;
}
static inline int span_of(uint32_t variant) { return variant & WIDE_TILES ? 8 : 4; }
static inline uint32_t program_for(int side, kernel_id kernel, uint32_t variant) {
    return (side / 4 * FAMILY_COUNT + nnport_cl_kernels[kernel].family) * VARIANT_COUNT + variant;
}
static inline family family_of(uint32_t program) { return program / VARIANT_COUNT % FAMILY_COUNT; }
static inline int side_of(uint32_t program) { return 2 << program / VARIANT_COUNT / FAMILY_COUNT; }

int nnport_cl_program(uint32_t number, cl_program *program, nnport_status *st);
/* The most items that each of a program's kernels can have in a work-group. That may be fewer than
 * the device's. */
int nnport_cl_group_limit(uint32_t number, size_t *limit, nnport_status *st);
/* The binaries of the programs marked in `used`, which have been built, in memory from the
 * host's `allocate`. */
int nnport_cl_save_programs(const bool used[PROGRAM_COUNT], void **data, size_t *length,
                            nnport_status *st);
/* Makes the programs in such bytes available without their sources being compiled. */
int nnport_cl_load_programs(const void *data, size_t length, nnport_status *st);

#endif
