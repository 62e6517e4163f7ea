#include "collect/status_writer.h"

#include "base/text.h"
#include "device/render.h"
#include "linux/fd_budget.h"
#include "linux/locks.h"
#include "linux/privilege.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* The time has a fixed width, so that it can be written over. */
#define HEADING IGPU_STATUS_HEADING "%020" PRIu64 "\n"

void igpu_status_writer_init(struct igpu_status_writer *self,
                             const char *plugin_path) {
  struct igpu_daemon_facts *facts = &self->facts;
  if (!realpath(plugin_path, facts->plugin))
    *facts->plugin = '\0';
  igpu_status_config_of("self", facts->config);
  facts->numbers[IGPU_DAEMON_UID] = geteuid();
  facts->numbers[IGPU_DAEMON_CAPABILITIES] = igpu_capabilities();
  facts->numbers[IGPU_DAEMON_ROOT_ID] = igpu_status_id_of("/");
  facts->numbers[IGPU_DAEMON_PLUGIN_ID] = igpu_status_id_of(facts->plugin);
}

static void add_line(struct igpu_status_writer *self, const char *key,
                     const char *name, const char *rest) {
  struct igpu_status_text *text = &self->text;
  const size_t length = strlen(key) + strlen(name) + strlen(rest) + 3;
  if (!IGPU_ARRAY_RESERVE(text, text->count + length)) {
    self->lacks_room = true;
    return;
  }
  char *at = stpcpy(stpcpy(text->items + text->count, key), " ");
  at = stpcpy(stpcpy(at, name), " ");
  char *end = stpcpy(at, rest);
  igpu_text_make_printable(at);
  *end = '\n';
  text->count += length;
}

/* A GPU that sleeps shows no failure of the sources that need its node. */
void igpu_status_writer_add_gpu(struct igpu_status_writer *self,
                                const struct igpu_device *device) {
  uint64_t *usable = &self->usable_nodes[self->gpu_count++];
  const int code = *usable == device->binding ? 0 : igpu_render_access(device);
  char cause[16] = "0";
  if (code < 0)
    snprintf(cause, sizeof cause, "%d", -code);
  else
    *usable = device->binding;
  add_line(self, "gpu", device->address, cause);
}

void igpu_status_writer_add_source(struct igpu_status_writer *self,
                                   const struct igpu_status *status) {
  add_line(self,
           igpu_status_results[status->has_just_failed ? IGPU_STATUS_JUST_FAILED
                                                       : (int)status->result],
           status->source, status->reason);
}

/* The lock comes before others may open the file, so that none can refuse it.
 * It is one of the process, since only those tell who holds them. */
static bool fill(const struct igpu_status_writer *self, int fd) {
  const struct igpu_daemon_facts *facts = &self->facts;
  bool is_whole = igpu_fd_may_keep(fd, IGPU_FD_ESSENTIAL) &&
                  fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 &&
                  dprintf(fd, HEADING, igpu_now_ns()) > 0;
  for (size_t i = 0; is_whole && i < IGPU_DAEMON_NUMBER_COUNT; i++)
    is_whole = dprintf(fd, "%s %" PRIu64 "\n", igpu_daemon_keys[i],
                       facts->numbers[i]) > 0;
  return is_whole &&
         dprintf(fd, "plugin %s\nconfig %s\n%.*s", facts->plugin, facts->config,
                 (int)self->text.count,
                 self->text.count ? self->text.items : "") > 0 &&
         fchmod(fd, 0644) == 0;
}

/* Returns the new file, or a negative number. */
static int replace(const struct igpu_status_writer *self) {
  struct stat status;
  const int folder = igpu_run_folder_open(true, &status);
  if (folder < 0)
    return folder;
  const char *config = self->facts.config;
  char draft[32] = "." IGPU_STATUS_NAME;
  if (*config)
    snprintf(draft, sizeof draft, "." IGPU_STATUS_NAME "-%08" PRIx32,
             igpu_hash(IGPU_HASH_START, config, strlen(config)));
  unlinkat(folder, draft, 0);
  int fd = igpu_run_file_open(folder, geteuid(), draft,
                              O_WRONLY | O_CREAT | O_EXCL, &status);
  if (fd >= 0 &&
      (!fill(self, fd) || renameat(folder, draft, folder, draft + 1) < 0)) {
    close(fd);
    fd = -1;
  }
  close(folder);
  return fd;
}

/* False if the file has been removed. */
static bool renew_time(int fd) {
  char heading[sizeof IGPU_STATUS_HEADING + 32];
  const int length = snprintf(heading, sizeof heading, HEADING, igpu_now_ns());
  struct stat status;
  return pwrite(fd, heading, (size_t)length, 0) == length &&
         fstat(fd, &status) == 0 && status.st_nlink > 0;
}

static void close_file(struct igpu_status_writer *self) {
  if (self->is_open)
    close(self->fd);
  self->is_open = false;
}

/* No status is better than one that is out of date. */
void igpu_status_writer_end_read(struct igpu_status_writer *self) {
  const uint32_t hash = igpu_hash(
      IGPU_HASH_START + (uint32_t)self->facts.numbers[IGPU_DAEMON_OUTPUT_ERRNO],
      self->text.items, self->text.count);
  if (!self->is_open || hash != self->written || !renew_time(self->fd)) {
    const int fd = self->lacks_room ? -1 : replace(self);
    close_file(self);
    self->is_open = fd >= 0;
    self->fd = fd;
    self->written = hash;
  }
  self->text.count = self->gpu_count = 0;
  self->lacks_room = false;
}

void igpu_status_writer_release(struct igpu_status_writer *self) {
  close_file(self);
  free(self->text.items);
  self->text = (struct igpu_status_text){0};
}
