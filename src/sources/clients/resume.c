#include "sources/clients/resume.h"

#include "model/load.h"

#include <math.h>

static int by_client_then_class(const void *a, const void *b) {
  const struct igpu_ledger_mark *x = a, *y = b;
  return x->client != y->client ? igpu_order(x->client, y->client)
                                : igpu_order(x->class, y->class);
}

static int by_client(const void *a, const void *b) {
  return igpu_order(*(const uint64_t *)a,
                    ((const struct igpu_ledger_mark *)b)->client);
}

void igpu_resume_load(struct igpu_resume *self, struct igpu_ledger *ledger,
                      const struct igpu_device *device) {
  if (self->is_loaded ||
      (ledger && !igpu_ledger_resume(ledger, device, &self->past)))
    return;
  self->is_loaded = true;
  IGPU_ARRAY_SORT(&self->past.marks, by_client_then_class);
}

void igpu_resume_note_reading(struct igpu_resume *self, uint64_t now_ns) {
  if (self->is_loaded && !self->first_ns)
    self->first_ns = now_ns;
  if (self->first_ns && now_ns - self->first_ns > IGPU_REMEMBERED_NS)
    self->past.exists = false;
}

void igpu_resume_note_full_view(struct igpu_resume *self) {
  if (self->past.exists)
    return;
  free(self->past.marks.items);
  self->past = (struct igpu_ledger_past){0};
}

bool igpu_resume_knows(const struct igpu_resume *self, uint64_t client) {
  return IGPU_ARRAY_FIND(&self->past.marks, &client, by_client);
}

static struct igpu_ledger_mark mark_of(const struct igpu_resume *self,
                                       uint64_t client, enum igpu_class class) {
  const struct igpu_ledger_mark none = {.client = client, .class = class};
  const struct igpu_ledger_mark *found =
      IGPU_ARRAY_FIND(&self->past.marks, &none, by_client_then_class);
  return found ? *found : none;
}

/* After a kill, the last run's series may have had more than its ledger. */
bool igpu_resume_catch_up(const struct igpu_resume *self,
                          struct igpu_bill *bill, uint64_t start_ns,
                          double work_per_s, const struct igpu_period *period,
                          struct igpu_charge *charge) {
  if (!self->past.exists)
    return false;
  const bool is_known = igpu_resume_knows(self, bill->id);
  *charge = (struct igpu_charge){
      .from_ns =
          IGPU_MIN(IGPU_MAX(self->past.until_ns, is_known ? 0 : bill->born_ns),
                   start_ns),
      .until_ns = start_ns,
      .classes = bill->classes,
      .is_before_start = true,
      .is_ledger_only = !self->past.has_ended && self->past.until_ns};
  double engines[IGPU_CLASS_COUNT];
  struct igpu_bill past = {0};
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    const struct igpu_ledger_mark mark = mark_of(self, bill->id, c);
    engines[c] = fmax(period->engines[c], mark.engines);
    past.by_class[c] = (struct igpu_bill_class){
        .charged = IGPU_MIN(mark.busy, bill->by_class[c].first),
        .latest = bill->by_class[c].first,
        .advance_s = mark.advance_s};
    if (mark.busy > bill->by_class[c].first)
      past.by_class[c].advance_s +=
          (double)(mark.busy - bill->by_class[c].first) / work_per_s;
    past.guessed_classes |= (unsigned)mark.is_guess << c;
  }
  igpu_bill_take_work(&past, work_per_s, start_ns);
  const double gap_s = igpu_seconds(charge->until_ns - charge->from_ns);
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    const double missed_s = past.by_class[c].new_s;
    if (missed_s > (1 + IGPU_MOST_UNSEEN) * engines[c] * gap_s)
      engines[c] = period->listed[c];
    charge->work_s[c] = past.charge.work_s[c];
    charge->used_s[c] = missed_s / engines[c];
    bill->by_class[c].advance_s += past.by_class[c].advance_s;
  }
  bill->guessed_classes |= past.guessed_classes;
  return true;
}

static bool add_mark(struct igpu_ledger_marks *marks,
                     struct igpu_ledger_mark mark) {
  if (!IGPU_ARRAY_RESERVE(marks, marks->count + 1))
    return false;
  marks->items[marks->count++] = mark;
  return true;
}

/* A client that has not been read yet keeps the marks that it had. */
bool igpu_resume_mark(struct igpu_resume *self, const struct igpu_bills *bills,
                      const struct igpu_period *period) {
  bool has_room = true;
  self->marks.count = 0;
  IGPU_EACH_BILL (bill, bills) {
    if (bill->is_new)
      continue;
    for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
      const struct igpu_bill_class *own = &bill->by_class[c];
      if (own->charged || own->advance_s > 0)
        has_room &= add_mark(
            &self->marks,
            (struct igpu_ledger_mark){bill->id, c, own->charged, own->advance_s,
                                      bill->guessed_classes >> c & 1,
                                      (unsigned)period->engines[c]});
    }
  }
  for (size_t i = 0; i < self->past.marks.count; i++) {
    const struct igpu_ledger_mark *mark = &self->past.marks.items[i];
    struct igpu_bill *const *bill =
        IGPU_ARRAY_FIND(bills, &mark->client, igpu_bill_by_id);
    if (!bill || (*bill)->is_new)
      has_room &= add_mark(&self->marks, *mark);
  }
  return has_room;
}

void igpu_resume_release(struct igpu_resume *self) {
  free(self->past.marks.items);
  free(self->marks.items);
}
