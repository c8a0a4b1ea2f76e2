/* The forms in which a matrix product can keep its weights. */
#ifndef NNPORT_CPU_FORMATS_H
#define NNPORT_CPU_FORMATS_H

#include "drivers/cpu/kernels/kernels.h"

typedef struct {
    const char *gemm_name, *conv_name; /* as a profile shows them */
    format_code code;                  /* its place in the table of kernels */
    uint8_t bits;                      /* of a weight */
    uint8_t source_size; /* of the elements that it is packed from: bytes may hold two weights */
    bool has_scales;     /* one for each column, after the biases */
    bool has_blocks;     /* each with scales of its own, within the panels */
    /* With more rows than this, each panel is widened to the format `wider`, whose kernel
     * then takes it. */
    uint32_t most_rows;
    format_code wider;
} product_format;

extern const product_format nnport_formats[FORMAT_COUNT];

#endif
