#include "runtime/device.h"

#include <stdatomic.h>

#include "base/log.h"
#include "runtime/extension.h"
#include "runtime/lock.h"

static rt_device devices[MAX_DEVICES];
static _Atomic uint32_t device_count;
static int (*fold)(const op_call *call);
static nnport_host host;

void nnport_devices_start(const oracle *reference) {
    host = nnport_host_table();
    host.evaluate = reference->evaluate;
    fold = reference->fold;
}

int nnport_fold(const op_call *call) { return fold(call); }

static int check_info(nnport_device_info *info, nnport_status *st) {
    if (!info->name || !*info->name || !info->version)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the driver gave no name or no version");
    if (info->feature_level < ANEURALNETWORKS_FEATURE_LEVEL_1)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%s has feature level %lld, expected a FeatureLevelCode", info->name,
                           (long long)info->feature_level);
    const nnport_figures figures[] = {info->float32, info->float16, info->quantised, info->other};
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (!(figures[i].time > 0 && figures[i].power > 0))
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                               "%s has the figures %g and %g, expected more than 0", info->name,
                               figures[i].time, figures[i].power);
    if (!(info->run_ns >= 0 && info->byte_ns >= 0))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%s costs %g ns a run and %g ns a byte, expected 0 or more", info->name,
                           info->run_ns, info->byte_ns);
    if (info->type < ANEURALNETWORKS_DEVICE_UNKNOWN ||
        info->type > ANEURALNETWORKS_DEVICE_ACCELERATOR)
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA,
                           "%s has type %d, expected a DeviceTypeCode", info->name, info->type);
    if (!info->description) info->description = "";
    info->feature_level = MIN(info->feature_level, ANEURALNETWORKS_FEATURE_LEVEL_8);
    return 0;
}

static int append(const rt_device *d, nnport_status *st) {
    const uint32_t count = device_count;
    if (count == MAX_DEVICES)
        return nnport_fail(st, ANEURALNETWORKS_RESOURCE_EXHAUSTED_PERSISTENT,
                           "there are already %u devices", count);
    if (nnport_device_named(d->info.name))
        return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "there is already a device named %s",
                           d->info.name);
    devices[count] = *d;
    for (uint32_t i = 0; i < d->info.extension_count; i++)
        if (!nnport_vendor_declare(&devices[count].extensions[i]))
            nnport_log(NNPORT_LOG_ERROR,
                       "disabled the extension %s: %s and another device describe it differently",
                       d->info.extensions[i].name, d->info.name);
    device_count = count + 1;
    return 0;
}

int nnport_device_register(const nnport_driver *driver, bool built_in, nnport_status *st) {
    rt_device d = {.info = {.size = sizeof d.info}, .built_in = built_in};
    TRY(nnport_driver_copy(driver, &d.driver, st));
    int rc = d.driver.describe(d.driver.context, &host, &d.info, blank(st));
    if (rc) return nnport_device_failure(&(rt_device){.info.name = "the driver"}, rc, st);
    TRY(check_info(&d.info, st));
    TRY(nnport_extensions_read(&d, st));
    nnport_runtime_lock();
    rc = append(&d, st);
    nnport_runtime_unlock();
    return rc;
}

uint32_t nnport_device_count(void) { return device_count; }
const rt_device *nnport_device_at(uint32_t index) { return &devices[index]; }
device_set nnport_devices_all(void) { return UINT64_MAX >> (MAX_DEVICES - device_count); }

const rt_device *nnport_device_named(const char *name) {
    for (uint32_t i = 0, count = device_count; i < count; i++)
        if (!strcmp(devices[i].info.name, name)) return &devices[i];
    return NULL;
}

int nnport_device_wait(const rt_device *d, nnport_status *st) {
    const int rc = d->driver.wait ? d->driver.wait(d->driver.context, blank(st)) : 0;
    return rc ? nnport_device_failure(d, rc, st) : 0;
}

device_set nnport_devices_built_in(void) {
    device_set set = 0;
    for (uint32_t i = 0, count = device_count; i < count; i++)
        set |= (device_set)devices[i].built_in << i;
    return set;
}

int nnport_devices_from_list(const rt_device *const *list, uint32_t count, device_set *set,
                             nnport_status *st) {
    if (!count) return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "the list of devices is empty");
    const uint32_t known = device_count;
    *set = 0;
    for (uint32_t i = 0; i < count; i++) {
        if (!list[i])
            return nnport_fail(st, ANEURALNETWORKS_UNEXPECTED_NULL, "device %u of the list is NULL",
                               i);
        uint32_t at = 0;
        while (at < known && list[i] != &devices[at]) at++;
        if (at == known)
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "entry %u of the list is not a device",
                               i);
        if (*set >> at & 1)
            return nnport_fail(st, ANEURALNETWORKS_BAD_DATA, "%s is listed twice",
                               list[i]->info.name);
        *set |= (device_set)1 << at;
    }
    return 0;
}

int nnport_device_failure(const rt_device *d, int code, nnport_status *st) {
    st->why[sizeof st->why - 1] = 0;
    if (!st->why[0]) nnport_status_set(st, code, "status %d, with no reason given", code);
    const bool meaningful =
        code >= ANEURALNETWORKS_OUT_OF_MEMORY && code <= ANEURALNETWORKS_DEAD_OBJECT &&
        code != ANEURALNETWORKS_INCOMPLETE && code != ANEURALNETWORKS_UNEXPECTED_NULL &&
        code != ANEURALNETWORKS_BAD_STATE;
    st->code = meaningful ? code : ANEURALNETWORKS_OP_FAILED;
    nnport_status_prefix(st, "%s", d->info.name);
    return st->code;
}
