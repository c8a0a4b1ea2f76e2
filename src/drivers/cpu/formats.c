#include "drivers/cpu/formats.h"

const product_format nnport_formats[FORMAT_COUNT] = {
    [FORMAT_F32] = {"gemm", "conv", FORMAT_F32, 32, 4, .most_rows = UINT32_MAX},
    [FORMAT_F16] = {"f16 gemm", "f16 conv", FORMAT_F16, 16, 2, .most_rows = 32,
                    .wider = FORMAT_F32},
    [FORMAT_I8] = {"hybrid gemm", "hybrid conv", FORMAT_I8, 8, 1, .has_scales = true,
                   .most_rows = 12, .wider = FORMAT_F32},
    [FORMAT_U8_BLOCKS] = {"8-bit block gemm", NULL, FORMAT_U8_BLOCKS, 8, 1, .has_blocks = true,
                          .most_rows = 4, .wider = FORMAT_F32},
    [FORMAT_U4_BLOCKS] = {"4-bit block gemm", NULL, FORMAT_U4_BLOCKS, 4, 1, .has_blocks = true,
                          .most_rows = 4, .wider = FORMAT_F32},
    [FORMAT_Q8] = {"gemm", "conv", FORMAT_Q8, 8, 1, .has_scales = true, .most_rows = UINT32_MAX},
    [FORMAT_Q4] = {"4-bit gemm", NULL, FORMAT_Q4, 4, 1, .has_scales = true, .wider = FORMAT_Q8},
};
