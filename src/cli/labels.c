#include "labels.h"

#include "archive.h"

#include <ctype.h>
#include <iconv.h>

enum { MAX_BYTES = 64 << 20, MAX_NUMBER = 1 << 24, MAX_COLUMNS = 64 };

bool label_is_among(const char *name, const char *words) {
    char word[32] = " ";
    size_t length = 1;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++) {
        if (length == sizeof word - 2) return false;
        if (isalnum(*c) || *c >= 0x80) word[length++] = (char)tolower(*c);
    }
    word[length] = ' ';
    return strstr(words, word);
}

/* ---- Lines. ---- */

/* Makes `text` the file as UTF-8, without a byte order mark. */
static bool decode(bytes file, labels *l) {
    l->text = zeroed(file.length + 1, 2);
    size_t length = file.length;
    if (file.length >= 2 &&
        (!memcmp(file.data, "\xff\xfe", 2) || !memcmp(file.data, "\xfe\xff", 2))) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        char *in = (char *)file.data, *out = l->text;
        size_t room = 2 * file.length;
        bool ok = (intptr_t)converter != -1 &&
                  iconv(converter, &in, &file.length, &out, &room) != (size_t)-1;
        if ((intptr_t)converter != -1) iconv_close(converter);
        if (!ok) return fail("expected UTF-16 after its byte order mark, found something else");
        length = out - l->text;
    } else {
        size_t mark = strncmp((char *)file.data, "\xef\xbb\xbf", 3) ? 0 : 3;
        length -= mark;
        memcpy(l->text, file.data + mark, length);
    }
    if (strlen(l->text) != length)
        return fail("expected UTF-8 text with one label a line, found binary data");
    const char *invalid = text_first_invalid(l->text);
    if (invalid)
        remark("%s: not UTF-8, from the byte 0x%02x at %td on, so some labels will look wrong; "
               "save it as UTF-8",
               l->source, (unsigned char)*invalid, invalid - l->text);
    return true;
}

static char *trim(char *text, const char *spare) {
    text += strspn(text, " \t");
    for (char *end = text + strlen(text); end > text && strchr(spare, end[-1]);) *--end = 0;
    return text;
}

static void split_lines(labels *l) {
    size_t room = 0;
    char *next = l->text;
    for (size_t line = 0; *next; line++) {
        char *start = next, *end = next + strcspn(next, "\r\n");
        /* A CRLF that went through a second conversion has two CRs. */
        next = end + (!strncmp(end, "\r\r\n", 3) ? 3 : !strncmp(end, "\r\n", 2) ? 2 : *end != 0);
        *end = 0;
        if (!start[strspn(start, " \t")]) continue;
        if (l->count == room) {
            room = 2 * room + 64;
            l->items = must(realloc(l->items, room * sizeof *l->items));
        }
        l->items[l->count++] = (label){.text = start, .line = line};
    }
}

/* Structured text has as many lines as some list, and none of them is a name. */
static bool check_is_list(const labels *l) {
    const char *first = NULL;
    for (size_t i = 0; i < l->count && !(first && *first != '#'); i++)
        first = l->items[i].text + strspn(l->items[i].text, " \t");
    if (!first) return fail("expected one label a line, found none");
    const char *second = first + 1 + strspn(first + 1, " "), *found = NULL;
    if ((*first == '{' || *first == '[') &&
        (!*second || strchr("\"'{", *second) || (*first == '{' && isdigit((unsigned char)*second))))
        found = "JSON or a Python literal";
    if (!strncmp(first, "item", 4) && first[4 + strspn(first + 4, ": ")] == '{')
        found = "a .pbtxt label map";
    if (!strncmp(first, "<?xml", 5) || !strncasecmp(first, "<!doctype", 9)) found = "XML or HTML";
    for (size_t i = 0; i < l->count; i++)
        if (!strncmp(l->items[i].text, "names:", 6)) found = "YAML";
    return !found || fail("expected one label a line, or a table of labels, found %s", found);
}

/* A copy of the line that may be cut up, while the line stays whole. */
static char *scratch_of(const labels *l, const label *item) {
    char *copy = l->cells + (item->text - l->text);
    return memcpy(copy, item->text, strlen(item->text) + 1);
}

static bool is_empty_row(const char *line) { return !line[strspn(line, ",; \t")]; }

