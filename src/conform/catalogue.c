#include "conform/catalogue.h"

#include <fnmatch.h>
#include <fts.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "conform/vectors.h"
#include "ops/signature.h"

enum { MAX_CASES = 1 << 22 };

static int make_room(catalogue *list, nnport_status *st) {
    if (list->count == MAX_CASES)
        return refuse(st, "expected at most %d cases, found more", MAX_CASES);
    if (RESERVE(list->entries, list->capacity, list->count + 1)) return 0;
    return nnport_out_of_memory(st, "the list of cases");
}

PRINTF_LIKE(4)
static int add(catalogue *list, entry e, nnport_status *st, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&e.name, format, arguments);
    va_end(arguments);
    if (length < 0) return nnport_out_of_memory(st, "the list of cases");
    const char *pattern = list->options->pattern;
    const bool wanted =
        !pattern || !strcmp(pattern, e.name) || !fnmatch(pattern, e.name, FNM_LEADING_DIR);
    const int rc = wanted ? make_room(list, st) : 0;
    if (wanted && !rc)
        list->entries[list->count++] = e;
    else
        free(e.name);
    return rc;
}

/* ---- From the table. ---- */

static int add_kind(catalogue *list, case_kind kind, nnport_status *st) {
    char types[128] = "";
    for (int i = 0, at = 0; i < 3 && kind.types[i] >= 0; i++) {
        const char *name = nnport_type_name(kind.types[i]);
        if (i && kind.types[i] == kind.types[0]) continue;
        at += snprintf(types + at, sizeof types - (size_t)at, "%s%s", i ? "," : "",
                       name + (type_is_scalar(kind.types[i]) ? 0 : strlen("TENSOR_")));
    }
    const char *mode = kind.extended ? ",extended" : "";
    for (uint32_t round = 0; round < list->options->rounds; round++)
        TRY(add(list, (entry){.kind = kind}, st, "%s/%s%s/%u", kind.row->name, types, mode, round));
    kind.invalid = nnport_can_be_invalid(kind.row);
    return kind.invalid ? add(list, (entry){.kind = kind}, st, "%s/%s%s/invalid", kind.row->name,
                              types, mode)
                        : 0;
}

/* Each choice of the variables from `variable` on. */
static int add_choices(catalogue *list, case_kind kind, const op_typing *typing, int variable,
                       nnport_status *st) {
    const uint32_t sets[] = {typing->t, typing->u, typing->v, 0};
    if (!sets[variable]) return add_kind(list, kind, st);
    for (int32_t type = 0; sets[variable] >> type; type++) {
        kind.types[variable] = type;
        if (sets[variable] >> type & 1) TRY(add_choices(list, kind, typing, variable + 1, st));
    }
    return 0;
}

static int add_generated(catalogue *list, nnport_status *st) {
    static const op_typing control_flow[] = {{4, T_FLOAT | T_I32}, {0}};
    const op_row *row;
    for (size_t i = 0; (row = nnport_op_row_at(i)); i++)
        for (const op_typing *typing = row->flags & CONTROL_FLOW ? control_flow : row->types;
             typing->level; typing++)
            TRY(add_choices(list, (case_kind){row, {-1, -1, -1}, typing->level == EXTENDED}, typing,
                            0, st));
    return 0;
}

/* ---- From files. ---- */

static int load(catalogue *list, uint32_t file, nnport_status *st) {
    if (list->text && list->text_file == file) return 0;
    free(list->text);
    list->text_file = file;
    const int rc = nnport_vectors_load(list->files[file], &list->text, &list->text_length, st);
    if (!rc) return 0;
    free(list->text);
    list->text = NULL;
    return rc;
}

static int add_file(catalogue *list, const char *path, const char *name, nnport_status *st) {
    const uint32_t file = list->file_count;
    if (!RESERVE(list->files, list->file_capacity, file + 1) || !(list->files[file] = strdup(path)))
        return nnport_out_of_memory(st, "the list of files");
    list->file_count++;
    TRY(load(list, file, st));
    const char *ending = strstr(name, ".jsonl");
    const int stem = (int)(ending ? (size_t)(ending - name) : strlen(name));
    for (size_t at = 0, line = 1; at < list->text_length; at += strlen(list->text + at) + 1, line++)
        if (list->text[at + strspn(list->text + at, " \t\r")])
            TRY(add(list, (entry){.file = file, .offset = at}, st, "%.*s:%zu", stem, name, line));
    return 0;
}

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static int visit(catalogue *list, FTS *walk, FTSENT *e, nnport_status *st) {
    const bool root = e->fts_level == FTS_ROOTLEVEL;
    if (!root && e->fts_name[0] == '.') {
        fts_set(walk, e, FTS_SKIP);
        return 0;
    }
    if (e->fts_info == FTS_DNR || e->fts_info == FTS_ERR || e->fts_info == FTS_NS)
        return refuse(st, "%s: cannot read it: %s", e->fts_path, strerror(e->fts_errno));
    if (e->fts_info != FTS_F || (!root && fnmatch("*.jsonl?(.gz)", e->fts_name, FNM_EXTMATCH)))
        return 0;
    const char *below = root ? e->fts_name : e->fts_path + strlen(list->options->vectors);
    return add_file(list, e->fts_path, below + (*below == '/'), st);
}

static int add_vectors(catalogue *list, nnport_status *st) {
    const char *path = list->options->vectors;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!walk) return refuse(st, "%s: cannot read it: %m", path);
    int rc = 0;
    for (FTSENT *e; !rc && (e = fts_read(walk));) rc = visit(list, walk, e, st);
    fts_close(walk);
    return rc || list->file_count
               ? rc
               : refuse(st, "%s: expected *.jsonl.gz or *.jsonl files, found none", path);
}

/* ---- The whole. ---- */

/* Each subset of that size is as likely, and the order stays. */
static void keep_sample(catalogue *list, uint32_t size) {
    dice d = dice_for(list->options->seed, "sample");
    uint32_t kept = 0;
    for (uint32_t i = 0; i < list->count; i++)
        if (roll(&d) % (list->count - i) < size - kept)
            list->entries[kept++] = list->entries[i];
        else
            free(list->entries[i].name);
    list->count = kept;
}

int nnport_catalogue_make(const conform_options *options, catalogue *list, nnport_status *st) {
    *list = (catalogue){options};
    if (options->rounds) TRY(add_generated(list, st));
    if (options->vectors) TRY(add_vectors(list, st));
    if (options->sample) keep_sample(list, options->sample);
    if (list->count) return 0;
    return options->pattern ? refuse(st, "no case matches '%s'", options->pattern)
                            : refuse(st, "there are no cases");
}

void nnport_catalogue_free(catalogue *list) {
    for (uint32_t i = 0; i < list->count; i++) free(list->entries[i].name);
    for (uint32_t i = 0; i < list->file_count; i++) free(list->files[i]);
    free(list->entries);
    free(list->files);
    free(list->text);
}

int nnport_catalogue_case(catalogue *list, const entry *e, test_case *c, nnport_status *st) {
    *c = (test_case){0};
    dice d = dice_for(list->options->seed, e->name);
    if (e->kind.row) return nnport_generate(&e->kind, &d, c, st);
    TRY(load(list, e->file, st));
    if (e->offset >= list->text_length)
        return refuse(st, "%s has changed since it was listed", list->files[e->file]);
    return nnport_vector_parse(list->text + e->offset, c, st);
}
