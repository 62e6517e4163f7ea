/* The files that hold owners' names. Whatever is found is a string. */
#include "fuzz.h"

#include "linux/name_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  igpu_name_parser *const parsers[] = {
      igpu_name_in_pod_folder, igpu_name_in_container_link, igpu_name_in_passwd,
      igpu_name_in_docker_config, igpu_name_in_podman_list};
  for (size_t i = 0; i < IGPU_COUNT(parsers); i++) {
    struct igpu_readable_name found = {"", ""};
    if (parsers[i]((struct igpu_span){(const char *)data, size}, "123456789012",
                   &found) < 0)
      continue;
    assert(IS_STRING(found.name) && IS_STRING(found.namespace));
  }
  return 0;
}
