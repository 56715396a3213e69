#include "code/uprobe/allocators.h"

#include "base/macros.h"
#include "base/text.h"

/* No address space is larger. Programs do ask for more, to see the request fail. */
static const uint64_t largest_block = UINT64_C(1) << 47;

/* By rank. Each letter is an argument: a Block, a Factor of the size, or something else. */
static const struct family_member {
	const char *symbol;
	const char *arguments;
} family[] = {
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

/* Under which jemalloc, tcmalloc and mimalloc offer the same functions. */
static const char *const prefixes[] = { "", "je_", "_rjem_", "tc_", "mi_" };

/* Without mimalloc's prefix, these are anybody's names, and may take anything. */
static bool needs_prefix(const char *symbol)
{
	return strcmp(symbol, "zalloc") == 0 || strcmp(symbol, "malloc_aligned") == 0;
}

bool kp_allocator_find(const char *symbol, kp_allocator *allocator)
{
	size_t prefix = KP_COUNT(prefixes) - 1;
	while (!kp_starts_with(symbol, prefixes[prefix]))
		prefix--;
	for (size_t i = 0; i < KP_COUNT(family) && !needs_prefix(symbol); i++) {
		if (strcmp(symbol + strlen(prefixes[prefix]), family[i].symbol) == 0) {
			*allocator = (kp_allocator)(i * KP_COUNT(prefixes) + prefix);
			return true;
		}
	}
	return false;
}

struct kp_allocation kp_allocator_read(kp_allocator allocator,
				       const uint64_t arguments[KP_ALLOCATOR_ARGUMENTS])
{
	const char *roles = family[allocator / KP_COUNT(prefixes) % KP_COUNT(family)].arguments;
	uint64_t bytes = 1;
	bool overflowed = false;
	for (size_t i = 0; roles[i]; i++)
		overflowed |=
			roles[i] == 'F' && __builtin_mul_overflow(bytes, arguments[i], &bytes);
	bool resizes = roles[0] == 'B' && arguments[0];
	return (struct kp_allocation){ .bytes = overflowed || bytes > largest_block ? 0 : bytes,
				       .resizes = resizes,
				       .frees = resizes && !bytes && !overflowed };
}
