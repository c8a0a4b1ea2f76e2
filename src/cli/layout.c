#include "layout.h"

static bool is_channel_axis(const tensor *t, uint32_t axis) {
    uint32_t size = t->shape.dim[axis];
    return !tensor_is_open(t, axis) && (size == 1 || size == 3 || size == 4);
}

static bool is_picture_axis(const tensor *t, uint32_t axis) {
    return tensor_is_open(t, axis) || t->shape.dim[axis] > 1;
}

bool layout_find(const tensor *t, layout *found) {
    uint32_t rank = t->shape.rank;
    if (rank < 2 || rank > 4 || (rank == 4 && t->shape.dim[0] != 1 && !tensor_is_open(t, 0)))
        return false;
    if (rank == 2)
        *found = (layout){0, 1};
    else if (is_channel_axis(t, rank - 1))
        *found = (layout){rank - 3, t->shape.dim[rank - 1]};
    else if (is_channel_axis(t, rank - 3))
        *found = (layout){rank - 2, t->shape.dim[rank - 3], true};
    else if (rank == 3 && tensor_is_open(t, 0))
        *found = (layout){1, 1};
    else
        return false;
    return is_picture_axis(t, found->rows) && is_picture_axis(t, found->rows + 1);
}
