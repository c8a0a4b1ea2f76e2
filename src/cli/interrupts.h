/* Keeps Ctrl-C and its kin from cutting a result in two. */
#ifndef NNPORT_CLI_INTERRUPTS_H
#define NNPORT_CLI_INTERRUPTS_H

/* A signal that comes after the first call ends the command at the second, or in a few seconds.
 * Either may be repeated. */
void interrupts_hold(void);
void interrupts_release(void);

#endif
