#include "model/series.h"

#include "model/traffic.h"

#include <math.h>
#include <string.h>

const char *const igpu_scope_names[] = {
    "device", "tile", "vf",        "process", "container", "pod",      "job",
    "unit",   "user", "namespace", "pid",     "party",     "party_pid"};
const char *const igpu_party_names[] = {"command", "others"};
const char *const igpu_class_names[] = {"render", "copy", "video",
                                        "video_enhance", "compute"};
const char *const igpu_precision_names[] = {
    "fp16",     "fp32",     "fp64", "xmx_int2", "xmx_int4", "xmx_int8",
    "xmx_fp16", "xmx_bf16", "bf16", "xmx_fp4",  "xmx_fp8",  "xmx_fp64"};

const char *const igpu_path_names[] = {"memory_read", "memory_write", "pcie_rx",
                                       "pcie_tx"};

static const struct {
  const char *type;
  const char *group;
  const char *unit;
} catalogue[IGPU_SERIES_COUNT] = {
#define SERIES(name, type, group, items, unit, kind, help) {type, group, unit},
#include "model/series.def"
#undef SERIES
};

const char *igpu_series_type(enum igpu_series series) {
  return catalogue[series].type;
}

bool igpu_series_admit(enum igpu_series series, double *number) {
  if (!isfinite(*number))
    return false;
  if (strcmp(catalogue[series].unit, "%") == 0)
    *number = IGPU_MIN(IGPU_MAX(*number, 0), 100);
  *number += 0.0; /* -0 becomes 0 */
  return *number >= 0 || series == IGPU_SERIES_TEMPERATURE;
}

uint64_t igpu_value_age_ns(const struct igpu_value *value, uint64_t read_ns) {
  return value->time_ns
             ? read_ns - IGPU_MIN(value->time_ns, read_ns - IGPU_NS_PER_MS)
             : 0;
}

static void join(char *field, const char *first, char separator,
                 const char *second) {
  char *end = stpcpy(field, first);
  if (*first && *second)
    *end++ = separator;
  stpcpy(end, second);
}

void igpu_series_identify(const char *gpu, const struct igpu_value *value,
                          struct igpu_identifier *identifier) {
  join(identifier->plugin, "intel_gpu", '_',
       value->scope == IGPU_SCOPE_DEVICE ? "" : igpu_scope_names[value->scope]);
  join(identifier->plugin_instance, gpu, '-', value->owner);
  identifier->type = catalogue[value->series].type;
  join(identifier->type_instance, catalogue[value->series].group, '-',
       value->item);
}
