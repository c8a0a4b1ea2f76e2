/* The table of kernels, by operation code. */
#include "drivers/reference/kernel.h"
#include "drivers/reference/reference.h"

extern const kernel_row nnport_convert_kernels[];
extern const kernel_row nnport_binary_kernels[];
extern const kernel_row nnport_unary_kernels[];
extern const kernel_row nnport_product_kernels[];
extern const kernel_row nnport_resample_kernels[];
extern const kernel_row nnport_normalise_kernels[];
extern const kernel_row nnport_reduce_kernels[];
extern const kernel_row nnport_move_kernels[];
extern const kernel_row nnport_remap_kernels[];
extern const kernel_row nnport_block_kernels[];
extern const kernel_row nnport_recurrent_kernels[];
extern const kernel_row nnport_quantised_lstm_kernels[];
extern const kernel_row nnport_lookup_kernels[];
extern const kernel_row nnport_region_kernels[];
extern const kernel_row nnport_suppression_kernels[];
extern const kernel_row nnport_extension_numeric_kernels[];
extern const kernel_row nnport_extension_index_kernels[];

static const kernel_row *const families[] = {
    nnport_convert_kernels,         nnport_binary_kernels,
    nnport_unary_kernels,           nnport_product_kernels,
    nnport_resample_kernels,        nnport_normalise_kernels,
    nnport_reduce_kernels,          nnport_move_kernels,
    nnport_remap_kernels,           nnport_block_kernels,
    nnport_recurrent_kernels,       nnport_quantised_lstm_kernels,
    nnport_lookup_kernels,          nnport_region_kernels,
    nnport_suppression_kernels,     nnport_extension_numeric_kernels,
    nnport_extension_index_kernels,
};

reference_kernel nnport_reference_kernel(int32_t code) {
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const kernel_row *row = families[i]; row->run; row++)
            if (row->code == code) return row->run;
    return NULL;
}

int nnport_reference_compute(const op_call *call) {
    const reference_kernel run = nnport_reference_kernel(call->code);
    if (!run)
        return nnport_fail(call->st, ANEURALNETWORKS_OP_FAILED, "no reference kernel has code %d",
                           call->code);
    return has_work(call) ? run(call) : 0;
}
