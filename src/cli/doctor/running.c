#include "cli/doctor/running.h"

#include "cli/collectd_conf/defaults.h"
#include "linux/files.h"
#include "linux/locks.h"
#include "linux/process.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define LOOK_EVERY_NS (100 * IGPU_NS_PER_MS)
/* From the start of collectd to the plugin's first read. */
#define LONGEST_START_NS (15 * IGPU_NS_PER_S)
/* For the next read. Longer intervals are not waited for. */
#define LONGEST_WAIT_NS (35 * IGPU_NS_PER_S)
#define LONGEST_READ_NS (2 * IGPU_NS_PER_S)

enum { MOST_BYTES = IGPU_MAX_GPUS * IGPU_MAX_SOURCES * (IGPU_ERROR_SIZE + 64) };

static void pause_briefly(void) {
  const struct timespec span = igpu_timespec(LOOK_EVERY_NS);
  nanosleep(&span, NULL);
}

static const char *or_default(const struct igpu_running *self,
                              const char *config) {
  return *config ? config : self->default_config;
}

const char *igpu_running_config(const struct igpu_running *self) {
  return or_default(self, self->status.facts.config);
}

static bool is_sought(const struct igpu_running *self, const char *config) {
  return !self->config || strcmp(or_default(self, config), self->config) == 0;
}

static bool load(struct igpu_running *self, int fd, off_t size) {
  free(self->text);
  self->text = size <= MOST_BYTES ? malloc((size_t)size + 1) : NULL;
  return self->text && read(fd, self->text, (size_t)size) == size &&
         igpu_daemon_status_parse((struct igpu_span){self->text, (size_t)size},
                                  &self->status);
}

static int visit_status(void *context, const struct dirent *entry) {
  struct igpu_running *self = context;
  if (strncmp(entry->d_name, IGPU_STATUS_NAME, strlen(IGPU_STATUS_NAME)) != 0)
    return 0;
  struct stat status = {0};
  const int folder = igpu_run_folder_open(false, &status);
  if (folder < 0)
    return 0;
  const int fd = igpu_run_file_open(folder, status.st_uid, entry->d_name,
                                    O_RDONLY, &status);
  close(folder);
  if (fd < 0)
    return 0;
  struct flock lock = {.l_type = F_RDLCK};
  if (fcntl(fd, F_GETLK, &lock) == 0 && load(self, fd, status.st_size) &&
      is_sought(self, self->status.facts.config)) {
    const bool is_held = lock.l_type != F_UNLCK;
    self->state = is_held ? IGPU_RUNNING_TELLS : IGPU_RUNNING_STOPPED;
    self->pid = is_held ? (unsigned)IGPU_MAX(lock.l_pid, 0) : 0;
  }
  close(fd);
  return self->state == IGPU_RUNNING_TELLS;
}

static bool tells(struct igpu_running *self) {
  self->state = IGPU_RUNNING_NEVER;
  return igpu_file_list(visit_status, self, IGPU_RUN_FOLDER) == 1;
}

bool igpu_running_has_run(const char *default_config) {
  struct igpu_running running = {.config = default_config,
                                 .default_config = default_config};
  tells(&running);
  igpu_running_release(&running);
  return running.state != IGPU_RUNNING_NEVER;
}

bool igpu_running_prefers_export(const char *default_config) {
  const bool exists = igpu_export_config_exists();
  char real[PATH_MAX];
  if (!exists || !realpath(default_config, real))
    return exists;
  struct igpu_running running = {.config = real, .default_config = real};
  const bool runs = tells(&running) && !igpu_running_is_export(&running) &&
                    !igpu_running_is_in_container(&running);
  igpu_running_release(&running);
  return !runs;
}

struct search {
  const struct igpu_running *running;
  struct igpu_process found;
};

/* A container's collectd is none of ours, though only root can tell that. */
static int visit_process(void *context, const struct dirent *entry) {
  struct search *search = context;
  unsigned pid = 0;
  if (!igpu_text_numbered(entry->d_name, "", &pid) ||
      igpu_process_read(pid, &search->found) < 0 ||
      strcmp(search->found.comm, "collectd") != 0)
    return 0;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "/proc/%u/root", pid);
  const uint64_t root_id = igpu_status_id_of(path);
  igpu_status_config_of(entry->d_name, path);
  return (!root_id || root_id == igpu_status_id_of("/")) &&
         is_sought(search->running, path);
}

/* The second look is for a file that was replaced while it was being read. */
void igpu_running_find(struct igpu_running *self) {
  struct search search = {.running = self};
  for (; !tells(self); pause_briefly()) {
    const bool runs =
        self->config && igpu_file_list(visit_process, &search, "/proc") == 1;
    if (runs &&
        igpu_now_ns() < igpu_process_start_ns(&search.found) + LONGEST_START_NS)
      continue;
    if (!tells(self) && runs) {
      self->state = IGPU_RUNNING_SILENT;
      self->pid = search.found.pid;
    }
    return;
  }
}

static bool is_undecided(const struct igpu_daemon_status *status,
                         const struct igpu_device *device) {
  const struct igpu_daemon_gpu *gpu =
      igpu_daemon_status_gpu(status, device->address);
  for (size_t row = 0; gpu && igpu_sources[row]; row++)
    if (gpu->sources[row].has_just_failed)
      return true;
  return !gpu || (gpu->node_code == -ENODEV && *device->render_path);
}

void igpu_running_await(struct igpu_running *self,
                        const struct igpu_gpus *gpus) {
  const struct igpu_daemon_status *status = &self->status;
  bool waits = false;
  for (size_t i = 0; self->state == IGPU_RUNNING_TELLS && i < gpus->count; i++)
    waits |= is_undecided(status, &gpus->items[i].device);
  const uint64_t read_ns = status->read_ns;
  const uint64_t due_ns = read_ns + LONGEST_READ_NS +
                          status->facts.numbers[IGPU_DAEMON_INTERVAL_NS];
  if (!waits || due_ns > igpu_now_ns() + LONGEST_WAIT_NS)
    return;
  while (self->state == IGPU_RUNNING_TELLS && status->read_ns == read_ns &&
         igpu_now_ns() < due_ns) {
    pause_briefly();
    igpu_running_find(self);
  }
}

bool igpu_running_is_export(const struct igpu_running *self) {
  return self->state == IGPU_RUNNING_TELLS &&
         self->status.facts.numbers[IGPU_DAEMON_IS_EXPORT];
}

bool igpu_running_is_in_container(const struct igpu_running *self) {
  return self->status.facts.numbers[IGPU_DAEMON_ROOT_ID] !=
         igpu_status_id_of("/");
}

void igpu_running_release(struct igpu_running *self) { free(self->text); }
