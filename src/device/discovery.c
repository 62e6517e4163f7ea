#include "device/discovery.h"

#include "device/driver.h"
#include "device/handover.h"
#include "linux/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* SR-IOV functions are bound too: up to 63 beside each GPU. */
enum { MAX_BINDINGS = 1024 };

struct binding {
  struct igpu_pci_address pci;
  const struct igpu_driver *driver; /* NULL for vfio-pci */
  uint64_t inode; /* of the driver's link to the device, which each bind makes
                     anew */
};

struct bindings {
  const struct igpu_driver *driver; /* being listed */
  int code;
  uint64_t digest;
  size_t count;
  struct binding items[MAX_BINDINGS];
};

struct probe {
  struct binding binding;
  int code;
  enum igpu_handover handover;
  struct igpu_device device;
};

/* The subject of any other call is the rank of an address. */
#define LISTING UINT64_MAX

static int by_address(const void *a, const void *b) {
  const uint64_t left =
      igpu_pci_address_rank(&((const struct igpu_device *)a)->pci);
  const uint64_t right =
      igpu_pci_address_rank(&((const struct igpu_device *)b)->pci);
  return (left > right) - (left < right);
}

/* The multiplier is FNV's 64-bit prime. */
static void digest(struct bindings *bindings, uint64_t number) {
  bindings->digest = (bindings->digest ^ number) * UINT64_C(0x100000001b3);
}

static int note_node(void *bindings, const struct dirent *entry) {
  digest(bindings, entry->d_ino);
  return 0;
}

static int note_binding(void *context, const struct dirent *entry) {
  struct bindings *bindings = context;
  struct binding binding = {.driver = bindings->driver, .inode = entry->d_ino};
  if (!igpu_pci_address_parse(entry->d_name, &binding.pci))
    return 0;
  if (bindings->count == MAX_BINDINGS)
    return -E2BIG;
  bindings->items[bindings->count++] = binding;
  digest(bindings, binding.inode);
  digest(bindings, igpu_pci_address_rank(&binding.pci));
  return 0;
}

static int run_call(const struct igpu_discovery *discovery,
                    const struct igpu_timed_call *call) {
  if (discovery->calls)
    return igpu_timed_calls_run(discovery->calls, call);
  call->run(call->data);
  return 0;
}

static const char *remedy(int code) {
  if (code == -ETIMEDOUT || code == -ETIME)
    return "if that lasts, see the kernel log for a hung driver";
  if (code == -EAGAIN || code == -ENOMEM || code == -EMFILE)
    return "raise the limits on tasks, memory and open files";
  return "make /sys readable";
}

static void run_listing(void *data) {
  struct bindings *bindings = data;
  for (size_t i = 0; i <= IGPU_DRIVER_COUNT; i++) {
    bindings->driver = i < IGPU_DRIVER_COUNT ? igpu_drivers[i] : NULL;
    const int code =
        igpu_file_list(note_binding, bindings, "/sys/bus/pci/drivers/%s",
                       bindings->driver ? bindings->driver->name : IGPU_VFIO);
    if (code < 0 && code != -ENOENT)
      bindings->code = code;
  }
  /* A driver that probes again in place shows only in its new nodes. */
  igpu_file_list(note_node, bindings, "/sys/class/drm");
}

static int list_bindings(const struct igpu_discovery *discovery,
                         struct bindings *bindings, struct igpu_error *error) {
  *bindings = (struct bindings){.digest = IGPU_HASH_START};
  int code = run_call(discovery,
                      &(struct igpu_timed_call){LISTING, run_listing, bindings,
                                                sizeof *bindings});
  if (code == 0)
    code = bindings->code;
  if (code == -E2BIG)
    return igpu_past_limit(error, "%d GPUs and virtual functions",
                           MAX_BINDINGS);
  return code < 0 ? igpu_fail(error, code,
                              "cannot list /sys/bus/pci/drivers: %m; %s",
                              remedy(code))
                  : 0;
}

