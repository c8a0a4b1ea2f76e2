/* The list of devices, and what they say that they support. */
#include "support/fixtures.h"

API_TEST(the_runtime_describes_itself) {
    assert_int_equal(ANeuralNetworks_getRuntimeFeatureLevel(), ANEURALNETWORKS_FEATURE_LEVEL_8);
    assert_int_equal(ANeuralNetworks_getDefaultLoopTimeout(), 2 * SECOND);
    assert_int_equal(ANeuralNetworks_getMaximumLoopTimeout(), 15 * SECOND);
    assert_string_equal(nnport_version(), NNPORT_VERSION);
}

API_TEST(names_are_unique_and_the_reference_is_last) {
    uint32_t count = 0;
    Device *device = NULL;
    const char *name = "", *version = "";
    OK(_getDeviceCount(&count));
    assert_true(count >= 3);
    for (uint32_t i = 0; i < count; i++) {
        OK(_getDevice(i, &device));
        OK(Device_getName(device, &name));
        assert_ptr_equal(device_named(name), device);
        OK(Device_getVersion(device, &version));
        assert_true(*version);
        OK(Device_wait(device));
    }
    assert_string_equal(name, "nnapi-reference");
    FAILS(BAD_DATA, _getDevice(count, &device));
}

API_TEST(built_in_devices_are_cpus_of_level_8) {
    for (size_t i = 0; i < COUNT(built_in_devices); i++) {
        int32_t type = -1;
        int64_t level = -1;
        OK(Device_getType(device_named(built_in_devices[i]), &type));
        OK(Device_getFeatureLevel(device_named(built_in_devices[i]), &level));
        assert_int_equal(type, ANEURALNETWORKS_DEVICE_CPU);
        assert_int_equal(level, ANEURALNETWORKS_FEATURE_LEVEL_8);
    }
}

API_TEST(a_driver_speaks_for_itself_up_to_the_runtimes_level) {
    const Device *device = device_named("puppet");
    const char *version = "";
    int32_t type = -1;
    int64_t level = -1;
    OK(Device_getVersion(device, &version));
    OK(Device_getType(device, &type));
    OK(Device_getFeatureLevel(device, &level));
    assert_string_equal(version, "7");
    assert_int_equal(type, ANEURALNETWORKS_DEVICE_ACCELERATOR);
    assert_int_equal(level, ANEURALNETWORKS_FEATURE_LEVEL_8);
}

API_TEST(a_bad_driver_is_not_registered) {
    nnport_driver twin = puppet_driver("puppet"), future = puppet_driver("future"),
                  idle = puppet_driver("idle");
    uint32_t before = 0, after = 0;
    future.version++;
    idle.execute = NULL;
    OK(_getDeviceCount(&before));
    EXPECT(ANEURALNETWORKS_UNEXPECTED_NULL, nnport_register_driver(NULL));
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_register_driver(&twin));
    BECAUSE("puppet");
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_register_driver(&future));
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_register_driver(&idle));
    OK(_getDeviceCount(&after));
    assert_int_equal(after, before);
}

static nnport_device_info claimed;

static int claim(void *context, const nnport_host *host, nnport_device_info *info,
                 nnport_status *status) {
    (void)context, (void)host, (void)status;
    *info = claimed;
    return 0;
}

#define REFUSED_FOR(reason, ...)                                           \
    do {                                                                   \
        claimed = *sound;                                                  \
        __VA_ARGS__;                                                       \
        EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_register_driver(&driver)); \
        BECAUSE(reason);                                                   \
    } while (0)

API_TEST(a_bad_description_is_refused) {
    const nnport_extension_type twins[] = {{7, true, 4}, {7, false, 4}}, hollow = {7, true, 0};
    const nnport_extension extensions[] = {
        {"a.b", 2, twins}, {"a.b", 1, &hollow}, {"a.b", 1, NULL}};
    const nnport_device_info *sound;
    nnport_driver driver = puppet_driver("");
    driver.describe = claim;
    assert_int_equal(nnport_device_get_info(device_named("puppet"), &sound), 0);
    REFUSED_FOR("no name", claimed.name = "");
    REFUSED_FOR("feature level 8,", claimed.feature_level = 8);
    REFUSED_FOR("costs -1 ns a run", claimed.run_ns = -1);
    REFUSED_FOR("has type 9", claimed.type = 9);
    REFUSED_FOR("counts 1 extensions", claimed.extension_count = 1);
    REFUSED_FOR("listed twice", claimed.extension_count = 1, claimed.extensions = &extensions[0]);
    REFUSED_FOR("of 0 bytes", claimed.extension_count = 1, claimed.extensions = &extensions[1]);
    REFUSED_FOR("counts 1 types", claimed.extension_count = 1, claimed.extensions = &extensions[2]);
    REFUSED_FOR("table has 8 bytes", driver.size = 8);
}

API_TEST(support_is_reported_in_the_order_added_and_over_all_devices) {
    const Model *model = backwards_model();
    const Device *devices[] = {device_named("puppet"), device_named("nnapi-reference")};
    bool supported[2] = {false, true};
    OK(Model_getSupportedOperationsForDevices(model, devices, 1, supported));
    assert_true(supported[0] && !supported[1]);
    OK(Model_getSupportedOperationsForDevices(model, devices, 2, supported));
    assert_true(supported[0] && supported[1]);
}

API_TEST(a_driver_that_fails_to_answer_supports_nothing_unless_memory_is_short) {
    const Device *device = device_named("puppet");
    bool supported[2] = {true, true};
    puppet.supports_result = ANEURALNETWORKS_OP_FAILED;
    OK(Model_getSupportedOperationsForDevices(backwards_model(), &device, 1, supported));
    assert_true(!supported[0] && !supported[1]);
    puppet.supports_result = ANEURALNETWORKS_OUT_OF_MEMORY;
    FAILS(OUT_OF_MEMORY,
          Model_getSupportedOperationsForDevices(backwards_model(), &device, 1, supported));
}

API_TEST(device_lists_are_checked) {
    Model *model = backwards_model();
    const Device *device = device_named("puppet"), *twice[] = {device, device},
                 *with_null[] = {device, NULL};
    const Device *foreign = (const Device *)model;
    Compilation *made;
    bool supported[2];
    FAILS(BAD_DATA, Model_getSupportedOperationsForDevices(model, twice, 0, supported));
    FAILS(BAD_DATA, Model_getSupportedOperationsForDevices(model, twice, 2, supported));
    FAILS(UNEXPECTED_NULL, Model_getSupportedOperationsForDevices(model, with_null, 2, supported));
    FAILS(BAD_STATE, Model_getSupportedOperationsForDevices(new_model(), twice, 1, supported));
    MAKES_NOTHING(BAD_DATA, made, Compilation_createForDevices(model, twice, 0, &made));
    MAKES_NOTHING(BAD_DATA, made, Compilation_createForDevices(model, twice, 2, &made));
    MAKES_NOTHING(BAD_DATA, made, Compilation_createForDevices(model, &foreign, 1, &made));
    MAKES_NOTHING(UNEXPECTED_NULL, made, Compilation_createForDevices(model, with_null, 2, &made));
}
