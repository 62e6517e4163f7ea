#include "device/device.h"

#include "base/text.h"
#include "device/driver.h"
#include "linux/files.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int probe_ids(struct igpu_device *device) {
  uint64_t vendor_id = 0, device_id = 0;
  int code = igpu_file_u64(NULL, &vendor_id, "%s/vendor", device->pci_path);
  if (code == 0)
    code = igpu_file_u64(NULL, &device_id, "%s/device", device->pci_path);
  device->vendor_id = (uint16_t)vendor_id;
  device->device_id = (uint16_t)device_id;
  return code;
}

/* Card and render numbers are given out separately; only this folder pairs
 * them. */
static int note_node(void *context, const struct dirent *entry) {
  struct igpu_device *device = context;
  unsigned minor = 0;
  if (igpu_text_numbered(entry->d_name, "card", &minor)) {
    device->card_minor = (int)minor;
    device->card_inode = entry->d_ino;
    snprintf(device->card_path, sizeof device->card_path,
             "/sys/class/drm/card%u", minor);
  } else if (igpu_text_numbered(entry->d_name, "renderD", &minor)) {
    device->render_minor = (int)minor;
    snprintf(device->render_path, sizeof device->render_path,
             "/dev/dri/renderD%u", minor);
  }
  return 0;
}

/* An engine that may be on any tile counts for each. */
static int probe_classes(struct igpu_device *device) {
  struct igpu_engines engines = {0};
  const int code = device->card_minor < 0
                       ? 0
                       : device->driver->list_engines(device, false, &engines);
  for (unsigned i = 0; i < engines.count; i++)
    for (unsigned tile = 0; tile < device->tile_count; tile++)
      if (engines.items[i].tile == IGPU_UNKNOWN_TILE ||
          engines.items[i].tile == (int)tile)
        device->tile_classes[tile] |= 1U << engines.items[i].class;
  return code == -ENOENT || code == -E2BIG ? 0 : code;
}

int igpu_device_identify(struct igpu_device *device,
                         const struct igpu_pci_address *pci) {
  *device =
      (struct igpu_device){.pci = *pci, .card_minor = -1, .render_minor = -1};
  igpu_pci_address_format(pci, device->address);
  igpu_text_to_name(device->instance, sizeof device->instance, device->address,
                    strlen(device->address));
  stpcpy(stpcpy(device->pci_path, "/sys/bus/pci/devices/"), device->address);

  const int code = igpu_file_exists(NULL, "%s/physfn", device->pci_path);
  if (code != 0)
    return code < 0 ? code : -ENOTSUP;
  return probe_ids(device);
}

int igpu_device_probe(struct igpu_device *device,
                      const struct igpu_pci_address *pci,
                      const struct igpu_driver *driver, uint64_t binding) {
  int code = igpu_device_identify(device, pci);
  device->driver = driver;
  device->binding = binding;
  if (code < 0)
    return code;
  code = igpu_file_list(note_node, device, "%s/drm", device->pci_path);
  if (code < 0 && code != -ENOENT)
    return code;
  if ((code = driver->probe(device)) < 0)
    return code;
  device->gt_count = IGPU_MAX(device->gt_count, 1);
  device->tile_count = device->gts[device->gt_count - 1].tile + 1;
  return probe_classes(device);
}

/* Within one binding, nodes, GTs and classes only ever appear. */
bool igpu_device_equal(const struct igpu_device *a,
                       const struct igpu_device *b) {
  return a->binding == b->binding && a->driver == b->driver &&
         a->card_inode == b->card_inode && a->card_minor == b->card_minor &&
         a->render_minor == b->render_minor && a->gt_count == b->gt_count &&
         memcmp(a->tile_classes, b->tile_classes, sizeof a->tile_classes) == 0;
}
