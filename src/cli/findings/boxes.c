/* Boxes: four outputs like those of TFLite's detection post-processing, in any order. */
#include "reader.h"

#include <math.h>

/* Which output holds what. */
typedef struct {
    uint32_t boxes, classes, scores, count;
} roles;

typedef struct {
    /* The model has the operation, so four such outputs are boxes whatever their values. */
    bool post_processed;
    size_t classes; /* 0 if unknown */
    /* If a box has a place in the lists for each of several classes; otherwise 0. */
    size_t most_boxes;
} detector;

static detector read_detector(const nnport_graph *graph, const nnport_operation *op) {
    enum { SCORES = 0, REGULAR_SUPPRESSION = 7, MOST_BOXES = 8 };
    const uint32_t *inputs = nnport_inputs_of(graph, op);
    const nnport_shape *scores = &graph->operands[inputs[SCORES]].shape;
    const uint8_t *regular =
        nnport_span_data(graph, graph->operands[inputs[REGULAR_SUPPRESSION]].value);
    const int32_t *most_boxes = nnport_span_data(graph, graph->operands[inputs[MOST_BOXES]].value);
    detector d = {.post_processed = true};
    if (scores->rank == 3 && scores->dim[2] && scores->dim[2] != NNPORT_UNKNOWN)
        d.classes = scores->dim[2] - 1; /* less the background */
    if (regular && !*regular && most_boxes) d.most_boxes = *most_boxes;
    return d;
}

static detector detector_of(const model *m) {
    const ANeuralNetworksModel *imported = nnport_runner_model(m->runner);
    const nnport_graph *graph;
    if (!imported || nnport_model_get_graph(imported, &graph)) return (detector){0};
    for (const nnport_operation *op = graph->operations;
         op < graph->operations + graph->operation_count; op++)
        if (op->code == ANEURALNETWORKS_DETECTION_POSTPROCESSING) return read_detector(graph, op);
    return (detector){0};
}

/* The count is of boxes, not of places in the lists. */
static size_t places_in_use(const tensor *t, roles r, detector d) {
    size_t room = tensor_count(&t[r.scores]),
           each = d.most_boxes ? MAX(room / d.most_boxes, (size_t)1) : 1;
    return MIN((size_t)tensor_get(&t[r.count], 0) * each, room);
}

static bool shapes_suit(const tensor *t, roles r) {
    const nnport_shape *boxes = &t[r.boxes].shape;
    size_t room = tensor_count(&t[r.scores]);
    return boxes->rank && boxes->dim[boxes->rank - 1] == 4 &&
           tensor_count(&t[r.boxes]) == 4 * room && tensor_count(&t[r.classes]) == room &&
           tensor_count(&t[r.count]) == 1 &&
           t[r.count].shape.rank <=
               MIN(t[r.scores].shape.rank, t[r.classes].shape.rank) + (room > 1);
}

static bool is_whole_up_to(double value, double most) {
    return value >= 0 && value <= most && value == floor(value);
}

/* Scores that are not chances are believed only of the operation. */
static bool values_suit(const tensor *t, roles r, detector d, bool any_scores) {
    if (strcasestr(t[r.classes].name, "score") || strcasestr(t[r.classes].name, "num_") ||
        (strcasestr(t[r.scores].name, "class") && !strcasestr(t[r.scores].name, "score")))
        return false;
    double count = tensor_get(&t[r.count], 0);
    if (!is_whole_up_to(count, (double)tensor_count(&t[r.scores]))) return false;
    for (size_t i = 0; i < places_in_use(t, r, d); i++) {
        double score = tensor_get(&t[r.scores], i);
        if (!is_whole_up_to(tensor_get(&t[r.classes], i), INT32_MAX)) return false;
        if (!any_scores && !(score >= 0 && score <= 1)) return false;
        for (size_t side = 0; side < 4 && !d.post_processed;
             side++) /* fractions of the picture, or a little outside */
            if (!(fabs(tensor_get(&t[r.boxes], 4 * i + side) - 0.5) <= 1.5)) return false;
    }
    return true;
}

static bool find_roles(const tensor *t, detector d, bool any_scores, roles *found) {
    /* Models from TensorFlow 1 and 2 win where the values leave a choice. */
    static const roles usual[] = {{0, 1, 2, 3}, {1, 3, 0, 2}};
    for (uint32_t i = 0; i < COUNT_OF(usual) + 256; i++) {
        uint32_t code = i - COUNT_OF(usual);
        *found = i < COUNT_OF(usual) ? usual[i]
                                     : (roles){code >> 6, code >> 4 & 3, code >> 2 & 3, code & 3};
        unsigned used =
            1U << found->boxes | 1U << found->classes | 1U << found->scores | 1U << found->count;
        if (used == 15 && shapes_suit(t, *found) && values_suit(t, *found, d, any_scores))
            return true;
    }
    return false;
}

static bool name_classes(const labels *l, detector d, naming *names) {
    if (!l->count) return true;
    if (d.classes && (!l->packed || naming_would_fit(l, d.classes)))
        return naming_fit(l, d.classes, names) ||
               fail("expected %zu labels for the detector's classes, %s", d.classes, failure());
    naming_assume(l, false, names);
    return true;
}

bool read_boxes(const model *m, outputs from, const findings_options *o, findings *f) {
    if (from.count != 4) return true;
    const tensor *t = from.tensors;
    const detector d = detector_of(m);
    roles r;
    if (!find_roles(t, d, false, &r) && !(d.post_processed && find_roles(t, d, true, &r)))
        return true;
    naming names = {0};
    if (!name_classes(o->labels, d, &names)) return false;
    if (!d.post_processed)
        remark("by their shapes and values, output %u is assumed to hold boxes (top, left, bottom, "
               "right), %u classes, "
               "%u scores and %u their count; --plain prints them as they are",
               r.boxes, r.classes, r.scores, r.count);
    size_t count = places_in_use(t, r, d);
    *f = (findings){.kind = FOUND_BOXES, .items = zeroed(count, sizeof(finding))};
    for (size_t i = 0; i < count; i++) {
        finding found = {.index = (uint32_t)tensor_get(&t[r.classes], i),
                         .score = tensor_get(&t[r.scores], i)};
        found.label = naming_of(&names, found.index);
        for (size_t side = 0; side < 4; side++) /* the model has y before x */
            found.box[side] = fmin(fmax(tensor_get(&t[r.boxes], 4 * i + (side ^ 1)), 0), 1);
        if (found.score >= o->threshold) f->items[f->count++] = found;
    }
    sort_findings(f->items, f->count);
    naming_free(&names);
    return true;
}
