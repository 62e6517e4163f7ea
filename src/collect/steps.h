/* The steps of a look at one GPU, and those that a read adds: which source is
 * called in each, with what, and where its report goes. Each step is a task of
 * the worker's runner, whose lock guards all here but the slots. */
#ifndef IGPU_COLLECT_STEPS_H
#define IGPU_COLLECT_STEPS_H

#include "base/task_runner.h"
#include "collect/evidence.h"
#include "collect/slot.h"

enum igpu_pass {
  IGPU_PASS_OPEN,
  IGPU_PASS_LOOK,
  IGPU_PASS_READ,
  IGPU_PASS_CLOSE
};

/* A slot belongs to the thread that runs its step. While `has_values`, it
 * belongs to the collector. */
struct igpu_source_row {
  struct igpu_slot slot;
  unsigned epoch; /* that the slot is for */
  bool is_busy;   /* in this step: */
  size_t step;
  uint64_t ending_read; /* the read whose look it is in, or 0 */
  bool owes_read;       /* a late look has made it miss its turn */
  bool has_values;      /* not delivered yet, from: */
  uint64_t read_number, ended_ns;
  unsigned read_epoch;
  bool is_late; /* it has missed a deadline, and not met one since */
};

struct igpu_step {
  enum {
    IGPU_STEP_LOOK,
    IGPU_STEP_END_SLICE,
    IGPU_STEP_ADJUST,
    IGPU_STEP_READ
  } kind;
  struct igpu_source_row *row; /* none for the end of the slice */
};

struct igpu_steps {
  struct igpu_task_runner runner;
  unsigned epoch; /* rises with each restart */
  struct igpu_evidence evidence;
  size_t count, look_count; /* a look has only the first steps */
  struct igpu_step steps[IGPU_MAX_TASKS];
  size_t row_count;
  struct igpu_source_row *rows; /* in the order of the table of sources */
};

/* For a zeroed struct; leaves the runner alone. False if memory is short. */
bool igpu_steps_init(struct igpu_steps *steps, const struct igpu_gpu *gpu,
                     struct igpu_proc_search *search);

/* With the lock, which it lets go of while the source works. The step's row
 * must be marked as busy. */
void igpu_steps_run(struct igpu_steps *steps, const struct igpu_step *step,
                    enum igpu_pass pass);

/* Also after a failed init. */
void igpu_steps_release(struct igpu_steps *steps);

#endif
