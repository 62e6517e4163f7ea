/* Finds the GPUs that i915 and xe are bound to. It lists the drivers' folders
 * rather than DRM's, since a card in survivability mode has no DRM node. While
 * nothing changes, a scan costs those listings, and one with a deadline only a
 * look at the count of uevents. */
#ifndef IGPU_DEVICE_DISCOVERY_H
#define IGPU_DEVICE_DISCOVERY_H

#include "base/error.h"
#include "base/timed_call.h"
#include "device/device.h"
#include "linux/uevent.h"

/* A zeroed struct has found nothing yet. */
struct igpu_discovery {
  struct igpu_timed_calls *calls; /* NULL until a scan has had a deadline */
  struct igpu_uevent_watch uevents;
  struct igpu_fd_cache files;
  bool is_current; /* until the next uevent */
  size_t count;
  struct igpu_device devices[IGPU_MAX_GPUS]; /* in order of address */
  size_t handed_count;
  struct igpu_device handed[IGPU_MAX_GPUS]; /* to vfio-pci; only identified */
  uint64_t settled; /* a digest of the bindings, once probing again changed
                       nothing */
};

/* On failure the list is as good as could be had: a GPU that could not be
 * looked at keeps its last description, so an error is never taken for a lost
 * GPU. */
int igpu_discovery_scan(struct igpu_discovery *discovery,
                        struct igpu_error *error);

/* The same, but it returns by the deadline even if sysfs blocks. A GPU that
 * blocks holds up the others for one scan. */
int igpu_discovery_scan_until(struct igpu_discovery *discovery,
                              uint64_t deadline_ns, struct igpu_error *error);

/* Needed only after a scan with a deadline. */
void igpu_discovery_release(struct igpu_discovery *discovery);

bool igpu_discovery_is_handed(const struct igpu_discovery *discovery,
                              const char *address);

const struct igpu_device *
igpu_discovery_find(const struct igpu_discovery *discovery,
                    const char *address);

#endif
