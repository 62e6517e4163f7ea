#include "collect/worker.h"

#include "base/array.h"
#include "base/task_runner.h"
#include "collect/device_load.h"
#include "collect/slot.h"
#include "collect/status.h"
#include "device/release.h"
#include "sources/table.h"

#include <errno.h>

_Static_assert((int)IGPU_MAX_SOURCES <= (int)IGPU_MAX_TASKS, "each is a task");

/* A slot belongs to the thread that runs its task. While `has_values`, it
 * belongs to the collector. */
struct task {
  struct igpu_slot slot;
  size_t row;      /* in the table of sources */
  unsigned epoch;  /* that the slot is for */
  bool has_values; /* not delivered yet, from: */
  uint64_t read_number, ended_ns;
  unsigned read_epoch;
  bool is_late; /* it has missed a deadline, and not met one since */
};

/* The runner's lock guards all but the slots and `status_log`. */
struct igpu_worker {
  struct igpu_task_runner runner;
  enum { OPEN, READ, CLOSE } pass;
  unsigned epoch; /* rises with each restart */
  bool is_present;
  struct igpu_use use;
  bool may_use; /* no release was requested when this epoch's marks were set */
  struct igpu_gpu gpu;
  struct igpu_evidence evidence;
  struct igpu_device_load load;
  struct igpu_status_log status_log;
  size_t count;
  struct task tasks[]; /* in order of phase */
};

static void lock(struct igpu_worker *self) {
  pthread_mutex_lock(&self->runner.lock);
}

static void unlock(struct igpu_worker *self) {
  pthread_mutex_unlock(&self->runner.lock);
}

static void follow_restart(struct igpu_worker *self, struct task *task) {
  while (task->epoch != self->epoch) {
    task->epoch = self->epoch;
    task->ended_ns = 0;
    unlock(self);
    igpu_slot_reset(&task->slot);
    lock(self);
    task->slot.gpu = self->gpu;
  }
}

/* No source is called before the GPU is marked as in use. */
static void begin_use(struct igpu_worker *self) {
  const unsigned epoch = self->epoch;
  const struct igpu_device device = self->gpu.device;
  struct igpu_use use;
  unlock(self);
  const bool may_use = igpu_use_begin(&use, device.address);
  lock(self);
  if (use.is_marked || !self->use.is_marked)
    IGPU_SWAP(self->use, use);
  igpu_use_end(&use);
  self->may_use |= may_use && epoch == self->epoch;
}

/* The task that closes the last source takes the marks away. */
static void end_use(struct igpu_worker *self, size_t index) {
  for (size_t i = 0; i < self->count; i++)
    if (self->tasks[i].epoch != self->epoch ||
        (i != index && igpu_task_is_running(&self->runner, i)))
      return;
  igpu_use_end(&self->use);
}

static void call_source(struct igpu_worker *self, struct task *task) {
  struct igpu_slot *slot = &task->slot;
  struct igpu_evidence *evidence = &self->evidence;
  const bool reads = self->pass == READ;
  const uint64_t read_number = evidence->read_number;
  const bool may_wake =
      reads && slot->source->wakes && igpu_evidence_may_wake(evidence);
  slot->activity = igpu_evidence_view(evidence, slot->last_read);
  slot->activity.client_need = igpu_device_load_need(&self->load, evidence);
  slot->activity.has_stuck_call = self->runner.overtaken != 0;

  unlock(self);
  if (reads)
    igpu_slot_read(slot, read_number, may_wake);
  else
    igpu_slot_open(slot);
  lock(self);

  if (task->epoch == self->epoch)
    igpu_evidence_file(evidence, slot->source->report, slot->call.report,
                       read_number);
  if (may_wake)
    igpu_evidence_touch(evidence);
  if (reads) {
    task->has_values = true;
    task->read_number = read_number;
    task->read_epoch = task->epoch;
    task->ended_ns = igpu_now_ns();
  }
}

/* A source that has only just come back would take its rates over no time. */
static void run_task(void *context, size_t index) {
  struct igpu_worker *self = context;
  struct task *task = &self->tasks[index];
  if (task->has_values && self->pass != CLOSE)
    return;
  follow_restart(self, task);
  if (self->pass != CLOSE &&
      (!self->may_use || (index == 0 && !self->use.is_marked)))
    begin_use(self);
  if (self->may_use && task->epoch == self->epoch &&
      (!task->ended_ns ||
       igpu_now_ns() - task->ended_ns >= self->gpu.timing.shortest_span_ns))
    call_source(self, task);
  follow_restart(self, task);
  if (!self->is_present)
    end_use(self, index);
}

static void destroy(struct igpu_worker *self) {
  for (size_t i = 0; i < self->count; i++)
    igpu_slot_release(&self->tasks[i].slot);
  igpu_use_end(&self->use);
  igpu_sink_release(&self->load.sink);
  igpu_sink_release(&self->status_log.sink);
  free(self);
}

static bool add_tasks(struct igpu_worker *self,
                      struct igpu_proc_search *search) {
  for (enum igpu_phase phase = IGPU_PHASE_POWER; phase <= IGPU_PHASE_FAULTS;
       phase++)
    for (size_t row = 0; igpu_sources[row]; row++) {
      if (igpu_sources[row]->phase != phase)
        continue;
      struct task *task = &self->tasks[self->count++];
      task->row = row;
      task->slot.gpu = self->gpu;
      if (!igpu_slot_init(&task->slot, igpu_sources[row], search))
        return false;
    }
  return true;
}

