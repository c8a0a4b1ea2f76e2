/* The process's devices. They are never removed. */
#ifndef NNPORT_RUNTIME_DEVICE_H
#define NNPORT_RUNTIME_DEVICE_H

#include "base/plugin.h"
#include "graph/tensor.h"
#include "graph/vendor.h"

enum { MAX_DEVICES = 64 };

typedef struct ANeuralNetworksDevice {
    nnport_driver driver;
    nnport_device_info info;
    bool built_in; /* trusted, and called through its required entries only */
    vendor_extension extensions[NNPORT_MAX_EXTENSIONS];
} rt_device;

/* Bit i stands for the device that was registered i-th. */
typedef uint64_t device_set;

/* How the runtime computes on the reference, which it otherwise knows only as a driver. */
typedef struct {
    int (*evaluate)(const nnport_graph *graph, uint32_t operation, const void *const *inputs,
                    void *const *outputs, nnport_status *st);
    int (*fold)(const op_call *call);
} oracle;

/* Called once, before anything else here. */
void nnport_devices_start(const oracle *reference);
int nnport_device_register(const nnport_driver *driver, bool built_in, nnport_status *st);

uint32_t nnport_device_count(void);
/* In the order of registration. */
const rt_device *nnport_device_at(uint32_t index);
/* NULL if there is none. */
const rt_device *nnport_device_named(const char *name);
int nnport_device_wait(const rt_device *d, nnport_status *st);
device_set nnport_devices_all(void);
device_set nnport_devices_built_in(void);
/* Refuses null, foreign and repeated handles. */
int nnport_devices_from_list(const rt_device *const *list, uint32_t count, device_set *set,
                             nnport_status *st);

int nnport_fold(const op_call *call);

/* Turns a driver's failure into a code that the API may return, with a reason that
 * names the device. */
int nnport_device_failure(const rt_device *d, int code, nnport_status *st);

#endif
