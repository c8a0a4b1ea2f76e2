/* Depth-first groups of window nodes. What passes between the members stays in one core's cache,
 * and is never whole.
 *
 * A row chain works down the image, keeping a ring of each member's latest rows, and each member
 * pulls from the one before it. A thread that goes on from its last unit recomputes nothing. A
 * channel chain takes a slice of channels through a convolution and the layers after it that keep
 * channels apart. */
#include "base/alloc.h"
#include "drivers/cpu/nodes/nodes.h"

enum { PIXELS_AT_ONCE = 128 };

static size_t row_bytes(const node *n) {
    return (size_t)n->window.x.out * n->window.out_channels * n->element_size;
}

/* Gives the members scratch of their own, after `taken` bytes. */
static void place_members(node *n, size_t taken) {
    for (uint32_t i = 0; i < n->group.count; i++) {
        node *member = n->group.members[i];
        member->scratch_at = round_up(taken, CACHE_LINE);
        taken = saturating_add(member->scratch_at, member->scratch);
    }
    n->scratch = taken;
}

/* About as many pixels as fill several register tiles. */
static size_t rows_in_batch(const window *w) { return div_up(PIXELS_AT_ONCE, w->x.out); }

static void plan_rows(program *p, node *n) {
    group *g = &n->group;
    size_t *rings = NEW(p, size_t, g->count), *ring_at = NEW(p, size_t, g->count), taken = 0;
    const window *last = &g->members[g->count - 1]->window;
    /* An even number of units, as equal as can be. */
    const size_t per_image =
        MIN(round_up(div_up(last->y.out, rows_in_batch(last)), 2), last->y.out);
    n->units = last->batches * per_image;
    size_t *batches = NEW(p, size_t, g->count);
    batches[g->count - 1] = div_up(last->y.out, per_image);
    for (uint32_t i = g->count - 1; i--;) {
        const window *own = &g->members[i]->window;
        const axis *reader = &g->members[i + 1]->window.y;
        const size_t fresh = batches[i + 1] * reader->stride;
        rings[i] = MIN(fresh - reader->stride + axis_span(reader), reader->size);
        batches[i] = div_up(fresh, MAX(fresh / rows_in_batch(own), 1));
        ring_at[i] = taken;
        taken += round_up(rings[i] * row_bytes(g->members[i]) + OVERREAD, CACHE_LINE);
    }
    g->rings = rings;
    g->ring_at = ring_at;
    g->batches = batches;
    place_members(n, taken);
}

/* The input rows that some output rows read. */
static range rows_read(const axis *y, range rows) {
    if (rows.begin >= rows.end) return (range){0, 0};
    const int64_t begin = (int64_t)(rows.begin * y->stride) - y->before;
    const int64_t end = (int64_t)((rows.end - 1) * y->stride) - y->before + axis_span(y);
    return (range){(size_t)clamp_i64(begin, 0, y->size), (size_t)clamp_i64(end, 0, y->size)};
}

/* A member's images for one image of the batch. */
static images member_images(const node *n, const worker *w, uint32_t i, size_t batch) {
    const group *g = &n->group;
    const window *win = &g->members[i]->window;
    images im = nnport_images_of(g->members[i], w);
    if (i) {
        im.in.data = w->scratch + g->ring_at[i - 1];
        im.in.ring = g->rings[i - 1];
    } else {
        im.in.data = image_row(&im.in, batch * win->y.size);
    }
    if (i + 1 < g->count) {
        im.out.data = w->scratch + g->ring_at[i];
        im.out.ring = g->rings[i];
    } else {
        im.out.data = image_row(&im.out, batch * win->y.out);
    }
    if (im.residual.data) im.residual.data = image_row(&im.residual, batch * win->y.out);
    return im;
}

/* Has member i make those of some rows that it has not, each batch as soon as its
 * input is there. */
static void pull(const group *g, worker *w, const images im[], uint32_t i, range wanted) {
    const node *member = g->members[i];
    const size_t ring = MAX(im[i].out.ring, 1);
    for (size_t y = MAX(wanted.begin, w->rows_done[i]); y < wanted.end; y = w->rows_done[i]) {
        const size_t end = MIN(wanted.end, y + g->batches[i]);
        if (i) pull(g, w, im, i - 1, rows_read(&member->window.y, (range){y, end}));
        w->rows_done[i] = y + MIN(end - y, ring - (y < ring ? y : y % ring));
        w->staged = NULL; /* the same rows of another image are not the same */
        member->kind->run_rows(member, w, &im[i], (range){y, w->rows_done[i]},
                               (range){0, member->window.out_channels});
    }
}

static void run_rows(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    const window *last = &g->members[g->count - 1]->window;
    const size_t height = last->y.out, per_image = n->units / last->batches;
    images im[MAX_CHAIN] = {0};
    for (size_t unit = begin; unit < end; unit++) {
        const size_t part = unit % per_image;
        if (!part || w->chained != n || w->chained_to != unit)
            for (uint32_t i = 0; i < g->count; i++) w->rows_done[i] = 0;
        w->chained = n;
        w->chained_to = unit + 1;
        for (uint32_t i = 0; (!part || unit == begin) && i < g->count; i++)
            im[i] = member_images(n, w, i, unit / per_image);
        pull(g, w, im, g->count - 1,
             (range){part * height / per_image, (part + 1) * height / per_image});
    }
}

static size_t slice_pitch(const node *n) {
    return slice_channels(n->group.members[0]) * n->group.members[0]->element_size;
}

static void plan_channels(program *p, node *n) {
    group *g = &n->group;
    size_t *slice_at = NEW(p, size_t, g->count), taken = 0;
    for (uint32_t i = 0; i + 1 < g->count; i++) {
        slice_at[i] = taken;
        taken +=
            round_up(out_pixels(&g->members[i]->window) * slice_pitch(n) + OVERREAD, CACHE_LINE);
    }
    g->ring_at = slice_at;
    /* As one block, the input is prepared once for all of a thread's slices. */
    node *conv = g->members[0];
    nnport_plan_conv_block(conv, (size_t)conv->window.batches * conv->window.y.out);
    place_members(n, taken);
    n->units = div_up(g->members[0]->window.out_channels, slice_channels(n->group.members[0]));
}

static void run_channels(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    const size_t width = slice_channels(n->group.members[0]), pitch = slice_pitch(n);
    for (size_t unit = begin; unit < end; unit++)
        for (uint32_t i = 0; i < g->count; i++) {
            const node *member = g->members[i];
            const window *win = &member->window;
            /* A slice is addressed as if the channels before it were there. */
            char *slices = w->scratch - unit * pitch;
            images im = nnport_images_of(member, w);
            if (i)
                im.in = (image){slices + g->ring_at[i - 1], pitch, pitch * win->x.size, SIZE_MAX};
            if (i + 1 < g->count)
                im.out = (image){slices + g->ring_at[i], pitch, pitch * win->x.out, SIZE_MAX};
            member->kind->run_rows(
                member, w, &im, (range){0, (size_t)win->batches * win->y.out},
                (range){unit * width, MIN((unit + 1) * width, win->out_channels)});
        }
}

const node_kind nnport_row_chain_kind = {plan_rows, run_rows};
const node_kind nnport_channel_chain_kind = {plan_channels, run_channels};
