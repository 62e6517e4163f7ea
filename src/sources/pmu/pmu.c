/* Engines' busy time from the driver's perf PMU: i915 since Linux 4.16, xe
 * since 6.15. It needs CAP_PERFMON or a low kernel.perf_event_paranoid. Counts
 * have 64 bits and do not wrap. The core says for which GTs the events are to
 * be open, and igpu_guard_arm whether that is safe.
 */
#include "linux/privilege.h"
#include "model/log_once.h"
#include "sources/pmu/counts.h"
#include "sources/pmu/events.h"
#include "sources/pmu/last_work.h"

#include <errno.h>
#include <math.h>
#include <string.h>

/* The events of waits cost a timer, and are closed this long after the work. */
#define WAITS_AFTER_WORK_NS IGPU_NS_PER_S

struct state {
  struct igpu_events events;
  uint64_t read_ns;  /* of the last sample or opening */
  uint64_t awake_ns; /* when a GT was last found awake */
  int code;          /* of the last look */
  bool can_leap;
  /* Masks as in last_work.h, where counters can leap: the engines that rose at
   * the last read, and those that had before a closing and have not since. */
  uint64_t last_work, leapt;
  bool began_at_rest;   /* until the first sample */
  bool is_work_unnamed; /* that the opening has read, by any sample since */
  struct igpu_pmu_sums sums;
  struct igpu_pmu_waits waits;
};

struct lasting {
  struct igpu_logged_fault left_out;
  /* While it has a user, the guard remembers who holds a file across a rebind.
   */
  struct igpu_guard_user *placeholder;
};

static int sample_waits(struct state *self,
                        const struct igpu_pmu_counts *counts) {
  struct igpu_pmu *pmu = &self->events.waits.pmu;
  for (unsigned gt = 0; !pmu->group.count && gt < IGPU_MAX_GTS; gt++)
    self->waits.missed_s += counts->awake_s[gt];
  const int code = pmu->group.count ? igpu_perf_read(&pmu->group) : 0;
  for (size_t i = 0; code == 0 && i < pmu->group.count; i++) {
    const struct igpu_meaning *meaning = &pmu->meanings[i];
    double *sums = meaning->role == IGPU_ROLE_WAIT ? self->waits.wait_s
                                                   : self->waits.sema_s;
    sums[meaning->unit] += (double)pmu->group.events[i].change / 1e9;
  }
  return code;
}

static uint64_t engines_at_work(const struct igpu_pmu_counts *counts) {
  uint64_t engines = 0;
  for (unsigned i = 0; i < IGPU_MAX_ENGINES; i++)
    engines |= (uint64_t)(counts->busy_s[i] > 0) << i % 64;
  return engines;
}

/* An opening reads whichever engines work, and a failure hides which. */
static void note_failure(struct state *self) {
  if (self->is_work_unnamed)
    self->last_work = UINT64_MAX;
}

static int sample(struct state *self, struct igpu_pmu_counts *counts) {
  struct igpu_pmu *pmu = &self->events.load.pmu;
  if (!pmu->group.count)
    return 0;
  int code = igpu_pmu_sample(pmu, counts, &self->sums);
  if (code == 0)
    code = sample_waits(self, counts);
  if (code < 0) {
    *counts = (struct igpu_pmu_counts){0};
    note_failure(self);
    return code;
  }
  if (self->can_leap && counts->awake_gts) {
    self->last_work = engines_at_work(counts);
    self->leapt &= ~self->last_work;
    self->is_work_unnamed = false;
  }
  counts->began_at_rest = self->began_at_rest;
  self->began_at_rest = false;
  counts->gts = pmu->gts;
  counts->since_ns = self->read_ns;
  counts->read_ns = self->read_ns = igpu_now_ns();
  return 0;
}

static void forget_functions(struct igpu_pmu_sums *sums) {
  free(sums->function_s);
  sums->function_s = NULL;
}