static void drop_empty_rows(labels *l) {
    size_t kept = 0;
    for (size_t i = 0; i < l->count; i++)
        if (!is_empty_row(l->items[i].text)) l->items[kept++] = l->items[i];
    l->count = kept;
}

static bool is_number(const char *text, size_t *number) {
    char *end;
    *number = strtoul(text, &end, 10);
    return isdigit((unsigned char)*text) && !*end && *number < MAX_NUMBER;
}

/* ---- Tables with a header, as in RFC 4180. ---- */

/* Cuts a row into cells, takes their quotes off, and returns how many there are. */
static size_t split_cells(char *row, char separator, char *cells[MAX_COLUMNS]) {
    size_t count = 0;
    for (bool more = true; more && count < MAX_COLUMNS;) {
        char *start = row + strspn(row, " "), *to = start;
        bool quoted = *start == '"';
        for (row = start + quoted; *row && (quoted || *row != separator); row++) {
            if (quoted && *row == '"' && row[1] != '"') {
                quoted = false;
                continue;
            }
            row += quoted && *row == '"';
            *to++ = *row;
        }
        more = *row++;
        *to = 0;
        cells[count++] = trim(start, " \t");
    }
    return count;
}

typedef struct {
    char separator;
    int name, number; /* columns; -1 if there is none */
} header;

/* The first column whose heading is in the first list that has any. */
static int find_column(char *const *cells, size_t count, const char *const *lists, int except) {
    for (; *lists; lists++)
        for (int i = 0; i < (int)count; i++)
            if (i != except && label_is_among(cells[i], *lists)) return i;
    return -1;
}

static bool find_header(const labels *l, header *h) {
    static const char *const numbers[] = {" index idx classindex ",
                                          " id classid labelid categoryid number  ", NULL};
    static const char *const names[] = {" displayname commonname ",
                                        " name classname labelname categoryname ",
                                        " label labels class category description species ", NULL};
    const char *separator = strpbrk(l->items[0].text, ",;\t");
    if (!separator || l->count < 2 || !strchr(l->items[1].text, *separator)) return false;
    char *cells[MAX_COLUMNS], *first_row[MAX_COLUMNS];
    size_t count = split_cells(scratch_of(l, &l->items[0]), *separator, cells), number;
    size_t first_count = split_cells(scratch_of(l, &l->items[1]), *separator, first_row);
    for (size_t i = 0; i < count; i++)
        if (is_number(cells[i], &number)) return false;
    *h = (header){*separator, .number = find_column(cells, count, numbers, -1)};
    if (h->number >= (int)first_count ||
        (h->number >= 0 && !is_number(first_row[h->number], &number)))
        h->number = -1;
    /* Under a heading such as `class` or `label` there may be either. */
    for (int i = 0; h->number < 0 && count == 2 && i < (int)MIN(first_count, count); i++)
        if (is_number(first_row[i], &number) && label_is_among(cells[i], names[2])) h->number = i;
    h->name = find_column(cells, count, names, h->number);
    if (h->name < 0 && h->number >= 0 && count == 2) h->name = 1 - h->number;
    return h->name >= 0 || h->number >= 0;
}

static bool read_table(labels *l, header h) {
    if (h.name < 0)
        return fail("expected a column of labels called name, label or display_name, found none");
    l->items[0].text = "";
    drop_empty_rows(l);
    for (size_t i = 0; i < l->count; i++) {
        label *item = &l->items[i];
        char *cells[MAX_COLUMNS];
        int count = (int)split_cells(scratch_of(l, item), h.separator, cells);
        if (h.name >= count || h.number >= count ||
            (h.number >= 0 && !is_number(cells[h.number], &item->number)))
            return fail("line %zu: expected a row of the table of labels, found %s", item->line + 1,
                        item->text);
        *item = (label){
            .text = cells[h.name], .name = cells[h.name], .number = item->number, .line = i};
    }
    l->numbering = h.number >= 0 ? NUMBERED : NOT_NUMBERED;
    return l->count || fail("expected labels under the header, found none");
}

/* ---- Lists whose lines start or end with a number. ---- */

/* Takes off what a spreadsheet adds to a name: empty cells after it, and quotes. */
static char *bare_cell(char *cell) {
    cell = trim(cell, ",; \t");
    size_t length = strlen(cell);
    char *cells[MAX_COLUMNS];
    if (length < 3 || cell[0] != '"' || cell[length - 1] != '"' || strstr(cell, "\",\""))
        return cell;
    split_cells(cell, '\n', cells);
    return cells[0];
}

