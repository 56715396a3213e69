/* allocates TIMES: each by_* function allocates in one way, and prints its name, its number of
 * allocations and their total bytes. Build with -fno-builtin. */
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>
#include <malloc.h>
#include <new>

namespace
{
size_t times, calls, bytes;
void *volatile last;

void *note(void *block, size_t size)
{
	calls++;
	bytes += size;
	return last = block;
}

struct alignas(256) Aligned {
	char filling[512];
};
} // namespace

#define WAY(name) extern "C" __attribute__((noinline)) void name([[maybe_unused]] size_t size)

WAY(by_malloc)
{
	free(note(malloc(size), size));
}

WAY(by_calloc)
{
	free(note(calloc(3, size), 3 * size));
}

/* The first realloc() calls malloc() internally, and the last realloc() only frees. */
WAY(by_realloc)
{
	void *block = note(realloc(nullptr, size), size);
	block = note(realloc(block, 1000 * size), 1000 * size);
	block = note(realloc(block, size), size);
	free(realloc(block, 0));
}

WAY(by_reallocarray)
{
	void *block = note(reallocarray(nullptr, 2, size), 2 * size);
	free(note(reallocarray(block, 50, size), 50 * size));
}

WAY(by_memalign)
{
	for (size_t alignment : { 8, 4096 }) {
		void *block = nullptr;
		if (posix_memalign(&block, alignment, size) == 0)
			free(note(block, size));
		free(note(aligned_alloc(alignment, alignment * size), alignment * size));
		free(note(memalign(alignment, size), size));
	}
	free(note(valloc(size), size));
}

WAY(by_strdup)
{
	free(note(strdup("eleven long"), sizeof "eleven long"));
}

WAY(by_new)
{
	delete static_cast<long *>(note(new long, sizeof(long)));
	delete[] static_cast<char *>(note(new char[size], size));
	delete[] static_cast<char *>(note(new (std::nothrow) char[size], size));
	delete static_cast<Aligned *>(note(new Aligned, sizeof(Aligned)));
}

/* Consecutive calls to two allocators from one call site resemble a tail call from one allocator to
 * the other. */
WAY(by_pointer)
{
	void *(*volatile allocators[])(size_t) = { operator new, malloc, malloc };
	void *blocks[3];
	for (size_t i = 0; i < 3; i++)
		blocks[i] = note(allocators[i](size), size);
	operator delete(blocks[0]);
	free(blocks[1]);
	free(blocks[2]);
}

int main(int argc, char **argv)
{
#define NAMED(way)        \
	{                 \
#way, way \
	}
	const struct {
		const char *name;
		void (*allocate)(size_t);
	} ways[] = { NAMED(by_malloc),       NAMED(by_calloc),   NAMED(by_realloc),
		     NAMED(by_reallocarray), NAMED(by_memalign), NAMED(by_strdup),
		     NAMED(by_new),          NAMED(by_pointer) };
	times = argc > 1 ? strtoul(argv[1], nullptr, 10) : 0;
	for (const auto &way : ways) {
		calls = bytes = 0;
		for (size_t i = 0; i < times; i++)
			way.allocate(1 + i % 300);
		printf("%s %zu %zu\n", way.name, calls, bytes);
	}
}
