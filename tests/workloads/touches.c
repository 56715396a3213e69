/* touches THREADS PAGES: for each line of input, THREADS existing threads, one new thread and one
 * new process each cause PAGES page faults. */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static pthread_barrier_t turn;
static size_t pages;

static void *touch(void *unused)
{
	size_t page = (size_t)getpagesize();
	char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			    -1, 0);
	madvise(memory, pages * page, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < pages; i++)
		((volatile char *)memory)[i * page] = 1;
	munmap(memory, pages * page);
	return unused;
}

static void *take_turns(void *unused)
{
	for (;;) {
		pthread_barrier_wait(&turn);
		touch(unused);
		pthread_barrier_wait(&turn);
	}
}

int main(int argc, char **argv)
{
	unsigned int threads = (unsigned int)number_argument(argc, argv, 1);
	pages = (size_t)number_argument(argc, argv, 2);
	pthread_t thread;
	pthread_barrier_init(&turn, NULL, threads + 1);
	for (unsigned int i = 0; i < threads; i++)
		pthread_create(&thread, NULL, take_turns, NULL);
	for (announce(); getchar() != EOF; announce()) {
		pthread_barrier_wait(&turn);
		pthread_barrier_wait(&turn);
		pthread_create(&thread, NULL, touch, NULL);
		pthread_join(thread, NULL);
		if (fork() == 0)
			_exit(touch(NULL) != NULL);
		wait(NULL);
	}
	return 0;
}
