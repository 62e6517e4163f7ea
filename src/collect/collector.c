#include "collect/collector.h"

#include "collect/worker.h"
#include "device/discovery.h"
#include "device/release.h"
#include "ledger/ledger.h"
#include "linux/folder_watch.h"
#include "linux/locks.h"
#include "linux/proc_search.h"
#include "model/log_once.h"

#include <errno.h>
#include <unistd.h>

/* Together these let collectd exit within two seconds, whatever hangs. */
#define LONGEST_START_NS (250 * IGPU_NS_PER_MS)
#define LONGEST_READ_NS IGPU_NS_PER_S
#define LONGEST_STOP_NS (600 * IGPU_NS_PER_MS)
#define LAST_OPEN_NS (100 * IGPU_NS_PER_MS)
#define LAST_WRITE_NS (250 * IGPU_NS_PER_MS) /* and what the stop leaves */

/* No system suspend is shorter. */
#define SHORTEST_SUSPEND_NS (200 * IGPU_NS_PER_MS)

/* How often in a wait the workers are checked for a source that blocks. */
enum { CHECKS = 8 };

/* It keeps its worker, and so its totals, while it is away. */
struct known_gpu {
  struct igpu_gpu gpu;
  unsigned index; /* among all of the machine's */
  bool is_present, is_new, is_released;
  bool is_leaving; /* its unbind is under way, and may wait for us */
  bool is_gone;    /* and not on purpose */
  struct igpu_worker *worker;
  struct igpu_sink sink; /* for its coming and going */
};

struct igpu_collector {
  pthread_mutex_t lock; /* keeps `requests` from acting during a read */
  struct igpu_folder_watch requests;
  struct igpu_timer peeks; /* at the GPUs that are suspended */
  struct igpu_config *config;
  struct igpu_front front;
  uint64_t read_number, read_ns;
  uint64_t suspended_ns;
  struct igpu_proc_search *search;
  struct igpu_ledger *ledger; /* or NULL */
  struct igpu_sink sink;      /* for messages about the machine */
  struct igpu_logged_fault logged;
  bool has_scanned, has_told_unmatched;
  struct igpu_discovery discovery;
  size_t count;
  struct known_gpu gpus[IGPU_MAX_GPUS];
};

struct igpu_timing igpu_timing_for(uint64_t interval_ns) {
  return (struct igpu_timing){.interval_ns = interval_ns,
                              .read_timeout_ns =
                                  IGPU_MIN(interval_ns / 2, LONGEST_READ_NS),
                              .shortest_span_ns = interval_ns / 2};
}

/* The time that the machine has spent in system suspend since boot. The boot
 * clock is read first, so being preempted here can only make this too small. */
static uint64_t suspended_ns(void) {
  const uint64_t boot_ns = igpu_clock_ns(CLOCK_BOOTTIME);
  const uint64_t awake_ns = igpu_now_ns();
  return boot_ns > awake_ns ? boot_ns - awake_ns : 0;
}

static void restart(const struct known_gpu *known) {
  const bool is_ours =
      known->is_present && !known->is_released && !known->is_leaving;
  igpu_worker_restart(known->worker, is_ours ? &known->gpu : NULL);
}

static bool notice_resume(struct igpu_collector *self) {
  const uint64_t total_ns = suspended_ns();
  const bool resumed = total_ns >= self->suspended_ns + SHORTEST_SUSPEND_NS;
  for (size_t i = 0; resumed && i < self->count; i++)
    if (self->gpus[i].is_present)
      restart(&self->gpus[i]);
  self->suspended_ns = IGPU_MAX(self->suspended_ns, total_ns);
  return resumed;
}

static bool admit(const struct igpu_collector *self,
                  const struct igpu_device *device, struct igpu_gpu *gpu) {
  *gpu = (struct igpu_gpu){.device = *device,
                           .config = self->config,
                           .timing = self->front.timing,
                           .lease_role = self->front.lease_role,
                           .ledger = self->ledger};
  igpu_config_for_gpu(self->config, device, &gpu->settings);
  return self->front.admit ? self->front.admit(self->front.context, gpu)
                           : igpu_config_selects(self->config, device);
}

static void announce(struct known_gpu *known) {
  const struct igpu_device *device = &known->gpu.device;
  igpu_sink_condition(&known->sink, IGPU_CONDITION_GONE, false,
                      "the GPU (%04x:%04x) is present, bound to %s",
                      device->vendor_id, device->device_id,
                      device->driver->name);
}