static void run_handover(void *data) {
  struct probe *probe = data;
  probe->handover = igpu_handover_of(&probe->binding.pci, &probe->device);
}

/* For a device that neither of our drivers has. Returns 1 while a hand-over is
 * only planned, since no uevent tells when that plan is dropped. */
static int note_handover(struct igpu_discovery *discovery,
                         struct igpu_pci_address pci) {
  struct probe probe = {.binding.pci = pci};
  const int code = run_call(
      discovery, &(struct igpu_timed_call){igpu_pci_address_rank(&pci),
                                           run_handover, &probe, sizeof probe});
  if (code == 0 && probe.handover != IGPU_HANDOVER_NONE &&
      discovery->handed_count < IGPU_MAX_GPUS &&
      !igpu_discovery_is_handed(discovery, probe.device.address))
    discovery->handed[discovery->handed_count++] = probe.device;
  return code < 0 ? code : probe.handover == IGPU_HANDOVER_PLANNED;
}

static bool is_ours(const struct bindings *bindings,
                    const struct igpu_pci_address *pci) {
  for (size_t i = 0; i < bindings->count; i++)
    if (bindings->items[i].driver &&
        igpu_pci_address_rank(&bindings->items[i].pci) ==
            igpu_pci_address_rank(pci))
      return true;
  return false;
}

/* These two return whether all has settled. */
static bool follow_handed(struct igpu_discovery *discovery,
                          const struct bindings *bindings) {
  const size_t count = discovery->handed_count;
  bool settled = true;
  discovery->handed_count = 0;
  for (size_t i = 0; i < count; i++) {
    const struct igpu_device device = discovery->handed[i];
    const int code = is_ours(bindings, &device.pci)
                         ? 0
                         : note_handover(discovery, device.pci);
    if (code < 0)
      discovery->handed[discovery->handed_count++] = device;
    settled &= code == 0;
  }
  return settled;
}

/* A GPU whose unbind is still under way is not gone yet: it may be handed over.
 * It stays in the list, with no binding. */
static bool forget_unbound(struct igpu_discovery *discovery,
                           const struct bindings *bindings) {
  size_t kept = 0;
  bool settled = true;
  for (size_t i = 0; i < discovery->count; i++) {
    struct igpu_device *device = &discovery->devices[i];
    bool bound = false;
    for (size_t k = 0; !bound && k < bindings->count; k++)
      bound = bindings->items[k].inode == device->binding &&
              igpu_pci_address_rank(&bindings->items[k].pci) ==
                  igpu_pci_address_rank(&device->pci);
    const int code = is_ours(bindings, &device->pci)
                         ? 0
                         : note_handover(discovery, device->pci);
    if (!bound)
      device->binding = 0;
    if (bound || code < 0)
      memmove(&discovery->devices[kept++], device, sizeof *device);
    settled &= code == 0;
  }
  discovery->count = kept;
  return settled;
}

static void run_probe(void *data) {
  struct probe *probe = data;
  const struct binding *binding = &probe->binding;
  probe->code = igpu_device_probe(&probe->device, &binding->pci,
                                  binding->driver, binding->inode);
}

static int describe(const struct igpu_discovery *discovery,
                    const struct binding *binding, struct igpu_device *device,
                    struct igpu_error *error) {
  struct probe probe = {.binding = *binding};
  int code = run_call(
      discovery, &(struct igpu_timed_call){igpu_pci_address_rank(&binding->pci),
                                           run_probe, &probe, sizeof probe});
  if (code == 0)
    code = probe.code;
  *device = probe.device;
  /* With -ETIME, the error may already name the GPU that took the time. */
  if (code == 0 || code == -ENOTSUP || (code == -ETIME && error->text[0]))
    return code;
  char address[IGPU_ADDRESS_SIZE];
  igpu_pci_address_format(&binding->pci, address);
  if (code == -E2BIG)
    return igpu_past_limit(error, "%d tiles of two GTs on %s", IGPU_MAX_TILES,
                           address);
  return igpu_fail(error, code, "cannot read /sys/bus/pci/devices/%s: %m; %s",
                   address, remedy(code));
}

