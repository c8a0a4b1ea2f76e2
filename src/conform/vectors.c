#include "conform/vectors.h"

#include <errno.h>
#include <jansson.h>
#include <zlib.h>

#include "base/alloc.h"
#include "ops/signature.h"

enum { CHUNK = 1 << 16, MAX_DISTRIBUTION_WORK = 1 << 28 };

static int read_all(gzFile file, char **text, size_t *length, nnport_status *st) {
    uint32_t capacity = 0;
    for (int got = 1; got > 0; *length += (size_t)MAX(got, 0)) {
        if (*length > MAX_VECTOR_BYTES)
            return refuse(st, "expected at most %d bytes, found more", MAX_VECTOR_BYTES);
        if (!RESERVE(*text, capacity, *length + CHUNK + 1))
            return nnport_out_of_memory(st, "its contents");
        got = gzread(file, *text + *length, CHUNK);
    }
    int error;
    gzerror(file, &error);
    if (error == Z_ERRNO) return refuse(st, "cannot read it: %m");
    if (error)
        return refuse(st, "its gzip stream is %s", error == Z_BUF_ERROR ? "cut short" : "damaged");
    if (memchr(*text, 0, *length)) return refuse(st, "expected lines of JSON, found a zero byte");
    (*text)[*length] = 0;
    if (!strncmp(*text, "\xef\xbb\xbf", 3)) memset(*text, ' ', 3);
    for (char *at = *text; (at = strchr(at, '\n'));) *at++ = 0;
    return 0;
}

int nnport_vectors_load(const char *path, char **text, size_t *length, nnport_status *st) {
    *text = NULL;
    *length = 0;
    gzFile file = gzopen(path, "rbe");
    const int rc = file ? read_all(file, text, length, st) : refuse(st, "cannot open it: %m");
    if (file) gzclose(file);
    if (rc) nnport_status_prefix(st, "%s", path);
    return rc;
}

#define UNPACK(st, json, ...)                                                                  \
    do {                                                                                       \
        json_error_t error;                                                                    \
        if (json_unpack_ex(json, &error, 0, __VA_ARGS__)) return refuse(st, "%s", error.text); \
    } while (0)

static int check_range(const char *name, json_int_t value, json_int_t low, json_int_t high,
                       nnport_status *st) {
    if (value >= low && value <= high) return 0;
    return refuse(st, "%s: expected %lld to %lld, found %lld", name, low, high, value);
}

static int read_numbers(const char *name, json_t *array, json_int_t high, uint32_t *numbers,
                        nnport_status *st) {
    if (!json_is_array(array)) return refuse(st, "%s: expected an array", name);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const json_t *number = json_array_get(array, i);
        if (!json_is_integer(number)) return refuse(st, "%s: expected whole numbers", name);
        TRY(check_range(name, json_integer_value(number), 0, high, st));
        numbers[i] = (uint32_t)json_integer_value(number);
    }
    return 0;
}

static int read_indices(test_case *c, json_t *owner, const char *name, json_int_t high,
                        index_list *list, nnport_status *st) {
    json_t *array = json_object_get(owner, name);
    list->count = (uint32_t)json_array_size(array);
    list->at = nnport_case_alloc(c, list->count, sizeof *list->at);
    return read_numbers(name, array, high, list->at, st);
}

static int read_base64(test_case *c, const char *text, case_operand *o, nnport_status *st) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    const size_t count = strspn(text, digits);
    if (text[count + strspn(text + count, "=")] || count % 4 == 1)
        return refuse(st, "data: expected base64");
    uint8_t *bytes = o->t.data = nnport_case_alloc(c, count * 3 / 4, 1);
    for (uint32_t i = 0, bits = 0; i < count; i++) {
        bits = bits << 6 | (uint32_t)(strchr(digits, text[i]) - digits);
        if (i % 4) bytes[o->length++] = (uint8_t)(bits >> (6 - i % 4 * 2));
    }
    return 0;
}