static int add_gpu(struct igpu_collector *self, unsigned index,
                   struct igpu_error *error) {
  const struct igpu_device *device = &self->discovery.devices[index];
  struct known_gpu found = {.index = index, .is_present = true, .is_new = true};
  if (!admit(self, device, &found.gpu))
    return 0;
  if (self->count == IGPU_MAX_GPUS)
    return igpu_fail(error, -E2BIG,
                     "%s is left out: more than %d GPUs have been seen; select "
                     "fewer with Device",
                     device->address, IGPU_MAX_GPUS);
  const int code =
      igpu_worker_new(&found.gpu, self->search, &self->peeks, &found.worker);
  if (code < 0)
    return igpu_fail(
        error, code,
        "cannot start a thread for %s: %m; raise the limit on tasks",
        device->address);
  struct known_gpu *known = &self->gpus[self->count++];
  *known = found;
  igpu_sink_log(&known->sink, IGPU_INFO, "found %04x:%04x, bound to %s",
                device->vendor_id, device->device_id, device->driver->name);
  /* One that is there from the start has not been gone. */
  if (self->has_scanned)
    igpu_sink_assume(&known->sink, IGPU_CONDITION_GONE);
  announce(known);
  return 0;
}

/* `device` is what is at the GPU's address now, or NULL. */
static void update_gpu(const struct igpu_collector *self,
                       struct known_gpu *known,
                       const struct igpu_device *device) {
  const bool was_leaving = known->is_leaving;
  known->is_leaving = device && !device->binding;
  if (known->is_leaving && !was_leaving)
    restart(known);
  if (known->is_leaving || (device && known->is_present &&
                            igpu_device_equal(device, &known->gpu.device)))
    return;
  struct igpu_gpu gpu;
  const bool is_present = device && admit(self, device, &gpu);
  const bool is_planned =
      known->is_released ||
      igpu_discovery_is_handed(&self->discovery, known->gpu.device.address);
  const bool is_gone =
      !is_present || (known->is_present &&
                      igpu_device_was_rebound(&known->gpu.device, device));
  if (is_gone && !is_planned && !known->is_gone)
    igpu_sink_condition(&known->sink, IGPU_CONDITION_GONE, true,
                        "the GPU is gone from %s: unbound or lost",
                        known->gpu.device.driver->name);
  known->is_gone = !is_present && !is_planned;
  if (!known->is_present && !is_present)
    return;
  known->is_present = is_present;
  if (is_present) {
    known->gpu = gpu;
    announce(known);
  }
  restart(known);
}

static void log_unmatched(void *sink, const char *sentence) {
  igpu_sink_log(sink, IGPU_INFO, "%s", sentence);
}

static int follow_machine(struct igpu_collector *self, uint64_t deadline_ns,
                          struct igpu_error *error) {
  struct igpu_discovery *discovery = &self->discovery;
  int code = igpu_discovery_scan_until(discovery, deadline_ns, error);
  if (code == 0 && discovery->count > 0 && !self->has_told_unmatched) {
    igpu_config_tell_unmatched(
        self->config, discovery->devices, discovery->count,
        &(struct igpu_teller){log_unmatched, &self->sink});
    self->has_told_unmatched = true;
  }
  bool is_known[IGPU_MAX_GPUS] = {false};
  for (size_t i = 0; i < self->count; i++) {
    struct known_gpu *known = &self->gpus[i];
    const struct igpu_device *device =
        igpu_discovery_find(discovery, known->gpu.device.address);
    if (device) {
      known->index = (unsigned)(device - discovery->devices);
      is_known[known->index] = true;
    }
    update_gpu(self, known, device);
  }
  for (unsigned i = 0; i < discovery->count; i++) {
    const int added = is_known[i] ? 0 : add_gpu(self, i, error);
    code = added < 0 ? added : code;
  }

  self->has_scanned |= code == 0;
  if (code < 0 || self->count > 0)
    return code;
  return igpu_fail(
      error, -ENODEV, "%s; looking again at every interval",
      discovery->count
          ? "Device and IgnoreSelected leave none of this machine's Intel GPUs"
          : "no Intel GPU is bound to i915 or xe (lspci -k shows the driver)");
}

