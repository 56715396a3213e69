/* name_match.h - match the patterns in a MODULE:FUNCTION argument against names. */
#ifndef KP_CODE_SYMBOLS_NAME_MATCH_H
#define KP_CODE_SYMBOLS_NAME_MATCH_H

#include <stdbool.h>
#include <stddef.h>

/* A module matches by its path, by its name, or by its name without brackets or version: "libc"
 * matches libc.so.6, and "ext4" matches [ext4]. The empty pattern matches all. */
bool kp_module_matches(const char *pattern, const char *name, const char *path);

/* A function matches with or without its ABI tag and its argument list. */
bool kp_function_matches(const char *pattern, const char *name);

/* Writes a module's name without its brackets or its .so suffix. */
void kp_short_module_name(const char *full_name, char *name, size_t size);

/* Ranks a name as a suggestion for a mistyped pattern; lower is closer. Negative if the name is not
 * worth suggesting. */
int kp_pattern_distance(const char *pattern, const char *name);

#endif
