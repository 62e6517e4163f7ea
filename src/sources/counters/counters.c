#include "sources/sources.h"

#include <errno.h>

static int open_counters(struct igpu_gpu *gpu, void *shared, void **state,
                         struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_counters_source = {
    .name = "counters", .gives = "hardware counters", .open = open_counters};
