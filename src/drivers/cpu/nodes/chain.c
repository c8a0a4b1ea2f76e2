/* Depth-first groups of window nodes. What passes between the members stays in one core's cache,
 * and is never whole.
 *
 * A row chain works down the image, keeping a ring of each member's latest rows. A thread that goes
 * on from its last unit recomputes nothing. A channel chain takes a slice of channels through a
 * convolution and the layers after it that keep channels apart. */
#include "base/alloc.h"
#include "drivers/cpu/nodes/nodes.h"

enum { PIXELS_AT_ONCE = 96 };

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

static void plan_rows(program *p, node *n) {
    group *g = &n->group;
    size_t *rings = NEW(p, size_t, g->count), *ring_at = NEW(p, size_t, g->count), taken = 0;
    const window *last = &g->members[g->count - 1]->window;
    /* An even number of units, as equal as can be, of about as many pixels as fill several
     * register tiles. */
    const size_t per_image =
        MIN(round_up(div_up(last->y.out, div_up(PIXELS_AT_ONCE, last->x.out)), 2), last->y.out);
    n->units = last->batches * per_image;
    rings[g->count - 1] = div_up(last->y.out, per_image);
    for (uint32_t i = g->count - 1; i--;) {
        const axis *reader = &g->members[i + 1]->window.y;
        rings[i] = MIN((rings[i + 1] - 1) * reader->stride + axis_span(reader), reader->size);
        ring_at[i] = taken;
        taken += round_up(rings[i] * row_bytes(g->members[i]) + OVERREAD, CACHE_LINE);
    }
    g->rings = rings;
    g->ring_at = ring_at;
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

static void run_rows(const node *n, worker *w, size_t begin, size_t end) {
    const group *g = &n->group;
    const window *last = &g->members[g->count - 1]->window;
    const size_t height = last->y.out, per_image = n->units / last->batches;
    for (size_t unit = begin; unit < end; unit++) {
        const size_t top = unit % per_image * height / per_image;
        if (!top || w->chained != n || w->chained_to != unit)
            for (uint32_t i = 0; i < g->count; i++) w->rows_done[i] = 0;
        w->chained = n;
        w->chained_to = unit + 1;

        range wanted[MAX_CHAIN];
        wanted[g->count - 1] = (range){top, (unit % per_image + 1) * height / per_image};
        for (uint32_t i = g->count - 1; i--;) {
            wanted[i] = rows_read(&g->members[i + 1]->window.y, wanted[i + 1]);
            wanted[i].begin = MAX(wanted[i].begin, w->rows_done[i]);
        }
        for (uint32_t i = 0; i < g->count; i++) {
            const node *member = g->members[i];
            const images im = member_images(n, w, i, unit / per_image);
            for (size_t y = wanted[i].begin; y < wanted[i].end; y = w->rows_done[i]) {
                w->rows_done[i] = y + MIN(wanted[i].end - y, im.out.ring - y % im.out.ring);
                w->staged = NULL; /* the same rows of another image are not the same */
                member->kind->run_rows(member, w, &im, (range){y, w->rows_done[i]},
                                       (range){0, member->window.out_channels});
            }
        }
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