/* A driver's link appears before its nodes and GTs do. So returns 1 until a GPU
 * has a card and has looked the same twice. */
static int probe(struct igpu_discovery *discovery,
                 const struct binding *binding, struct igpu_error *error) {
  struct igpu_device device;
  const int code = describe(discovery, binding, &device, error);
  if (code < 0)
    return code == -ENOTSUP ? 0 : code;

  const struct igpu_device *known =
      igpu_discovery_find(discovery, device.address);
  if (!known && discovery->count == IGPU_MAX_GPUS)
    return igpu_fail(
        error, -E2BIG,
        "this machine has more than %d GPUs; the rest are left out",
        IGPU_MAX_GPUS);
  const bool settled =
      known && device.card_minor >= 0 && igpu_device_equal(known, &device);
  discovery->devices[known ? (size_t)(known - discovery->devices)
                           : discovery->count++] = device;
  return !settled;
}

static int follow_bindings(struct igpu_discovery *discovery,
                           const struct bindings *bindings,
                           struct igpu_error *error) {
  int code = 0;
  error->text[0] = '\0';
  bool settled = follow_handed(discovery, bindings);
  settled &= forget_unbound(discovery, bindings);
  for (size_t i = 0; i < bindings->count; i++) {
    if (!bindings->items[i].driver) {
      settled &= note_handover(discovery, bindings->items[i].pci) == 0;
      continue;
    }
    const int probed = probe(discovery, &bindings->items[i], error);
    settled &= probed == 0;
    code = probed < 0 ? probed : code;
  }
  qsort(discovery->devices, discovery->count, sizeof discovery->devices[0],
        by_address);
  discovery->settled = settled ? bindings->digest : 0;
  return code;
}

int igpu_discovery_scan(struct igpu_discovery *discovery,
                        struct igpu_error *error) {
  /* On the stack, it would stay resident in each of collectd's read threads. */
  struct bindings *bindings = malloc(sizeof *bindings);
  if (!bindings)
    return igpu_out_of_memory(error);
  int code = list_bindings(discovery, bindings, error);
  if (code == 0 && bindings->digest != discovery->settled)
    code = follow_bindings(discovery, bindings, error);
  free(bindings);
  return code;
}

int igpu_discovery_scan_until(struct igpu_discovery *discovery,
                              uint64_t deadline_ns, struct igpu_error *error) {
  const bool may_differ =
      igpu_devices_may_have_changed(&discovery->uevents, &discovery->files);
  igpu_fd_cache_trim(&discovery->files);
  if (!may_differ && discovery->is_current)
    return 0;
  discovery->is_current = false;
  if (!discovery->calls)
    discovery->calls = igpu_timed_calls_new(
        IGPU_MAX(sizeof(struct bindings), sizeof(struct probe)));
  if (!discovery->calls)
    return igpu_out_of_memory(error);
  igpu_timed_calls_set_deadline(discovery->calls, deadline_ns);
  const int code = igpu_discovery_scan(discovery, error);
  discovery->is_current = code == 0 && discovery->settled;
  return code;
}

void igpu_discovery_release(struct igpu_discovery *discovery) {
  igpu_timed_calls_free(discovery->calls);
  discovery->calls = NULL;
  igpu_fd_cache_release(&discovery->files);
}

bool igpu_discovery_is_handed(const struct igpu_discovery *discovery,
                              const char *address) {
  for (size_t i = 0; i < discovery->handed_count; i++)
    if (strcmp(discovery->handed[i].address, address) == 0)
      return true;
  return false;
}

const struct igpu_device *
igpu_discovery_find(const struct igpu_discovery *discovery,
                    const char *address) {
  for (size_t i = 0; i < discovery->count; i++)
    if (strcmp(discovery->devices[i].address, address) == 0)
      return &discovery->devices[i];
  return NULL;
}
