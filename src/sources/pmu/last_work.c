#include "sources/pmu/last_work.h"

#include "linux/files.h"
#include "linux/locks.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#define NAME "%s.engines"

uint64_t igpu_last_work_load(const char *address) {
  uint64_t engines = 0;
  const int code =
      igpu_file_u64(NULL, &engines, IGPU_RUN_FOLDER "/" NAME, address);
  return code < 0 ? 0 : engines;
}

void igpu_last_work_save(const char *address, uint64_t engines) {
  struct stat status;
  const int folder = igpu_run_folder_open(true, &status);
  if (folder < 0)
    return;
  char name[64];
  snprintf(name, sizeof name, NAME, address);
  const int fd = igpu_run_file_open(folder, status.st_uid, name,
                                    O_WRONLY | O_CREAT, &status);
  close(folder);
  if (fd < 0)
    return;
  dprintf(fd, "0x%016" PRIx64 "\n", engines);
  fchmod(fd, 0644);
  close(fd);
}
