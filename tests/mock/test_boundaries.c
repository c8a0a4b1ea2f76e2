/* Placement by figures, preference and the cost of boundaries. The device beside each mock is the
 * reference, whose figures are 1. */
#include "rig.h"

static void load(const char *name, nnport_figures figures, float run_ns, float byte_ns) {
    script.figures = figures;
    script.run_ns = run_ns;
    script.byte_ns = byte_ns;
    EXPECT(ANEURALNETWORKS_NO_ERROR, load_mock(name));
}

/* A chain over [size] floats: 'a' is an ADD, 'r' a RELU, which no mock takes, and 'f' a
 * FULLY_CONNECTED. */
static Model *chain(const char *layers, uint32_t size) {
    Model *model = new_model();
    const uint32_t input = add_operand(model, FLOATS(1, size));
    uint32_t x = input;
    for (; *layers; layers++) {
        const uint32_t y = add_operand(model, FLOATS(1, size)),
                       none = add_int(model, ANEURALNETWORKS_FUSED_NONE);
        if (*layers == 'a')
            OK(Model_addOperation(model, ANEURALNETWORKS_ADD, LIST(x, x, none), LIST(y)));
        if (*layers == 'r') OK(Model_addOperation(model, ANEURALNETWORKS_RELU, LIST(x), LIST(y)));
        if (*layers == 'f') {
            const uint32_t weights =
                add_constant(model, FLOATS(size, size), scratch(4 * size * size), 4 * size * size);
            const uint32_t bias = add_constant(model, FLOATS(size), scratch(4 * size), 4 * size);
            OK(Model_addOperation(model, ANEURALNETWORKS_FULLY_CONNECTED,
                                  LIST(x, weights, bias, none), LIST(y)));
        }
        x = y;
    }
    return finish_model(model, LIST(input), LIST(x));
}

static Compilation *beside_reference(Model *model, const char *device, int32_t preference) {
    Compilation *compilation = NULL;
    OK(Compilation_createForDevices(
        model, (const Device *[]){device_named(device), device_named("nnapi-reference")}, 2,
        &compilation));
    OK(Compilation_setPreference(KEEP(compilation), preference));
    OK(Compilation_finish(compilation));
    return compilation;
}

/* In `expected`, '#' is an operation on the device and '.' one on the reference. BECAUSE sees the
 * last one's reason. */
static void check_places(const char *device, const char *layers, uint32_t size,
                         const char *expected) {
    const Compilation *compilation =
        beside_reference(chain(layers, size), device, ANEURALNETWORKS_PREFER_SUSTAINED_SPEED);
    char *found = scratch(strlen(layers) + 1);
    for (uint32_t i = 0; layers[i]; i++)
        found[i] = strcmp(device_of(compilation, i), device) ? '.' : '#';
    assert_string_equal(found, expected);
}

MOCK_TEST(the_preference_picks_the_figure_and_ties_go_to_the_built_in_device) {
    load("frugal", (nnport_figures){1, 0.1f}, 0, 0);
    Model *model = chain("f", 512);
    assert_string_equal(
        device_of(beside_reference(model, "frugal", ANEURALNETWORKS_PREFER_LOW_POWER), 0),
        "frugal");
    BECAUSE("least power");
    check_places("frugal", "f", 512, ".");
}

MOCK_TEST(a_part_must_save_more_than_a_run_costs) {
    load("distant", (nnport_figures){0.1f, 0.1f}, 100000, 0);
    check_places("distant", "f", 256, ".");
    BECAUSE("distant declines: reaching it would cost more time than it saves");
    check_places("distant", "fff", 256, "###");
    check_places("distant", "farfffar", 256, "...####.");
    check_places("distant", "f", 512, "#");
    assert_string_equal(device_of(compile(chain("a", 1), "distant"), 0), "distant");
}

MOCK_TEST(a_part_must_save_more_than_its_bytes_cost) {
    load("narrow", (nnport_figures){0.1f, 0.1f}, 0, 3);
    check_places("narrow", "aa", 100000, "..");
    check_places("narrow", "aaaraa", 100000, "###...");
}

/* The device is slower than the reference, but alone takes the extension's operation on either
 * side of the ADD. */
MOCK_TEST(an_operation_joins_its_neighbours_to_save_a_boundary) {
    load("slow", (nnport_figures){2, 2}, 100000, 0);
    const uint32_t sizes[] = {100, 100000};
    for (size_t i = 0; i < COUNT(sizes); i++) {
        Model *model = new_model();
        int32_t points, sum;
        OK(Model_getExtensionOperandType(model, MOCK_EXTENSION, POINTS, &points));
        OK(Model_getExtensionOperationType(model, MOCK_EXTENSION, SUM_POINTS, &sum));
        const uint32_t input = add_operand(model, &(OperandType){points, LIST(sizes[i])});
        const uint32_t factor = add_operand(model, FLOATS(1)),
                       first = add_operand(model, FLOATS(sizes[i]));
        const uint32_t last = add_operand(model, FLOATS(sizes[i]));
        OK(Model_addOperation(model, sum, LIST(input, factor), LIST(first)));
        const uint32_t between =
            add_binary(model, ANEURALNETWORKS_ADD, first, first, FLOATS(sizes[i]));
        OK(Model_addOperation(model, sum, LIST(input, between), LIST(last)));
        finish_model(model, LIST(input, factor), LIST(last));
        script.calls[PREPARE] = 0;
        const Compilation *compilation =
            beside_reference(model, "slow", ANEURALNETWORKS_PREFER_SUSTAINED_SPEED);
        assert_string_equal(device_of(compilation, 1), i ? "nnapi-reference" : "slow");
        BECAUSE(i ? "the fastest device" : "saves a boundary");
        assert_int_equal(script.calls[PREPARE], 1 + i);
    }
}

MOCK_TEST(a_hundred_thousand_operations_in_islands_of_one) {
    enum { LENGTH = 100000 };
    if (is_isolated()) skip(); /* it is the same work */
    Model *model = new_model();
    const uint32_t input = add_operand(model, FLOATS(4));
    uint32_t x = input;
    for (int i = 0; i < LENGTH; i++)
        x = add_binary(model, i % 2 ? ANEURALNETWORKS_ADD : ANEURALNETWORKS_DIV, x, input,
                       FLOATS(4));
    load("remote", (nnport_figures){0.1f, 0.1f}, 1000, 1);
    const Compilation *compilation =
        beside_reference(finish_model(model, LIST(input), LIST(x)), "remote",
                         ANEURALNETWORKS_PREFER_SUSTAINED_SPEED);
    assert_string_equal(device_of(compilation, LENGTH - 1), "nnapi-reference");
    assert_int_equal(script.calls[PREPARE], 0);
}
