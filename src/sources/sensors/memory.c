#include "sources/sources.h"

#include <errno.h>

static int open_memory(struct igpu_gpu *gpu, void *shared, void **state,
                       struct igpu_error *error) {
  (void)gpu, (void)shared, (void)state;
  return igpu_fail(error, -ENOTSUP, "not written yet");
}

const struct igpu_source igpu_memory_source = {
    .name = "memory", .gives = "VRAM", .open = open_memory};
