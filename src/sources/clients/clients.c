#include "sources/sources.h"

#include <errno.h>

static int open_clients(struct igpu_gpu *gpu, void *shared, void **state,
                        struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_clients_source = {
    .name = "clients", .gives = "use by client", .open = open_clients};
