/* What belongs to the library as a whole: errors, settings and names. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "api/api.h"
#include "api/plugins.h"
#include "base/cores.h"
#include "base/last_error.h"
#include "base/log.h"
#include "drivers/cpu/cpu.h"
#include "drivers/reference/reference.h"
#include "ops/table.h"
#include "runtime/execution.h"

void nnport_api_record(const char *function, const char *format, ...) {
    char *last_error = nnport_last_error_text();
    const int at = snprintf(last_error, LAST_ERROR_SIZE, "%s: ", function);
    va_list args;
    va_start(args, format);
    vsnprintf(last_error + at, LAST_ERROR_SIZE - at, format, args);
    va_end(args);
    nnport_log(NNPORT_LOG_ERROR, "%s", last_error);
}

const char *nnport_last_error(void) { return nnport_last_error_text(); }

void nnport_set_last_error(const char *reason) {
    /* `reason` may be the last error itself, or a part of it. */
    const size_t length = reason ? strnlen(reason, LAST_ERROR_SIZE - 1) : 0;
    if (length) memmove(nnport_last_error_text(), reason, length);
    nnport_last_error_text()[length] = 0;
}

static void register_drivers(void) {
    nnport_devices_start(&(oracle){nnport_reference_evaluate, nnport_compute});
    const nnport_driver *const drivers[] = {&nnport_reference_driver, &nnport_cpu_driver};
    for (size_t i = 0; i < COUNT_OF(drivers); i++) {
        nnport_status st;
        if (nnport_device_register(drivers[i], true, &st))
            nnport_log(NNPORT_LOG_ERROR, "%s", st.why);
    }
    nnport_plugins_start();
}

void nnport_api_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_drivers);
}

int64_t ANeuralNetworks_getRuntimeFeatureLevel(void) { return ANEURALNETWORKS_FEATURE_LEVEL_8; }
uint64_t ANeuralNetworks_getDefaultLoopTimeout(void) { return DEFAULT_LOOP_TIMEOUT_NS; }
uint64_t ANeuralNetworks_getMaximumLoopTimeout(void) { return MAX_LOOP_TIMEOUT_NS; }

const char *nnport_version(void) { return NNPORT_VERSION; }
const char *nnport_operation_name(int32_t code) { return nnport_op_name(code); }
const char *nnport_operand_type_name(int32_t type) { return nnport_type_name(type); }

void nnport_set_log_level(nnport_log_level level) { nnport_log_set_level(level); }
void nnport_set_isolation(bool isolated) { nnport_plugins_isolate(isolated); }
void nnport_set_fallback(bool allowed) { nnport_allow_fallback(allowed); }

int nnport_set_threads(uint32_t count) {
    REFUSE_IF(count > MAX_THREADS, BAD_DATA, "%u threads, expected at most %d", count, MAX_THREADS);
    nnport_set_default_threads(count);
    return 0;
}

uint32_t nnport_get_threads(void) { return nnport_default_threads(); }

int nnport_set_isa(const char *cap) {
    INWARD(nnport_cpu_set_isa(cap, &st));
    return 0;
}

const char *nnport_get_isa(void) { return nnport_cpu_isa(); }

int nnport_measure_peak(double *float32, double *int8) {
    NEED(float32);
    NEED(int8);
    nnport_cpu_measure_peak(float32, int8);
    return 0;
}
