/* /proc/PID/cgroup. Whatever it holds, each name is a string. */
#include "fuzz.h"

#include "base/text.h"
#include "linux/cgroup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  struct igpu_cgroup cgroup;
  igpu_cgroup_parse((const char *)data, size, &cgroup);
  const char *const names[] = {cgroup.container, cgroup.pod, cgroup.job,
                               cgroup.unit};
  for (size_t i = 0; i < IGPU_COUNT(names); i++)
    assert(memchr(names[i], '\0', IGPU_TRUE_NAME_SIZE) &&
           !strpbrk(names[i], "/\n"));
  assert(strspn(cgroup.container_id, "0123456789abcdef") ==
         (cgroup.container_id[0] ? IGPU_CONTAINER_ID_LENGTH : 0));
  return 0;
}
