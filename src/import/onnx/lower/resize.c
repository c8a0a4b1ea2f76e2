/* Resizing, an axis at a time. Where one of NNAPI's resizes would read the same places, it does the
 * work of two axes. */
#include "import/onnx/lower/quantisation.h"

enum { NEAREST, LINEAR, CUBIC };
enum {
    HALF_PIXEL,
    HALF_PIXEL_SYMMETRIC,
    PYTORCH_HALF_PIXEL,
    ALIGN_CORNERS,
    ASYMMETRIC,
    HALF_PIXEL_FOR_NEAREST,
    CROP
};
enum { PREFER_FLOOR, PREFER_CEILING, FLOOR, CEILING, BY_DIRECTION };

typedef struct {
    uint32_t mode, coordinates, rounding;
    bool antialias, excludes_outside;
    float cubic_a, outside;
} method;

typedef struct {
    uint32_t size, out;
    float scale;
    double exact_scale, start, end; /* the last two are of a crop, as fractions */
} stretch;

/* ---- Where an output lies in the input. ---- */

static double source_of(const method *m, const stretch *a, uint32_t i) {
    /* A nearest neighbour is chosen in float32, which decides where the ties fall. */
    const double centre =
        m->mode == NEAREST ? ((float)i + 0.5f) / a->scale : (i + 0.5) / a->exact_scale;
    const double length = a->size * a->exact_scale, last = a->size - 1.0;
    switch (m->coordinates) {
    case HALF_PIXEL: return centre - 0.5;
    case HALF_PIXEL_SYMMETRIC: return a->size / 2.0 * (1 - a->out / length) + centre - 0.5;
    case PYTORCH_HALF_PIXEL: return a->out > 1 ? centre - 0.5 : 0;
    case ALIGN_CORNERS: return a->out > 1 ? (float)(i * last / (a->out - 1)) : 0;
    case ASYMMETRIC: return m->mode == NEAREST ? (float)i / a->scale : i / a->exact_scale;
    case HALF_PIXEL_FOR_NEAREST: return centre;
    default:
        return (a->out > 1 ? a->start + i * (a->end - a->start) / (length - 1)
                           : (a->start + a->end) / 2) *
               last;
    }
}

static int32_t within(const stretch *a, double place) {
    return (int32_t)fmin(fmax(place, 0), a->size - 1.0);
}

static int32_t nearest_to(const method *m, const stretch *a, uint32_t i) {
    const double x = source_of(m, a, i);
    switch (m->rounding) {
    case PREFER_FLOOR: return within(a, ceil(x - 0.5));
    case PREFER_CEILING: return within(a, floor(x + 0.5));
    case FLOOR: return within(a, floor(x));
    case CEILING: return within(a, ceil(x));
    default: return within(a, a->scale < 1 ? ceil(x) : floor(x));
    }
}

static double filter_at(const method *m, double distance) {
    const double x = fabs(distance), a = m->cubic_a;
    if (m->mode == LINEAR) return fmax(1 - x, 0);
    return x <= 1  ? ((a + 2) * x - (a + 3)) * x * x + 1
           : x < 2 ? a * (((x - 5) * x + 8) * x - 4)
                   : 0;
}

static bool is_unchanged(const method *m, const stretch *a) {
    return a->size == a->out && a->scale == 1 && (m->coordinates < HALF_PIXEL_FOR_NEAREST);
}

/* ---- One axis. ---- */

static value *pick_nearest(net *n, value *x, uint32_t axis, const method *m, const stretch *a) {
    int32_t *sources;
    value *indices = nnport_table(n, I32, SHAPE(a->out), (void *)&sources);
    for (uint32_t i = 0; i < a->out; i++) sources[i] = nearest_to(m, a, i);
    return gather(n, x, axis, indices);
}

