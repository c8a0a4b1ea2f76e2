#include "pictures/decoder.h"

#include <inttypes.h>
#include <libexif/exif-data.h>
#include <math.h>

enum { MAX_PIXELS = 1 << 28, MAX_SIDE = 65535 };

/* ---- Decoding. ---- */

bool picture_check_size(uint64_t width, uint64_t height) {
    if (!width || !height)
        return fail("expected pixels, found a picture of %" PRIu64 " by %" PRIu64, width, height);
    if (width <= MAX_SIDE && height <= MAX_SIDE && width * height <= MAX_PIXELS) return true;
    return fail("expected at most %d to a side and %d pixels, found %" PRIu64 " by %" PRIu64,
                MAX_SIDE, MAX_PIXELS, width, height);
}

bool picture_allocate(picture *p, uint64_t width, uint64_t height, uint32_t channels,
                      uint32_t sample_size) {
    if (!picture_check_size(width, height)) return false;
    p->width = (uint32_t)width;
    p->height = (uint32_t)height;
    p->channels = channels;
    p->sample_size = sample_size;
    p->samples = calloc(height, picture_stride(p));
    return p->samples || fail("no memory to decode a picture of %u by %u", p->width, p->height);
}

void picture_read_exif(picture *p, const uint8_t *block, size_t length) {
    static const char heading[6] = "Exif\0";
    size_t missing =
        length >= sizeof heading && !memcmp(block, heading, sizeof heading) ? 0 : sizeof heading;
    uint8_t *headed = zeroed(missing + length, 1);
    memcpy(headed, heading, missing);
    if (length) memcpy(headed + missing, block, length);
    ExifData *exif = must(exif_data_new_from_data(headed, (unsigned)(missing + length)));
    const ExifEntry *entry = exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION);
    ExifByteOrder order = exif_data_get_byte_order(exif);
    if (entry && entry->format == EXIF_FORMAT_SHORT && entry->size >= 2)
        p->orientation = exif_get_short(entry->data, order);
    if (entry && entry->format == EXIF_FORMAT_LONG && entry->size >= 4)
        p->orientation = exif_get_long(entry->data, order);
    exif_data_unref(exif);
    free(headed);
}

bool picture_is_truncated(bytes file) {
    return fail("truncated: expected a whole picture, found its end after %zu bytes", file.length);
}

bool picture_is_damaged(const char *format, const char *why) {
    return fail("expected a whole %s picture, found a truncated, damaged or unusual one (%s)",
                format, why);
}

static bool lies_on_its_side(const picture *p) {
    return p->orientation >= 5 && p->orientation <= 8;
}

bool picture_decode(picture_decoder *decode, bytes file, picture *p) {
    *p = (picture){.frames = 1};
    if (!decode(file, p)) return false;
    if (lies_on_its_side(p)) {
        uint32_t stored_width = p->width;
        p->width = p->height;
        p->height = stored_width;
    }
    return true;
}

void picture_free(picture *p) {
    free(p->samples);
    *p = (picture){0};
}

/* ---- Pixels. ---- */

/* From 0 to 255. */
static float sample_at(const picture *p, size_t pixel, uint32_t channel) {
    size_t index = pixel * p->channels + channel;
    if (p->sample_size == 1) return ((const uint8_t *)p->samples)[index];
    return (float)((const uint16_t *)p->samples)[index] / 257;
}

static float alpha_at(const picture *p, size_t pixel) {
    return p->channels % 2 ? 255 : sample_at(p, pixel, p->channels - 1);
}

bool picture_is_opaque(const picture *p) {
    for (size_t pixel = 0; p->channels % 2 == 0 && pixel < (size_t)p->width * p->height; pixel++)
        if (alpha_at(p, pixel) < 255) return false;
    return true;
}

static size_t upright_pixel(const picture *p, size_t x, size_t y) {
    unsigned o = p->orientation;
    if (o == 2 || o == 3 || o == 6 || o == 7) x = p->width - 1 - x;
    if (o == 3 || o == 4 || o == 7 || o == 8) y = p->height - 1 - y;
    return lies_on_its_side(p) ? x * p->height + y : y * p->width + x;
}

void picture_row(const picture *p, uint32_t y, uint32_t channels, float *row) {
    for (uint32_t x = 0; x < p->width; x++, row += channels) {
        size_t pixel = upright_pixel(p, x, y);
        float rgba[4] = {[3] = alpha_at(p, pixel)};
        float opacity = channels == 4 ? 1 : rgba[3] / 255;
        for (uint32_t c = 0; c < 3; c++)
            rgba[c] = sample_at(p, pixel, p->channels > 2 ? c : 0) * opacity + 255 * (1 - opacity);
        /* The luma of BT.601, arranged so that a grey stays exactly itself. */
        if (channels == 1)
            rgba[0] = rgba[1] + 0.299f * (rgba[0] - rgba[1]) + 0.114f * (rgba[2] - rgba[1]);
        for (uint32_t c = 0; c < channels && c < 4; c++) row[c] = rgba[c];
    }
}

/* Bilinear, along one axis whose points are `lanes` floats each, into zeros. The filter widens when
 * points are dropped, so that nothing aliases. */
static void stretch(const float *in, size_t in_count, float *out, size_t out_count, size_t lanes) {
    double step = (double)in_count / (double)out_count, reach = fmax(step, 1);
    for (size_t i = 0; i < out_count; i++, out += lanes) {
        double centre = ((double)i + 0.5) * step - 0.5, sum = 0;
        size_t first = (size_t)fmax(ceil(centre - reach), 0),
               last = (size_t)fmin(centre + reach, (double)in_count - 1);
        for (size_t j = first; j <= last; j++) {
            float weight = (float)(1 - fabs((double)j - centre) / reach);
            for (size_t lane = 0; lane < lanes; lane++) out[lane] += weight * in[j * lanes + lane];
            sum += weight;
        }
        for (size_t lane = 0; lane < lanes; lane++) out[lane] /= (float)sum;
    }
}

float *picture_resize(const picture *p, uint32_t width, uint32_t height, uint32_t channels) {
    size_t stride = (size_t)width * channels;
    float *row = zeroed(p->width, channels * sizeof *row),
          *narrowed = zeroed(p->height, stride * sizeof *narrowed);
    float *resized = zeroed(height, stride * sizeof *resized);
    for (uint32_t y = 0; y < p->height; y++) {
        picture_row(p, y, channels, row);
        stretch(row, p->width, narrowed + y * stride, width, channels);
    }
    stretch(narrowed, p->height, resized, height, stride);
    free(narrowed);
    free(row);
    return resized;
}
