#include "sources/clients/billing.h"

#include <math.h>

/* Owners are summed about once a second. */
#define SUM_GAP_NS (900 * IGPU_NS_PER_MS)

enum { MOST_GONE = 256 };

struct igpu_billing {
  struct igpu_charging charging;
  struct igpu_owner_table *owners;
  uint64_t summed_ns, published_ns;
  bool had_stopped;
  struct igpu_rest unattributed;
  unsigned started; /* a mask of its totals that have been sent */
};

int igpu_billing_new(const struct igpu_gpu *gpu, struct igpu_billing **result) {
  struct igpu_billing *self = calloc(1, sizeof *self);
  const int code = self ? igpu_owner_table_new(gpu, &self->owners) : -ENOMEM;
  if (code < 0) {
    free(self);
    return code;
  }
  igpu_charging_init(&self->charging, gpu);
  *result = self;
  return 0;
}

void igpu_billing_free(struct igpu_billing *self) {
  if (!self)
    return;
  igpu_charging_release(&self->charging);
  igpu_owner_table_free(self->owners);
  free(self);
}

struct igpu_charging *igpu_billing_charging(struct igpu_billing *self) {
  return &self->charging;
}

struct igpu_owner_table *igpu_billing_owners(struct igpu_billing *self) {
  return self->owners;
}

/* One that is missed only in readings without counters is not forgotten. */
static bool is_forgotten(const struct igpu_billing *self,
                         struct igpu_bill *bill, size_t gone) {
  const struct igpu_charging *charging = &self->charging;
  if (bill->presence != IGPU_GONE)
    return false;
  if (bill->gone_ns < bill->held_ns &&
      charging->period.until_ns > bill->held_ns)
    bill->gone_ns = charging->period.until_ns;
  const bool awaits_joules =
      bill->energy.weight_s > 0 && charging->device.energy_j.known;
  return gone > MOST_GONE ||
         (!awaits_joules && bill->gone_ns >= bill->held_ns &&
          charging->period.until_ns - bill->gone_ns > IGPU_REMEMBERED_NS);
}

/* A charge that finds no memory is tried again. */
static void charge_owners(struct igpu_billing *self) {
  struct igpu_charging *charging = &self->charging;
  struct igpu_bills *bills = &charging->bills;
  size_t kept = 0, gone = 0;
  IGPU_EACH_BILL (bill, bills)
    gone += bill->presence == IGPU_GONE;
  for (size_t i = 0; i < bills->count; i++) {
    struct igpu_bill *bill = bills->items[i];
    bill->charge.joules += bill->energy.joules;
    bill->energy.joules = 0;
    if (!igpu_charge_is_empty(&bill->charge)) {
      bill->charge.classes = bill->classes;
      bill->charge.goes_on = bill->is_seen;
      if (igpu_owner_table_charge(self->owners, bill->identity, &bill->charge,
                                  bill->is_seen ? bill->memory_bytes : NAN))
        bill->charge = (struct igpu_charge){0};
    } else if (is_forgotten(self, bill, gone)) {
      charging->rest.weight_s += bill->energy.weight_s;
      igpu_bill_free(bill);
      gone--;
      continue;
    }
    bills->items[kept++] = bill;
  }
  bills->count = kept;
}

static void catch_up(struct igpu_billing *self) {
  struct igpu_charging *charging = &self->charging;
  igpu_resume_load(&charging->resume, charging->gpu->ledger,
                   &charging->gpu->device);
  IGPU_EACH_BILL (bill, &charging->bills) {
    if (!bill->has_past || bill->is_new || !charging->resume.is_loaded)
      continue;
    struct igpu_bill after = *bill;
    struct igpu_charge missed;
    after.has_past = false;
    if (!igpu_resume_catch_up(&charging->resume, &after, charging->start_ns,
                              charging->work_per_s, &charging->period,
                              &missed) ||
        igpu_owner_table_charge(self->owners, bill->identity, &missed, NAN))
      *bill = after;
  }
}

