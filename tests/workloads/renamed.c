/* renamed thread|process SECONDS: a worker takes the names heavy and light in turn, for three
 * quarters and one quarter of its CPU time, and naps three times as often under heavy. Its last
 * name is finished. The worker is a new thread, or the main thread. */
#include <pthread.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

enum {
	ROUNDS = 4
};

SPINNER(compute)

static void do_job(const char *name, int parts, double seconds_each)
{
	prctl(PR_SET_NAME, name);
	while (parts--) {
		spin_for(compute, seconds_each);
		usleep(1000);
	}
}

static void *work(void *seconds)
{
	for (int round = 0; round < ROUNDS; round++) {
		do_job("heavy", 3, *(double *)seconds / 4 / ROUNDS);
		do_job("light", 1, *(double *)seconds / 4 / ROUNDS);
	}
	prctl(PR_SET_NAME, "finished");
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 2);
	if (strcmp(argv[1], "process") == 0)
		return work(&seconds) != NULL;
	pthread_t worker;
	return pthread_create(&worker, NULL, work, &seconds) || pthread_join(worker, NULL);
}
