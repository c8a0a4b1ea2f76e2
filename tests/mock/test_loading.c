/* Finding plug-ins, and skipping those that are broken. */
#include <stdio.h>
#include <sys/stat.h>

#include "rig.h"

static uint32_t device_count(void) {
    uint32_t count = 0;
    OK(_getDeviceCount(&count));
    return count;
}

static void write_text(const char *path) {
    FILE *file = fopen(path, "w");
    fputs("not a library\n", file);
    fclose(file);
}

MOCK_TEST(a_plug_in_becomes_one_device_however_often_it_is_named) {
    const uint32_t count = device_count();
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_load_drivers(":" MOCK_PATH "::" MOCK_PATH));
    assert_int_equal(device_count(), count);
    Device *device = NULL;
    const nnport_device_info *info;
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_find_device("mock", &device));
    EXPECT(ANEURALNETWORKS_NO_ERROR, nnport_device_get_info(device, &info));
    assert_string_equal(info->version, "1");
    assert_true(info->type == ANEURALNETWORKS_DEVICE_ACCELERATOR && info->quantised.power == 1e-3f);
    Job *job = new_job(compile(mock_model(2), NULL));
    OK(Execution_compute(job->execution));
    ANSWERED(job, 2);
    assert_int_equal(script.calls[EXECUTE], 1);
}

MOCK_TEST(an_unknown_name_lists_the_devices) {
    Device *device;
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_find_device("abacus", &device));
    BECAUSE("nnport-cpu, nnapi-reference");
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_find_device("../libneuralnetworks", &device));
    BECAUSE("no device");
}

MOCK_TEST(a_broken_plug_in_is_skipped_with_its_reason) {
    const struct {
        mock_build build;
        const char *name, *reason;
    } faults[] = {
        {NO_TABLE, "empty", "nnport_plugin returned NULL"},
        {OTHER_VERSION, "future", "interface version 2, expected 1"},
        {HALF_A_GROUP, "half", "only some entries for device buffers"},
        {BAD_FIGURE, "instant", "expected more than 0"},
        {BAD_EXTENSION, "undotted", "\"Undotted\""},
        {SOUND, "puppet", "already a device named puppet"},
    };
    const uint32_t count = device_count();
    const size_t descriptors = descriptor_count();
    for (size_t i = 0; i < COUNT(faults); i++) {
        script.build = faults[i].build;
        EXPECT(ANEURALNETWORKS_BAD_DATA, load_mock(faults[i].name));
        BECAUSE(faults[i].reason);
        BECAUSE(temporary_path(faults[i].name));
    }
    script.orders[DESCRIBE] = ANEURALNETWORKS_UNAVAILABLE_DEVICE;
    EXPECT(ANEURALNETWORKS_UNAVAILABLE_DEVICE, load_mock("absent"));
    BECAUSE(MOCK_EXCUSE);
    assert_int_equal(device_count(), count);
    assert_int_equal(descriptor_count(), descriptors);
}

MOCK_TEST(a_file_that_is_no_plug_in_is_skipped) {
    write_text(temporary_path("text.so"));
    assert_int_equal(mkfifo(temporary_path("pipe.so"), 0600), 0);
    const char *files[][2] = {{temporary_path("missing.so"), "No such file"},
                              {temporary_path("text.so"), "too short"},
                              {temporary_path("pipe.so"), "not a regular file"},
                              {LIBRARY_PATH, "exports no function nnport_plugin"}};
    for (size_t i = 0; i < COUNT(files); i++) {
        EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_load_drivers(files[i][0]));
        BECAUSE(files[i][1]);
    }
}

MOCK_TEST(a_folder_loads_in_order_past_its_bad_files) {
    assert_int_equal(mkdir(temporary_path("folder"), 0700), 0);
    write_text(temporary_path("folder/0.so"));
    write_text(temporary_path("folder/README"));
    copy_file(MOCK_PATH, temporary_path("folder/second.so"));
    copy_file(MOCK_PATH, temporary_path("folder/first.so"));
    copy_file(MOCK_PATH, temporary_path("folder/old.so.bak"));
    const uint32_t count = device_count();
    script.figures = (nnport_figures){5, 5};
    EXPECT(ANEURALNETWORKS_BAD_DATA, nnport_load_drivers(temporary_path("folder")));
    BECAUSE("0.so");
    assert_int_equal(device_count(), count + 2);
    Device *newest = NULL;
    OK(_getDevice(0, &newest));
    assert_ptr_equal(newest, device_named("second"));
}

MOCK_TEST(a_table_that_ends_after_the_required_entries_serves_every_mode) {
    script.build = REQUIRED_ONLY;
    script.figures = (nnport_figures){5, 5};
    EXPECT(ANEURALNETWORKS_NO_ERROR, load_mock("older"));
    Job *job = reusable_job(compile(mock_model(3), "older"));
    for (mode how = 0; how < MODE_COUNT; how++) {
        EXPECT(ANEURALNETWORKS_NO_ERROR, compute(job, how));
        ANSWERED(job, 3);
    }
    assert_true(script.calls[EXECUTE] == MODE_COUNT && !script.calls[OPEN_SESSION] &&
                !script.calls[SUBMIT]);
}
