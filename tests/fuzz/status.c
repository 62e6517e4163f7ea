/* A daemon's status file, which root's `doctor` reads. */
#include "fuzz.h"

#include "cli/doctor/status_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static struct igpu_daemon_status status;
  if (!igpu_daemon_status_parse((struct igpu_span){(const char *)data, size},
                                &status))
    return 0;
  assert(IS_STRING(status.facts.plugin) && IS_STRING(status.facts.config));
  const struct igpu_daemon_gpu *gpu =
      igpu_daemon_status_gpu(&status, "0000:03:00.0");
  for (size_t row = 0; gpu && igpu_sources[row]; row++)
    assert(gpu->node_code <= 0 && gpu->sources[row].result <= IGPU_FAILED);
  return 0;
}
