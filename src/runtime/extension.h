/* Extensions: the prefixes that stand for their names in a client's codes, and a device's own
 * codes for them. */
#ifndef NNPORT_RUNTIME_EXTENSION_H
#define NNPORT_RUNTIME_EXTENSION_H

#include "runtime/device.h"

/* Gives (prefix << 16) | code. A new name gets the next prefix; nnport.ops always has 1. */
int nnport_extension_code(const char *name, uint16_t code, int32_t *full_code, nnport_status *st);
/* Whether the code's prefix is the core API's, or has been handed out. */
bool nnport_extension_is_known(int32_t full_code);

/* Checks the list in a new device's `info`, and fills its `extensions`. */
int nnport_extensions_read(rt_device *d, nnport_status *st);
bool nnport_device_has_extension(const rt_device *d, const char *name);

/* The code as the device knows it. UNKNOWN_TO_DEVICE if it lacks the extension, or that
 * is disabled. */
enum { UNKNOWN_TO_DEVICE = -1 };
int32_t nnport_device_code(const rt_device *d, int32_t code);
/* Does that to a graph whose operands and operations belong to the caller. */
void nnport_translate_graph(const rt_device *d, const nnport_graph *graph);

/* What a client has added to a compilation or an execution for its one device. */
typedef struct {
    int32_t *keys;
    nnport_attribute *given; /* those of the device's own extensions */
    uint32_t key_count, key_capacity, given_count, given_capacity;
} attributes;

int nnport_attributes_add(attributes *list, const rt_device *d, const char *extension,
                          nnport_attribute attribute, nnport_status *st);
void nnport_attributes_free(attributes *list);

#endif
