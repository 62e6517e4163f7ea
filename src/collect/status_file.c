#include "collect/status_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

const char *const igpu_status_results[IGPU_STATUS_RESULT_COUNT] = {
    [IGPU_SKIPPED] = "skipped", [IGPU_ABSENT] = "absent",
    [IGPU_OK] = "ok",           [IGPU_FAILED] = "failed",
    [IGPU_REOPEN] = "failed",   [IGPU_STATUS_JUST_FAILED] = "just_failed"};

const char *const igpu_daemon_keys[IGPU_DAEMON_NUMBER_COUNT] = {
    "interval_ns", "settings",  "uid",       "capabilities",
    "root_id",     "plugin_id", "is_export", "output_errno"};

uint64_t igpu_status_id_of(const char *path) {
  struct stat status;
  if (stat(path, &status) < 0)
    return 0;
  const uint64_t changed_s =
      S_ISDIR(status.st_mode) ? 0 : (uint64_t)status.st_mtime;
  return status.st_ino ^ (status.st_dev ^ changed_s) << 32;
}

/* Of collectd's options, -C and -P take a value. Others may stand before them
 * in one word, as in -fC. */
void igpu_status_config_of(const char *process, char path[PATH_MAX]) {
  snprintf(path, PATH_MAX, "/proc/%s/cmdline", process);
  FILE *file = fopen(path, "re");
  *path = '\0';
  char *word = NULL;
  size_t size = 0;
  for (char option = '\0'; file && getdelim(&word, &size, '\0', file) > 0;) {
    const char *value = word;
    if (!option && *word == '-') {
      value += strcspn(word, "CP");
      option = *value;
      value += option != '\0';
    }
    if (option == 'C' && *value && !realpath(value, path))
      snprintf(path, PATH_MAX, "%s", value);
    if (*value)
      option = '\0';
  }
  free(word);
  if (file)
    fclose(file);
}
