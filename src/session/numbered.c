/* A file's graphs and tensors by their numbers: its tables, and signatures made from those. */
#include "session/session.h"

static int read_tables(nnport_module *m, uint32_t graph) {
    if (!m->tables.outline) TRY(nnport_tflite_read_outline(&m->source, &m->tables));
    return nnport_tflite_read_graph(&m->source, &m->tables, graph);
}

static int add_tables(nnport_module *m, uint32_t graph) {
    file_tables *tables = &m->tables;
    const file_tables before = *tables;
    TRY(nnport_module_begin_reading(m));
    const int code = nnport_module_end_reading(m, read_tables(m, graph));
    if (!code) return 0;
    if (before.outline && graph < before.outline->graph_count) tables->graphs[graph] = NULL;
    nnport_tables_free_blocks(tables, before.blocks);
    *tables = before;
    return code;
}

int nnport_module_read_tables(nnport_module *m, uint32_t graph) {
    take_turn(&m->turn);
    const file_tables *tables = &m->tables;
    const bool has_place = tables->outline && graph < tables->outline->graph_count;
    const int code = has_place && tables->graphs[graph] ? 0 : add_tables(m, graph);
    end_turn(&m->turn);
    return code;
}

int nnport_session_variable_tensor(nnport_session *s, uint32_t graph, int32_t number, bool afresh,
                                   const nnport_shape *shape, const held_variable **out) {
    nnport_module *m = s->module;
    variable_use use;
    TRY(nnport_module_begin_reading(m));
    take_turn(&m->turn);
    const int code = nnport_tflite_find_variable(&m->source, graph, number, &use);
    end_turn(&m->turn);
    TRY(nnport_module_end_reading(m, code));

    const variable_form *held = nnport_session_form_of(s, use.variable->number);
    if (held) use.before = *held;
    if (shape) use.before.shape = *shape;
    const uint64_t count = shape_count(&use.before.shape);
    if (saturating_mul(count, type_size(use.before.type)) > MAX_TENSOR_BYTES)
        return nnport_report_failure(ANEURALNETWORKS_BAD_DATA,
                                     "%s: tensor %d: expected under 4 GiB", m->source.name, number);
    if (held && afresh) s->variables[use.variable->number].set = false;
    TRY(nnport_session_ready(s, &use));
    *out = &s->variables[use.variable->number];
    return 0;
}

static int no_memory(void) {
    return nnport_report_failure(ANEURALNETWORKS_OUT_OF_MEMORY, "no memory for a signature");
}

static nnport_numbers kept_by(const entry_point *e) {
    const signature_ends *ends = &e->ends;
    const uint32_t first = ends->input_count + ends->output_count - ends->kept_count;
    return (nnport_numbers){ends->kept_count, ends->numbers + first};
}

static bool is_numbered(const entry_point *e, uint32_t graph, nnport_numbers kept) {
    if (!e->by_number || e->ends.entry != graph || e->ends.kept_count != kept.count) return false;
    return !kept.count || !memcmp(kept_by(e).items, kept.items, kept.count * sizeof *kept.items);
}

static int add_entry_point(nnport_module *m, uint32_t graph, nnport_numbers kept,
                           entry_point **out) {
    entry_point *e = calloc(1, sizeof *e);
    if (!e) return no_memory();
    int code = nnport_module_begin_reading(m);
    if (!code) {
        const model_format *format = m->source.format;
        code = format != &nnport_tflite_format && !graph && !kept.count
                   ? format->read_ends(&m->source, NULL, &e->ends)
                   : nnport_tflite_read_graph_ends(&m->source, graph, kept, &e->ends);
        code = nnport_module_end_reading(m, code);
    }
    if (code) {
        nnport_ends_free(&e->ends);
        free(e);
        return code;
    }
    e->by_number = true;
    e->next = m->entry_points;
    *out = m->entry_points = e;
    return 0;
}

static int find_entry_point(nnport_module *m, uint32_t graph, nnport_numbers kept,
                            entry_point **out) {
    take_turn(&m->turn);
    entry_point *e = m->entry_points;
    while (e && !is_numbered(e, graph, kept)) e = e->next;
    *out = e;
    const int code = e ? 0 : add_entry_point(m, graph, kept, out);
    end_turn(&m->turn);
    return code;
}

/* Its ends are as the file declares them, but for those that it shares with `earlier`. */
static int lay_out(nnport_signature *s, const nnport_signature *earlier) {
    const uint32_t shared = earlier ? end_count_of(earlier) : 0;
    for (uint32_t i = 0; i < end_count_of(s); i++) {
        s->tensors[i] = s->entry->ends.tensors[i];
        if (i < shared) {
            s->ends[i].own = earlier->ends[i].own;
            nnport_buffer_hold(s->ends[i].own.data);
        }
        const nnport_shape shape = i < shared ? earlier->tensors[i].shape : s->tensors[i].shape;
        TRY(nnport_signature_set_shape(s, i, &shape));
    }
    return 0;
}

static int open_unprepared(nnport_session *session, uint32_t graph, nnport_numbers kept,
                           const nnport_signature *earlier, nnport_signature **out) {
    entry_point *entry;
    nnport_signature *s;
    TRY(find_entry_point(session->module, graph, kept, &entry));
    TRY(nnport_signature_allocate(session, entry, &s));
    const int code = lay_out(s, earlier);
    if (code)
        nnport_signature_close(s);
    else
        *out = s;
    return code;
}

int nnport_signature_open_graph(nnport_session *session, uint32_t graph, nnport_signature **out) {
    return open_unprepared(session, graph, (nnport_numbers){0}, NULL, out);
}

int nnport_signature_open_successor(const nnport_signature *s, nnport_numbers tensors,
                                    nnport_signature **out) {
    const nnport_numbers before = kept_by(s->entry);
    const size_t count = (size_t)before.count + tensors.count;
    int32_t *kept = count <= INT32_MAX ? calloc(count + 1, sizeof *kept) : NULL;
    if (!kept) return no_memory();
    for (size_t i = 0; i < count; i++)
        kept[i] = i < before.count ? before.items[i] : tensors.items[i - before.count];
    const nnport_numbers all = {(uint32_t)count, kept};
    const int code = open_unprepared(s->session, s->entry->ends.entry, all, s, out);
    free(kept);
    return code;
}