/* `7 name`, `7: name`, `7. name`, `7,name` or `"7","name"`. */
static numbering take_first_number(char *line, label *item) {
    bool quoted = *line == '"';
    char *end;
    item->number = strtoul(line + quoted, &end, 10);
    if (!isdigit((unsigned char)line[quoted]) || item->number >= MAX_NUMBER) return NOT_NUMBERED;
    if (quoted && *end++ != '"') return NOT_NUMBERED;
    size_t gap = (*end == '.' || *end == ')') && isblank((unsigned char)end[1]);
    gap += strspn(end + gap, " \t:,;=");
    if (!gap || !end[gap]) return NOT_NUMBERED;
    numbering found = strspn(end, " ") == gap ? MAYBE_NUMBERED : NUMBERED;
    item->name = bare_cell(end + gap);
    return found;
}

/* `name,7` or `name: 7`. */
static numbering take_last_number(char *line, label *item) {
    char *digits = line + strlen(line);
    while (digits > line && isdigit((unsigned char)digits[-1])) digits--;
    char *gap = digits;
    while (gap > line && strchr(" \t:,;=", gap[-1])) gap--;
    if (!is_number(digits, &item->number) || gap == line || gap + strspn(gap, " ") == digits)
        return NOT_NUMBERED;
    /* 16:9. */
    if (isdigit((unsigned char)gap[-1]) && digits - gap == 1 && *gap == ':') return NOT_NUMBERED;
    *gap = 0;
    item->name = bare_cell(line);
    return NUMBERED;
}

static numbering take_numbers(labels *l, numbering (*take)(char *line, label *item)) {
    numbering all = NOT_NUMBERED;
    for (size_t i = 0; i < l->count; i++) {
        if (is_empty_row(l->items[i].text)) continue;
        numbering found = take(scratch_of(l, &l->items[i]), &l->items[i]);
        if (!found) return NOT_NUMBERED;
        all = MAX(all, found);
    }
    return all;
}

/* The first label whose number an earlier one has, or NULL. */
static const label *repeated_number(const labels *l) {
    bool *seen = zeroed(MAX_NUMBER, sizeof *seen);
    const label *item = l->items, *end = item + l->count;
    for (; item < end && !seen[item->number]; item++) seen[item->number] = true;
    free(seen);
    return item < end ? item : NULL;
}

static void read_list(labels *l) {
    for (size_t i = 0; i < l->count; i++) l->items[i].text = trim(l->items[i].text, " \t");
    l->numbering = take_numbers(l, take_first_number);
    if (!l->numbering) l->numbering = take_numbers(l, take_last_number);
    if (l->numbering) drop_empty_rows(l);
}

static bool parse(bytes file, labels *l) {
    if (!decode(file, l)) return false;
    l->cells = zeroed(strlen(l->text) + 1, 1);
    split_lines(l);
    if (!check_is_list(l)) return false;
    header h;
    if (!find_header(l, &h))
        read_list(l);
    else if (!read_table(l, h))
        return false;
    const label *twice = l->numbering ? repeated_number(l) : NULL;
    if (twice && l->numbering == NUMBERED)
        remark("%s: two labels have the number %zu, so all are taken in the order of the lines",
               l->source, twice->number);
    if (twice) l->numbering = NOT_NUMBERED;
    return true;
}

/* ---- Files. ---- */

bool labels_read(const char *path, labels *l) {
    l->source = must(strdup(path));
    bytes file;
    bool ok = file_read(path, MAX_BYTES, &file) && parse(file, l);
    free(file.data);
    return ok || fail("%s: %s", l->source, failure());
}

bool labels_read_packed(const char *model_path, const char *name, labels *l) {
    l->source = formatted("%s: its labels, %s", model_path, name);
    l->packed = true;
    zip_t *archive = zip_open(model_path, ZIP_RDONLY, NULL);
    bytes file = {0};
    bool ok = archive ? archive_unpack(archive, name, MAX_BYTES, &file) && parse(file, l)
                      : fail("expected a ZIP archive after the model");
    free(file.data);
    if (archive) zip_discard(archive);
    return ok || fail("%s: %s", l->source, failure());
}

void labels_free(labels *l) {
    free(l->source);
    free(l->text);
    free(l->cells);
    free(l->items);
    *l = (labels){0};
}
