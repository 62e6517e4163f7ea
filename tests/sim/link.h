/* The link from a process under test to the simulated machine (server.py).
 *
 * Each thread connects on its first call, on a high close-on-exec descriptor,
 * and again after a fork or after somebody has closed that descriptor. A shared
 * object that contains link.c must be linked with -z nodelete. */
#ifndef SIM_LINK_H
#define SIM_LINK_H

#include <stddef.h>
#include <stdint.h>

#define SIM_ARGS 6

struct sim_call {
  const char *op; /* the handler's name, at most 31 bytes */
  int64_t arg[SIM_ARGS];
  const void *in;
  size_t in_size;
  void *out; /* receives at most out_capacity bytes of the reply */
  size_t out_capacity;
  size_t out_size; /* set to the reply's whole size, even if that is more */
};

/* Returns the handler's result, or -ENOTCONN if there is no machine. Blocks for
 * as long as the handler does, through signals and cancellation. Keeps errno.
 * The handler may read and write the caller's memory, so an argument can be an
 * address. */
int64_t sim_call(struct sim_call *call);

/* A call with integer arguments only. */
#define SIM_CALL(name, ...)                                                    \
  sim_call(&(struct sim_call){.op = (name), .arg = {__VA_ARGS__}})

#define SIM_ADDRESS(pointer) ((int64_t)(uintptr_t)(pointer))

#endif
