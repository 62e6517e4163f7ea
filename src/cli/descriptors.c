#include "cli/descriptors.h"

#include "linux/files.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char *const igpu_stream_targets[] = {"anon_inode:[i915_perf]",
                                           "anon_inode:[xe_oa]",
                                           "anon_inode:[xe_eu_stall]", NULL};

bool igpu_target_is_among(const char *target, const char *const *targets) {
  while (*targets && strcmp(target, *targets) != 0)
    targets++;
  return *targets != NULL;
}

struct listing {
  unsigned pid;
  igpu_descriptor_visit *visit;
  void *context;
};

/* A descriptor may have been closed since, or have too long a path. */
static int visit_entry(void *context, const struct dirent *entry) {
  const struct listing *listing = context;
  char path[NAME_MAX + 32], target[PATH_MAX];
  snprintf(path, sizeof path, "/proc/%u/fd/%s", listing->pid, entry->d_name);
  const ssize_t length = readlink(path, target, sizeof target - 1);
  if (length < 0)
    return errno == ENOMEM ? -ENOMEM : 0;
  target[length] = '\0';
  return listing->visit(listing->context, entry->d_name, target);
}

int igpu_descriptors_list(unsigned pid, igpu_descriptor_visit *visit,
                          void *context) {
  return igpu_file_list(visit_entry, &(struct listing){pid, visit, context},
                        "/proc/%u/fd", pid);
}
