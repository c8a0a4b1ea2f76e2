/* How threads take turns with a session. The GIL guards the fields, so a turn that nobody else
 * wants costs a few stores. A signal's handler may come back in, so turns nest. */
#include <pthread.h>

#include "engine.h"

enum { HANDED_OVER = 0 }; /* as the owner: the next waiter to wake */

static unsigned generation; /* counts the forks that led to this process */

static void count_fork(void) { generation++; }

bool nnport_py_watch_forks(void) {
    return !pthread_atfork(NULL, NULL, count_fork) || PyErr_NoMemory();
}

static void own(turn *t) {
    t->owner = PyThread_get_thread_ident();
    t->generation = generation;
    t->depth = 1;
}

bool nnport_py_try_turn(turn *t) {
    if (!t->depth) {
        own(t);
        return true;
    }
    const bool is_ours = t->owner == PyThread_get_thread_ident() && t->generation == generation;
    t->depth += is_ours;
    return is_ours;
}

/* Gives false if a signal's handler raises an exception first. */
static bool await_turn(turn *t) {
    int interrupted;
    t->waiters++;
    do WITHOUT_GIL(interrupted = sem_wait(&t->handed_over));
    while (interrupted && !PyErr_CheckSignals());
    t->waiters--;
    if (!interrupted)
        own(t);
    else if (!t->waiters && !sem_trywait(&t->handed_over))
        t->depth = 0;
    return !interrupted;
}

bool nnport_py_take_turn(turn *t) {
    if (nnport_py_try_turn(t)) return true;
    if (t->generation == generation) return await_turn(t);
    const char *reason = "another thread was using the model when this process was forked; "
                         "load or copy it again";
    return nnport_py_refuse(ANEURALNETWORKS_BAD_STATE, nnport_py_text(reason));
}

void nnport_py_end_turn(turn *t) {
    if (t->depth == 1 && t->waiters && t->generation == generation) {
        t->owner = HANDED_OVER;
        sem_post(&t->handed_over);
    } else if (t->depth) {
        t->depth--;
    }
    if (!t->depth) t->waiters = 0; /* any are threads of the process that this was forked from */
}