static int read_channels(test_case *c, json_t *json, case_operand *o, nnport_status *st) {
    json_int_t dim;
    json_t *array;
    UNPACK(st, json, "{sI so}", "dim", &dim, "scales", &array);
    TRY(check_range("dim", dim, 0, UINT32_MAX, st));
    o->t.channel_dim = (uint32_t)dim;
    o->channel_count = (uint32_t)json_array_size(array);
    float *scales = nnport_case_alloc(c, o->channel_count, sizeof *scales);
    for (uint32_t i = 0; i < o->channel_count; i++)
        scales[i] = (float)json_number_value(json_array_get(array, i));
    o->t.channel_scales = scales;
    return 0;
}

static int read_lifetime(const char *name, case_operand *o, nnport_status *st) {
    static const char *const names[] = {
        [NNPORT_TEMPORARY] = "temporary", [NNPORT_INPUT] = "input",
        [NNPORT_OUTPUT] = "output",       [NNPORT_CONSTANT] = "constant",
        [NNPORT_OMITTED] = "no_value",    [NNPORT_SUBGRAPH] = "subgraph"};
    o->in_memory = !strcmp(name, "constant_reference");
    for (o->lifetime = 0; o->lifetime < COUNT_OF(names); o->lifetime++)
        if (!strcmp(o->in_memory ? "constant" : name, names[o->lifetime])) return 0;
    return refuse(st, "no lifetime is called '%.40s'", name);
}

static int read_operand(test_case *c, json_t *json, case_operand *o, nnport_status *st) {
    json_int_t type, zero_point = 0, subgraph = 0;
    const char *lifetime, *data = "";
    json_t *dims = NULL, *channels = NULL;
    double scale = 0;
    int ignored = 0;
    UNPACK(st, json, "{sI ss s?o s?F s?I s?o s?b s?s s?I}", "type", &type, "lifetime", &lifetime,
           "dims", &dims, "scale", &scale, "zero_point", &zero_point, "channel_quant", &channels,
           "ignored", &ignored, "data", &data, "subgraph", &subgraph);
    TRY(read_lifetime(lifetime, o, st));
    TRY(check_range("type", type, 0, INT32_MAX, st));
    TRY(check_range("zero_point", zero_point, -(1 << 30), 1 << 30, st));
    TRY(check_range("the number of dims", (json_int_t)json_array_size(dims), 0, NNPORT_MAX_RANK,
                    st));
    if (o->lifetime == NNPORT_SUBGRAPH)
        TRY(check_range("subgraph", subgraph, 1, c->model_count - 1, st));
    o->t = (tensor){
        (int32_t)type, false, {(uint32_t)json_array_size(dims)}, (float)scale, (int32_t)zero_point};
    o->subgraph = (uint32_t)subgraph;
    o->ignored = ignored;
    if (dims) TRY(read_numbers("dims", dims, UINT32_MAX - 1, o->t.shape.dim, st));
    if (channels) TRY(read_channels(c, channels, o, st));
    return read_base64(c, data, o, st);
}

static int read_operation(test_case *c, json_t *json, case_operation *op, nnport_status *st) {
    json_int_t code;
    UNPACK(st, json, "{sI}", "type", &code);
    TRY(check_range("type", code, 0, INT32_MAX, st));
    op->code = (int32_t)code;
    /* Only the API reads these, and a case may expect it to refuse them. */
    TRY(read_indices(c, json, "inputs", UINT32_MAX, &op->in, st));
    return read_indices(c, json, "outputs", UINT32_MAX, &op->out, st);
}

static int within(int rc, const char *kind, uint32_t index, nnport_status *st) {
    if (rc) nnport_status_prefix(st, "%s %u", kind, index);
    return rc;
}

static int read_model(test_case *c, json_t *json, case_model *m, nnport_status *st) {
    json_t *operands, *operations;
    UNPACK(st, json, "{so so}", "operands", &operands, "operations", &operations);
    m->operand_count = (uint32_t)json_array_size(operands);
    m->operation_count = (uint32_t)json_array_size(operations);
    TRY(check_range("the number of operands", m->operand_count, 1, 1 << 20, st));
    TRY(check_range("the number of operations", m->operation_count, 0, 1 << 20, st));
    m->operands = nnport_case_alloc(c, m->operand_count, sizeof *m->operands);
    m->operations = nnport_case_alloc(c, m->operation_count, sizeof *m->operations);
    for (uint32_t i = 0; i < m->operand_count; i++)
        TRY(within(read_operand(c, json_array_get(operands, i), &m->operands[i], st), "operand", i,
                   st));
    for (uint32_t i = 0; i < m->operation_count; i++)
        TRY(within(read_operation(c, json_array_get(operations, i), &m->operations[i], st),
                   "operation", i, st));
    TRY(read_indices(c, json, "inputs", m->operand_count - 1, &m->in, st));
    return read_indices(c, json, "outputs", m->operand_count - 1, &m->out, st);
}

