#include "report.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { MAX_SHOWN_VALUES = 16 };

/* ---- Outputs. ---- */

/* An integer has all its digits, and any other number the fewest that read back as the same
 * float32, or float64 if it is one. */
static phrase number_phrase(const tensor *t, size_t index) {
    phrase result;
    const bool single = t->dtype != NNPORT_DTYPE_FLOAT64 && t->dtype != NNPORT_DTYPE_COMPLEX128;
    const double value = single ? (float)tensor_get(t, index) : tensor_get(t, index);
    if (!tensor_holds_fractions(t) && t->dtype == NNPORT_DTYPE_UINT64) {
        sprintf(result.text, "%" PRIu64, (uint64_t)tensor_integer(t, index));
    } else if (!tensor_holds_fractions(t)) {
        sprintf(result.text, "%" PRId64, tensor_integer(t, index));
    } else if (value == floor(value) && fabs(value) < 1e15f) {
        sprintf(result.text, "%.0f", value);
    } else {
        for (int digits = FLT_DIG; digits <= (single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG);
             digits++) {
            sprintf(result.text, "%.*g", digits, value);
            if ((single ? strtof(result.text, NULL) : strtod(result.text, NULL)) == value) break;
        }
    }
    return result;
}

static phrase element_phrase(const tensor *t, size_t index) {
    if (dtype_kind(t->dtype) != 'c') return number_phrase(t, index);
    const tensor parts = tensor_parts(t);
    const phrase real = number_phrase(&parts, 2 * index);
    const phrase imaginary = number_phrase(&parts, 2 * index + 1);
    phrase result;
    sprintf(result.text, "%.30s%s%.30sj", real.text, *imaginary.text == '-' ? "" : "+",
            imaginary.text);
    return result;
}

/* A complex number is a pair. A uint64 that Jansson cannot hold is its digits in a string. */
static json_t *element_json(const tensor *t, size_t index) {
    const tensor parts = tensor_parts(t);
    if (parts.dtype != t->dtype)
        return json_pack("[oo]", element_json(&parts, 2 * index),
                         element_json(&parts, 2 * index + 1));
    if (tensor_holds_fractions(t)) return json_figure(tensor_get(t, index));
    const int64_t number = tensor_integer(t, index);
    if (number < 0 && t->dtype == NNPORT_DTYPE_UINT64)
        return json_string(number_phrase(t, index).text);
    return json_integer(number);
}

static bool is_less(const tensor *t, size_t a, size_t b) {
    if (tensor_holds_fractions(t)) return tensor_get(t, a) < tensor_get(t, b);
    const int64_t flip = t->dtype == NNPORT_DTYPE_UINT64 ? INT64_MIN : 0;
    return (tensor_integer(t, a) ^ flip) < (tensor_integer(t, b) ^ flip);
}

/* A NaN is neither the least nor the most, and shows in the mean. */
static char *summarise(const tensor *t) {
    size_t count = tensor_count(t), least = 0, most = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_less(t, i, least) || isnan(tensor_get(t, least))) least = i;
        if (is_less(t, most, i) || isnan(tensor_get(t, most))) most = i;
        sum += tensor_get(t, i);
    }
    return formatted("%s min %s, mean %g, max %s at index %zu",
                     dtype_kind(t->dtype) == 'c' ? " magnitudes:" : "",
                     number_phrase(t, least).text, sum / (double)count, number_phrase(t, most).text,
                     most);
}

static char *list_elements(const tensor *t) {
    char *text = zeroed(MAX_SHOWN_VALUES, sizeof(phrase)), *end = text;
    for (size_t i = 0; i < tensor_count(t); i++)
        end += sprintf(end, " %s", element_phrase(t, i).text);
    return text;
}

static void print_output(const tensor *t, uint32_t index) {
    char *values = tensor_count(t) > MAX_SHOWN_VALUES ? summarise(t) : list_elements(t);
    say(stdout, "output %u (%s), %s %s:%s", index, t->name, nnport_dtype_name(t->dtype),
        shape_phrase(&t->shape, 0).text, values);
    free(values);
}

static json_t *output_json(const tensor *t) {
    json_t *output = tensor_json(t);
    if (tensor_count(t) > MAX_SHOWN_VALUES) return output;
    json_t *values = json_array();
    for (size_t i = 0; i < tensor_count(t); i++) json_array_append_new(values, element_json(t, i));
    json_object_set_new(output, "values", values);
    return output;
}

/* ---- Findings. ---- */

static size_t row_of(const findings *f, size_t item) { return item / (f->count / f->rows); }

static void print_findings(const findings *f) {
    for (size_t i = 0; i < f->count; i++) {
        const finding *item = &f->items[i];
        char *name = item->label ? formatted("%s (%u)", item->label, item->index)
                                 : formatted("class %u", item->index);
        if (f->rows > 1) printf("row %zu: ", row_of(f, i));
        if (f->kind == FOUND_CLASSES) say(stdout, "%7.4f  %s", item->score, name);
        if (f->kind == FOUND_MASK) say(stdout, "%6.2f%%  %s", 100 * item->score, name);
        if (f->kind == FOUND_BOXES)
            say(stdout, "%7.4f  %s: left %.3f, top %.3f, right %.3f, bottom %.3f", item->score,
                name, item->box[0], item->box[1], item->box[2], item->box[3]);
        free(name);
    }
    if (!f->count) say(stdout, "no box reaches the threshold");
}

static json_t *findings_json(const findings *f) {
    json_t *list = json_array();
    for (size_t i = 0; i < f->count; i++) {
        const finding *item = &f->items[i];
        const double *b = item->box;
        json_t *row = f->rows > 1 ? json_integer((json_int_t)row_of(f, i)) : NULL;
        json_t *name = item->label ? json_text(item->label) : NULL;
        json_t *box = f->kind == FOUND_BOXES ? json_pack("[ffff]", b[0], b[1], b[2], b[3]) : NULL;
        json_array_append_new(list, json_pack("{so* si so? so so*}", "row", row, "index",
                                              (int)item->index, "label", name,
                                              f->kind == FOUND_MASK ? "share" : "score",
                                              json_figure(item->score), "box", box));
    }
    return list;
}

void report_print(outputs from, const findings *f) {
    if (f->kind != FOUND_NOTHING) print_findings(f);
    for (uint32_t i = 0; f->kind == FOUND_NOTHING && i < from.count; i++)
        print_output(&from.tensors[i], i);
}

void report_add_json(outputs from, const findings *f, json_t *object) {
    static const char *const keys[] = {
        [FOUND_CLASSES] = "classes", [FOUND_BOXES] = "boxes", [FOUND_MASK] = "mask"};
    json_t *list = json_array();
    for (uint32_t i = 0; i < from.count; i++)
        json_array_append_new(list, output_json(&from.tensors[i]));
    json_object_set_new(object, "outputs", list);
    if (f->kind != FOUND_NOTHING) json_object_set_new(object, keys[f->kind], findings_json(f));
}
