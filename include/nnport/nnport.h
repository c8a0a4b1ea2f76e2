/* What nnport adds to the Neural Networks API. Functions that return int return an ANEURALNETWORKS_
 * result code. */
#ifndef NNPORT_NNPORT_H
#define NNPORT_NNPORT_H

#include <android/NeuralNetworks.h>
#include <nnport/driver.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

const char *nnport_version(void);

/* Why this thread's last failed call failed; "" if none has. Valid until its next failure. */
const char *nnport_last_error(void);
/* For libraries built on nnport, so that their users have one place to ask. The text is copied. */
void nnport_set_last_error(const char *reason);

/* ---- Process-wide settings. Each overrides the environment variable named beside it. ---- */

void nnport_set_log_level(nnport_log_level level); /* NNPORT_LOG */
int nnport_set_threads(uint32_t count); /* NNPORT_THREADS; 0 means one per usable physical core */
uint32_t nnport_get_threads(void);
/* Whether the built-in devices may take over when another fails; NNPORT_NO_FALLBACK=1 says no. */
void nnport_set_fallback(bool allowed);
/* Whether plug-ins that load from now on run in helper processes; NNPORT_ISOLATE=1 says yes. Those
 * of the drivers folder and of NNPORT_DRIVERS load with the first call that needs a device. */
void nnport_set_isolation(bool isolated);
/* NNPORT_ISA; NULL lifts the cap. Applies to later compilations. */
int nnport_set_isa(const char *cap);
const char *nnport_get_isa(void); /* the instruction set that nnport-cpu would use now */

/* ---- Devices. ---- */

/* Adds a device to the list. The table is copied. */
int nnport_register_driver(const nnport_driver *driver);
/* Loads plug-ins, as NNPORT_DRIVERS does: files, or folders of `*.so`, separated by colons. One
 * that fails does not stop the others, and the result is that of the first failure. Loading a file
 * again does nothing. */
int nnport_load_drivers(const char *paths);
/* Finds a device by name. If there is none, it loads the bundled plug-in of that name. */
int nnport_find_device(const char *name, ANeuralNetworksDevice **device);
/* The table through which the runtime calls the device, for tools that test drivers. `describe` has
 * been called. */
int nnport_device_get_driver(const ANeuralNetworksDevice *device, const nnport_driver **driver);
int nnport_device_get_info(const ANeuralNetworksDevice *device, const nnport_device_info **info);
/* Multiply-adds per second that one core reaches with nothing but arithmetic to do. Takes
 * about 0.1 s. */
int nnport_measure_peak(double *float32, double *int8);

/* ---- Models. ---- */

/* Lets operations take ranks 0 to 16, int64 and hybrid weights (NNPORT_EXTENDED=1). Call before
 * adding operands. */
int nnport_model_set_extended(ANeuralNetworksModel *model, bool extended);
/* In an extended model, says that a tensor added without dimensions has rank 0, and not an
 * unknown rank. */
int nnport_model_set_rank_zero(ANeuralNetworksModel *model, int32_t index);
/* A read-only view of a finished model, valid as long as the model. */
int nnport_model_get_graph(const ANeuralNetworksModel *model, const nnport_graph **graph);
/* Names such as "CONV_2D" and "TENSOR_FLOAT32"; "unknown" for other codes. */
const char *nnport_operation_name(int32_t code);
const char *nnport_operand_type_name(int32_t type);

/* ---- One operation of an extended model, alone: what an importer needs to follow shapes and fold
 * constants. ---- */

/* Makes the checks of addOperation, and sets each output's shape. Where that depends on a shape or
 * on `data` that is not given, or on the data of a tensor that is no parameter, its rank is
 * NNPORT_UNKNOWN. Not for IF and WHILE. */
int nnport_operation_infer(int32_t code, const nnport_tensor *inputs, uint32_t input_count,
                           nnport_tensor *outputs, uint32_t output_count);
/* Fills the outputs, which have those shapes and room for them, as nnapi-reference would. */
int nnport_operation_compute(int32_t code, const nnport_tensor *inputs, uint32_t input_count,
                             nnport_tensor *outputs, uint32_t output_count);

/* ---- Compilations and executions. ---- */

/* The threads that this compilation's executions may use; 0 follows the process-wide setting. */
int nnport_compilation_set_threads(ANeuralNetworksCompilation *compilation, uint32_t count);
/* Which device runs an operation, counted in addOperation order, and why. The strings live as long
 * as the compilation, which must be finished. */
int nnport_compilation_get_placement(const ANeuralNetworksCompilation *compilation,
                                     uint32_t operation, const char **device, const char **why);
/* What has happened to a finished compilation so far. Computes can add to every count. */
typedef struct nnport_report {
    uint32_t size; /* the caller sets this to sizeof(nnport_report) */
    /* Parts of the model that a driver restored, and that it had to prepare. */
    uint32_t cache_hits, cache_misses;
    uint32_t fallbacks; /* times that the built-in devices took over from a driver that failed */
    nnport_status last_fallback; /* the latest such failure */
} nnport_report;

int nnport_compilation_get_report(const ANeuralNetworksCompilation *compilation,
                                  nnport_report *report);
/* Has `profiler` called after each step of each compute. NULL switches it off. Not while a
 * compute runs. */
int nnport_execution_set_profiler(ANeuralNetworksExecution *execution, nnport_profiler profiler,
                                  void *user);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
#endif