static value *interpolate(net *n, value *x, uint32_t axis, const method *m, const stretch *a) {
    const double squeeze = m->antialias ? fmin(a->exact_scale, 1) : 1;
    const uint32_t reach = nnport_size(n, to_int(ceil((m->mode == LINEAR ? 1 : 2) / squeeze)));
    const nnport_shape shape = SHAPE(nnport_size(n, 2LL * reach), a->out);
    int32_t *sources;
    float *shares;
    value *indices = nnport_table(n, I32, shape, (void *)&sources),
          *weights = nnport_table(n, F32, shape, (void *)&shares);
    for (uint32_t i = 0; i < a->out; i++) {
        const double centre = source_of(m, a, i);
        double total = 0;
        for (size_t tap = 0; tap < shape.dim[0]; tap++) {
            const double place = floor(centre) - reach + 1 + (double)tap;
            const bool excluded = m->excludes_outside && (place < 0 || place >= a->size);
            sources[tap * a->out + i] = within(a, place);
            shares[tap * a->out + i] =
                excluded ? 0 : (float)filter_at(m, (place - centre) * squeeze);
            total += shares[tap * a->out + i];
        }
        for (size_t tap = 0; tap < shape.dim[0]; tap++) shares[tap * a->out + i] /= (float)total;
    }
    for (uint32_t i = axis + 1; i < rank_of(x); i++)
        weights = nnport_with_axis_added(n, weights, rank_of(weights));
    value *terms = multiply(n, gather(n, x, axis, indices), nnport_as_type(n, weights, x->type));
    return nnport_with_axis_dropped(n, nnport_reduced(n, NN(REDUCE_SUM), terms, 1u << axis), axis);
}

/* Where an output of a crop lies within the input. */
static value *inside_crop(net *n, const value *y, uint32_t axis, const method *m,
                          const stretch *a) {
    uint8_t *flags;
    value *inside = nnport_table(n, B8, SHAPE(a->out), (void *)&flags);
    for (uint32_t i = 0; i < a->out; i++)
        flags[i] = source_of(m, a, i) >= 0 && source_of(m, a, i) <= a->size - 1.0;
    return nnport_along(n, inside, axis, y);
}

/* ---- Two axes at once. ---- */

static bool reads_alike(net *n, const method *m, const stretch *a, bool aligns, bool centres) {
    const float ratio = aligns && a->out > 1 ? (float)(a->size - 1) / (float)(a->out - 1)
                                             : (float)a->size / (float)a->out;
    nnport_scope_spend(n->scope, a->out / 8);
    for (uint32_t i = 0; i < a->out; i++) {
        const float place = ((float)i + (centres ? 0.5f : 0)) * ratio;
        if (m->mode == NEAREST && nearest_to(m, a, i) != within(a, aligns ? roundf(place) : place))
            return false;
        const double theirs = fmin(fmax(place - (centres ? 0.5 : 0), 0), a->size - 1.0);
        const double ours = fmin(fmax(source_of(m, a, i), 0), a->size - 1.0);
        if (m->mode == LINEAR && fabs(ours - theirs) > 3e-7 * (ours + 1)) return false;
    }
    return true;
}

/* NULL if no operation fits. */
static value *by_operation(net *n, value *x, const method *m, const stretch *axes) {
    const bool fits = x->type == F32 || (type_is_q8(x->type) && m->mode == NEAREST);
    if (rank_of(x) != 4 || !fits || m->mode == CUBIC || m->antialias || m->coordinates == CROP ||
        !is_unchanged(m, &axes[0]))
        return NULL;
    const bool nchw = is_unchanged(m, &axes[1]);
    if (!nchw && !is_unchanged(m, &axes[3])) return NULL;
    const stretch *rows = &axes[1 + nchw], *columns = rows + 1;
    for (int variant = 0; variant < 3; variant++) {
        const bool aligns = variant == 2, centres = variant == 1;
        if (!reads_alike(n, m, rows, aligns, centres) ||
            !reads_alike(n, m, columns, aligns, centres))
            continue;
        return EMIT(n, m->mode == NEAREST ? NN(RESIZE_NEAREST_NEIGHBOR) : NN(RESIZE_BILINEAR), x,
                    int_scalar(n, columns->out), int_scalar(n, rows->out), bool_scalar(n, nchw),
                    bool_scalar(n, aligns), bool_scalar(n, centres));
    }
    return NULL;
}

