/* What another process has open, from its links in /proc. Reading those asks no
 * file system and no driver, so it cannot hang. */
#ifndef IGPU_CLI_DESCRIPTORS_H
#define IGPU_CLI_DESCRIPTORS_H

#include "base/base.h"

/* Calls `visit` with each descriptor's number and what it links to, until that
 * returns other than 0. Returns that, or a negative errno. */
typedef int igpu_descriptor_visit(void *context, const char *number,
                                  const char *target);
int igpu_descriptors_list(unsigned pid, igpu_descriptor_visit *visit,
                          void *context);

/* What a stream of hardware counters links to, on any GPU. Ends in NULL. */
extern const char *const igpu_stream_targets[];

/* `targets` ends in NULL. */
bool igpu_target_is_among(const char *target, const char *const *targets);

#endif
