/* A driver that does as the test tells it. It takes only SUB on float tensors of one shape, and
 * claims to be the fastest device, so a model of ADDs never meets it and a model of SUBs prefers
 * it. */
#ifndef NNPORT_TESTS_API_PUPPET_H
#define NNPORT_TESTS_API_PUPPET_H

#include <nnport/driver.h>

#define PUPPET_EXCUSE "the puppet was told to fail"

/* Use these fields only while no compute runs. */
typedef struct {
    bool absent; /* it takes nothing */
    int supports_result, prepare_result, execute_result;
    uint64_t hardware_ns, driver_ns; /* to report when asked to measure */
    nnport_prepare_options options;  /* the last that it was given */
    nnport_request request;
    uint32_t graph_flags;
    unsigned prepares, executes;
} puppet_state;

extern puppet_state puppet;

nnport_driver puppet_driver(const char *name);
void puppet_reset(void);
/* Holds each compute inside the driver, before it reads its inputs, until `puppet_resume`. */
void puppet_pause(void);
void puppet_resume(void);
/* Returns once `count` computes are being held. */
void puppet_await(unsigned count);
/* Returns once all that it prepared has been released. */
void puppet_await_release(void);

#endif
