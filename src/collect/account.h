/* Gives each slice of time one origin, and sums the slices of an interval. It
 * does so for the graphics GTs and for the media GTs apart, since each kind has
 * its own classes of engines. No clock and no I/O. */
#ifndef IGPU_COLLECT_ACCOUNT_H
#define IGPU_COLLECT_ACCOUNT_H

#include "collect/class_work.h"
#include "collect/engine_work.h"

enum igpu_origin {
  IGPU_ORIGIN_ASLEEP, /* suspended or in C6 */
  IGPU_ORIGIN_PMU,
  IGPU_ORIGIN_CLIENTS,
  IGPU_ORIGIN_UNKNOWN
};

/* Why time is unknown. */
enum igpu_gap {
  IGPU_GAP_UNREAD,
  IGPU_GAP_UNEXPLAINED,
  IGPU_GAP_JOB,
  IGPU_GAP_BEHIND,
  IGPU_GAP_LAG
};

/* Whether the clients account for a slice's work, or for its time awake. */
enum igpu_explanation { IGPU_UNCHECKED, IGPU_EXPLAINED, IGPU_UNEXPLAINED };

/* Graphics, or media. */
struct igpu_gt_kind {
  struct igpu_class_work clients; /* has the kind's GTs and classes */
  uint64_t until_ns;              /* the time that has an account */

  /* Of the interval. */
  double span_s, unknown_s;
  unsigned origins; /* a mask */
  enum igpu_gap gap;

  /* Of the last slice. */
  enum igpu_origin origin;
  bool has_work;     /* or a sign of it */
  double busy_share; /* of its busiest engine, or at most that */
  enum igpu_explanation check;

  uint64_t counted_ns; /* the last slice in which the events counted work */
  double uncompared_s; /* work that the clients' next reading may show */
  bool never_rests;    /* the GT stays out of C6 without work */

  /* While the events show nothing on a GT that is awake. */
  bool is_confirmed;       /* by the clients */
  unsigned contradictions; /* in a row */
  double unconfirmed_s;
};

/* What an interval comes to. Work is in seconds. */
struct igpu_interval_work {
  double span_s[IGPU_CLASS_COUNT]; /* 0 for a class whose load is not known */
  double engine_s[IGPU_MAX_ENGINES], class_s[IGPU_CLASS_COUNT];
  double total_s[IGPU_CLASS_COUNT];
  unsigned origins;
  unsigned counted_classes; /* all but those with only unknown slices */
  bool has_gap;
  enum igpu_gap gap;
};

/* Since the plugin started. */
struct igpu_work_totals {
  double device_s[IGPU_CLASS_COUNT], tile_s[IGPU_MAX_TILES][IGPU_CLASS_COUNT];
};

struct igpu_load_account {
  struct igpu_gt_kind kinds[2];
  unsigned kind_count;
  struct igpu_engine_work engines;
  enum igpu_client_obstacle obstacle; /* when the clients were last read */
  unsigned client_engines[IGPU_CLASS_COUNT];
};

void igpu_account_init(struct igpu_load_account *account,
                       const struct igpu_device *device);

/* Whether the clients are to be read before the slice is added. */
bool igpu_account_needs_clients(const struct igpu_load_account *account,
                                const struct igpu_slice *slice,
                                bool ends_interval);

void igpu_account_add_slice(struct igpu_load_account *account,
                            const struct igpu_slice *slice);

/* `open` is the slice that has not ended: the time out of suspend in it is
 * unknown. Adds the interval to `totals`. */
void igpu_account_end_interval(struct igpu_load_account *account,
                               const struct igpu_slice *open,
                               struct igpu_interval_work *work,
                               struct igpu_work_totals *totals);

#endif
