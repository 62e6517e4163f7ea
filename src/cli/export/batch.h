/* The values of one read, and their text for Prometheus or InfluxDB. The names
 * are those that collectd's write_prometheus and network plugins give them. */
#ifndef IGPU_CLI_EXPORT_BATCH_H
#define IGPU_CLI_EXPORT_BATCH_H

#include "base/array.h"
#include "base/span.h"
#include "cli/collectd_conf/file.h"
#include "cli/options.h"
#include "device/device.h"
#include "model/series.h"

struct igpu_batch_value {
  struct igpu_value value;
  uint64_t age_ns;
  char gpu[sizeof((struct igpu_device){0}.instance)];
};

/* Zeroed at the start. */
struct igpu_batch {
  enum igpu_export_format format;
  char host[5 * IGPU_HOST_NAME_SIZE]; /* as the format spells it */
  uint64_t read_ns, read_wall_ns;
  IGPU_ARRAY(igpu_batch_values, struct igpu_batch_value) values;
  IGPU_ARRAY(igpu_batch_text, char) text;
  bool lacks_some; /* for want of memory, in this read */
};

/* `host` is any text that is shorter than IGPU_HOST_NAME_SIZE. */
void igpu_batch_init(struct igpu_batch *batch, enum igpu_export_format format,
                     const char *host);

/* Just before a read. */
void igpu_batch_begin(struct igpu_batch *batch);

void igpu_batch_add(struct igpu_batch *batch, const struct igpu_device *device,
                    const struct igpu_value *value);

/* Whole lines, which last until the next read. */
struct igpu_span igpu_batch_text(struct igpu_batch *batch);

void igpu_batch_release(struct igpu_batch *batch);

#endif
