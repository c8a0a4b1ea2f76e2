#include "runtime/extension.h"

#include <nnport/ops.h>
#include <string.h>

#include "base/alloc.h"
#include "ops/table.h"
#include "runtime/lock.h"

enum { FIRST_VENDOR_PREFIX = 2, MAX_PREFIX = INT16_MAX };

static char **names;
static uint32_t name_count, name_capacity;

static int vendor_prefix(const char *name, uint32_t *prefix, nnport_status *st) {
    uint32_t at = 0;
    while (at < name_count && strcmp(names[at], name) != 0) at++;
    *prefix = FIRST_VENDOR_PREFIX + at;
    if (at < name_count) return 0;
    if (*prefix > MAX_PREFIX)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "%u extension names are in use", at);
    if (!RESERVE(names, name_capacity, at + 1) || !(names[at] = strdup(name)))
        return nnport_out_of_memory(st, "an extension name");
    name_count++;
    return 0;
}

int nnport_extension_code(const char *name, uint16_t code, int32_t *full_code, nnport_status *st) {
    uint32_t prefix = 1;
    nnport_runtime_lock();
    const int rc = strcmp(name, NNPORT_OPS_EXTENSION) ? vendor_prefix(name, &prefix, st) : 0;
    nnport_runtime_unlock();
    if (!rc) *full_code = (int32_t)(prefix << 16 | code);
    return rc;
}

bool nnport_extension_is_known(int32_t full_code) {
    const uint32_t prefix = (uint32_t)full_code >> 16;
    if (prefix < FIRST_VENDOR_PREFIX) return true;
    nnport_runtime_lock();
    const bool known = prefix - FIRST_VENDOR_PREFIX < name_count;
    nnport_runtime_unlock();
    return known;
}

/* ---- A device's own extensions. ---- */

static int check_extension(const nnport_extension *e, nnport_status *st) {
    const char *name = e->name ? e->name : "";
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_.")] || !strchr(name, '.') ||
        !strcmp(name, NNPORT_OPS_EXTENSION))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "an extension is named \"%s\", expected a name of its own in a-z, 0-9 "
                           "and '_', with a '.'",
                           name);
    if (e->type_count > NNPORT_MAX_EXTENSION_TYPES || (e->type_count && !e->types))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%s counts %u types, expected a list of at most %d", name, e->type_count,
                           NNPORT_MAX_EXTENSION_TYPES);
    for (uint32_t i = 0; i < e->type_count; i++) {
        bool repeated = false;
        for (uint32_t k = 0; k < i; k++) repeated |= e->types[k].code == e->types[i].code;
        if (repeated || !e->types[i].element_size)
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "type %u of %s %s", e->types[i].code,
                               name, repeated ? "is listed twice" : "has elements of 0 bytes");
    }
    return 0;
}

int nnport_extensions_read(rt_device *d, nnport_status *st) {
    const uint32_t count = d->info.extension_count;
    if (count > NNPORT_MAX_EXTENSIONS || (count && !d->info.extensions))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%s counts %u extensions, expected a list of at most %d", d->info.name,
                           count, NNPORT_MAX_EXTENSIONS);
    for (uint32_t i = 0; i < count; i++) {
        int32_t code;
        TRY(check_extension(&d->info.extensions[i], st));
        TRY(nnport_extension_code(d->info.extensions[i].name, 0, &code, st));
        d->extensions[i] =
            (vendor_extension){&d->info.extensions[i], (uint32_t)code >> EXTENSION_SHIFT};
    }
    return 0;
}

bool nnport_device_has_extension(const rt_device *d, const char *name) {
    for (const vendor_extension *e = d->extensions; e < d->extensions + d->info.extension_count;
         e++)
        if (!strcmp(e->description->name, name))
            return nnport_vendor_is_usable((int32_t)e->prefix << EXTENSION_SHIFT);
    return d->info.flags & NNPORT_TAKES_EXTENDED && !strcmp(name, NNPORT_OPS_EXTENSION);
}

static int32_t own_code(const rt_device *d, int32_t code) {
    if (!is_vendor_code(code)) return code;
    for (uint32_t i = 0; i < d->info.extension_count; i++)
        if (d->extensions[i].prefix == (uint32_t)code >> EXTENSION_SHIFT)
            return NNPORT_VENDOR_CODE(i, (uint16_t)code);
    return UNKNOWN_TO_DEVICE;
}

int32_t nnport_device_code(const rt_device *d, int32_t code) {
    return is_vendor_code(code) && !nnport_vendor_is_usable(code) ? UNKNOWN_TO_DEVICE
                                                                  : own_code(d, code);
}

void nnport_translate_graph(const rt_device *d, const nnport_graph *graph) {
    nnport_operand *operands = (nnport_operand *)graph->operands;
    nnport_operation *operations = (nnport_operation *)graph->operations;
    for (uint32_t i = 0; i < graph->operand_count; i++)
        operands[i].type = own_code(d, operands[i].type);
    for (uint32_t i = 0; i < graph->operation_count; i++)
        operations[i].code = own_code(d, operations[i].code);
}

/* ---- Attributes. ---- */

int nnport_attributes_add(attributes *list, const rt_device *d, const char *extension,
                          nnport_attribute attribute, nnport_status *st) {
    int32_t key;
    TRY(nnport_extension_code(extension, (uint16_t)attribute.code, &key, st));
    for (uint32_t i = 0; i < list->key_count; i++)
        if (list->keys[i] == key)
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                               "attribute %d of %s has been added before", attribute.code,
                               extension);
    if (!RESERVE(list->keys, list->key_capacity, list->key_count + 1))
        return nnport_out_of_memory(st, "an attribute");
    const int32_t code = nnport_device_code(d, key);
    if (is_vendor_code(code)) {
        void *copy = RESERVE(list->given, list->given_capacity, list->given_count + 1)
                         ? alloc_array(attribute.length, 1)
                         : NULL;
        if (!copy) return nnport_out_of_memory(st, "an attribute");
        if (attribute.length) memcpy(copy, attribute.data, attribute.length);
        list->given[list->given_count++] = (nnport_attribute){code, attribute.length, copy};
    }
    list->keys[list->key_count++] = key;
    return 0;
}

void nnport_attributes_free(attributes *list) {
    for (uint32_t i = 0; i < list->given_count; i++) free((void *)list->given[i].data);
    free(list->given);
    free(list->keys);
}
