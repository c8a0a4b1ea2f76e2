#include "draw.h"

#include <math.h>
#include <stb_easy_font.h>
#include <stb_image_write.h>
#include <strings.h>

typedef struct {
    int width, height;
    int unit; /* the pixels in a line's width, and in a dot of text */
    uint8_t *rgb;
} canvas;

typedef struct {
    uint8_t value[3];
} colour;

/* Light, so that black text shows on it. The golden angle keeps the hues of neighbouring
 * classes apart. */
static colour class_colour(uint32_t index) {
    colour c;
    for (int i = 0; i < 3; i++)
        c.value[i] = (uint8_t)(160 + 95 * cos(index * 2.39996 - i * 2 * M_PI / 3));
    return c;
}

static void fill(const canvas *c, int left, int top, int right, int bottom, colour paint) {
    for (int y = MAX(top, 0); y < MIN(bottom, c->height); y++)
        for (int x = MAX(left, 0); x < MIN(right, c->width); x++)
            memcpy(c->rgb + 3 * ((size_t)y * c->width + x), paint.value, 3);
}

enum { LINE_DOTS = 11 };

static void draw_caption(const canvas *c, int left, int top, const finding *item) {
    char text[64];
    if (item->label)
        snprintf(text, sizeof text, "%.40s %.2f", item->label, item->score);
    else
        snprintf(text, sizeof text, "class %u %.2f", item->index, item->score);
    for (char *letter = text; *letter; letter++) /* the font has printable ASCII only */
        if ((unsigned char)*letter < ' ' || (unsigned char)*letter > '~') *letter = '?';
    int unit = c->unit;
    fill(c, left, top, left + (stb_easy_font_width(text) + 3) * unit, top + LINE_DOTS * unit,
         class_colour(item->index));
    /* Each stroke is four corners of x, y, z and a colour. */
    float strokes[512][4][4];
    int count = stb_easy_font_print(2, 2, text, NULL, strokes, sizeof strokes);
    for (int i = 0; i < count; i++)
        fill(c, left + (int)strokes[i][0][0] * unit, top + (int)strokes[i][0][1] * unit,
             left + (int)strokes[i][2][0] * unit, top + (int)strokes[i][2][1] * unit,
             (colour){{0}});
}

static void draw_box(const canvas *c, const finding *item) {
    int left = (int)(item->box[0] * c->width), top = (int)(item->box[1] * c->height);
    int right = (int)(item->box[2] * c->width), bottom = (int)(item->box[3] * c->height);
    colour paint = class_colour(item->index);
    fill(c, left, top, right, top + c->unit, paint);
    fill(c, left, bottom - c->unit, right, bottom, paint);
    fill(c, left, top, left + c->unit, bottom, paint);
    fill(c, right - c->unit, top, right, bottom, paint);
    draw_caption(c, left, top, item);
}

/* Class 0 is the background, and is left as it is. */
static void draw_mask(const canvas *c, const findings *f) {
    uint8_t *pixel = c->rgb;
    for (uint64_t y = 0; y < (uint64_t)c->height; y++)
        for (uint64_t x = 0; x < (uint64_t)c->width; x++, pixel += 3) {
            uint32_t index = f->mask[y * f->mask_height / c->height * f->mask_width +
                                     x * f->mask_width / c->width];
            if (!index) continue;
            colour paint = class_colour(index);
            for (int i = 0; i < 3; i++) pixel[i] = (pixel[i] + paint.value[i]) / 2;
        }
}

static canvas canvas_of(const picture *p) {
    size_t stride = 3 * (size_t)p->width;
    canvas c = {(int)p->width, (int)p->height, .rgb = zeroed(p->height, stride)};
    c.unit = 1 + MIN(c.width, c.height) / 400;
    float *row = zeroed(stride, sizeof *row);
    for (uint32_t y = 0; y < p->height; y++) {
        picture_row(p, y, 3, row);
        for (size_t i = 0; i < stride; i++) c.rgb[y * stride + i] = (uint8_t)lrintf(row[i]);
    }
    free(row);
    return c;
}

static void write_bytes(void *file, void *data, int length) { fwrite(data, 1, length, file); }

bool draw_findings(const picture *p, const findings *f, const char *path) {
    if (!p->samples) return fail("--draw: expected a picture among the inputs, found none");
    if (f->kind == FOUND_NOTHING)
        return fail(
            "--draw: expected boxes, a mask or labelled classes among the outputs, found none");
    if (f->rows > 1) return fail("--draw: expected one row of classes, found %zu", f->rows);
    FILE *file = files_stage(path);
    if (!file) return false;
    canvas c = canvas_of(p);
    if (f->kind == FOUND_MASK) draw_mask(&c, f);
    for (size_t i = f->count; i--;) { /* the best ends on top */
        if (f->kind == FOUND_BOXES)
            draw_box(&c, &f->items[i]);
        else if (i < (size_t)c.height)
            draw_caption(&c, 0, (int)i * LINE_DOTS * c.unit, &f->items[i]);
    }
    const char *extension = file_extension(path);
    bool ok = !strcasecmp(extension, ".jpg") || !strcasecmp(extension, ".jpeg")
                  ? stbi_write_jpg_to_func(write_bytes, file, c.width, c.height, 3, c.rgb, 90)
                  : stbi_write_png_to_func(write_bytes, file, c.width, c.height, 3, c.rgb, 0);
    free(c.rgb);
    return ok || fail("%s: cannot encode the picture", path);
}
