/* Keeps each owner's use by the hour in an SQLite file. Callers only hand over
 * and fetch memory; a thread of its own does all I/O. Any thread may call.
 * Times are those of igpu_now_ns. */
#ifndef IGPU_LEDGER_LEDGER_H
#define IGPU_LEDGER_LEDGER_H

#include "model/sink.h"

struct igpu_ledger;

/* What an owner has used since its last post. NaN was not measured. */
struct igpu_ledger_use {
  enum igpu_scope kind; /* the device's is for what is unattributed */
  const char *name;
  uint64_t since_ns; /* the sums are spread over the hours from then on */
  double held_s, used_s, joules, peak_memory_bytes;
};
IGPU_ARRAY(igpu_ledger_uses, struct igpu_ledger_use);

/* How far one class of a client has been charged. Without a mark, not at all.
 */
struct igpu_ledger_mark {
  uint64_t client;
  enum igpu_class class;
  uint64_t busy;    /* the driver's counter */
  double advance_s; /* work beyond that, in seconds */
  bool is_guess;    /* that work may be of another class */
  unsigned engines; /* that made up the whole GPU */
};
IGPU_ARRAY(igpu_ledger_marks, struct igpu_ledger_mark);

/* The uses add to those of earlier posts, and the marks replace all of the
 * GPU's. Both reach the file in one transaction. */
struct igpu_ledger_post {
  const struct igpu_device *device;
  uint64_t until_ns;
  const struct igpu_ledger_uses *uses;
  const struct igpu_ledger_marks *marks;
  bool has_resumed; /* it takes account of what igpu_ledger_resume gave */
  bool is_at_rest;  /* no post need be waited for: the GPU does nothing */
};

/* Where an earlier run has left a GPU. */
struct igpu_ledger_past {
  bool exists;                    /* if not, the rest is zero */
  bool has_ended;                 /* that run was stopped in good order */
  uint64_t until_ns;              /* 0 if that was before this boot */
  struct igpu_ledger_marks marks; /* none from another boot or binding */
};

/* Opens nothing yet. A relative `path` is from the working directory as it is
 * now. NULL if memory is short. */
struct igpu_ledger *igpu_ledger_new(const char *path, unsigned days);

/* Copies all of the post, or nothing if memory is short: then it is false. */
bool igpu_ledger_post(struct igpu_ledger *ledger,
                      const struct igpu_ledger_post *post);

/* False until the file has been read. The caller frees the marks' items. */
bool igpu_ledger_resume(struct igpu_ledger *ledger,
                        const struct igpu_device *device,
                        struct igpu_ledger_past *past);

/* Logs what has changed about the file: a failure, or its end. */
void igpu_ledger_report(struct igpu_ledger *ledger, struct igpu_sink *sink);

/* Before the last posts: if the file has not been read, tries once more, and
 * waits for that until the deadline. */
void igpu_ledger_await_past(struct igpu_ledger *ledger, uint64_t deadline_ns);

/* Writes what is left, waits for that until the deadline, and logs a failure.
 * Posts that come later are dropped. */
void igpu_ledger_end(struct igpu_ledger *ledger, uint64_t deadline_ns,
                     struct igpu_sink *sink);

/* After the end. What a stuck thread may use is not freed. */
void igpu_ledger_free(struct igpu_ledger *ledger);

#endif
