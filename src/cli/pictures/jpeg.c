/* JPEG, through libjpeg-turbo, which also supplies the Huffman tables that a frame of
 * MJPEG leaves out. */
#include "decoder.h"

#include <jpeglib.h>

#include <jerror.h> /* after jpeglib.h, whose configuration it reads */
#include <setjmp.h>

enum { MAX_SCANS = 100, EXIF_MARKER = JPEG_APP0 + 1 };

typedef struct {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
    bytes file;
} decoding;

static void on_error(j_common_ptr jpeg) {
    decoding *d = jpeg->client_data;
    char why[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, why);
    if (jpeg->err->msg_code == JWRN_JPEG_EOF)
        picture_is_truncated(d->file);
    else
        picture_is_damaged("JPEG", why);
    longjmp(d->escape, 1);
}

/* After these warnings, libjpeg would make pixels up. */
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    bool lost_pixels = code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                       code == JWRN_HUFF_BAD_CODE || code == JWRN_ARITH_BAD_CODE ||
                       code == JWRN_MUST_RESYNC;
    if (level < 0 && lost_pixels) on_error(jpeg);
}

/* Each scan of a progressive JPEG, however short, is a pass over all its pixels. */
static void on_progress(j_common_ptr jpeg) {
    decoding *d = jpeg->client_data;
    if (d->jpeg.input_scan_number <= MAX_SCANS) return;
    failure_set("expected a JPEG of at most %d scans, found more", MAX_SCANS);
    longjmp(d->escape, 1);
}

/* Adobe's files hold 255 minus each ink. */
static void inks_to_rgba(uint8_t *pixel, size_t count, bool inverted) {
    uint8_t flip = inverted ? 0 : 255;
    for (; count--; pixel += 4) {
        for (int c = 0; c < 3; c++)
            pixel[c] = (uint8_t)(((pixel[c] ^ flip) * (pixel[3] ^ flip) + 127) / 255);
        pixel[3] = 255;
    }
}

static bool read_jpeg(decoding *d, picture *p) {
    if (setjmp(d->escape)) return false;
    struct jpeg_decompress_struct *jpeg = &d->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &d->progress;
    jpeg_mem_src(jpeg, d->file.data, d->file.length);
    jpeg_save_markers(jpeg, EXIF_MARKER, UINT16_MAX);
    jpeg_read_header(jpeg, TRUE);
    for (jpeg_saved_marker_ptr m = jpeg->marker_list; m && !p->orientation; m = m->next)
        picture_read_exif(p, m->data, m->data_length);
    if (jpeg->out_color_space == JCS_UNKNOWN)
        return picture_is_damaged("JPEG", "neither grey, colour nor CMYK");
    if (!picture_allocate(p, jpeg->image_width, jpeg->image_height, jpeg->num_components, 1))
        return false;
    jpeg_start_decompress(jpeg);
    while (jpeg->output_scanline < p->height) {
        uint8_t *row = picture_stored_row(p, jpeg->output_scanline);
        jpeg_read_scanlines(jpeg, &row, 1);
        if (jpeg->out_color_space == JCS_CMYK) inks_to_rgba(row, p->width, jpeg->saw_Adobe_marker);
    }
    return true;
}

bool decode_jpeg(bytes file, picture *p) {
    decoding d = {.progress.progress_monitor = on_progress, .file = file};
    d.jpeg.client_data = &d;
    d.jpeg.err = jpeg_std_error(&d.errors);
    d.errors.error_exit = on_error;
    d.errors.emit_message = on_message;
    bool ok = read_jpeg(&d, p);
    jpeg_destroy_decompress(&d.jpeg);
    return ok;
}
