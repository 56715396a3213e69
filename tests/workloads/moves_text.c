/* moves_text SECONDS: replaces two pages of its code with a copy, as a program does to run on huge
 * pages, and runs `kept` and `changed` there in the ratio 3 to 1. One unused byte differs in the
 * page of `changed`. $COPY_IN is "anonymous", "memfd", or a directory for a file that is mapped
 * privately, as libhugetlbfs does. This is also a library for `loader`. */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

#ifdef HUGE_PAGES
#define PAGE (2 << 20)
#define MAP_PAGES MAP_HUGETLB
#else
#define PAGE (64 << 10) /* the largest size of an ordinary page */
#define MAP_PAGES 0
#endif

#define IN_OWN_PAGE(name) \
	__attribute__((section(".text." #name), aligned(PAGE))) void name(unsigned long turns)

IN_OWN_PAGE(kept);
IN_OWN_PAGE(changed);
SPINNER(kept)
SPINNER(changed)

/* It follows the two pages, so that no other code is in them. */
__attribute__((section(".text.rest"), aligned(PAGE))) void run(double seconds);

static void replace(char *page, unsigned char is_changed)
{
	static unsigned char copy[PAGE];
	const char *place = getenv("COPY_IN") ?: "";
	int fd = *place == '/'                 ? open(place, O_TMPFILE | O_RDWR, 0600)
		 : strcmp(place, "memfd") == 0 ? memfd_create("text", 0)
					       : -1;
	memcpy(copy, page, PAGE);
	copy[1024] ^= is_changed;
	if ((fd >= 0 && ftruncate(fd, PAGE)) ||
	    mmap(page, PAGE, PROT_READ | PROT_WRITE,
		 MAP_FIXED | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_PAGES : MAP_SHARED), fd,
		 0) != page)
		abort();
	memcpy(page, copy, PAGE);
	if (*place == '/' && mmap(page, PAGE, PROT_READ, MAP_FIXED | MAP_PRIVATE, fd, 0) != page)
		abort();
	__builtin___clear_cache(page, page + PAGE);
	mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

void run(double seconds)
{
	replace((char *)kept, 0);
	replace((char *)changed, 1);
	puts("moved");
	fflush(stdout);
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		kept(3UL * SPIN_UNIT);
		changed(SPIN_UNIT);
	}
}

int main(int argc, char **argv)
{
	announce();
	run(number_argument(argc, argv, 1));
	return 0;
}