/* A release ends only at a read, after the GPU has been looked at anew. */
static void follow_requests(struct igpu_collector *self, bool is_read) {
  for (size_t i = 0; i < self->count; i++) {
    struct known_gpu *known = &self->gpus[i];
    if ((known->is_released && !is_read) ||
        known->is_released ==
            igpu_release_is_requested(known->gpu.device.address))
      continue;
    known->is_released = !known->is_released;
    restart(known);
    igpu_sink_log(&known->sink, IGPU_INFO, "%s",
                  known->is_released ? IGPU_RELEASED : "the release has ended");
  }
}

static void notice_request(void *collector) {
  struct igpu_collector *self = collector;
  pthread_mutex_lock(&self->lock);
  follow_requests(self, false);
  pthread_mutex_unlock(&self->lock);
}

/* The lock is not held during a peek, which would then hold up a read. */
static void peek(void *collector) {
  struct igpu_collector *self = collector;
  pthread_mutex_lock(&self->lock);
  const size_t count = self->count;
  pthread_mutex_unlock(&self->lock);
  for (size_t i = 0; i < count; i++)
    igpu_worker_peek(self->gpus[i].worker);
}

static void discover(struct igpu_collector *self, uint64_t timeout_ns) {
  struct igpu_error error;
  const bool failed =
      follow_machine(self, igpu_now_ns() + timeout_ns, &error) < 0;
  igpu_log_once(&self->logged, &self->sink, "discovery",
                failed ? error.text : NULL);
  follow_requests(self, true);
  if (self->count > 0)
    igpu_folder_watch_renew(&self->requests);
}

struct igpu_collector *igpu_collector_new(struct igpu_config *config,
                                          const struct igpu_front *front) {
  struct igpu_collector *self = calloc(1, sizeof *self);
  if (!self ||
      !(self->search = igpu_proc_search_new(front->timing.interval_ns))) {
    free(self);
    return NULL;
  }
  if (front->keeps_ledger && config->accounting && config->clients_by &&
      *config->ledger &&
      !(self->ledger = igpu_ledger_new(config->ledger, config->ledger_days))) {
    igpu_proc_search_free(self->search);
    free(self);
    return NULL;
  }
  self->config = config;
  self->front = *front;
  self->suspended_ns = suspended_ns();
  pthread_mutex_init(&self->lock, NULL);
  igpu_timer_init(&self->peeks, peek, self);
  self->requests = (struct igpu_folder_watch){
      .folder = IGPU_RUN_FOLDER, .run = notice_request, .context = self};
  struct stat status;
  const int folder = igpu_run_folder_open(true, &status);
  if (folder >= 0)
    close(folder);
  discover(self, LONGEST_START_NS);
  return self;
}

void igpu_collector_await_counters(struct igpu_collector *self,
                                   uint64_t timeout_ns) {
  const uint64_t slice_ns = self->front.timing.read_timeout_ns / CHECKS;
  uint64_t slices = timeout_ns / slice_ns;
  for (size_t i = 0; i < self->count; i++) {
    struct igpu_worker *worker = self->gpus[i].worker;
    for (; slices > 0 && !igpu_worker_has_opened_counters(worker) &&
           !igpu_worker_wait(worker, igpu_now_ns() + slice_ns);
         slices--)
      igpu_worker_check(worker);
  }
}

/* Once the deadline has passed for one worker, it has for all. */
static void await_new_workers(struct igpu_collector *self,
                              uint64_t timeout_ns) {
  const uint64_t deadline_ns = igpu_now_ns() + timeout_ns;
  bool has_time = true;
  for (size_t i = 0; i < self->count; i++) {
    if (has_time && self->gpus[i].is_new)
      has_time = igpu_worker_wait(self->gpus[i].worker, deadline_ns);
    self->gpus[i].is_new = false;
  }
}

static bool all_finish_by(struct igpu_collector *self, uint64_t deadline_ns) {
  for (size_t i = 0; i < self->count; i++)
    if (!igpu_worker_wait(self->gpus[i].worker, deadline_ns))
      return false;
  return true;
}

