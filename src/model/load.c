#include "model/load.h"

#include <math.h>

void igpu_class_loads(const struct igpu_engines *engines, int tile,
                      const double *shares,
                      struct igpu_class_load loads[IGPU_CLASS_COUNT]) {
  for (enum igpu_class c = 0; c < IGPU_CLASS_COUNT; c++) {
    struct igpu_class_load load = {0};
    for (unsigned i = 0; i < engines->count; i++)
      if (engines->items[i].class == c &&
          (tile == IGPU_ANY_TILE || engines->items[i].tile == tile)) {
        load.engines++;
        load.sum += shares[i];
        load.most = IGPU_MAX(load.most, shares[i]);
      }
    loads[c] = isnan(load.sum) ? (struct igpu_class_load){0} : load;
  }
}
