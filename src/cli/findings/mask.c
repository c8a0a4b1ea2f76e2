/* Masks: scores for each class and pixel, one chance of the foreground for each pixel, or [1,H,W]
 * integer classes. */
#include "cli/layout.h"
#include "reader.h"

#include <math.h>

enum { MIN_SIDE = 8, MAX_CLASSES = 1 << 16 };

typedef struct {
    uint32_t height, width, depth;
    bool planar;
} geometry;

static bool is_picture_like(geometry g) {
    return g.height >= MIN_SIDE && g.width >= MIN_SIDE && g.depth;
}

/* Of the first input that can hold a picture; zeros if there is none. */
static geometry input_geometry(const model *m) {
    const tensor *t;
    layout lay;
    for (uint32_t i = 0; (t = nnport_runner_input(m->runner, i)); i++)
        if (layout_find(t, &lay))
            return (geometry){t->shape.dim[lay.rows], t->shape.dim[lay.rows + 1], lay.channels,
                              lay.planar};
    return (geometry){0};
}

/* 2 for the input's own sides, and 1 for its proportions. */
static int likeness(geometry g, geometry input) {
    if (!input.height) return 0;
    return (g.height == input.height && g.width == input.width) +
           ((uint64_t)g.height * input.width == (uint64_t)g.width * input.height);
}

static geometry choose_geometry(const model *m, const uint32_t *dim, const findings_options *o) {
    const geometry last = {dim[1], dim[2], dim[3]}, first = {dim[2], dim[3], dim[1], true};
    if (o->mask_channels) return o->mask_channels == CHANNELS_FIRST ? first : last;
    if (!is_picture_like(first)) return last;
    const geometry input = input_geometry(m);
    int lead = likeness(first, input) - likeness(last, input);
    if (!is_picture_like(last))
        return (lead > 0 || input.planar || !input.height) &&
                       !naming_would_fit(o->labels, last.depth)
                   ? first
                   : last;
    if (!lead)
        lead = naming_would_fit(o->labels, first.depth) - naming_would_fit(o->labels, last.depth);
    return lead > 0 || (!lead && input.planar) ? first : last;
}

static bool name_classes(outputs from, uint32_t output, geometry g, const labels *l,
                         naming *names) {
    if (!l->count) return true;
    if (g.depth > 1) return name_classes_of(from, output, g.depth, l, names);
    if (!tensor_holds_fractions(&from.tensors[output])) {
        naming_assume(l, true, names);
        return true;
    }
    if (l->count > 1) return name_classes_of(from, output, 2, l, names);
    /* A single label is the foreground's. */
    *names = (naming){zeroed(2, sizeof *names->names), 2};
    names->names[1] = l->numbering == NUMBERED ? l->items[0].name : l->items[0].text;
    return true;
}

static uint32_t class_of_pixel(const tensor *t, geometry g, size_t pixel, double threshold) {
    if (g.depth == 1 && !tensor_holds_fractions(t)) return (uint32_t)tensor_get(t, pixel);
    if (g.depth == 1) return tensor_get(t, pixel) >= threshold;
    size_t start = g.planar ? pixel : pixel * g.depth,
           step = g.planar ? (size_t)g.height * g.width : 1;
    uint32_t best = 0;
    for (uint32_t c = 1; c < g.depth; c++)
        if (tensor_get(t, start + c * step) > tensor_get(t, start + best * step)) best = c;
    return best;
}

static bool lies_within(const tensor *t, double least, double most) {
    for (size_t i = 0, count = tensor_count(t); i < count; i++)
        if (!(tensor_get(t, i) >= least && tensor_get(t, i) <= most)) return false;
    return true;
}

static void remark_on_mask(const model *m, const tensor *t, geometry g, const findings_options *o) {
    const geometry input = input_geometry(m);
    const uint32_t *dim = t->shape.dim;
    bool has_choice =
        t->shape.rank == 4 && !o->mask_channels && g.depth > 1 && MIN(dim[1], dim[3]) >= MIN_SIDE;
    if (has_choice && (g.planar || input.planar || !likeness(g, input) || dim[1] == dim[3]))
        remark(
            "the layout of the mask %s is assumed to have its channels %s; --channels settles it",
            shape_phrase(&t->shape, 0).text, g.planar ? "first" : "last");
    if (g.depth == 1 && tensor_holds_fractions(t) && !lies_within(t, 0, 1))
        remark("the mask's values are not all from 0 to 1, and those from %g up are taken as the "
               "foreground; logits "
               "need --threshold 0",
               o->threshold);
}

bool read_mask(const model *m, outputs from, uint32_t output, const findings_options *o,
               findings *f) {
    const tensor *t = &from.tensors[output];
    const uint32_t *dim = t->shape.dim;
    if (dim[0] != 1 || (t->shape.rank != 4 && (t->shape.rank != 3 || tensor_holds_fractions(t))))
        return true;
    geometry g = t->shape.rank == 4 ? choose_geometry(m, dim, o) : (geometry){dim[1], dim[2], 1};
    if (!is_picture_like(g)) return true;
    if (g.depth == 1 && !tensor_holds_fractions(t) && !lies_within(t, 0, MAX_CLASSES - 1))
        return true;
    naming names = {0};
    if (!name_classes(from, output, g, o->labels, &names)) return false;
    remark_on_mask(m, t, g, o);

    size_t pixels = (size_t)g.height * g.width;
    uint32_t classes = g.depth == 1 ? MAX_CLASSES : g.depth;
    *f = (findings){.kind = FOUND_MASK,
                    .items = zeroed(classes, sizeof(finding)),
                    .mask = zeroed(pixels, sizeof(uint32_t)),
                    .mask_width = g.width,
                    .mask_height = g.height};
    for (size_t i = 0; i < pixels; i++) {
        f->mask[i] = class_of_pixel(t, g, i, o->threshold);
        f->items[f->mask[i]].score++;
    }
    for (uint32_t c = 0; c < classes; c++) {
        double share = f->items[c].score / (double)pixels;
        if (share) f->items[f->count++] = (finding){c, naming_of(&names, c), share};
    }
    sort_findings(f->items, f->count);
    naming_free(&names);
    return true;
}
