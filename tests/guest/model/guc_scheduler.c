/* The firmware's scheduler: round robin, and the busy-time records behind each
 * driver's PMU. */
#include "gpu.h"

#include <err.h>
#include <string.h>

enum action {
  SUBMIT = 0x1000,
  SET_MODE = 0x1001,
  SET_MODE_DONE = 0x1002,
  CONTEXT_WAS_RESET = 0x1008,
  REGISTER = 0x4502,
  DEREGISTER = 0x4503,
  DEREGISTER_DONE = 0x4600,
  SET_USAGE_BUFFER = 0x550a,    /* i915 */
  SET_ACTIVITY_BUFFER = 0x550c, /* xe */
};
#define TIME_SLICE_NS (10 * MS)
#define PREEMPTION_TIMEOUT_NS (640 * MS)

struct context {
  u32 image; /* 0 if the slot is free */
  u32 id, class, engine_mask;
  bool enabled, has_work, disabling, running;
  u64 turn; /* The lowest goes first. */
};

struct slot {
  struct context *context;
  u64 started_ns, refusing_since_ns, busy_ticks;
  u16 changes;
};

static struct scheduler {
  struct context contexts[256];
  struct slot slots[ENGINES];
  u32 usage, activity, activity_header, changes;
  u64 turns;
} schedulers[GTS];

static u32 guc_class(const struct engine *e) {
  return e->class == COMPUTE ? 4 : e->class;
}

static u32 logical_instance(const struct engine *e) {
  u32 before = 0;
  for_each_engine(other) before += other < e && other->class == e->class;
  return before;
}

static void write_record(u32 address, const void *record, size_t size) {
  void *target = memory_at(GGTT, address);
  if (target)
    memcpy(target, record, size);
}

static void publish(struct scheduler *s, const struct engine *e) {
  struct slot *slot = &s->slots[e - engines];
  u32 since = slot->context ? (u32)ticks(slot->started_ns) : 0;
  if (s->usage) {
    u32 record[] = {slot->context ? slot->context->id : ~0U, since, 0,
                    (u32)slot->busy_ticks};
    write_record(s->usage + 32 * (32 * guc_class(e) + e->instance), record,
                 sizeof record);
  }
  if (s->activity) {
    const u16 whole_share = 0x8000;
    /* 0 would mean "never written". */
    slot->changes = slot->changes % UINT16_MAX + 1;
    struct {
      u16 changes, share;
      u32 since;
      u64 busy_ticks;
    } record = {slot->changes, whole_share, since, slot->busy_ticks};
    write_record(s->activity + 16 * (32 * guc_class(e) + logical_instance(e)),
                 &record, 16);
    store(GGTT, s->activity_header, (u32)ticks(1000 * MS));
    store(GGTT, s->activity_header + 8, ++s->changes);
  }
}

static void publish_all(int gt) {
  for_each_engine(e) {
    if (engine_gt(e) == gt)
      publish(&schedulers[gt], e);
  }
}

static struct context *find(struct scheduler *s, u32 id) {
  struct context *unused = NULL;
  for (struct context *c = s->contexts; c < s->contexts + COUNT(s->contexts);
       c++) {
    if (c->image && c->id == id)
      return c;
    if (!c->image && !unused)
      unused = c;
  }
  if (!unused)
    errx(1, "too many contexts");
  return unused;
}

static void confirm_mode(int gt, u32 id, bool enabled) {
  guc_send_event(gt, SET_MODE_DONE, (u32[]){id, enabled}, 2);
}

static void set_mode(int gt, u32 id, bool enabled) {
  struct context *c = find(&schedulers[gt], id);
  c->enabled = c->has_work = enabled;
  c->disabling = !enabled && c->running;
  if (!c->disabling)
    confirm_mode(gt, id, enabled);
}

void guc_scheduler_handle(int gt, u16 action, const u32 *data) {
  struct scheduler *s = &schedulers[gt];
  switch (action) {
  case REGISTER:
    *find(s, data[1]) = (struct context){.image = data[9] & ~0xfffU,
                                         .id = data[1],
                                         .class = data[2],
                                         .engine_mask = data[3]};
    break;
  case DEREGISTER:
    find(s, data[0])->image = 0;
    guc_send_event(gt, DEREGISTER_DONE, data, 1);
    break;
  case SET_MODE:
    set_mode(gt, data[0], data[1]);
    break;
  case SUBMIT:
    find(s, data[0])->has_work = true;
    break;
  case SET_USAGE_BUFFER:
    s->usage = data[0];
    publish_all(gt);
    break;
  case SET_ACTIVITY_BUFFER:
    s->activity_header = data[0];
    s->activity = data[2];
    publish_all(gt);
    break;
  }
}

void guc_scheduler_reset(int gt) {
  for_each_engine(e) {
    if (schedulers[gt].slots[e - engines].context)
      e->context = 0;
  }
  memset(&schedulers[gt], 0, sizeof schedulers[gt]);
}

static struct context *next_for(struct scheduler *s, const struct engine *e) {
  struct context *next = NULL;
  for (struct context *c = s->contexts; c < s->contexts + COUNT(s->contexts);
       c++) {
    if (c->image && c->enabled && c->has_work && !c->running &&
        c->class == guc_class(e) && c->engine_mask & BIT(logical_instance(e)) &&
        (!next || c->turn < next->turn))
      next = c;
  }
  return next;
}

static void start(struct scheduler *s, struct engine *e, struct context *c) {
  struct slot *slot = &s->slots[e - engines];
  slot->context = c;
  slot->started_ns = now_ns;
  slot->refusing_since_ns = NEVER;
  c->running = true;
  c->turn = ++s->turns;
  engine_load(e, c->image);
  publish(s, e);
}

static void stop(struct scheduler *s, struct engine *e) {
  struct slot *slot = &s->slots[e - engines];
  struct context *c = slot->context;
  engine_save(e);
  slot->busy_ticks += ticks(now_ns) - ticks(slot->started_ns);
  slot->context = NULL;
  publish(s, e);
  if (c->disabling)
    confirm_mode(engine_gt(e), c->id, false);
  c->running = c->disabling = false;
}

/* Runs the loaded context, and returns whether it keeps the engine. */
static bool keeps_engine(struct scheduler *s, struct engine *e) {
  struct slot *slot = &s->slots[e - engines];
  struct context *c = slot->context;
  if (!engine_run(e))
    return c->has_work = false;
  if (!c->disabling && !next_for(s, e))
    return true;

  u64 limit = c->disabling ? now_ns : slot->started_ns + TIME_SLICE_NS;
  if (e->unpreemptible) {
    if (slot->refusing_since_ns == NEVER)
      slot->refusing_since_ns = now_ns;
    limit = slot->refusing_since_ns + PREEMPTION_TIMEOUT_NS;
  }
  if (now_ns < limit) {
    e->deadline_ns = limit < e->deadline_ns ? limit : e->deadline_ns;
    return true;
  }
  if (e->unpreemptible) {
    e->at = (struct cursor){.head = e->at.head};
    c->has_work = false;
    guc_send_event(engine_gt(e), CONTEXT_WAS_RESET, &c->id, 1);
  }
  return false;
}

void guc_schedule(void) {
  for_each_engine(e) {
    struct scheduler *s = &schedulers[engine_gt(e)];
    const struct slot *slot = &s->slots[e - engines];
    for (;;) {
      if (slot->context) {
        if (keeps_engine(s, e))
          break;
        stop(s, e);
      }
      struct context *next = next_for(s, e);
      if (!next)
        break;
      start(s, e, next);
    }
  }
}
