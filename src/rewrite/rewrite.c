#include "rewrite/rewrite.h"

#include "rewrite/match.h"

/* By the code of the last step. The first that matches wins. */
static const struct {
    int32_t code;
    rewrite_rule *rule;
} rules[] = {
    {NN(MUL), nnport_rewrite_scaled_norm},
    {NN(DIV), nnport_rewrite_scaled_norm},
    {NN(ADD), nnport_rewrite_shifted_norm},
    {NN(SUB), nnport_rewrite_shifted_norm},
    {NN(MUL), nnport_rewrite_norm_gain},
    {NN(ADD), nnport_rewrite_norm_bias},
    {NN(ADD), nnport_rewrite_rotated_sum},
    {NN(CONCATENATION), nnport_rewrite_rotated_halves},
    {NN(MUL), nnport_rewrite_activation},
    {NN(DIV), nnport_rewrite_activation},
    {NN(BATCH_MATMUL), nnport_rewrite_attention},
    {NN(RESHAPE), nnport_rewrite_attention_shape},
};

value *nnport_rewrite(net *n, value *y) {
    const int32_t code = y->type == F32 ? nnport_producer_of(y).code : -1;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        value *better =
            rules[i].code == code && nnport_is_made_by(y, code) ? rules[i].rule(n, y) : NULL;
        if (better) return better;
    }
    return y;
}
