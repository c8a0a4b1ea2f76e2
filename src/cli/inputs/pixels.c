/* A picture, stretched to the input and normalised. */
#include "cli/layout.h"
#include "loading.h"

#include <math.h>

/* What a colour's values become. */
typedef struct {
    double mean, deviation;
    bool stored; /* the result is stored as it is, not quantised */
} normalisation;

static bool has_options(const loading *l) {
    return l->options->mean.count || l->options->deviation.count;
}
static bool has_metadata(const loading *l) {
    return tensor_holds_fractions(l->tensor) && l->metadata.deviation[0];
}

static normalisation normalisation_of(const loading *l, uint32_t channel) {
    const tensor *t = l->tensor;
    const per_colour *mean = &l->options->mean, *deviation = &l->options->deviation;
    uint32_t colour = channel % 3;
    if (has_options(l))
        return (normalisation){mean->count ? mean->value[colour % mean->count] : 0,
                               deviation->count ? deviation->value[colour % deviation->count] : 1};
    if (has_metadata(l))
        return (normalisation){l->metadata.mean[colour], l->metadata.deviation[colour]};
    if (tensor_holds_fractions(t) && nnport_dtype_size(t->dtype) > 1)
        return (normalisation){127.5, 127.5};
    return (normalisation){t->dtype == NNPORT_DTYPE_INT8 ? 128 : 0, 1, true};
}

/* Figures that were written for values from 0 to 1, as PyTorch's are, show by being fractions. */
static bool check_scale_of_options(const loading *l) {
    const normalisation n[] = {normalisation_of(l, 0), normalisation_of(l, 1),
                               normalisation_of(l, 2)};
    bool small = true, fractional_mean = false, widening = false;
    for (size_t c = 0; c < COUNT_OF(n); c++) {
        small &= n[c].mean >= 0 && n[c].mean <= 1 && n[c].deviation <= 1;
        fractional_mean |= n[c].mean > 0 && n[c].mean < 1;
        widening |= n[c].deviation < 1;
    }
    if (small && fractional_mean)
        return fail("expected --mean and --std on the scale of 0 to 255, found figures for values "
                    "from 0 to 1: "
                    "use --mean %g,%g,%g --std %g,%g,%g",
                    255 * n[0].mean, 255 * n[1].mean, 255 * n[2].mean, 255 * n[0].deviation,
                    255 * n[1].deviation, 255 * n[2].deviation);
    if (widening && dtype_kind(l->tensor->dtype) == 'f')
        remark("--std is on the scale of 0 to 255, so white becomes %g; multiply a figure for "
               "values from 0 to 1 by 255",
               (255 - n[0].mean) / n[0].deviation);
    else if (fractional_mean)
        remark(
            "--mean is on the scale of 0 to 255; multiply a figure for values from 0 to 1 by 255");
    return true;
}

/* An 8-bit input that is quantised to just one of the usual ranges has stated its
 * normalisation by that. */
static bool spans_a_usual_range(const tensor *t) {
    static const range usual[] = {{0, 1}, {-1, 1}, {0, 255}};
    range held = tensor_range(t);
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (fabs(held.least - usual[i].least) + fabs(held.most - usual[i].most) <
            0.02 * usual[i].most)
            return true;
    return false;
}

static void remark_on_default(const loading *l) {
    const tensor *t = l->tensor;
    normalisation n = normalisation_of(l, 0);
    range given = {-n.mean / n.deviation, (255 - n.mean) / n.deviation};
    if (n.stored && (t->scale ? spans_a_usual_range(t) : given.least == 0)) return;
    if (n.stored && t->scale) given = tensor_range(t);
    remark("the model states no normalisation, so input %u (%s) is assumed to take values from "
           "%.3g to %.3g; --mean "
           "and --std settle it (--std 255 gives 0 to 1)",
           l->index, t->name, given.least, given.most);
}

/* Returns the share of values that the input cannot hold. */
static double store_pixels(const loading *l, const float *values, size_t pixels, layout lay) {
    const tensor *t = l->tensor;
    const range held = tensor_range(t);
    const double step = t->scale ? t->scale : 1;
    size_t clipped = 0;
    for (uint32_t c = 0; c < lay.channels; c++) {
        normalisation n = normalisation_of(l, c);
        for (size_t i = 0, from = c; i < pixels; i++, from += lay.channels) {
            double value = (values[from] - n.mean) / n.deviation;
            (n.stored ? tensor_store : tensor_set)(t, lay.planar ? c * pixels + i : from, value);
            clipped += !n.stored && (value < held.least - 2 * step || value > held.most + 2 * step);
        }
    }
    return pixels ? (double)clipped / (double)(pixels * lay.channels) : 0;
}

static bool place_picture(const loading *l, const picture *p, layout lay) {
    const tensor *t = l->tensor;
    nnport_shape shape = t->shape;
    uint32_t *size = shape.dim + lay.rows;
    if (tensor_is_open(t, 0) && lay.rows) shape.dim[0] = 1;
    if (!has_shape_option(l)) {
        if (tensor_is_open(t, lay.rows)) size[0] = p->height;
        if (tensor_is_open(t, lay.rows + 1)) size[1] = p->width;
    }
    if (!fit(l, &shape)) return false;

    float *values = picture_resize(p, size[1], size[0], lay.channels);
    if (store_pixels(l, values, (size_t)size[0] * size[1], lay) > 0.01)
        remark("the normalisation gives values that are clipped to those of input %u (%s), %.3g to "
               "%.3g; check --mean "
               "and --std",
               l->index, t->name, tensor_range(t).least, tensor_range(t).most);
    free(values);
    if (!has_options(l) && !has_metadata(l)) remark_on_default(l);
    if (p->frames > 1)
        remark("%s: only the first of its %u frames or pages is used", l->path, p->frames);
    if (lay.channels == 4)
        remark("the fourth channel of input %u (%s) is assumed to be alpha; a .npy file settles it",
               l->index, t->name);
    else if (!picture_is_opaque(p))
        remark("the transparent parts of a picture are laid on white");
    return true;
}

bool load_picture(const loading *l, picture_decoder *decode) {
    layout lay;
    if (!layout_find(l->tensor, &lay)) return refuse_kind(l, "a picture");
    if (has_options(l) && !check_scale_of_options(l)) return false;
    picture later, *p = l->kept->picture.samples ? &later : &l->kept->picture;
    bool ok = picture_decode(decode, l->file, p) && place_picture(l, p, lay);
    if (p == &later) picture_free(p);
    return ok;
}
