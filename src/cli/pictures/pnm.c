/* Netpbm's PBM, PGM and PPM: P1 to P3 as text, and P4 to P6 as bytes. stb_image has only two of the
 * six, and ignores the value of white. */
#include "decoder.h"

#include <ctype.h>

/* Skips blanks and comments, and reads at most `digits` digits. The zero after the file
 * ends every loop. */
static bool read_number(cursor *c, int digits, uint32_t *value) {
    const char *start = (const char *)c->file.data, *text = start + c->at;
    while (*text == '#' || isspace((unsigned char)*text))
        text += *text == '#' ? strcspn(text, "\r\n") : 1;
    if (text == start + c->file.length) return picture_is_truncated(c->file);
    if (!isdigit((unsigned char)*text)) return picture_is_damaged("Netpbm", "a number is missing");
    for (*value = 0; digits-- && isdigit((unsigned char)*text); text++)
        *value = *value * 10 + (*text - '0');
    c->at = text - start;
    return true;
}

typedef struct {
    bool is_text, is_bitmap;
    uint32_t white;
} coding;

static size_t row_length(coding code, size_t samples) {
    return code.is_bitmap ? (samples + 7) / 8 : code.white > UINT8_MAX ? 2 * samples : samples;
}

static uint32_t stored_sample(coding code, const uint8_t *row, size_t index) {
    if (code.is_bitmap) return row[index / 8] >> (7 - index % 8) & 1;
    return code.white > UINT8_MAX ? (uint32_t)unsigned_at(row + 2 * index, 2, true) : row[index];
}

static bool read_row(cursor *c, coding code, uint16_t *row, size_t samples) {
    for (size_t i = 0; i < samples; i++) {
        uint32_t value = code.is_text ? 0 : stored_sample(code, c->file.data + c->at, i);
        if (code.is_text && !read_number(c, code.is_bitmap ? 1 : 9, &value)) return false;
        if (value > code.white)
            return picture_is_damaged("Netpbm", "a value is brighter than white");
        if (code.is_bitmap) value = !value;
        row[i] = (uint16_t)((value * UINT16_MAX + code.white / 2) / code.white);
    }
    if (!code.is_text) c->at += row_length(code, samples);
    return true;
}

bool decode_pnm(bytes file, picture *p) {
    int kind = file.data[1] - '0';
    coding code = {.is_text = kind <= 3, .is_bitmap = kind % 3 == 1, .white = 1};
    cursor c = {file, .at = 2};
    uint32_t width = 0, height = 0, channels = kind % 3 ? 1 : 3;
    if (!read_number(&c, 9, &width) || !read_number(&c, 9, &height) ||
        !picture_check_size(width, height))
        return false;
    if (!code.is_bitmap && !read_number(&c, 9, &code.white)) return false;
    if (!code.white || code.white > UINT16_MAX)
        return picture_is_damaged("Netpbm", "white is not from 1 to 65535");
    size_t samples = (size_t)width * channels, length = height * row_length(code, samples);
    if (!code.is_text) {
        /* One blank ends the header, but a writer on Windows may have made it two. */
        c.at += file.length - c.at == length + 2 && file.data[c.at] == '\r' &&
                        file.data[c.at + 1] == '\n'
                    ? 2
                    : 1;
        if (c.at + length > file.length) return picture_is_truncated(file);
        p->frames = (uint32_t)(1 + (file.length - c.at - length) / (c.at + length));
    }
    if (!picture_allocate(p, width, height, channels, 2)) return false;
    for (uint32_t y = 0; y < height; y++)
        if (!read_row(&c, code, (uint16_t *)p->samples + y * samples, samples)) return false;
    return true;
}