/* Whether it is a picture with its channels first that shrinks so much that turning it to channels
 * last, as a driver would, costs more than the resize. */
static bool shrinks_planes(const value *x, const method *m, const stretch *axes) {
    enum { MOST_COLOURS = 4, LEAST_RATIO = 4 };
    return rank_of(x) == 4 && is_unchanged(m, &axes[0]) && is_unchanged(m, &axes[1]) &&
           axes[1].size <= MOST_COLOURS &&
           (uint64_t)axes[2].size * axes[3].size / LEAST_RATIO >=
               (uint64_t)axes[2].out * axes[3].out;
}

static value *plane_by_plane(net *n, value *x, const method *m, const stretch *axes) {
    const stretch same = {1, 1, 1, 1, 0, 1}, plane_axes[] = {same, axes[2], axes[3], same};
    x = nnport_reshaped(n, x, SHAPE(span_of(n, x, 0, 2), axes[2].size, axes[3].size, 1));
    return by_operation(n, x, m, plane_axes);
}

static value *resized(net *n, value *x, const method *m, const stretch *axes) {
    nnport_shape shape = x->shape;
    for (uint32_t i = 0; i < shape.rank; i++) shape.dim[i] = axes[i].out;
    if (!shape_count(&shape)) return nnport_constant(n, x, shape, NULL);
    if (is_empty(x)) REFUSE(n->scope, "expected an input that is not empty");
    value *y = (shrinks_planes(x, m, axes) ? plane_by_plane : by_operation)(n, x, m, axes);
    if (y) return nnport_reshaped(n, y, shape);
    value *inside = NULL;
    for (uint32_t i = 0; i < shape.rank; i++) {
        if (is_unchanged(m, &axes[i])) continue;
        x = (m->mode == NEAREST ? pick_nearest : interpolate)(n, x, i, m, &axes[i]);
        if (m->coordinates == CROP) inside = both(n, inside, inside_crop(n, x, i, m, &axes[i]));
    }
    return inside ? choose(n, inside, x, nnport_literal(n, x, m->outside)) : x;
}

/* ---- The operators. ---- */

static const value *unless_empty(const value *v) { return v && !is_empty(v) ? v : NULL; }

static void set_scale(net *n, stretch *a, double scale, bool rounds) {
    if (!(scale > 0)) REFUSE(n->scope, "expected scales above 0, found %g", scale);
    a->scale = (float)scale;
    a->exact_scale = scale;
    a->out = nnport_size(
        n, to_int(rounds ? floor(a->size * scale + 0.5) : floorf((float)a->size * a->scale)));
}

static void read_sizes(net *n, const site *op, int_list sizes, stretch *const *listed,
                       uint32_t count) {
    enum { STRETCH, NOT_LARGER, NOT_SMALLER };
    nnport_expect_count(n, sizes, count, "sizes");
    const uint32_t policy =
        CHOICE(op, "keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller");
    double common = NAN;
    for (uint32_t i = 0; i < count; i++) {
        stretch *a = listed[i];
        a->out = nnport_size(n, sizes.at[i]);
        a->exact_scale = a->size ? (double)a->out / a->size : 1;
        a->scale = (float)a->exact_scale;
        common = (policy == NOT_LARGER ? fmin : fmax)(common, a->exact_scale);
    }
    for (uint32_t i = 0; i < count && policy != STRETCH; i++) set_scale(n, listed[i], common, true);
}

