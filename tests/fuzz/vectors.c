/* Reads a file of conformance vectors, and has the kit run those that are small on
 * the reference. */
#include <jansson.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conform/examine.h"
#include "fuzz.h"

enum { WORTH_RUNNING = 1 << 13 };

static char path[32];
static int file;
static conform_options options = {"nnapi-reference", path, .trials = 2, .threads = 1};
static catalogue list = {&options};
static examiner kit;

/* ---- Changes that leave the text JSON. ---- */

/* The value of a member or an element, chosen evenly. */
static json_t *child_of(json_t *parent, dice *d, const char **key, size_t *index) {
    const size_t count = json_array_size(parent) + json_object_size(parent);
    if (!count) return NULL;
    *index = roll(d) % count;
    if (json_is_array(parent)) return json_array_get(parent, *index);
    void *member = json_object_iter(parent);
    for (size_t i = 0; i < *index; i++) member = json_object_iter_next(parent, member);
    *key = json_object_iter_key(member);
    return json_object_iter_value(member);
}

static json_t *some_value(dice *d, const json_t *old) {
    static const char *const texts[] = {
        "null",         "true",         "-1",           "2147483647",    "4294967294",
        "1e300",        "0.5",          "[]",           "[0]",           "[1,1]",
        "{}",           "\"\"",         "\"AAAAAA==\"", "\"input\"",     "\"output\"",
        "\"no_value\"", "\"constant\"", "\"subgraph\"", "\"temporary\"", "\"constant_reference\""};
    if (json_is_integer(old) && !one_in(d, 4))
        return json_integer(between(d, 0, one_in(d, 4) ? 106 : 15));
    return json_loads(texts[roll(d) % COUNT_OF(texts)], JSON_DECODE_ANY, NULL);
}

static void change(json_t *parent, dice *d) {
    static const char *const optional[] = {"relaxed",   "expect_failure", "multinomial_tolerance",
                                           "ignored",   "subgraph",       "dims",
                                           "zero_point"};
    const char *key = NULL;
    size_t index;
    json_t *child = child_of(parent, d, &key, &index);
    if (!child) return;
    if (json_array_size(child) + json_object_size(child) && !one_in(d, 8)) return change(child, d);
    if (one_in(d, 6))
        key ? json_object_del(parent, key) : json_array_remove(parent, index);
    else if (one_in(d, 5))
        key ? json_object_set_new(parent, optional[roll(d) % COUNT_OF(optional)],
                                  some_value(d, NULL))
            : json_array_append_new(parent, json_deep_copy(child));
    else
        key ? json_object_set_new(parent, key, some_value(d, child))
            : json_array_set_new(parent, index, some_value(d, child));
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
    dice d = {seed};
    json_t *json = one_in(&d, 3) ? NULL : json_loadb((const char *)data, size, 0, NULL);
    if (!json) return LLVMFuzzerMutate(data, size, max_size);
    change(json, &d);
    size = json_dumpb(json, (char *)data, max_size, JSON_COMPACT);
    json_decref(json);
    return MIN(size, max_size);
}

/* ---- The target. ---- */

/* A loop, or an operand of open size, may rightly take any time and memory. The kit's time
 * limit is for those. */
static bool is_small(const test_case *c) {
    for (const case_model *m = c->models; m < c->models + c->model_count; m++)
        for (const case_operand *o = m->operands; o < m->operands + m->operand_count; o++) {
            const uint64_t count = shape_count(&o->t.shape);
            const bool open = !count || (!o->t.shape.rank && !type_is_scalar(o->t.type));
            if (count > WORTH_RUNNING || (open && o->lifetime == NNPORT_TEMPORARY)) return false;
        }
    return c->must_fail || !nnport_case_has_operation(c, ANEURALNETWORKS_WHILE);
}

static void examine(const entry *e) {
    nnport_status st = {0};
    test_case c;
    const int rc = nnport_catalogue_case(&list, e, &c, &st);
    const bool runs = !rc && is_small(&c);
    nnport_case_free(&c);
    REQUIRE(!rc || st.why[0]);
    if (!runs) return;
    case_result result;
    nnport_examine(&kit, e, &result);
    REQUIRE(result.outcome == PASSED || result.why[0]);
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    file = memfd_create("vectors", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    REQUIRE(!nnport_examiner_open(&kit, &list, &(nnport_status){0}));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    nnport_status st = {0};
    REQUIRE(pwrite(file, data, size, 0) == (ssize_t)size && !ftruncate(file, (off_t)size));
    options.seed = (uint32_t)size; /* which chooses the trials */
    const int rc = nnport_catalogue_make(&options, &list, &st);
    REQUIRE(!rc || st.why[0]);
    for (uint32_t i = 0; !rc && i < list.count; i++) examine(&list.entries[i]);
    nnport_catalogue_free(&list);
    return 0;
}
