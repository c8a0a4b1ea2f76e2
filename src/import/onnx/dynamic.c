/* Dynamic quantisation spells a product out as
 *
 *     bytes, scale, zero = DynamicQuantizeLinear(x)
 *     y = Cast(MatMulInteger(bytes, weights, zero, weight_zero)) * (scale * weight_scale)
 *
 * or the same with ConvInteger. Joined again, it is a product of x, rounded to multiples of the
 * scale, which a driver can do in integers. */
#include "import/onnx/lower/quantisation.h"
#include "import/onnx/reader.h"

enum { BYTES, SCALE, ZERO };                    /* the outputs of DynamicQuantizeLinear */
enum { DATA, WEIGHTS, DATA_ZERO, WEIGHT_ZERO }; /* the inputs of an integer product */

typedef struct {
    const onnx_graph *graph;
    const onnx_operator **writers; /* by tensor */
} search;

static int32_t number_at(tensor_list list, uint32_t i) {
    return i < list.count ? list.numbers[i] : OMITTED;
}

static const onnx_operator *writer_of(const search *s, const onnx_operator *op, uint32_t input,
                                      const char *name) {
    const int32_t number = op ? number_at(op->inputs, input) : OMITTED;
    const onnx_operator *writer = number == OMITTED ? NULL : s->writers[number];
    return is_operator(writer, name) ? writer : NULL;
}

static const onnx_constant *constant_at(const search *s, int32_t number) {
    return number == OMITTED ? NULL : s->graph->tensors[number].constant;
}

/* One for all the weights, or one for each column of a matrix. */
static bool suits(const onnx_constant *numbers, const onnx_constant *weights) {
    if (!numbers || numbers->shape.rank > 1) return false;
    const uint64_t count = shape_count(&numbers->shape);
    return count == 1 || (weights->shape.rank == 2 && count == weights->shape.dim[1]);
}

/* The weights' scale, if `scales` multiplies that by the data's. */
static int32_t weight_scale(const onnx_operator *scales, const onnx_operator *quantise) {
    for (uint32_t side = 0; side < 2; side++)
        if (number_at(scales->inputs, side) == number_at(quantise->outputs, SCALE))
            return number_at(scales->inputs, !side);
    return OMITTED;
}

static bool join(reader *r, const search *s, onnx_operator *last, uint32_t side) {
    const onnx_operator *cast = writer_of(s, last, side, "Cast"),
                        *scales = writer_of(s, last, !side, "Mul");
    const onnx_operator *matmul = writer_of(s, cast, 0, "MatMulInteger");
    const onnx_operator *product = matmul ? matmul : writer_of(s, cast, 0, "ConvInteger");
    const onnx_operator *quantise = writer_of(s, product, DATA, "DynamicQuantizeLinear");
    if (!quantise || !scales) return false;
    const int32_t scale = weight_scale(scales, quantise),
                  zero = number_at(product->inputs, WEIGHT_ZERO);
    const onnx_constant *weights = constant_at(s, number_at(product->inputs, WEIGHTS));
    if (!weights || (weights->shape.rank == 2) != !!matmul ||
        !suits(constant_at(s, scale), weights) ||
        (zero != OMITTED && !suits(constant_at(s, zero), weights)) ||
        number_at(product->inputs, DATA) != number_at(quantise->outputs, BYTES) ||
        number_at(product->inputs, DATA_ZERO) != number_at(quantise->outputs, ZERO) ||
        number_at(quantise->outputs, ZERO) == OMITTED)
        return false;

    const int32_t inputs[] = {number_at(quantise->inputs, 0), product->inputs.numbers[WEIGHTS],
                              scale, zero, quantise->outputs.numbers[SCALE]};
    onnx_operator joined = *product;
    joined.row = matmul ? &nnport_dynamic_matmul_row : &nnport_dynamic_convolution_row;
    joined.inputs = (tensor_list){memcpy(KEEP(r, int32_t, COUNT_OF(inputs)), inputs, sizeof inputs),
                                  COUNT_OF(inputs)};
    joined.own_input_count = joined.inputs.count;
    joined.outputs = last->outputs;
    *last = joined;
    return true;
}

void nnport_onnx_join_dynamic_products(reader *r, onnx_graph *graph) {
    const search s = {graph, NEW(r->scope, const onnx_operator *, graph->tensor_count)};
    for (onnx_operator *op = graph->operators; op < graph->operators + graph->operator_count;
         op++) {
        if (is_operator(op, "Mul") && !join(r, &s, op, 0)) join(r, &s, op, 1);
        for (uint32_t i = 0; i < op->outputs.count; i++)
            if (op->outputs.numbers[i] != OMITTED) s.writers[op->outputs.numbers[i]] = op;
    }
}
