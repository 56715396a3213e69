/* demangle.h - turn a symbol into the name that its source code uses: C++, Rust, D and OCaml.
 *
 * A crafted symbol can cost libiberty any amount of time, so demangle the symbols of a file only in
 * the worker.
 */
#ifndef KP_CODE_SYMBOLS_DEMANGLE_H
#define KP_CODE_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

/* False if kp_demangle() would certainly leave the symbol as it is. Safe for any input. */
bool kp_may_be_mangled(const char *symbol);

/* Returns the name, or a copy of a symbol that no scheme accepts; NULL if memory ran out. The
 * caller frees it. A name that is longer than KP_MAX_NAME_LENGTH loses its deepest template
 * arguments. A name that an earlier release demangled in part is completed. */
char *kp_demangle(const char *symbol);

#endif
