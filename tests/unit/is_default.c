/* is_default KEY VALUE: says whether that line leaves the settings as they are.
 */
#include "model/config.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments) {
  if (count != 3)
    return 2;
  struct igpu_config *plain = igpu_config_new(), *set = igpu_config_new();
  const struct igpu_argument value = {.kind = IGPU_STRING,
                                      .string = arguments[2]};
  struct igpu_error error = {"out of memory"};
  const bool is_valid =
      plain && set &&
      igpu_config_set(set, &set->top, arguments[1], &value, 1, &error) == 0;
  if (is_valid) {
    set->top.given = set->digest = 0;
    /* Both come from calloc, so their padding is equal too. */
    puts(memcmp((char *)plain, (char *)set, sizeof *set) == 0 ? "yes" : "no");
  } else {
    puts(error.text);
  }
  igpu_config_free(plain);
  igpu_config_free(set);
  return !is_valid;
}
