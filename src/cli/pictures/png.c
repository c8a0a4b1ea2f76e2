/* PNG, through libpng. */
#include "decoder.h"

#include <png.h>

/* libpng inflates all that follows the last row, to no end. So a row may take only so much of the
 * file, beyond twice its own size. */
enum { ROW_ALLOWANCE = 1 << 16 };

typedef struct {
    cursor source;
    uint64_t row_end; /* in the file */
} decoding;

static void on_error(png_structp png, const char *why) {
    const decoding *d = png_get_error_ptr(png);
    if (d->source.starved)
        picture_is_truncated(d->source.file);
    else
        picture_is_damaged("PNG", why);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *why) {
    (void)png;
    (void)why;
}

static void on_read(png_structp png, png_bytep to, size_t wanted) {
    decoding *d = png_get_io_ptr(png);
    if (d->source.at > d->row_end) png_error(png, "far more data than its pixels need");
    if (cursor_read(&d->source, to, wanted) < wanted) png_error(png, "the file ends");
}

static void read_notes(png_structp png, png_infop info, picture *p) {
    png_unknown_chunkp chunks;
    int count = png_get_unknown_chunks(png, info, &chunks);
    for (int i = 0; i < count; i++) {
        if (!strcmp((char *)chunks[i].name, "eXIf"))
            picture_read_exif(p, chunks[i].data, chunks[i].size);
        else if (chunks[i].size >= 4)
            p->frames = png_get_uint_32(chunks[i].data);
    }
}

static bool read_png(png_structp png, png_infop info, decoding *d, picture *p) {
    if (setjmp(png_jmpbuf(png))) return false;
    png_set_read_fn(png, d, on_read);
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Of the chunks that are not pixels, only the orientation and an animation's length matter. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_ALWAYS, (png_const_bytep) "eXIf\0acTL", 2);
    png_read_info(png, info);
    uint32_t width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    if (!picture_check_size(width, height)) return false;
    png_set_expand(png);
    if (!HOST_IS_BIG_ENDIAN) png_set_swap(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);
    if (!picture_allocate(p, width, height, png_get_channels(png, info),
                          png_get_bit_depth(png, info) / 8))
        return false;
    for (int pass = 0; pass < passes; pass++)
        for (uint32_t y = 0; y < height; y++) {
            d->row_end = d->source.at + 2 * picture_stride(p) + ROW_ALLOWANCE;
            png_read_row(png, picture_stored_row(p, y), NULL);
        }
    d->row_end = UINT64_MAX;
    png_read_end(png, info);
    read_notes(png, info, p);
    return true;
}

bool decode_png(bytes file, picture *p) {
    decoding d = {.source = {file}, .row_end = UINT64_MAX};
    png_structp png = must(png_create_read_struct(PNG_LIBPNG_VER_STRING, &d, on_error, on_warning));
    png_infop info = must(png_create_info_struct(png));
    bool ok = read_png(png, info, &d, p);
    png_destroy_read_struct(&png, &info, NULL);
    return ok;
}
