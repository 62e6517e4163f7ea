/* Values and their identifiers. series.def is the catalogue. */
#ifndef IGPU_MODEL_SERIES_H
#define IGPU_MODEL_SERIES_H

#include "base/text.h"
#include "linux/engine_class.h"

/* What a value is about. Each scope is a plugin name of its own, so that a
 * fleet query never adds a GPU to its tiles or its clients. */
enum igpu_scope {
  IGPU_SCOPE_DEVICE,
  IGPU_SCOPE_TILE,
  IGPU_SCOPE_VF,
  IGPU_SCOPE_PROCESS,
  IGPU_SCOPE_CONTAINER,
  IGPU_SCOPE_POD,
  IGPU_SCOPE_JOB,
  IGPU_SCOPE_UNIT,
  IGPU_SCOPE_USER,
  IGPU_SCOPE_NAMESPACE,
  /* The rest are for the commands alone: a store would keep a series for every
   * process that ever ran. */
  IGPU_SCOPE_PID,       /* one process, as "<pid>-<program>-<container>" */
  IGPU_SCOPE_PARTY,     /* one of igpu_party_names */
  IGPU_SCOPE_PARTY_PID, /* one process, as "<party>-<program>-<pid>" */
  IGPU_SCOPE_COUNT
};
#define IGPU_SCOPE_FIRST_CLIENT IGPU_SCOPE_PROCESS
#define IGPU_SCOPE_STORED_COUNT IGPU_SCOPE_PID

/* The descendants of the process that reads, and everybody else. */
enum igpu_party { IGPU_PARTY_COMMAND, IGPU_PARTY_OTHERS, IGPU_PARTY_COUNT };

enum igpu_precision {
  IGPU_PRECISION_FP16,
  IGPU_PRECISION_FP32,
  IGPU_PRECISION_FP64,
  IGPU_PRECISION_XMX_INT2,
  IGPU_PRECISION_XMX_INT4,
  IGPU_PRECISION_XMX_INT8,
  IGPU_PRECISION_XMX_FP16,
  IGPU_PRECISION_XMX_BF16,
  IGPU_PRECISION_BF16,
  IGPU_PRECISION_XMX_FP4,
  IGPU_PRECISION_XMX_FP8,
  IGPU_PRECISION_XMX_FP64,
  IGPU_PRECISION_COUNT
};

extern const char *const igpu_scope_names[IGPU_SCOPE_COUNT]; /* "tile" */
extern const char *const igpu_party_names[IGPU_PARTY_COUNT]; /* "command" */
extern const char *const igpu_class_names[IGPU_CLASS_COUNT]; /* "video" */
extern const char
    *const igpu_precision_names[IGPU_PRECISION_COUNT]; /* "fp16" */

enum igpu_series {
#define SERIES(name, type, group, items, unit, kind, help) IGPU_SERIES_##name,
#include "model/series.def"
#undef SERIES
  IGPU_SERIES_COUNT
};

enum { IGPU_FIELD_SIZE = 128 }; /* of each part of an identifier */

struct igpu_value {
  enum igpu_scope scope;
  enum igpu_series series;
  char owner[IGPU_NAME_SIZE]; /* a tile, a client...; "" for the device */
  char item[IGPU_NAME_SIZE];  /* may be "" */
  double number;              /* finite, in base units */
  /* When a late value was measured, on the clock of igpu_now_ns. It is 0 for a
   * value of the read that delivers it. */
  uint64_t time_ns;
};

/* A series as collectd spells it. */
struct igpu_identifier {
  char plugin[IGPU_FIELD_SIZE];
  char plugin_instance[IGPU_FIELD_SIZE];
  const char *type;
  char type_instance[IGPU_FIELD_SIZE];
};

const char *igpu_series_type(enum igpu_series series);
#define IGPU_LACKS_TYPE                                                        \
  "the type \"%s\" is missing or changed; any TypesDB line turns the stock "   \
  "types.db off, so add a line for that too"

/* False if `number` cannot be a value of the series: it is not finite, or is
 * negative and no temperature. Brings a share within 0 to 100, which counters
 * that are read at slightly different times overshoot. */
bool igpu_series_admit(enum igpu_series series, double *number);

/* How long before the read at `read_ns` the value was measured. A late one is
 * at least a millisecond older, so that no store takes it for the read's own.
 */
uint64_t igpu_value_age_ns(const struct igpu_value *value, uint64_t read_ns);

/* `gpu` is a device's `instance`. */
void igpu_series_identify(const char *gpu, const struct igpu_value *value,
                          struct igpu_identifier *identifier);

#endif
