#include "binding.h"

#include "files.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

static const uint32_t NO_INPUT = UINT32_MAX;

void bindings_add(const struct argp_state *state, bindings *b, const char *option) {
    if (b->count == MAX_INPUT_OPTIONS)
        argp_error(state, "expected at most %d inputs", MAX_INPUT_OPTIONS);
    b->paths[b->count++] = path_option(state, "--input", option);
}

bool is_name_of(const tensor *t, const char *text, size_t length) {
    static const char prefix[] = "serving_default_";
    if (strlen(t->name) == length && !strncmp(t->name, text, length)) return true;
    const char *bare = t->name + (strncmp(t->name, prefix, strlen(prefix)) ? 0 : strlen(prefix));
    return length && !strncasecmp(bare, text, length) &&
           (!bare[length] || !strcmp(bare + length, ":0"));
}

static uint32_t input_called(const model *m, const char *text, size_t length) {
    uint32_t found = NO_INPUT;
    for (uint32_t i = nnport_runner_input_count(m->runner); i--;) {
        const tensor *t = nnport_runner_input(m->runner, i);
        if (is_name_of(t, text, length)) found = i;
        if (found == i && !strncmp(t->name, text, length)) break;
    }
    return found;
}

/* A file's name without its folder and extension. */
typedef struct {
    const char *text;
    size_t length;
} stem;

static stem stem_of(const char *path) {
    return (stem){basename(path), strlen(basename(path)) - strlen(file_extension(path))};
}

/* The input that the stem is named after: as a whole, or else by its first or last words. */
static uint32_t input_mentioned(const model *m, stem s) {
    uint32_t found = input_called(m, s.text, s.length);
    for (size_t i = 0; found == NO_INPUT && i < s.length; i++) {
        if (isalnum((unsigned char)s.text[i])) continue;
        found = input_called(m, s.text + i + 1, s.length - i - 1);
        if (found == NO_INPUT) found = input_called(m, s.text, i);
    }
    return found;
}

static bool ends_with_number(stem s, uint32_t number) {
    size_t start = s.length;
    while (start && isdigit((unsigned char)s.text[start - 1])) start--;
    return start < s.length && strtoul(s.text + start, NULL, 10) == number;
}

static bool is_taken(const uint32_t *inputs, uint32_t count, uint32_t input) {
    for (uint32_t i = 0; i < count; i++)
        if (inputs[i] == input) return true;
    return false;
}

/* Files that each have the name of another input go to those. But input_0, input_1 and so on may as
 * well be named after their places. */
static bool bind_by_stems(const model *m, bindings *b) {
    uint32_t inputs[MAX_INPUT_OPTIONS];
    bool numbered = true;
    for (uint32_t i = 0; i < b->count; i++) {
        stem s = stem_of(b->paths[i]);
        inputs[i] = input_called(m, s.text, s.length);
        if (inputs[i] == NO_INPUT || is_taken(inputs, i, inputs[i])) return false;
        numbered &= ends_with_number(s, i);
    }
    if (numbered) return false;
    for (uint32_t i = 0; i < b->count; i++) {
        b->inputs[i] = inputs[i];
        if (inputs[i] != i)
            remark("%s goes to input %u (%s) by its name, against the order of the files; -i "
                   "NAME=FILE settles it",
                   b->paths[i], inputs[i], nnport_runner_input(m->runner, inputs[i])->name);
    }
    return true;
}

static void bind_by_place(const model *m, bindings *b) {
    for (uint32_t i = 0, next = 0; i < b->count; i++) {
        if (b->inputs[i] != NO_INPUT) continue;
        while (is_taken(b->inputs, b->count, next)) next++;
        b->inputs[i] = next;
        uint32_t mentioned = input_mentioned(m, stem_of(b->paths[i]));
        if (mentioned != NO_INPUT && mentioned != next)
            remark("%s goes to input %u (%s) by the order of the files, though input %u is called "
                   "%s; -i NAME=FILE "
                   "settles it",
                   b->paths[i], next, nnport_runner_input(m->runner, next)->name, mentioned,
                   nnport_runner_input(m->runner, mentioned)->name);
    }
}

bool bindings_resolve(const model *m, bindings *b) {
    uint32_t count = nnport_runner_input_count(m->runner);
    if (b->count > count)
        return fail("%s: expected at most %u inputs, found %u", m->path, count, b->count);
    bool any_named = false;
    for (uint32_t i = 0; i < b->count; i++) {
        const char *option = b->paths[i], *equals = strchr(option, '=');
        b->inputs[i] = NO_INPUT;
        if (!equals || !access(option, F_OK)) continue;
        uint32_t input = input_called(m, option, equals - option);
        if (input == NO_INPUT)
            return fail("%s: expected a file, or the name of an input before the =, found neither; "
                        "`nnport inspect` "
                        "lists the inputs",
                        option);
        if (is_taken(b->inputs, i, input))
            return fail("%s: expected one file for an input, found a second", option);
        b->inputs[i] = input;
        b->paths[i] = equals + 1;
        any_named = true;
    }
    if (any_named || !bind_by_stems(m, b)) bind_by_place(m, b);
    return true;
}
