#include "counters/supervisor.h"

#include "base/array.h"
#include "counters/lease.h"

#include <errno.h>
#include <unistd.h>

#define FIRST_RETRY_NS (5 * IGPU_NS_PER_S)
#define LONGEST_RETRY_NS (3600 * IGPU_NS_PER_S)
/* After a sampler has lasted this long, earlier failures are forgotten. */
#define STEADY_NS (300 * IGPU_NS_PER_S)
#define LONGEST_START_NS (30 * IGPU_NS_PER_S)
#define LONGEST_ANSWER_NS (10 * IGPU_NS_PER_S)
#define LONGEST_SELFTEST_NS (30 * IGPU_NS_PER_S)

const struct igpu_groups igpu_default_groups = {1, {IGPU_DEFAULT_GROUP}};

static bool reap(struct igpu_supervisor *self, uint64_t timeout_ns) {
  if (self->dying && igpu_sampler_stop(self->dying, timeout_ns)) {
    igpu_guarded_forget_sampler(self->guarded);
    igpu_sampler_free(self->dying);
    self->dying = NULL;
  }
  return !self->dying;
}

void igpu_supervisor_stop(struct igpu_supervisor *self, uint64_t timeout_ns) {
  if (self->sampler)
    IGPU_SWAP(self->sampler, self->dying);
  reap(self, timeout_ns);
  if (self->has_borrowed)
    close(self->lease);
  self->has_borrowed = false;
}

bool igpu_supervisor_holds_gpu(struct igpu_supervisor *self) {
  return self->sampler || !reap(self, 0);
}

static int fail(struct igpu_supervisor *self, int code) {
  if (code == -EBUSY && self->refusal.text[0])
    igpu_error_append(&self->error, "; if that is collectd: %s",
                      self->refusal.text);
  if (code != -ESHUTDOWN)
    igpu_backoff_failed(&self->backoff, igpu_now_ns(), self->first_retry_ns,
                        LONGEST_RETRY_NS);
  return self->code = code;
}

/* A GPU that has none of the groups will not have them later. */
bool igpu_supervisor_is_due(const struct igpu_supervisor *self) {
  return !self->sampler && self->code != -ENOENT &&
         igpu_backoff_due(&self->backoff, igpu_now_ns());
}

static int start(struct igpu_supervisor *self,
                 const struct igpu_request *request, int lease,
                 const struct igpu_listener *listener) {
  self->first_retry_ns = IGPU_MAX(request->interval_ns, FIRST_RETRY_NS);
  if (!reap(self, 0))
    return igpu_fail(&self->error, -EIO,
                     "the last sampler is stuck in the kernel and cannot be "
                     "killed, so no other is started; see the kernel log, and "
                     "reboot");
  self->started_ns = igpu_now_ns();
  self->silent_since_ns = 0;
  const int code =
      igpu_guarded_start(&self->guarded, request, lease, listener,
                         &self->sampler, &self->warning, &self->error);
  return code == -ENOENT ? -EIO : code;
}

int igpu_supervisor_offer(struct igpu_supervisor *self,
                          const struct igpu_request *request, int lease) {
  const int code = start(self, request, lease, NULL);
  return code < 0 ? fail(self, code) : 0;
}

/* Someone who may not have the lease may still have a stream that is free. */
static int take_lease(struct igpu_supervisor *self,
                      const struct igpu_device *device) {
  const int code = igpu_lease_take(device, &self->lease, &self->refusal);
  self->has_borrowed = self->lease >= 0;
  if (code != -EINTR)
    return 0;
  self->error = self->refusal;
  return code;
}

int igpu_supervisor_borrow(struct igpu_supervisor *self,
                           const struct igpu_request *request,
                           const struct igpu_listener *listener) {
  const enum igpu_mode mode = request->mode;
  const bool streams = mode == IGPU_MODE_SUM || mode == IGPU_MODE_RECORD;
  uint64_t timeout_ns = request->start_timeout_ns;
  if (!timeout_ns)
    timeout_ns =
        mode == IGPU_MODE_SELFTEST ? LONGEST_SELFTEST_NS : IGPU_SAMPLER_WAIT_NS;
  self->refusal.text[0] = '\0';
  int code = mode == IGPU_MODE_LIST ? 0 : take_lease(self, request->device);
  if (code == 0)
    code = start(self, request, -1, listener);
  if (code == 0)
    code = igpu_sampler_wait(self->sampler,
                             streams ? IGPU_EVENT_OPENED : IGPU_EVENT_ENDED,
                             timeout_ns, &self->error);
  if (code == 0)
    return 0;
  igpu_supervisor_stop(self, IGPU_SAMPLER_STOP_NS);
  return fail(self, code);
}

static void note_answer(struct igpu_supervisor *self, uint64_t now_ns) {
  self->code = 0;
  if (now_ns - self->started_ns >= STEADY_NS)
    self->backoff = (struct igpu_backoff){0};
}

enum igpu_answer igpu_supervisor_ask(struct igpu_supervisor *self,
                                     uint64_t timeout_ns, uint64_t *asked_ns) {
  const uint64_t now_ns = igpu_now_ns(), before_ns = self->asked_ns;
  const bool was_open = self->silent_since_ns != 0;
  if (!was_open)
    self->silent_since_ns = now_ns;
  *asked_ns = self->asked_ns = now_ns;
  igpu_sampler_ask(self->sampler, false);
  struct igpu_error error;
  const int code =
      igpu_sampler_wait(self->sampler, IGPU_EVENT_ANSWERED, timeout_ns, &error);
  if (code == 0) {
    self->silent_since_ns = 0;
    note_answer(self, now_ns);
    return IGPU_ANSWER_FRESH;
  }
  const bool may_come = code == -ETIMEDOUT || code == -EINTR;
  if (may_come && was_open && igpu_sampler_open_questions(self->sampler) == 1) {
    *asked_ns = before_ns;
    self->silent_since_ns = now_ns;
    note_answer(self, now_ns);
    return IGPU_ANSWER_LATE;
  }
  /* Slack, for a read that is due at the very end of the limit. */
  const uint64_t waited_ns = (now_ns - self->silent_since_ns) / 9 * 10 +
                             (code == -ETIMEDOUT ? timeout_ns : 0);
  const bool has_opened = igpu_sampler_stream(self->sampler)->period_ns != 0;
  if (may_come &&
      waited_ns < (has_opened ? LONGEST_ANSWER_NS : LONGEST_START_NS))
    return IGPU_ANSWER_PENDING;
  self->error = error;
  fail(self, code);
  return IGPU_ANSWER_FAILED;
}

void igpu_supervisor_reset(struct igpu_supervisor *self) {
  igpu_supervisor_stop(self, IGPU_SAMPLER_STOP_NS);
  *self =
      (struct igpu_supervisor){.dying = self->dying, .guarded = self->guarded};
}

void igpu_supervisor_release(struct igpu_supervisor *self) {
  if (self->sampler)
    igpu_supervisor_stop(self, IGPU_SAMPLER_STOP_NS);
  igpu_guarded_free(self->guarded);
  self->guarded = NULL;
  igpu_sampler_free(self->dying);
  self->dying = NULL;
}
