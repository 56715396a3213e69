#include "code/uprobe/allocators.h"

#include "base/macros.h"
#include "base/text.h"

/* No address space is larger. Some programs request more, to test that allocation fails. */
static const uint64_t max_size = UINT64_C(1) << 47;

/* In order of rank. Each character is one argument: B is the block to resize, F is a factor of the
 * size, and - is anything else. */
static const struct {
	const char *symbol;
	const char *arguments;
} allocators[] = {
	{ "_ZnamSt11align_val_tRKSt9nothrow_t", "F" },
	{ "_ZnwmSt11align_val_tRKSt9nothrow_t", "F" },
	{ "_ZnamSt11align_val_t", "F" },
	{ "_ZnwmSt11align_val_t", "F" },
	{ "_ZnamRKSt9nothrow_t", "F" },
	{ "_ZnwmRKSt9nothrow_t", "F" },
	{ "_Znam", "F" }, /* operator new[] */
	{ "_Znwm", "F" }, /* operator new */
	{ "reallocarray", "BFF" },
	{ "realloc", "BF" },
	{ "rallocx", "BF" },
	{ "calloc", "FF" },
	{ "zalloc", "F" },
	{ "pvalloc", "F" },
	{ "valloc", "F" },
	{ "posix_memalign", "--F" },
	{ "aligned_alloc", "-F" },
	{ "memalign", "-F" },
	{ "malloc_aligned", "F" },
	{ "mallocx", "F" },
	{ "malloc", "F" },
};

/* jemalloc, tcmalloc and mimalloc export the same functions with these prefixes. */
static const char *const prefixes[] = { "", "je_", "_rjem_", "tc_", "mi_" };

/* Without mimalloc's prefix, these names may be unrelated functions with any arguments. */
static bool needs_prefix(const char *symbol)
{
	return strcmp(symbol, "zalloc") == 0 || strcmp(symbol, "malloc_aligned") == 0;
}

bool kp_allocator_find(const char *symbol, kp_allocator *allocator)
{
	size_t prefix = KP_COUNT(prefixes) - 1;
	while (!kp_starts_with(symbol, prefixes[prefix]))
		prefix--;
	for (size_t i = 0; i < KP_COUNT(allocators) && !needs_prefix(symbol); i++) {
		if (strcmp(symbol + strlen(prefixes[prefix]), allocators[i].symbol) == 0) {
			*allocator = (kp_allocator)(i * KP_COUNT(prefixes) + prefix);
			return true;
		}
	}
	return false;
}

struct kp_allocation kp_allocator_read(kp_allocator allocator,
				       const uint64_t arguments[KP_ALLOCATOR_ARGUMENTS])
{
	const char *roles =
		allocators[allocator / KP_COUNT(prefixes) % KP_COUNT(allocators)].arguments;
	uint64_t bytes = 1;
	bool overflowed = false;
	for (size_t i = 0; roles[i]; i++)
		overflowed |=
			roles[i] == 'F' && __builtin_mul_overflow(bytes, arguments[i], &bytes);
	bool resizes = roles[0] == 'B' && arguments[0];
	return (struct kp_allocation){ .bytes = overflowed || bytes > max_size ? 0 : bytes,
				       .resizes = resizes,
				       .frees = resizes && !bytes && !overflowed };
}