static void sum(struct igpu_billing *self, const struct igpu_device_use *device,
                bool is_last) {
  struct igpu_charging *charging = &self->charging;
  struct igpu_ledger *ledger = charging->gpu->ledger;
  igpu_charging_split_energy(charging, device);
  igpu_charging_pay_energy(charging, is_last);
  catch_up(self);
  if (charging->reading.sees_all)
    igpu_resume_note_full_view(&charging->resume);
  charge_owners(self);
  self->summed_ns = igpu_now_ns();
  self->had_stopped = device->has_stopped;
  self->unattributed.used_s.count = charging->rest_s;
  self->unattributed.used_s.known |= device->is_counted;
  self->unattributed.joules =
      (struct igpu_total){device->energy_j.known, charging->rest.joules};
  igpu_owner_table_sum(self->owners);
  if (ledger &&
      igpu_resume_mark(&charging->resume, &charging->bills, &charging->period))
    igpu_owner_table_post(self->owners, &self->unattributed, is_last,
                          (struct igpu_ledger_post){
                              .device = &charging->gpu->device,
                              .until_ns = charging->reading.at_ns,
                              .marks = &charging->resume.marks,
                              .has_resumed = charging->resume.is_loaded,
                              .is_at_rest = device->has_stopped || is_last});
}

void igpu_billing_settle(struct igpu_billing *self,
                         const struct igpu_device_use *device) {
  struct igpu_charging *charging = &self->charging;
  const bool has_reading = charging->is_unsettled;
  if (has_reading) {
    igpu_charging_settle(charging, device);
    igpu_charging_split_energy(charging, device);
  }
  if (charging->start_ns &&
      (device->has_stopped != self->had_stopped ||
       (has_reading && igpu_now_ns() - self->summed_ns >= SUM_GAP_NS)))
    sum(self, device, false);
}

/* The owner of a client that left has had its load for a part of the interval.
 */
static void add_leavers(struct igpu_billing *self) {
  struct igpu_charging *charging = &self->charging;
  const double span_s =
      igpu_seconds(charging->reading.at_ns - self->published_ns);
  IGPU_EACH_BILL (bill, &charging->bills) {
    struct igpu_usage usage = {.classes = bill->classes};
    bool has_worked = false;
    for (size_t c = 0; c < IGPU_CLASS_COUNT; c++) {
      const double work_s = bill->by_class[c].interval_s;
      bill->by_class[c].interval_s = 0;
      usage.work[c] = work_s > 0 ? work_s * charging->work_per_s : 0;
      usage.share[c] =
          fmin(work_s / IGPU_MAX(charging->listed[c], 1) / span_s, 1);
      has_worked |= work_s > 1e-3;
    }
    if (has_worked && !bill->is_seen && bill->presence != IGPU_PRESENT &&
        bill->gone_ns > self->published_ns)
      igpu_owner_table_add(self->owners, bill->identity, &usage);
  }
  self->published_ns = charging->reading.at_ns;
}

static void put_rest(struct igpu_billing *self, struct igpu_sink *sink,
                     enum igpu_series series, unsigned bit,
                     struct igpu_total rest) {
  struct igpu_charging *charging = &self->charging;
  if (charging->gpu->config->accounting && rest.known)
    igpu_sink_put(sink, IGPU_DEVICE, series, NULL,
                  igpu_total_from_zero(&self->started, bit, rest.count));
}

void igpu_billing_publish(struct igpu_billing *self,
                          const struct igpu_device_use *device,
                          struct igpu_sink *sink) {
  igpu_billing_settle(self, device);
  igpu_charging_give_up(&self->charging, false);
  add_leavers(self);
  igpu_owner_table_await_names(self->owners, sink);
  sum(self, device, false);
  put_rest(self, sink, IGPU_SERIES_ENERGY_UNATTRIBUTED, 0,
           self->unattributed.joules);
  put_rest(self, sink, IGPU_SERIES_UNATTRIBUTED, 1, self->unattributed.used_s);
  igpu_owner_table_publish(self->owners, device->energy_j.known, sink);
}

void igpu_billing_break(struct igpu_billing *self,
                        const struct igpu_device_use *device) {
  struct igpu_charging *charging = &self->charging;
  if (!charging->start_ns)
    return;
  igpu_charging_break(charging);
  sum(self, device, true);
}

/* Bills are in the order of their ids, so the last is the newest. */
void igpu_billing_find_tenant(struct igpu_billing *self, unsigned pid,
                              struct igpu_tenant *tenant) {
  IGPU_EACH_BILL (bill, &self->charging.bills)
    if (bill->identity->pid == pid)
      igpu_owner_table_describe(self->owners, bill->identity, tenant);
}
