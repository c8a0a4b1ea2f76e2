/* nnport devices */
#include "command.h"

#include <nnport/nnport.h>

enum { DEVICE = 'd', JSON = 0x100, PEAK };

typedef struct {
    const char *name;
    bool json, peak;
} choice;

static const struct argp_option options[] = {
    {"device", DEVICE, "NAME", 0, "Show this device alone"},
    {"peak", PEAK, NULL, 0, "Also measure one core's peak of multiply-adds"},
    {"json", JSON, NULL, 0, "Print JSON"},
    {0},
};

static error_t parse(int key, char *argument, struct argp_state *state) {
    choice *c = state->input;
    switch (key) {
    case DEVICE: c->name = argument; return 0;
    case PEAK: c->peak = true; return 0;
    case JSON: c->json = true; return 0;
    default: return ARGP_ERR_UNKNOWN;
    }
}

static const char *type_name(int32_t type) {
    switch (type) {
    case ANEURALNETWORKS_DEVICE_CPU: return "CPU";
    case ANEURALNETWORKS_DEVICE_GPU: return "GPU";
    case ANEURALNETWORKS_DEVICE_ACCELERATOR: return "accelerator";
    case ANEURALNETWORKS_DEVICE_OTHER: return "other";
    default: return "unknown";
    }
}

static json_t *figures_json(nnport_figures figures) {
    return json_pack("{so so}", "time", json_figure(figures.time), "power",
                     json_figure(figures.power));
}

static json_t *device_json(const nnport_device_info *d) {
    return json_pack("{so ss so so sI sb s{so so so so}}", "name", json_text(d->name), "type",
                     type_name(d->type), "version", json_text(d->version), "description",
                     json_text(d->description ? d->description : ""), "feature_level",
                     (json_int_t)d->feature_level, "extended",
                     (int)(d->flags & NNPORT_TAKES_EXTENDED), "figures", "float32",
                     figures_json(d->float32), "float16", figures_json(d->float16), "quantised",
                     figures_json(d->quantised), "other", figures_json(d->other));
}

static void print_device(const nnport_device_info *d) {
    say(stdout, "%s: %s, version %s, feature level %lld%s", d->name, type_name(d->type), d->version,
        (long long)d->feature_level,
        d->flags & NNPORT_TAKES_EXTENDED ? ", takes extended models" : "");
    if (d->description) say(stdout, "  %s", d->description);
    say(stdout,
        "  time/power against the reference: float32 %g/%g, float16 %g/%g, quantised %g/%g, other "
        "%g/%g",
        d->float32.time, d->float32.power, d->float16.time, d->float16.power, d->quantised.time,
        d->quantised.power, d->other.time, d->other.power);
}

static bool check(int result) {
    return result == ANEURALNETWORKS_NO_ERROR || fail("%s", nnport_last_error());
}

static bool list_devices(const choice *c, json_t *list) {
    uint32_t count;
    ANeuralNetworksDevice *device;
    if (c->name && !check(nnport_find_device(c->name, &device))) return false;
    if (!check(ANeuralNetworks_getDeviceCount(&count))) return false;
    for (uint32_t i = 0; i < count; i++) {
        const nnport_device_info *info;
        if (!check(ANeuralNetworks_getDevice(i, &device)) ||
            !check(nnport_device_get_info(device, &info)))
            return false;
        if (c->name && strcmp(c->name, info->name)) continue;
        json_array_append_new(list, device_json(info));
        if (!c->json) print_device(info);
    }
    return true;
}

bool command_devices(int argc, char **argv) {
    static const struct argp parser = {
        options, parse, NULL,
        "Lists the devices, with their feature levels and figures, and the instruction "
        "set in use.\vExample:\n  NNPORT_ISA=portable nnport devices --peak"};
    choice c = {0};
    argp_parse(&parser, argc, argv, 0, NULL, &c);
    json_auto_t *list = json_array();
    double float32 = 0, int8 = 0;
    if (!list_devices(&c, list) || (c.peak && !check(nnport_measure_peak(&float32, &int8))))
        return false;
    if (c.json) {
        json_t *peak = c.peak ? json_pack("{so so}", "float32", json_figure(float32), "int8",
                                          json_figure(int8))
                              : NULL;
        json_say(stdout, json_pack("{sO ss si so*}", "devices", list, "isa", nnport_get_isa(),
                                   "threads", (int)nnport_get_threads(), "core_peak", peak));
        return true;
    }
    say(stdout, "instruction set %s, threads %u", nnport_get_isa(), nnport_get_threads());
    if (c.peak)
        say(stdout, "one core's peak: %.1f GMAC/s in float32, %.1f in 8 bits", float32 * 1e-9,
            int8 * 1e-9);
    return true;
}
