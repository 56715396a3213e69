/* stress SCENARIO COUNT SECONDS [LIBRARY LIBRARY]: repeats an action that stresses a profiler COUNT
 * times, and spins for SECONDS each time. It starts after a line of input or end of file, fails if
 * any call fails, and prints its total CPU time at the end. */
#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

enum {
	THREAD_STACK_SIZE = 64 << 10
};

static char **arguments;
static long count;
static double seconds, before;
static pthread_barrier_t gate;

SPINNER(toil)

static void require(int condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	exit(1);
}

static double all_cpu_seconds(void)
{
	struct rusage usage;
	getrusage(RUSAGE_CHILDREN, &usage);
	return seconds_on(CLOCK_PROCESS_CPUTIME_ID) +
	       (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static void begin(void)
{
	announce();
	getchar();
	before = all_cpu_seconds();
}

static void work(void)
{
	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;)
		toil(SPIN_UNIT);
}

static void steady(void)
{
	begin();
	for (long i = 0; i < count; i++)
		work();
}

/* Every second child calls exec. */
static void storm(void)
{
	begin();
	for (long i = 0; i < count; i++) {
		pid_t child = fork();
		if (child == 0 && i % 2)
			execl(arguments[0], arguments[0], "child", "1", arguments[3], NULL);
		if (child == 0) {
			work();
			_exit(i % 2 ? EXIT_FAILURE : EXIT_SUCCESS);
		}
		int status;
		require(child > 0 && waitpid(child, &status, 0) == child && status == 0, "child");
	}
}

static void *run_thread(void *unused)
{
	pthread_barrier_wait(&gate);
	work();
	return unused;
}

/* All the threads exist before the work begins. */
static void crowd(void)
{
	pthread_t *threads = calloc((size_t)count, sizeof *threads);
	pthread_attr_t small;
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, THREAD_STACK_SIZE);
	pthread_barrier_init(&gate, NULL, (unsigned int)count + 1);
	for (long i = 0; i < count; i++)
		require(pthread_create(&threads[i], &small, run_thread, NULL) == 0, "thread");
	begin();
	pthread_barrier_wait(&gate);
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}

static void *run_last_thread(void *unused)
{
	work();
	return unused;
}

/* Only the last thread works, and it does not wait for the line of input. */
static void loner(void)
{
	pthread_t thread = { 0 };
	pthread_barrier_init(&gate, NULL, (unsigned int)count + 1);
	for (long i = 1; i <= count; i++)
		require(!pthread_create(&thread, NULL, i < count ? run_thread : run_last_thread,
					NULL),
			"thread");
	begin();
	pthread_join(thread, NULL);
}

/* Loads the first library three times out of four. Both libraries load at the same address. */
static void reload(void)
{
	begin();
	for (long i = 0; i < count; i++) {
		void *library = dlopen(arguments[i % 4 ? 4 : 5], RTLD_NOW);
		require(library != NULL, "dlopen");
		((void (*)(double))dlsym(library, "run"))(seconds);
		require(dlclose(library) == 0, "dlclose");
	}
}

int main(int argc, char **argv)
{
	arguments = argv;
	count = (long)number_argument(argc, argv, 2);
	seconds = number_argument(argc, argv, 3);
	if (strcmp(argv[1], "child") == 0) {
		work();
		return 0;
	}
	if (strcmp(argv[1], "storm") == 0)
		storm();
	else if (strcmp(argv[1], "crowd") == 0)
		crowd();
	else if (strcmp(argv[1], "loner") == 0)
		loner();
	else if (strcmp(argv[1], "reload") == 0 && argc > 5)
		reload();
	else
		steady();
	printf("cpu_ms %.1f\n", (all_cpu_seconds() - before) * 1000);
	return 0;
}
