/* The file in IGPU_RUN_FOLDER through which a daemon, collectd or `export`,
 * tells `doctor` how it fares. It is no interface for others, and anybody may
 * read it.
 *
 * The daemon holds a write lock on it, which the kernel drops however the
 * daemon ends. Its lines are the heading, with the time of the last read; a
 * "KEY VALUE" for each fact; and for each GPU "gpu ADDRESS ERRNO", where that
 * is why its render node is refused, and then "RESULT SOURCE REASON" for each
 * row of the table of sources. */
#ifndef IGPU_COLLECT_STATUS_FILE_H
#define IGPU_COLLECT_STATUS_FILE_H

#include "model/output.h"

#include <limits.h>

#define IGPU_STATUS_HEADING "intel_gpu status 3, read at "
/* With `collectd -C`, a hash of the path follows: each daemon has its own. */
#define IGPU_STATUS_NAME "status"

/* In place of an enum igpu_result, for a source that `has_just_failed`. */
enum { IGPU_STATUS_JUST_FAILED = IGPU_REOPEN + 1, IGPU_STATUS_RESULT_COUNT };
extern const char *const igpu_status_results[IGPU_STATUS_RESULT_COUNT];

enum igpu_daemon_number {
  IGPU_DAEMON_INTERVAL_NS,
  IGPU_DAEMON_SETTINGS, /* the digest of its igpu_config */
  IGPU_DAEMON_UID,
  IGPU_DAEMON_CAPABILITIES, /* a mask */
  IGPU_DAEMON_ROOT_ID,      /* of "/", which differs in a container */
  IGPU_DAEMON_PLUGIN_ID,
  IGPU_DAEMON_IS_EXPORT,    /* and `plugin` is then the command itself */
  IGPU_DAEMON_OUTPUT_ERRNO, /* why `export` cannot write its file, or 0 */
  IGPU_DAEMON_NUMBER_COUNT
};
extern const char *const igpu_daemon_keys[IGPU_DAEMON_NUMBER_COUNT];

/* What is not about a GPU. */
struct igpu_daemon_facts {
  uint64_t numbers[IGPU_DAEMON_NUMBER_COUNT];
  char plugin[PATH_MAX];
  char config[PATH_MAX]; /* "" for collectd's default */
};

/* Tells a folder from another, and a file also from what has replaced it. It is
 * 0 if the path cannot be seen. */
uint64_t igpu_status_id_of(const char *path);

/* What a collectd was given with -C, as a real path, or "". `process` is a name
 * in /proc. */
void igpu_status_config_of(const char *process, char path[PATH_MAX]);

#endif
