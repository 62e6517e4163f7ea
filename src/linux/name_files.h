/* Looks an owner's name up in local files: no socket and no NSS. That mostly
 * needs CAP_DAC_READ_SEARCH, and can block for ever. */
#ifndef IGPU_LINUX_NAME_FILES_H
#define IGPU_LINUX_NAME_FILES_H

#include "base/error.h"
#include "linux/name_text.h"

enum igpu_name_store {
  IGPU_STORE_PODS,
  IGPU_STORE_DOCKER,
  IGPU_STORE_PODMAN,
  IGPU_STORE_POD_CONTAINERS, /* beside the pods' folder */
  IGPU_STORE_LOGINS,
  IGPU_STORE_COUNT
};

/* The first three, as NameDirectory spells them. */
extern const char *const igpu_store_words[IGPU_STORE_POD_CONTAINERS];

enum { IGPU_MAX_NAME_FOLDERS = 16, IGPU_NAME_FOLDER_SIZE = 256 };

/* They are tried before the usual ones. */
struct igpu_name_folders {
  size_t count;
  struct igpu_name_folder {
    enum igpu_name_store store;
    char path[IGPU_NAME_FOLDER_SIZE];
  } items[IGPU_MAX_NAME_FOLDERS];
};

/* `id` is a pod's UID, a container's whole id, or a uid.
 * Returns -ESRCH if the store is there and does not have it. No error quotes a
 * file. */
int igpu_name_look_up(const struct igpu_name_folders *folders,
                      enum igpu_name_store store, const char *id,
                      struct igpu_readable_name *found,
                      struct igpu_error *error);

#endif