int igpu_worker_new(const struct igpu_gpu *gpu, struct igpu_proc_search *search,
                    struct igpu_worker **worker) {
  size_t count = 0;
  while (igpu_sources[count])
    count++;
  struct igpu_worker *self =
      calloc(1, sizeof *self + count * sizeof *self->tasks);
  if (!self)
    return -ENOMEM;
  self->gpu = *gpu;
  self->is_present = true;
  igpu_evidence_reset(&self->evidence, &self->gpu);
  const int code =
      add_tasks(self, search)
          ? igpu_task_runner_init(&self->runner, count, run_task, self)
          : -ENOMEM;
  if (code < 0) {
    destroy(self);
    return code;
  }
  lock(self);
  igpu_task_runner_start(&self->runner);
  unlock(self);
  *worker = self;
  return 0;
}

void igpu_worker_restart(struct igpu_worker *self, const struct igpu_gpu *gpu) {
  lock(self);
  self->epoch++;
  self->pass = CLOSE;
  self->may_use = false;
  self->is_present = gpu != NULL;
  if (gpu)
    self->gpu = *gpu;
  igpu_evidence_reset(&self->evidence, &self->gpu);
  igpu_device_load_restart(&self->load);
  if (!gpu)
    igpu_task_runner_start(&self->runner);
  unlock(self);
}

uint64_t igpu_worker_woke_all_ns(struct igpu_worker *self) {
  lock(self);
  const uint64_t started_ns = self->evidence.sampler.started_ns;
  unlock(self);
  return started_ns;
}

/* Returns a mask of the tasks that have values. */
static uint32_t ready_tasks(const struct igpu_worker *self) {
  uint32_t ready = 0;
  for (size_t i = 0; i < self->count; i++)
    if (self->tasks[i].has_values && !igpu_task_is_running(&self->runner, i))
      ready |= UINT32_C(1) << i;
  return ready;
}

/* Values from before a restart are dropped. */
static void deliver_values(struct igpu_worker *self, uint32_t ready,
                           uint64_t read_number,
                           const struct igpu_output *output) {
  struct igpu_output without_values = *output;
  without_values.value = NULL;
  igpu_sink_deliver(&self->load.sink, &self->gpu.device, false, output);
  for (size_t i = 0; i < self->count; i++) {
    struct task *task = &self->tasks[i];
    if (ready >> i & 1)
      igpu_sink_deliver(
          &task->slot.sink, &self->gpu.device, task->read_number != read_number,
          task->read_epoch == self->epoch ? output : &without_values);
  }
}

static void give_back(struct igpu_worker *self, uint32_t ready) {
  for (size_t i = 0; i < self->count; i++)
    if (ready >> i & 1)
      self->tasks[i].has_values = false;
}

void igpu_worker_start(struct igpu_worker *self, uint64_t read_number,
                       uint64_t woke_all_ns, const struct igpu_output *output) {
  lock(self);
  igpu_device_load_publish(&self->load, &self->evidence, true);
  const uint32_t ready = ready_tasks(self);
  unlock(self);
  deliver_values(self, ready, read_number, output);
  lock(self);
  give_back(self, ready);
  if (self->is_present) {
    igpu_evidence_begin(&self->evidence, read_number, woke_all_ns);
    self->pass = READ;
    igpu_task_runner_start(&self->runner);
  }
  unlock(self);
}

bool igpu_worker_wait(struct igpu_worker *self, uint64_t deadline_ns) {
  lock(self);
  const bool finished = igpu_task_runner_wait(&self->runner, deadline_ns);
  unlock(self);
  return finished;
}

bool igpu_worker_has_opened_counters(struct igpu_worker *self) {
  lock(self);
  const bool has = igpu_evidence_has(&self->evidence, IGPU_REPORT_SAMPLER);
  unlock(self);
  return has;
}

void igpu_worker_check(struct igpu_worker *self) {
  lock(self);
  igpu_task_runner_check(&self->runner);
  unlock(self);
}

static void take_statuses(struct igpu_worker *self, uint32_t ready,
                          struct igpu_statuses *statuses) {
  statuses->count = self->count;
  statuses->is_unfinished = !igpu_task_runner_has_finished(&self->runner);
  for (size_t i = 0; i < self->count; i++) {
    struct task *task = &self->tasks[i];
    const struct igpu_slot *slot = &task->slot;
    const bool is_on_time =
        ready >> i & 1 && task->read_number == self->evidence.read_number;
    const enum igpu_result result = is_on_time ? slot->result : IGPU_SKIPPED;
    const bool has_reason = result == IGPU_ABSENT || result == IGPU_FAILED;
    task->is_late = !is_on_time &&
                    (task->is_late || igpu_task_is_overtaken(&self->runner, i));
    statuses->is_late[task->row] = task->is_late;
    statuses->of[task->row] =
        (struct igpu_status){slot->source->name, slot->source->gives, result,
                             has_reason ? slot->error.text : "", false};
  }
}

/* The front is called without the lock, since it may block. */
void igpu_worker_deliver(struct igpu_worker *self, unsigned index,
                         const struct igpu_output *output) {
  struct igpu_statuses statuses;
  lock(self);
  igpu_device_load_publish(&self->load, &self->evidence, false);
  const uint32_t ready = ready_tasks(self);
  take_statuses(self, ready, &statuses);
  unlock(self);

  if (output->gpu)
    output->gpu(output->context, &self->gpu.device, index);
  deliver_values(self, ready, self->evidence.read_number, output);
  igpu_statuses_deliver(&statuses, &self->status_log, &self->gpu.device,
                        output);
  lock(self);
  give_back(self, ready);
  unlock(self);
}

bool igpu_worker_free(struct igpu_worker *self) {
  const bool has_ended = igpu_task_runner_release(&self->runner);
  if (has_ended)
    destroy(self);
  return has_ended;
}
