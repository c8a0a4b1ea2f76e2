#include "runtime/device.h"

#include "api/api.h"
#include "api/plugins.h"
#include "runtime/extension.h"

int nnport_register_driver(const nnport_driver *driver) {
    NEED(driver);
    nnport_api_start();
    INWARD(nnport_device_register(driver, false, &st));
    return 0;
}

int nnport_load_drivers(const char *paths) {
    NEED(paths);
    nnport_api_start();
    INWARD(nnport_plugins_load(paths, &st));
    return 0;
}

int nnport_find_device(const char *name, ANeuralNetworksDevice **device) {
    NEED_CLEARED(device);
    NEED(name);
    nnport_api_start();
    INWARD(nnport_plugins_find(name, (const rt_device **)device, &st));
    return 0;
}

int ANeuralNetworks_getDeviceCount(uint32_t *numDevices) {
    NEED(numDevices);
    nnport_api_start();
    *numDevices = nnport_device_count();
    return 0;
}

/* Clients expect the reference last, so they see the devices from the newest to the oldest. */
int ANeuralNetworks_getDevice(uint32_t devIndex, ANeuralNetworksDevice **device) {
    NEED_CLEARED(device);
    nnport_api_start();
    const uint32_t count = nnport_device_count();
    REFUSE_IF(devIndex >= count, BAD_DATA, "there is no device %u: there are %u", devIndex, count);
    *device = (rt_device *)nnport_device_at(count - 1 - devIndex);
    return 0;
}

int ANeuralNetworksDevice_getName(const ANeuralNetworksDevice *device, const char **name) {
    NEED(device);
    NEED(name);
    *name = device->info.name;
    return 0;
}

int ANeuralNetworksDevice_getType(const ANeuralNetworksDevice *device, int32_t *type) {
    NEED(device);
    NEED(type);
    *type = device->info.type;
    return 0;
}

int ANeuralNetworksDevice_getVersion(const ANeuralNetworksDevice *device, const char **version) {
    NEED(device);
    NEED(version);
    *version = device->info.version;
    return 0;
}

int ANeuralNetworksDevice_getFeatureLevel(const ANeuralNetworksDevice *device,
                                          int64_t *featureLevel) {
    NEED(device);
    NEED(featureLevel);
    *featureLevel = device->info.feature_level;
    return 0;
}

int ANeuralNetworksDevice_getExtensionSupport(const ANeuralNetworksDevice *device,
                                              const char *extensionName,
                                              bool *isExtensionSupported) {
    NEED(device);
    NEED(extensionName);
    NEED(isExtensionSupported);
    *isExtensionSupported = nnport_device_has_extension(device, extensionName);
    return 0;
}

int ANeuralNetworksDevice_wait(const ANeuralNetworksDevice *device) {
    NEED(device);
    INWARD(nnport_device_wait(device, &st));
    return 0;
}

int nnport_device_get_driver(const ANeuralNetworksDevice *device, const nnport_driver **driver) {
    NEED(device);
    NEED(driver);
    *driver = &device->driver;
    return 0;
}

int nnport_device_get_info(const ANeuralNetworksDevice *device, const nnport_device_info **info) {
    NEED(device);
    NEED(info);
    *info = &device->info;
    return 0;
}
