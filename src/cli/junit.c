#include "junit.h"

static const char *text_of(const json_t *record, const char *key) {
    return json_string_value(json_object_get(record, key));
}

/* `text` is UTF-8. XML has no way to hold most control characters, U+FFFE or U+FFFF. */
static void put(FILE *to, const char *markup, const char *text) {
    fputs(markup, to);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        if (c[0] == 0xef && c[1] == 0xbf && c[2] >= 0xbe) {
            fputs("&#xfffd;", to);
            c += 2;
        } else
            fprintf(to, *c < 0x20 ? "\\x%02x" : strchr("<>&\"", *c) ? "&#%d;" : "%c", *c);
}

static size_t count_of(json_t *cases, const char *outcome) {
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(cases); i++)
        count += !strcmp(text_of(json_array_get(cases, i), "outcome"), outcome);
    return count;
}

void junit_write(FILE *to, const char *suite, json_t *cases) {
    json_t *name = json_text(suite), *record;
    size_t i;
    put(to, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n<testsuite name=\"",
        json_string_value(name));
    json_decref(name);
    fprintf(to, "\" tests=\"%zu\" failures=\"%zu\" errors=\"0\" skipped=\"%zu\">\n",
            json_array_size(cases), count_of(cases, "failed"), count_of(cases, "skipped"));
    json_array_foreach(cases, i, record) {
        put(to, "<testcase classname=\"", text_of(record, "operation"));
        put(to, "\" name=\"", text_of(record, "name"));
        fprintf(to, "\" time=\"%.6f\">", json_real_value(json_object_get(record, "seconds")));
        if (text_of(record, "repeat")) {
            put(to, "<failure message=\"", text_of(record, "why"));
            put(to, "\">trial: ", text_of(record, "way"));
            put(to, "\nrepeat: ", text_of(record, "repeat"));
            fputs("</failure>", to);
        } else if (text_of(record, "why")) {
            put(to, "<skipped message=\"", text_of(record, "why"));
            fputs("\"/>", to);
        }
        fputs("</testcase>\n", to);
    }
    fputs("</testsuite>\n</testsuites>\n", to);
}