static uint64_t bytes_of(const tensor *t) {
    return saturating_mul(shape_count(&t->shape), type_size(t->type));
}

/* The API checks the lengths of what it is given. The kit reads the expected values itself. */
static int check_outputs(const test_case *c, nnport_status *st) {
    uint64_t total = 0;
    for (uint32_t i = 0; i < c->models->out.count; i++) {
        const case_operand *o = case_output(c, i);
        const uint64_t bytes = bytes_of(&o->t);
        if (!type_size(o->t.type))
            return refuse(st, "output %u: expected a type of numbers, found %d", i, o->t.type);
        if ((total = saturating_add(total, bytes)) > MAX_VECTOR_BYTES)
            return refuse(st, "expected outputs of at most %d bytes, found more", MAX_VECTOR_BYTES);
        if (o->length != bytes && !o->ignored && !c->must_fail)
            return refuse(st, "output %u: expected %llu bytes of data for shape %s, found %zu", i,
                          (unsigned long long)bytes, SHAPE_TEXT(&o->t.shape), o->length);
    }
    return 0;
}

static int find_logits(test_case *c, nnport_status *st) {
    const case_model *m = c->models;
    if (m->in.count && m->out.count) {
        const case_operand *logits = case_input(c, 0);
        const tensor *x = &logits->t, *y = &case_output(c, 0)->t;
        c->logits = m->in.at[0];
        if ((x->type == F32 || x->type == F16) && x->shape.rank == 2 &&
            logits->length == bytes_of(x) && y->type == I32 && y->shape.rank == 2 &&
            y->shape.dim[0] == x->shape.dim[0] &&
            saturating_mul(shape_count(&y->shape), x->shape.dim[1]) <= MAX_DISTRIBUTION_WORK)
            return 0;
    }
    return refuse(st,
                  "multinomial_tolerance: expected logits [N, classes] as input 0 and samples [N, "
                  "count] as output "
                  "0, with N x classes x count at most %d",
                  MAX_DISTRIBUTION_WORK);
}

static int read_case(test_case *c, json_t *json, nnport_status *st) {
    const char *name;
    json_t *models;
    int relaxed = 0, must_fail = 0;
    UNPACK(st, json, "{ss so s?b s?b s?F}", "name", &name, "subgraphs", &models, "relaxed",
           &relaxed, "expect_failure", &must_fail, "multinomial_tolerance",
           &c->multinomial_tolerance);
    c->title = memcpy(nnport_case_alloc(c, strlen(name) + 1, 1), name, strlen(name) + 1);
    c->relaxed = relaxed;
    c->must_fail = must_fail;
    TRY(check_range("the number of subgraphs", (json_int_t)json_array_size(models), 1,
                    MAX_CASE_MODELS, st));
    c->model_count = (uint32_t)json_array_size(models);
    c->models = nnport_case_alloc(c, c->model_count, sizeof *c->models);
    for (uint32_t i = 0; i < c->model_count; i++)
        TRY(within(read_model(c, json_array_get(models, i), &c->models[i], st), "subgraph", i, st));
    TRY(check_outputs(c, st));
    return c->multinomial_tolerance ? find_logits(c, st) : 0;
}

int nnport_vector_parse(const char *line, test_case *c, nnport_status *st) {
    *c = (test_case){0};
    json_error_t error;
    json_t *json = json_loads(line, 0, &error);
    const int rc = json ? read_case(c, json, st)
                        : refuse(st, "expected JSON: %s, at byte %d", error.text, error.position);
    json_decref(json);
    if (rc) nnport_status_prefix(st, "not a vector");
    return rc;
}
