#include "text.h"

#include <iconv.h>
#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <wchar.h>

static char reason[4096];

void failure_set(const char *format, ...) {
    char text[sizeof reason];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(reason, text, strlen(text) + 1);
}

const char *failure(void) { return reason; }

void warn_of_failure(void) { say(stderr, "nnport: warning: %s", reason); }

void *must(void *memory) {
    if (memory) return memory;
    fputs("nnport: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void *zeroed(size_t count, size_t size) { return must(calloc(count ? count : 1, size ? size : 1)); }

static char *format_list(const char *format, va_list arguments) {
    char *text;
    return must(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *formatted(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    return text;
}

/* ---- Remarks. ---- */

static json_t *waiting, *printed; /* sets, as the keys of objects */

void remark(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = format_list(format, arguments);
    va_end(arguments);
    if (!waiting) waiting = json_object();
    if (!json_object_get(printed, text)) json_object_set_new_nocheck(waiting, text, json_null());
    free(text);
}

void remarks_print(void) {
    if (!printed) printed = json_object();
    const char *text;
    json_t *nothing;
    json_object_foreach(waiting, text, nothing) {
        say(stderr, "nnport: warning: %s", text);
        json_object_set_nocheck(printed, text, nothing);
    }
    remarks_discard();
}

void remarks_discard(void) { json_object_clear(waiting); }

/* ---- UTF-8. ---- */

enum { LAST_CHARACTER = 0x10ffff };

/* The bytes in the character at `text`, or 0 if there is none. */
static size_t read_character(const char *text, wchar_t *character) {
    static iconv_t decoder; /* glibc has this one built in, so it needs no locale */
    *character = (unsigned char)*text;
    if (*character < 0x80) return 1;
    if (!decoder) decoder = iconv_open("WCHAR_T", "UTF-8");
    must((intptr_t)decoder == -1 ? NULL : decoder);
    char *in = (char *)text, *out = (char *)character;
    size_t length = strnlen(text, 4), room = sizeof *character;
    iconv(decoder, &in, &length, &out, &room);
    return !room && *character <= LAST_CHARACTER ? (size_t)(in - text) : 0;
}

static bool is_control(wchar_t character) {
    return character < 0x20 || (character >= 0x7f && character < 0xa0);
}

const char *text_first_invalid(const char *text) {
    wchar_t character;
    for (size_t length; *text; text += length)
        if (!(length = read_character(text, &character))) return text;
    return NULL;
}

void say(FILE *to, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *line = format_list(format, arguments);
    va_end(arguments);
    for (const char *c = line; *c;) {
        wchar_t character;
        size_t length = read_character(c, &character);
        if (length && !is_control(character)) {
            fwrite(c, 1, length, to);
            c += length;
        } else {
            fprintf(to, "\\x%02x", (unsigned char)*c++);
        }
    }
    fputc('\n', to);
    free(line);
}

json_t *json_text(const char *text) {
    char *valid = zeroed(strlen(text) + 1, 3), *end = valid;
    while (*text) {
        size_t length = read_character(text, &(wchar_t){0});
        end = length ? mempcpy(end, text, length) : stpcpy(end, "\xef\xbf\xbd");
        text += length ? length : 1;
    }
    json_t *string = json_string(valid);
    free(valid);
    return string;
}

json_t *json_figure(double value) { return isfinite(value) ? json_real(value) : json_null(); }

void json_say(FILE *to, json_t *value) {
    json_dumpf(value, to, JSON_ENSURE_ASCII | JSON_REAL_PRECISION(9));
    fputc('\n', to);
    json_decref(value);
}
