/* Raw bytes, .npy files, and the .npz archives that hold those. */
#include "cli/archive.h"
#include "cli/npy.h"
#include "loading.h"

bool load_raw(const loading *l) {
    const tensor *t = l->tensor;
    const bool one_open_size =
        __builtin_popcount(t->dynamic_dims) == 1 && t->dynamic_dims != NNPORT_OPEN_RANK;
    if (l->file.length != t->length && t->length && one_open_size) {
        nnport_shape shape = t->shape;
        uint32_t *open = &shape.dim[__builtin_ctz(t->dynamic_dims)];
        size_t slice = t->length / *open;
        *open = (uint32_t)(l->file.length / slice);
        if (*open && l->file.length % slice == 0 && !fit(l, &shape)) return false;
    }
    if (l->file.length != t->length)
        return fail("expected an array, a picture, a sound or %zu raw bytes for input %u (%s, %s), "
                    "found %zu bytes of "
                    "another kind",
                    t->length, l->index, t->name, tensor_phrase(t).text, l->file.length);
    if (t->length) memcpy(t->data, l->file.data, t->length);
    return true;
}

static bool load_array(const loading *l, bytes file) {
    npy_array array;
    if (!npy_parse(file, &array) || !npy_check_type(&array, l->tensor)) return false;
    nnport_shape batch = {array.shape.rank + 1, {1}};
    memcpy(batch.dim + 1, array.shape.dim, sizeof batch.dim - sizeof *batch.dim);
    return ((batch.rank == l->tensor->shape.rank && fit(l, &batch)) || fit(l, &array.shape)) &&
           npy_copy(&array, l->tensor);
}

bool load_npy(const loading *l) { return load_array(l, l->file); }

/* The only array, or the one with the input's name, or else with its place: NumPy calls those
 * arr_0, arr_1 and so on. */
static const char *choose_member(const loading *l, zip_t *archive) {
    zip_int64_t count = zip_get_num_entries(archive, 0);
    char by_place[32], listed[128] = "";
    snprintf(by_place, sizeof by_place, "arr_%u.npy", l->index);
    const char *chosen = NULL;
    for (zip_int64_t i = 0; i < count; i++) {
        const char *name = must((char *)zip_get_name(archive, i, 0));
        if (strcmp(file_extension(name), ".npy") != 0) {
            failure_set("expected a .npz file, found a ZIP archive that holds %s", name);
            return NULL;
        }
        int length = (int)(file_extension(name) - name);
        if (count == 1 || is_name_of(l->tensor, name, length)) return name;
        if (!strcmp(name, by_place)) chosen = name;
        snprintf(listed + strlen(listed), sizeof listed - strlen(listed), "%s%.*s", i ? ", " : "",
                 length, name);
    }
    if (chosen)
        remark("%s: of its %d arrays, input %u (%s) takes arr_%u", l->path, (int)count, l->index,
               l->tensor->name, l->index);
    else
        failure_set("expected one array, or one called %s like input %u, found %s", l->tensor->name,
                    l->index, count ? listed : "none");
    return chosen;
}

static bool load_member(const loading *l, zip_t *archive, const char *name) {
    /* An input of a fixed size needs at most 16 bytes for an element, and a header. */
    enum { MAX_HEADER_BYTES = 1 << 20 };
    size_t limit =
        l->tensor->dynamic_dims ? MAX_INPUT_BYTES : 16 * tensor_count(l->tensor) + MAX_HEADER_BYTES;
    bytes member;
    bool ok = archive_unpack(archive, name, MIN(limit, (size_t)MAX_INPUT_BYTES), &member) &&
              load_array(l, member);
    free(member.data);
    return ok || fail("%s: %s", name, failure());
}

bool load_npz(const loading *l) {
    zip_t *archive = archive_open(l->file);
    if (!archive) return false;
    const char *name = choose_member(l, archive);
    bool ok = name && load_member(l, archive, name);
    zip_discard(archive);
    return ok;
}