static void end_interval(const struct igpu_call *call) {
  struct state *self = call->state;
  const struct igpu_pmu *pmu = &self->events.load.pmu;
  struct igpu_pmu_sums *sums = &self->sums;
  struct igpu_pmu_details *details =
      &((struct igpu_pmu_report *)call->report)->details;
  igpu_sink_put(call->sink, IGPU_DEVICE, IGPU_SERIES_INTERRUPTS, NULL,
                sums->interrupts / sums->open_s);
  details->waits = self->waits;
  details->waits.is_counted = pmu->group.count > 0 &&
                              pmu->device->driver->pmu->has_waits &&
                              !self->events.waits.pmu.left_out;
  if (sums->function_s && !pmu->left_out &&
      (sums->counts_guests || sums->open_s == 0))
    details->function_count = pmu->function_count;
  for (int f = 0; sums->function_s && f < pmu->function_count; f++) {
    igpu_class_loads(&pmu->engines, IGPU_ANY_TILE, sums->function_s[f],
                     details->functions[f]);
    memset(sums->function_s[f], 0, sizeof sums->function_s[f]);
  }
  sums->open_s = sums->interrupts = 0;
  sums->counts_guests = false;
  self->waits = (struct igpu_pmu_waits){0};
}

/* A failure is told by `adjust`, which follows. */
static enum igpu_result look_at_events(const struct igpu_call *call) {
  struct state *self = call->state;
  struct igpu_events *events = &self->events;
  const bool may_have_changed =
      call->look->ends_interval || !events->is_guarded;
  self->code =
      may_have_changed && call->look->gts ? igpu_events_check(events, call) : 0;
  igpu_guard_lock(events->guard);
  if (self->code == 0)
    self->code =
        sample(self, &((struct igpu_pmu_report *)call->report)->counts);
  igpu_guard_unlock(events->guard);
  if (self->code < 0) {
    igpu_events_keep(events, &events->load, 0);
    igpu_events_keep(events, &events->waits, 0);
  }
  if (call->look->ends_interval)
    end_interval(call);
  return IGPU_SKIPPED;
}

static void name_left_out(const struct igpu_call *call) {
  static const char *const names[IGPU_EXTRA_COUNT] = {
      [IGPU_EXTRA_FUNCTIONS] = "virtual functions",
      [IGPU_EXTRA_WAITS] = "engine waits"};
  const struct igpu_events *events = &((struct state *)call->state)->events;
  const unsigned left_out =
      events->load.pmu.left_out | events->waits.pmu.left_out;
  struct lasting *lasting = call->lasting;
  struct igpu_error text = {""};
  for (enum igpu_extra kind = 0; kind < IGPU_EXTRA_COUNT; kind++)
    if (left_out & 1U << kind)
      igpu_error_append(&text, "%s%s", *text.text ? " and " : "", names[kind]);
  igpu_error_append(
      &text,
      " have no series of their own: each counter takes a descriptor, and a "
      "GPU can have %d at most; if it has fewer, " IGPU_FD_REMEDY,
      IGPU_MAX_EVENTS);
  igpu_log_once(&lasting->left_out, call->sink, "pmu events",
                left_out ? text.text : NULL);
}

static enum igpu_result open_load(const struct igpu_call *call) {
  struct state *self = call->state;
  struct igpu_events *events = &self->events;
  const struct igpu_pmu *pmu = &events->load.pmu;
  const int function_count = pmu->function_count;
  const enum igpu_result result =
      igpu_events_open(events, &events->load, call->look->gts, call);
  if (self->read_ns)
    self->waits.missed_s = INFINITY;
  self->read_ns = igpu_now_ns();
  if (pmu->function_count != function_count)
    forget_functions(&self->sums);
  self->is_work_unnamed = self->can_leap && call->look->is_awake;
  if (result == IGPU_FAILED)
    note_failure(self);
  if (result != IGPU_OK)
    return result;
  /* Before Linux 6.2, the clock of a GT that rests can say that it is awake. */
  igpu_guard_lock(events->guard);
  self->began_at_rest = self->is_work_unnamed && pmu->group.count &&
                        igpu_pmu_is_at_rest(&events->load.pmu);
  igpu_guard_unlock(events->guard);
  name_left_out(call);
  if (!pmu->function_count || self->sums.function_s ||
      (self->sums.function_s =
           calloc((size_t)pmu->function_count, sizeof *self->sums.function_s)))
    return IGPU_OK;
  igpu_out_of_memory(call->error);
  return IGPU_REOPEN;
}

