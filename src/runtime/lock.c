#include "runtime/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

__attribute__((constructor)) static void hold_across_forks(void) {
    pthread_atfork(nnport_runtime_lock, nnport_runtime_unlock, nnport_runtime_unlock);
}

void nnport_runtime_lock(void) { pthread_mutex_lock(&mutex); }

void nnport_runtime_unlock(void) { pthread_mutex_unlock(&mutex); }