static void read_stretches(net *n, const site *op, const method *m, bool is_old, stretch *axes) {
    enum { DATA, REGION, SCALES, SIZES };
    const value *x = input(n, op, DATA),
                *scales = unless_empty(optional_input(op, is_old ? 1 : SCALES));
    const int_list named = nnport_int_attributes(op, "axes");
    const uint32_t count = named.count ? named.count : rank_of(x);
    nnport_axis_set(n, named, rank_of(x));
    for (uint32_t i = 0; i < rank_of(x); i++)
        axes[i] = (stretch){x->shape.dim[i], x->shape.dim[i], 1, 1, 0, 1};
    stretch *listed[NNPORT_MAX_RANK];
    for (uint32_t i = 0; i < count; i++) {
        listed[i] = &axes[named.count ? nnport_axis(n, named.at[i], rank_of(x)) : i];
        if (m->coordinates != CROP) continue;
        listed[i]->start = nnport_number_at(n, input(n, op, REGION), i, "roi");
        listed[i]->end = nnport_number_at(n, input(n, op, REGION), count + i, "roi");
    }
    const attribute *old_scales = attribute_of(op->source, "scales");
    if (old_scales && old_scales->floats && old_scales->count == count) {
        for (uint32_t i = 0; i < count; i++) set_scale(n, listed[i], old_scales->floats[i], false);
    } else if (scales) {
        if (element_count(scales) != count) REFUSE(n->scope, "expected %u scales", count);
        for (uint32_t i = 0; i < count; i++)
            set_scale(n, listed[i], nnport_number_at(n, scales, i, "scales"), false);
    } else {
        read_sizes(n, op, nnport_int_parameter(n, op, SIZES, "sizes"), listed, count);
    }
}

static method method_of(const site *op, bool is_old) {
    const uint32_t mode = CHOICE(op, "mode", "nearest", "linear", "cubic");
    if (is_old) return (method){mode, ASYMMETRIC, BY_DIRECTION};
    return (method){
        mode,
        CHOICE(op, "coordinate_transformation_mode", "half_pixel", "half_pixel_symmetric",
               "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn",
               "tf_crop_and_resize"),
        CHOICE(op, "nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
        flag_attribute(op, "antialias"),
        flag_attribute(op, "exclude_outside"),
        nnport_float_attribute(op, "cubic_coeff_a", -0.75f),
        nnport_float_attribute(op, "extrapolation_value", 0),
    };
}

/* To the nearest integer of 8 or 16 bits. A cubic may overshoot their range. */
static value *rounded_to(net *n, value *x, int32_t type) {
    const double count = ldexp(1, 8 * (int)type_size(type));
    const double least = type == U8 || type == U16 ? 0 : -count / 2;
    return nnport_as_type(n, clamp(n, apply(n, NNPORT_OP_ROUND, x), least, least + count - 1),
                          type);
}

static value *resize(net *n, site *op) {
    value *x = input(n, op, 0);
    const bool is_old = op->source->opset < 11 || is_operator(op->source, "Upsample");
    const method m = method_of(op, is_old);
    stretch axes[NNPORT_MAX_RANK] = {0};
    read_stretches(n, op, &m, is_old, axes);
    if (m.mode == NEAREST && m.coordinates != CROP && stored_bytes_of(x))
        return nnport_dequantised(n, resized(n, x->as_stored, &m, axes));
    if (m.mode == NEAREST) return resized(n, x, &m, axes);
    if (is_quantised(x)) return rounded_to(n, resized(n, as_float32(n, x), &m, axes), x->type);
    if (!is_float(x))
        REFUSE(n->scope, "expected floats, or integers of 8 or 16 bits, to interpolate");
    return nnport_narrowed(n, resized(n, nnport_widened(n, x), &m, axes), x->type);
}

const operator_row nnport_onnx_resize[] = {
    {"Resize", resize, 4, 0,
     "mode coordinate_transformation_mode nearest_mode antialias exclude_outside cubic_coeff_a "
     "extrapolation_value axes keep_aspect_ratio_policy"},
    {"Upsample", resize, 2, 0, "mode scales"},
    {0},
};
