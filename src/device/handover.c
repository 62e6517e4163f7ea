#include "device/handover.h"

#include "linux/files.h"

#include <string.h>

enum { INTEL = 0x8086, DISPLAY_CLASS = 0x03 };

enum igpu_handover igpu_handover_of(const struct igpu_pci_address *pci,
                                    struct igpu_device *device) {
  uint64_t class = 0;
  if (igpu_device_identify(device, pci) < 0 || device->vendor_id != INTEL ||
      igpu_file_u64(NULL, &class, "%s/class", device->pci_path) < 0 ||
      class >> 16 != DISPLAY_CLASS)
    return IGPU_HANDOVER_NONE;
  if (igpu_file_exists(NULL, "/sys/bus/pci/drivers/" IGPU_VFIO "/%s",
                       device->address) > 0)
    return IGPU_HANDOVER_DONE;
  char driver[32];
  igpu_file_text(NULL, driver, sizeof driver, "%s/driver_override",
                 device->pci_path);
  return strcmp(driver, IGPU_VFIO) == 0 ? IGPU_HANDOVER_PLANNED
                                        : IGPU_HANDOVER_NONE;
}
