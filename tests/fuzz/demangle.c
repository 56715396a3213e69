/* Mangled names. An input is a symbol. */
#include "code/symbols/demangle.h"

#include "base/text.h"
#include "fuzz.h"

/* libiberty may take any time over a long symbol. In kprof, the worker's timeout ends that. */
enum {
	MAX_LENGTH = 128
};

FUZZ(in)
{
	in.left = KP_MIN(in.left, (size_t)MAX_LENGTH);
	KP_AUTO_FREE char *symbol = text_of(in);
	KP_AUTO_FREE char *name = kp_demangle(symbol);
	insist(name && strlen(name) <= KP_MAX_NAME_LENGTH);
	insist(kp_may_be_mangled(symbol) || strcmp(name, symbol) == 0);
}
