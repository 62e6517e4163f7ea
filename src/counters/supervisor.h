/* Looks after one GPU's sampler, for the plugin and for the commands: takes or
 * offers the lease, notices a death or a hang, and says when to try again. No
 * sampler is started behind one that cannot be killed. */
#ifndef IGPU_COUNTERS_SUPERVISOR_H
#define IGPU_COUNTERS_SUPERVISOR_H

#include "base/backoff.h"
#include "counters/guarded.h"

#define IGPU_DEFAULT_GROUP "ComputeBasic"
extern const struct igpu_groups igpu_default_groups;

/* How long a command waits for a sampler. */
#define IGPU_SAMPLER_WAIT_NS (15 * IGPU_NS_PER_S)

/* A zeroed struct has no sampler. The first five fields may be read. */
struct igpu_supervisor {
  struct igpu_sampler *sampler; /* or NULL */
  int code; /* of the last failure, until a sampler answers again */
  struct igpu_error error;
  uint64_t started_ns;
  struct igpu_error warning; /* that the stream has no guard, or "" */

  struct igpu_guarded *guarded;
  struct igpu_sampler *dying; /* told to end, and not gone yet */
  struct igpu_backoff backoff;
  uint64_t first_retry_ns;
  uint64_t silent_since_ns; /* the oldest open question; 0 for none */
  uint64_t asked_ns;        /* the newest question */
  bool has_borrowed;
  int lease;
  struct igpu_error refusal; /* of the lease, or "" */
};

/* Whether a sampler may be started: there is none, and the back-off after the
 * last failure has run out. Each start wakes all GPUs. */
bool igpu_supervisor_is_due(const struct igpu_supervisor *supervisor);

/* The plugin's start. `lease` is from igpu_lease_offer, and stays the caller's.
 * Does not wait. */
int igpu_supervisor_offer(struct igpu_supervisor *supervisor,
                          const struct igpu_request *request, int lease);

/* A command's start. Has collectd give way, unless the request is to list, and
 * returns once the stream is open or, in the other modes, the sampler has
 * ended. `listener` may be NULL. The codes are those of igpu_sampler_wait. */
int igpu_supervisor_borrow(struct igpu_supervisor *supervisor,
                           const struct igpu_request *request,
                           const struct igpu_listener *listener);

enum igpu_answer {
  IGPU_ANSWER_PENDING,
  IGPU_ANSWER_FRESH,
  IGPU_ANSWER_LATE,  /* only the question before this one has its answer */
  IGPU_ANSWER_FAILED /* take the last sums, and then stop the sampler */
};

/* Asks for the sums, and waits for them up to the timeout. `asked_ns` is set to
 * when the question was put that the stream's sums now answer. */
enum igpu_answer igpu_supervisor_ask(struct igpu_supervisor *supervisor,
                                     uint64_t timeout_ns, uint64_t *asked_ns);

/* Ends the sampler and gives a borrowed lease back. One that is still there
 * after the timeout is looked at again by each later call. */
void igpu_supervisor_stop(struct igpu_supervisor *supervisor,
                          uint64_t timeout_ns);

/* Whether a sampler keeps the GPU awake, as it does until it is gone. */
bool igpu_supervisor_holds_gpu(struct igpu_supervisor *supervisor);

/* Stops, and forgets all failures. */
void igpu_supervisor_reset(struct igpu_supervisor *supervisor);

void igpu_supervisor_release(struct igpu_supervisor *supervisor);

#endif
