/* What sysfs says of one GPU without waking it. A plain value: copy it freely.
 */
#ifndef IGPU_DEVICE_DEVICE_H
#define IGPU_DEVICE_DEVICE_H

#include "linux/engine_class.h"
#include "linux/pci.h"

enum {
  IGPU_MAX_GPUS = 64,
  IGPU_MAX_TILES = 4,
  IGPU_MAX_GTS = 2 * IGPU_MAX_TILES
};

struct igpu_driver;

/* A graphics or media unit with its own clock. */
struct igpu_gt {
  unsigned id; /* G in card/gt/gtG (i915) or pci/tileT/gtG (xe) */
  unsigned tile;
  bool is_media;
};

struct igpu_device {
  struct igpu_pci_address pci;
  char address[IGPU_ADDRESS_SIZE];  /* 0000:03:00.0 */
  char instance[IGPU_ADDRESS_SIZE]; /* 0000_03_00_0 */
  uint16_t vendor_id, device_id;
  const struct igpu_driver *driver;
  uint64_t binding;    /* new with each bind; 0 during an unbind */
  uint64_t card_inode; /* ...and each time that it probes; 0 without a card */
  bool has_guc;        /* the firmware schedules the work, not the driver */

  /* The last two are "" if missing: early in a bind, and in survivability mode.
   */
  char pci_path[48];            /* /sys/bus/pci/devices/0000:03:00.0 */
  char card_path[32];           /* /sys/class/drm/card1 */
  char render_path[32];         /* /dev/dri/renderD128 */
  int card_minor, render_minor; /* or -1 */

  unsigned tile_count; /* at least 1 */
  unsigned gt_count;   /* at least 1; without GT folders, gt0 is assumed */
  struct igpu_gt gts[IGPU_MAX_GTS];
  unsigned tile_classes[IGPU_MAX_TILES]; /* masks of engine classes */
};

/* Only its address and ids. -ENOTSUP for an SR-IOV function seen from its host,
 * which its parent reports. */
int igpu_device_identify(struct igpu_device *device,
                         const struct igpu_pci_address *pci);

/* The same, and all the rest. */
int igpu_device_probe(struct igpu_device *device,
                      const struct igpu_pci_address *pci,
                      const struct igpu_driver *driver, uint64_t binding);

bool igpu_device_equal(const struct igpu_device *a,
                       const struct igpu_device *b);

/* xe can also start anew without an unbind, after a PCIe error. */
static inline bool igpu_device_was_rebound(const struct igpu_device *before,
                                           const struct igpu_device *now) {
  return before->binding != now->binding ||
         (before->card_inode && before->card_inode != now->card_inode);
}

/* For what outlasts a rebind. Zeroed, it has seen no device. */
struct igpu_seen_binding {
  uint64_t binding, card_inode;
};

/* Returns whether the driver has started anew since the last call. */
static inline bool igpu_binding_follow(struct igpu_seen_binding *seen,
                                       const struct igpu_device *device) {
  const bool is_new = seen->binding != device->binding ||
                      seen->card_inode != device->card_inode;
  *seen = (struct igpu_seen_binding){device->binding, device->card_inode};
  return is_new;
}

static inline const char *igpu_gt_name(const struct igpu_gt *gt) {
  return gt->is_media ? "media" : "graphics";
}

#endif
