#include "sources/faults/resets.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

/* A storm of lines cannot keep a read for ever. */
enum { MOST_RECORDS_PER_READ = 4096 };

/* `latest` gets the last record that names a process. */
static int drain_log(const struct igpu_call *call, struct igpu_resets *self,
                     struct igpu_log_record *latest) {
  if (!self->has_log && (self->log_fd = igpu_kernel_log_open(false)) < 0)
    return self->log_fd;
  self->has_log = true;
  for (unsigned i = 0; i < MOST_RECORDS_PER_READ; i++) {
    struct igpu_log_record record;
    const int code = igpu_kernel_log_read(self->log_fd, &record);
    if (code < 0 && code != -EPIPE && code != -EINTR)
      return code == -EAGAIN ? 0 : code;
    if (code < 0 || !record.kind ||
        strcmp(record.address, call->gpu->device.address) != 0)
      continue;
    self->logged += igpu_hang_lines_add(&self->lines, &record);
    if (record.process[0])
      *latest = record;
  }
  return 0;
}

/* One that is there from the start is of a hang before our time. */
static bool has_new_dump(const struct igpu_call *call,
                         struct igpu_resets *self) {
  const struct igpu_device *device = &call->gpu->device;
  uint64_t dump = 0;
  if (!device->driver->find_dump(call->files, device, &dump))
    return false;
  const bool is_new = self->dump_known && dump && dump != self->dump;
  self->dump_known = true;
  self->dump = dump;
  return is_new;
}

/* One hang can leave both a dump and a uevent, with a read between them. */
static void count_dumps(struct igpu_resets *self, unsigned events,
                        bool dumped) {
  const unsigned fresh = events - (events > 0 && self->dump_unpaired);
  const bool dump_alone = dumped && events == 0 && !self->event_unpaired;
  self->dump_unpaired = dump_alone;
  self->event_unpaired = fresh > 0 && !dumped;
  self->dumped += fresh + dump_alone;
}

bool igpu_resets_check(const struct igpu_call *call, struct igpu_resets *self,
                       unsigned announced) {
  struct igpu_faults_report *report = call->report;
  const double before = IGPU_MAX(self->logged, self->dumped);
  const int code = drain_log(call, self, &report->latest);
  const bool may_look = !igpu_call_would_forbid_rc6(call);
  const bool awaits_dump = self->event_unpaired && !may_look;
  count_dumps(self, announced, may_look && has_new_dump(call, self));
  self->event_unpaired |= awaits_dump;
  report->seen_resets = IGPU_MAX(self->logged, self->dumped);
  report->announced_resets = self->announced += announced;
  report->log_code = self->dump ? code : 0;
  return report->seen_resets > before || announced;
}

void igpu_resets_release(const struct igpu_resets *self) {
  if (self->has_log)
    close(self->log_fd);
}
