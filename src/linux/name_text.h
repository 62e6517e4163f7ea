/* Finds an owner's name in text that the kubelet, Docker, Podman or an
 * administrator wrote. No I/O.
 *
 * Each returns 0, or -ESRCH if the text does not name that id. The last two can
 * also return -EBADMSG and -ENOMEM. */
#ifndef IGPU_LINUX_NAME_TEXT_H
#define IGPU_LINUX_NAME_TEXT_H

#include "base/span.h"

/* True names, of any bytes. */
struct igpu_readable_name {
  char name[IGPU_TRUE_NAME_SIZE];
  char namespace[IGPU_TRUE_NAME_SIZE]; /* of a pod */
};

typedef int igpu_name_parser(struct igpu_span text, const char *id,
                             struct igpu_readable_name *found);

/* NAMESPACE_POD_UID, a folder's name. */
igpu_name_parser igpu_name_in_pod_folder;

/* POD_NAMESPACE_CONTAINER-ID.log, a link's name. */
igpu_name_parser igpu_name_in_container_link;

igpu_name_parser igpu_name_in_passwd;
igpu_name_parser igpu_name_in_docker_config;
igpu_name_parser igpu_name_in_podman_list;

#endif