/* Opening them on a GT that rests would start the timer until the next job. */
static enum igpu_result follow_waits(const struct igpu_call *call) {
  struct state *self = call->state;
  struct igpu_events *events = &self->events;
  const struct igpu_look *look = call->look;
  const uint64_t now_ns = igpu_now_ns();
  if (look->is_awake)
    self->awake_ns = now_ns;
  const unsigned gts =
      now_ns - self->awake_ns < WAITS_AFTER_WORK_NS ? look->gts : 0;
  if (igpu_events_keep(events, &events->waits, gts) || !gts ||
      !look->is_awake ||
      !igpu_backoff_due(&events->waits.extras_backoff, now_ns))
    return IGPU_OK;
  const enum igpu_result result =
      igpu_events_open(events, &events->waits, gts, call);
  name_left_out(call);
  return result;
}

/* An opening reads the engines. Such a read between two bursts makes their busy
 * time leap if they were read during an earlier one: by us, or by the collectd
 * before a restart. */
static bool would_leap(const struct igpu_call *call) {
  const struct state *self = call->state;
  return self->can_leap && !call->look->is_awake &&
         (self->read_ns || !call->look->is_quiet);
}

static enum igpu_result adjust_events(const struct igpu_call *call) {
  struct state *self = call->state;
  struct igpu_events *events = &self->events;
  const struct igpu_pmu *pmu = &events->load.pmu;
  unsigned gts = call->look->gts;
  enum igpu_result result = IGPU_OK;
  if (!igpu_events_keep(events, &events->load, gts)) {
    self->leapt |= self->last_work;
    gts = would_leap(call) ? 0 : gts;
    result = gts ? open_load(call) : IGPU_OK;
  }
  ((struct igpu_pmu_report *)call->report)->events = (struct igpu_pmu_events){
      .is_usable = result == IGPU_OK,
      .open_gts = result == IGPU_OK && gts ? pmu->gts : 0,
      .busy_lags = pmu->busy_lags,
      .can_leap = self->can_leap,
      .leapt_engines = self->leapt,
      .has_functions = pmu->function_count > 0,
      .engines = pmu->engines};
  if (result == IGPU_OK && call->gpu->settings.report_by_engine &&
      pmu->device->driver->pmu->has_waits)
    result = follow_waits(call);
  if (result <= IGPU_OK && self->code < 0 && self->code != -ESTALE)
    return igpu_result_of(
        igpu_fail(call->error, self->code, "cannot read engine counters: %m"));
  return result;
}

static void hold_nothing(void *context) { (void)context; }

static enum igpu_result open_pmu(const struct igpu_call *call) {
  struct state *self = call->state;
  struct lasting *lasting = call->lasting;
  const struct igpu_device *device = &call->gpu->device;
  if (!lasting->placeholder)
    lasting->placeholder = igpu_guard_user_new(device, hold_nothing, NULL);
  self->can_leap = device->driver == &igpu_i915 && device->has_guc &&
                   igpu_kernel_predates(6, 6);
  if (self->can_leap)
    self->last_work = igpu_last_work_load(device->address);
  const enum igpu_result result = igpu_events_init(&self->events, call);
  ((struct igpu_pmu_report *)call->report)->events.is_usable =
      result == IGPU_OK;
  return result;
}

static void close_pmu(const struct igpu_call *call) {
  struct state *self = call->state;
  igpu_events_release(&self->events);
  if (self->can_leap && self->read_ns)
    igpu_last_work_save(call->gpu->device.address,
                        self->last_work | self->leapt);
  forget_functions(&self->sums);
}

static void release_pmu(void *lasting) {
  igpu_guard_user_free(((struct lasting *)lasting)->placeholder);
}

const struct igpu_source igpu_pmu_source = {
    .name = "pmu",
    .gives = "engine load",
    .report = IGPU_REPORT_PMU,
    .state_size = sizeof(struct state),
    .lasting_size = sizeof(struct lasting),
    .open = open_pmu,
    .look = look_at_events,
    .adjust = adjust_events,
    .close = close_pmu,
    .release = release_pmu,
};
