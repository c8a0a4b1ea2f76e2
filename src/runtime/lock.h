/* The lock of the runtime's short lists: devices, extension names and plan caches. It is never held
 * while a driver runs, so one serves the whole process, and a fork finds every list whole. */
#ifndef NNPORT_RUNTIME_LOCK_H
#define NNPORT_RUNTIME_LOCK_H

void nnport_runtime_lock(void);
void nnport_runtime_unlock(void);

#endif