static void wait_for_workers(struct igpu_collector *self,
                             uint64_t deadline_ns) {
  const uint64_t start_ns = igpu_now_ns();
  const uint64_t slice_ns =
      (deadline_ns - IGPU_MIN(start_ns, deadline_ns)) / CHECKS;
  for (unsigned check = 0; check < CHECKS; check++) {
    const uint64_t now_ns = igpu_now_ns();
    if (now_ns >= deadline_ns ||
        all_finish_by(self, IGPU_MIN(now_ns + slice_ns, deadline_ns)))
      return;
    for (size_t i = 0; i < self->count; i++)
      igpu_worker_check(self->gpus[i].worker);
  }
}

static void start_workers(struct igpu_collector *self,
                          const struct igpu_output *output) {
  for (size_t i = 0; i < self->count; i++) {
    struct known_gpu *known = &self->gpus[i];
    igpu_sink_deliver(&known->sink, &known->gpu.device, false, output);
    igpu_worker_start(known->worker, self->read_number, self->read_ns, output);
  }
}

static void put_released(const struct igpu_device *device, bool is_released,
                         const struct igpu_output *output) {
  if (output->value)
    output->value(output->context, device,
                  &(struct igpu_value){.series = IGPU_SERIES_RELEASED,
                                       .number = is_released});
}

static void deliver(struct igpu_collector *self,
                    const struct igpu_output *output) {
  const struct igpu_discovery *discovery = &self->discovery;
  for (size_t i = 0; i < self->count; i++) {
    const struct known_gpu *known = &self->gpus[i];
    const struct igpu_device *device = &known->gpu.device;
    if (known->is_present)
      igpu_worker_deliver(known->worker, known->index, output);
    if (known->is_present ||
        (known->is_released &&
         !igpu_discovery_is_handed(discovery, device->address)))
      put_released(device, known->is_released, output);
  }
  for (size_t i = 0; !self->front.admit && i < discovery->handed_count; i++)
    if (igpu_config_selects(self->config, &discovery->handed[i]))
      put_released(&discovery->handed[i], true, output);
}

static bool read_gpus(struct igpu_collector *self,
                      const struct igpu_output *output) {
  const struct igpu_timing *timing = &self->front.timing;
  const uint64_t now_ns = igpu_now_ns();
  if (!notice_resume(self) && self->read_number &&
      now_ns - self->read_ns < timing->shortest_span_ns)
    return false;
  self->read_number++;
  self->read_ns = now_ns;
  discover(self, timing->read_timeout_ns / 2);
  if (self->ledger)
    igpu_ledger_report(self->ledger, &self->sink);
  igpu_sink_deliver(&self->sink, NULL, false, output);
  await_new_workers(self, timing->read_timeout_ns / CHECKS);
  start_workers(self, output);
  wait_for_workers(self, now_ns + timing->read_timeout_ns);
  deliver(self, output);
  return true;
}

bool igpu_collector_read(struct igpu_collector *self,
                         const struct igpu_output *output) {
  pthread_mutex_lock(&self->lock);
  const bool has_read = read_gpus(self, output);
  pthread_mutex_unlock(&self->lock);
  return has_read;
}

void igpu_collector_free(struct igpu_collector *self,
                         const struct igpu_output *output) {
  if (!self)
    return;
  igpu_folder_watch_release(&self->requests);
  if (self->ledger)
    igpu_ledger_await_past(self->ledger, igpu_now_ns() + LAST_OPEN_NS);
  for (size_t i = 0; i < self->count; i++)
    igpu_worker_restart(self->gpus[i].worker, NULL);
  const uint64_t deadline_ns = igpu_now_ns() + LONGEST_STOP_NS;
  wait_for_workers(self, deadline_ns);
  if (self->ledger)
    igpu_ledger_end(self->ledger, deadline_ns + LAST_WRITE_NS, &self->sink);
  igpu_sink_deliver(&self->sink, NULL, false, output);
  if (!igpu_timer_release(&self->peeks, deadline_ns))
    return;
  pthread_mutex_destroy(&self->lock);
  bool all_ended = true;
  for (size_t i = 0; i < self->count; i++) {
    all_ended &= igpu_worker_free(self->gpus[i].worker, deadline_ns);
    igpu_sink_release(&self->gpus[i].sink);
  }
  if (all_ended) {
    igpu_ledger_free(self->ledger);
    igpu_proc_search_free(self->search);
    igpu_config_free(self->config);
  }
  igpu_discovery_release(&self->discovery);
  igpu_sink_release(&self->sink);
  free(self);
}
